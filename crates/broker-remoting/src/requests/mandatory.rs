//! The header fields that RocketMQ cannot do without, and minimq could.

use minimq_broker::Leniency;
use minimq_remoting::Command;
use minimq_remoting::code::request::*;

use super::Context;
use crate::failure::Result;

/// Of a send and a pull. They may be left out, but not empty.
const OPTIONAL_NUMBERS: [&str; 3] = ["j", "l", "maxMsgBytes"];

pub fn check(cx: &Context, request: &Command) -> Result<()> {
    let (texts, numbers): (&[&str], &[&str]) = match request.code {
        SEND_MESSAGE | SEND_REPLY_MESSAGE => (
            &["defaultTopic"],
            &["defaultTopicQueueNums", "queueId", "sysFlag", "bornTimestamp", "flag"],
        ),
        SEND_MESSAGE_V2 | SEND_BATCH_MESSAGE | SEND_REPLY_MESSAGE_V2 => {
            (&["a", "c"], &["d", "e", "f", "g", "h"])
        }
        PULL_MESSAGE | LITE_PULL_MESSAGE => {
            (&[], &["commitOffset", "suspendTimeoutMillis", "subVersion"])
        }
        POP_MESSAGE => (&[], &["queueId"]),
        QUERY_MESSAGE => (&[], &["beginTimestamp", "endTimestamp"]),
        CONSUMER_SEND_MSG_BACK => (&[], &["delayLevel"]),
        UNREGISTER_CLIENT => (&["clientID"], &[]),
        UPDATE_AND_CREATE_TOPIC => (&["topicFilterType"], &[]),
        _ => return Ok(()),
    };
    let fields = &request.fields;
    let texts = texts.iter().map(|name| (name, fields.text(name).err()));
    let given = OPTIONAL_NUMBERS.iter().filter(|name| fields.get(name).is_some());
    let numbers =
        numbers.iter().chain(given).map(|name| (name, fields.required::<i64>(name).err()));
    match texts.chain(numbers).find_map(|(name, refusal)| Some((name, refusal?))) {
        Some((name, refusal))
            if !cx.broker.lenient(Leniency::IncompleteHeaders, &(*name).into()) =>
        {
            Err(refusal.into())
        }
        _ => Ok(()),
    }
}
