//! The top-level key `webhook`.

use serde_json::{Map, Value};

use super::keys::{has_kind, report_unknown_keys};
use crate::base::text;
use crate::model::{Scheme, Signature};
use crate::yaml::{Findings, Place};

const SCHEMES: [&str; 5] = ["github", "stripe", "slack", "standard", "hmac"];
const KEYS: [&str; 2] = ["verify", "secret"];
const HMAC_KEYS: [&str; 5] = ["verify", "secret", "header", "prefix", "encoding"];

/// `None` for `webhook: {}`, whose sender does not sign, and after an error.
pub(super) fn read_signature(entry: &Map<String, Value>, findings: &mut Findings) -> Option<Signature> {
    let place = Place::top("webhook");
    let known = if entry.get("verify").is_some_and(|scheme| scheme == "hmac") { &HMAC_KEYS[..] } else { &KEYS };
    report_unknown_keys(entry, known, &place, "this `webhook`", findings);
    let [verify, secret, header, prefix, encoding] = HMAC_KEYS.map(|key| {
        let value = entry.get(key)?;
        has_kind(value, "text", place.join(key), &format!("`webhook.{key}`"), findings).then(|| value.as_str())?
    });
    let mut refuse = |key: &str, problem: &str, fix: &str| {
        let place = if entry.contains_key(key) { place.join(key) } else { place.clone().key() };
        findings.error("invalid_webhook", place, format!("`webhook.{key}` {problem}"), fix);
        None
    };
    let scheme = match (verify, header) {
        (None, _) if entry.is_empty() => return None,
        (Some("github"), _) => Scheme::Github,
        (Some("stripe"), _) => Scheme::Stripe,
        (Some("slack"), _) => Scheme::Slack,
        (Some("standard"), _) => Scheme::Standard,
        (Some("hmac"), _) if !matches!(encoding, None | Some("hex" | "base64")) => {
            return refuse("encoding", "is no encoding of a signature", "write `hex` or `base64`");
        }
        (Some("hmac"), Some(header)) if text::is_name(header) => Scheme::Hmac {
            header: header.to_lowercase(),
            prefix: prefix.unwrap_or_default().into(),
            is_base64: encoding == Some("base64"),
        },
        (Some("hmac"), _) => {
            return refuse("header", "must name the signature's header", "write it like `header: X-Signature`");
        }
        (other, _) => {
            return refuse(
                "verify",
                "must name how the sender signs",
                &text::suggest(other.unwrap_or_default(), SCHEMES),
            );
        }
    };
    match secret.filter(|name| text::is_name(name)) {
        Some(name) => Some(Signature { scheme, secret: name.into() }),
        None => refuse(
            "secret",
            "must be the bare name of a credential",
            "write it like `secret: shop_secret`, and set that with `arcrun credential set shop_secret`",
        ),
    }
}
