//! Keeping messages or queues from consumers for a moment. Each lasts until its guard is dropped.

use futures_util::future::join_all;
use minimq_model::Name;
use minimq_text::text;

use crate::state::Wake;
use crate::{Brokers, Error, Notice, Result};

/// No message is handed out. Answers are taken as ever.
pub struct Pause(Brokers);

/// The members of a group are told that the queues are all somebody else's.
pub struct Dispossession {
    brokers: Brokers,
    group: Name,
}

impl Brokers {
    pub fn pause(&self) -> Pause {
        self.change(|states| states.iter_mut().for_each(|state| state.live.pauses += 1));
        Pause(self.clone())
    }

    /// Whether the group is online, and its members share out queues among themselves.
    pub fn check_rebalances(&self, group: &Name) -> Result<()> {
        self.view(|states| {
            let online =
                states.iter().find_map(|state| Some((state, state.consumer_group(group)?)));
            let (state, online) = online.ok_or_else(|| Error::GroupOffline(group.clone()))?;
            let why_not = match online.subscriptions.keys().any(|topic| state.pops(group, topic)) {
                true => text!("pops, so its members share every queue"),
                false if online.broadcast => text!("broadcasts, so each member reads every queue"),
                false => return Ok(()),
            };
            Err(Error::IllegalOperation(text!("group {group} {why_not}, and never rebalances")))
        })
    }

    pub fn dispossess(&self, group: &Name) -> Dispossession {
        self.change(|states| {
            states.iter_mut().for_each(|state| state.live.dispossessed.push(group.clone()))
        });
        Dispossession { brokers: self.clone(), group: group.clone() }
    }

    /// Tells a group's members to share out the queues again, whatever the settings say.
    pub fn ask_to_rebalance(&self, group: &Name) {
        self.change(|states| {
            for state in states {
                let notice = || Notice::Rebalance { group: group.clone() };
                let notices: Vec<_> =
                    state.members(group).map(|member| (member.peer.clone(), notice())).collect();
                state.effects.notices.extend(notices);
            }
        });
    }

    /// How many queues the group's members say that they read. `None` if one does not say.
    pub async fn queues_held(&self, group: &Name) -> Option<usize> {
        let members: Vec<_> = self.view(|states| {
            let members = states.iter().flat_map(|state| state.members(group));
            members.map(|member| (member.peer.clone(), member.client_id.clone())).collect()
        });
        let answers = members.iter().map(|(peer, client)| self.ask(peer, (group, client), false));
        join_all(answers).await.into_iter().map(|answer| Some(answer?.queues.len())).sum()
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        self.0.change(|states| {
            for state in states {
                state.live.pauses -= 1;
                state.effects.wakes.push(Wake::All);
            }
        });
    }
}

impl Drop for Dispossession {
    fn drop(&mut self) {
        self.brokers.change(|states| {
            for groups in states.iter_mut().map(|state| &mut state.live.dispossessed) {
                groups
                    .iter()
                    .position(|name| *name == self.group)
                    .map(|index| groups.remove(index));
            }
        });
        self.brokers.ask_to_rebalance(&self.group);
    }
}
