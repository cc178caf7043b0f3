//! Every delivery rule, free of any wire protocol.
//!
//! `State` is a plain value. The files in `rules` are its behaviour: they take the time as an
//! argument, never wait, and leave effects behind. [`Broker`] is the handle that protocols call:
//! it holds the one lock, injects faults, writes metadata, waits for long polls and timers, and
//! carries the effects out. Other crates never see the state: they ask the named `queries`.

mod account;
mod brokers;
mod clock;
mod error;
mod faults;
mod files;
mod handle;
mod history;
mod leniency;
mod lookups;
mod peer;
mod queries;
mod readings;
mod rules;
mod snapshot;
mod state;
mod stats;
#[cfg(test)]
mod tests;

pub use account::case::{Case, Exemplar, Place, Ruling, home_topic, is_half_message};
pub use account::custody::Custody;
pub use account::fate::{Fate, Unlisted};
pub use account::ledger::{Doubt, Proof, Skip};
pub use account::obstacle::Obstacle;
pub use account::unfinished::{Business, Scope, Unfinished};
pub use brokers::Brokers;
pub use brokers::assignment::{Assignment, BrokerQueue, Strategy};
pub use brokers::routing::{Wish, place, queue_of_message_group};
pub use brokers::time::Skipper;
pub use error::{Error, Forbidden, Result};
pub use faults::{
    ActiveFault, Chaos, Fault, FaultKind, Faults, Operation, Strike, Trouble, Upheaval,
};
pub use files::repair;
pub use handle::{
    Broker, BrokerOptions, Loading, News, Query, QueryKey, TopicChange, blocking, claim_thread,
};
pub use history::{Detail, Event, Happening, History, Subject};
pub use leniency::Leniency;
pub use minimq_acl as acl;
pub use minimq_broker_meta::{ConsumeMode, Edit, InFlight, Metadata, Progress};
pub use minimq_filter::{Filter, FilterError};
pub use minimq_store::{Placement, QueueRange, Record};
pub use peer::{Holdings, Link, Notice, Peer, PeerId, Protocol};
pub use queries::Overview;
pub use queries::lite::{LiteCounts, LiteLag};
pub use rules::clients::{
    ConsumeStyle, ConsumerGroup, Heartbeat, Member, Membership, Session, Subscription,
};
pub use rules::delay::{Pending, PendingKind};
pub use rules::harvest::Delivery;
pub use rules::lite::{LiteAction, LiteStart, LiteSync};
pub use rules::metadata::AUTO_CREATED_QUEUES;
pub use rules::offsets::{OffsetTarget, QueueProgress};
pub use rules::ordering::TopicQueue;
pub use rules::pop::{Invisibility, PopRequest, Popped};
pub use rules::pull::{PullFilter, PullOutcome, PullRequest, Pulled};
pub use rules::receipt::{Receipt, ReceiptStatus};
pub use rules::renewal::RENEWAL_PERIOD;
pub use rules::retry::SendBack;
pub use rules::send::{Durability, SendRequest, Sent, TopicTemplate};
pub use rules::sightings::Sighting;
pub use rules::transaction::EndTransaction;
pub use snapshot::{BrokerImage, Saving};
use state::State;
pub use stats::{Failures, Meter, Pace, Stats, Traffic};
