//! Cuts an expression into tokens, on demand: text that the parser never asks for may be anything.

use crate::FilterError;

const KEYWORDS: [&str; 12] = [
    "AND",
    "BETWEEN",
    "CONTAINS",
    "ENDSWITH",
    "FALSE",
    "IN",
    "IS",
    "NOT",
    "NULL",
    "OR",
    "STARTSWITH",
    "TRUE",
];
/// Each stands before any that it starts with.
const SYMBOLS: [&str; 11] = ["<>", "<=", ">=", "<", ">", "=", "(", ")", ",", "+", "-"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A symbol, or a keyword in upper case.
    Fixed(&'static str),
    Name,
    Integer,
    Decimal,
    Quoted,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// The byte offset in the expression.
    pub start: usize,
}

/// The first token at or after the byte offset `from`.
pub fn token_at(source: &str, from: usize) -> Result<Token<'_>, FilterError> {
    let rest = skip_blanks_and_comments(&source[from..]);
    let start = source.len() - rest.len();
    let (kind, len) = measure(rest).map_err(|problem| error_at(source, start, &problem))?;
    Ok(Token { kind, text: &rest[..len], start })
}

pub fn error_at(source: &str, offset: usize, problem: &str) -> FilterError {
    let place = source[..offset].chars().count() + 1;
    FilterError(format!("the SQL92 filter is wrong at character {place}: {problem}"))
}

/// A comment needs its end, even a line's: `--1` at the end of an expression is a number.
fn skip_blanks_and_comments(mut rest: &str) -> &str {
    loop {
        rest = rest.trim_ascii_start();
        let line = rest.strip_prefix("--").and_then(|comment| comment.split_once(['\n', '\r']));
        let block = rest.strip_prefix("/*").and_then(|comment| comment.split_once("*/"));
        match line.or(block) {
            Some((_, after)) => rest = after,
            None => return rest,
        }
    }
}

fn measure(rest: &str) -> Result<(Kind, usize), String> {
    let Some(first) = rest.chars().next() else { return Ok((Kind::End, 0)) };
    if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
        return Ok((Kind::Fixed(symbol), symbol.len()));
    }
    if let Some(number) = measure_number(rest) {
        return Ok(number);
    }
    let in_word = |c: char| c.is_ascii_alphanumeric() || "_$".contains(c);
    if in_word(first) {
        let word = rest.split(|c| !in_word(c)).next().unwrap_or(rest);
        let keyword = KEYWORDS.into_iter().find(|keyword| keyword.eq_ignore_ascii_case(word));
        return Ok((keyword.map_or(Kind::Name, Kind::Fixed), word.len()));
    }
    let advice = match first {
        '\'' => return measure_quoted(rest).ok_or_else(|| "this string is not closed".into()),
        '"' => "strings go in single quotes",
        '!' => "write <> or NOT",
        '&' => "write AND",
        '|' => "write OR, or subscribe with a tag filter",
        '*' => "write TRUE to match every message",
        '/' => "there is no arithmetic, and a comment ends with */",
        _ => "a property name has only ASCII letters, digits, _ and $",
    };
    Err(format!("{first:?} is not allowed; {advice}"))
}

fn measure_number(rest: &str) -> Option<(Kind, usize)> {
    let whole = rest.len() - skip_digits(rest).len();
    let mut after = &rest[whole..];
    if let Some(fraction) = after.strip_prefix('.') {
        after = skip_digits(fraction);
    }
    if matches!(&rest[..rest.len() - after.len()], "" | ".") {
        return None;
    }
    if let Some(exponent) = after.strip_prefix(['e', 'E']) {
        let digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        if digits.starts_with(|c: char| c.is_ascii_digit()) {
            after = skip_digits(digits);
        }
    }
    let len = rest.len() - after.len();
    Some(if len > whole {
        (Kind::Decimal, len)
    } else if rest.starts_with('0') {
        // A leading zero is a number of its own.
        (Kind::Integer, 1)
    } else {
        (Kind::Integer, whole + usize::from(after.starts_with(['l', 'L'])))
    })
}

fn skip_digits(text: &str) -> &str {
    text.trim_start_matches(|c: char| c.is_ascii_digit())
}

/// A doubled quote makes a string look like several, one straight after the other.
fn measure_quoted(rest: &str) -> Option<(Kind, usize)> {
    let mut after = rest;
    while let Some((_, tail)) = after.strip_prefix('\'').and_then(|text| text.split_once('\'')) {
        after = tail;
    }
    (after.len() < rest.len()).then_some((Kind::Quoted, rest.len() - after.len()))
}
