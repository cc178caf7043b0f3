//! What a broker does for its disk unasked, on another thread than the one that serves clients:
//! saving offsets, making the log's part of a change last, and getting space back.

use std::convert::Infallible;
use std::mem;

use minimq_broker_meta::Intent;
use minimq_store::Reclaim;

use super::writer::Writer;
use super::{Broker, blocking, wait_for};
use crate::Result;
use crate::rules::chores::Upkeep;

impl Broker {
    pub(super) async fn keep_house(&self) -> Infallible {
        let mut was_failing = false;
        loop {
            self.0.upkeep.notified().await;
            let broker = self.clone();
            let Ok(done) = tokio::task::spawn_blocking(move || broker.do_what_is_due()).await
            else {
                continue;
            };
            if let (Err(error), false) = (&done, was_failing) {
                let name = self.name();
                tracing::error!(
                    "{name}: cannot save consumer offsets or free space, and will keep trying: {error}"
                );
            }
            was_failing = done.is_err();
        }
    }

    /// Makes everything durable, and lets go of the observer.
    pub fn close(&self) -> Result<()> {
        wait_for(&self.0.writer).observer = None;
        self.state().chores.due.save = true;
        let done = self.do_what_is_due();
        self.sync_log().and(done)
    }

    pub(crate) fn do_what_is_due(&self) -> Result<()> {
        let writer = &mut *wait_for(&self.0.writer);
        let Upkeep { save, reclaim, announce, register, .. } =
            mem::take(&mut self.state().chores.due);
        if register {
            writer.announce(self.all_topics());
        } else if announce {
            self.announce_abandoned_topic(writer);
        }
        // First, as a save may need the room.
        let reclaimed = if reclaim { self.reclaim(writer) } else { Ok(()) };
        let saved = if save { self.save_offsets(writer) } else { Ok(()) };
        let has_space_to_free = reclaimed.is_err();
        saved.and(reclaimed).and(self.expire_with(writer)).inspect_err(|_| {
            self.apply(|state, now| {
                state.chores.due.reclaim |= has_space_to_free;
                state.chores.save_soon(now);
            })
        })
    }

    /// Also deletes an intent that the log has fulfilled.
    pub(super) fn save_offsets(&self, writer: &mut Writer) -> Result<()> {
        if writer.db.is_none() {
            return Ok(());
        }
        self.fulfil_intent(writer)?;
        let unsaved = {
            let mut state = self.state();
            state.save_ledger();
            state.stored.meta.offsets.take_changes()
        };
        let mut batch = unsaved.batch();
        batch.extend(writer.has_intent.then(|| Intent::entry(None)));
        // An offset that outlived its messages in a power cut would skip the next ones.
        let synced = if batch.is_empty() { Ok(()) } else { self.sync_log() };
        let committed = synced.and_then(|()| self.commit(writer, &batch));
        match committed {
            Ok(()) => writer.has_intent = false,
            Err(_) => self.apply(|state, _| state.stored.meta.offsets.put_back(unsaved)),
        }
        committed
    }

    /// Makes the log's part of the stored intent durable.
    pub(super) fn fulfil_intent(&self, writer: &mut Writer) -> Result<()> {
        if !writer.has_intent {
            return Ok(());
        }
        if !self.state().log().is_recorded() {
            self.reclaim(writer)?;
        }
        self.sync_log()
    }

    fn sync_log(&self) -> Result<()> {
        let syncer = {
            let log = &mut self.state().stored.log;
            log.catch_up()?;
            log.syncer()
        };
        Ok(blocking(|| syncer.sync())?)
    }

    /// Takes the writer, because between the commit of an intent and its sweep this would make a
    /// start take the sweep for done.
    fn reclaim(&self, _: &mut Writer) -> Result<()> {
        let mut reclaim = Reclaim::default();
        while reclaim.advance(&mut self.state().stored.log)? {
            blocking(|| reclaim.work())?;
        }
        Ok(())
    }
}
