//! The receipt handle: text that an SDK hands back unread, to say which delivery it answers.

use std::fmt;

use minimq_broker::Receipt;
use minimq_model::{Millis, Name};

// What stands in the place of a redelivery's retry offset.
const FIRST: &str = "first";
const ORDERED: &str = "ordered";

#[derive(Debug, PartialEq, Eq)]
pub struct Handle {
    pub broker: Name,
    pub receipt: Receipt,
    /// By the broker's clock. That of a renewed message is the end of its first period.
    pub expires_at: Millis,
}

impl Handle {
    pub fn parse(text: &str) -> Option<Self> {
        let mut words = text.splitn(6, ' ');
        let (queue_id, offset) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        let (issued_at, kind) = (words.next()?.parse().ok()?, words.next()?);
        let retry_offset =
            if [FIRST, ORDERED].contains(&kind) { None } else { Some(kind.parse().ok()?) };
        let receipt =
            Receipt { queue_id, offset, issued_at, retry_offset, is_ordered: kind == ORDERED };
        let expires_at = words.next()?.parse().ok()?;
        Some(Self { broker: words.next()?.into(), receipt, expires_at })
    }
}

impl fmt::Display for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Receipt { queue_id, offset, issued_at, retry_offset, is_ordered } = self.receipt;
        let kind: &dyn fmt::Display = match &retry_offset {
            Some(offset) => offset,
            None if is_ordered => &ORDERED,
            None => &FIRST,
        };
        let expires_at = self.expires_at;
        write!(f, "{queue_id} {offset} {issued_at} {kind} {expires_at} {}", self.broker)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_reads_back_as_it_is_written() {
        let cases = [(17, None, false), (10_017, Some(5), false), (17, None, true)];
        for (expires_at, retry_offset, is_ordered) in cases {
            let receipt =
                Receipt { queue_id: 3, offset: u64::MAX, issued_at: 17, retry_offset, is_ordered };
            let handle = Handle { broker: "a broker".into(), receipt, expires_at };
            assert_eq!(Handle::parse(&handle.to_string()), Some(handle));
        }
    }
}
