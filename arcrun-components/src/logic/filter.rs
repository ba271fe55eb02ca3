//! `filter`.

use std::collections::HashMap;

use arcrun_core::StepContext;
use arcrun_core::internal::{Comparison, Json, Kind};
use serde::Deserialize;
use serde_json::Value;

use super::branching;
use super::key::Key;
use super::result::{Computed, items, unless_cancelled};
use crate::parameters::AnyList;
use crate::support::{at, blocking, refuse};

/// Items times the bytes of the condition. Work past this takes a core's turn, however small its parameters are.
const LONG_WORK: usize = 1 << 20;
/// What `group_by` takes for each item at most, beside its text.
const BYTES_PER_ITEM: usize = 160;

#[derive(Deserialize)]
pub(super) struct Filter {
    #[serde(rename = "items")]
    _items: AnyList,
    #[serde(default)]
    condition: Value,
    group_by: Option<Key>,
}

#[derive(Deserialize)]
struct Test {
    key: Key,
    #[serde(default)]
    op: Operator,
    /// Taken from the parameters' text, which has every digit.
    #[serde(skip)]
    value: Json,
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

impl Test {
    fn passes(&self, item: &Json) -> bool {
        let Some(found) = self.key.read(item) else { return false };
        let comparison = match (&self.op, found.kind()) {
            (Operator::Contains, Kind::List) => {
                return found.items().any(|member| Comparison::Eq.holds(&member, &self.value));
            }
            (Operator::Contains, Kind::Text | Kind::Number) => {
                return found.as_text().contains(&*self.value.as_text());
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

pub(super) async fn filter(filter: Filter, parameters: Json, step: StepContext) -> Computed {
    let count = parameters.get_or_null("items").items().count();
    if filter.group_by.is_some() {
        step.reserve(count * BYTES_PER_ITEM).await?;
    }
    if count.saturating_mul(parameters.get_or_null("condition").text().len()) < LONG_WORK {
        return unless_cancelled(compute(filter, &parameters, &step), &step);
    }
    step.take_core().await;
    blocking(move || unless_cancelled(compute(filter, &parameters, &step), &step)).await
}

fn compute(Filter { condition, group_by, .. }: Filter, parameters: &Json, step: &StepContext) -> Computed {
    let list = &parameters.get_or_null("items");
    let kept = match condition {
        Value::Null => list.clone(),
        Value::String(text) => {
            let condition = branching::condition(&text)?;
            for key in condition.compared_paths().iter().map(|path| Key::from(path.to_string())) {
                warn_if_missing(list, &key, Key::read_in_output, step);
            }
            Json::list(items(list, step).filter(|item| condition.holds(item)))
        }
        other => {
            let test = Test::deserialize(other)
                .map_err(|problem| refuse(format!("`condition` is not {{key, op, value}}: {problem}")))?;
            let test = Test { value: at(parameters, "condition.value"), ..test };
            if !test.value.is_null() {
                warn_if_missing(list, &test.key, Key::read, step);
            }
            Json::list(items(list, step).filter(|item| test.passes(item)))
        }
    };
    group_by.iter().for_each(|key| warn_if_missing(list, key, Key::read, step));
    let groups = group_by.map(|key| ("groups", grouped(items(&kept, step), &key)));
    Ok(Json::mapping([("items", kept.clone()), ("count", Json::of(&kept.items().count()))].into_iter().chain(groups)))
}

/// A key that no item has is most likely misspelt.
fn warn_if_missing(list: &Json, key: &Key, read: fn(&Key, &Json) -> Option<Json>, step: &StepContext) {
    if list.items().next().is_some() && items(list, step).all(|item| read(key, &item).is_none()) {
        step.warn("missing_key", &format!("no item of `items` has `{}`; check its spelling", key.written));
    }
}

/// The groups come in the order of their first items.
fn grouped(items: impl Iterator<Item = Json>, key: &Key) -> Json {
    let mut groups = HashMap::new();
    for (position, item) in items.enumerate() {
        let name = key.read(&item).unwrap_or_default().as_text().into_owned();
        groups.entry(name).or_insert_with(|| (position, Vec::with_capacity(1))).1.push(item);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_unstable_by_key(|(_, (first, _))| *first);
    Json::mapping(groups.into_iter().map(|(name, (_, items))| (name, Json::list(items))))
}
