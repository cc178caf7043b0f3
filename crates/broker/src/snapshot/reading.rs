//! Reading one broker of a snapshot, whose queues and messages are passed on as they come.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, StringDeserializer};
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{BrokerImage, SavedMessage, SavedQueue};

/// A `false` ends the reading with an error.
pub(crate) trait Receiver {
    fn queue(&mut self, queue: SavedQueue) -> bool;
    fn message(&mut self, message: SavedMessage) -> bool;
}

pub(crate) fn read<'de, D: Deserializer<'de>>(
    input: D,
    receiver: &mut dyn Receiver,
) -> Result<BrokerImage, D::Error> {
    input.deserialize_map(Image(receiver))
}

struct Image<'a>(&'a mut dyn Receiver);

impl<'de> Visitor<'de> for Image<'_> {
    type Value = BrokerImage;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a broker")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<BrokerImage, A::Error> {
        let rest = Rest { fields, receiver: self.0, lists: &["queues", "messages"] };
        BrokerImage::deserialize(MapAccessDeserializer::new(rest))
    }
}

/// The fields of a broker, without the lists that go to the receiver.
struct Rest<'a, A> {
    fields: A,
    receiver: &'a mut dyn Receiver,
    /// Those that are still to come, in this order.
    lists: &'static [&'static str],
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Rest<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.fields.next_key::<String>()? {
            match (&*key, self.lists.first().copied()) {
                ("queues", Some("queues")) => self
                    .fields
                    .next_value_seed(Each(|queue| self.receiver.queue(queue), PhantomData))?,
                ("messages", Some("messages")) => self
                    .fields
                    .next_value_seed(Each(|message| self.receiver.message(message), PhantomData))?,
                ("queues" | "messages", _) => {
                    return Err(Error::custom("`queues` must come once, and then `messages`"));
                }
                _ => return seed.deserialize(StringDeserializer::new(key)).map(Some),
            }
            self.lists = &self.lists[1..];
        }
        self.lists.first().map_or(Ok(None), |list| Err(Error::missing_field(list)))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.fields.next_value_seed(seed)
    }
}

struct Each<F, T>(F, PhantomData<T>);

impl<'de, T: Deserialize<'de>, F: FnMut(T) -> bool> DeserializeSeed<'de> for Each<F, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_seq(self)
    }
}

impl<'de, T: Deserialize<'de>, F: FnMut(T) -> bool> Visitor<'de> for Each<F, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            if !(self.0)(item) {
                return Err(Error::custom("it is refused"));
            }
        }
        Ok(())
    }
}
