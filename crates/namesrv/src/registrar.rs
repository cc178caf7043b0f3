//! The broker's side of registration, for a name server outside this process.

use std::convert::Infallible;
use std::error::Error;
use std::sync::mpsc;
use std::time::Duration;

use minimq_model::{DataVersion, Name, REGISTRATION_PERIOD, Registration, TopicConfig};
use minimq_remoting::code::{reply, request};
use minimq_remoting::{Client, Refusal};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{MissedTickBehavior, interval, sleep};
use tracing::{info, warn};

use crate::wire::registration::{REMOVED_TOPICS, encode, identified};

const PERIOD: Duration = Duration::from_millis(REGISTRATION_PERIOD.unsigned_abs());
const TIMEOUT: Duration = Duration::from_secs(10);
/// A name server that was started together with the broker is only a moment behind.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// Short, because hanging up has the same effect a moment later.
const UNREGISTER_TIMEOUT: Duration = Duration::from_secs(3);

/// Keeps one broker registered with one name server.
pub struct Registrar {
    address: String,
    /// `None` without a connection. A new one starts with every topic.
    unsent: Mutex<Option<Vec<Change>>>,
    has_unsent: Notify,
    /// How the last attempt went.
    works: watch::Sender<Option<bool>>,
}

/// A change of the broker's topics.
#[derive(Clone)]
pub struct Change {
    pub data_version: DataVersion,
    pub updated: Vec<TopicConfig>,
    pub removed: Vec<Name>,
    /// Dropped once the name server has heard of the change, or cannot.
    pub receipt: mpsc::Sender<Infallible>,
}

impl Registrar {
    pub fn new(address: String) -> Self {
        let (unsent, has_unsent, works) = Default::default();
        Self { address, unsent, has_unsent, works }
    }

    pub fn tell(&self, change: Change) {
        if let Some(unsent) = &mut *self.unsent.lock() {
            unsent.push(change);
            self.has_unsent.notify_one();
        }
    }

    /// Completes when the name server routes to the broker.
    pub async fn registered(&self) {
        let _ = self.works.subscribe().wait_for(|works| *works == Some(true)).await;
    }

    /// Runs until `shutdown`, and then unregisters.
    ///
    /// `everything` must give all the topics, and at least two: a name server takes a single one
    /// for an update. It is sent on connecting and every 30 seconds.
    pub async fn run(&self, everything: impl Fn() -> Registration, shutdown: impl Future) {
        // A name server drops a broker's routes when its connection closes, so there is only one.
        let mut client = None;
        tokio::select! {
            () = self.keep_trying(&everything, &mut client) => {}
            _ = shutdown => {}
        }
        self.works.send_replace(None);
        let _unsent = self.unsent.lock().take();
        if let Some(client) = client {
            let command = identified(request::UNREGISTER_BROKER, &everything().broker);
            let _ = client.call(command, UNREGISTER_TIMEOUT).await;
        }
    }

    async fn keep_trying(
        &self,
        everything: &impl Fn() -> Registration,
        client: &mut Option<Client>,
    ) {
        let mut pause = FIRST_PAUSE;
        loop {
            let Err(error) = self.stay_registered(everything, client).await;
            (*client, *self.unsent.lock()) = (None, None);
            if self.works.send_replace(Some(false)) != Some(false) {
                let (name, address) = (everything().broker.name, &self.address);
                warn!("{name} is not registered with {address}, and keeps trying: {error}");
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    async fn stay_registered(
        &self,
        everything: &impl Fn() -> Registration,
        client: &mut Option<Client>,
    ) -> Result<Infallible, Box<dyn Error + Send + Sync>> {
        let client = client.insert(Client::connect(&*self.address, TIMEOUT).await?);
        *self.unsent.lock() = Some(Vec::new());
        let mut period = interval(PERIOD);
        period.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut last: Option<Registration> = None;
        loop {
            let is_due = tokio::select! {
                biased;
                _ = period.tick() => true,
                () = client.closed() => return Err("the name server hung up".into()),
                () = self.has_unsent.notified() => false,
            };
            let changes = self.unsent.lock().replace(Vec::new()).unwrap_or_default();
            let removed: Vec<_> =
                changes.iter().flat_map(|change| change.removed.clone()).collect();
            let registration = match (&changes[..], last.take().filter(|_| !is_due)) {
                // Or creating topics one by one would take time in the square of their number.
                ([one], Some(last)) if one.updated.len() == 1 && removed.is_empty() => {
                    let (topics, data_version) = (one.updated.clone(), one.data_version);
                    Registration { topics, data_version, ..last }
                }
                _ => everything(),
            };
            let name = registration.broker.name.clone();
            last = Some(Registration { topics: Vec::new(), ..registration.clone() });
            let mut command = encode(registration);
            if !removed.is_empty() {
                command = command.field(REMOVED_TOPICS, removed.join(","));
            }
            let answer = client.call(command, TIMEOUT).await?;
            if answer.code != reply::SUCCESS {
                return Err(Refusal::new(answer.code, answer.remark.escape_debug()).into());
            }
            if self.works.send_replace(Some(true)) != Some(true) {
                info!("{name} is registered with {}", self.address);
            }
        }
    }
}
