//! Random operations against a plain model: at least once, in order within a queue, nothing
//! before its time, and nothing from a rollback, a recall or before a reset.
//!
//! `MINIMQ_SEEDS=FIRST..END` runs other seeds than the usual few. `scripts/plant-bugs` shows that
//! those few find bugs.

use std::collections::{BTreeMap, BTreeSet};

use super::fixture::*;

const STEPS: u32 = 400;
const QUEUES: u32 = 2;
/// The delay level of one hour.
const HOUR_LEVEL: i32 = 17;
/// How shortly before each hour the model looks whether anything has come early.
const ALMOST: i64 = 300 * SECOND;

/// The model's clock counts whole hours, so the milliseconds that a run takes cannot matter.
#[derive(Default)]
struct Model {
    hour: i64,
    last_version: i64,
    /// What the queues must hold. Bodies are numbers, and each has its queue: see [`queue_of`].
    queued: Vec<u32>,
    /// Each timer's recall handle, by the hour when it is due and its body.
    timers: BTreeMap<(i64, u32), String>,
    halves: BTreeMap<u64, u32>,
    settled_halves: Vec<u64>,
    /// What the pulling group has handed back, with the hour when it is in the retry topic.
    retries: Vec<(i64, u32)>,
    pullers: [Puller; QUEUES as usize],
    /// A group that pops in any order, and one that pops in order.
    poppers: [Popper; 2],
}

/// The pulling group's place in one queue.
#[derive(Clone, Copy, Default)]
struct Puller {
    /// How many messages it has seen, and how many it had seen at its last commit.
    seen: usize,
    committed: usize,
    offset: u64,
}

#[derive(Default)]
struct Popper {
    /// Each unacknowledged message's receipt, and the hour when it returns.
    in_flight: BTreeMap<u32, (Receipt, i64)>,
    deliveries: BTreeMap<u32, u32>,
    acked: BTreeSet<u32>,
    /// Receipts that a later one has replaced.
    stale: Vec<(u32, Receipt)>,
}

struct Simulation {
    it: Fixture,
    model: Model,
    random: fastrand::Rng,
}

fn queue_of(body: u32) -> u32 {
    body % QUEUES
}

fn popping_group(ordered: bool) -> Name {
    if ordered { "orderly" } else { "popper" }.into()
}

fn numbers(messages: &[StoredMessage]) -> Vec<u32> {
    bodies(messages).iter().map(|body| body.parse().unwrap()).collect()
}

impl Model {
    fn queue(&self, id: u32) -> Vec<u32> {
        self.queued.iter().copied().filter(|body| queue_of(*body) == id).collect()
    }

    /// What a pop may take from one queue, in order.
    fn poppable(&self, ordered: bool, id: u32) -> Vec<u32> {
        let Popper { in_flight, acked, .. } = &self.poppers[usize::from(ordered)];
        let is_hidden = |body: &u32| in_flight.get(body).is_some_and(|it| it.1 > self.hour);
        let mut open = self.queue(id);
        let is_blocked = ordered && open.iter().any(is_hidden);
        // An ordered batch comes again from its first unacknowledged message on.
        let first = open.iter().copied().position(|body| !acked.contains(&body));
        let mut open = open.split_off(first.filter(|_| !is_blocked).unwrap_or(open.len()));
        open.retain(|body| ordered || !is_hidden(body) && !acked.contains(body));
        open
    }
}

impl Popper {
    fn forget(&mut self, body: u32) {
        self.in_flight.remove(&body);
        self.deliveries.remove(&body);
        self.acked.remove(&body);
        self.stale.retain(|(of, _)| *of != body);
    }

    fn hide(&mut self, body: u32, receipt: Receipt, returns: i64) {
        let old = self.in_flight.insert(body, (receipt, returns));
        self.stale.extend(old.filter(|old| old.0 != receipt).map(|old| (body, old.0)));
    }
}

