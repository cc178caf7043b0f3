//! Frames, headers, the JSON dialect, batches and registrations.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;

use bytes::{BufMut, Bytes};
use flate2::Compression;
use flate2::read::ZlibEncoder;
use minimq_model::Properties;
use minimq_namesrv::NameServer;
use minimq_remoting::code::request;
use minimq_remoting::json::{self, BareKeys};
use minimq_remoting::{Command, Fields, Language, frame, record};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::lines;
use crate::wire::{Remoting, block_on};

const JSON: u8 = 0;
const BINARY: u8 = 1;

fn framed(kind: u8, header: &[u8]) -> Vec<u8> {
    let mut frame = Vec::new();
    frame.put_u32(header.len() as u32 + 8);
    frame.put_u8(kind);
    frame.put_uint(header.len() as u64, 3);
    [&frame, header, b"body"].concat()
}

fn decode_header(kind: u8, header: &[u8]) -> Option<Command> {
    let command = frame::decode(&mut &framed(kind, header)[..]).ok()?.expect("a whole frame");
    assert_eq!(command.body, b"body"[..]);
    Some(command)
}

/// Bytes that follow their length, which takes `width` bytes.
fn take<'a>(input: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let len = input.split_off(..width)?.iter().fold(0, |len, byte| len << 8 | usize::from(*byte));
    input.split_off(..len)
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

pub fn some_frames() -> Vec<Vec<u8>> {
    let binary = framed(BINARY, &lines("binary_header")[0]);
    lines("json_header").iter().map(|it| [framed(JSON, it), binary.clone()].concat()).collect()
}

/// A frame takes exactly the bytes that it says, and only once they are all there.
pub fn frames(mut input: &[u8]) {
    loop {
        let (before, mut after) = (input, input);
        let expected = take(&mut after, 4);
        match frame::decode(&mut input) {
            Ok(Some(command)) => {
                assert!(expected.unwrap().ends_with(&command.body) && input == after);
                let mut cut_short = &before[..before.len() - after.len() - 1];
                assert_eq!(frame::decode(&mut cut_short), Ok(None));
                assert_reads_back(&command);
            }
            Ok(None) => return assert!(expected.is_none() && input == before),
            Err(_) => return assert!(expected.is_some() || before[0] > 0 || before[1] == 0xff),
        }
    }
}

fn assert_reads_back(command: &Command) {
    let mut bytes = Vec::new();
    frame::encode(command, &mut bytes).unwrap();
    assert_eq!(frame::decode(&mut &bytes[..]).unwrap().as_ref(), Some(command));
    let header = &bytes[8..bytes.len() - command.body.len()];
    assert_eq!(by_serde(header).map(|it| it.body(command.body.clone())).as_ref(), Some(command));
}

/// The members of a JSON object as they are spelt, in order, repeated ones included.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de str)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = map.next_entry::<_, &RawValue>()? {
            members.push((key, value.get()));
        }
        Ok(members)
    }
}

/// A JSON header, with all of its syntax left to serde_json.
fn by_serde(header: &[u8]) -> Option<Command> {
    fn members(json: &str) -> Option<Vec<(String, &str)>> {
        let mut reader = serde_json::Deserializer::from_str(json);
        let members = reader.deserialize_map(Members).ok()?;
        reader.end().ok().map(|()| members)
    }
    let scalar = |json: &str| match json.as_bytes()[0] {
        b'"' => serde_json::from_str::<String>(json).ok(),
        b'[' | b'{' => None,
        _ => Some(json.to_owned()),
    };
    let (mut command, mut code) = (Command::default(), None);
    for (key, value) in members(&text(header))? {
        match &*key {
            "code" => code = Some(value.parse().ok()?),
            "version" => command.version = value.parse().ok()?,
            "opaque" => command.opaque = value.parse().ok()?,
            "flag" => command.flag = value.parse().ok()?,
            _ if value == "null" => {}
            "language" => command.language = Language::from_name(&scalar(value)?),
            "remark" => command.remark = scalar(value)?,
            "extFields" => {
                command.fields = Fields::default();
                for (name, value) in members(value)?.into_iter().filter(|it| it.1 != "null") {
                    command.fields.push(&name, scalar(value)?);
                }
            }
            _ if value.starts_with('"') => drop(scalar(value)?),
            _ => {}
        }
    }
    Some(Command { code: code?, ..command })
}

/// Accepted if and only if serde_json accepts it, and with the same meaning.
pub fn json_header(input: &[u8]) {
    let ours = decode_header(JSON, input).inspect(assert_reads_back);
    assert_eq!(ours, by_serde(input).map(|command| command.body("body")));
    if let Some(Command { fields, .. }) = ours {
        let model: BTreeMap<_, _> = fields.iter().collect();
        for name in model.keys().chain(&["", "a", "ab"]) {
            assert_eq!(fields.get(name), model.get(name).copied());
        }
    }
}

