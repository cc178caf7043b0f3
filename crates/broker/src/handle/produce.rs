//! What producers ask of a broker.

use std::slice;

use minimq_model::{Millis, Name, Position, StoredMessage, properties as key};

use super::{Broker, blocking};
use crate::faults::Target;
use crate::{Durability, EndTransaction, Error, FaultKind, Operation, Result, SendRequest, Sent};

impl Broker {
    pub async fn send(&self, mut request: SendRequest) -> Result<Sent> {
        let topic = request.messages.first().map(|message| message.topic.clone());
        let group = request.producer_group.clone();
        let target = Target::new(Operation::Send, topic.as_deref(), group.as_deref());
        let target = Target { is_answered: !request.is_one_way, ..target };
        let target = self.about(target, || request.messages.clone());
        let fault = self.intercept(&target)?;
        request.rounds_timer |= self.meets(&target, FaultKind::EarlyTimer);
        let cancelled =
            request.messages.first().and_then(|message| message.properties.get(key::TIMER_CANCELS));
        let cancelled = cancelled.map(str::to_owned);
        let mut sent = self.send_with_others(request).await?;
        if let (Some(id), Some(_), [order]) = (cancelled, &sent.recall_handle, &sent.placements[..])
        {
            self.cancel_timers(&id, order.position)?;
        }
        if let [half] = &sent.placements[..]
            && self.meets_open(&target, half.position, FaultKind::EarlyCheck)
        {
            // Boxed, to keep the timer out of every send's future.
            Box::pin(self.check_now(half.position)).await;
        }
        self.hold_reply_back(fault).await?;
        if self.meets(&target, FaultKind::Unacknowledged) {
            return Err(Error::Storage("the reply was lost (an injected fault)".into()));
        }
        let is_doubt =
            |kind| matches!(kind, FaultKind::FlushDiskTimeout | FaultKind::SlaveNotAvailable);
        sent.durability = match self.take_fault(&target, is_doubt).map(|fault| fault.rule.kind) {
            Some(FaultKind::FlushDiskTimeout) => Durability::FlushDiskTimeout,
            Some(_) => Durability::SlaveNotAvailable,
            None => Durability::Stored,
        };
        Ok(sent)
    }

    /// Discards the timer messages with this id that are due in the same second as the one at
    /// `order`, whatever their topic.
    fn cancel_timers(&self, id: &str, order: Position) -> Result<()> {
        let second = |stored: &StoredMessage| {
            stored
                .message
                .properties
                .parsed::<Millis>(key::TIMER_OUT_MS)
                .map(|due| due.saturating_sub(1) / 1_000)
        };
        let due = second(&self.message_at(order)?);
        let search = self.inspect(|state| state.log().search(None, id));
        for record in blocking(|| search.run().collect::<Result<Vec<_>, _>>())? {
            if record.message.id() == Some(id) && second(&record) == due {
                self.apply(|state, now| state.discard_timer(record.position, now))?;
            }
        }
        Ok(())
    }

    /// A send by the broker's owner, such as a test's set-up: no fault applies to it.
    pub fn send_directly(&self, mut request: SendRequest) -> Result<Sent> {
        self.complete(|guarded, now| {
            guarded.state.send_all(slice::from_mut(&mut request), now).remove(0)
        })
    }

    pub async fn end_transaction(&self, end: EndTransaction) -> Result<()> {
        let topic = self.inspect(|state| Some(state.log().held_at(end.position)?.topic.clone()));
        let group = end.producer_group.as_deref();
        let target = Target::new(Operation::EndTransaction, topic.as_deref(), group);
        let target =
            self.about_records(target, |state| Vec::from_iter(state.log().record_at(end.position)));
        if !end.from_check
            && self.meets_open(&target, end.position, FaultKind::Lost)
            && Box::pin(self.lose_decision(end.position)).await
        {
            return Ok(());
        }
        let is_doubled = end.commit && topic.is_some() && self.meets(&target, FaultKind::Duplicate);
        let result = self
            .serve(target, |state, now| {
                state.end_transaction(&end, now)?;
                Ok(if is_doubled { state.commit_again(end.position, now) } else { Ok(()) }?)
            })
            .await;
        if result.is_err() {
            self.note_no_decision(end.position);
        }
        result
    }

    /// A producer has answered that it does not know yet, or its verdict was refused.
    pub fn note_no_decision(&self, half: Position) {
        self.apply(|state, _| state.note_no_decision(half));
    }

    /// Whether a transaction is open, and has not had its first check.
    pub fn is_unchecked(&self, half: Position) -> bool {
        self.inspect(|state| {
            state.stored.transactions.get(&half).is_some_and(|open| open.checks == 0)
        })
    }

    /// Cancels a timer message, and returns its id.
    pub fn recall(&self, topic: &Name, handle: &str) -> Result<String> {
        let (id, due_at) = self.apply(|state, now| state.check_recall(topic, handle, now))?;
        let search = self.inspect(|state| state.log().search(Some(topic), &id));
        let mut records = blocking(|| search.run().collect::<Result<Vec<_>, _>>())?;
        records.retain(|record| {
            record.message.id() == Some(&id)
                && record.message.properties.parsed(key::TIMER_OUT_MS) == Some(due_at)
        });
        self.complete(|guarded, now| Ok(guarded.state.recall(&records, due_at, now)?))?;
        Ok(id)
    }
}
