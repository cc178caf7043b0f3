//! `minimq demo --shake`: a till that charges for every delivery, and the shake that catches it.

use std::net::SocketAddr;
use std::time::Duration;

use minimq::{Cluster, Wait};
use minimq_control::types::{Ending, NextRun, Shake, Trial};
use minimq_model::properties;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::clients::{Consumer, Delivery, Draft, Handling, Link, QUEUES};
use crate::{Failure, output};

const ORDERS: [&str; 3] = ["order-41", "order-42", "order-43"];

static CHARGED: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// The bug: it does not look whether the order has been charged.
fn charge(delivery: &Delivery) -> Handling {
    CHARGED.lock().push(String::from_utf8_lossy(&delivery.body).into());
    Handling::Done(Duration::ZERO)
}

/// Leaves the cluster as a failing run did, and returns what to say about it.
pub async fn catch(cluster: &Cluster) -> Result<String, Failure> {
    let (_, broker) = cluster.broker_addrs().next().ok_or("the cluster has no broker")?;
    let mut till = JoinSet::new();
    let topics = &[("orders", "*")];
    Consumer { group: "billing", topics, is_orderly: false, handle: charge }
        .start(broker, 1, &mut till);
    cluster.wait(Wait::ready("billing")).await.map_err(|error| error.message)?;

    let mut shake = Shake { runs: 10, ..Shake::default() };
    // The demo's consumer cannot say what it has, so a retry's offset has to.
    shake.chaos.only = vec![minimq::Trouble::LateDuplicate, minimq::Trouble::SlowQueue];
    let mut failing = None;
    let result = loop {
        let NextRun { chaos, label } = match shake.step() {
            Ok(result) => break result,
            Err(next) => next,
        };
        cluster.set_chaos(chaos.clone()).map_err(|error| error.message)?;
        let charged = test(cluster, broker).await?;
        output::remark(&format!("{label}: charged {}", charged.join(", ")));
        let ending = if charged == ORDERS { Ending::Passed } else { Ending::Failed };
        failing = Some(chaos).filter(|_| ending == Ending::Failed).or(failing);
        let struck = cluster.chaos().events.into_iter().map(|event| event.fault).collect();
        shake.trials.push(Trial { ending, struck });
    };
    cluster.set_chaos(failing.unwrap_or_default()).map_err(|error| error.message)?;
    test(cluster, broker).await?;
    Ok(format!("A test places three orders, and expects three charges.\n{}\n", result.text))
}

async fn test(cluster: &Cluster, broker: SocketAddr) -> Result<Vec<String>, Failure> {
    cluster.reset().map_err(|error| error.message)?;
    CHARGED.lock().clear();
    let storefront = Link::producer(broker, "storefront");
    for (number, order) in (0..).zip(ORDERS) {
        let draft = Draft::new("orders", number % QUEUES, order).with(properties::KEYS, order);
        storefront.send(draft).await.map_err(|cause| cause.to_string())?;
    }
    cluster.wait(Wait::settled()).await.map_err(|error| error.message)?;
    let mut charged = CHARGED.lock().clone();
    charged.sort();
    Ok(charged)
}
