//! A form made from a JSON Schema, and the value that a filled one stands for. The engine checks that value.

use arcrun_core::Result;
use arcrun_core::internal::{Json, as_text};
use maud::{Markup, html};
use serde_json::{Map, Value, json};

use super::parts::capitalized;
use super::query::Query;
use crate::call::invalid;

/// The name of the whole value's field. That of a property adds its place, since its own name may be any text.
const ROOT: &str = "f";
const MOST_RADIOS: usize = 4;

enum Control<'a> {
    Group(&'a Map<String, Value>),
    One(Vec<Value>),
    Some(&'a [Value]),
    Number,
    Text,
    Json,
}

fn control(schema: &Value) -> Control<'_> {
    let kind = match &schema["type"] {
        Value::Array(kinds) if let [only] = &Vec::from_iter(kinds.iter().filter(|kind| *kind != "null"))[..] => {
            only.as_str()
        }
        kind => kind.as_str(),
    };
    match (kind, schema["enum"].as_array(), schema["properties"].as_object()) {
        (_, Some(choices), _) => Control::One(choices.clone()),
        _ if let Some(choices) =
            titled(schema).map(|choice| choice.get("const").cloned()).collect::<Option<Vec<_>>>()
            && !choices.is_empty() =>
        {
            Control::One(choices)
        }
        (Some("boolean"), ..) => Control::One(vec![true.into(), false.into()]),
        (Some("object") | None, _, Some(properties)) if !properties.is_empty() => Control::Group(properties),
        (Some("array"), ..) if let Some(choices) = schema["items"]["enum"].as_array() => Control::Some(choices),
        (Some("integer" | "number"), ..) => Control::Number,
        (Some("string"), ..) => Control::Text,
        _ => Control::Json,
    }
}

/// The usual way to give choices their titles is a `const` for each.
fn titled(schema: &Value) -> impl Iterator<Item = &Value> {
    ["oneOf", "anyOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten()
}

fn word(schema: &Value, choice: &Value) -> String {
    let title =
        titled(schema).find(|titled| titled.get("const") == Some(choice)).and_then(|titled| titled.get("title"));
    match title.unwrap_or(choice) {
        Value::Bool(yes) => if *yes { "Yes" } else { "No" }.into(),
        other => as_text(other).into(),
    }
}

fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|own| own == name))
}

/// The fields and the button. `given` is what was typed before a refusal.
pub(super) fn fields(schema: &Value, noun: &str, submit: &str, given: &Query) -> Markup {
    match control(schema) {
        // One tap answers it.
        Control::One(choices) if choices.len() <= MOST_RADIOS => html! {
            div.actions.choices {
                @for choice in &choices { button.primary[*choice == true] name=(ROOT) value=(choice) { (word(schema, choice)) } }
            }
        },
        _ => html! { (field(schema, ROOT, noun, true, given)) div.actions { button.primary { (submit) } } },
    }
}

