//! Frames, the JSON dialect and records: what clients write. `crates/fuzz` tries the rest.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;

use bytes::{BufMut, Bytes};
use minimq_model::{Message, StoredMessage};
use minimq_remoting::json::{self, BareKeys};
use minimq_remoting::{Command, Language, Malformed, frame, record};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::{Deserialize, Serialize};
use serde_json::Value;

fn framed(kind: u8, header: &[u8], body: &[u8]) -> Vec<u8> {
    let mut frame = Vec::new();
    frame.put_u32((4 + header.len() + body.len()) as u32);
    frame.put_u8(kind);
    frame.put_uint(header.len() as u64, 3);
    [&frame, header, body].concat()
}

fn decode(mut bytes: &[u8]) -> Result<Option<Command>, Malformed> {
    frame::decode(&mut bytes)
}

fn binary_header(fields: &[(String, String)]) -> Vec<u8> {
    let mut list = Vec::new();
    for (name, value) in fields {
        list.put_u16(name.len() as u16);
        list.put_slice(name.as_bytes());
        list.put_u32(value.len() as u32);
        list.put_slice(value.as_bytes());
    }
    let mut header = vec![0, 11, 9, 1, 61, 0, 0, 0, 7, 0, 0, 0, 2, 0, 0, 0, 2, b'h', b'i'];
    header.put_u32(list.len() as u32);
    [header, list].concat()
}

fn batch_of(items: &[(i32, Vec<u8>)]) -> Vec<u8> {
    let mut batch = Vec::new();
    for (flag, body) in items {
        batch.put_bytes(0, 12);
        batch.put_i32(*flag);
        batch.put_u32(body.len() as u32);
        batch.put_slice(body);
        batch.put_slice(b"\0\x06TAGS\x01a");
    }
    batch
}

fn stored(message: Message) -> StoredMessage {
    let (queue_id, queue_offset, position, stored_at) = (3, 4, 5, 6);
    StoredMessage { message, queue_id, queue_offset, position, stored_at, released_from: None }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Queue {
    topic: String,
    id: i32,
}

#[test]
fn a_cpp_header_mixes_numbers_and_strings() {
    let header = br#"{"code":10,"extFields":{"AccessKey":"","queueId":2,"gone":null,"flag":-1,
        "properties":"a\u0001b\u0002"},"flag":0,"language":"CPP","opaque":0,"version":63}"#;
    let command = decode(&framed(0, header, b"body")).unwrap().unwrap();
    assert_eq!((command.code, command.language, command.version), (10, Language::Cpp, 63));
    assert_eq!(
        command.fields.iter().collect::<Vec<_>>(),
        [("AccessKey", ""), ("queueId", "2"), ("flag", "-1"), ("properties", "a\x01b\x02")]
    );
    assert_eq!(command.body, "body");
}

