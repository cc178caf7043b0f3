//! The calls of the service, by family.

pub mod answer;
mod call;
pub mod consume;
pub mod lite;
pub mod produce;
pub mod route;
pub mod session;
mod settings;

pub use call::Call;
