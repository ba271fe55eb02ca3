//! Durations as workflows write them, and instants as journals store them.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

/// Milliseconds since the Unix epoch.
pub(crate) type Millis = i64;

const UNITS: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)];

/// Reads a duration such as `250ms`, `1.5s`, `7d` or `1h30m`.
///
/// The error is a sentence that shows how to write one.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let refuse = || format!("`{text}` is not a duration; write it as 250ms, 30s, 5m, 2h or 7d");
    let is_numeral = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.trim();
    let mut millis = 0.0;
    loop {
        let (amount, tail) = rest.split_at(rest.find(|c| !is_numeral(c)).ok_or_else(refuse)?);
        let (unit, tail) = tail.split_at(tail.find(is_numeral).unwrap_or(tail.len()));
        let (_, size) = UNITS.iter().find(|(name, _)| *name == unit.trim()).ok_or_else(refuse)?;
        millis += amount.parse::<f64>().map_err(|_| refuse())? * *size as f64;
        if tail.is_empty() {
            return Ok(Duration::from_millis(millis.round() as u64));
        }
        rest = tail;
    }
}

/// The instant that a text names, if the text is a time in RFC 3339 and nothing else.
pub fn instant(text: &str) -> Option<Timestamp> {
    let [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b't' | b' ', _, _, b':', _, _, b':', _, _, rest @ ..] =
        text.as_bytes()
    else {
        return None;
    };
    matches!(rest, [.., b'Z' | b'z'] | [.., b'+' | b'-', _, _, b':', _, _]).then(|| text.parse().ok())?
}

/// Reads a time that lies a duration back, such as `24h`, or one in RFC 3339. A date, or a time with no zone, is in UTC.
pub(crate) fn parse_past(text: &str) -> Result<Millis, String> {
    let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse::<jiff::civil::DateTime>().ok()?).ok();
    match (parse_duration(text), text.parse::<Timestamp>().ok().or_else(in_utc)) {
        (Ok(ago), _) => Ok(now().saturating_sub(millis(ago))),
        (_, Some(at)) => Ok(at.as_millisecond()),
        _ => Err(format!("`{text}` is neither a duration nor a time")),
    }
}

/// For `deserialize_with`, on an optional field that is written as a duration.
pub fn deserialize_duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    parse_duration(&String::deserialize(deserializer)?).map(Some).map_err(serde::de::Error::custom)
}

/// Writes a duration as [`parse_duration`] reads it.
pub(crate) fn show_duration(duration: Duration) -> String {
    let mut left = millis(duration).unsigned_abs();
    let mut text = String::new();
    for (name, size) in UNITS {
        if left >= size {
            text += &format!("{}{name}", left / size);
            left %= size;
        }
    }
    if text.is_empty() { "0s".into() } else { text }
}

/// The time, in milliseconds since the Unix epoch.
pub fn now() -> Millis {
    #[cfg(test)]
    if let Some(now) = super::simulated::now() {
        return now;
    }
    Timestamp::now().as_millisecond()
}

pub(crate) fn millis(duration: Duration) -> Millis {
    Millis::try_from(duration.as_millis()).unwrap_or(Millis::MAX)
}

pub(crate) fn millis_of(time: SystemTime) -> Millis {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, millis)
}

pub(crate) fn system_time(at: Millis) -> SystemTime {
    SystemTime::UNIX_EPOCH + between(0, at)
}

pub(crate) fn after(start: Millis, duration: Duration) -> Millis {
    start.saturating_add(millis(duration))
}

/// How long it is from `start` to `end`; nothing if `end` comes first.
pub(crate) fn between(start: Millis, end: Millis) -> Duration {
    Duration::from_millis(end.saturating_sub(start).max(0).unsigned_abs())
}

pub(crate) fn timestamp(at: Millis) -> Timestamp {
    Timestamp::from_millisecond(at).unwrap_or(if at < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

/// Writes an instant as replies show it.
pub fn rfc3339(at: Millis) -> String {
    format!("{:.3}", timestamp(at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_round_trip() {
        for (text, ms) in [("250ms", 250), ("30s", 30_000), ("1h30m", 5_400_000), ("7d", 604_800_000), ("0s", 0)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(ms)));
            assert_eq!(show_duration(Duration::from_millis(ms)), text);
        }
        assert_eq!(parse_duration(" 1.5 s"), Ok(Duration::from_millis(1500)));
    }

    #[test]
    fn a_duration_needs_an_amount_and_a_unit() {
        for text in ["", "5", "s", "5x", "-1s", "1s2", "1..2s"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
