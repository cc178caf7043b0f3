//! Saving a broker's stored state, and replacing it.

use std::cell::RefCell;
use std::sync::Arc;

use minimq_broker_meta::{ConsumerOffsets, Edit, Progress};
use minimq_model::{Millis, names, wall_clock};
use minimq_store::{Draft, LightQueue, QueueRange, Store};
use parking_lot::MutexGuard;
use serde::Deserializer;

use super::writer::Occasion;
use super::{Broker, wait_for};
use crate::rules::filter::Reading;
use crate::snapshot::{
    self, Messages, Moment, Receiver, SavedEvent, SavedMessage, SavedOffset, SavedQueue, postponed,
};
use crate::{BrokerImage, Error, Result, Saving, State};

/// One broker of a snapshot on its way in. Nothing has changed until it is committed.
pub struct Loading<'a> {
    broker: &'a Broker,
    draft: Draft,
    now: Moment,
    messages: usize,
    refusal: Option<Error>,
    _alone: MutexGuard<'a, ()>,
}

pub(super) struct Replacement {
    pub draft: Draft,
    pub offsets: ConsumerOffsets,
    history: Vec<crate::Event>,
    now: Moment,
}

impl Broker {
    /// The state at one moment, to be written out so many times.
    pub fn save<const TIMES: usize>(&self) -> [Saving; TIMES] {
        let state = self.state();
        let now = state.moment(wall_clock());
        let image = Arc::new(state.image(now));
        std::array::from_fn(|_| {
            let (lights, messages) = state.log().export();
            let queues = state
                .log()
                .queues()
                .map(|(topic, queue, range)| (topic.clone(), queue, range, None));
            let lights = lights.into_iter().map(|light| {
                (light.name, 0, light.range, Some(now.clock.saturating_sub(light.written_at)))
            });
            let queues = queues.chain(lights).map(
                |(topic, queue, QueueRange { origin, min, .. }, idle_ms)| SavedQueue {
                    topic,
                    queue,
                    origin,
                    min,
                    idle_ms,
                },
            );
            let messages = Messages(RefCell::new(Box::new(messages)), now);
            Saving { image: image.clone(), queues: queues.collect(), messages }
        })
    }

    pub fn begin_load(&self) -> Result<Loading<'_>> {
        let busy = || Error::IllegalOperation("another snapshot is being loaded".into());
        let _alone = self.0.loading.try_lock().ok_or_else(busy)?;
        // No start may look for an earlier draft once this one has taken its place.
        self.save_offsets(&mut wait_for(&self.0.writer))?;
        let (stage, now) = {
            let state = self.state();
            (state.log().stage(), state.moment(wall_clock()))
        };
        Ok(Loading { broker: self, draft: stage()?, now, messages: 0, refusal: None, _alone })
    }
}

impl Loading<'_> {
    /// Takes in the messages, and gives the rest. The inner error is the broker's.
    pub fn read<'de, D: Deserializer<'de>>(
        &mut self,
        input: D,
    ) -> Result<Result<BrokerImage>, D::Error> {
        let image = snapshot::read(input, self);
        self.refusal.take().map_or(image.map(Ok), |refusal| Ok(Err(refusal)))
    }

    /// Finds whatever would be refused. After this, only the disk can fail the commit.
    pub fn prepare(&mut self, image: &BrokerImage) -> Result<()> {
        image.offsets.iter().try_for_each(SavedOffset::check)?;
        self.draft.finish()?;
        let state = self.broker.state();
        image.plan(&state, &mut state.metadata().edit(&state.settings, 0))
    }

    /// Replaces topics, groups, offsets and messages, and says how many messages there are now.
    pub fn commit(self, image: &BrokerImage) -> Result<usize> {
        let Self { broker, draft, now, messages, _alone, .. } = self;
        let mut offsets = ConsumerOffsets::default();
        for SavedOffset { group, topic, queue, progress } in &image.offsets {
            *offsets.entry(group, topic, *queue) = postponed(progress, now.clock);
        }
        let history = image.history.iter().map(|event| event.restored(now.wall)).collect();
        let load = Occasion::Load(Box::new(Replacement { draft, offsets, history, now }));
        let plan = Box::new(|state: &State, edit: &mut Edit| image.plan(state, edit));
        broker.edit_with(&mut wait_for(&broker.0.writer), load, plan)?;
        Ok(messages)
    }

    fn accepts(&mut self, outcome: Result<()>) -> bool {
        self.refusal = outcome.err();
        self.refusal.is_none()
    }
}

