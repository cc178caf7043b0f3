//! Turning chaos on, telling what it did, and carrying out its rebalances and restarts.

use std::collections::HashSet;
use std::time::Duration;

use minimq_broker::{Strike, Upheaval};
use minimq_text::text;

use crate::error::{check_names, invalid, refusal};
use crate::task::aside;
use crate::types::{Chaos, ChaosEvent, ChaosReport, Fault, FaultKind, Operation, Step, StepEvent};
use crate::{Control, Result};

/// Long enough for clients to notice.
const DOWNTIME: Duration = Duration::from_millis(50);

impl Control {
    /// Makes trouble from now on, or with `Chaos::default()` none. It forgets earlier events.
    pub fn set_chaos(&self, chaos: Chaos) -> Result<()> {
        chaos.topics.iter().try_for_each(|topic| check_names(Some(topic), None))?;
        self.check_plan(&chaos.plan)?;
        self.brokers.faults().set_chaos(chaos).map_err(|error| refusal(error).within("plan"))
    }

    /// Makes the trouble of a plan that a shake has printed. What has not struck ends with a reset.
    pub fn pin(&self, plan: &str) -> Result<()> {
        let plan: Vec<Fault> = serde_json::from_str(plan)
            .map_err(|cause| invalid("plan", text!("it is no JSON list of faults: {cause}")))?;
        self.check_plan(&plan)?;
        self.brokers.faults().pin(plan).map_err(|error| refusal(error).within("plan"))
    }

    fn check_plan(&self, plan: &[Fault]) -> Result<()> {
        plan.iter().enumerate().try_for_each(|(index, fault)| {
            self.check_fault(fault).map_err(|error| error.within(format!("plan[{index}]")))
        })
    }

    pub fn chaos(&self) -> ChaosReport {
        let faults = self.brokers.faults();
        let mut struck: Vec<_> = faults
            .strikes(|strike| strike.is_chaos)
            .into_iter()
            .map(|strike| strike.fault)
            .collect();
        // A fault with a count strikes several times.
        struck.dedup();
        ChaosReport { chaos: faults.chaos(), events: struck.into_iter().map(event).collect() }
    }

    pub(crate) fn trouble_steps(&self, id: &str, topic: &str) -> impl Iterator<Item = Step> {
        let strikes = self
            .brokers
            .faults()
            .strikes(|strike| strike.message_id == id && *strike.topic == *topic);
        strikes.into_iter().map(|Strike { at, fault, group, .. }| {
            let text = telling(&fault, group.as_deref()).0;
            Step { at, event: StepEvent::Trouble, group, client: None, text }
        })
    }

    /// The messages that chaos had stored twice. The application sent each once.
    pub(crate) fn doubled_by_chaos(&self) -> HashSet<String> {
        let doubles = |strike: &Strike| {
            let is_commit = strike.fault.on == Operation::EndTransaction
                && strike.fault.kind == FaultKind::Duplicate;
            strike.is_chaos && (is_commit || strike.fault.kind == FaultKind::Unacknowledged)
        };
        self.brokers.faults().strikes(doubles).into_iter().map(|strike| strike.message_id).collect()
    }

    pub(crate) async fn keep_upheaving(self) {
        loop {
            for upheaval in self.brokers.faults().next_upheavals().await {
                if let Err(error) = self.upheave(upheaval).await {
                    tracing::debug!("an injected fault came to nothing: {error}");
                }
            }
        }
    }

    async fn upheave(&self, upheaval: Upheaval) -> Result<()> {
        match upheaval {
            Upheaval::Rebalance { group } => self.rebalance(&group).await,
            Upheaval::Restart { broker } => {
                let (control, name) = (self.clone(), broker.clone());
                aside(move || control.stop_broker(&name)).await?;
                tokio::time::sleep(DOWNTIME).await;
                let control = self.clone();
                aside(move || control.start_broker(&broker)).await
            }
        }
    }
}

pub(crate) fn event(fault: Fault) -> ChaosEvent {
    let named = match (&fault.key, &fault.body) {
        (Some(key), Some(body)) if key != body => format!("{} ({body:?})", key.escape_debug()),
        (Some(key), _) => key.escape_debug().to_string(),
        (None, Some(body)) => format!("{body:?}"),
        (None, None) => text!("a message").into(),
    };
    let place = fault.topic.as_ref().map(|topic| text!(" in {topic}")).unwrap_or_default();
    let (what, cure) = telling(&fault, fault.group.as_deref());
    ChaosEvent { story: text!("{named}{place} was {what}"), cure: cure.into(), fault }
}

fn idempotence() -> &'static str {
    text!(
        "Make handling idempotent: store a business key, such as the order's number, together \
    with the effect, and skip the keys that are there."
    )
}

/// What goes on from "it was", and the usual cure.
fn telling(fault: &Fault, group: Option<&str>) -> (String, &'static str) {
    use FaultKind::*;
    let group = group.unwrap_or(text!("its group"));
    let later = fault
        .delay
        .map(|delay| text!(" {} later", humantime::format_duration(delay)))
        .unwrap_or_default();
    match (fault.on, fault.kind) {
        (_, Rewind) => {
            (text!("delivered to {group} twice, as after a lost offset commit"), idempotence())
        }
        (_, LateDuplicate) => (
            text!("delivered to {group} again{later}, as when a listener overruns its time"),
            idempotence(),
        ),
        (Operation::Ack, Lost) => (
            text!("delivered to {group} again{later}, as after a lost acknowledgement"),
            idempotence(),
        ),
        (Operation::EndTransaction, Duplicate) => (
            text!("published twice, as when a check-back and the producer both commit").into(),
            idempotence(),
        ),
        (_, Duplicate) => (text!("delivered to {group} twice"), idempotence()),
        (_, Rebalance) => (
            text!("under way when {group} rebalanced, as when a member joins or leaves"),
            idempotence(),
        ),
        (_, Restart) => (
            text!("under way when its broker restarted").into(),
            text!("Send again when a send fails, and make handling idempotent."),
        ),
        (_, Unacknowledged) => (
            text!("stored while its producer heard of a failure, as after a lost reply").into(),
            text!(
                "Send again until it succeeds. Have consumers skip duplicates by a business key: one that \
             the application sends again has a new message id."
            ),
        ),
        (Operation::Send, Busy) => (
            match fault.times {
                Some(1) => text!("refused once as busy, as by a broker under load").into(),
                _ => text!("refused as busy, as by a broker under load").into(),
            },
            text!(
                "Look at the outcome of every send, and send again. Clients do not always: not with a queue \
             selector or a callback, and not in Go. Acknowledge a message only once the sends for it \
             have succeeded."
            ),
        ),
        (Operation::Receive, Slow) => (
            text!("delivered to {group}{later}, as from a slow queue or timer"),
            text!(
                "Order holds only within one queue, for an orderly consumer. Send what must stay in order with \
             one sharding key or message group, or let the consumer take either order."
            ),
        ),
        (_, EarlyCheck) => (
            text!("checked before its local transaction had ended, as when that is slow").into(),
            text!("Answer a check with \"unknown\" until the local transaction has ended."),
        ),
        (_, Lost) => (
            text!("checked because its producer's decision was lost, which is sent one-way").into(),
            text!("Store the local transaction's outcome, and answer checks from that."),
        ),
        (_, EarlyTimer) => (
            text!("due up to a second early, as RocketMQ rounds timers down").into(),
            text!(
                "Do not take a timer message for proof that its time has come, or add a second to the delay."
            ),
        ),
        (on, kind) => {
            (text!("struck by the fault {kind:?} on {on:?}"), text!("Handle that failure."))
        }
    }
}
