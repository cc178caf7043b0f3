//! Whether a group is ready, or has drained. An `Err` says what is lacking.

use std::collections::BTreeSet;

use minimq_broker::{Broker, State};
use minimq_model::{Name, names};

use super::Watch;
use crate::types::{ConsumeStyle, QueueLag};

impl Watch {
    pub(super) fn check_ready(&self) -> Result<(), String> {
        let group = self.control.describe_group(&self.group);
        if group.members.len() < self.count {
            return Err(format!("{} of {} members are online", group.members.len(), self.count));
        }
        let subscriptions = group.members.iter().flat_map(|member| &member.subscriptions);
        let mut topics: BTreeSet<&str> = subscriptions.map(|it| &*it.topic).collect();
        if let Some(topic) = self.wait.topic.as_deref() {
            if !topics.contains(topic) {
                return Err(format!("it subscribes to {topics:?}, and not to {topic:?}"));
            }
            topics = [topic].into();
        }
        // Such a consumer reads only when its application asks.
        if group.summary.style == Some(ConsumeStyle::Pull) {
            return Ok(());
        }
        let is_running =
            |queue: &&QueueLag| self.control.broker(&queue.broker).is_ok_and(Broker::is_running);
        for topic in topics {
            let queues: Vec<_> =
                group.queues.iter().filter(|it| it.topic == topic).filter(is_running).collect();
            if let Some(idle) = queues.iter().find(|queue| queue.client_id.is_none()) {
                return Err(format!(
                    "nobody reads queue {} of {topic} on {}",
                    idle.queue, idle.broker
                ));
            }
            let ids = |state: &State| {
                state.readers(&self.group, topic).filter_map(|it| it.client_id.clone()).collect()
            };
            let readers = self.control.union(ids).len();
            if readers < self.count.min(queues.len()) {
                return Err(format!("only {readers} of its members read {topic}"));
            }
        }
        Ok(())
    }

    pub(super) fn check_drained(&self) -> Result<(), String> {
        let Self { control, group, .. } = self;
        let retry_topic = names::retry_topic(group);
        let mut topics = control.topics_of_group(group);
        match self.wait.topic.as_deref() {
            // Or a misspelt name would pass.
            Some(topic) if !topics.contains(topic) => {
                return Err(format!("it does not read {topic}"));
            }
            None if topics.is_empty() => return Err("it reads no topic".into()),
            Some(topic) => topics = [topic.into()].into(),
            None => {}
        }
        topics.insert(retry_topic.clone());

        // A message moves from its topic to a timer and on to the retry topic, each time before it
        // leaves the last place. Looking in that order, it cannot slip through.
        topics.iter().try_for_each(|topic| self.check_no_lag(topic))?;
        let has_retry = |state: &State| state.log().held().any(|held| held.topic == retry_topic);
        if control.on_any_broker(has_retry) {
            return Err("a retry is still to come; advance the clock".into());
        }
        self.check_no_lag(&retry_topic)
    }

    fn check_no_lag(&self, topic: &Name) -> Result<(), String> {
        let queues = self.control.lag(&self.group, topic);
        let lag: u64 = queues.iter().map(|queue| queue.lag).sum();
        let in_flight: u64 = queues.iter().map(|queue| queue.in_flight).sum();
        match lag {
            0 => Ok(()),
            _ => Err(format!(
                "its lag in {topic} is {lag}, of which consumers have been given {in_flight}"
            )),
        }
    }
}
