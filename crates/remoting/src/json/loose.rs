//! The liberties that RocketMQ's JSON reader allows, and that clients in loosely typed languages
//! take: a number for a text, a text for a number or a switch, `{}` for an empty list, one object
//! for a list of them, and `null` for what could have been left out.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;
use serde_json::{Error, Value};

pub struct Loose(pub Value);

impl Loose {
    /// What a text spells, if that is a number or a switch.
    fn unquoted(self) -> Value {
        let spelt = self.0.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        spelt.filter(|value| value.is_number() || value.is_boolean()).unwrap_or(self.0)
    }
}

impl IntoDeserializer<'_, Error> for Loose {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.unquoted().$method(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Loose {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Array(items) => {
                SeqDeserializer::new(items.into_iter().map(Self)).deserialize_any(visitor)
            }
            Value::Object(fields) => {
                let given = fields.into_iter().filter(|(_, value)| !value.is_null());
                let pairs = given.map(|(key, value)| (Self(key.into()), Self(value)));
                MapDeserializer::new(pairs).deserialize_any(visitor)
            }
            scalar => scalar.deserialize_any(visitor),
        }
    }

    numbers!(deserialize_i32 deserialize_i64 deserialize_u32 deserialize_u64 deserialize_f64);

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.unquoted() {
            Value::Number(number) if !number.is_f64() => {
                visitor.visit_bool(number.as_i64() == Some(1))
            }
            other => other.deserialize_bool(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Number(_) | Value::Bool(_) => visitor.visit_string(self.0.to_string()),
            other => other.deserialize_str(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let list = match self.0 {
            Value::Object(fields) if fields.is_empty() => Value::Array(Vec::new()),
            Value::Object(_) => Value::Array(vec![self.0]),
            other => other,
        };
        Self(list).deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.0.deserialize_enum(name, variants, visitor)
    }

    forward_to_deserialize_any! {
        i8 i16 u8 u16 f32 char bytes byte_buf unit unit_struct newtype_struct tuple tuple_struct
        map struct identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use crate::json::from_slice;

    #[derive(Debug, Default, PartialEq, Deserialize)]
    #[serde(default)]
    struct Body {
        id: String,
        count: u32,
        on: bool,
        parts: Vec<Body>,
    }

    #[test]
    fn loosely_typed_values_mean_what_strict_ones_do() {
        let strict = br#"{"id":"7","count":3,"on":true,"parts":[{"parts":[]}]}"#;
        let loose = br#"{"id":7,"count":"3","on":"true","parts":{"id":null,"parts":{}}}"#;
        assert_eq!(from_slice::<Body>(loose).unwrap(), from_slice::<Body>(strict).unwrap());
        let error = from_slice::<Body>(br#"{"count":"three"}"#).unwrap_err();
        assert!(error.to_string().contains("three"), "{error}");
    }
}
