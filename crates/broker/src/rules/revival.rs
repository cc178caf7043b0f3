//! A popped message that was sent with a delay level waits that long again before each redelivery.
//! RocketMQ stores a copy of what comes back, and the copy still asks for its delay.

use minimq_broker_meta::{InFlight, Progress};
use minimq_model::Millis;

use super::filter::Reading;
use crate::{PopRequest, Result, State};

/// One try looks at no more of the messages that have come back to a queue.
const STEP_RETURNS: usize = 256;

/// What is ordered, or was put back by a control or a fault, makes no copy.
pub(super) fn awaits_revival(entry: &InFlight) -> bool {
    !entry.is_revived && !entry.is_ordered() && entry.first_popped_at.is_some()
}

impl State {
    /// What has come back for this pop to take in one try. An ordered batch is read anew instead.
    pub(super) fn returned_for<'a>(
        &self,
        request: &PopRequest,
        progress: &'a Progress,
        now: Millis,
    ) -> impl Iterator<Item = (u64, &'a InFlight)> + use<'a> {
        let ordered = request.ordered;
        let is_taken = move |entry: &InFlight| {
            if ordered { entry.joins_ordered_pops() } else { !entry.is_ordered() }
        };
        self.returned(progress, now).filter(move |(_, entry)| is_taken(entry)).take(STEP_RETURNS)
    }

    /// Reads each message once its invisible time is over, so that a first pop need not.
    pub(super) fn revive(
        &mut self,
        whole: Reading,
        request: &PopRequest,
        now: Millis,
    ) -> Result<()> {
        let Reading { group, topic, .. } = whole;
        let mut expired = Vec::new();
        for (queue_id, progress) in self.progress_by_queue(group, topic) {
            let returned = self.returned_for(request, progress, now);
            let fresh = returned.filter(|(_, entry)| awaits_revival(entry));
            expired.extend(fresh.map(|(offset, entry)| (queue_id, offset, entry.clone())));
        }
        for (queue_id, offset, entry) in expired {
            let slot = self.log().slot_at(topic, queue_id, offset);
            let record = slot.and_then(|slot| self.log().record(&slot));
            let stored = record.map(|record| record.load()).transpose()?;
            let level = stored.and_then(|stored| stored.message.delay_level());
            let delay = level.map_or(0, |level| self.settings.delay_levels.clamp(level).1);
            let visible_at = self.clock.after_scaled(self.clock.to_wall(entry.visible_at), delay);
            let revived = InFlight { visible_at, is_revived: true, holder: None, ..entry };
            self.stored
                .meta
                .offsets
                .entry(group, topic, queue_id)
                .in_flight
                .insert(offset, revived);
        }
        Ok(())
    }
}
