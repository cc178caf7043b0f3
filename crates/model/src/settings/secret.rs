//! Passwords, and keeping them out of what is printed.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::value::Value;

const HIDDEN: &str = "(hidden)";

/// Text that `Debug` does not show.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct InitialUser {
    pub username: String,
    pub password: Secret,
}

impl Value for InitialUser {
    const EXPECTED: &str = r#"JSON such as {"username":"admin","password":"…"}"#;
    fn parse(text: &str) -> Option<Self> {
        let user: Self = serde_json::from_str(text).ok()?;
        (!user.username.trim().is_empty() && !user.password.0.trim().is_empty()).then_some(user)
    }
    fn render(&self) -> Option<String> {
        None
    }
}

/// No other setting is JSON, so JSON under another key is a password under the wrong one.
pub fn may_be_secret(key: &str, value: &str) -> bool {
    key == "initAuthenticationUser" || value.trim_start().starts_with('{')
}

/// A setting's value, as a message may quote it.
pub fn shown<'a>(key: &str, value: &'a str) -> &'a str {
    if may_be_secret(key, value) { HIDDEN } else { value }
}
