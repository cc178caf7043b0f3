//! What every call starts from: who asks, and the cluster's settings.

use std::sync::Arc;

use minimq_broker::{Brokers, Leniency};
use minimq_model::{Name, Settings};

use crate::clients::Client;
use crate::convert::incoming::Limits;
use crate::role::Role;
use crate::schema::Code;
use crate::status::{Result, refuse};
use crate::transport::Caller;

pub struct Call {
    pub caller: Caller,
    pub client: Arc<Client>,
}

impl Call {
    pub(super) fn brokers(&self) -> &Brokers {
        &self.client.brokers
    }

    pub(super) fn is_lite_consumer(&self) -> bool {
        self.client.role.lock().as_deref().is_some_and(Role::is_lite)
    }

    /// Refuses a client whose settings have not come, or that has said goodbye.
    pub(super) fn need_settings(&self, refusal: Code) -> Result<()> {
        let has_settings = self.client.role.lock().is_some();
        match has_settings || self.lenient(Leniency::CallsWithoutSettings, &self.client.id) {
            true => Ok(()),
            false => refuse(refusal, "cannot find client settings for this client"),
        }
    }

    /// Whether the cluster allows a leniency. If so, the use is recorded.
    pub(super) fn lenient(&self, leniency: Leniency, subject: &Name) -> bool {
        self.brokers().iter().next().is_some_and(|broker| broker.lenient(leniency, subject))
    }

    /// The same for what a client is told beforehand, which is no use yet.
    pub(super) fn offers(&self, leniency: Leniency) -> bool {
        self.brokers().iter().next().is_some_and(|broker| broker.offers(leniency))
    }

    /// Reads the proxy's settings. Every broker starts with the same ones.
    pub(super) fn setting<T: Default>(&self, read: impl FnOnce(&Settings) -> T) -> T {
        let first = self.brokers().iter().next();
        first.map(|broker| read(&broker.settings())).unwrap_or_default()
    }

    pub(super) fn limits(&self) -> Limits {
        let is_lenient = self.offers(Leniency::LargeGrpcBodies);
        self.setting(|settings| Limits::new(settings, is_lenient))
    }
}
