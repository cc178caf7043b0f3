//! The delivery rules, through the handle that protocols call. Time passes only by `advance`.

mod clients;
mod delay;
mod faults;
mod fixture;
mod leftovers;
mod lite;
mod pop;
mod proxy;
mod pull;
mod reset;
mod retry;
mod send;
mod simulation;
mod snapshot;
mod state;
mod transaction;
