//! Finds the parts of compact JSON text without parsing them. None of it recurses, and none of it panics on other text.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

/// Which of JSON's types a value has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Null,
    Boolean,
    Number,
    Text,
    List,
    Mapping,
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "a boolean",
            Self::Number => "a number",
            Self::Text => "text",
            Self::List => "a list",
            Self::Mapping => "a mapping",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

pub(super) fn kind(text: &[u8]) -> Kind {
    match text.first() {
        Some(b'{') => Kind::Mapping,
        Some(b'[') => Kind::List,
        Some(b'"') => Kind::Text,
        Some(b't' | b'f') => Kind::Boolean,
        Some(b'-' | b'0'..=b'9') => Kind::Number,
        _ => Kind::Null,
    }
}

/// The items of a list, or the keys and values of a mapping in turn.
pub(super) fn parts(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 1;
    std::iter::from_fn(move || {
        let part = (start + 1 < text.len()).then(|| start..value_end(text, start))?;
        start = part.end + 1;
        Some(part)
    })
}

/// The key and the value of each member of a mapping.
pub(super) fn members(text: &[u8]) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let mut parts = parts(text);
    std::iter::from_fn(move || parts.next().zip(parts.next()))
}

pub(super) fn value_end(text: &[u8], start: usize) -> usize {
    let rest = text.get(start..).unwrap_or_default();
    // Most parts of a long list are numbers, and need none of the counting below.
    if !matches!(rest.first(), Some(b'"' | b'[' | b'{')) {
        return start + rest.iter().position(|byte| matches!(byte, b',' | b']' | b'}')).unwrap_or(rest.len());
    }
    let mut level = 0_usize;
    let end = tokens(text, start).find(|&(_, byte)| match byte {
        b',' | b':' | b']' | b'}' if level == 0 => true,
        _ => {
            level = level + usize::from(matches!(byte, b'[' | b'{')) - usize::from(matches!(byte, b']' | b'}'));
            false
        }
    });
    end.map_or(text.len(), |(at, _)| at)
}

/// Each byte from `at` on with its position, where a string counts as its opening quote alone.
pub(super) fn tokens(text: &[u8], mut at: usize) -> impl Iterator<Item = (usize, u8)> {
    std::iter::from_fn(move || {
        let token = (at, *text.get(at)?);
        at += 1;
        let mut is_in_string = token.1 == b'"';
        while is_in_string {
            at += text.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)).unwrap_or(text.len()) + 1;
            is_in_string = text.get(at - 1) == Some(&b'\\');
            at += usize::from(is_in_string);
        }
        Some(token)
    })
}

/// Each number as it is written, in order. The text need not be compact.
pub(super) fn numbers(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut end = 0;
    tokens(text, 0).filter_map(move |(start, byte)| {
        if start < end || kind(&[byte]) != Kind::Number {
            return None;
        }
        let is_part = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E');
        end = start + text[start..].iter().take_while(is_part).count();
        Some(&text[start..end])
    })
}

/// What a string, given with its quotes, stands for.
pub(super) fn string(text: &[u8]) -> Cow<'_, str> {
    match text {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => str::from_utf8(inner).unwrap_or_default().into(),
        _ => serde_json::from_slice::<String>(text).unwrap_or_default().into(),
    }
}

/// How deep the text nests. It need not be compact.
pub(crate) fn depth(text: &[u8]) -> usize {
    let levels = tokens(text, 0).scan(0_usize, |level, (_, byte)| {
        *level = (*level + usize::from(matches!(byte, b'[' | b'{'))).saturating_sub(matches!(byte, b']' | b'}').into());
        Some(*level)
    });
    levels.max().unwrap_or(0)
}

/// About how many bytes the text takes as a `serde_json::Value`. A list or a mapping starts with room for several members.
pub(super) fn parsed_size(text: &[u8]) -> usize {
    let size = |(_, byte)| match byte {
        b'{' => 400,
        b'[' => 300,
        b',' => 80,
        b':' => 60,
        b'"' => 24,
        _ => 0,
    };
    text.len() + tokens(text, 0).map(size).sum::<usize>()
}
