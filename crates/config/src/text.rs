//! A file's bytes as text, however an editor saved them.

pub(crate) const BOM: &[u8] = b"\xEF\xBB\xBF";

/// Reads UTF-8 and UTF-16, with or without a byte order mark, and ends every line with `\n`.
/// Other bytes, such as those of a GBK comment, become U+FFFD.
pub fn decode(bytes: &[u8]) -> String {
    let text = match utf16_order(bytes) {
        Some(unit) => {
            let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
            String::from_utf16_lossy(&units)
        }
        None => String::from_utf8_lossy(bytes).into_owned(),
    };
    text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Without a mark, the first character tells: in every format that we read, it is ASCII.
pub(crate) fn utf16_order(bytes: &[u8]) -> Option<fn([u8; 2]) -> u16> {
    match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => Some(u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => Some(u16::from_be_bytes),
        _ => None,
    }
}
