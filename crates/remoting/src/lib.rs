//! The RocketMQ Remoting wire protocol, free of any broker rule.
//!
//! A [`Handler`] answers each [`Command`] of a connection with a [`Reply`] or a [`Refusal`], and
//! [`serve`] runs that connection. Either end can make requests through its [`Connection`].

mod client;
pub mod code;
mod command;
mod connection;
mod fields;
pub mod frame;
pub mod json;
mod reader;
pub mod record;
mod server;

pub use client::Client;
pub use command::{Command, Language, Refusal, Reply, VERSION};
pub use connection::{CallError, Connection};
pub use fields::Fields;
pub use reader::Malformed;
pub use server::{Handler, serve};
