//! Reading a consumer's running info for what it still has.
//!
//! Only its table of queues is parsed. The whole is no JSON: Go leaves its stacks unescaped, and
//! C++ writes nothing at all for an empty table.

use minimq_broker::{Holdings, TopicQueue};
use minimq_model::LOGICAL_BROKER_PREFIX;
use minimq_remoting::Language;
use minimq_remoting::json::{self, BareKeys};
use serde::Deserialize;

use crate::bodies::MessageQueue;

/// An orderly consumer moves the messages that its listener has from the cache to a "transaction".
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct QueueInfo {
    cached_msg_count: i64,
    cached_msg_min_offset: i64,
    transaction_msg_count: i64,
    transaction_msg_min_offset: i64,
}

/// `None` for a body that cannot be understood.
pub fn read(body: &[u8], broker: &str, group: &str, language: Language) -> Option<Holdings> {
    let text = String::from_utf8_lossy(body);
    let table: BareKeys<MessageQueue, QueueInfo> = match value_of(&text, "\"mqTable\"")? {
        "" => BareKeys::default(),
        table => json::from_slice(table.as_bytes()).ok()?,
    };
    let mut holdings = Holdings {
        is_busy: is_busy(&text, group, language),
        is_polling: text.contains("DefaultLitePullConsumerImpl.poll("),
        ..Holdings::default()
    };
    let may_be_here = |name: &str| name == broker || name.starts_with(LOGICAL_BROKER_PREFIX);
    for (queue, info) in table.0.into_iter().filter(|(queue, _)| may_be_here(&queue.broker_name)) {
        let parts = [
            (info.cached_msg_count, info.cached_msg_min_offset),
            (info.transaction_msg_count, info.transaction_msg_min_offset),
        ];
        let oldest = parts.iter().filter(|(count, _)| *count > 0).map(|(_, oldest)| *oldest).min();
        let queue = TopicQueue { topic: queue.topic, queue_id: queue.queue_id.try_into().ok()? };
        holdings.queues.insert(queue, oldest.map(|offset| offset.max(0).unsigned_abs()));
    }
    Some(holdings)
}

/// The object that follows `key`, or nothing if something else does. Names have no braces.
fn value_of<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let rest = text.split_once(key)?.1.trim_start().strip_prefix(':')?.trim_start();
    if !rest.starts_with('{') {
        return Some("");
    }
    let mut depth = 0;
    let end = rest.find(|letter| {
        depth += i64::from(letter == '{') - i64::from(letter == '}');
        depth == 0
    })?;
    Some(&rest[..=end])
}

fn is_busy(text: &str, group: &str, language: Language) -> Option<bool> {
    match language {
        // Each frame is a line that starts with its thread's name. Since 4.9.3 that has the group,
        // or the start of a long one.
        Language::Java if text.contains(" STATE: ") => Some(text.split("\\n").any(|line| {
            let thread = line.strip_prefix("ConsumeMessageThread_").unwrap_or_default();
            let name = thread.split([' ', '.']).next().unwrap_or_default();
            let is_own = name.rsplit_once('_').is_none_or(|(of, _)| group.starts_with(of));
            is_own && thread.contains("$ConsumeRequest.run(")
        })),
        // Its stacks do not tell one group from another.
        Language::Go if text.contains("goroutine ") => Some(
            text.contains(".consumeInner") || text.contains(".consumeMessageConcurrently.func"),
        ),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUEUE: &str = r#"{"brokerName":"a","queueId":1,"topic":"orders"}"#;

    fn oldest(body: &str, language: Language) -> Option<Vec<Option<u64>>> {
        Some(read(body.as_bytes(), "a", "billing", language)?.queues.into_values().collect())
    }

    #[test]
    fn each_clients_table_gives_its_oldest_unfinished_message() {
        let java = format!(
            r#"{{"mqTable":{{{QUEUE}:{{"cachedMsgCount":2,"cachedMsgMinOffset":8,
            "transactionMsgCount":1,"transactionMsgMinOffset":7}}}},"properties":{{}}}}"#
        );
        assert_eq!(oldest(&java, Language::Java), Some(vec![Some(7)]));
        let go =
            format!("{{\"mqTable\":{{{QUEUE}:{{\"cachedMsgCount\":0}}}},\"jstack\":\"a\n\"{{\"}}");
        assert_eq!(oldest(&go, Language::Go), Some(vec![None]));
        assert_eq!(oldest(r#"{"mqTable":},"properties":{}}"#, Language::Cpp), Some(vec![]));
        assert_eq!(oldest(r#"{"mqTable":{{"#, Language::Java), None);
        assert_eq!(oldest("{}", Language::Java), None);
    }

    #[test]
    fn a_java_listener_counts_for_its_own_group() {
        let busy = |thread: &str, frame: &str| {
            let stack = format!(r"{thread} TID: 9 STATE: RUNNABLE\n{thread} {frame}\n");
            is_busy(&stack, "billing", Language::Java)
        };
        let listener = "a.b.ConsumeMessageConcurrentlyService$ConsumeRequest.run(A.java:1)";
        assert_eq!(busy("ConsumeMessageThread_billing_2", listener), Some(true));
        assert_eq!(busy("ConsumeMessageThread_2", listener), Some(true));
        assert_eq!(busy("ConsumeMessageThread_shipping_2", listener), Some(false));
        assert_eq!(busy("ConsumeMessageThread_billing_2", "a.Unsafe.park(A.java:1)"), Some(false));
        assert_eq!(is_busy("{}", "billing", Language::Java), None);
    }
}
