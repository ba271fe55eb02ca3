//! `filter`.

use std::borrow::Cow;

use arcrun_core::internal::{Comparison, Path, as_text};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::branching;
use super::result::Computed;
use crate::support::refuse;

#[derive(Deserialize)]
pub(super) struct Filter {
    items: Vec<Value>,
    #[serde(default)]
    condition: Value,
    group_by: Option<Key>,
}

#[derive(Deserialize)]
struct Test {
    key: Key,
    #[serde(default)]
    op: Operator,
    #[serde(default)]
    value: Value,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operator {
    #[default]
    Eq,
    Ne,
    Gt,
    Gte,
    Lt,
    Lte,
    Contains,
}

/// A key of an item as it is written, or else a path into the item.
#[derive(Deserialize)]
#[serde(from = "String")]
struct Key(String, Option<Path>);

impl From<String> for Key {
    fn from(key: String) -> Self {
        let path = Path::parse(&key).ok();
        Self(key, path)
    }
}

impl Key {
    fn read<'a>(&self, item: &'a Value) -> Option<Cow<'a, Value>> {
        item.get(&self.0).map(Cow::Borrowed).or_else(|| self.1.as_ref()?.read(item))
    }
}

impl Test {
    fn passes(&self, item: &Value) -> bool {
        let Some(found) = self.key.read(item) else { return false };
        let comparison = match (&self.op, &*found) {
            (Operator::Contains, Value::Array(members)) => {
                return members.iter().any(|member| Comparison::Eq.holds(member, &self.value));
            }
            (Operator::Contains, Value::String(_) | Value::Number(_)) => {
                return as_text(&found).contains(&*as_text(&self.value));
            }
            (Operator::Contains, _) => return false,
            (Operator::Eq, _) => Comparison::Eq,
            (Operator::Ne, _) => Comparison::Ne,
            (Operator::Gt, _) => Comparison::Gt,
            (Operator::Gte, _) => Comparison::Gte,
            (Operator::Lt, _) => Comparison::Lt,
            (Operator::Lte, _) => Comparison::Lte,
        };
        comparison.holds(&found, &self.value)
    }
}

pub(super) fn filter(Filter { mut items, condition, group_by }: Filter) -> Computed {
    match condition {
        Value::Null => {}
        Value::String(text) => {
            let condition = branching::condition(&text)?;
            items.retain(|item| condition.holds(item));
        }
        other => {
            let test = Test::deserialize(other)
                .map_err(|problem| refuse(format!("`condition` is not {{key, op, value}}: {problem}")))?;
            items.retain(|item| test.passes(item));
        }
    }
    let mut data = json!({"items": items, "count": items.len()});
    if let Some(key) = group_by {
        let mut groups = Map::new();
        for item in items {
            let name = as_text(&key.read(&item).unwrap_or_default()).into_owned();
            if let Value::Array(group) = groups.entry(name).or_insert(json!([])) {
                group.push(item);
            }
        }
        data["groups"] = groups.into();
    }
    Ok(data)
}