#[test]
fn a_bad_frame_is_named() {
    let problem = |bytes: &[u8]| decode(bytes).unwrap_err().to_string();
    assert!(problem(b"GET / HTTP/1.1").contains("the limit is 16777216"));
    assert_eq!(problem(&[0, 0, 0, 0]), "the header length is cut short");
    assert_eq!(problem(&[0, 0, 0, 4, 0, 0, 0, 1]), "the header is cut short");
    assert_eq!(problem(&framed(7, b"{}", b"")), "there is no header type 7");
    assert!(problem(&framed(0, b"{}", b"")).contains("missing field `code`"));

    let crowd = vec![(String::new(), String::new()); 1_001];
    assert!(problem(&framed(1, &binary_header(&crowd), b"")).contains("over 1000 fields"));
    let crowd = format!(r#"{{"code":1,"extFields":{{{}"":0}}}}"#, r#""":0,"#.repeat(1_000));
    assert!(problem(&framed(0, crowd.as_bytes(), b"")).contains("over 1000 fields"));
}

#[test]
fn the_dialect_leaves_keys_bare() {
    let queue = Queue { topic: "t".into(), id: 0 };
    assert_eq!(json::to_vec(&BareKeys::from_iter([(queue, 5)])), br#"{{"topic":"t","id":0}:5}"#);
    assert_eq!(json::to_vec(&BareKeys::from_iter([(0, "a"), (1, "b")])), br#"{0:"a",1:"b"}"#);

    let mixed = br#"{ 0 : "a,1:{", "1":"b", -2:"\\"}"#;
    let expected = BTreeMap::from([(0, "a,1:{".to_owned()), (1, "b".into()), (-2, "\\".into())]);
    assert_eq!(json::from_slice::<BTreeMap<i64, String>>(mixed).unwrap(), expected);
    assert_eq!(json::from_slice::<BareKeys<i64, String>>(mixed).unwrap().0, expected);
}

#[test]
fn nesting_is_bounded() {
    for bracket in ["[", "{", r#"{"a":"#] {
        let error = json::from_slice::<Value>(bracket.repeat(100_000).as_bytes()).unwrap_err();
        assert_eq!(error.to_string(), "it nests over 64 deep");
    }
}

#[test]
fn a_record_is_laid_out_as_clients_read_it() {
    let mut message = Message::new("T", "hi");
    message.properties.set("k", "v");
    let host: SocketAddrV4 = "10.0.0.1:10911".parse().unwrap();
    let hex: String =
        record::encode_all(&[stored(message)], host).iter().map(|b| format!("{b:02x}")).collect();
    let expected = "00000062 daa320a7 58932aac 00000003 00000000 0000000000000004 0000000000000005
        00000000 0000000000000000 7f000001 00000000 0000000000000006 0a000001 00002a9f 00000000
        0000000000000000 00000002 6869 01 54 0004 6b017602";
    assert_eq!(hex, expected.split_whitespace().collect::<String>());
    assert_eq!(record::offset_id(host, 5), "0A00000100002A9F0000000000000005");
}

#[test]
fn lengths_in_a_record_never_turn_negative() {
    let mut message = Message::new("t".repeat(128), "");
    message.properties.set("k", "v");
    message.properties.set("long", "x".repeat(40_000));
    let bytes = record::encode_all(&[stored(message)], "10.0.0.1:1".parse().unwrap());
    assert_eq!(bytes[..8], [0, 0, 0, bytes.len() as u8, 0xDA, 0xA3, 0x20, 0xAB]);
    assert_eq!(bytes[88..90], [0, 128]);
    assert!(bytes.ends_with(b"\0\x04k\x01v\x02"));
}

fn queues() -> impl Strategy<Value = BareKeys<Queue, BareKeys<i64, String>>> {
    let text = r#"[a"\\{}\[\]:, 值\x01]{0,6}"#;
    let queue = (text, any::<i32>()).prop_map(|(topic, id)| Queue { topic, id });
    btree_map(queue, btree_map(any::<i64>(), text, 0..3).prop_map(BareKeys), 0..4)
        .prop_map(BareKeys)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_frame_reads_back_once_it_is_whole(
        (code, opaque) in any::<(i32, i32)>(),
        fields in vec(any::<(String, String)>(), 0..4),
        body in any::<Vec<u8>>(),
    ) {
        let mut command = Command { opaque, ..Command::new(code) }.body(body);
        for (name, value) in fields {
            command.fields.push(&name, value);
        }
        let mut bytes = Vec::new();
        frame::encode(&command, &mut bytes).unwrap();
        for len in 0..bytes.len() {
            prop_assert_eq!(decode(&bytes[..len]), Ok(None));
        }
        bytes.push(42);
        let mut rest = &bytes[..];
        prop_assert_eq!(frame::decode(&mut rest), Ok(Some(command)));
        prop_assert_eq!(rest, [42]);
    }

    #[test]
    fn a_binary_header_gives_its_fields(fields in vec(any::<(String, String)>(), 0..4)) {
        let command = decode(&framed(1, &binary_header(&fields), b"")).unwrap().unwrap();
        prop_assert_eq!((command.code, command.language, command.version), (11, Language::Go, 317));
        prop_assert_eq!((command.opaque, command.is_one_way(), &*command.remark), (7, true, "hi"));
        let expected = fields.iter().map(|(name, value)| (&**name, &**value));
        prop_assert!(command.fields.iter().eq(expected));
    }

    #[test]
    fn the_dialect_reads_back(table in queues()) {
        prop_assert_eq!(json::from_slice(&json::to_vec(&table)).ok(), Some(table));
    }

    #[test]
    fn a_batch_gives_its_messages(items in vec(any::<(i32, Vec<u8>)>(), 1..5)) {
        let batch = batch_of(&items);
        let decoded = record::decode_batch(&Bytes::from(batch.clone())).unwrap();
        prop_assert!(decoded.iter().all(|item| item.properties.get("TAGS") == Some("a")));
        prop_assert!(decoded.iter().map(|item| (item.flag, item.body.to_vec())).eq(items));
        prop_assert!(record::decode_batch(&batch[..batch.len() - 1].to_vec().into()).is_err());
    }
}
