//! Why a request fails, and what its client gets to see of that.

use minimq_broker::{Error, FilterError};
use minimq_remoting::code::reply;
use minimq_remoting::{Connection, Refusal, Reply};

pub type Result<T = Reply> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    Refused(Refusal),
    Broker(Error),
}

impl Failure {
    pub fn new(code: i32, remark: impl std::fmt::Display) -> Self {
        Self::Refused(Refusal::new(code, remark))
    }

    pub fn answer(self, connection: &Connection) -> std::result::Result<Reply, Refusal> {
        let error = match self {
            Self::Refused(refusal) => return Err(refusal),
            Self::Broker(error) => error,
        };
        let code = match error {
            Error::InvalidName(_)
            | Error::InvalidRequest(_)
            | Error::InvalidSetting(_)
            | Error::QueueNotFound { .. } => reply::INVALID_PARAMETER,
            Error::IllegalMessage(_) | Error::WrongMessageType { .. } => reply::MESSAGE_ILLEGAL,
            Error::IllegalOperation(_) => reply::ILLEGAL_OPERATION,
            Error::Forbidden(_) => reply::NO_PERMISSION,
            Error::TopicNotFound { .. } => reply::TOPIC_NOT_EXIST,
            Error::GroupNotFound(_) => reply::SUBSCRIPTION_GROUP_NOT_EXIST,
            Error::GroupOffline(_) => reply::CONSUMER_NOT_ONLINE,
            Error::SubscriptionMissing { .. } => reply::SUBSCRIPTION_NOT_EXIST,
            Error::SubscriptionStale { .. } => reply::SUBSCRIPTION_NOT_LATEST,
            Error::DiskFull(_) => reply::SERVICE_NOT_AVAILABLE,
            Error::Busy => reply::SYSTEM_BUSY,
            Error::InvalidAttribute(_)
            | Error::LimitReached(_)
            | Error::MessageNotFound(_)
            | Error::OffsetOutOfRange { .. }
            | Error::TransactionMismatch { .. }
            | Error::SqlFiltersDisabled
            | Error::Storage(_) => reply::SYSTEM_ERROR,
            Error::NoReply => return Ok(Reply::withheld()),
            Error::Stopped | Error::Disconnect => {
                connection.close();
                return Ok(Reply::withheld());
            }
        };
        Err(Refusal::new(code, error))
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Broker(error)
    }
}

impl From<FilterError> for Failure {
    fn from(error: FilterError) -> Self {
        Self::new(reply::SUBSCRIPTION_PARSE_FAILED, error)
    }
}
