//! A broker's counters and rates.

use std::collections::BTreeMap;

use minimq_broker::{Broker, Leniency, Meter, Traffic};
use minimq_model::{Millis, wall_clock};
use minimq_remoting::code::reply;
use minimq_remoting::{Command, Reply, VERSION};
use serde_json::json;

use super::MINUTE;
use crate::failure::{Failure, Result};
use crate::requests::Context;

const HOUR: Millis = 60 * MINUTE;
const DAY: Millis = 24 * HOUR;

/// Backlogs and buffers inside RocketMQ that admin tools expect a figure for. minimq has none.
const ABSENT: [&str; 7] = [
    "pageCacheLockTimeMills",
    "dispatchBehindBytes",
    "dispatchMaxBuffer",
    "remainTransientStoreBufferNumbs",
    "startAcceptSendRequestTimeStamp",
    "timerReadBehind",
    "timerOffsetBehind",
];
const ABSENT_POOLS: [&str; 5] = ["send", "pull", "litePull", "query", "ack"];

/// Of the classes in `Pace::writes`.
const WRITE_TIMES: [&str; 13] = [
    "<=0ms",
    "0~10ms",
    "10~50ms",
    "50~100ms",
    "100~200ms",
    "200~500ms",
    "500ms~1s",
    "1~2s",
    "2~3s",
    "3~4s",
    "4~5s",
    "5~10s",
    "10s~",
];

const FIRST_VERSION_5: i32 = 412;
/// What version 4 calls `getTransferredTps`.
const OLD_SPELLING: &str = "getTransferedTps";

pub fn runtime_info(cx: &Context, request: &Command) -> Result {
    let mut table = runtime_table(cx.broker, wall_clock());
    if request.version < FIRST_VERSION_5 {
        cx.broker.lenient(Leniency::OldStatistic, &OLD_SPELLING.into());
    }
    if !cx.broker.offers(Leniency::OldStatistic) {
        table.remove(OLD_SPELLING);
    }
    Ok(Reply::ok().json(&json!({"table": table})))
}

fn runtime_table(broker: &Broker, now: Millis) -> BTreeMap<String, String> {
    let overview = broker.overview();
    let mut table = BTreeMap::new();
    let mut put = |key: &str, value: &dyn ToString| table.insert(key.into(), value.to_string());
    put("brokerActive", &true);
    put("brokerVersion", &VERSION);
    put("brokerVersionDesc", &"V5_5_0");
    put("bootTimestamp", &overview.started_at);
    let seconds = (now - overview.started_at) / 1_000;
    let (days, hours, minutes) = (seconds / 86_400, seconds / 3_600 % 24, seconds / 60 % 60);
    put(
        "runtime",
        &format!("[ {days} days, {hours} hours, {minutes} minutes, {} seconds ]", seconds % 60),
    );
    for key in ABSENT {
        put(key, &0);
    }
    for pool in ABSENT_POOLS {
        for figure in ["Size", "Capacity", "HeadWaitTimeMills"] {
            put(&format!("{pool}ThreadPoolQueue{figure}"), &0);
        }
    }

    let ((stored, delivered), pace) = (&broker.total_meters(), broker.pace());
    let over = |meter: &Meter, window: Millis| meter.during(now - window..now + 1, now);
    let (found, missed) =
        (|span| over(delivered, span).requests, |span| over(&pace.misses, span).requests);
    let counts: [(_, &dyn Fn(Millis) -> u64); 6] = [
        ("putTps", &|span| over(stored, span).messages),
        ("getFoundTps", &found),
        ("getMissTps", &missed),
        ("getTotalTps", &|span| found(span) + missed(span)),
        ("getTransferredTps", &|span| over(delivered, span).messages),
        (OLD_SPELLING, &|span| over(delivered, span).messages),
    ];
    for (key, count) in counts {
        let rates =
            [10, 60, 600].map(|seconds| ratio(count(1_000 * seconds), seconds.unsigned_abs()));
        put(key, &rates.map(|rate| format!("{rate:.2}")).join(" "));
    }
    let class = |(name, meter)| format!("[{name}]:{} ", over(meter, MINUTE).requests);
    put(
        "putMessageDistributeTime",
        &WRITE_TIMES.iter().zip(&pace.writes).map(class).collect::<String>(),
    );
    put("putMessageEntireTimeMax", &pace.slowest_write);
    put("getMessageEntireTimeMax", &pace.slowest_read);
    let midnight = now - now % DAY;
    for (kind, meter) in [("Put", stored), ("Get", delivered)] {
        let total_at = |time| meter.total.messages - meter.during(time..Millis::MAX, now).messages;
        put(&format!("msg{kind}TotalYesterdayMorning"), &total_at(midnight - DAY));
        put(&format!("msg{kind}TotalTodayMorning"), &total_at(midnight));
        put(&format!("msg{kind}TotalTodayNow"), &meter.total.messages);
    }
    put("putMessageTimesTotal", &stored.total.messages);
    put("putMessageSizeTotal", &stored.total.bytes);
    put("putMessageAverageSize", &ratio(stored.total.bytes, stored.total.messages));

    put("timerCongestNum", &overview.timers);
    put("earliestMessageTimeStamp", &overview.oldest_stored_at.unwrap_or(now));
    put("commitLogMinOffset", &overview.log_start);
    put("commitLogMaxOffset", &broker.log_end());
    put("remainHowManyDataToFlush", &size(overview.unsynced_bytes));
    // What a full disk is to RocketMQ, the bound of retention is here.
    let room = broker.settings().max_store_bytes(overview.on_disk);
    let free = room.saturating_sub(overview.bytes);
    put("commitLogDirCapacity", &format!("Total : {}, Free : {}.", size(room), size(free)));
    for key in ["commitLogDiskRatio", "consumeQueueDiskRatio"] {
        put(key, &ratio(overview.bytes, room));
    }
    table
}

