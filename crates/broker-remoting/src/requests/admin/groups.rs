//! Creating, showing and deleting subscription groups.

use std::collections::BTreeMap;

use minimq_broker::ConsumeMode;
use minimq_model::{GroupConfig, Name};
use minimq_remoting::{Command, Reply};
use serde::Deserialize;
use serde_json::json;

use crate::failure::Result;
use crate::requests::{Context, name};

pub fn update(cx: &Context, request: &Command) -> Result {
    let group = request.json()?;
    cx.broker.edit(|_, edit| Ok(edit.update_group(group)?))?;
    Ok(Reply::ok())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GroupList {
    group_config_list: Vec<GroupConfig>,
}

pub fn update_list(cx: &Context, request: &Command) -> Result {
    let mut groups = request.json::<GroupList>()?.group_config_list.into_iter();
    cx.broker.edit(|_, edit| Ok(groups.try_for_each(|group| edit.update_group(group))?))?;
    Ok(Reply::ok())
}

pub fn delete(cx: &Context, request: &Command) -> Result {
    let group = request.fields.text("groupName")?;
    cx.broker.edit(|_, edit| {
        edit.delete_group(group, request.fields.flag("cleanOffset"));
        Ok(())
    })?;
    Ok(Reply::ok())
}

/// As in RocketMQ, asking for a group creates it.
pub fn config(cx: &Context, request: &Command) -> Result {
    Ok(Reply::ok().json(&cx.broker.ensure_group(&name(request, "group")?)?))
}

/// Newer clients ask page by page. The first page has everything, and the total tells them so.
pub fn all_configs(cx: &Context, _: &Command) -> Result {
    let (groups, version) = cx.broker.inspect(|state| {
        let groups = &state.metadata().groups;
        (groups.iter().cloned().collect::<Vec<_>>(), groups.data_version())
    });
    let table: BTreeMap<_, _> = groups.iter().map(|group| (&group.group_name, group)).collect();
    let body =
        json!({"subscriptionGroupTable": table, "forbiddenTable": {}, "dataVersion": version});
    Ok(Reply::ok().field("totalGroupNum", groups.len()).json(&body))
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
    let mode = match change.mode {
        Mode::Pull => ConsumeMode::Pull,
        Mode::Pop => ConsumeMode::Pop { shared_queues: change.pop_share_queue_num },
    };
    cx.broker
        .edit(|_, edit| Ok(edit.set_consume_mode(change.consumer_group, change.topic, mode)?))?;
    Ok(Reply::ok())
}
