//! Random operations against a plain model: at least once, in order within a queue, nothing
//! before its time, and nothing from a rollback, a recall or before a reset.
//!
//! `MINIMQ_SEEDS=FIRST..END` runs other seeds than the usual few.

use std::collections::{BTreeMap, BTreeSet};

use crate::fixture::*;

const STEPS: usize = 300;

/// The model's clock counts whole hours, so the milliseconds that a run takes cannot matter.
#[derive(Default)]
struct Model {
    hour: i64,
    /// What the queue must hold. Bodies are numbers.
    queue: Vec<u32>,
    /// Each timer's recall handle, by the hour when it is due and its body.
    timers: BTreeMap<(i64, u32), String>,
    halves: BTreeMap<u64, u32>,
    settled_halves: Vec<u64>,
    /// How much of the queue the pulling group has seen, and the offset that it asks for next.
    pulled: usize,
    pull_offset: u64,
    /// For the popping group: each hidden message's receipt and the hour when it returns.
    hidden: BTreeMap<u32, (Receipt, i64)>,
    acked: BTreeSet<u32>,
    last_version: i64,
}

struct Simulation {
    it: Fixture,
    model: Model,
    random: fastrand::Rng,
}

fn numbers(messages: &[StoredMessage]) -> Vec<u32> {
    bodies(messages).iter().map(|body| body.parse().unwrap()).collect()
}

impl Simulation {
    async fn step(mut self, body: u32) -> Self {
        match self.random.u8(..100) {
            0..20 => self.send(body),
            20..30 => self.send_timer(body),
            30..33 => self.recall(),
            33..41 => self.send_half(body),
            41..50 => self.end_transaction().await,
            50..62 => self.pull().await,
            62..74 => drop(self.pop().await),
            74..88 => self.ack().await,
            88..96 => self.jump(),
            96 => self.reset(),
            97 => self.delete_and_create(),
            _ => self.it = self.it.restart(),
        }
        assert_eq!(numbers(&self.it.queued("orders")), self.model.queue);
        let version = self.it.inspect(|state| state.metadata().topics.data_version().counter);
        assert!(version >= std::mem::replace(&mut self.model.last_version, version));
        self
    }

    fn send(&mut self, body: u32) {
        self.it.put(&body.to_string(), &[]);
        self.model.queue.push(body);
    }

    fn send_timer(&mut self, body: u32) {
        let hours = self.random.i64(1..4);
        let sent =
            self.it.put(&body.to_string(), &[(key::TIMER_DELAY_MS, &(hours * HOUR).to_string())]);
        self.model.timers.insert((self.model.hour + hours, body), sent.recall_handle.unwrap());
    }

    fn recall(&mut self) {
        if let Some(timer) = self.random.choice(self.model.timers.keys()).copied() {
            self.it.recall(&self.it.topic, &self.model.timers.remove(&timer).unwrap()).unwrap();
        }
    }

    fn send_half(&mut self, body: u32) {
        let sent = self.it.put(&body.to_string(), &[(key::TRANSACTION, "true")]);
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
            self.model.queue.extend(commit.then_some(body));
        }
    }

    async fn pull(&mut self) {
        let max_messages = self.random.u32(1..8);
        let request = PullRequest {
            group: "puller".into(),
            max_messages,
            ..self.it.pull_from(self.model.pull_offset as i64)
        };
        let pulled = self.it.pull(request).await.unwrap();
        let expected: Vec<_> = self.model.queue[self.model.pulled..]
            .iter()
            .take(max_messages as usize)
            .copied()
            .collect();
        assert_eq!(numbers(&pulled.messages), expected);
        self.model.pulled += expected.len();
        self.model.pull_offset = pulled.next_offset;
    }

    async fn pop(&mut self) -> usize {
        let model = &mut self.model;
        model.hidden.retain(|_, (_, returns)| *returns > model.hour);
        let is_due =
            |body: &&u32| !model.acked.contains(*body) && !model.hidden.contains_key(*body);
        let mut due: BTreeSet<u32> = model.queue.iter().filter(is_due).copied().collect();
        let max_messages = self.random.u32(1..8);
        let request =
            PopRequest { max_messages, dead_letter_exhausted: false, ..self.it.pop_request() };
        let popped = self.it.pop(request).await.unwrap();
        assert_eq!(popped.messages.len(), due.len().min(max_messages as usize));
        for (body, stored) in numbers(&popped.messages).into_iter().zip(&popped.messages) {
            assert!(due.remove(&body), "{body} was not due");
            model.hidden.insert(body, (popped.receipt(stored), model.hour + 1));
        }
        popped.messages.len()
    }

    async fn ack(&mut self) {
        let Some(body) = self.random.choice(self.model.hidden.keys()).copied() else { return };
        let (receipt, returns) = self.model.hidden.remove(&body).unwrap();
        let status = self.it.ack(&self.it.group, &self.it.topic, receipt).await.unwrap();
        let in_time = returns > self.model.hour;
        assert_eq!(status, if in_time { ReceiptStatus::Valid } else { ReceiptStatus::Expired });
        self.model.acked.extend(in_time.then_some(body));
    }

    fn jump(&mut self) {
        let hours = self.random.i64(1..3);
        self.it.advance(hours * HOUR).unwrap();
        self.model.hour += hours;
        let later = self.model.timers.split_off(&(self.model.hour + 1, 0));
        self.model.queue.extend(
            std::mem::replace(&mut self.model.timers, later).into_keys().map(|(_, body)| body),
        );
    }

    fn reset(&mut self) {
        self.it.reset(&[TopicConfig::new("orders", 1)], &[]).unwrap();
        let Model { hour, pull_offset, last_version, .. } = self.model;
        self.model = Model { hour, pull_offset, last_version, ..Model::default() };
    }

    fn delete_and_create(&mut self) {
        self.it.edit(|_, edit| Ok(edit.delete_topic("orders")?)).unwrap();
        self.it.declare(TopicConfig::new("orders", 1));
        self.model = Model {
            hour: self.model.hour,
            last_version: self.model.last_version,
            ..Model::default()
        };
    }
}

#[tokio::test]
async fn the_rules_hold_in_any_order() {
    let seeds = std::env::var("MINIMQ_SEEDS").unwrap_or("0..12".into());
    let (first, end) = seeds.split_once("..").expect("MINIMQ_SEEDS is FIRST..END");
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        // Shown only if the test fails.
        println!("MINIMQ_SEEDS={seed}..{}", seed + 1);
        let it = Fixture::on_disk();
        it.set("transactionCheckMax", "1000");
        let mut simulation =
            Simulation { it, model: Model::default(), random: fastrand::Rng::with_seed(seed) };
        for body in 0..STEPS as u32 {
            simulation = simulation.step(body).await;
        }
        // Each pop checks that it got all that was due, so this proves "at least once".
        simulation.jump();
        while simulation.pop().await > 0 {}
    }
}
