//! Gives compact JSON text to any serializer, without building a tree.

use serde::ser::{Error, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::integers;
use super::scan::{self, Kind};

pub(super) struct View<'a> {
    pub text: &'a [u8],
    pub sorts_keys: bool,
}

impl Serialize for View<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (text, inner) = (self.text, |range| Self { text: &self.text[range], ..*self });
        let members = || scan::members(text).map(|(key, value)| (scan::string(&text[key]), inner(value)));
        match scan::kind(text) {
            Kind::List => serializer.collect_seq(scan::parts(text).map(inner)),
            Kind::Mapping if self.sorts_keys => {
                let mut members: Vec<_> = members().collect();
                members.sort_unstable_by(|(left, _), (right, _)| left.cmp(right));
                serializer.collect_map(members)
            }
            Kind::Mapping => serializer.collect_map(members()),
            Kind::Text => serializer.serialize_str(&scan::string(text)),
            Kind::Null => serializer.serialize_unit(),
            Kind::Number if integers::is_long(text) => {
                serde_json::from_slice::<&RawValue>(text).map_err(S::Error::custom)?.serialize(serializer)
            }
            Kind::Boolean | Kind::Number => {
                serde_json::from_slice::<Value>(text).map_err(S::Error::custom)?.serialize(serializer)
            }
        }
    }
}
