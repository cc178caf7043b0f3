//! RocketMQ's rules for changing the attributes of a topic or a group.

use std::ops::RangeInclusive;

use minimq_model::Attributes;

use crate::MetaError;

pub(crate) struct Rule {
    pub name: &'static str,
    pub values: Values,
    pub changeable: bool,
}

pub(crate) enum Values {
    OneOf(&'static [&'static str]),
    Number(RangeInclusive<i64>),
    Any,
}

/// Applies `update` (`+k` sets, `-k` removes) to `current`, which is `None` at creation.
/// Keys that the update does not mention stay.
pub(crate) fn alter(
    rules: &[Rule],
    current: Option<&Attributes>,
    update: &Attributes,
) -> Result<Attributes, MetaError> {
    let mut altered = current.cloned().unwrap_or_default();
    for (signed, value) in update {
        alter_one(rules, &mut altered, current.is_none(), signed, value).map_err(|problem| {
            MetaError::InvalidAttribute(format!("attribute {signed:?} {problem}"))
        })?;
    }
    Ok(altered)
}

fn alter_one(
    rules: &[Rule],
    attributes: &mut Attributes,
    creating: bool,
    signed: &str,
    value: &str,
) -> Result<(), String> {
    let (name, removes) = match signed.split_at_checked(1) {
        Some(("+", name)) => (name, false),
        Some(("-", name)) => (name, true),
        _ => return Err("must start with + to set it or - to remove it".into()),
    };
    let Some(rule) = rules.iter().find(|rule| rule.name == name) else {
        let known: Vec<_> = rules.iter().map(|rule| rule.name).collect();
        return Err(format!("is unsupported; the known ones are {}", known.join(", ")));
    };
    if !creating && !rule.changeable {
        return Err("cannot be changed after creation".into());
    }
    if removes {
        return attributes.remove(name).map(drop).ok_or("cannot be removed: it is not set".into());
    }
    match &rule.values {
        Values::OneOf(legal) if !legal.contains(&value) => {
            Err(format!("must be one of {}, not {value:?}", legal.join(", ")))
        }
        Values::Number(range) if !value.parse().is_ok_and(|number| range.contains(&number)) => Err(
            format!("must be a number from {} to {}, not {value:?}", range.start(), range.end()),
        ),
        _ => {
            attributes.insert(name.into(), value.into());
            Ok(())
        }
    }
}
