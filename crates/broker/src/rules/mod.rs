//! The broker's behaviour, a file for each. Nothing here waits, or knows a wire protocol.

mod allowance;
pub(crate) mod chores;
pub(crate) mod clients;
pub(crate) mod delay;
pub(crate) mod duplicate;
pub(crate) mod filter;
pub(crate) mod harvest;
pub(crate) mod leftovers;
pub(crate) mod light;
pub(crate) mod light_dead_letters;
pub(crate) mod lite;
pub(crate) mod metadata;
pub(crate) mod offsets;
mod ordered_acks;
pub(crate) mod ordering;
pub(crate) mod pop;
pub(crate) mod presence;
pub(crate) mod proxy_cache;
pub(crate) mod pull;
pub(crate) mod receipt;
pub(crate) mod renewal;
pub(crate) mod reset;
pub(crate) mod retention;
pub(crate) mod retry;
mod revival;
pub(crate) mod send;
pub(crate) mod sightings;
mod sweeps;
pub(crate) mod transaction;

use minimq_model::{GroupConfig, Millis, Name, TopicConfig};

use crate::Error;

pub(crate) type Outcome<T> = Result<T, Halt>;

/// Why a rule did not finish. A rule that needs metadata says so before it changes what depends
/// on it; the handle then creates that outside the lock, and runs the rule again.
pub(crate) enum Halt {
    Refused(Error),
    NeedsTopic(Box<TopicConfig>),
    NeedsGroup(Box<GroupConfig>),
    /// The group is to read the lite topics of this parent.
    NeedsBinding {
        group: Name,
        parent: Name,
    },
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Refused(error.into())
    }
}

/// One try of a long poll.
pub(crate) enum Attempt<T> {
    Done(T),
    /// It reached its bound on work; let others have the lock, then go on.
    Again,
    /// Try again when woken, or at the latest after this many milliseconds.
    Wait(Option<Millis>),
}
