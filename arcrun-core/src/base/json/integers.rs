//! Integers past 64 bits. JSON text keeps their digits, and a `serde_json::Value` can only round them.

use std::cmp::Ordering;

use super::scan::{self, Kind};
use super::shared::Json;

/// No integer with fewer digits is past 64 bits.
const LONG_DIGITS: usize = 19;
/// A double holds every integer with fewer digits.
const INEXACT_DIGITS: usize = 16;

impl Json {
    /// The same value, with each integer past 64 bits as text. A tree of that has all the digits.
    #[must_use]
    pub fn with_long_integers_as_text(&self) -> Self {
        if !may_have_long(self.text()) {
            return self.clone();
        }
        self.replace_scalars(|kind, text| (kind == Kind::Number && is_long(text.as_bytes())).then(|| text.into()))
    }

    /// The first integer that [`Json::to_value`] would round.
    pub fn rounded_in_a_tree(&self) -> Option<&str> {
        self.integers(LONG_DIGITS).find(|digits| is_long(digits.as_bytes()) && changes_as_a_double(digits))
    }

    /// The first integer that would come back from a double with other digits.
    pub fn rounded_as_a_double(&self) -> Option<&str> {
        self.integers(INEXACT_DIGITS).find(|digits| changes_as_a_double(digits))
    }

    /// Whether a double is so large that it may be an integer which another parser has rounded.
    pub fn may_be_rounded(&self) -> bool {
        let size = |number| str::from_utf8(number).ok()?.parse().ok().map(f64::abs);
        scan::numbers(self.text()).any(|number| !is_integer(number) && size(number) >= Some(i64::MAX as f64))
    }

    fn integers(&self, least_digits: usize) -> impl Iterator<Item = &str> {
        let text = if has_digits(self.text(), least_digits) { &**self.text() } else { &[] };
        let long_enough = scan::numbers(text).filter(move |number| number.len() >= least_digits && is_integer(number));
        long_enough.filter_map(|digits| str::from_utf8(digits).ok())
    }
}

pub(super) fn may_have_long(text: &[u8]) -> bool {
    has_digits(text, LONG_DIGITS)
}

/// Whether a JSON number is an integer past 64 bits.
pub(super) fn is_long(number: &[u8]) -> bool {
    let fits = |digits: &str| digits.parse::<u64>().is_ok() || digits.parse::<i64>().is_ok();
    number.len() >= LONG_DIGITS && is_integer(number) && !str::from_utf8(number).is_ok_and(fits)
}

/// The exact order of two integers of any length. `None` if either text is no integer.
pub(crate) fn order_of_integers(left: &str, right: &str) -> Option<Ordering> {
    fn sign_and_digits(text: &str) -> Option<(bool, (usize, &str))> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let digits = unsigned.trim_start_matches('0');
        let is_valid = !unsigned.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        is_valid.then_some((text.starts_with('-') && !digits.is_empty(), (digits.len(), digits)))
    }
    Some(match (sign_and_digits(left)?, sign_and_digits(right)?) {
        ((false, left), (false, right)) => left.cmp(&right),
        ((true, left), (true, right)) => right.cmp(&left),
        ((is_left_negative, _), (is_right_negative, _)) => is_right_negative.cmp(&is_left_negative),
    })
}

fn is_integer(number: &[u8]) -> bool {
    !number.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E'))
}

fn changes_as_a_double(digits: &str) -> bool {
    !digits.parse::<f64>().is_ok_and(|double| double.to_string() == digits)
}

/// Whether this many digits stand in a row. It skips ahead, since nearly no text has them.
fn has_digits(text: &[u8], count: usize) -> bool {
    let mut start = 0;
    while let Some(window) = text.get(start..start + count) {
        match window.iter().rposition(|byte| !byte.is_ascii_digit()) {
            Some(other) => start += other + 1,
            None => return true,
        }
    }
    false
}
