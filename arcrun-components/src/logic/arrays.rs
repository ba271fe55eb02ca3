//! `array_ops`.

use std::cmp::{Ordering, max_by, min_by};
use std::collections::HashSet;

use arcrun_core::internal::{HEAVY_BYTES, Json, Kind};
use arcrun_core::{StepContext, StepError};
use serde::{Deserialize, Serialize};

use super::numbers::Number;
use super::result::{Computed, items, operation_result, unless_cancelled};
use crate::parameters::AnyList;
use crate::support::refuse;

/// What `sort` and `unique` take for each item, beside its text.
const BYTES_PER_ITEM: usize = 128;

#[derive(Deserialize)]
pub(super) struct ArrayOps {
    operation: Operation,
    #[serde(rename = "input")]
    _input: AnyList,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Count,
    First,
    Last,
    Reverse,
    Sum,
    Average,
    Min,
    Max,
    Sort,
    Unique,
    Flatten,
}

pub(super) async fn array_ops(ArrayOps { operation, .. }: ArrayOps, parameters: Json, step: StepContext) -> Computed {
    let list = parameters.get_or_null("input");
    if matches!(operation, Operation::Sort | Operation::Unique) {
        let bytes = list.items().count() * BYTES_PER_ITEM;
        step.reserve(bytes).await?;
        if bytes >= HEAVY_BYTES {
            step.take_core().await;
        }
    }
    operation_result(operation, unless_cancelled(compute(operation, &list, &step), &step)?)
}

fn compute(operation: Operation, list: &Json, step: &StepContext) -> Computed {
    let reduce = |combine: fn(Number, Number) -> Number| {
        items(list, step).enumerate().try_fold(None, |so_far: Option<Number>, (index, item)| {
            let number =
                Number::read(&item).map_err(|problem| refuse(format!("item {index} of `input`: {problem}")))?;
            Ok::<_, StepError>(Some(so_far.map_or(number, |so_far| combine(so_far, number))))
        })
    };
    let or_null = |number: Option<Number>| number.map_or(Ok(Json::default()), Number::into_json);
    let count = || list.items().count();
    Ok(match operation {
        Operation::Count => Json::of(&count()),
        Operation::First => list.items().next().unwrap_or_default(),
        Operation::Last => list.items().last().unwrap_or_default(),
        Operation::Reverse => {
            Json::list((0..count()).rev().take_while(|_| !step.is_cancelled()).filter_map(|index| list.item(index)))
        }
        Operation::Sum => reduce(Number::plus)?.unwrap_or(Number::Whole(0)).into_json()?,
        Operation::Average => {
            or_null(reduce(Number::plus)?.and_then(|sum| sum.divided_by(Number::Whole(count() as i128))))?
        }
        Operation::Min => or_null(reduce(|left, right| min_by(left, right, Number::order))?)?,
        Operation::Max => or_null(reduce(|left, right| max_by(left, right, Number::order))?)?,
        Operation::Sort => {
            let mut keyed = Vec::with_capacity(count());
            keyed.extend(items(list, step).map(SortKey::of).enumerate());
            keyed.sort_by(|(_, left), (_, right)| left.order(right));
            Json::list(keyed.into_iter().take_while(|_| !step.is_cancelled()).filter_map(|(index, _)| list.item(index)))
        }
        Operation::Unique => {
            let mut seen = HashSet::new();
            let key = |item: &Json| if &**item.text() == b"-0.0" { Json::of(&0.0) } else { Json::of(&item.sorted()) };
            Json::list(items(list, step).filter(|item| seen.insert(key(item).text().clone())))
        }
        Operation::Flatten => Json::flattened(items(list, step)),
    })
}

enum SortKey {
    Number(Number),
    Text(String),
    Other,
}

impl SortKey {
    fn of(item: Json) -> Self {
        match item.kind() {
            Kind::Number => Number::read(&item).map_or(Self::Other, Self::Number),
            Kind::Text => Self::Text(item.as_text().into()),
            _ => Self::Other,
        }
    }

    /// Numbers by size, then text by code point, then all else as it stood.
    fn order(&self, other: &Self) -> Ordering {
        let rank = |key: &Self| (!matches!(key, Self::Number(_)), !matches!(key, Self::Text(_)));
        match (self, other) {
            (Self::Number(left), Self::Number(right)) => left.order(right),
            (Self::Text(left), Self::Text(right)) => left.cmp(right),
            _ => rank(self).cmp(&rank(other)),
        }
    }
}
