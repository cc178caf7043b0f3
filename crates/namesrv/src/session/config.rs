//! Requests for the KV config and for the name server's own settings.

use minimq_remoting::code::reply;
use minimq_remoting::{Command, Refusal, Reply};

use super::{Answer, Session};
use crate::config::Config;
use crate::wire::KvBody;
use crate::{ConfigError, KvError};

impl Session<'_> {
    pub(super) async fn put_kv(&self, command: &Command) -> Answer {
        let (namespace, key) = kv_name(command)?;
        let value = command.fields.text("value")?.to_owned();
        let change = self.server.kv.change(|namespaces| {
            namespaces.entry(namespace).or_default().insert(key, value);
        });
        change.await.map(|()| Reply::ok()).map_err(kv_refusal)
    }

    pub(super) async fn delete_kv(&self, command: &Command) -> Answer {
        let (namespace, key) = kv_name(command)?;
        let change = self.server.kv.change(move |namespaces| {
            if let Some(entries) = namespaces.get_mut(&namespace) {
                entries.remove(&key);
            }
        });
        change.await.map(|()| Reply::ok()).map_err(kv_refusal)
    }

    pub(super) fn get_kv(&self, command: &Command) -> Answer {
        let (namespace, key) = kv_name(command)?;
        match self.server.kv.get(&namespace, &key) {
            Some(value) => Ok(Reply::ok().field("value", value)),
            None => Err(not_found(&format!("{namespace} Key: {key}"))),
        }
    }

    pub(super) fn list_kv(&self, command: &Command) -> Answer {
        let namespace = command.fields.text("namespace")?;
        let table = self.server.kv.namespace(namespace).ok_or_else(|| not_found(namespace))?;
        Ok(Reply::ok().json(&KvBody { table }))
    }

    pub(super) fn update_config(&self, command: &Command) -> Answer {
        match self.server.config.lock().update(&String::from_utf8_lossy(&command.body)) {
            Ok(()) => Ok(Reply::ok()),
            Err(error @ ConfigError::Protected(_)) => {
                Err(Refusal::new(reply::NO_PERMISSION, error))
            }
            Err(error) => Err(Refusal::invalid(error)),
        }
    }

    pub(super) fn get_config(&self) -> Reply {
        Reply::ok().body(self.config().to_lines())
    }

    pub(super) fn config(&self) -> Config {
        *self.server.config.lock()
    }
}

fn kv_name(command: &Command) -> Result<(String, String), Refusal> {
    Ok((command.fields.text("namespace")?.into(), command.fields.text("key")?.into()))
}

fn not_found(what: &str) -> Refusal {
    Refusal::new(reply::QUERY_NOT_FOUND, format!("No config item, Namespace: {what}"))
}

fn kv_refusal(error: KvError) -> Refusal {
    Refusal::new(reply::SYSTEM_ERROR, error)
}