pub fn binary_header(input: &[u8]) {
    let model = |mut rest: &[u8]| {
        let fixed = rest.split_off(..13)?;
        let remark = text(take(&mut rest, 4)?);
        let (mut list, mut fields) = (take(&mut rest, 4)?, Vec::new());
        while !list.is_empty() {
            fields.push((text(take(&mut list, 2)?), text(take(&mut list, 4)?)));
        }
        Some(([&fixed[..2], &fixed[3..]].concat(), remark, fields))
    };
    let ours = decode_header(BINARY, input).inspect(assert_reads_back).map(|it| {
        let mut fixed = Vec::new();
        [it.code, it.version].iter().for_each(|it| fixed.put_i16((*it).try_into().unwrap()));
        [it.opaque, it.flag].iter().for_each(|it| fixed.put_i32(*it));
        let fields = it.fields.iter().map(|(name, value)| (name.into(), value.into())).collect();
        (fixed, it.remark.clone(), fields)
    });
    assert_eq!(ours, model(input));
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Queue {
    topic: String,
    id: i32,
}

/// Standard JSON keeps its meaning, and a table with bare keys reads back as it is written.
pub fn json_dialect(input: &[u8]) {
    match (json::from_slice::<Value>(input), serde_json::from_slice::<Value>(input)) {
        (Ok(ours), Ok(standard)) => assert_eq!(ours, standard),
        (Err(error), Ok(_)) => assert_eq!(error.to_string(), "it nests over 64 deep"),
        (_, Err(_)) => {}
    }
    if let Ok(table) = json::from_slice::<BareKeys<Queue, BareKeys<i64, String>>>(input) {
        assert_eq!(json::from_slice(&json::to_vec(&table)).ok(), Some(table));
    }
}

pub fn batch(input: &[u8]) {
    let model = |mut rest: &[u8]| {
        let mut items = Vec::new();
        while !rest.is_empty() {
            let flag = i32::from_be_bytes(*rest.split_off(..16)?.last_chunk()?);
            let body = Bytes::copy_from_slice(take(&mut rest, 4)?);
            let properties = Properties::from_encoded(text(take(&mut rest, 2)?));
            items.push(record::BatchItem { flag, body, properties });
        }
        Some(items)
    };
    assert_eq!(record::decode_batch(&Bytes::copy_from_slice(input)).ok(), model(input));
}

/// A broker is listed if and only if its registration was accepted, and all its routes can be read.
/// What does not start like JSON is compressed on the way, which also gets it past zlib's checksum.
pub fn registration(input: &[u8]) {
    let (is_compressed, mut body) = (!input.starts_with(b"{"), input.to_vec());
    if is_compressed {
        body.clear();
        ZlibEncoder::new(input, Compression::none()).read_to_end(&mut body).unwrap();
    }
    let registration = Command::new(request::REGISTER_BROKER)
        .field("clusterName", "c")
        .field("brokerName", "outsider")
        .field("brokerId", 0)
        .field("brokerAddr", "127.0.0.1:1")
        .field("compressed", is_compressed)
        .field("bodyCrc32", record::crc(&body))
        .body(body);
    let (near, far) = tokio::io::duplex(1 << 16);
    let ask = async {
        let mut client = Remoting::new(near);
        let mut call = async |request| {
            let reply = client.call(request).await.unwrap();
            assert!(!reply.remark.contains("ran into a bug"), "{reply:?}");
            (reply.code, json::from_slice::<Value>(&reply.body).unwrap_or_default())
        };
        let (code, _) = call(registration).await;
        let (_, cluster) = call(Command::new(request::GET_BROKER_CLUSTER_INFO)).await;
        assert_eq!(cluster["brokerAddrTable"]["outsider"].is_object(), code == 0);
        let (_, all) = call(Command::new(request::GET_ALL_TOPIC_LIST_FROM_NAMESERVER)).await;
        for topic in all["topicList"].as_array().unwrap() {
            let lookup = Command::new(request::GET_ROUTEINFO_BY_TOPIC);
            let (_, route) = call(lookup.field("topic", topic.as_str().unwrap())).await;
            assert_eq!(route["queueDatas"][0]["brokerName"], "outsider", "{topic}");
        }
    };
    let (server, address) = (NameServer::default(), ([127, 0, 0, 1], 1).into());
    block_on(async { tokio::join!(ask, server.serve(far, address, address, &())) });
}