impl Simulation {
    async fn step(mut self, body: u32) -> Self {
        let ordered = self.random.bool();
        match self.random.u8(..100) {
            0..14 => self.send(body),
            14..22 => self.send_timer(body),
            22..25 => self.recall(),
            25..31 => self.send_half(body),
            31..40 => self.end_transaction().await,
            40..49 => self.pull().await,
            49..51 => self.rejoin(),
            51..54 => self.send_back().await,
            54..68 => drop(self.pop(ordered).await),
            68..80 => self.ack(ordered).await,
            80..84 => self.ack_with_stale_receipt(ordered).await,
            84..88 => self.postpone(ordered).await,
            88..95 => self.pass_an_hour().await,
            95 => self.reset(),
            96 => self.delete_and_create(),
            _ => self.it = self.it.restart(),
        }
        self.compare();
        self
    }

    fn compare(&mut self) {
        for id in 0..QUEUES {
            assert_eq!(numbers(&self.it.in_queue("orders", id)), self.model.queue(id));
        }
        let due = self.model.retries.iter().filter(|(hour, _)| *hour <= self.model.hour);
        let due: Vec<_> = due.map(|(_, body)| *body).collect();
        assert_eq!(numbers(&self.it.queued("%RETRY%puller")), due);
        let version = self.it.inspect(|state| state.metadata().topics.data_version().counter);
        assert!(version >= std::mem::replace(&mut self.model.last_version, version));
    }

    fn put(&self, body: u32, properties: &[(&str, &str)]) -> Sent {
        let request = single(message("orders", &body.to_string(), properties));
        self.it.send_directly(SendRequest { queue_id: Some(queue_of(body)), ..request }).unwrap()
    }

    fn send(&mut self, body: u32) {
        self.put(body, &[]);
        self.model.queued.push(body);
    }

    fn send_timer(&mut self, body: u32) {
        let hours = self.random.i64(1..4);
        let sent = self.put(body, &[(key::TIMER_DELAY_MS, &(hours * HOUR).to_string())]);
        self.model.timers.insert((self.model.hour + hours, body), sent.recall_handle.unwrap());
    }

    fn recall(&mut self) {
        if let Some(timer) = self.random.choice(self.model.timers.keys()).copied() {
            self.it.recall(&self.it.topic, &self.model.timers.remove(&timer).unwrap()).unwrap();
        }
    }

    fn send_half(&mut self, body: u32) {
        let sent = self.put(body, &[(key::TRANSACTION, "true")]);
        self.model.halves.insert(sent.placements[0].position, body);
    }

    async fn end_transaction(&mut self) {
        let known: Vec<_> =
            self.model.halves.keys().chain(&self.model.settled_halves).copied().collect();
        let Some(position) = self.random.choice(known) else { return };
        let commit = self.random.bool();
        let end = EndTransaction {
            position,
            commit,
            from_check: true,
            producer_group: None,
            queue_offset: None,
        };
        self.it.end_transaction(end).await.unwrap();
        if let Some(body) = self.model.halves.remove(&position) {
            self.model.settled_halves.push(position);
            self.model.queued.extend(commit.then_some(body));
        }
    }

    async fn pull(&mut self) {
        let (queue_id, max_messages) = (self.random.u32(..QUEUES), self.random.u32(1..8));
        let queue = self.model.queue(queue_id);
        let puller = &mut self.model.pullers[queue_id as usize];
        let group: Name = "puller".into();
        let from = self.it.pull_from(puller.offset as i64);
        let request = PullRequest { group: group.clone(), queue_id, max_messages, ..from };
        let pulled = self.it.pull(request).await.unwrap();
        let expected = &queue[puller.seen..queue.len().min(puller.seen + max_messages as usize)];
        assert_eq!(numbers(&pulled.messages), expected);
        puller.seen += expected.len();
        puller.offset = pulled.next_offset;
        if self.random.bool() {
            self.it
                .commit_offset(&group, &self.it.topic, queue_id, puller.offset, None)
                .await
                .unwrap();
            puller.committed = puller.seen;
        }
    }