impl Receiver for Loading<'_> {
    fn queue(&mut self, saved: SavedQueue) -> bool {
        let (begun, SavedQueue { topic: name, queue, origin, min, idle_ms }) =
            (saved.check(), saved);
        match idle_ms {
            _ if begun.is_err() => {}
            None => self.draft.begin_queue(&name, queue, origin, min),
            Some(idle) => {
                let (range, written_at) =
                    (QueueRange { origin, min, max: min }, self.now.clock.saturating_sub(idle));
                self.draft.begin_light(&LightQueue { name, range, written_at });
            }
        }
        self.accepts(begun)
    }

    fn message(&mut self, message: SavedMessage) -> bool {
        self.messages += 1;
        let pushed =
            message.restored(self.now).and_then(|restored| Ok(self.draft.push(&restored)?));
        self.accepts(pushed)
    }
}

impl BrokerImage {
    fn plan(&self, state: &State, edit: &mut Edit) -> Result<()> {
        // Deleting first, because some attributes of a topic cannot be changed.
        let meta = state.metadata();
        for topic in meta.topics.iter().filter(|topic| !meta.topics.is_system(&topic.topic_name)) {
            edit.delete_topic(&topic.topic_name)?;
        }
        for group in meta.groups.iter().filter(|group| !names::is_system_group(&group.group_name)) {
            edit.delete_group(&group.group_name, false);
        }
        edit.delete_consume_modes();
        self.topics.iter().try_for_each(|topic| edit.declare_topic(topic.clone()))?;
        self.groups.iter().try_for_each(|group| edit.declare_group(group.clone()))?;
        for (group, topic, mode) in self.consume_modes.iter().cloned() {
            edit.set_consume_mode(group, topic, mode)?;
        }
        Ok(())
    }
}

impl Replacement {
    /// Gives the old log.
    pub fn carry_out(self, state: &mut State) -> Store {
        state.live.purged_before = self.draft.start();
        let old = state.stored.log.adopt(self.draft);
        state.forget_messages();
        (state.live.cursors, state.types_sent) = Default::default();
        state.stored.meta.offsets = self.offsets;
        self.history.into_iter().for_each(|event| state.history.push(event));
        // As after a restart.
        state.history.begin_again_at(state.log().end());
        state.restore(self.now.wall);
        state.review_lite_expiry(0, self.now.wall);
        old
    }
}

impl State {
    fn moment(&self, wall: Millis) -> Moment {
        Moment { wall, clock: self.clock.read(wall) }
    }

    fn image(&self, now: Moment) -> BrokerImage {
        let meta = self.metadata();
        let topics = meta.topics.iter().filter(|it| !meta.topics.is_system(&it.topic_name));
        let offsets = meta.offsets.iter().map(|(group, topic, queue, progress)| SavedOffset {
            group: group.clone(),
            topic: topic.clone(),
            queue,
            progress: Progress {
                finished: self.finished_runs(
                    Reading { group, topic, queue_id: queue, client: None },
                    usize::MAX,
                ),
                ..postponed(progress, -now.clock)
            },
        });
        BrokerImage {
            name: self.name.clone(),
            settings: self.settings.entries().into_iter().map(|(k, v)| (k.into(), v)).collect(),
            topics: topics.cloned().collect(),
            groups: meta.groups.iter().cloned().collect(),
            consume_modes: meta.consume_modes().collect(),
            offsets: offsets.collect(),
            history: self
                .history
                .events()
                .filter_map(|event| SavedEvent::of(event, now.wall))
                .collect(),
        }
    }
}
