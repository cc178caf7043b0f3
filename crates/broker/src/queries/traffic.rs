//! How much has been stored and delivered.

use minimq_model::{MessageType, Millis, Name, wall_clock};

use crate::{Broker, Failures, Meter, Pace, Traffic};

impl Broker {
    /// Of all that was stored, and of all that was delivered.
    pub fn total_meters(&self) -> (Meter, Meter) {
        let stats = &self.state().stats;
        (stats.stored.clone(), stats.delivered.clone())
    }

    pub fn pace(&self) -> Pace {
        self.state().stats.pace.clone()
    }

    pub fn received_totals(&self) -> Vec<(Name, MessageType, Traffic)> {
        let received = &self.state().stats.received;
        received.iter().map(|((topic, kind), total)| (topic.clone(), *kind, *total)).collect()
    }

    /// By group and topic.
    pub fn delivered_totals(&self) -> Vec<(Name, Name, Traffic)> {
        let state = self.state();
        state
            .delivery_meters()
            .map(|(group, topic, meter)| (group.clone(), topic.clone(), meter.total))
            .collect()
    }

    /// By topic.
    pub fn failures(&self, group: &Name) -> Vec<(Name, Failures)> {
        let failures = &self.state().stats.failures;
        failures
            .of_group(group)
            .map(|((_, topic, ()), failures)| (topic.clone(), failures.clone()))
            .collect()
    }

    pub fn stored_meter(&self, topic: &str) -> Option<Meter> {
        self.state().stats.stored_by_topic.get(topic).cloned()
    }

    /// Each with its topic. `None` stands for any group, or for any topic.
    pub fn delivery_meters(&self, group: Option<&str>, topic: Option<&str>) -> Vec<(Name, Meter)> {
        let fits = |wanted: Option<&str>, name: &str| wanted.is_none_or(|wanted| wanted == name);
        let state = self.state();
        let meters =
            state.delivery_meters().filter(|meter| fits(group, meter.0) && fits(topic, meter.1));
        meters.map(|(_, topic, meter)| (topic.clone(), meter.clone())).collect()
    }

    /// Messages stored a second, over the last `window`.
    pub fn stored_rate(&self, topic: &str, window: Millis) -> f64 {
        let stats = &self.state().stats;
        stats.stored_by_topic.get(topic).map_or(0.0, |meter| meter.rate(window, wall_clock()))
    }

    /// Messages delivered a second, over the last `window`.
    pub fn delivery_rate(&self, group: &Name, topic: &Name, window: Millis) -> f64 {
        let stats = &self.state().stats;
        let meter = stats.delivered_by_group.get(&(group.clone(), topic.clone(), ()));
        meter.map_or(0.0, |meter| meter.rate(window, wall_clock()))
    }
}
