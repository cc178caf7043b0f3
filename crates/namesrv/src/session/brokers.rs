//! Requests from brokers, and about them.

use minimq_model::DataVersion;
use minimq_remoting::{Command, Connection, Refusal, Reply};

use super::{Answer, Session};
use crate::BrokerData;
use crate::kv::ORDER_TOPICS;
use crate::routes::Link;
use crate::wire::{BrokerBody, ClusterBody, KvBody, MemberGroupBody, registration};

impl Session<'_> {
    pub(super) fn register_broker(&self, connection: &Connection, command: &Command) -> Answer {
        let registration = registration::decode(command)?;
        let broker = registration.broker.clone();
        let mut reply = Reply::ok();
        {
            let mut routes = self.server.routes();
            routes.admit(&registration)?;
            let removed = command.fields.get(registration::REMOVED_TOPICS).unwrap_or_default();
            removed.split(',').for_each(|topic| routes.remove_topic(topic, &broker.name));
            routes.register(registration, Link::Connection(connection.id()), self.server.now());
            if let Some((address, ha_address)) = routes.master_of(&broker) {
                reply = reply.field("masterAddr", address).field("haServerAddr", ha_address);
            }
        }
        self.registrations.send_replace(Some(connection.id()));
        if self.config().order_conf_for_brokers
            && let Some(table) = self.server.kv.namespace(ORDER_TOPICS)
        {
            reply = reply.json(&KvBody { table });
        }
        Ok(reply)
    }

    pub(super) fn unregister_broker(&self, command: &Command) -> Answer {
        let broker = registration::identity(command)?;
        let mut routes = self.server.routes();
        routes.check_outside(&broker.name)?;
        routes.check_names(&broker.cluster, &broker.name, &broker.address)?;
        routes.unregister(&broker.name, &broker.address);
        Ok(Reply::ok())
    }

    pub(super) fn heartbeat(&self, command: &Command) -> Result<Option<DataVersion>, Refusal> {
        let name = command.fields.text("brokerName")?;
        let address = command.fields.text("brokerAddr")?;
        let mut routes = self.server.routes();
        routes.check_names(command.fields.text("clusterName")?, name, address)?;
        Ok(routes.heartbeat(name, address, self.server.now()))
    }

    pub(super) fn query_data_version(&self, command: &Command) -> Answer {
        let current: Option<DataVersion> =
            (!command.body.is_empty()).then(|| command.json()).transpose()?;
        Ok(match self.heartbeat(command)? {
            Some(known) => Reply::ok().field("changed", Some(known) != current).json(&known),
            None => Reply::ok().field("changed", true),
        })
    }

    /// An unknown broker has an empty group.
    pub(super) fn member_group(&self, command: &Command) -> Answer {
        let cluster = command.fields.text("clusterName")?;
        let name = command.fields.text("brokerName")?;
        let known = self.server.routes().brokers().get(name).cloned();
        let addresses = known.map(|broker| self.advertised(broker).addresses).unwrap_or_default();
        let group = BrokerData {
            cluster: cluster.into(),
            name: name.into(),
            addresses,
            has_acting_master: false,
        };
        Ok(Reply::ok()
            .json(&MemberGroupBody { broker_member_group: BrokerBody::member_group(group) }))
    }

    pub(super) fn cluster_info(&self) -> Reply {
        let (brokers, cluster_addr_table) = {
            let routes = self.server.routes();
            (routes.brokers().clone(), routes.clusters().clone())
        };
        let bodies =
            brokers.into_iter().map(|(name, it)| (name, BrokerBody::bare(self.advertised(it))));
        Reply::ok().json(&ClusterBody { broker_addr_table: bodies.collect(), cluster_addr_table })
    }

    pub(super) fn set_writable(&self, command: &Command, writable: bool) -> Answer {
        let count = self.server.routes().set_writable(command.fields.text("brokerName")?, writable);
        Ok(Reply::ok().field(if writable { "addTopicCount" } else { "wipeTopicCount" }, count))
    }
}
