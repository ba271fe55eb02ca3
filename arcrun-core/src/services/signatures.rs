//! Checks the signatures of webhooks. Each scheme is an HMAC-SHA256 of the raw body, behind a head of its own.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::base::time::Millis;
use crate::model::Scheme;

const TOLERANCE_SECONDS: u64 = 300;

/// What a request claims.
struct Claim<'a> {
    /// What is signed before the body.
    head: String,
    /// In seconds since 1970.
    time: Option<&'a str>,
    /// A sender that is changing its secret sends one for each.
    signatures: Vec<Vec<u8>>,
}

/// The key that a secret stands for; `None` if the secret cannot be one of this scheme.
pub(super) fn key(scheme: &Scheme, secret: &str) -> Option<Vec<u8>> {
    let key = match scheme {
        Scheme::Standard => BASE64_STANDARD.decode(secret.trim().trim_start_matches("whsec_")).ok()?,
        _ => secret.into(),
    };
    Some(key).filter(|key| !key.is_empty())
}

/// The error says what is wrong with the request.
pub(super) fn verify(
    scheme: &Scheme,
    key: &[u8],
    headers: &BTreeMap<String, String>,
    body: &[u8],
    now: Millis,
) -> Result<(), String> {
    let Claim { head, time, signatures } = claim(scheme, headers)?;
    let mac =
        Hmac::<Sha256>::new_from_slice(key).map_err(|error| error.to_string())?.chain_update(head).chain_update(body);
    if !signatures.iter().any(|signature| mac.clone().verify_slice(signature).is_ok()) {
        return Err("its signature is not that of its body".into());
    }
    let is_recent = |time: &str| time.parse().is_ok_and(|time: i64| time.abs_diff(now / 1_000) <= TOLERANCE_SECONDS);
    if !time.is_none_or(is_recent) {
        return Err("its signed time is more than five minutes from this server's clock".into());
    }
    Ok(())
}

fn claim<'a>(scheme: &Scheme, headers: &'a BTreeMap<String, String>) -> Result<Claim<'a>, String> {
    let header = |name: &str| headers.get(name).map(String::as_str).ok_or_else(|| format!("it has no header `{name}`"));
    Ok(match scheme {
        Scheme::Github => Claim {
            head: String::new(),
            time: None,
            signatures: decoded([header("x-hub-signature-256")?], "sha256=", false),
        },
        Scheme::Hmac { header: name, prefix, is_base64 } => {
            Claim { head: String::new(), time: None, signatures: decoded([header(name)?], prefix, *is_base64) }
        }
        Scheme::Stripe => {
            let parts = header("stripe-signature")?.split(',');
            let time = parts.clone().find_map(|part| part.trim().strip_prefix("t=")).unwrap_or_default();
            Claim { head: format!("{time}."), time: Some(time), signatures: decoded(parts, "v1=", false) }
        }
        Scheme::Slack => {
            let (signature, time) = (header("x-slack-signature")?, header("x-slack-request-timestamp")?);
            Claim { head: format!("v0:{time}:"), time: Some(time), signatures: decoded([signature], "v0=", false) }
        }
        Scheme::Standard => {
            let (parts, id, time) =
                (header("webhook-signature")?.split(' '), header("webhook-id")?, header("webhook-timestamp")?);
            Claim { head: format!("{id}.{time}."), time: Some(time), signatures: decoded(parts, "v1,", true) }
        }
    })
}

fn decoded<'a>(parts: impl IntoIterator<Item = &'a str>, prefix: &str, is_base64: bool) -> Vec<Vec<u8>> {
    let decode = |text| if is_base64 { BASE64_STANDARD.decode(text).ok() } else { hex::decode(text).ok() };
    parts.into_iter().filter_map(|part| decode(part.trim().strip_prefix(prefix)?)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The examples of GitHub, Slack, Standard Webhooks and RFC 4231. Stripe's has no secret, so its own SDK signed one.
    #[test]
    fn each_published_example_passes_and_no_change_of_it() {
        let hmac = Scheme::Hmac { header: "x-mac".into(), prefix: "mac ".into(), is_base64: true };
        for (scheme, secret, headers, body, signed_at) in [
            (
                Scheme::Github,
                "It's a Secret to Everybody",
                &[("x-hub-signature-256", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17")][..],
                "Hello, World!",
                None,
            ),
            (
                Scheme::Slack,
                "8f742231b10e8888abcd99yyyzzz85a5",
                &[
                    ("x-slack-request-timestamp", "1531420618"),
                    ("x-slack-signature", "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503"),
                ],
                "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar\
                 &user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com\
                 %2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN\
                 &trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c",
                Some(1_531_420_618),
            ),
            (
                Scheme::Standard,
                "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
                &[
                    ("webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek"),
                    ("webhook-timestamp", "1614265330"),
                    ("webhook-signature", "v1,AAAA v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="),
                ],
                r#"{"test": 2432232314}"#,
                Some(1_614_265_330),
            ),
            (
                Scheme::Stripe,
                "whsec_test_secret",
                &[(
                    "stripe-signature",
                    "t=1700000000,v0=00,v1=00,v1=d95c6b7477fbd7e9f90b1b0ef5f9c7ac25abca5382460e0d988c2b2a5b71b990",
                )],
                r#"{"id":"evt_test_webhook","object":"event"}"#,
                Some(1_700_000_000),
            ),
            (
                hmac,
                "Jefe",
                &[("x-mac", "mac W9zBRr9gdU5qBCQmCJV1x1oAPwidJzmDnexYuWTsOEM=")],
                "what do ya want for nothing?",
                None,
            ),
        ] {
            let headers =
                BTreeMap::from_iter(headers.iter().map(|(name, value)| (name.to_string(), value.to_string())));
            let passes = |key: &[u8], headers: &_, body: &str, late: i64| {
                verify(&scheme, key, headers, body.as_bytes(), (signed_at.unwrap_or(0) + late) * 1_000).is_ok()
            };
            let key = key(&scheme, secret).unwrap();
            assert!([-300, 0, 300].into_iter().all(|late| passes(&key, &headers, body, late)), "{scheme:?}");
            assert_eq!(
                [-301, 301].map(|late| passes(&key, &headers, body, late)),
                [signed_at.is_none(); 2],
                "{scheme:?}"
            );
            assert!(
                !passes(b"other", &headers, body, 0) && !passes(&key, &headers, &format!("{body} "), 0),
                "{scheme:?}"
            );
            for name in headers.keys() {
                let mut changed = headers.clone();
                changed.get_mut(name).unwrap().pop();
                assert!(!passes(&key, &changed, body, 0), "{name}");
                changed.remove(name);
                assert!(!passes(&key, &changed, body, 0), "{name}");
            }
        }
    }
}
