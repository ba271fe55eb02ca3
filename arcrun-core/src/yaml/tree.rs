//! Builds a JSON value from YAML events: merges keys, counts expanded bytes, and refuses what JSON cannot hold.

use std::fmt;

use serde::Deserializer;
use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};
use serde_json::{Map, Value};

use super::{Findings, Place};
use crate::base::{json, limits};

pub(super) struct Builder<'a> {
    findings: &'a mut Findings,
    here: Place,
    /// Counted while reading, because a small file of aliases can expand to gigabytes.
    bytes: usize,
}

impl<'a> Builder<'a> {
    pub fn new(findings: &'a mut Findings) -> Self {
        Self { findings, here: Place::default(), bytes: 0 }
    }

    pub fn overflowed(&self) -> bool {
        self.bytes > limits::WORKFLOW_BYTES
    }

    fn count<E: de::Error>(&mut self, bytes: usize) -> Result<(), E> {
        self.bytes += bytes;
        if self.overflowed() { Err(E::custom("too large")) } else { Ok(()) }
    }

    fn refuse(&mut self, message: impl Into<String>, fix: &str) {
        self.findings.error("invalid_value", self.here.clone(), message, fix);
    }

    /// Adds what `<<` brought, under the keys that the mapping does not set itself.
    fn merge(&mut self, map: &mut Map<String, Value>, merged: Value) {
        match merged {
            Value::Object(other) => other.into_iter().for_each(|(key, value)| _ = map.entry(key).or_insert(value)),
            Value::Array(others) => others.into_iter().for_each(|other| self.merge(map, other)),
            _ => self.refuse("`<<` merges mappings only", "write `<<: *anchor`, where the anchor is on a mapping"),
        }
    }
}

/// The least that a value takes to write, beside its separator, its text and its members.
fn own_bytes(value: &Value) -> usize {
    match value {
        Value::Null | Value::String(_) => 0,
        Value::Bool(_) => "true".len(),
        Value::Number(number) => {
            1 + number.as_i128().and_then(|whole| whole.abs().checked_ilog10()).unwrap_or(0) as usize
        }
        Value::Array(_) | Value::Object(_) => 1,
    }
}

impl<'de> DeserializeSeed<'de> for &mut Builder<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.count(1)?;
        let value = deserializer.deserialize_any(&mut *self)?;
        self.count(own_bytes(&value)).map(|()| value)
    }
}

impl<'de> Visitor<'de> for &mut Builder<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i128<E: de::Error>(self, value: i128) -> Result<Value, E> {
        self.visit_f64(value as f64)
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<Value, E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        if !value.is_finite() {
            self.refuse(format!("JSON has no number {value}"), "write a finite number, or quote it");
        }
        Ok(value.into())
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Value, E> {
        self.count(value.len()).map(|()| value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let (mut items, list) = (Vec::new(), self.here.clone());
        loop {
            self.here = list.join(items.len());
            let item = seq.next_element_seed(&mut *self)?;
            self.here = list.clone();
            match item {
                Some(item) => items.push(item),
                None => return Ok(items.into()),
            }
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let (mut map, mapping) = (Map::new(), self.here.clone());
        let mut own_keys = std::collections::HashSet::new();
        while let Some(key) = entries.next_key_seed(&mut *self)? {
            if key.is_object() || key.is_array() {
                entries.next_value_seed(&mut *self)?;
                super::report_unquoted_template(self.findings, mapping);
                // A valid template in its place keeps later checks from reporting the same slip again.
                return Ok("{{input}}".into());
            }
            let key = json::as_text(&key).into_owned();
            self.here = mapping.join(&key);
            let value = entries.next_value_seed(&mut *self)?;
            if key == "<<" {
                self.merge(&mut map, value);
            } else if own_keys.insert(key.clone()) {
                map.insert(key, value);
            } else {
                let message = format!("the key `{key}` is written twice");
                self.findings.error("duplicate_key", self.here.clone().key(), message, "keep one, or join the two");
            }
            self.here = mapping.clone();
        }
        Ok(map.into())
    }

    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Value, A::Error> {
        let (tag, content) = tagged.variant::<String>()?;
        self.refuse(format!("the YAML tag `!{tag}` has no meaning here"), "quote a value that starts with `!`");
        content.newtype_variant_seed(self)
    }
}
