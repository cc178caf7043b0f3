//! The RocketMQ Remoting wire protocol.
