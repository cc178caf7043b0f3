//! The calls of the service, by family.

pub mod consume;
pub mod produce;
pub mod route;
pub mod session;
mod settings;

use std::sync::Arc;

use minimq_broker::Brokers;

use crate::clients::Client;
use crate::transport::Caller;

pub const NO_LITE_TOPICS: &str = "minimq does not support lite topics";

pub struct Call {
    pub caller: Caller,
    pub client: Arc<Client>,
}

impl Call {
    fn brokers(&self) -> &Brokers {
        &self.client.brokers
    }

    fn is_strict(&self) -> bool {
        self.brokers().iter().any(|broker| broker.inspect(|state| state.strict))
    }

    /// The smallest of the brokers' limits.
    fn max_body_bytes(&self) -> u32 {
        let limits = self.brokers().iter().map(|it| it.inspect(|it| it.settings.max_message_size));
        limits.min().unwrap_or_default()
    }
}
