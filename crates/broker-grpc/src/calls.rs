//! The calls of the service, by family.

mod call;
pub mod consume;
pub mod lite;
pub mod produce;
pub mod route;
pub mod session;
mod settings;

pub use call::Call;
