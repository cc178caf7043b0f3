//! How RocketMQ's Java tools read flags and write values, where scripts depend on it.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::Write;

use minimq_model::Millis;
use time::{OffsetDateTime, UtcOffset};

/// Gives a second dash to `-topic` or `-pc`: Commons CLI takes a long flag with only one.
pub fn with_long_flags(command: &clap::Command, arguments: Vec<OsString>) -> Vec<OsString> {
    let spellings = |flag: &clap::Arg| {
        let all = flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default());
        all.map(|name| format!("-{name}")).collect::<Vec<_>>()
    };
    let long: Vec<_> = command.get_arguments().flat_map(spellings).collect();
    let respell = |argument: OsString| match argument.to_str() {
        Some(text) if long.iter().any(|flag| text.split('=').next() == Some(flag)) => {
            format!("-{text}").into()
        }
        _ => argument,
    };
    arguments.into_iter().map(respell).collect()
}

/// Anything but `true` is false.
pub(crate) fn boolean(text: &str) -> Result<bool, std::convert::Infallible> {
    Ok(text.trim().eq_ignore_ascii_case("true"))
}

pub(crate) fn trimmed(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(text.trim().into())
}

pub(crate) fn local(at: Millis) -> OffsetDateTime {
    let utc = OffsetDateTime::from_unix_timestamp(at.div_euclid(1000));
    let utc = utc.unwrap_or(OffsetDateTime::UNIX_EPOCH);
    UtcOffset::local_offset_at(utc)
        .ok()
        .and_then(|offset| utc.checked_to_offset(offset))
        .unwrap_or(utc)
}

/// `2025-01-31 23:59:59`
pub fn local_date(at: Millis) -> String {
    let time = local(at);
    let (hour, minute, second) = time.to_hms();
    format!("{} {hour:02}:{minute:02}:{second:02}", time.date())
}

/// `{a=1, b=2}`
pub(crate) fn map(entries: impl IntoIterator<Item = (impl Display, impl Display)>) -> String {
    let entries: Vec<_> =
        entries.into_iter().map(|(key, value)| format!("{key}={value}")).collect();
    format!("{{{}}}", entries.join(", "))
}

/// Writes to standard output. Scripts end a pipe early with `grep -q`, which is no failure.
pub(crate) fn write(text: std::fmt::Arguments) {
    // Names and remarks come from a server, and must not steer the terminal.
    let text =
        text.to_string().replace(|c: char| c.is_control() && !"\n\t".contains(c), "\u{FFFD}");
    let mut out = std::io::stdout().lock();
    let _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
}

/// `println!` by way of [`write`].
macro_rules! say {
    ($($part:tt)*) => { $crate::java::write(format_args!("{}\n", format_args!($($part)*))) };
}
pub(crate) use say;

/// One line on standard error, where RocketMQ's tools print a stack trace.
pub(crate) fn complain(tool: &str, cause: impl Display) {
    let cause = cause.to_string().replace(char::is_control, " ");
    let _ = writeln!(std::io::stderr(), "{tool}: {cause}");
}
