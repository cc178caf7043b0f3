//! The name server: routes, broker liveness and KV config.
