//! Where a client's request meets the injected faults.

use std::ops::Range;

use minimq_model::{Message, Millis};
use minimq_store::Record;

use super::Broker;
use super::waiting::MAX_WAIT;
use crate::faults::Target;
use crate::rules::Outcome;
use crate::{ActiveFault, Error, FaultKind, Forbidden, Result, State};

/// Of the messages that a commit passes, a fault looks at no more than these.
const MAX_LOOKED_AT: usize = 1_000;

impl Broker {
    /// Serves a client's request, through the faults.
    pub(super) async fn serve<T>(
        &self,
        target: Target<'_>,
        mut rule: impl FnMut(&mut State, Millis) -> Outcome<T>,
    ) -> Result<T> {
        let fault = self.intercept(&target)?;
        let result = self.complete(|guarded, now| rule(&mut guarded.state, now))?;
        self.hold_reply_back(fault).await?;
        Ok(result)
    }

    /// Applies a fault that refuses a request, or returns one that holds its reply back.
    pub(super) fn intercept(&self, target: &Target) -> Result<Option<ActiveFault>> {
        use FaultKind::*;
        if !self.is_running() {
            return Err(Error::Stopped);
        }
        let Some(fault) = self.take_fault(target, FaultKind::stands_in_the_way) else {
            return Ok(None);
        };
        if matches!(fault.rule.kind, Disconnect | NoReply | Slow) {
            self.apply(|state, now| state.suspect_disconnects(now));
        }
        match fault.rule.kind {
            Busy => Err(Error::Busy),
            Refused => Err(Forbidden::Injected.into()),
            DiskFull => Err(Error::DiskFull("an injected fault".into())),
            Disconnect => Err(Error::Disconnect),
            _ => Ok(Some(fault)),
        }
    }

    pub(super) fn take_fault(
        &self,
        target: &Target,
        wanted: impl Fn(FaultKind) -> bool,
    ) -> Option<ActiveFault> {
        self.0.faults.take(self.name(), target, wanted)
    }

    pub(super) fn meets(&self, target: &Target, kind: FaultKind) -> bool {
        self.take_fault(target, |candidate| candidate == kind).is_some()
    }

    /// Comes after the request's effect: a Java client that times out closes its connection, which
    /// ends this future.
    pub(super) async fn hold_reply_back(&self, fault: Option<ActiveFault>) -> Result<()> {
        match fault {
            Some(fault) if fault.rule.kind == FaultKind::NoReply => return Err(Error::NoReply),
            // Boxed, to keep the timer out of every request's future.
            Some(fault) => drop(Box::pin(self.outlast(&fault)).await),
            None => {}
        }
        Ok(())
    }

    /// Waits out a fault's delay, and says whether its removal cut that short.
    pub(super) async fn outlast(&self, fault: &ActiveFault) -> bool {
        let removal = self.0.faults.removal(fault.id);
        tokio::time::timeout(fault.rule.delay.unwrap_or(MAX_WAIT), removal).await.is_ok()
    }

    /// Adds the messages that a request is about, if a fault wants to know.
    pub(super) fn about<'a>(
        &self,
        target: Target<'a>,
        messages: impl FnOnce() -> Vec<Message>,
    ) -> Target<'a> {
        match self.0.faults.look_at_messages(target.on) {
            true => Target { messages: messages(), ..target },
            false => target,
        }
    }

    pub(super) fn about_records<'a>(
        &self,
        target: Target<'a>,
        records: impl FnOnce(&State) -> Vec<Record>,
    ) -> Target<'a> {
        let load = |record: Record| Some(record.load().ok()?.message);
        self.about(target, || self.inspect(records).into_iter().filter_map(load).collect())
    }
}

pub(super) fn records_in(
    state: &State,
    topic: &str,
    queue_id: u32,
    offsets: Range<u64>,
) -> Vec<Record> {
    let slots = state.log().slots(topic, queue_id, offsets.start).take(MAX_LOOKED_AT);
    let wanted = slots.take_while(|slot| slot.offset < offsets.end);
    wanted.filter_map(|slot| state.log().record(&slot)).collect()
}
