//! The popped messages of one group in one queue that are not yet acknowledged.
//!
//! They are stored in pages of neighbouring offsets, so that a save costs what has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use minimq_model::{Millis, Name};
use serde::{Deserialize, Serialize};

use crate::offsets::is_zero;

/// As many as one pop takes at most.
const PAGE_LEN: u64 = 32;

pub(crate) type Page = BTreeMap<u64, Deliveries>;

/// A popped message that comes back unless it is acknowledged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InFlight {
    /// How often it has been delivered.
    pub attempts: u32,
    /// When it comes back, by the broker's clock.
    pub visible_at: Millis,
    /// The wall time of its first delivery. A revived dead letter has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_popped_at: Option<Millis>,
    /// Tells the current receipt from earlier ones.
    pub receipt: Millis,
    /// The client for which it stays hidden as long as that is connected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<Name>,
    /// Lets the ordered pop that took it be repeated, if its reply was lost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt_id: Option<Name>,
    /// An ordered pop took it outside any batch, as a control or a fault had put it back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_out_of_turn: bool,
    /// Clients know a redelivery by this: its offset in RocketMQ's topic for those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_offset: Option<u64>,
    /// Whether `attempts` leaves this delivery out, as its last change of invisible time asked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_suspended: bool,
    /// Its invisible time is over, and `visible_at` now includes the delay of its level, if any.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_revived: bool,
    /// By how much jumps of the clock have moved `visible_at`, so as not to fail its consumer.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub spared: Millis,
}

/// Tells the deliveries of one queue apart. A message can be out more than once: after its
/// group's offset has moved back, or after an old receipt has asked for more time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeliveryId {
    pub offset: u64,
    pub receipt: Millis,
    pub retry_offset: Option<u64>,
}

impl DeliveryId {
    fn all_of(offsets: RangeInclusive<u64>) -> RangeInclusive<Self> {
        let (first, last) = offsets.into_inner();
        Self { offset: first, receipt: Millis::MIN, retry_offset: None }..=Self {
            offset: last,
            receipt: Millis::MAX,
            retry_offset: Some(u64::MAX),
        }
    }
}

impl InFlight {
    pub fn id(&self, offset: u64) -> DeliveryId {
        DeliveryId { offset, receipt: self.receipt, retry_offset: self.retry_offset }
    }

    pub fn is_ordered(&self) -> bool {
        self.attempt_id.is_some()
    }

    /// Whether an ordered pop takes it besides its batch. What an unordered pop has left is in a
    /// retry topic on RocketMQ, where ordered ones never look.
    pub fn joins_ordered_pops(&self) -> bool {
        self.is_out_of_turn || self.first_popped_at.is_none() && !self.is_ordered()
    }

    pub fn spare(&mut self, span: Millis) {
        self.visible_at = self.visible_at.saturating_add(span);
        self.spared = self.spared.saturating_add(span);
    }
}

/// Those of one message, as they are stored.
#[derive(Serialize, Deserialize)]
pub struct Deliveries {
    #[serde(flatten)]
    first: InFlight,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    further: Vec<InFlight>,
}

/// In-flight messages, in order of offset and in order of return.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(from = "Page", into = "Page")]
pub struct InFlightSet {
    by_id: BTreeMap<DeliveryId, InFlight>,
    by_return: BTreeSet<(Millis, DeliveryId)>,
    /// The retry offset, the offset and the receipt of each redelivery.
    retries: BTreeSet<(u64, u64, Millis)>,
    /// The pages that differ from the stored ones. `None` if those are not this set's at all.
    changed: Option<BTreeSet<u64>>,
}

pub(crate) struct PageChanges {
    /// Whether all other pages are to be deleted.
    pub is_whole: bool,
    pub pages: Vec<(u64, Page)>,
}

impl InFlightSet {
    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    /// The message's latest delivery.
    pub fn get(&self, offset: u64) -> Option<&InFlight> {
        self.within(offset..=offset).next_back().map(|(_, entry)| entry)
    }

