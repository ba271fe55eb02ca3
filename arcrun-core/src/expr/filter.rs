//! The filters of templates, such as `| default(0)`.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use serde_json::Value;

use super::path::{Absent, Found};
use super::scanner::Scanner;
use super::url::encode_component;
use crate::base::json::{self, Json, Kind, as_text};
use crate::base::{limits, text};

const NAMES: [&str; 10] =
    ["default", "json", "from_json", "urlencode", "base64", "base64_decode", "upper", "lower", "trim", "join"];

#[derive(Debug, Clone)]
pub(super) enum Filter {
    Default(Json),
    Json,
    FromJson,
    UrlEncode,
    Base64,
    Base64Decode,
    Upper,
    Lower,
    Trim,
    Join(String),
}

impl Filter {
    pub fn scan(scanner: &mut Scanner<'_>) -> Result<Self, String> {
        scanner.skip_spaces();
        Ok(match scanner.take_while(text::is_name_char) {
            "default" => Self::Default(Json::of(&argument(scanner)?)),
            "json" => Self::Json,
            "from_json" => Self::FromJson,
            "urlencode" => Self::UrlEncode,
            "base64" => Self::Base64,
            "base64_decode" => Self::Base64Decode,
            "upper" => Self::Upper,
            "lower" => Self::Lower,
            "trim" => Self::Trim,
            "join" => Self::Join(as_text(&argument(scanner)?).into()),
            other => return Err(format!("there is no filter `{other}`: {}", text::suggest(other, NAMES))),
        })
    }

    /// A missing value stays missing through every filter but `default`.
    pub fn apply(&self, found: Found) -> Found {
        let value = match (self, found) {
            (Self::Default(default), Err(Absent::Missing { .. })) => return Ok(default.clone()),
            (_, found) => found?,
        };
        let filtered = match self {
            Self::Default(default) => return Ok(if value.is_null() { default.clone() } else { value }),
            Self::Json => value.to_string(),
            // Like a missing value, it is left for a later `default`.
            _ if value.is_null() => return Ok(value),
            Self::FromJson => {
                let parsed = Json::parse(&value.as_text());
                return parsed.map_err(|problem| Absent::Refused(format!("`from_json` found no JSON: {problem}")));
            }
            Self::UrlEncode => encode_component(&value.as_text()),
            Self::Base64 => BASE64_STANDARD.encode(&*value.as_text()),
            Self::Base64Decode => decode_base64(&value.as_text())
                .ok_or_else(|| Absent::Refused("`base64_decode` needs Base64 of UTF-8 text".into()))?,
            Self::Upper => value.as_text().to_uppercase(),
            Self::Lower => value.as_text().to_lowercase(),
            Self::Trim => value.as_text().trim().into(),
            Self::Join(separator) => join(&value, separator)?,
        };
        if filtered.len() > limits::VALUE_BYTES {
            return Err(Absent::Refused(format!("the filtered value {}", json::too_large())));
        }
        Ok(Json::of(&filtered))
    }
}

fn join(list: &Json, separator: &str) -> Result<String, Absent> {
    if list.kind() != Kind::List {
        return Err(Absent::Refused(format!("`join` needs a list, not {}", list.kind())));
    }
    if list.items().count().saturating_mul(separator.len()) > limits::VALUE_BYTES {
        return Err(Absent::Refused(format!("the joined text {}", json::too_large())));
    }
    let mut joined = String::new();
    for (position, item) in list.items().enumerate() {
        joined.extend([if position == 0 { "" } else { separator }, &item.as_text()]);
    }
    Ok(joined)
}

/// A literal in brackets: a scalar, or a JSON list or object.
fn argument(scanner: &mut Scanner<'_>) -> Result<Value, String> {
    scanner.expect("(")?;
    let value = match scanner.scalar()? {
        Some(value) => value,
        None => {
            let mut values = serde_json::Deserializer::from_str(scanner.rest).into_iter();
            let value = values.next().and_then(Result::ok);
            let value = value.ok_or_else(|| scanner.expected("quoted text, a number or other JSON"))?;
            scanner.rest = &scanner.rest[values.byte_offset()..];
            value
        }
    };
    scanner.expect(")").map(|()| value)
}

/// Takes both alphabets, with or without padding and line breaks, as services send them.
fn decode_base64(text: &str) -> Option<String> {
    let plain = text.replace('-', "+").replace('_', "/").replace(|c: char| c == '=' || c.is_whitespace(), "");
    String::from_utf8(BASE64_STANDARD_NO_PAD.decode(plain).ok()?).ok()
}