fn field(schema: &Value, name: &str, label: &str, required: bool, given: &Query) -> Markup {
    let (label, default) = (
        schema["title"].as_str().map_or_else(|| capitalized(&label.replace('_', " ")), Into::into),
        &schema["default"],
    );
    let caption = html! {
        span.name { (label) @if !required { span.muted { " (optional)" } } }
        @if let Some(about) = schema["description"].as_str() { span.muted.small { (about) } }
    };
    let typed = |default: Option<String>| given.all(name).next().map(String::from).or(default).unwrap_or_default();
    let is_chosen = |choice: &Value| match given.0.is_empty() {
        true => default == choice || default.as_array().is_some_and(|all| all.contains(choice)),
        false => given.0.contains(&(name.into(), choice.to_string())),
    };
    let boxes = |kind: &str, choices: &[Value]| {
        html! {
            fieldset.field {
                legend { (caption) }
                div.options {
                    @for choice in choices {
                        label.option {
                            input type=(kind) name=(name) value=(choice) checked[is_chosen(choice)]
                                required[required && kind == "radio"];
                            (word(schema, choice))
                        }
                    }
                }
            }
        }
    };
    let input = match control(schema) {
        Control::Group(properties) => {
            let members = properties.iter().enumerate().map(|(place, (key, member))| {
                field(member, &format!("{name}.{place}"), key, required && is_required(schema, key), given)
            });
            let members = html! { @for member in members { (member) } };
            return if name == ROOT {
                members
            } else {
                html! { fieldset.group.stack { legend { (caption) } (members) } }
            };
        }
        Control::One(choices) if choices.len() <= MOST_RADIOS => return boxes("radio", &choices),
        Control::Some(choices) => return boxes("checkbox", choices),
        Control::One(choices) => html! {
            select name=(name) required[required] {
                option value="" { "Choose…" }
                @for choice in &choices { option value=(choice) selected[is_chosen(choice)] { (word(schema, choice)) } }
            }
        },
        Control::Number => html! {
            input type="number" name=(name) required[required] step=(if schema["type"] == "integer" { "1" } else { "any" })
                min=[schema["minimum"].as_number()] max=[schema["maximum"].as_number()]
                value=(typed(default.as_number().map(ToString::to_string)));
        },
        Control::Text if let Some(kind @ ("date" | "email")) = schema["format"].as_str() => html! {
            input type=(kind) name=(name) required[required] value=(typed(default.as_str().map(Into::into)));
        },
        // A browser drops the first line break of a text area.
        Control::Text => html! {
            textarea rows="1" name=(name) required[required] { "\n" (typed(default.as_str().map(Into::into))) }
        },
        Control::Json => html! {
            textarea.mono rows="3" name=(name) required[required] spellcheck="false" autocapitalize="off"
                placeholder=(if schema["type"] == "array" { r#"JSON, such as ["a", "b"]"# } else { r#"JSON, such as {"a": 1}"# }) {
                (typed((!default.is_null()).then(|| format!("{default:#}"))))
            }
        },
    };
    html! { label.field { (caption) (input) } }
}

/// For a question that has no schema.
pub(super) fn any_text() -> Value {
    json!({"type": "string"})
}

pub(super) fn read(schema: &Value, form: &Query) -> Result<Json> {
    let value = read_field(schema, ROOT, "the form", true, form)?;
    value.ok_or_else(|| invalid("the form is empty", "fill it in"))
}

/// `None` for a field that was left blank.
fn read_field(schema: &Value, name: &str, label: &str, required: bool, form: &Query) -> Result<Option<Json>> {
    let parse = |text: &str| {
        Json::parse(text).map_err(|problem| invalid(format!("{label} holds no JSON: {problem}"), "correct it"))
    };
    Ok(match (control(schema), form.get(name)) {
        (Control::Group(properties), _) => {
            let mut members = Vec::new();
            for (place, (key, member)) in properties.iter().enumerate() {
                let is_needed = required && is_required(schema, key);
                let value = read_field(member, &format!("{name}.{place}"), &format!("`{key}`"), is_needed, form)?;
                members.extend(value.map(|value| (key, value)));
            }
            (required || !members.is_empty()).then(|| Json::mapping(members))
        }
        (Control::Some(_), first) => {
            let chosen = form.all(name).map(parse).collect::<Result<Vec<_>>>()?;
            (required || first.is_some() || schema["default"].is_array()).then(|| Json::list(chosen))
        }
        (_, None) => None,
        // A browser sends each line break as two characters.
        (Control::Text, Some(text)) => Some(Json::of(&text.replace("\r\n", "\n"))),
        // It also takes numbers that JSON does not, such as `.5` and `007`.
        (Control::Number, Some(text)) => Some(parse(text).or_else(|error| {
            let number = text.parse::<i64>().map(|whole| Json::of(&whole)).ok();
            number
                .or(text.parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| Json::of(&number)))
                .ok_or(error)
        })?),
        (_, Some(text)) => Some(parse(text)?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_field_gives_the_type_that_its_schema_names_and_a_blank_one_is_left_out() {
        let schema = json!({"required": ["tags"], "properties": {
            "note": {"type": "string"}, "id": {"type": "integer"}, "share": {"type": ["number", "null"]},
            "size": {"enum": ["1", 1]}, "tags": {"type": "array", "items": {"enum": ["a"]}},
            "a.b": {"properties": {"ok": {"type": "boolean"}}}, "unset": {"properties": {"x": {}}}, "blank": {"type": "string"},
        }});
        let typed = [
            ("f.0", "12\r\ntrue"),
            ("f.1", "12345678901234567890123"),
            ("f.2", ".5"),
            ("f.3", r#""1""#),
            ("f.5.0", "false"),
            ("f.7", ""),
        ];
        let form = typed.iter().fold(Query::default(), |form, (name, value)| form.adding(name, value));
        let expected =
            r#"{"note":"12\ntrue","id":12345678901234567890123,"share":0.5,"size":"1","tags":[],"a.b":{"ok":false}}"#;
        assert_eq!(read(&schema, &form).unwrap().to_string(), expected);
        assert!(read(&schema, &form.with("f.6.0", "{")).unwrap_err().message().starts_with("`x` holds no JSON"));
    }
}
