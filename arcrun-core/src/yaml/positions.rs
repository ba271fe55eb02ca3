//! Where each key and scalar stands in a file. Only built when there is something to report.
//!
//! `serde_yaml` tells a position only in an error. A scalar is already consumed when its visitor fails, so failing
//! on each one, and going on, yields all positions in one pass.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use serde::Deserializer;
use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

/// A line and a column in characters, both from 1.
type Position = (usize, usize);

/// The bytes that may be read and written to place a file's values. Aliases and long keys can ask for far more.
const MOST_BYTES: usize = 256 << 20;
const BYTES_PER_VALUE: usize = 128;

#[derive(Default)]
pub(crate) struct Positions {
    /// Every scalar's start, in the order read.
    scalars: Vec<Position>,
    /// By the id of the entry that holds them, which is 0 at the top, and by key.
    entries: HashMap<(usize, String), Entry>,
    /// The starts of the scalars that are numbers.
    numbers: BTreeSet<Position>,
    is_last_a_number: bool,
    holder: usize,
    last_scalar: Option<String>,
    bytes: usize,
}

/// `key` and `value` are indices into `scalars`.
struct Entry {
    id: usize,
    key: Option<usize>,
    value: usize,
}

impl Positions {
    pub fn of(text: &str) -> Self {
        let mut positions = Self::default();
        // What was read before a fault still has its place.
        let _ = positions.deserialize(serde_yaml::Deserializer::from_str(text));
        positions
    }

    /// The start of the key or value at `keys`, or of the nearest key above it, and the start of the next scalar.
    pub fn find(&self, keys: &[&str], wants_key: bool) -> Option<(Position, Option<Position>)> {
        let along = keys
            .iter()
            .scan(0, |holder, key| self.entries.get(&(*holder, key.to_string())).inspect(|entry| *holder = entry.id));
        let (depth, entry) = (1..).zip(along).last()?;
        let index = entry.key.filter(|_| wants_key || depth < keys.len()).unwrap_or(entry.value);
        let start = *self.scalars.get(index).or(self.scalars.last())?;
        Some((start, self.scalars.get(index + 1).copied().filter(|next| *next > start)))
    }

    pub fn numbers(&self) -> &BTreeSet<Position> {
        &self.numbers
    }

    fn descend<T>(&mut self, name: String, key: Option<usize>, read: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, value, id) = (self.holder, self.scalars.len(), self.entries.len() + 1);
        let entry = self.entries.entry((outer, name)).or_insert(Entry { id, key, value });
        (entry.key, entry.value, self.holder) = (key, value, entry.id);
        let read = read(self);
        self.holder = outer;
        read
    }

    fn number<E: de::Error>(&mut self, value: impl ToString) -> Result<Option<String>, E> {
        self.is_last_a_number = true;
        self.scalar(value)
    }

    fn scalar<E: de::Error>(&mut self, value: impl ToString) -> Result<Option<String>, E> {
        self.last_scalar = Some(value.to_string());
        Err(E::custom(""))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Positions {
    /// The text of a scalar.
    type Value = Option<String>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        self.bytes += BYTES_PER_VALUE;
        if self.bytes > MOST_BYTES {
            return Err(de::Error::custom("too many values to place"));
        }
        deserializer.deserialize_any(&mut *self).or_else(|error| {
            let Some(scalar) = self.last_scalar.take() else { return Err(error) };
            let error = error.to_string();
            self.bytes += scalar.len() + error.len();
            let position = position_in(&error).unwrap_or((1, 1));
            self.scalars.push(position);
            self.numbers.extend(std::mem::take(&mut self.is_last_a_number).then_some(position));
            Ok(Some(scalar))
        })
    }
}

fn position_in(error: &str) -> Option<Position> {
    let (line, column) = error.rsplit_once("at line ")?.1.split_once(" column ")?;
    Some((line.parse().ok()?, column.parse().ok()?))
}

impl<'de> Visitor<'de> for &mut Positions {
    type Value = Option<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        self.scalar("null")
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Self::Value, E> {
        self.scalar(value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Self::Value, E> {
        self.number(value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Self::Value, E> {
        self.number(value)
    }

    fn visit_i128<E: de::Error>(self, value: i128) -> Result<Self::Value, E> {
        self.number(value)
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<Self::Value, E> {
        self.number(value)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Self::Value, E> {
        self.number(value)
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Self::Value, E> {
        self.scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let mut index = 0_usize;
        while self.descend(index.to_string(), None, |positions| seq.next_element_seed(positions))?.is_some() {
            index += 1;
        }
        Ok(None)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        while let Some(name) = entries.next_key_seed(&mut *self)? {
            let key = self.scalars.len().checked_sub(1);
            self.descend(name.unwrap_or_default(), key, |positions| entries.next_value_seed(positions))?;
        }
        Ok(None)
    }

    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Self::Value, A::Error> {
        tagged.variant::<String>()?.1.newtype_variant_seed(self)
    }
}
