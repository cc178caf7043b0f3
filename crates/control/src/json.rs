//! Conditions on a JSON body: the logical expressions of JSONPath, RFC 9535.

use minimq_model::Message;
use minimq_text::text;
use serde_json::Value;
use serde_json_path::JsonPath;

use crate::Result;
use crate::error::invalid;

/// The parser recurses, and backtracks at each level.
const MAX_LEN: usize = 2_000;
const MAX_DEPTH: usize = 6;

pub(crate) struct JsonCondition {
    pub text: String,
    /// The standard has conditions only as filters, so this one filters an array of the body.
    filter: JsonPath,
}

impl JsonCondition {
    pub fn parse(text: &str) -> Result<Self> {
        let (mut filter, mut quote, mut is_escaped) = (String::new(), None, false);
        let mut depth = Some(0_usize);
        for letter in text.chars() {
            filter.push(letter);
            match (quote, letter) {
                (Some(open), _) if letter == open && !is_escaped => quote = None,
                (None, '\'' | '"') => quote = Some(letter),
                (None, '$') => filter += "[0]",
                (None, '(' | '[') => {
                    depth = depth.map(|level| level + 1).filter(|level| *level <= MAX_DEPTH)
                }
                (None, ')' | ']') => depth = depth.and_then(|level| level.checked_sub(1)),
                _ => {}
            }
            is_escaped = letter == '\\' && !is_escaped;
        }
        if text.len() > MAX_LEN || depth.is_none() {
            let limits =
                text!("at most {MAX_LEN} bytes, and paired brackets at most {MAX_DEPTH} deep");
            return Err(invalid("json", text!("may have {limits}")));
        }
        let filter = JsonPath::parse(&format!("$[?({filter})]")).map_err(|error| {
            let example = text!("such as $.total > 100 && $.status == 'paid'");
            invalid(
                "json",
                text!("{text:?} is no JSONPath condition {example}: {}", error.message()),
            )
        })?;
        Ok(Self { text: text.into(), filter })
    }

    /// `None` if the body is not JSON.
    pub fn holds(&self, message: &Message) -> Option<bool> {
        let body = serde_json::from_slice(&message.plain_body().ok()?).ok()?;
        Some(!self.filter.query(&Value::Array(vec![body])).is_empty())
    }
}