    /// A new consumer of the pulling group gets again whatever was not committed.
    fn rejoin(&mut self) {
        for (puller, id) in self.model.pullers.iter_mut().zip(0..) {
            let offset =
                self.it.resume_offset(&"puller".into(), &self.it.topic, id, false, PeerId(0));
            (puller.seen, puller.offset) = (puller.committed, offset.unwrap_or(0));
        }
    }

    async fn send_back(&mut self) {
        let queue = self.it.in_queue("orders", self.random.u32(..QUEUES));
        let Some(index) = self.random.choice(0..queue.len()) else { return };
        let request = SendBack {
            group: "puller".into(),
            position: queue[index].position,
            delay_level: HOUR_LEVEL,
            max_reconsume_times: None,
            origin_id: None,
            peer: None,
        };
        self.it.send_back(request, None).await.unwrap();
        self.model.retries.push((self.model.hour + 1, numbers(&queue)[index]));
    }

    async fn pop(&mut self, ordered: bool) -> usize {
        let mut due: Vec<_> = (0..QUEUES).map(|id| self.model.poppable(ordered, id)).collect();
        let (group, max_messages) = (popping_group(ordered), self.random.u32(1..8));
        let usual = PopRequest { dead_letter_exhausted: false, ..self.it.pop_request() };
        let popped =
            self.it.pop(PopRequest { group, ordered, max_messages, ..usual }).await.unwrap();
        assert_eq!(popped.messages.len(), due.concat().len().min(max_messages as usize));
        let popper = &mut self.model.poppers[usize::from(ordered)];
        for (index, (body, stored)) in
            numbers(&popped.messages).into_iter().zip(&popped.messages).enumerate()
        {
            let due = &mut due[queue_of(body) as usize];
            let place = due.iter().position(|it| *it == body);
            assert!(place.is_some_and(|place| place == 0 || !ordered), "{body} before {due:?}");
            due.retain(|it| *it != body);
            let deliveries = popper.deliveries.entry(body).or_default();
            assert_eq!(stored.message.reconsume_times, *deliveries, "{body}");
            *deliveries += 1;
            popper.acked.remove(&body);
            popper.hide(body, popped.receipt(index), self.model.hour + 1);
        }
        // What a smaller ordered pop leaves of the last batch counts as never delivered.
        for id in BTreeSet::from_iter(numbers(&popped.messages).into_iter().map(queue_of)) {
            due[id as usize].iter().filter(|_| ordered).for_each(|body| popper.forget(*body));
        }
        popped.messages.len()
    }

    /// A message in flight, its receipt, and the status that this must have.
    fn some_delivery(&mut self, ordered: bool) -> Option<(u32, Receipt, ReceiptStatus)> {
        let in_flight = &self.model.poppers[usize::from(ordered)].in_flight;
        let (&body, &(receipt, returns)) = self.random.choice(in_flight)?;
        // An ordered message stays its consumer's until it is popped again.
        let holds = ordered || returns > self.model.hour;
        Some((body, receipt, if holds { ReceiptStatus::Valid } else { ReceiptStatus::Expired }))
    }

    async fn ack(&mut self, ordered: bool) {
        let Some((body, receipt, expected)) = self.some_delivery(ordered) else { return };
        let status = self.it.ack(&popping_group(ordered), &self.it.topic, receipt).await.unwrap();
        assert_eq!(status, expected);
        if status == ReceiptStatus::Valid {
            let popper = &mut self.model.poppers[usize::from(ordered)];
            popper.in_flight.remove(&body);
            popper.acked.insert(body);
        }
    }

