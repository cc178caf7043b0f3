//! The broker's side of registration, for a name server outside this process.

use std::convert::Infallible;
use std::error::Error;
use std::time::Duration;

use minimq_model::Registration;
use minimq_remoting::code::{reply, request};
use minimq_remoting::{Client, Refusal};
use tokio::sync::watch;
use tracing::{info, warn};

use crate::routes::REGISTRATION_PERIOD;
use crate::wire::registration::{encode, identified};

const PERIOD: Duration = Duration::from_millis(REGISTRATION_PERIOD.unsigned_abs());
const TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// The rest after a registration, for each topic in it. Changes meanwhile share the next one, or
/// creating topics one by one would take time in the square of their number.
const REST_PER_TOPIC: Duration = Duration::from_micros(100);
/// Short, because hanging up has the same effect a moment later.
const UNREGISTER_TIMEOUT: Duration = Duration::from_secs(3);

/// Keeps a broker registered with the name server at `address` until `shutdown`, then unregisters.
///
/// `registration` must give all the topics each time, and at least two: a name server takes a
/// single one for an update. It is sent on connecting, on each of `changes`, and every 30 seconds.
pub async fn keep_registered<T>(
    address: &str,
    registration: impl Fn() -> Registration,
    changes: watch::Receiver<T>,
    shutdown: impl Future<Output = ()>,
) {
    let mut registrar = Registrar { address, registration, changes, client: None, works: None };
    tokio::select! {
        () = registrar.run() => {}
        () = shutdown => {}
    }
    if let Some(client) = registrar.client {
        let command = identified(request::UNREGISTER_BROKER, &(registrar.registration)().broker);
        let _ = client.call(command, UNREGISTER_TIMEOUT).await;
    }
}

struct Registrar<'a, R, T> {
    address: &'a str,
    registration: R,
    changes: watch::Receiver<T>,
    /// A name server drops a broker's routes when its connection closes, so there is only one.
    client: Option<Client>,
    /// How the last attempt went. Only a change is logged.
    works: Option<bool>,
}

impl<R: Fn() -> Registration, T> Registrar<'_, R, T> {
    async fn run(&mut self) {
        loop {
            let Err(error) = self.stay_registered().await;
            self.client = None;
            if self.works.replace(false) != Some(false) {
                let (name, address) = ((self.registration)().broker.name, self.address);
                warn!("{name} is not registered with {address}, and keeps trying: {error}");
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn stay_registered(&mut self) -> Result<Infallible, Box<dyn Error + Send + Sync>> {
        let client = self.client.insert(Client::connect(self.address, TIMEOUT).await?);
        loop {
            self.changes.mark_unchanged();
            let registration = (self.registration)();
            let name = registration.broker.name.clone();
            let rest = REST_PER_TOPIC * registration.topics.len() as u32;
            let answer = client.call(encode(registration), TIMEOUT).await?;
            if answer.code != reply::SUCCESS {
                return Err(Refusal::new(answer.code, answer.remark.escape_debug()).into());
            }
            if self.works.replace(true) != Some(true) {
                info!("{name} is registered with {}", self.address);
            }
            tokio::time::sleep(rest).await;
            tokio::select! {
                Ok(()) = self.changes.changed() => {}
                () = tokio::time::sleep(PERIOD) => {}
                () = client.closed() => return Err("the name server hung up".into()),
            }
        }
    }
}
