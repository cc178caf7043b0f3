//! The topics and groups of all brokers together.

use std::collections::BTreeSet;

use minimq_broker::{Broker, State};
use minimq_model::{Name, names};

use crate::error::{invalid, missing};
use crate::types::{Listing, Page};
use crate::{Control, Result};

const NAMES_PER_PAGE: usize = 1_000;

impl Control {
    pub(crate) fn union(&self, names: impl Fn(&State) -> BTreeSet<Name>) -> BTreeSet<Name> {
        self.brokers.iter().flat_map(|broker| broker.inspect(&names)).collect()
    }

    pub(crate) fn on_any_broker(&self, holds: impl Fn(&State) -> bool) -> bool {
        self.brokers.iter().any(|broker| broker.inspect(&holds))
    }

    pub(crate) fn topic_names(&self, system: bool) -> BTreeSet<Name> {
        self.union(|state| {
            let all = state.metadata().topics.iter().map(|topic| &topic.topic_name);
            all.filter(|name| system || state.is_application_topic(name)).cloned().collect()
        })
    }

    pub(crate) fn group_names(&self, system: bool) -> BTreeSet<Name> {
        self.union(|state| {
            let all = state.metadata().groups.iter().map(|group| &group.group_name);
            all.filter(|name| system || !names::is_system_group(name)).cloned().collect()
        })
    }

    /// All groups with a member online, or just this one if it has any.
    pub(crate) fn online_groups(&self, only: Option<&str>) -> BTreeSet<Name> {
        self.union(|state| {
            let names = state.consumer_groups().map(|(name, _)| name);
            names.filter(|name| only.is_none_or(|only| *only == ***name)).cloned().collect()
        })
    }

    pub(crate) fn groups_of_topic(&self, topic: &str) -> BTreeSet<Name> {
        self.union(|state| state.groups_of_topic(topic))
    }

    pub(crate) fn topics_of_group(&self, group: &str) -> BTreeSet<Name> {
        self.union(|state| state.topics_of_group(group))
    }

    /// The brokers that have a topic, which must exist.
    pub(crate) fn hosts(&self, topic: &str) -> Result<Vec<&Broker>> {
        let hosts: Vec<_> = self.brokers.with_topic(topic).collect();
        match hosts.is_empty() {
            true => Err(missing("topic", topic, &self.topic_names(true))),
            false => Ok(hosts),
        }
    }

    pub(crate) fn existing_group(&self, name: &str) -> Result<Name> {
        match self.on_any_broker(|state| state.group(name).is_ok()) {
            true => Ok(name.into()),
            false => Err(missing("group", name, &self.group_names(true))),
        }
    }
}

pub(crate) fn page_of_names<T>(
    mut names: BTreeSet<Name>,
    listing: &Listing,
    describe: impl FnMut(&Name) -> T,
) -> Result<Page<T>> {
    let limit = listing.limit.unwrap_or(NAMES_PER_PAGE);
    if limit == 0 {
        return Err(invalid("limit", "must be at least 1"));
    }
    if let Some(filter) = listing.filter.as_deref().map(str::to_lowercase) {
        names.retain(|name| name.to_lowercase().contains(&filter));
    }
    let mut rest = names.iter().filter(|name| Some(&***name) > listing.cursor.as_deref());
    let shown: Vec<_> = rest.by_ref().take(limit).collect();
    Ok(Page {
        next: rest.next().and(shown.last()).map(|name| name.to_string()),
        items: shown.into_iter().map(describe).collect(),
        total: Some(names.len() as u64),
    })
}
