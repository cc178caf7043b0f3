//! Values, and how a property's text takes the type of what it is compared with.

use std::cmp::Ordering;
use std::str::FromStr;

use crate::trim_like_java;

/// The digit zero of each script whose digits Java reads in an integer.
const ZEROS: &str = "0٠۰߀०০੦૦୦௦౦೦൦෦๐໐༠၀႐០᠐᥆᧐᪀᪐᭐᮰᱀᱐꘠꣐꤀꧐꧰꩐꯰０";

/// A value does not have the type that its comparison needs.
#[derive(Debug, PartialEq, Eq)]
pub struct Mismatch;

#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Bool(bool),
    Number(Number),
    Text(&'a str),
}

/// The width shows: `a > 1` reads `a` as 32 bits, and so rejects both "1.5" and "3000000000".
#[derive(Clone, Copy, Debug)]
pub enum Number {
    Int(i32),
    Long(i64),
    Double(f64),
}

impl<'a> Value<'a> {
    pub fn text(self) -> Option<&'a str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Null for all but numbers, and so for every property.
    pub fn negated(self) -> Option<Self> {
        let Self::Number(number) = self else { return None };
        Some(Self::Number(match number {
            Number::Int(n) => Number::Int(n.wrapping_neg()),
            Number::Long(n) => Number::Long(n.wrapping_neg()),
            Number::Double(n) => Number::Double(-n),
        }))
    }

    pub fn equals(self, other: Self) -> Result<bool, Mismatch> {
        match (self, other) {
            (Self::Text(left), Self::Text(right)) => Ok(left == right),
            (Self::Bool(left), Self::Bool(right)) => Ok(left == right),
            // The other way round it is a mismatch.
            (Self::Text(left), Self::Bool(right)) => Ok(left.eq_ignore_ascii_case("true") == right),
            (Self::Bool(_), Self::Number(_)) | (Self::Number(_), Self::Bool(_)) => Ok(false),
            _ => self.compare(other).map(Ordering::is_eq),
        }
    }

    pub fn compare(self, other: Self) -> Result<Ordering, Mismatch> {
        let (left, right) = match (self, other) {
            (Self::Number(left), Self::Number(right)) => (left, right),
            (Self::Text(left), Self::Number(right)) => (right.read_same_type(left)?, right),
            (Self::Number(left), Self::Text(right)) => (left, left.read_same_type(right)?),
            (Self::Text(left), Self::Text(right)) => (read_double(left)?, read_double(right)?),
            (Self::Bool(_), _) | (_, Self::Bool(_)) => return Err(Mismatch),
        };
        Ok(left.compare(right))
    }
}

impl Number {
    pub fn compare(self, other: Self) -> Ordering {
        match (self, other) {
            (Self::Long(left), Self::Long(right)) => left.cmp(&right),
            // Exact enough: a long that a double would round is far from every 32-bit integer.
            _ => self.to_double().total_cmp(&other.to_double()),
        }
    }

    fn to_double(self) -> f64 {
        match self {
            Self::Int(n) => n.into(),
            Self::Long(n) => n as f64,
            Self::Double(n) => n,
        }
    }

    fn read_same_type(self, text: &str) -> Result<Self, Mismatch> {
        match self {
            Self::Int(_) => read_integer(text).map(Self::Int),
            Self::Long(_) => read_integer(text).map(Self::Long),
            Self::Double(_) => read_double(text),
        }
    }
}

fn read_integer<T: FromStr>(text: &str) -> Result<T, Mismatch> {
    if text.is_ascii() {
        return text.parse().map_err(|_| Mismatch);
    }
    let digit = |c: char, zero: char| char::from_digit(u32::from(c).checked_sub(zero.into())?, 10);
    let to_ascii = |c| ZEROS.chars().find_map(|zero| digit(c, zero)).unwrap_or(c);
    text.chars().map(to_ascii).collect::<String>().parse().map_err(|_| Mismatch)
}

/// Reads what Java's `Double.valueOf` does, hexadecimal aside.
fn read_double(text: &str) -> Result<Number, Mismatch> {
    let number = match trim_like_java(text) {
        "NaN" | "+NaN" | "-NaN" => f64::NAN.abs(),
        "Infinity" | "+Infinity" => f64::INFINITY,
        "-Infinity" => f64::NEG_INFINITY,
        // Rust would take other spellings of those.
        text if text.contains(['n', 'N']) => return Err(Mismatch),
        text => {
            let digits = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text);
            digits.parse().map_err(|_| Mismatch)?
        }
    };
    Ok(Number::Double(number))
}
