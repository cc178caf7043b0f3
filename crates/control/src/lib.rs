//! The controls of a cluster, free of any protocol. The library and the HTTP API both call them.

pub mod types;
