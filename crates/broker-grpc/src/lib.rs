//! Serves the brokers over the RocketMQ 5 gRPC protocol.
