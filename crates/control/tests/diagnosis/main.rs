//! Brings each situation about on real brokers, and waits, asserts, and asks `why` and `doctor`.

mod doctor;
mod expect;
mod fixture;
mod handover;
mod lite;
mod seed;
mod skipping;
mod traffic;
mod wait;
mod why;
