//! Masks the echoes of credentials.

use std::borrow::Cow;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine as _};

use super::echo;
use crate::base::json::{Json, Kind};

/// A shorter part of a secret tells little, and would often be an ordinary word.
const SHORTEST_PART: usize = 8;

/// The forms in which credentials can come back, the longest first, since one credential may hold another.
#[derive(Clone, Default)]
pub(crate) struct Masks(Vec<Arc<Form>>);

struct Form {
    text: String,
    is_base64: bool,
    mask: String,
}

impl Masks {
    pub fn add(&mut self, name: &str, value: &str) {
        let plain = [value, value.trim()].map(|text| (String::from(text), false));
        let encoded = within_base64(value.trim()).chain([BASE64_STANDARD.encode(value)]).map(|text| (text, true));
        for (text, is_base64) in plain.into_iter().chain(encoded) {
            if !text.is_empty() && self.0.iter().all(|known| known.text != text) {
                self.0.push(Form { text, is_base64, mask: format!("[credential.{name}]") }.into());
            }
        }
        self.0.sort_by_key(|form| std::cmp::Reverse(form.text.len()));
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let may_be_escaped = !self.0.is_empty() && echo::may_be_escaped(text);
        self.0.iter().fold(text.into(), |text, form| {
            let find = |from: usize| match may_be_escaped {
                true => echo::find(&text, from, &form.text, form.is_base64),
                false => text[from..].find(&form.text).map(|at| from + at..from + at + form.text.len()),
            };
            replace(&text, find, &form.mask).map_or(text, Cow::Owned)
        })
    }

    /// The most bytes that one echo can take, with each of its characters escaped. `None` with no credential.
    pub fn longest_echo(&self) -> Option<usize> {
        self.0.first().map(|longest| longest.text.len() * r"\\u0000".len())
    }

    /// The mask of a credential that these bytes hold. Escapes are looked for only in text, where they can be.
    pub fn first_in(&self, bytes: &[u8]) -> Option<&str> {
        // Up to three bytes at either end may be those of a character that was cut.
        let text = bytes.utf8_chunks().take(4).map(|chunk| chunk.valid()).find(|text| text.len() + 6 >= bytes.len());
        let text = text.filter(|text| echo::may_be_escaped(text));
        let is_held = |form: &&Arc<Form>| {
            memchr::memmem::find(bytes, form.text.as_bytes()).is_some()
                || text.is_some_and(|text| echo::find(text, 0, &form.text, form.is_base64).is_some())
        };
        self.0.iter().find(is_held).map(|form| form.mask.as_str())
    }

    /// Also masks parts of credentials, in any letter case: a message may quote a value that was cut or respelled.
    pub fn message(&self, message: &str) -> String {
        let plain = self.0.iter().filter(|form| !form.is_base64);
        plain.fold(self.text(message).into_owned(), |message, form| {
            let (lower, secret) = (message.to_ascii_lowercase(), secret_part(&form.text).to_ascii_lowercase());
            let is_part = |start: usize, end: usize| lower.get(start..end).is_some_and(|part| secret.contains(part));
            let find = |from: usize| {
                let ends =
                    |start: usize| (start + SHORTEST_PART..=lower.len()).filter(|end| lower.is_char_boundary(*end));
                (from..lower.len())
                    .find_map(|start| Some(start..ends(start).take_while(|end| is_part(start, *end)).last()?))
            };
            replace(&message, find, &form.mask).unwrap_or(message)
        })
    }

    /// Masks an output's values. Its own keys stay, so that no credential can change whether it succeeded.
    pub fn output(&self, output: Json) -> Json {
        if self.0.is_empty() {
            return output;
        }
        Json::mapping(output.members().map(|(key, value)| match value.as_str().filter(|_| key == "error") {
            Some(error) => (key, Json::of(&self.message(&error))),
            None => (key, self.value(&value)),
        }))
    }

    pub fn value(&self, value: &Json) -> Json {
        value.replace_scalars(|kind, text| match kind {
            Kind::Number => self.0.iter().find(|form| form.text == text).map(|form| form.mask.clone()),
            _ => Some(self.text(text)).filter(|masked| matches!(masked, Cow::Owned(_))).map(Into::into),
        })
    }
}