    async fn ack_with_stale_receipt(&mut self, ordered: bool) {
        let popper = &self.model.poppers[usize::from(ordered)];
        let Some(&(body, receipt)) = self.random.choice(&popper.stale) else { return };
        let status = self.it.ack(&popping_group(ordered), &self.it.topic, receipt).await.unwrap();
        let is_acked = popper.acked.contains(&body);
        assert_eq!(status, if is_acked { ReceiptStatus::Settled } else { ReceiptStatus::Expired });
    }

    async fn postpone(&mut self, ordered: bool) {
        // An expired receipt would make a copy, which the model has no place for.
        let Some((body, receipt, ReceiptStatus::Valid)) = self.some_delivery(ordered) else {
            return;
        };
        let (group, hours) = (popping_group(ordered), self.random.i64(0..3));
        let change =
            self.it.change_invisible_time(&group, &self.it.topic, receipt, hours * HOUR, false);
        let (renewed, status) = change.await.unwrap();
        assert_eq!(status, ReceiptStatus::Valid);
        self.model.poppers[usize::from(ordered)].hide(body, renewed, self.model.hour + hours);
    }

    async fn pass_an_hour(&mut self) {
        self.it.advance(HOUR - ALMOST).unwrap();
        self.compare();
        for ordered in [false, true] {
            // A pop that took anything now would hide it until between two hours.
            if (0..QUEUES).all(|id| self.model.poppable(ordered, id).is_empty()) {
                self.pop(ordered).await;
            }
        }
        self.it.advance(ALMOST).unwrap();
        self.model.hour += 1;
        let later = self.model.timers.split_off(&(self.model.hour + 1, 0));
        let due = std::mem::replace(&mut self.model.timers, later);
        self.model.queued.extend(due.into_keys().map(|(_, body)| body));
    }

    fn reset(&mut self) {
        self.it.reset(&[TopicConfig::new("orders", QUEUES)], &[]).unwrap();
        let Model { hour, last_version, pullers, .. } = self.model;
        let pullers = pullers.map(|Puller { offset, .. }| Puller { offset, ..Puller::default() });
        self.model = Model { hour, last_version, pullers, ..Model::default() };
    }

    fn delete_and_create(&mut self) {
        self.it.edit(|_, edit| Ok(edit.delete_topic("orders")?)).unwrap();
        self.it.declare(TopicConfig::new("orders", QUEUES));
        let Model { hour, last_version, retries, .. } = std::mem::take(&mut self.model);
        self.model = Model { hour, last_version, retries, ..Model::default() };
    }
}

struct Seed(u64);

impl Drop for Seed {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("to repeat: MINIMQ_SEEDS={}..{}", self.0, self.0 + 1);
        }
    }
}

#[tokio::test]
async fn the_rules_hold_in_any_order() {
    let seeds = std::env::var("MINIMQ_SEEDS").unwrap_or("0..12".into());
    let (first, end) = seeds.split_once("..").expect("MINIMQ_SEEDS is FIRST..END");
    for seed in (first.parse().unwrap()..end.parse().unwrap()).map(Seed) {
        let it = Fixture::on_disk();
        it.set("transactionCheckMax", "1000");
        it.declare(TopicConfig::new("orders", QUEUES));
        let random = fastrand::Rng::with_seed(seed.0);
        let mut simulation = Simulation { it, model: Model::default(), random };
        for body in 0..STEPS {
            simulation = simulation.step(body).await;
        }
        // Once every timer and invisible time is over, each group has or gets every message.
        for _ in 0..3 {
            simulation.pass_an_hour().await;
        }
        for ordered in [false, true] {
            let index = usize::from(ordered);
            while simulation.pop(ordered).await > 0 {
                while !simulation.model.poppers[index].in_flight.is_empty() && ordered {
                    simulation.ack(ordered).await;
                }
            }
            let delivered = simulation.model.poppers[index].deliveries.keys();
            assert_eq!(BTreeSet::from_iter(delivered), simulation.model.queued.iter().collect());
        }
    }
}
