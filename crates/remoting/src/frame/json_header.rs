//! The JSON header, which is every client's default.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::reader::text;
use crate::{Command, Fields, Language, Malformed};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Incoming {
    code: i32,
    language: Option<Language>,
    #[serde(default)]
    version: i32,
    #[serde(default)]
    opaque: i32,
    #[serde(default)]
    flag: i32,
    remark: Option<String>,
    ext_fields: Option<Fields>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Outgoing<'a> {
    code: i32,
    language: &'static str,
    version: i32,
    opaque: i32,
    flag: i32,
    #[serde(skip_serializing_if = "str::is_empty")]
    remark: &'a str,
    ext_fields: &'a Fields,
}

pub fn decode(header: &[u8]) -> Result<Command, Malformed> {
    let header: Incoming = serde_json::from_str(&text(header))
        .map_err(|error| Malformed(format!("the JSON header is malformed: {error}")))?;
    Ok(Command {
        code: header.code,
        language: header.language.unwrap_or_default(),
        version: header.version,
        opaque: header.opaque,
        flag: header.flag,
        remark: header.remark.unwrap_or_default(),
        fields: header.ext_fields.unwrap_or_default(),
        ..Command::default()
    })
}

pub fn encode(command: &Command, output: &mut Vec<u8>) {
    let header = Outgoing {
        code: command.code,
        language: command.language.name(),
        version: command.version,
        opaque: command.opaque,
        flag: command.flag,
        remark: &command.remark,
        ext_fields: &command.fields,
    };
    // Writing strings and numbers to memory cannot fail.
    let _ = serde_json::to_writer(output, &header);
}

/// Every value is written as a string: Go and C++ read nothing else.
impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(FieldsVisitor)
    }
}

impl<'de> Deserialize<'de> for Language {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut language = Self::default();
        Scalar(|name: &str| language = Self::from_name(name)).deserialize(deserializer)?;
        Ok(language)
    }
}

struct FieldsVisitor;

impl<'de> Visitor<'de> for FieldsVisitor {
    type Value = Fields;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of header fields")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Fields, A::Error> {
        let mut fields = Fields::with_capacity(512);
        while map.next_key_seed(Scalar(|name: &str| fields.push_name(name)))?.is_some() {
            if fields.iter().len() == Fields::MAX_COUNT {
                return Err(de::Error::custom(format!("over {} fields", Fields::MAX_COUNT)));
            }
            map.next_value_seed(Scalar(|value: &str| fields.push_value(value)))?;
        }
        Ok(fields)
    }
}

/// Lends a scalar to a function as text, and passes over `null`. C++ leaves some numbers bare.
struct Scalar<F>(F);

impl<'de, F: FnOnce(&str)> DeserializeSeed<'de> for Scalar<F> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<F: FnOnce(&str)> Visitor<'_> for Scalar<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string, a number or a boolean")
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<(), E> {
        self.0(value);
        Ok(())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        self.visit_str(&value.to_string())
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.visit_str(if value { "true" } else { "false" })
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }
}
