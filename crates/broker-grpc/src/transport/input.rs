//! The messages of a call. tonic's reader would set aside whatever length a message promises.

use bytes::{Buf, Bytes, BytesMut};
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::body::Incoming;
use minimq_net::Charge;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use tonic::Status;

/// RocketMQ's limit: a batch of 32 of the largest messages.
const MAX_REQUEST_BYTES: usize = 130 * 1024 * 1024;
// Two bytes on the wire can decode to hundreds in memory, unless they are in a body.
const MAX_BYTES_BESIDE_BODIES: usize = 8 * 1024 * 1024;
const MAX_ENTRIES: usize = 100_000;
/// A flag for compression, and the length.
const PREFIX_LEN: usize = 5;

pub struct Input {
    body: Incoming,
    buffer: BytesMut,
    charge: Charge,
}

impl Input {
    pub fn new(body: Incoming, charge: Charge) -> Self {
        Self { body, buffer: BytesMut::new(), charge }
    }

    /// `None` once the client has finished. Can be dropped half-way without losing anything.
    pub async fn next<T: prost::Message + Default>(&mut self) -> tonic::Result<Option<T>> {
        loop {
            self.charge.set(self.buffer.capacity());
            if let Some(message) = self.take_message()? {
                check_size(&message)?;
                let unreadable = |error: prost::DecodeError| Status::internal(error.to_string());
                return T::decode(message).map(Some).map_err(unreadable);
            }
            match self.body.frame().await {
                Some(Ok(frame)) => {
                    frame.trailers_ref().map_or(Ok(()), check_status)?;
                    self.buffer.extend(frame.into_data().ok());
                }
                Some(Err(error)) => return Err(Status::cancelled(error.to_string())),
                None if self.buffer.is_empty() => return Ok(None),
                None => return Err(Status::internal("the request is cut short")),
            }
        }
    }

    /// Answering before the client has finished would reset its stream.
    pub async fn skip_rest(mut self) {
        while let Some(Ok(_)) = self.body.frame().await {}
    }

    fn take_message(&mut self) -> tonic::Result<Option<Bytes>> {
        let Some(&[is_compressed, ref len @ ..]) = self.buffer.first_chunk::<PREFIX_LEN>() else {
            return Ok(None);
        };
        let len = u32::from_be_bytes(*len) as usize;
        if is_compressed != 0 {
            return Err(Status::internal("the request is compressed, which minimq does not read"));
        }
        if len > MAX_REQUEST_BYTES {
            let cause =
                format!("the request has {len} bytes, and the limit is {MAX_REQUEST_BYTES}");
            return Err(Status::out_of_range(cause));
        }
        if self.buffer.len() < PREFIX_LEN + len {
            return Ok(None);
        }
        self.buffer.advance(PREFIX_LEN);
        let message = self.buffer.split_to(len).freeze();
        if self.buffer.len() <= len {
            // Or a lasting stream would keep the room of its largest message.
            self.buffer = BytesMut::from(&self.buffer[..]);
        }
        Ok(Some(message))
    }
}

/// The failure that a response's headers or trailers tell of.
pub fn check_status(headers: &HeaderMap) -> tonic::Result<()> {
    Status::from_header_map(headers)
        .filter(|status| status.code() != tonic::Code::Ok)
        .map_or(Ok(()), Err)
}

/// Field 4 of a send's field 1 is a body. In other requests it is unknown, and is passed over.
fn check_size(request: &[u8]) -> tonic::Result<()> {
    if request.len() <= MAX_ENTRIES {
        return Ok(());
    }
    let with_tag = |wanted| move |(tag, bytes)| (tag == wanted).then_some(bytes);
    let messages = fields(request).filter_map(with_tag(1));
    let bodies: usize = messages.flat_map(fields).filter_map(with_tag(4)).map(<[u8]>::len).sum();
    if request.len() - bodies > MAX_BYTES_BESIDE_BODIES || fields(request).count() > MAX_ENTRIES {
        return Err(Status::out_of_range(format!(
            "a request holds at most {MAX_ENTRIES} entries, and {MAX_BYTES_BESIDE_BODIES} bytes \
             beside the bodies of messages"
        )));
    }
    Ok(())
}

/// Each field's tag, and its content where it has a length. Ends where decoding would fail.
fn fields(mut rest: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    std::iter::from_fn(move || match decode_key(&mut rest).ok()? {
        (tag, WireType::LengthDelimited) => {
            let len = decode_varint(&mut rest).ok()?.try_into().ok()?;
            Some((tag, rest.split_off(..len)?))
        }
        (tag, kind) => {
            skip_field(kind, tag, &mut rest, DecodeContext::default()).ok()?;
            Some((tag, &[][..]))
        }
    })
}
