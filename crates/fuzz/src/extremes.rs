//! Missing, negative, huge and non-numeric values, put into valid JSON one at a time.

use serde_json::{Value, json};

const NUMBERS: [&str; 9] = [
    "0",
    "-1",
    "2147483647",
    "-2147483648",
    "4294967295",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "99999999999999999999",
];
const TEXTS: [&str; 3] = ["", "-1", "值 \"\n\u{2}"];
const SYNTAX: [&[u8]; 12] = [
    b"\"",
    b"'",
    b"\\",
    b"\\u",
    b"\\ud800",
    b"null",
    b"1e999",
    b"\x01",
    b"\x02",
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\xff\xff\xff\xff\x7f",
    "值".as_bytes(),
];

/// What is worth inserting anywhere.
pub fn words() -> Vec<Vec<u8>> {
    NUMBERS.map(str::as_bytes).into_iter().chain(SYNTAX).map(Vec::from).collect()
}

/// Nothing, unless `text` is JSON.
pub fn of_text(text: &[u8]) -> Vec<Vec<u8>> {
    let variants = match serde_json::from_slice(text) {
        // A request keeps its port and its code.
        Ok(Value::Array(request)) => of_items(&request, 2),
        Ok(other) => of(&other),
        Err(_) => Vec::new(),
    };
    variants.iter().map(|variant| variant.to_string().into()).collect()
}

fn of(value: &Value) -> Vec<Value> {
    let numbers = NUMBERS.iter().map(|number| number.parse().unwrap()).chain([json!("x")]);
    match value {
        Value::Null => Vec::new(),
        Value::Bool(truth) => vec![json!(!truth), json!("x")],
        Value::Number(_) => numbers.collect(),
        Value::String(text) => of_string(text).into_iter().map(Value::String).collect(),
        Value::Array(items) => [of_items(items, 0), vec![json!([])]].concat(),
        Value::Object(fields) => {
            let mut variants = vec![Value::Null];
            for (name, field) in fields {
                let mut changed = fields.clone();
                changed.remove(name);
                variants.push(changed.clone().into());
                for extreme in of(field) {
                    changed.insert(name.clone(), extreme);
                    variants.push(changed.clone().into());
                }
            }
            // Some sums overflow only if both sides are extreme. A zero is mostly a queue's id.
            let is_count = |field: &Value| field.as_u64().is_some_and(|number| number > 0);
            if fields.values().filter(|field| is_count(field)).count() > 1 {
                for number in numbers {
                    let mut changed = fields.clone();
                    changed
                        .values_mut()
                        .filter(|it| is_count(it))
                        .for_each(|it| *it = number.clone());
                    variants.push(changed.into());
                }
            }
            variants
        }
    }
}

fn of_items(items: &[Value], first: usize) -> Vec<Value> {
    let mut variants = Vec::new();
    for (index, item) in items.iter().enumerate().skip(first) {
        for extreme in of(item) {
            variants.push([&items[..index], &[extreme], &items[index + 1..]].concat().into());
        }
    }
    variants
}

/// Handles, properties, settings and durations have numbers inside, which may be `$NAMES`.
fn of_string(text: &str) -> Vec<String> {
    let mut variants = Vec::from(TEXTS.map(String::from));
    variants.push("x".repeat(300));
    let in_number = |c: char| c.is_ascii_digit() || c.is_ascii_uppercase() || c == '$';
    let mut start = 0;
    for piece in text.split_inclusive(|c| !in_number(c)) {
        if piece.starts_with(|c: char| c.is_ascii_digit() || c == '$') {
            let end = start + piece.trim_end_matches(|c| !in_number(c)).len();
            variants.extend(NUMBERS.map(|number| [&text[..start], number, &text[end..]].concat()));
        }
        start += piece.len();
    }
    variants
}
