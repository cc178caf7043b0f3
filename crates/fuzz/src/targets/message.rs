//! What is inside a message, and the filters that look at it.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use flate2::read::{GzEncoder, ZlibEncoder};
use lz4_flex::frame::FrameEncoder;
use minimq_filter::Filter;
use minimq_model::{Compression, Message, Properties, properties as key};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use super::parts;

/// Properties behave like the map that a client makes of them, through a change of one.
pub fn properties(input: &[u8]) {
    let [encoded, name, value] = parts(input);
    let pairs = encoded.split('\u{2}').filter_map(|pair| pair.split_once('\u{1}'));
    let all: Vec<_> = pairs.filter(|(name, _)| !name.is_empty()).collect();
    let mut model: BTreeMap<_, _> = all.iter().copied().filter(|it| !it.1.is_empty()).collect();
    let mut properties = Properties::from_encoded(&*encoded);
    let is_legal = !name.is_empty() && Properties::can_hold(&name) && Properties::can_hold(&value);
    let mut names = vec![key::TAG, key::KEYS, key::UNIQUE_ID, key::TRANSACTION];
    names.extend(key::DELAYS.into_iter().chain(all.iter().map(|(name, _)| *name)));
    names.extend(is_legal.then_some(&*name));
    let compare = |properties: &Properties, model: &BTreeMap<&str, &str>| {
        for properties in [properties, &Properties::from_encoded(properties.encoded())] {
            assert_eq!(properties.iter().collect::<BTreeMap<_, _>>(), *model);
            for name in &names {
                assert_eq!(properties.get(name), model.get(name).copied(), "{name:?}");
                assert_eq!(properties.contains(name), model.contains_key(name), "{name:?}");
            }
        }
    };
    compare(&properties, &model);
    if is_legal && !value.is_empty() {
        properties.set_if_absent(&name, 7);
        model.entry(&name).or_insert("7");
        compare(&properties, &model);
        properties.set(&name, &value);
        model.insert(&name, &value);
        compare(&properties, &model);
        properties.set_all(&[(&name, "8")]);
        model.insert(&name, "8");
        compare(&properties, &model);
    }
    if is_legal {
        properties.remove(&name);
        model.remove(&*name);
        compare(&properties, &model);
    }
}

const FORMATS: [Compression; 4] =
    [Compression::Zlib, Compression::Zlib, Compression::Lz4, Compression::Zstd];

/// `format` is an index of [`FORMATS`], whose second stands for gzip.
fn compress(format: usize, plain: &[u8]) -> Vec<u8> {
    let (mut packed, level) = (Vec::new(), flate2::Compression::fast());
    match format {
        0 => drop(ZlibEncoder::new(plain, level).read_to_end(&mut packed)),
        1 => drop(GzEncoder::new(plain, level).read_to_end(&mut packed)),
        2 => drop(FrameEncoder::new(&mut packed).auto_finish().write_all(plain)),
        _ => packed = compress_to_vec(plain, CompressionLevel::Fastest),
    }
    packed
}

pub fn some_bodies() -> Vec<Vec<u8>> {
    let plain: String = (0..60).map(|number| format!("order {} 订单, ", number * number)).collect();
    (0..4).map(|format| [vec![format as u8], compress(format, plain.as_bytes())].concat()).collect()
}

/// The first byte picks the format. A body is refused or stays within the limit, and any bytes that
/// are compressed read back.
pub fn compressed_body(input: &[u8]) {
    let Some((format, bytes)) = input.split_first() else { return };
    let format = usize::from(format % 4);
    let plain = |body| {
        Message { compression: Some(FORMATS[format]), ..Message::new("t", body) }.plain_body()
    };
    assert!(plain(bytes.to_vec()).unwrap_or_default().len() <= 64 << 20);
    // Compressing is the slow part, and none of ours.
    let sample = &bytes[..bytes.len().min(64)];
    assert_eq!(plain(compress(format, sample)).unwrap(), sample);
}

pub fn tags(input: &[u8]) {
    let [expression, tag] = parts(input);
    let Ok(filter) = Filter::tags(&expression) else {
        return assert!(expression.replace("||", "").is_empty());
    };
    let listed: Vec<_> = expression.split("||").map(|it| it.trim_matches(|c| c <= ' ')).collect();
    for tag in listed.iter().chain([&&*tag]).filter(|tag| Properties::can_hold(tag)) {
        let expected = ["", "*"].contains(&&*expression) || !tag.is_empty() && listed.contains(tag);
        let message = Properties::from_encoded(format!("TAGS\u{1}{tag}"));
        assert_eq!(filter.matches(&message), expected, "{tag:?}");
    }
}

/// The expressions whose verdicts were taken from RocketMQ, each with the message that it was for.
pub fn some_sql() -> Vec<Vec<u8>> {
    let table = include_str!("../../../filter/tests/sql92.txt");
    let mut lines = table.lines().filter(|line| !line.starts_with('#'));
    let message = lines.next().unwrap().replace('=', "\u{1}").replace('|', "\u{2}");
    lines.map(|line| format!("{}\0{message}", line.split_once('\t').unwrap().1).into()).collect()
}

/// A refusal points into the text. A verdict depends only on the properties that the filter says it
/// uses, and is the same behind an operand that changes nothing.
pub fn sql(input: &[u8]) {
    let [expression, encoded] = parts(input);
    let filter = match Filter::sql(&expression) {
        Ok(filter) => filter,
        Err(error) => {
            let error = error.to_string();
            let place: usize = error.split([' ', ':']).nth(7).unwrap().parse().unwrap();
            return assert!((1..=expression.chars().count() + 1).contains(&place), "{error}");
        }
    };
    let (message, mut used) = (Properties::from_encoded(encoded), Properties::default());
    for name in filter.properties_used() {
        message.get(name).inspect(|value| used.set(name, value));
    }
    let verdict = filter.matches(&message);
    assert_eq!(filter.matches(&used), verdict);
    for neutral in ["FALSE OR", "TRUE AND"] {
        let longer = Filter::sql(&format!("{neutral} {expression}")).unwrap();
        assert_eq!(longer.matches(&message), verdict, "{neutral}");
    }
}
