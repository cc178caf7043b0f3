//! Creating, showing and deleting subscription groups.

use std::collections::{BTreeMap, BTreeSet};

use minimq_broker::{ConsumeMode, Error, Leniency};
use minimq_model::{GroupConfig, Name, Permission, names};
use minimq_remoting::code::reply;
use minimq_remoting::{Command, Refusal, Reply};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::failure::{Failure, Result};
use crate::requests::{Context, name};

pub fn update(cx: &Context, request: &Command) -> Result {
    update_all(cx, vec![request.json()?])
}

/// The forbidden topics are no part of a group's config on the wire.
fn update_all(cx: &Context, groups: Vec<GroupConfig>) -> Result {
    cx.broker.edit(|_, edit| {
        for group in groups {
            let known = edit.group(&group.group_name).map(|known| known.forbidden_topics.clone());
            edit.update_group(GroupConfig {
                forbidden_topics: known.unwrap_or_default(),
                ..group
            })?;
        }
        Ok(())
    })?;
    Ok(Reply::ok())
}

fn on_the_wire(group: GroupConfig) -> GroupConfig {
    GroupConfig { forbidden_topics: BTreeSet::new(), ..group }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GroupList {
    group_config_list: Vec<GroupConfig>,
}

pub fn update_list(cx: &Context, request: &Command) -> Result {
    update_all(cx, request.json::<GroupList>()?.group_config_list)
}

pub fn delete(cx: &Context, request: &Command) -> Result {
    let (group, with_offsets) = (name(request, "groupName")?, request.fields.flag("cleanOffset"));
    let reply = delete_all(cx, std::slice::from_ref(&group), with_offsets)?;
    // RocketMQ then looks up whether it was a lite group.
    if !with_offsets {
        create_by_look_up(cx, &group);
    }
    Ok(reply)
}

/// RocketMQ creates a group whenever it looks for its config, which brings a deleted one back.
pub fn create_by_look_up(cx: &Context, group: &Name) {
    if cx.broker.settings().auto_create_groups
        && cx.broker.find_group(group).is_none()
        && !cx.broker.lenient(Leniency::CleanDeletion, group)
    {
        drop(cx.broker.ensure_group(group));
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DoomedGroups {
    group_name_list: Option<Vec<Name>>,
    #[serde(default)]
    clean_offset: bool,
}

pub fn delete_list(cx: &Context, request: &Command) -> Result {
    let DoomedGroups { group_name_list, clean_offset } = request.json()?;
    let groups = group_name_list.unwrap_or_default();
    if groups.is_empty() || groups.iter().any(|group| group.trim().is_empty()) {
        return Err(Refusal::invalid("The specified group name is blank").into());
    }
    delete_all(cx, &groups, clean_offset)
}

fn delete_all(cx: &Context, groups: &[Name], with_offsets: bool) -> Result {
    cx.broker.edit(|_, edit| {
        groups.iter().for_each(|group| edit.delete_group(group, with_offsets));
        Ok(())
    })?;
    Ok(Reply::ok())
}

/// Says whether a group may pull a topic, after changing that if the request asks.
pub fn forbid(cx: &Context, request: &Command) -> Result {
    let (group, topic) = (name(request, "group")?, name(request, "topic")?);
    if request.fields.get("readable").is_some() {
        let is_readable = request.fields.flag("readable");
        if !is_readable {
            names::check_topic(&topic).map_err(Error::from)?;
            cx.broker.ensure_group(&group)?;
        }
        cx.broker.edit(|_, edit| {
            let Some(mut config) = edit.group(&group).cloned() else { return Ok(()) };
            match is_readable {
                // RocketMQ drops the group's whole table, whichever topic is named.
                true => config.forbidden_topics.clear(),
                false => _ = config.forbidden_topics.insert(topic.clone()),
            }
            Ok(edit.declare_group(config)?)
        })?;
    }
    let is_forbidden =
        cx.broker.find_group(&group).is_some_and(|known| known.forbidden_topics.contains(&topic));
    Ok(Reply::ok().json(&json!({"group": group, "topic": topic, "readable": !is_forbidden})))
}

/// As in RocketMQ, asking for a group creates it.
pub fn config(cx: &Context, request: &Command) -> Result {
    let group = cx.broker.ensure_group(&name(request, "group")?).map_err(|error| match error {
        Error::GroupNotFound(_) | Error::InvalidName(_) => {
            let remark = format!("No group in this broker: {error}");
            Failure::new(reply::SUBSCRIPTION_GROUP_NOT_EXIST, remark)
        }
        other => other.into(),
    })?;
    Ok(Reply::ok().json(&on_the_wire(group)))
}

/// Newer clients ask page by page. The first page has everything, and the total tells them so.
pub fn all_configs(cx: &Context, _: &Command) -> Result {
    let (groups, version) = cx.broker.group_table();
    let (mut table, mut bans) = (BTreeMap::new(), BTreeMap::<Name, BTreeMap<_, _>>::new());
    for group in groups {
        for topic in &group.forbidden_topics {
            bans.entry(group.group_name.clone())
                .or_default()
                .insert(topic.clone(), Permission::READ);
        }
        table.insert(group.group_name.clone(), on_the_wire(group));
    }
    let body =
        json!({"subscriptionGroupTable": table, "forbiddenTable": bans, "dataVersion": version});
    Ok(Reply::ok().field("totalGroupNum", table.len()).json(&body))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ModeChange {
    topic: Name,
    consumer_group: Name,
    mode: Mode,
    #[serde(default)]
    pop_share_queue_num: i32,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Mode {
    Pull,
    Pop,
}

pub fn set_consume_mode(cx: &Context, request: &Command) -> Result {
    let change: ModeChange = request.json()?;
    if names::group_of_retry_topic(&change.topic).is_some() {
        return Err(Failure::new(reply::NO_PERMISSION, "retry topic is not allowed to set mode"));
    }
    cx.broker.topic(&change.topic)?;
    cx.broker.ensure_group(&change.consumer_group)?;
    let mode = match change.mode {
        Mode::Pull => ConsumeMode::Pull,
        Mode::Pop => ConsumeMode::Pop { shared_queues: change.pop_share_queue_num },
    };
    cx.broker
        .edit(|_, edit| Ok(edit.set_consume_mode(change.consumer_group, change.topic, mode)?))?;
    Ok(Reply::ok())
}

pub fn consume_modes(cx: &Context, _: &Command) -> Result {
    let mut table = BTreeMap::<Name, BTreeMap<Name, Value>>::new();
    for (group, topic, mode) in cx.broker.consume_modes() {
        let (mode, shared) = match mode {
            ConsumeMode::Pull => ("PULL", 0),
            ConsumeMode::Pop { shared_queues } => ("POP", shared_queues),
        };
        let entry = json!({"topic": topic, "consumerGroup": group, "mode": mode, "popShareQueueNum": shared});
        table.entry(topic).or_default().insert(group, entry);
    }
    Ok(Reply::ok().json(&json!({"messageRequestModeMap": table})))
}
