//! Reads a body that its producer compressed.

use std::io::{self, Read};

use bytes::Bytes;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use lz4_flex::frame::FrameDecoder;
use ruzstd::decoding::StreamingDecoder;

use crate::{Compression, Message};

/// Sixteen times the largest body that a client sends by default. A few kilobytes of hostile
/// input could otherwise fill the memory.
const MAX_PLAIN_BYTES: u64 = 64 * 1024 * 1024;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

#[derive(Debug, thiserror::Error)]
pub enum UnreadableBody {
    #[error("the body cannot be decompressed: {0}")]
    Corrupt(#[from] io::Error),
    #[error("the body decompresses to more than {MAX_PLAIN_BYTES} bytes")]
    TooLarge,
}

impl Message {
    /// Whether the body is compressed in a way other than gzip, which is all that gRPC has.
    pub fn has_foreign_compression(&self) -> bool {
        self.compression.is_some() && !self.body.starts_with(&GZIP_MAGIC)
    }

    /// The body as the application wrote it.
    pub fn plain_body(&self) -> Result<Bytes, UnreadableBody> {
        let body = &self.body[..];
        match self.compression {
            None => Ok(self.body.clone()),
            // RocketMQ stores a gRPC client's gzip under the flag that means zlib.
            Some(Compression::Zlib) if body.starts_with(&GZIP_MAGIC) => {
                read_bounded(MultiGzDecoder::new(body))
            }
            Some(Compression::Zlib) => read_bounded(ZlibDecoder::new(body)),
            Some(Compression::Lz4) => read_bounded(FrameDecoder::new(body)),
            Some(Compression::Zstd) => {
                read_bounded(StreamingDecoder::new(body).map_err(io::Error::other)?)
            }
        }
    }
}

fn read_bounded(decoder: impl Read) -> Result<Bytes, UnreadableBody> {
    let mut plain = Vec::new();
    let length = decoder.take(MAX_PLAIN_BYTES + 1).read_to_end(&mut plain)?;
    if length as u64 > MAX_PLAIN_BYTES {
        return Err(UnreadableBody::TooLarge);
    }
    Ok(plain.into())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::write::{GzEncoder, ZlibEncoder};
    use lz4_flex::frame::FrameEncoder;
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    use super::*;

    fn compressed(compression: Compression, body: Vec<u8>) -> Message {
        Message { compression: Some(compression), ..Message::new("t", body) }
    }

    fn in_every_format(plain: &[u8]) -> [Message; 4] {
        let mut zlib = ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        let mut lz4 = FrameEncoder::new(Vec::new());
        zlib.write_all(plain).unwrap();
        gzip.write_all(plain).unwrap();
        lz4.write_all(plain).unwrap();
        [
            compressed(Compression::Zlib, zlib.finish().unwrap()),
            compressed(Compression::Zlib, gzip.finish().unwrap()),
            compressed(Compression::Lz4, lz4.finish().unwrap()),
            compressed(Compression::Zstd, compress_to_vec(plain, CompressionLevel::Fastest)),
        ]
    }

    #[test]
    fn every_format_reads_back() {
        let plain = "订单 42 ".repeat(1000);
        for message in in_every_format(plain.as_bytes()) {
            assert_eq!(message.plain_body().unwrap(), plain);
        }
    }

    #[test]
    fn a_body_that_is_cut_short_is_an_error() {
        for mut message in in_every_format("order 42 ".repeat(1000).as_bytes()) {
            message.body.truncate(message.body.len() / 2);
            assert!(matches!(message.plain_body(), Err(UnreadableBody::Corrupt(_))), "{message:?}");
        }
    }

    #[test]
    fn an_endless_body_is_refused() {
        assert!(matches!(read_bounded(io::repeat(0)), Err(UnreadableBody::TooLarge)));
    }
}