/// Of the URL of a database or a mail server, only the password. A message must be able to name the server.
fn secret_part(value: &str) -> Cow<'_, str> {
    let Some(("postgres" | "postgresql" | "smtp" | "smtps" | "sqlite", rest)) = value.split_once("://") else {
        return value.into();
    };
    let (user, place) = rest.rsplit_once('@').unwrap_or(("", rest));
    let options = place.split_once("password=").map_or("", |(_, password)| password);
    format!("{}\n{options}", user.split_once(':').map_or(user, |(_, password)| password)).into()
}

/// What Base64 makes of a secret at each of the three offsets, less the characters that its neighbours share.
fn within_base64(secret: &str) -> impl Iterator<Item = String> {
    let at_offset = move |offset: usize| {
        let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..offset], secret.as_bytes()].concat());
        encoded.get((offset * 8).div_ceil(6)..(offset + secret.len()) * 8 / 6).unwrap_or_default().to_owned()
    };
    let own = (0..3).map(at_offset).filter(|text| text.len() >= SHORTEST_PART);
    own.flat_map(|text| [text.replace('+', "-").replace('/', "_"), text])
}

/// `None` if nothing is found. `find` gives the first match from a position on.
fn replace(text: &str, find: impl Fn(usize) -> Option<std::ops::Range<usize>>, mask: &str) -> Option<String> {
    let (mut masked, mut done) = (String::new(), 0);
    while let Some(found) = find(done) {
        masked.extend([&text[done..found.start], mask]);
        done = found.end;
    }
    (done > 0).then(|| masked + &text[done..])
}

#[cfg(test)]
mod tests {
    use base64::prelude::BASE64_URL_SAFE;
    use serde_json::Value;

    use super::*;

    const SECRET: &str = "Zq9s3cr+etVa/l ue%2F\"7781\\é😀??>>==";

    fn masks() -> Masks {
        let mut masks = Masks::default();
        masks.add("key", SECRET);
        masks
    }

    #[test]
    fn an_echo_is_masked_in_any_escaping() {
        let in_json = |text: &str| Value::from(text).to_string().trim_matches('"').to_owned();
        let each_unit = |show: fn(u16) -> String| SECRET.encode_utf16().map(show).collect::<String>();
        let in_url = crate::expr::encode_component(SECRET);
        for echo in [
            SECRET.into(),
            in_json(SECRET).replace('/', "\\/"),
            in_json(SECRET).replace('+', "\\u002B").replace('>', "\\u003e"),
            in_json(&in_json(SECRET)),
            each_unit(|unit| format!("\\u{unit:04x}")),
            in_json(&each_unit(|unit| format!("\\u{unit:04X}"))),
            SECRET.bytes().map(|byte| format!("%{byte:02x}")).collect(),
            in_url.replace("%20", "+").replace("%2B", "%2b"),
            in_url,
        ] {
            assert_eq!(masks().text(&format!("é {echo}, {echo}.")), "é [credential.key], [credential.key].", "{echo}");
        }
        assert!(matches!(masks().text("Zq9s3cr 100% \\u00 +"), Cow::Borrowed(_)));
    }

    #[test]
    fn an_echo_is_masked_at_any_offset_in_base64() {
        for (before, engine) in
            ["", "u", "u:", "Bearer "].into_iter().flat_map(|text| [(text, BASE64_STANDARD), (text, BASE64_URL_SAFE)])
        {
            let encoded = engine.encode(format!("{before}{SECRET}!!"));
            let wrapped = format!("{}\r\n{}", &encoded[..30], &encoded[30..]);
            for echo in [encoded.replace('/', "\\/"), wrapped, encoded] {
                let left = masks().text(&echo).replace("[credential.key]", "");
                assert!(left.len() <= (before.len() + 2) * 4 / 3 + 5, "{echo}: {left}");
            }
        }
    }

    #[test]
    fn a_message_names_a_server_and_not_its_password() {
        let mut masks = Masks::default();
        masks.add("db", "postgres://shop:Zq9s3cret77@db.example.com/orders");
        assert_eq!(
            masks.message("PostgreSQL at db.example.com: zq9s3cret"),
            "PostgreSQL at db.example.com: [credential.db]"
        );
    }

    #[test]
    fn a_message_shows_no_part_of_a_secret() {
        let message = masks().message("`Zq9s3cr+etV…` is no number, and zq9s3cr+etva no host; Zq9 is");
        assert_eq!(message, "`[credential.key]…` is no number, and [credential.key] no host; Zq9 is");
    }
}
