//! Between the wire's messages and the broker's.

pub mod filter;
pub mod handle;
pub mod incoming;
pub mod outgoing;

const BORN_HOST: &str = "__BORNHOST";
const BORN_TIMESTAMP: &str = "BORN_TIMESTAMP";
const TRACE_CONTEXT: &str = "TRACE_CONTEXT";

/// The property names that RocketMQ 5.5 keeps for itself. A producer may not set them, and a
/// consumer is not shown them.
const RESERVED_PROPERTIES: &str = "\
    1ST_POP_TIME ARRIVE_TIME BORN_TIMESTAMP BUYER_ID CLUSTER CONSUME_START_TIME CORRECTION_FLAG \
    CORRELATION_ID DELAY DLQ_ORIGIN_MESSAGE_ID DLQ_ORIGIN_TOPIC DUP_INFO EXTEND_UNIQ_INFO \
    INNER_MULTI_QUEUE_OFFSET INSTANCE_ID KEYS MAX_OFFSET MAX_RECONSUME_TIMES MIN_OFFSET MQ2_FLAG \
    MSG_REGION MSG_TYPE ORIGIN_GROUP ORIGIN_MESSAGE_ID PGROUP POP_CK POP_CK_OFFSET \
    PUSH_REPLY_TIME REAL_QID REAL_TOPIC RECONSUME_TIME REPLY_TO_CLIENT RETRY_TOPIC TAGS \
    TIMER_DELAY_LEVEL TIMER_DELAY_MS TIMER_DELAY_SEC TIMER_DELIVER_MS TIMER_DEL_UNIQKEY \
    TIMER_DEQUEUE_MS TIMER_ENQUEUE_MS TIMER_OUT_MS TIMER_ROLL_TIMES TRACE_ON TRANSFER_FLAG \
    TRAN_MSG TRAN_PREPARED_QUEUE_OFFSET TTL UNIQ_KEY WAIT _SYS_MSG_PRIORITY_ __BORNHOST __CRC32# \
    __LITE_TOPIC";

fn is_reserved(property: &str) -> bool {
    RESERVED_PROPERTIES.contains(property)
        && RESERVED_PROPERTIES.split(' ').any(|name| name == property)
}

/// The broker that gave out a receipt handle.
pub fn broker_of_receipt(handle: &str) -> Option<minimq_model::Name> {
    handle::Handle::parse(handle).map(|handle| handle.broker)
}
