//! A consumer's filter.

use minimq_broker::Filter;

use crate::schema::{Code, FilterExpression, FilterType};
use crate::status::{Refusal, Result};

pub fn parse(filter: &FilterExpression) -> Result<Filter> {
    let (parsed, code) = match filter.kind() {
        // RocketMQ's proxy leaves SQL to the broker, and has no code for the broker's refusal.
        FilterType::Sql if !["", "*"].contains(&&*filter.expression) => {
            (Filter::sql(&filter.expression), Code::InternalServerError)
        }
        _ => (Filter::tags(&filter.expression), Code::IllegalFilterExpression),
    };
    let phrase = match code {
        Code::IllegalFilterExpression => "subString split error",
        _ => "parse the consumer's subscription failed",
    };
    parsed.map_err(|why| Refusal::new(code, format!("{phrase}: {why}")))
}
