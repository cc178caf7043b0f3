//! A frame: its length, the kind and length of its header, the header, and the body.

mod binary_header;
mod json_header;

use bytes::Bytes;

use crate::reader::Reader;
use crate::{Command, Malformed};

/// The most bytes in a frame, its length included. Clients have the same limit.
pub const MAX_LEN: usize = 16 * 1024 * 1024;

const JSON_HEADER: u8 = 0;
const BINARY_HEADER: u8 = 1;

/// Decodes the first frame of `input` and steps past it, or gives `None` if it is not all there.
pub fn decode(input: &mut &[u8]) -> Result<Option<Command>, Malformed> {
    let Some((len, rest)) = input.split_first_chunk() else { return Ok(None) };
    let len = u32::from_be_bytes(*len) as usize;
    if len > MAX_LEN - 4 {
        return Err(Malformed(format!("a frame has {len} bytes, and the limit is {MAX_LEN}")));
    }
    let Some((frame, rest)) = rest.split_at_checked(len) else { return Ok(None) };

    let mut frame = Reader(frame);
    let [kind, high, middle, low] = frame.array("header length")?;
    let header = frame.bytes(u32::from_be_bytes([0, high, middle, low]) as usize, "header")?;
    let command = match kind {
        JSON_HEADER => json_header::decode(header)?,
        BINARY_HEADER => binary_header::decode(header)?,
        _ => return Err(Malformed(format!("there is no header type {kind}"))),
    };
    *input = rest;
    // A copy, so that a body that is kept does not keep the whole read buffer.
    Ok(Some(command.body(Bytes::copy_from_slice(frame.0))))
}

/// Appends `command` to `output`, or nothing if it is too large for a frame.
///
/// The header is always JSON: the C++ client reads nothing else.
pub fn encode(command: &Command, output: &mut Vec<u8>) -> Result<(), Malformed> {
    let start = output.len();
    output.reserve(256 + command.body.len());
    output.extend_from_slice(&[0; 8]);
    json_header::encode(command, output);
    let header_len = output.len() - start - 8;
    let len = 8 + header_len + command.body.len();
    if len > MAX_LEN {
        output.truncate(start);
        return Err(Malformed(format!("it takes {len} bytes, and a frame holds {MAX_LEN}")));
    }
    output[start..start + 4].copy_from_slice(&(len as u32 - 4).to_be_bytes());
    // Below the limit the first byte is 0, which says JSON.
    output[start + 4..start + 8].copy_from_slice(&(header_len as u32).to_be_bytes());
    output.extend_from_slice(&command.body);
    Ok(())
}
