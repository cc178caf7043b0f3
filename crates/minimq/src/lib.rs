//! A RocketMQ stand-in for laptops, tests and demos: a name server and brokers that unmodified
//! clients talk to, in one value.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let cluster = minimq::Cluster::builder().start().await?;
//! // Give this address to any RocketMQ client.
//! assert!(cluster.namesrv_addr().ip().is_loopback());
//! # Ok(())
//! # }
//! ```
//!
//! A cluster runs on a thread of its own, so it goes on serving while the test's thread blocks.
//! Dropping it frees its ports, threads and files.

mod builder;
mod cluster;
mod data_dir;
mod error;
mod http;
mod listener;
mod ports;
mod registration;
mod routes;
mod runtime;

pub use builder::ClusterBuilder;
pub use cluster::Cluster;
pub use error::{Port, StartError};
