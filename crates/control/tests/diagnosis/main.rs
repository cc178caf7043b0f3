//! Brings each situation about on real brokers, and asks `why` and `doctor`.

mod doctor;
mod fixture;
mod traffic;
mod wait;
mod why;
