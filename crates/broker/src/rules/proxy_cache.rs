//! RocketMQ's proxy goes by what it has looked up earlier, so a change takes a while to reach gRPC
//! clients. That includes the creation of a topic that one of them has missed.

use std::collections::BTreeMap;

use minimq_model::{GroupConfig, Millis, Name, TopicConfig};

use crate::{Leniency, State};

const MAX_ENTRIES: usize = 20_000;
/// An entry that nobody has asked for in so long is not used.
const EXPIRY: Millis = 300_000;

#[derive(Default)]
pub(crate) struct ProxyCache {
    /// A topic's config on each broker.
    routes: Cache<Vec<Option<TopicConfig>>>,
    groups: Cache<GroupConfig>,
    retries: Cache<u32>,
}

struct Cache<T>(BTreeMap<Name, Entry<T>>);

/// Its times are by the broker's clock.
struct Entry<T> {
    value: T,
    loaded_at: Millis,
    used_at: Millis,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Clone + PartialEq> Cache<T> {
    /// What the proxy would answer, if that is not `current`. An entry that is due to be refreshed
    /// answers one last time.
    fn stale(&mut self, key: &Name, current: &T, life_seconds: u32, now: Millis) -> Option<T> {
        let fresh = || Entry { value: current.clone(), loaded_at: now, used_at: now };
        let is_usable = |entry: &&mut Entry<T>| life_seconds > 0 && now - entry.used_at < EXPIRY;
        let Some(entry) = self.0.get_mut(key).filter(is_usable) else {
            if self.0.len() >= MAX_ENTRIES {
                self.0.pop_first();
            }
            self.0.insert(key.clone(), fresh());
            return None;
        };
        let stale = (entry.value != *current).then(|| entry.value.clone());
        entry.used_at = now;
        if now - entry.loaded_at >= Millis::from(life_seconds) * 1_000 {
            *entry = fresh();
        }
        stale
    }
}

impl State {
    pub(crate) fn route_at_proxy(
        &mut self,
        topic: &Name,
        current: Vec<Option<TopicConfig>>,
        now: Millis,
    ) -> Vec<Option<TopicConfig>> {
        let life = self.settings.grpc_route_cache_seconds;
        self.at_proxy(|cache| &mut cache.routes, topic, current, life, now)
    }

    pub(crate) fn group_at_proxy(&mut self, current: GroupConfig, now: Millis) -> GroupConfig {
        let (group, life) = (current.group_name.clone(), self.settings.grpc_group_cache_seconds);
        self.at_proxy(|cache| &mut cache.groups, &group, current, life, now)
    }

    pub(super) fn retries_at_proxy(&mut self, group: &Name, current: u32, now: Millis) -> u32 {
        let life = self.settings.grpc_group_cache_seconds;
        self.at_proxy(|cache| &mut cache.retries, group, current, life, now)
    }

    fn at_proxy<T: Clone + PartialEq>(
        &mut self,
        table: fn(&mut ProxyCache) -> &mut Cache<T>,
        key: &Name,
        current: T,
        life_seconds: u32,
        now: Millis,
    ) -> T {
        let clock = self.clock.read(now);
        match table(&mut self.live.proxy_cache).stale(key, &current, life_seconds, clock) {
            Some(stale) if !self.lenient(Leniency::FreshProxy, key) => return stale,
            Some(_) => drop(table(&mut self.live.proxy_cache).0.remove(key)),
            None => {}
        }
        current
    }
}
