//! What a request needs, the rules that grant it, and which rule wins.

use std::net::IpAddr;

use minimq_model::names;
use serde::{Deserialize, Serialize};

use crate::{Result, choose, deny};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    All,
    Pub,
    Sub,
    Create,
    Update,
    Delete,
    Get,
    List,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Decision {
    Allow,
    Deny,
}

/// A default rule counts only where no custom one matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum PolicyType {
    Default,
    Custom,
}

#[derive(Clone, Copy, Debug)]
enum ResourceType {
    Cluster,
    Namespace,
    Topic,
    Group,
}

/// One thing that a request's sender must be allowed.
#[derive(Debug)]
pub enum Need {
    AnyOf { resource: String, actions: &'static [Action] },
    SuperUser,
}

impl Need {
    /// A retry topic stands for its group. That of a pop, `%RETRY%group_topic`, stands for a group
    /// of that whole name, as on RocketMQ.
    pub fn topic(name: &str, actions: &'static [Action]) -> Self {
        match names::group_of_retry_topic(name) {
            Some(group) => Self::group(group, actions),
            None => Self::literal_topic(name, actions),
        }
    }

    pub fn literal_topic(name: &str, actions: &'static [Action]) -> Self {
        Self::AnyOf { resource: format!("Topic:{name}"), actions }
    }

    pub fn group(name: &str, actions: &'static [Action]) -> Self {
        Self::AnyOf { resource: format!("Group:{name}"), actions }
    }

    pub fn cluster(name: &str, actions: &'static [Action]) -> Self {
        Self::AnyOf { resource: format!("Cluster:{name}"), actions }
    }
}

/// One entry of a user's policies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub policy_type: PolicyType,
    /// `Topic:orders`, or a prefix such as `Topic:or*`, `Topic:*` and `*`.
    pub resource: String,
    pub actions: Vec<Action>,
    /// Addresses and CIDR ranges. None means any.
    pub source_ips: Vec<String>,
    pub decision: Decision,
}

impl PolicyType {
    pub fn parse(word: Option<&str>) -> Result<Self> {
        match word.filter(|word| !word.is_empty()) {
            Some(word) => choose("a policy type", word, &[Self::Custom, Self::Default]),
            None => Ok(Self::Custom),
        }
    }
}

impl Rule {
    pub fn parse(
        policy_type: PolicyType,
        resource: &str,
        actions: &[String],
        source_ips: Vec<String>,
        decision: &str,
    ) -> Result<Self> {
        use Action::*;
        if actions.is_empty() {
            return deny(format!("the entry for {resource:?} has no actions"));
        }
        if let Some(wrong) = source_ips.iter().find(|range| parse_range(range).is_none()) {
            return deny(format!("a source IP is an address or a CIDR range, not {wrong:?}"));
        }
        let known = [All, Pub, Sub, Create, Update, Delete, Get, List];
        let actions = actions.iter().map(|word| choose("an action", word, &known));
        Ok(Self {
            policy_type,
            resource: parse_resource(resource)?,
            actions: actions.collect::<Result<_>>()?,
            source_ips,
            decision: choose("a decision", decision, &[Decision::Allow, Decision::Deny])?,
        })
    }

    fn matches(&self, resource: &str, actions: &[Action], from: IpAddr) -> bool {
        let names_it = match self.resource.strip_suffix('*') {
            Some(prefix) => resource.starts_with(prefix),
            None => resource == self.resource,
        };
        names_it
            && self.actions.iter().any(|action| *action == Action::All || actions.contains(action))
            && (self.source_ips.is_empty() || self.source_ips.iter().any(|it| contains(it, from)))
    }

    /// Of the rules that match, the highest wins.
    fn rank(&self) -> impl Ord + use<> {
        let is_exact = !self.resource.ends_with('*');
        (self.policy_type, is_exact, self.resource.len(), self.decision)
    }
}

pub(crate) fn decide(
    rules: &[Rule],
    resource: &str,
    actions: &[Action],
    from: IpAddr,
) -> Option<Decision> {
    let matching = rules.iter().filter(|rule| rule.matches(resource, actions, from));
    matching.max_by_key(|rule| rule.rank()).map(|rule| rule.decision)
}

/// Gives the resource in the one spelling that rules keep.
pub(crate) fn parse_resource(text: &str) -> Result<String> {
    use ResourceType::*;
    if text == "*" {
        return Ok(text.into());
    }
    let Some((kind, name)) = text.split_once(':') else {
        return deny(format!("a resource is like Topic:orders, Group:bill* or *, not {text:?}"));
    };
    let kind = choose("a resource's type", kind, &[Topic, Group, Cluster, Namespace])?;
    Ok(match name.split_once('*') {
        Some((prefix, _)) if name.ends_with('*') => format!("{kind:?}:{prefix}*"),
        _ => format!("{kind:?}:{name}"),
    })
}

/// An address of the range, and how many of its last bits may differ.
fn parse_range(text: &str) -> Option<(IpAddr, u32)> {
    let Some((address, length)) = text.split_once('/') else {
        return Some((text.parse().ok()?, 0));
    };
    let address: IpAddr = address.parse().ok()?;
    let width: u32 = if address.is_ipv4() { 32 } else { 128 };
    Some((address, width.checked_sub(length.parse().ok()?)?))
}

fn contains(range: &str, address: IpAddr) -> bool {
    let Some((base, free_bits)) = parse_range(range) else { return false };
    let difference = match (base, address) {
        (IpAddr::V4(base), IpAddr::V4(address)) => (base.to_bits() ^ address.to_bits()).into(),
        (IpAddr::V6(base), IpAddr::V6(address)) => base.to_bits() ^ address.to_bits(),
        _ => return false,
    };
    difference.checked_shr(free_bits).unwrap_or(0) == 0
}
