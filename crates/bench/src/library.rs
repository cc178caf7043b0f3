//! What a cluster costs inside a test's own process. Needs Linux's `/proc`.

use std::fs;
use std::hint::black_box;
use std::time::Instant;

use minimq::{Cluster, NewMessage};
use minimq_broker::{Stats, Traffic};
use serde_json::{Value, json};

use crate::{BODY, Result, percentile};

const CYCLES: usize = 1_000;
const AT_ONCE: usize = 200;

pub async fn measure() -> Result<Value> {
    // The first cycles let the allocator and the thread stacks reach their level.
    cycles(50).await?;
    let before = footprint()?;
    let (start_ms, cycle_ms) = cycles(CYCLES).await?;
    let after = footprint()?;

    let mut clusters = Vec::new();
    for _ in 0..AT_ONCE {
        clusters.push(Cluster::builder().start().await?);
    }
    let [_, _, many_kib] = footprint()?;

    let mut resets = Vec::new();
    for cluster in &clusters {
        for _ in 0..100 {
            cluster.send(NewMessage::new("orders", &BODY[..]))?;
        }
        let started = Instant::now();
        cluster.reset()?;
        resets.push(millis_since(started));
    }
    Ok(json!({
        "start_ms": start_ms,
        "cycle_ms": cycle_ms,
        "reset_ms": percentile(&mut resets, 0.5),
        "many_mib": many_kib as f64 / 1024.0,
        "leaked_threads": after[0] - before[0],
        "leaked_files": after[1] - before[1],
        "grown_kib": after[2] - before[2],
        "statistics_us": statistics_micros(),
    }))
}

/// The median time to start a cluster, and to start and drop one.
async fn cycles(count: usize) -> Result<(f64, f64)> {
    let (mut starts, mut cycles) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let started = Instant::now();
        let cluster = Cluster::builder().start().await?;
        starts.push(millis_since(started));
        drop(cluster);
        cycles.push(millis_since(started));
    }
    Ok((percentile(&mut starts, 0.5), percentile(&mut cycles, 0.5)))
}

/// All that a send does for history and statistics: history has no event for a send.
fn statistics_micros() -> f64 {
    const SENDS: i64 = 1_000_000;
    let (mut stats, topic) = (Stats::default(), "orders".into());
    let started = Instant::now();
    for send in 0..SENDS {
        black_box(&mut stats).count_stored(
            &topic,
            Traffic { requests: 1, messages: 1, bytes: 1024 },
            send / 100,
        );
    }
    millis_since(started) * 1e3 / SENDS as f64
}

/// Threads, open files and sockets, and resident KiB.
fn footprint() -> Result<[i64; 3]> {
    let entries = |folder| fs::read_dir(folder).map(|entries| entries.count() as i64);
    let status = fs::read_to_string("/proc/self/status")?;
    let resident =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
    Ok([
        entries("/proc/self/task")?,
        entries("/proc/self/fd")?,
        resident.ok_or("no VmRSS")?.parse()?,
    ])
}

fn millis_since(started: Instant) -> f64 {
    started.elapsed().as_secs_f64() * 1e3
}
