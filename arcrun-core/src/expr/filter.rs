//! The filters of templates, such as `| default(0)`.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use serde_json::value::RawValue;

use super::path::{Absent, Found, Lookup, Path};
use super::scanner::Scanner;
use super::url::encode_component;
use crate::base::json::{self, Json, Kind};
use crate::base::{limits, text};
use crate::model::FileValue;

const NAMES: [&str; 10] =
    ["default", "json", "from_json", "urlencode", "base64", "base64_decode", "upper", "lower", "trim", "join"];

#[derive(Debug, Clone)]
pub(super) enum Filter {
    Default(Json),
    DefaultFrom(Path),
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
            "default" => bracketed(scanner, |scanner| match literal(scanner)? {
                Some(value) => Ok(Self::Default(value)),
                None => {
                    Path::scan(scanner, true).map(Self::DefaultFrom).map_err(|_| scanner.expected("a path or JSON"))
                }
            })?,
            "json" => Self::Json,
            "from_json" => Self::FromJson,
            "urlencode" => Self::UrlEncode,
            "base64" => Self::Base64,
            "base64_decode" => Self::Base64Decode,
            "upper" => Self::Upper,
            "lower" => Self::Lower,
            "trim" => Self::Trim,
            "join" => bracketed(scanner, |scanner| {
                Ok(Self::Join(literal(scanner)?.ok_or_else(|| scanner.expected("quoted text"))?.as_text().into()))
            })?,
            other => return Err(format!("there is no filter `{other}`: {}", text::suggest(other, NAMES))),
        })
    }

    /// A missing value stays missing through every filter but `default`.
    pub fn apply(&self, found: Found, values: &impl Lookup) -> Found {
        let is_lacking = found.as_ref().map_or_else(|absent| matches!(absent, Absent::Missing { .. }), Json::is_null);
        let value = match self {
            Self::Default(default) if is_lacking => return Ok(default.clone()),
            Self::DefaultFrom(path) if is_lacking => {
                return match values.lookup(path) {
                    Err(Absent::Missing { .. }) => found,
                    default => default,
                };
            }
            _ => found?,
        };
        let filtered = match self {
            Self::Default(_) | Self::DefaultFrom(_) => return Ok(value),
            Self::Json => value.to_string(),
            // Like a missing value, it is left for a later `default`.
            _ if value.is_null() => return Ok(value),
            _ if FileValue::of(&value).is_some() => return Err(Absent::Refused(FileValue::IS_NO_TEXT.into())),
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
        let text = FileValue::text_of(&item).map_err(|problem| Absent::Refused(problem.into()))?;
        joined.extend([if position == 0 { "" } else { separator }, &text]);
    }
    Ok(joined)
}

fn bracketed(
    scanner: &mut Scanner<'_>,
    inside: impl FnOnce(&mut Scanner<'_>) -> Result<Filter, String>,
) -> Result<Filter, String> {
    scanner.expect("(")?;
    let filter = inside(scanner)?;
    scanner.expect(")").map(|()| filter)
}

/// A scalar, or a JSON list or object, if one comes next.
fn literal(scanner: &mut Scanner<'_>) -> Result<Option<Json>, String> {
    if !scanner.rest.trim_start().starts_with(['[', '{']) {
        return scanner.scalar();
    }
    let mut values = serde_json::Deserializer::from_str(scanner.rest).into_iter::<&RawValue>();
    let value = values.next().and_then(Result::ok).and_then(|written| Json::parse(written.get()).ok());
    let value = value.ok_or_else(|| scanner.expected("a JSON list or object"))?;
    scanner.rest = &scanner.rest[values.byte_offset()..];
    Ok(Some(value))
}

/// Takes both alphabets, with or without padding and line breaks, as services send them.
fn decode_base64(text: &str) -> Option<String> {
    let plain = text.replace('-', "+").replace('_', "/").replace(|c: char| c == '=' || c.is_whitespace(), "");
    String::from_utf8(BASE64_STANDARD_NO_PAD.decode(plain).ok()?).ok()
}
