//! How much RocketMQ reads of one queue at a time. A pop of several queues has this for each, and
//! once more for its redeliveries.

use minimq_model::{Settings, names, properties as key};
use minimq_store::Slot;

/// By so much the fixed part of RocketMQ's record is longer than that of ours.
const LONGER_HEAD: usize = 18;
const SEPARATORS: usize = 2;
const TIME_DIGITS: usize = 13;

pub(super) struct Allowance {
    messages: u16,
    bytes: u64,
    /// What RocketMQ's record of each message has beyond ours.
    growth: usize,
    is_untouched: bool,
}

impl Allowance {
    pub fn new(settings: &Settings) -> Self {
        let (messages, bytes) = (settings.max_read_messages, settings.max_read_bytes.into());
        Self { messages, bytes, growth: LONGER_HEAD, is_untouched: true }
    }

    /// A copy has a longer topic, and two more properties.
    pub fn for_redeliveries(settings: &Settings, group: &str) -> Self {
        let growth = LONGER_HEAD
            + (names::RETRY_PREFIX.len() + group.len() + "_".len())
            + (key::ORIGIN_GROUP.len() + SEPARATORS + group.len())
            + (key::FIRST_POP_TIME.len() + SEPARATORS + TIME_DIGITS);
        Self { growth, ..Self::new(settings) }
    }

    /// A first message always fits, however large.
    pub fn covers(&self, slot: &Slot) -> bool {
        self.is_untouched || self.messages > 0 && self.size(slot) <= self.bytes
    }

    pub fn spend(&mut self, slot: &Slot) {
        self.bytes = self.bytes.saturating_sub(self.size(slot));
        (self.messages, self.is_untouched) = (self.messages.saturating_sub(1), false);
    }

    fn size(&self, slot: &Slot) -> u64 {
        u64::from(slot.size) + self.growth as u64
    }
}
