//! A broker's registration as a request, in both directions.

use std::collections::BTreeMap;
use std::io::Read;

use flate2::read::ZlibDecoder;
use minimq_model::{
    BrokerIdentity, DataVersion, Name, Permission, QueueMapping, Registration, TopicConfig,
};
use minimq_remoting::code::{reply, request};
use minimq_remoting::{Command, Refusal, json, record};
use serde::{Deserialize, Serialize};

/// A header field of our own, which RocketMQ passes over: the topics that the broker has deleted.
/// `mqadmin` tells the name server itself, but a reset or the console knows only the broker.
pub const REMOVED_TOPICS: &str = "minimqRemovedTopics";

const ACTING_MASTER: &str = "enableActingMaster";
const MAX_INFLATED_BYTES: usize = 32 * 1024 * 1024;
const ZLIB_HEADER: u8 = 0x78;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Body {
    filter_server_list: Vec<String>,
    topic_config_serialize_wrapper: Topics,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Topics {
    data_version: DataVersion,
    topic_config_table: BTreeMap<Name, TopicConfig>,
    #[serde(rename = "topicQueueMappingInfoMap")]
    mappings: Option<BTreeMap<Name, QueueMapping>>,
}

pub fn encode(registration: Registration) -> Command {
    let (mut topics, mut mappings) = (BTreeMap::new(), BTreeMap::new());
    for mut topic in registration.topics {
        let name = topic.topic_name.clone();
        mappings.extend(topic.mapping.take().map(|mapping| (name.clone(), mapping.for_routes())));
        topics.insert(name, topic);
    }
    let body = json::to_vec(&Body {
        filter_server_list: registration.filter_servers,
        topic_config_serialize_wrapper: Topics {
            data_version: registration.data_version,
            topic_config_table: topics,
            mappings: Some(mappings),
        },
    });
    let mut command = identified(request::REGISTER_BROKER, &registration.broker)
        .field("haServerAddr", registration.ha_address)
        .field("compressed", false)
        .field("bodyCrc32", record::crc(&body));
    if let Some(timeout) = registration.heartbeat_timeout {
        command = command.field("heartbeatTimeoutMillis", timeout);
    }
    if let Some(acts) = registration.has_acting_master {
        command = command.field(ACTING_MASTER, acts);
    }
    command.body(body)
}

/// A request that says which broker it is from.
pub fn identified(code: i32, broker: &BrokerIdentity) -> Command {
    Command::new(code)
        .field("clusterName", &broker.cluster)
        .field("brokerName", &broker.name)
        .field("brokerId", broker.id)
        .field("brokerAddr", &broker.address)
}

pub fn identity(command: &Command) -> Result<BrokerIdentity, Refusal> {
    let text = |name| match command.fields.text(name)? {
        "" => Err(Refusal::invalid(format!("{name} is blank"))),
        text => Ok(text),
    };
    let id = command.fields.required("brokerId")?;
    if id < 0 {
        return Err(Refusal::invalid(format!("brokerId must be 0 or more, not {id}")));
    }
    Ok(BrokerIdentity {
        cluster: text("clusterName")?.into(),
        name: text("brokerName")?.into(),
        id,
        address: text("brokerAddr")?.into(),
    })
}

pub fn decode(command: &Command) -> Result<Registration, Refusal> {
    let broker = identity(command)?;
    let crc: u32 = command.fields.optional("bodyCrc32")?.unwrap_or(0);
    if crc != 0 && crc != record::crc(&command.body) {
        return Err(Refusal::new(
            reply::SYSTEM_ERROR,
            "crc32 not match: the body does not match bodyCrc32",
        ));
    }
    let body = if command.body.is_empty() {
        Body::default()
    } else if command.fields.flag("compressed") {
        let malformed = || Refusal::invalid("the compressed registration is malformed");
        unpack(&inflate(&command.body)?).ok_or_else(malformed)?
    } else if command.body.starts_with(&[ZLIB_HEADER]) {
        // A 5.x broker compresses on request but never says so. RocketMQ refuses that too.
        let remark =
            "the body is compressed and the header denies it; set compressedRegister=false";
        return Err(Refusal::new(reply::SYSTEM_ERROR, remark));
    } else {
        command.json()?
    };
    let Topics { data_version, mut topic_config_table, mappings } =
        body.topic_config_serialize_wrapper;
    for (name, mapping) in mappings.into_iter().flatten() {
        topic_config_table.entry(name).and_modify(|topic| topic.mapping = Some(mapping.into()));
    }
    let topics: Vec<_> = topic_config_table.into_values().collect();
    if topics.iter().any(|topic| topic.topic_name.is_empty()) {
        return Err(Refusal::invalid("a topic of the registration has no topicName"));
    }
    let heartbeat_timeout: Option<u32> = command.fields.optional("heartbeatTimeoutMillis")?;
    Ok(Registration {
        broker,
        ha_address: command.fields.get("haServerAddr").unwrap_or_default().into(),
        topics,
        data_version,
        filter_servers: body.filter_server_list,
        heartbeat_timeout: heartbeat_timeout.map(Into::into),
        has_acting_master: command
            .fields
            .get(ACTING_MASTER)
            .map(|_| command.fields.flag(ACTING_MASTER)),
    })
}

fn inflate(compressed: &[u8]) -> Result<Vec<u8>, Refusal> {
    let mut inflated = Vec::new();
    let mut decoder = ZlibDecoder::new(compressed).take(MAX_INFLATED_BYTES as u64 + 1);
    let problem = match decoder.read_to_end(&mut inflated) {
        Ok(..=MAX_INFLATED_BYTES) => return Ok(inflated),
        Ok(_) => format!("it inflates to more than the limit of {MAX_INFLATED_BYTES} bytes"),
        Err(error) => error.to_string(),
    };
    Err(Refusal::invalid(format!("the compressed registration is unreadable: {problem}")))
}

/// The version, a count of topics, each topic, and the filter servers.
fn unpack(mut bytes: &[u8]) -> Option<Body> {
    let data_version = json::from_slice(take_item(&mut bytes)?).ok()?;
    let mut topic_config_table = BTreeMap::new();
    for _ in 0..take_count(&mut bytes)? {
        let topic = unpack_topic(str::from_utf8(take_item(&mut bytes)?).ok()?)?;
        topic_config_table.insert(topic.topic_name.clone(), topic);
    }
    let filter_servers: Option<_> = json::from_slice(take_item(&mut bytes)?).ok()?;
    Some(Body {
        filter_server_list: filter_servers.unwrap_or_default(),
        topic_config_serialize_wrapper: Topics { data_version, topic_config_table, mappings: None },
    })
}

/// Routes need only the first four words. The filter type and the attributes follow them.
fn unpack_topic(text: &str) -> Option<TopicConfig> {
    let mut words = text.split(' ');
    let name = words.next()?;
    let mut number = || words.next()?.parse().ok();
    let (read, write, perm) = (number()?, number()?, Permission(number()?));
    Some(TopicConfig { write_queue_nums: write, perm, ..TopicConfig::new(name, read) })
}

fn take_count(bytes: &mut &[u8]) -> Option<usize> {
    let (count, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    u32::from_be_bytes(*count).try_into().ok()
}

fn take_item<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = take_count(bytes)?;
    bytes.split_off(..len)
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::ZlibEncoder;

    use super::*;

    fn header() -> Command {
        let broker =
            BrokerIdentity { cluster: "c".into(), name: "a".into(), id: 0, address: "h:1".into() };
        identified(request::REGISTER_BROKER, &broker)
    }

    fn compressed(plain: &[u8]) -> Command {
        let mut body = Vec::new();
        ZlibEncoder::new(plain, Compression::fast()).read_to_end(&mut body).unwrap();
        header().field("compressed", true).body(body)
    }

    fn packed() -> Vec<u8> {
        let item = |text: &str| [&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat();
        let topic = item(r#"orders 8 2 4 SINGLE_TAG {"a":"b c"}"#);
        [item(r#"{"counter":7}"#), vec![0, 0, 0, 1], topic, item(r#"["f:1"]"#)].concat()
    }

    #[test]
    fn the_compressed_and_the_plain_form_say_the_same() {
        let registration = decode(&compressed(&packed())).unwrap();
        let topic = TopicConfig::new("orders", 8);
        let topic = TopicConfig { write_queue_nums: 2, perm: Permission::READ, ..topic };
        assert_eq!(registration.topics, [topic]);
        assert_eq!(registration.data_version.counter, 7);
        assert_eq!(registration.filter_servers, ["f:1"]);
        assert_eq!(decode(&encode(registration.clone())), Ok(registration));
    }

    #[test]
    fn a_body_that_is_cut_short_is_refused() {
        let packed = packed();
        for len in 0..packed.len() {
            assert!(decode(&compressed(&packed[..len])).is_err(), "{len} bytes");
        }
    }

    #[test]
    fn undeclared_compression_is_refused_with_the_setting_to_change() {
        let refusal = decode(&header().body(compressed(&packed()).body)).unwrap_err();
        assert!(refusal.remark.contains("compressedRegister"), "{refusal}");
    }

    #[test]
    fn inflation_is_bounded() {
        let refusal = decode(&compressed(&vec![0; MAX_INFLATED_BYTES + 1])).unwrap_err();
        assert!(refusal.remark.contains("more than the limit"), "{refusal}");
    }

    #[test]
    fn a_checksum_other_than_zero_must_match() {
        assert!(decode(&header().field("bodyCrc32", 0).body("{}")).is_ok());
        let refusal = decode(&header().field("bodyCrc32", 1).body("{}")).unwrap_err();
        assert_eq!(refusal.code, reply::SYSTEM_ERROR);
    }
}
