//! Java properties, read as their author meant them. Where Java would read something else, the
//! property says so.

/// Chinese input methods type the last two.
const SEPARATORS: [char; 4] = ['=', ':', '＝', '：'];
const JAVA_BLANKS: [char; 3] = [' ', '\t', '\x0C'];

pub(crate) struct Property {
    pub line: usize,
    pub key: String,
    pub value: String,
    pub quirks: Vec<Quirk>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Quirk {
    TrailingBlank,
    TrailingComment,
    Quotes,
    WindowsPath,
    /// A Windows path that ends in a backslash.
    FalseContinuation,
    /// A full-width separator, or a blank such as the no-break space of a web page.
    OddCharacter,
}

pub(crate) fn parse(text: &str) -> Vec<Property> {
    let mut lines = text.lines().zip(1..);
    let mut properties = Vec::new();
    while let Some((first, line)) = lines.next() {
        if first.trim().is_empty() || first.trim_start().starts_with(['#', '!']) {
            continue;
        }
        let mut whole = first.to_owned();
        while continues(&whole) && !is_windows_path(split(&whole).2) {
            whole.truncate(whole.trim_end().len() - 1);
            whole.push_str(lines.next().map_or("", |(next, _)| next.trim_start()));
        }
        properties.push(read_line(line, &whole));
    }
    properties
}

/// An odd number of backslashes at the end. Blanks after them are invisible, so they do not count.
fn continues(line: &str) -> bool {
    line.trim_end().chars().rev().take_while(|c| *c == '\\').count() % 2 == 1
}

fn is_windows_path(value: &str) -> bool {
    matches!(value.as_bytes(), [drive, b':', b'\\', next, ..] if drive.is_ascii_alphabetic() && *next != b'\\')
}

/// The key, all that comes before the value, and the value.
fn split(line: &str) -> (&str, &str, &str) {
    let start = line.trim_start();
    let end_of_key = start.find(|c: char| c.is_whitespace() || SEPARATORS.contains(&c));
    let (key, rest) = start.split_at(end_of_key.unwrap_or(start.len()));
    let rest = rest.trim_start();
    let value = rest.strip_prefix(SEPARATORS).unwrap_or(rest).trim_start();
    (key, line.strip_suffix(value).unwrap_or(line), value)
}

fn read_line(line: usize, text: &str) -> Property {
    let (key, before, mut value) = split(text);
    let mut quirks = Vec::new();
    if !before.replace(key, "").is_ascii() {
        quirks.push(Quirk::OddCharacter);
    }
    // Of the values that minimq reads, only the JSON with a password can have a `#` in it.
    let end_of_json = value.rfind('}').filter(|_| value.starts_with('{')).unwrap_or(0);
    let rest = &value[end_of_json..];
    if let Some(comment) = rest.find('#').or(rest.find(" //")) {
        value = &value[..end_of_json + comment];
        quirks.push(Quirk::TrailingComment);
    } else if value.ends_with(JAVA_BLANKS) {
        quirks.push(Quirk::TrailingBlank);
    } else if value.ends_with(char::is_whitespace) {
        quirks.push(Quirk::OddCharacter);
    }
    value = value.trim_end();
    let unquoted = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    if let Some(inner) = unquoted('"').or(unquoted('\'')) {
        value = inner;
        quirks.push(Quirk::Quotes);
    }
    let value = if is_windows_path(value) {
        quirks.push(if continues(value) { Quirk::FalseContinuation } else { Quirk::WindowsPath });
        value.into()
    } else {
        unescape(value)
    };
    Property { line, key: unescape(key), value, quirks }
}

fn unescape(text: &str) -> String {
    let mut plain = String::new();
    let mut rest = text.chars();
    while let Some(c) = rest.next() {
        if c != '\\' {
            plain.push(c);
            continue;
        }
        plain.extend(rest.next().map(|escaped| match escaped {
            't' => '\t',
            'n' => '\n',
            'r' => '\r',
            'f' => '\x0C',
            'u' => {
                let digits: String = rest.by_ref().take(4).collect();
                let code = u32::from_str_radix(&digits, 16).ok();
                code.and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER)
            }
            other => other,
        }));
    }
    plain
}
