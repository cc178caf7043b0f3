//! RocketMQ's SQL92 dialect: the syntax tree, and its evaluation in three-valued logic.

mod lexer;
mod parser;
mod value;

use std::cmp::Ordering;
use std::collections::BTreeSet;

use minimq_model::Properties;

pub use parser::parse;
use value::{Mismatch, Number, Value};

#[derive(Debug)]
pub enum Expression {
    /// `TRUE`, `FALSE` or `NULL`.
    Truth(Option<bool>),
    Number(Number),
    Text(String),
    Property(String),
    Minus(Box<Self>),
    Not(Box<Self>),
    And(Vec<Self>),
    Or(Vec<Self>),
    Equal(Box<[Self; 2]>),
    Compare(Box<[Self; 2]>, fn(Ordering) -> bool),
    /// The value, the lower bound and the upper bound.
    Between(Box<[Self; 3]>),
    In(Box<Self>, BTreeSet<String>),
    /// `NOT CONTAINS` and its like are not negations: both forms are false of a missing property.
    Search {
        subject: Box<Self>,
        test: fn(&str, &str) -> bool,
        needle: String,
        expected: bool,
    },
}

impl Expression {
    /// A mismatch rejects the message whatever surrounds it, as an exception does in RocketMQ. So
    /// the order of the operands of `OR` can matter.
    pub fn holds_for(&self, properties: &Properties) -> bool {
        self.truth(properties) == Ok(Some(true))
    }

    pub fn property_names(&self) -> Vec<&str> {
        let mut names = BTreeSet::new();
        let mut unvisited = vec![self];
        while let Some(expression) = unvisited.pop() {
            match expression {
                Self::Truth(_) | Self::Number(_) | Self::Text(_) => {}
                Self::Property(name) => _ = names.insert(name.as_str()),
                Self::Minus(inner) | Self::Not(inner) | Self::In(inner, _) => unvisited.push(inner),
                Self::Search { subject, .. } => unvisited.push(subject),
                Self::And(operands) | Self::Or(operands) => unvisited.extend(operands),
                Self::Equal(pair) | Self::Compare(pair, _) => unvisited.extend(pair.iter()),
                Self::Between(operands) => unvisited.extend(operands.iter()),
            }
        }
        names.into_iter().collect()
    }

    /// A bare property is false, even if it reads "true".
    fn truth(&self, properties: &Properties) -> Result<Option<bool>, Mismatch> {
        Ok(self.value(properties)?.map(|value| matches!(value, Value::Bool(true))))
    }

    /// `None` is SQL's null.
    fn value<'a>(&'a self, properties: &'a Properties) -> Result<Option<Value<'a>>, Mismatch> {
        let truth = match self {
            Self::Number(number) => return Ok(Some(Value::Number(*number))),
            Self::Text(text) => return Ok(Some(Value::Text(text))),
            Self::Property(name) => return Ok(properties.get(name).map(Value::Text)),
            Self::Minus(inner) => return Ok(inner.value(properties)?.and_then(Value::negated)),
            Self::Truth(truth) => *truth,
            Self::Not(inner) => inner.truth(properties)?.map(|truth| !truth),
            Self::And(operands) => until(false, operands.iter().map(|it| it.truth(properties)))?,
            Self::Or(operands) => until(true, operands.iter().map(|it| it.truth(properties)))?,
            Self::Equal(pair) => match (pair[0].value(properties)?, pair[1].value(properties)?) {
                (Some(left), Some(right)) => Some(left.equals(right)?),
                // Lopsided, because `IS NULL` is this comparison with a null on the right.
                (left, None) => Some(left.is_none()),
                (None, Some(_)) => None,
            },
            Self::Compare(pair, test) => {
                pair[1].bounds(pair[0].value(properties)?, *test, properties)?
            }
            Self::Between(operands) => {
                let [subject, low, high] = &**operands;
                let subject = subject.value(properties)?;
                let sides = [(low, Ordering::is_ge as fn(_) -> _), (high, Ordering::is_le)];
                until(false, sides.iter().map(|(it, test)| it.bounds(subject, *test, properties)))?
            }
            Self::In(subject, texts) => {
                subject.value(properties)?.and_then(Value::text).map(|text| texts.contains(text))
            }
            Self::Search { needle, .. } if needle.is_empty() => Some(false),
            Self::Search { subject, test, needle, expected } => {
                let text = subject.value(properties)?.and_then(Value::text);
                Some(text.is_some_and(|text| test(text, needle) == *expected))
            }
        };
        Ok(truth.map(Value::Bool))
    }

    /// Whether `subject` stands to this expression as `test` demands.
    fn bounds(
        &self,
        subject: Option<Value<'_>>,
        test: fn(Ordering) -> bool,
        properties: &Properties,
    ) -> Result<Option<bool>, Mismatch> {
        let Some(subject) = subject else { return Ok(None) };
        self.value(properties)?.map(|bound| subject.compare(bound).map(test)).transpose()
    }
}

/// `AND` and `OR`: stops at the first `decisive` operand, and is otherwise null if any was.
fn until(
    decisive: bool,
    operands: impl Iterator<Item = Result<Option<bool>, Mismatch>>,
) -> Result<Option<bool>, Mismatch> {
    let mut outcome = Some(!decisive);
    for operand in operands {
        match operand? {
            Some(truth) if truth == decisive => return Ok(Some(decisive)),
            Some(_) => {}
            None => outcome = None,
        }
    }
    Ok(outcome)
}
