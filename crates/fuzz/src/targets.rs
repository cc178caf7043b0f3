//! The checks, by family.

pub mod config;
pub mod message;
pub mod remoting;
pub mod requests;
pub mod storage;

/// The input as text, cut at its first zero bytes. Parts that it lacks are empty.
fn parts<const N: usize>(input: &[u8]) -> [String; N] {
    let text = String::from_utf8_lossy(input);
    let mut parts = text.splitn(N, '\0');
    std::array::from_fn(|_| parts.next().unwrap_or_default().into())
}
