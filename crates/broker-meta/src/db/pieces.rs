//! Cuts values into pieces, so that no node of sled's tree outgrows a quarter of a segment.
//!
//! A larger node gets a file of its own, and if writing that fails (a full disk will do), every
//! later flush waits forever, the one in `drop` included.

use super::Contents;

/// A leaf has about 16 entries.
const PIECE_LEN: usize = 2048;
/// Occurs in no UTF-8 text, which keeps a value's pieces together in sled's order.
const KEY_END: u8 = 0xff;

/// sled's keys and values for one pair. Each key ends in the piece's number, and their count.
pub fn split<'a>(key: &'a str, value: &'a [u8]) -> impl Iterator<Item = (Vec<u8>, &'a [u8])> {
    let count = value.len().div_ceil(PIECE_LEN).max(1) as u32;
    let mut pieces = value.chunks(PIECE_LEN);
    (0..count).map(move |number| (piece_key(key, number, count), pieces.next().unwrap_or_default()))
}

/// Puts values together again. One that lacks a piece is left out.
#[derive(Default)]
pub struct Joiner {
    next_key: Vec<u8>,
    value: Vec<u8>,
}

impl Joiner {
    pub fn add(&mut self, sled_key: &[u8], piece: &[u8], contents: &mut Contents) {
        let Some((key, number, count)) = parse(sled_key) else { return };
        if number == 0 {
            self.value.clear();
        } else if sled_key != self.next_key {
            return;
        }
        self.value.extend(piece);
        if number.checked_add(1) == Some(count) {
            contents.insert(key.into(), std::mem::take(&mut self.value));
        }
        self.next_key = piece_key(key, number.wrapping_add(1), count);
    }
}

fn piece_key(key: &str, number: u32, count: u32) -> Vec<u8> {
    [key.as_bytes(), &[KEY_END], &number.to_be_bytes(), &count.to_be_bytes()].concat()
}

fn parse(sled_key: &[u8]) -> Option<(&str, u32, u32)> {
    let (rest, count) = sled_key.split_last_chunk()?;
    let (rest, number) = rest.split_last_chunk()?;
    let key = str::from_utf8(rest.strip_suffix(&[KEY_END])?).ok()?;
    Some((key, u32::from_be_bytes(*number), u32::from_be_bytes(*count)))
}
