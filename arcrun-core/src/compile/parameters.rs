//! Parses a node's parameters, and checks the literal ones against its contract.

use jsonschema::error::ValidationErrorKind;
use serde_json::{Map, Value};

use super::nodes::Site;
use super::{Components, relation};
use crate::base::schema::{self, Schema};
use crate::base::{text, time};
use crate::component::{Contract, ParameterKind};
use crate::expr::{Condition, Shape, Template};
use crate::plan::Action;
use crate::yaml::Findings;

pub(super) fn read(action: &Action, site: &Site<'_>, components: Components<'_>, findings: &mut Findings) -> Shape {
    let given = || site.entry.iter().filter(|(key, _)| !matches!(key.as_str(), "component" | "policy"));
    let (written, binding) = match action {
        Action::Call { written, binding } => (&**written, Some(binding)),
        Action::Unknown => ("", None),
        Action::Input | Action::PassOn | Action::Subflow => {
            for (key, _) in given() {
                let message = format!("node `{}` has no `component`, so it takes no parameter `{key}`", site.name);
                findings.error(
                    "unknown_parameter",
                    site.place.join(key).key(),
                    message,
                    "add a `component`, or remove it",
                );
            }
            return Shape::Map(Vec::new());
        }
    };
    let contract = components.contract(written);
    let entries = given().map(|(key, value)| {
        let kind = binding.and_then(|binding| binding.kinds.get(key).copied());
        if kind == Some(ParameterKind::Query) {
            refuse_placeholder(key, value.as_str().unwrap_or_default(), site, findings);
        }
        // Under a misspelt component, `code` is most likely source.
        if matches!(kind, Some(ParameterKind::Verbatim | ParameterKind::Query)) || (binding.is_none() && key == "code")
        {
            return (key.clone(), Shape::Literal(value.clone()));
        }
        let shape = match (Shape::parse(value, &site.place.join(key), findings), kind) {
            (Shape::Text(template), Some(ParameterKind::Url)) => Shape::Url(template),
            (Shape::Literal(value), Some(kind)) if contract.is_some() => {
                check_kind(kind, key, &value, site, findings);
                Shape::Literal(value)
            }
            (shape, _) => shape,
        };
        (key.clone(), shape)
    });
    let shape = Shape::Map(entries.collect());
    // A function with no parameters gets the data of the node before it.
    if let Some(contract) =
        contract.filter(|_| given().next().is_some() || !binding.is_some_and(|binding| binding.is_function))
    {
        let given: Map<_, _> = given().map(|(key, value)| (key.clone(), value.clone())).collect();
        check_contract(contract, &given.into(), &shape, site, findings);
    }
    shape
}

/// Other braces are the query's own, as in the array `'{{1,2},{3,4}}'`.
fn refuse_placeholder(key: &str, query: &str, site: &Site<'_>, findings: &mut Findings) {
    let mut braced = query.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0));
    let is_placeholder = |inner: &&str| {
        inner.trim_start().starts_with(char::is_alphabetic) && Template::parse(&format!("{{{{{inner}}}}}")).is_ok()
    };
    if let Some(inner) = braced.find(is_placeholder) {
        let message =
            format!("the `{key}` of node `{}` takes no template, since a value could change its meaning", site.name);
        let fix = format!(r#"write `:value` there, without quotes, and add `params: {{value: "{{{{{inner}}}}}"}}`"#);
        findings.error("template_in_query", site.place.join(key).word(inner), message, fix);
    }
}

fn check_kind(kind: ParameterKind, key: &str, value: &Value, site: &Site<'_>, findings: &mut Findings) {
    let (code, problem, fix) = match (kind, value) {
        (ParameterKind::Condition, Value::String(text)) => {
            ("invalid_condition", Condition::parse(text).err(), relation::condition_fix())
        }
        (ParameterKind::Duration, Value::String(text)) => {
            ("invalid_parameter", time::parse_duration(text).err(), "write an amount and a unit, like `30s`")
        }
        (ParameterKind::Schema, _) => {
            ("invalid_schema", Schema::new(value).err(), "write a JSON Schema, like {type: string}")
        }
        _ => return,
    };
    if let Some(problem) = problem {
        findings.error(code, site.place.join(key), format!("the `{key}` of node `{}`: {problem}", site.name), fix);
    }
}

fn check_contract(contract: &Contract, given: &Value, shape: &Shape, site: &Site<'_>, findings: &mut Findings) {
    let (name, id) = (site.name, contract.id());
    let see_contract = || format!("correct it by the contract of `{id}`");
    let schema = match contract.compiled_input() {
        Ok(schema) => schema,
        Err(problem) => {
            let message = format!("the input schema of the component `{id}` is not a JSON Schema: {problem}");
            return findings.error("invalid_schema", site.whole.clone(), message, "correct the component's contract");
        }
    };
    for mismatch in schema.mismatches(given) {
        let keys = schema::place(&mismatch);
        let place = if keys.is_empty() { site.whole.clone() } else { site.place.join_all(&keys) };
        let dotted = |key: &str| keys.iter().map(String::as_str).chain([key]).collect::<Vec<_>>().join(".");
        let part = shape.at(&keys);
        match mismatch.kind() {
            // Only a run can tell what a template gives.
            _ if matches!(part, Some(Shape::Text(_) | Shape::Url(_))) => {}
            ValidationErrorKind::AdditionalProperties { unexpected } => {
                let rule = mismatch.schema_path().as_str().trim_end_matches("/additionalProperties");
                let known = contract.input_schema().pointer(rule).and_then(|rule| rule["properties"].as_object());
                let known = known.into_iter().flat_map(Map::keys).map(String::as_str);
                let known: Vec<_> = known.chain(keys.is_empty().then_some("policy")).collect();
                for key in unexpected {
                    let message = format!("node `{name}`: `{id}` has no parameter `{}`", dotted(key));
                    let fix =
                        super::policy::misplaced(key).unwrap_or_else(|| text::suggest(key, known.iter().copied()));
                    findings.error("unknown_parameter", site.place.join_all(&keys).join(key).key(), message, fix);
                }
            }
            ValidationErrorKind::Required { property } => {
                let key = dotted(property.as_str().unwrap_or_default());
                let message = format!("node `{name}`: `{id}` needs the parameter `{key}`");
                findings.error("missing_parameter", place, message, format!("add `{key}` to `{name}` in `config`"));
            }
            kind if matches!(part, Some(Shape::Literal(_))) || matches!(kind, ValidationErrorKind::Type { .. }) => {
                let fix = match (kind, mismatch.instance().as_str()) {
                    (ValidationErrorKind::Enum { options }, Some(word)) => {
                        text::suggest(word, options.as_array().into_iter().flatten().filter_map(Value::as_str))
                    }
                    _ => see_contract(),
                };
                let place = place.word(mismatch.instance().as_str().unwrap_or_default());
                findings.error(
                    "invalid_parameter",
                    place,
                    format!("node `{name}`: {}", schema::describe(&mismatch)),
                    fix,
                );
            }
            _ => {}
        }
    }
}
