//! Rewrites JSON text in its compact form, without building a tree.
//!
//! The text is the very one that a `serde_json::Value` would write, since fingerprints are made of it. Only an
//! integer past 64 bits differs: it keeps its digits.

use std::collections::HashMap;
use std::fmt;

use serde::Serialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::{integers, scan, write};

/// It recurses as deep as the source nests.
pub(super) fn compact(source: &[u8]) -> serde_json::Result<Vec<u8>> {
    let (mut text, mut reader) = (Vec::new(), serde_json::Deserializer::from_slice(source));
    reader.disable_recursion_limit();
    let mut numbers = scan::numbers(if integers::may_have_long(source) { source } else { &[] });
    Compact(&mut text, &mut numbers).deserialize(&mut reader)?;
    reader.end().map(|()| text)
}

/// Appends to the text. The parser hands over a long integer rounded, so the numbers of the source are read alongside.
struct Compact<'a, 's>(&'a mut Vec<u8>, &'a mut dyn Iterator<Item = &'s [u8]>);

impl Compact<'_, '_> {
    fn scalar<E>(self, value: impl Serialize) -> Result<(), E> {
        write(self.0, &value);
        Ok(())
    }

    fn number<E>(self, value: impl Serialize) -> Result<(), E> {
        match self.1.next().filter(|written| integers::is_long(written)) {
            Some(digits) => self.0.extend_from_slice(digits),
            None => write(self.0, &value),
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Compact<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Compact<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.scalar(())
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        self.number(value)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        self.number(value)
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<(), E> {
        self.number(value)
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.0.push(b'[');
        while items.next_element_seed(Compact(self.0, self.1))?.is_some() {
            self.0.push(b',');
        }
        close(self.0, b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let (start, text, mut keys) = (self.0.len(), self.0, smallvec::SmallVec::<[_; 8]>::new());
        text.push(b'{');
        while let (key_start, Some(())) = (text.len(), members.next_key_seed(Compact(text, self.1))?) {
            keys.push(key_start..text.len());
            text.push(b':');
            members.next_value_seed(Compact(text, self.1))?;
            text.push(b',');
        }
        close(text, b'}');
        keys.sort_unstable_by_key(|key| &text[key.clone()]);
        if keys.windows(2).any(|pair| text[pair[0].clone()] == text[pair[1].clone()]) {
            let mapping = text.split_off(start);
            write_without_repeats(text, &mapping);
        }
        Ok(())
    }
}

/// Ends a list or a mapping whose members are each followed by a comma.
pub(crate) fn close(text: &mut Vec<u8>, bracket: u8) {
    text.pop_if(|last| *last == b',');
    text.push(bracket);
}

/// A key that repeats keeps its first place and its last value.
pub(super) fn write_without_repeats(text: &mut Vec<u8>, mapping: &[u8]) {
    let members = || scan::members(mapping).map(|(key, value)| (&mapping[key], &mapping[value]));
    let mut last: HashMap<_, _> = members().collect();
    text.push(b'{');
    for (key, value) in members().filter_map(|(key, _)| last.remove_entry(key)) {
        [key, b":", value, b","].into_iter().for_each(|part| text.extend_from_slice(part));
    }
    close(text, b'}');
}