/// As RocketMQ writes it, which rocketmq-exporter reads back.
fn size(bytes: u64) -> String {
    match bytes.checked_ilog(1024).unwrap_or(0) as usize {
        0 => format!("{bytes} B"),
        power => format!("{:.1} {}iB", ratio(bytes, 1 << (10 * power)), &" KMGTPE"[power..=power]),
    }
}

fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// One counter over the last minute, hour and day.
pub fn meter(cx: &Context, request: &Command) -> Result {
    let (name, key) = (request.fields.text("statsName")?, request.fields.text("statsKey")?);
    let meter = find_meter(cx.broker, name, key).ok_or_else(|| {
        Failure::new(reply::SYSTEM_ERROR, format!("the stats <{name}> <{key}> do not exist"))
    })?;
    let now = wall_clock();
    let over = |window: Millis| {
        let Traffic { requests, messages, bytes } = meter.during(now - window..now + 1, now);
        let sum = if name.ends_with("_SIZE") { bytes } else { messages };
        let seconds = window.unsigned_abs() / 1_000;
        json!({"sum": sum, "tps": ratio(sum, seconds), "avgpt": ratio(sum, requests)})
    };
    let body = json!({"statsMinute": over(MINUTE), "statsHour": over(HOUR), "statsDay": over(DAY)});
    Ok(Reply::ok().json(&body))
}

fn find_meter(broker: &Broker, name: &str, key: &str) -> Option<Meter> {
    match name {
        "BROKER_PUT_NUMS" => Some(broker.total_meters().0),
        "BROKER_GET_NUMS" => Some(broker.total_meters().1),
        "TOPIC_PUT_NUMS" | "TOPIC_PUT_SIZE" => broker.stored_meter(key),
        "GROUP_GET_NUMS" | "GROUP_GET_SIZE" => {
            let (topic, group) = key.split_once('@')?;
            broker.delivery_meters(Some(group), Some(topic)).pop().map(|(_, meter)| meter)
        }
        "SNDBCK_PUT_NUMS" => {
            let (topic, group) = key.split_once('@')?;
            let failures = broker
                .failures(&group.into())
                .into_iter()
                .find(|(failed_topic, _)| **failed_topic == *topic);
            failures.map(|(_, failures)| failures.sent_back)
        }
        _ => None,
    }
}