    pub fn find(&self, id: DeliveryId) -> Option<&InFlight> {
        self.by_id.get(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &InFlight)> {
        self.by_id.iter().map(|(id, entry)| (id.offset, entry))
    }

    pub fn within(
        &self,
        offsets: RangeInclusive<u64>,
    ) -> impl DoubleEndedIterator<Item = (u64, &InFlight)> {
        self.by_id.range(DeliveryId::all_of(offsets)).map(|(id, entry)| (id.offset, entry))
    }

    /// When each delivery comes back: the soonest first.
    pub fn by_return(&self) -> impl DoubleEndedIterator<Item = (Millis, DeliveryId)> {
        self.by_return.iter().copied()
    }

    pub fn offset_of_retry(&self, retry_offset: u64) -> Option<u64> {
        let (found, offset, _) = self.retries.range((retry_offset, 0, Millis::MIN)..).next()?;
        (*found == retry_offset).then_some(*offset)
    }

    /// Replaces only a delivery with the same id.
    pub fn insert(&mut self, offset: u64, entry: InFlight) {
        let id = entry.id(offset);
        self.take(id);
        self.retries.extend(id.retry_offset.map(|retry| (retry, offset, id.receipt)));
        self.by_return.insert((entry.visible_at, id));
        self.by_id.insert(id, entry);
        self.note_change(offset / PAGE_LEN);
    }

    pub fn take(&mut self, id: DeliveryId) -> Option<InFlight> {
        let entry = self.by_id.remove(&id)?;
        self.by_return.remove(&(entry.visible_at, id));
        id.retry_offset.map(|retry| self.retries.remove(&(retry, id.offset, id.receipt)));
        self.note_change(id.offset / PAGE_LEN);
        Some(entry)
    }

    /// Every delivery of the message.
    pub fn remove(&mut self, offset: u64) {
        while let Some(id) = self.get(offset).map(|entry| entry.id(offset)) {
            self.take(id);
        }
    }

    pub fn retain(&mut self, stays: impl Fn(u64, &InFlight) -> bool) {
        let going = self.by_id.iter().filter(|(id, entry)| !stays(id.offset, entry));
        for id in Vec::from_iter(going.map(|(id, _)| *id)) {
            self.take(id);
        }
    }

    fn note_change(&mut self, page: u64) {
        if let Some(changed) = &mut self.changed {
            changed.insert(page);
        }
    }

    fn page(&self, offsets: RangeInclusive<u64>) -> Page {
        let mut page = Page::new();
        for (offset, entry) in self.within(offsets) {
            page.entry(offset)
                .and_modify(|deliveries| deliveries.further.push(entry.clone()))
                .or_insert_with(|| Deliveries { first: entry.clone(), further: Vec::new() });
        }
        page
    }

    pub(crate) fn take_changes(&mut self) -> PageChanges {
        let changed = self.changed.replace(BTreeSet::new());
        let is_whole = changed.is_none();
        let all = || self.by_id.keys().map(|id| id.offset / PAGE_LEN).collect();
        let page = |number: u64| {
            (number, self.page(number * PAGE_LEN..=number * PAGE_LEN + (PAGE_LEN - 1)))
        };
        PageChanges { is_whole, pages: changed.unwrap_or_else(all).into_iter().map(page).collect() }
    }

    pub(crate) fn put_back(&mut self, changes: PageChanges) {
        self.changed.take_if(|_| changes.is_whole);
        changes.pages.into_iter().for_each(|(number, _)| self.note_change(number));
    }

    pub(crate) fn restore(&mut self, page: Page) {
        let changed = self.changed.take();
        for (offset, Deliveries { first, further }) in page {
            further.into_iter().chain([first]).for_each(|entry| self.insert(offset, entry));
        }
        self.changed = changed;
    }
}

/// A copy may end up in another place, so it knows nothing of what is stored.
impl Clone for InFlightSet {
    fn clone(&self) -> Self {
        self.iter().map(|(offset, entry)| (offset, entry.clone())).collect()
    }
}

impl PartialEq for InFlightSet {
    fn eq(&self, other: &Self) -> bool {
        self.by_id == other.by_id
    }
}

impl FromIterator<(u64, InFlight)> for InFlightSet {
    fn from_iter<I: IntoIterator<Item = (u64, InFlight)>>(entries: I) -> Self {
        let mut set = Self::default();
        entries.into_iter().for_each(|(offset, entry)| set.insert(offset, entry));
        set
    }
}

impl From<Page> for InFlightSet {
    fn from(page: Page) -> Self {
        let mut set = Self::default();
        set.restore(page);
        set
    }
}

impl From<InFlightSet> for Page {
    fn from(set: InFlightSet) -> Self {
        set.page(0..=u64::MAX)
    }
}
