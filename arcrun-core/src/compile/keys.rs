//! Checks of a mapping's keys and of their values' kinds.

use serde_json::{Map, Value};

use crate::base::{json, text};
use crate::yaml::{Findings, Place};

/// `wanted` is a word of [`json::kind`].
pub(super) fn has_kind(value: &Value, wanted: &str, place: Place, what: &str, findings: &mut Findings) -> bool {
    let found = json::kind(value);
    if found != wanted {
        let message = format!("{what} must be {wanted}, and is {found}");
        findings.error("wrong_type", place.key(), message, format!("write {wanted} here"));
    }
    found == wanted
}

pub(super) fn report_unknown_keys(
    map: &Map<String, Value>,
    known: &[&str],
    place: &Place,
    owner: &str,
    findings: &mut Findings,
) {
    for key in map.keys().filter(|key| !known.contains(&key.as_str())) {
        let fix = text::suggest(key, known.iter().copied());
        findings.error("unknown_key", place.join(key).key(), format!("{owner} has no key `{key}`"), fix);
    }
}
