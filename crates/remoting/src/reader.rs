//! Reads big-endian values from bytes that cannot be trusted.

use std::borrow::Cow;

/// Says why some bytes are not the frame, batch or record that they should be.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub(crate) String);

/// Each method takes the name of what it reads, for the error.
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(&mut self, len: usize, what: &str) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..len).ok_or_else(|| cut_short(what))
    }

    pub fn array<const N: usize>(&mut self, what: &str) -> Result<[u8; N], Malformed> {
        let (first, rest) = self.0.split_first_chunk().ok_or_else(|| cut_short(what))?;
        self.0 = rest;
        Ok(*first)
    }

    pub fn i16(&mut self, what: &str) -> Result<i16, Malformed> {
        self.array(what).map(i16::from_be_bytes)
    }

    pub fn i32(&mut self, what: &str) -> Result<i32, Malformed> {
        self.array(what).map(i32::from_be_bytes)
    }

    /// Bytes that follow their two-byte length.
    pub fn short_bytes(&mut self, what: &str) -> Result<&'a [u8], Malformed> {
        let len = u16::from_be_bytes(self.array(what)?);
        self.bytes(len.into(), what)
    }

    /// Bytes that follow their four-byte length.
    pub fn long_bytes(&mut self, what: &str) -> Result<&'a [u8], Malformed> {
        let len = u32::from_be_bytes(self.array(what)?);
        self.bytes(len as usize, what)
    }
}

fn cut_short(what: &str) -> Malformed {
    Malformed(format!("the {what} is cut short"))
}

/// Like Java, replaces what is not UTF-8. The strict check comes first because it is much faster.
pub(crate) fn text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}
