//! Reading a snapshot's JSON, each of whose brokers goes to the one in its place.

use std::fmt;

use minimq_broker::{BrokerImage, Loading};
use minimq_model::Name;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Default)]
pub(super) struct Arrivals<'a> {
    pub loadings: Vec<Loading<'a>>,
    pub images: Vec<BrokerImage>,
    /// Also of the brokers that this cluster has no place for.
    pub names: Vec<Name>,
    pub refusal: Option<minimq_broker::Error>,
}

#[derive(Deserialize)]
struct Surplus {
    name: Name,
}

/// Takes the whole snapshot as a map, and the value of its `brokers` as a list.
impl<'de> Visitor<'de> for &mut Arrivals<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a snapshot with a list of brokers")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            match &*key {
                "brokers" => fields.next_value_seed(List(self))?,
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut brokers: A) -> Result<(), A::Error> {
        while brokers.next_element_seed(Next(self))?.is_some() {}
        Ok(())
    }
}

struct List<'a, 'b>(&'a mut Arrivals<'b>);

impl<'de> DeserializeSeed<'de> for List<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_seq(self.0)
    }
}

struct Next<'a, 'b>(&'a mut Arrivals<'b>);

impl<'de> DeserializeSeed<'de> for Next<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        let Arrivals { loadings, images, names, refusal } = self.0;
        let Some(loading) = loadings.get_mut(images.len()) else {
            return Surplus::deserialize(input).map(|broker| names.push(broker.name));
        };
        let image = loading.read(input)?.map_err(|error| Error::custom(refusal.insert(error)))?;
        names.push(image.name.clone());
        images.push(image);
        Ok(())
    }
}
