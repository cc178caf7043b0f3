use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

/// A message's bytes. In JSON a string if they are UTF-8, and otherwise `{"base64": "..."}`.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Encoded", into = "Encoded")]
pub struct Body(Vec<u8>);

/// Text, or any bytes as base64.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(untagged, deny_unknown_fields, expecting = r#"expected text or {"base64": "..."}"#)]
enum Encoded {
    Text(String),
    Binary { base64: String },
}

impl Body {
    /// The body as text, with U+FFFD for what is not UTF-8.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }
}

impl Deref for Body {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

impl From<Body> for Encoded {
    fn from(body: Body) -> Self {
        match String::from_utf8(body.0) {
            Ok(text) => Self::Text(text),
            Err(binary) => Self::Binary { base64: BASE64_STANDARD.encode(binary.as_bytes()) },
        }
    }
}

impl TryFrom<Encoded> for Body {
    type Error = String;

    fn try_from(encoded: Encoded) -> Result<Self, String> {
        match encoded {
            Encoded::Text(text) => Ok(Self(text.into())),
            Encoded::Binary { base64 } => {
                BASE64_STANDARD.decode(base64).map(Self).map_err(|error| format!("base64: {error}"))
            }
        }
    }
}

impl PartialSchema for Body {
    fn schema() -> RefOr<Schema> {
        Encoded::schema()
    }
}

impl ToSchema for Body {}
