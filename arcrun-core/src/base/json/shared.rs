//! [`Json`]: an immutable value whose clones and parts all share one text.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::compact::{self, compact};
use super::index::{self, Index};
use super::scan::{self, Kind};
use super::view::View;
use super::{integers, tree};
use crate::base::limits;

/// A JSON value as compact text. It is parsed only as far as it is read, and is cheap to clone.
#[derive(Clone)]
pub struct Json {
    text: Bytes,
    /// For a large list or mapping. It is made at the first look inside.
    index: Option<Arc<OnceLock<Index<Json>>>>,
}

impl Json {
    /// Of plain data, whose keys are all strings.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Self {
        Self::written(super::to_bytes(value))
    }

    /// Reads text from outside, which may nest 128 deep. The error names the place, or the limit.
    pub fn parse(text: &str) -> Result<Self, String> {
        super::check_depth(text)?;
        compact(text.as_bytes()).map(Self::written).map_err(|error| error.to_string())
    }

    /// A list of these items.
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let mut text = vec![b'['];
        for item in items {
            text.extend_from_slice(&item.text);
            text.push(b',');
        }
        compact::close(&mut text, b']');
        Self::written(text)
    }

    /// A list of these items, in which each list is replaced by its own items.
    pub fn flattened(items: impl IntoIterator<Item = Self>) -> Self {
        let spliced = |item: Self| match item.kind() {
            // No value by itself, but just what goes between the brackets.
            Kind::List => {
                (item.text.len() > 2).then(|| Self { text: item.text.slice(1..item.text.len() - 1), index: None })
            }
            _ => Some(item),
        };
        Self::list(items.into_iter().filter_map(spliced))
    }

    /// A mapping of these members, whose keys must differ.
    pub fn mapping(members: impl IntoIterator<Item = (impl AsRef<str>, Self)>) -> Self {
        let mut text = Vec::with_capacity(64);
        text.push(b'{');
        for (key, value) in members {
            super::write(&mut text, key.as_ref());
            text.reserve(value.text.len() + 2);
            [b":", &*value.text, b","].into_iter().for_each(|part| text.extend_from_slice(part));
        }
        compact::close(&mut text, b'}');
        Self::written(text)
    }

    /// Like [`Json::mapping`], where a key that repeats keeps its first place and its last value.
    pub fn merged(members: impl IntoIterator<Item = (impl AsRef<str>, Self)>) -> Self {
        let repeating = Self::mapping(members);
        let mut text = Vec::with_capacity(repeating.text.len());
        compact::write_without_repeats(&mut text, &repeating.text);
        Self::written(text)
    }

    /// The same mapping, with this value for a key.
    #[must_use]
    pub fn with(&self, key: &str, value: Self) -> Self {
        let added = self.get(key).is_none().then(|| (key.into(), value.clone()));
        let replace = |(name, old)| if name == key { (name, value.clone()) } else { (name, old) };
        Self::mapping(self.members().map(replace).chain(added))
    }

    /// `text` must be compact JSON that the engine wrote.
    pub(crate) fn stored(text: Bytes) -> Self {
        let is_large = (index::FROM_BYTES..u32::MAX as usize).contains(&text.len());
        Self { index: (is_large && matches!(scan::kind(&text), Kind::List | Kind::Mapping)).then(Arc::default), text }
    }

    /// Like [`Json::stored`]. It keeps the exact size, since a loop may hold a million of these.
    pub(crate) fn written(text: Vec<u8>) -> Self {
        Self::stored(text.into_boxed_slice().into())
    }

    /// Refuses a value that is too large, or nests too deep.
    pub fn within_limits(self) -> Result<Self, String> {
        self.limited(0)
    }

    /// Refuses a value past a limit. The first `wrappers` levels are the engine's own.
    pub(crate) fn limited(self, wrappers: usize) -> Result<Self, String> {
        let most_levels = limits::NESTING + wrappers;
        if self.text.len() > limits::VALUE_BYTES {
            Err(super::too_large())
        } else if self.text.len() > most_levels && scan::depth(&self.text) > most_levels {
            Err(super::too_deep())
        } else {
            Ok(self)
        }
    }

    /// Stands for a value that a preview did not compute, or that a snapshot left out. It is never stored.
    pub(crate) fn unknown() -> Self {
        Self::stored(Bytes::new())
    }

    pub(crate) fn is_unknown(&self) -> bool {
        self.text.is_empty()
    }

    /// Its JSON text.
    pub fn text(&self) -> &Bytes {
        &self.text
    }

    /// Its type.
    pub fn kind(&self) -> Kind {
        scan::kind(&self.text)
    }

    /// Whether it is `null`.
    pub fn is_null(&self) -> bool {
        self.kind() == Kind::Null
    }

    /// The boolean that it is, if it is one.
    pub fn as_bool(&self) -> Option<bool> {
        (self.kind() == Kind::Boolean).then(|| self.text.starts_with(b"t"))
    }

    /// The text that it is, if it is text.
    pub fn as_str(&self) -> Option<Cow<'_, str>> {
        (self.kind() == Kind::Text).then(|| scan::string(&self.text))
    }

    /// As it reads inside text: a string as it is, anything else as compact JSON.
    pub fn as_text(&self) -> Cow<'_, str> {
        self.as_str().unwrap_or_else(|| str::from_utf8(&self.text).unwrap_or_default().into())
    }

    /// The value of a key, if it is a mapping that has the key.
    pub fn get(&self, key: &str) -> Option<Self> {
        match self.index().filter(|_| self.kind() == Kind::Mapping) {
            Some(index) => index.part(index.position_of(&self.text, &super::to_bytes(key))?, |range| self.part(range)),
            None => self
                .member_ranges()
                .find(|(name, _)| scan::string(&self.text[name.clone()]) == key)
                .map(|(_, value)| self.part(value)),
        }
    }

    /// Like [`Json::get`], with `null` for what is not there.
    pub fn get_or_null(&self, key: &str) -> Self {
        self.get(key).unwrap_or_default()
    }

    /// An item, if it is a list that long.
    pub fn item(&self, position: usize) -> Option<Self> {
        match self.index().filter(|_| self.kind() == Kind::List) {
            Some(index) => index.part(position, |range| self.part(range)),
            None => self.item_ranges().nth(position).map(|range| self.part(range)),
        }
    }

    /// How many items it has, if it is a list.
    pub fn item_count(&self) -> Option<usize> {
        (self.kind() == Kind::List).then(|| self.index().map_or_else(|| self.item_ranges().count(), Index::len))
    }

    /// The items of a list, and nothing for any other value.
    pub fn items(&self) -> impl Iterator<Item = Self> {
        self.item_ranges().map(|range| self.part(range))
    }

    /// The keys and values of a mapping, and nothing for any other value.
    pub fn members(&self) -> impl Iterator<Item = (Cow<'_, str>, Self)> {
        self.member_ranges().map(|(key, value)| (scan::string(&self.text[key]), self.part(value)))
    }

    /// The keys of a mapping, at a cost that large values do not raise.
    pub(crate) fn keys(&self) -> impl Iterator<Item = String> {
        let index = self.index().filter(|_| self.kind() == Kind::Mapping);
        let indexed = (0..).step_by(2).map_while(move |position| index?.part(position, |range| self.part(range)));
        let scanned = index.is_none().then(|| self.members().map(|(key, _)| key.into_owned()));
        indexed.map(|key| key.as_text().into_owned()).chain(scanned.into_iter().flatten())
    }

    /// The whole tree, in which an integer past 64 bits is rounded. See [`Json::parsed_size`] first, for a value that may be large.
    pub fn to_value(&self) -> Value {
        tree::build(&self.text)
    }

    /// About how many bytes [`Json::to_value`] takes.
    pub fn parsed_size(&self) -> usize {
        scan::parsed_size(&self.text)
    }

    /// Serializes with the keys of each mapping in order, so that equal values give equal text.
    pub fn sorted(&self) -> impl Serialize {
        View { text: &self.text, sorts_keys: true }
    }

    /// Replaces each text, key or number for which `replace` gives a text.
    pub(crate) fn replace_scalars(&self, replace: impl Fn(Kind, &str) -> Option<String>) -> Self {
        let (mut replaced, mut copied, mut scalar_end) = (Vec::new(), 0, 0);
        for (start, byte) in scan::tokens(&self.text, 0) {
            let kind = scan::kind(&[byte]);
            if start < scalar_end || !matches!(kind, Kind::Text | Kind::Number) {
                continue;
            }
            scalar_end = scan::value_end(&self.text, start);
            if let Some(text) = replace(kind, &self.part(start..scalar_end).as_text()) {
                replaced.extend_from_slice(&self.text[copied..start]);
                super::write(&mut replaced, &text);
                copied = scalar_end;
            }
        }
        if copied == 0 {
            return self.clone();
        }
        replaced.extend_from_slice(&self.text[copied..]);
        // Two keys may have become one.
        Self::written(compact(&replaced).unwrap_or(replaced))
    }

    fn is_long_integer(&self) -> bool {
        self.kind() == Kind::Number && integers::is_long(&self.text)
    }

    fn index(&self) -> Option<&Index<Self>> {
        Some(self.index.as_ref()?.get_or_init(|| Index::of(&self.text, |range| self.part(range))))
    }

    fn part(&self, range: Range<usize>) -> Self {
        Self::stored(self.text.slice(range))
    }

    fn text_if(&self, kind: Kind) -> &[u8] {
        if self.kind() == kind { &self.text } else { &[] }
    }

    fn item_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        scan::parts(self.text_if(Kind::List))
    }

    fn member_ranges(&self) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        scan::members(self.text_if(Kind::Mapping))
    }
}

impl Default for Json {
    fn default() -> Self {
        Self::stored(Bytes::from_static(b"null"))
    }
}

impl From<bool> for Json {
    fn from(value: bool) -> Self {
        Self::stored(Bytes::from_static(if value { b"true" } else { b"false" }))
    }
}

/// The order of keys makes no difference.
impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        match (self.kind(), other.kind()) {
            _ if self.text == other.text => true,
            _ if [self, other].iter().all(|side| side.is_long_integer()) => false,
            (Kind::Number, Kind::Number) => self.to_value() == other.to_value(),
            (Kind::List, Kind::List) => self.items().eq(other.items()),
            (Kind::Mapping, Kind::Mapping) => {
                self.member_ranges().count() == other.member_ranges().count()
                    && self.members().all(|(key, value)| other.get(&key) == Some(value))
            }
            _ => false,
        }
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        View { text: &self.text, sorts_keys: false }.serialize(serializer)
    }
}

/// Only from serde_json's own deserializers, which can hand over the text itself.
impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = Box::<RawValue>::deserialize(deserializer)?;
        compact(written.get().as_bytes()).map(Self::written).map_err(D::Error::custom)
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.text))
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
