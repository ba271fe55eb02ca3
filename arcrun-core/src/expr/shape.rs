//! A JSON value whose strings are templates: a node's parameters, or a workflow's output.

use serde_json::Value;

use super::template::{Placeholder, Template};
use crate::yaml::{Findings, Place};

#[derive(Debug, Clone)]
pub(crate) enum Shape {
    /// Holds no placeholder at any depth.
    Literal(Value),
    Text(Template),
    /// Text whose values may not change the structure of the URL.
    Url(Template),
    List(Vec<Shape>),
    Map(Vec<(String, Shape)>),
}

impl Shape {
    pub fn parse(value: &Value, place: &Place, findings: &mut Findings) -> Self {
        for key in value.as_object().into_iter().flat_map(|map| map.keys()).filter(|key| key.contains("{{")) {
            let fix = "for a key that is a template, use `set` with `assignments`";
            findings.warning(
                "template_in_key",
                place.join(key).key(),
                format!("the key `{key}` stays as it is written"),
                fix,
            );
        }
        match value {
            Value::String(text) => match Template::parse(text) {
                Ok(template) => {
                    template.as_plain_text().map_or(Self::Text(template), |text| Self::Literal(text.into()))
                }
                Err(malformed) => {
                    let message = format!("`{}` is not a valid template: {}", malformed.start, malformed.problem);
                    let fix = r#"write {{node.key}} or {{node.key | filter}}; for plain braces, write {{ "{{" }}"#;
                    findings.error("invalid_template", place.clone().word(&malformed.start), message, fix);
                    // Not a literal, so that the contract does not find fault with it as well.
                    Self::Text(Template { parts: Vec::new() })
                }
            },
            Value::Array(items) if has_braces(value) => Self::List(
                items.iter().enumerate().map(|(index, item)| Self::parse(item, &place.join(index), findings)).collect(),
            ),
            Value::Object(map) if has_braces(value) => Self::Map(
                map.iter().map(|(key, value)| (key.clone(), Self::parse(value, &place.join(key), findings))).collect(),
            ),
            _ => Self::Literal(value.clone()),
        }
    }

    /// Calls `visit` with each placeholder and the place of its template.
    pub fn each_placeholder<'a>(&'a self, place: &Place, visit: &mut impl FnMut(&'a Placeholder, &Place)) {
        match self {
            Self::Literal(_) => {}
            Self::List(items) => {
                items.iter().enumerate().for_each(|(index, item)| item.each_placeholder(&place.join(index), visit))
            }
            Self::Map(entries) => {
                entries.iter().for_each(|(key, value)| value.each_placeholder(&place.join(key), visit))
            }
            Self::Text(template) | Self::Url(template) => template.placeholders().for_each(|found| visit(found, place)),
        }
    }

    /// The part at `keys`, or the literal or template that holds it.
    pub fn at(&self, keys: &[impl AsRef<str>]) -> Option<&Self> {
        keys.iter().try_fold(self, |shape, key| match shape {
            Self::List(items) => items.get(key.as_ref().parse::<usize>().ok()?),
            Self::Map(entries) => entries.iter().find(|(name, _)| name == key.as_ref()).map(|(_, value)| value),
            leaf => Some(leaf),
        })
    }

    /// Whether there is a value at `keys`. `None` if that depends on a template.
    pub fn has(&self, keys: &[&str]) -> Option<bool> {
        let Some((first, rest)) = keys.split_first() else { return Some(true) };
        match self {
            Self::Text(_) | Self::Url(_) => None,
            Self::Literal(value) => Some(
                keys.iter()
                    .try_fold(value, |value, key| value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?)))
                    .is_some(),
            ),
            _ => self.at(&[first]).map_or(Some(false), |part| part.has(rest)),
        }
    }

    /// The keys of a mapping.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let entries = if let Self::Map(entries) = self { entries.as_slice() } else { &[] };
        entries.iter().map(|(key, _)| key.as_str())
    }

    /// The text of a top-level key, if it is written without placeholders.
    pub fn literal_text(&self, key: &str) -> Option<&str> {
        match self.at(&[key])? {
            Self::Literal(value) => value.as_str(),
            _ => None,
        }
    }
}

fn has_braces(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains("{{"),
        Value::Array(items) => items.iter().any(has_braces),
        Value::Object(map) => map.iter().any(|(key, value)| key.contains("{{") || has_braces(value)),
        _ => false,
    }
}
