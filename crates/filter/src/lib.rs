//! Tag and SQL92 message filters, which accept and match what RocketMQ's do.

mod sql;

use std::sync::Arc;

use minimq_model::{Properties, properties};

/// In bytes. Room for a list of some thousand ids.
const MAX_EXPRESSION_LEN: usize = 64 * 1024;
const ALL: &str = "*";

/// A subscription's filter. Cheap to clone; the default matches every message.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter(Option<Arc<Compiled>>);

#[derive(Debug)]
struct Compiled {
    expression: String,
    rule: Rule,
}

#[derive(Debug)]
enum Rule {
    Tags(Vec<String>),
    Sql(sql::Expression),
}

/// Says where an expression is wrong, and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct FilterError(String);

impl Filter {
    /// Reads `a || b`. Only an empty expression or a lone `*` stands for all messages: as in
    /// RocketMQ, any other `*` is a tag, and an expression of spaces matches nothing.
    pub fn tags(expression: &str) -> Result<Self, FilterError> {
        if expression.is_empty() || expression == ALL {
            return Ok(Self::default());
        }
        check_length(expression)?;
        if expression.split("||").all(str::is_empty) {
            return Err(FilterError("the tag filter has \"||\" but no tag".into()));
        }
        let tags = expression.split("||").map(trim_like_java).filter(|tag| !tag.is_empty());
        Ok(Self::new(expression, Rule::Tags(tags.map(String::from).collect())))
    }

    pub fn sql(expression: &str) -> Result<Self, FilterError> {
        check_length(expression)?;
        Ok(Self::new(expression, Rule::Sql(sql::parse(expression)?)))
    }

    pub fn matches(&self, properties: &Properties) -> bool {
        match self.rule() {
            None => true,
            Some(Rule::Tags(tags)) => properties
                .get(properties::TAG)
                .is_some_and(|tag| tags.iter().any(|wanted| wanted == tag)),
            Some(Rule::Sql(expression)) => expression.holds_for(properties),
        }
    }

    /// Whether this is `*`, so that messages need not be read to be filtered.
    pub fn matches_all(&self) -> bool {
        self.0.is_none()
    }

    pub fn is_sql(&self) -> bool {
        matches!(self.rule(), Some(Rule::Sql(_)))
    }

    /// The tags of a tag filter other than `*`.
    pub fn tag_list(&self) -> Option<&[String]> {
        match self.rule()? {
            Rule::Tags(tags) => Some(tags),
            Rule::Sql(_) => None,
        }
    }

    /// The expression as it was written. An empty one reads as `*`.
    pub fn expression(&self) -> &str {
        self.0.as_ref().map_or(ALL, |compiled| &compiled.expression)
    }

    /// The names of the properties that decide a match, sorted.
    pub fn properties_used(&self) -> Vec<&str> {
        match self.rule() {
            None => Vec::new(),
            Some(Rule::Tags(_)) => vec![properties::TAG],
            Some(Rule::Sql(expression)) => expression.property_names(),
        }
    }

    fn new(expression: &str, rule: Rule) -> Self {
        Self(Some(Arc::new(Compiled { expression: expression.into(), rule })))
    }

    fn rule(&self) -> Option<&Rule> {
        self.0.as_ref().map(|compiled| &compiled.rule)
    }
}

impl PartialEq for Compiled {
    fn eq(&self, other: &Self) -> bool {
        use std::mem::discriminant;
        self.expression == other.expression && discriminant(&self.rule) == discriminant(&other.rule)
    }
}

impl Eq for Compiled {}

fn check_length(expression: &str) -> Result<(), FilterError> {
    let len = expression.len();
    if len > MAX_EXPRESSION_LEN {
        let problem =
            format!("the filter is {len} bytes long, and the limit is {MAX_EXPRESSION_LEN}");
        return Err(FilterError(problem));
    }
    Ok(())
}

/// Java strips spaces and control characters, but no other white space.
fn trim_like_java(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}
