//! `array_ops`.

use std::cmp::Ordering;
use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::numbers::Number;
use super::result::{Computed, operation_result};
use crate::support::refuse;

#[derive(Deserialize)]
pub(super) struct ArrayOps {
    operation: Operation,
    input: Vec<Value>,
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

pub(super) fn array_ops(ArrayOps { operation, input: mut items }: ArrayOps) -> Computed {
    let numbers = || {
        let read = |(index, item)| {
            Number::deserialize(item).map_err(|problem| refuse(format!("item {index} of `input`: {problem}")))
        };
        items.iter().enumerate().map(read).collect::<Result<Vec<_>, _>>()
    };
    let sum = || numbers().map(|numbers| numbers.into_iter().fold(Number::Whole(0), Number::plus));
    let or_null = |number: Option<Number>| number.map_or(Ok(Value::Null), Number::into_value);
    let result = match operation {
        Operation::Count => items.len().into(),
        Operation::First => items.into_iter().next().unwrap_or_default(),
        Operation::Last => items.pop().unwrap_or_default(),
        Operation::Reverse => items.into_iter().rev().collect(),
        Operation::Sum => sum()?.into_value()?,
        Operation::Average => or_null(sum()?.divided_by(Number::Whole(items.len() as i128)))?,
        Operation::Min => or_null(numbers()?.into_iter().min_by(Number::order))?,
        Operation::Max => or_null(numbers()?.into_iter().max_by(Number::order))?,
        Operation::Sort => {
            items.sort_by(order);
            items.into()
        }
        Operation::Unique => {
            let mut seen = HashSet::new();
            items.retain(|item| seen.insert(item.clone()));
            items.into()
        }
        Operation::Flatten => {
            items.into_iter().flat_map(|item| if let Value::Array(inner) = item { inner } else { vec![item] }).collect()
        }
    };
    operation_result(operation, result)
}

/// Numbers by size, then text by code point, then all else as it stood.
fn order(left: &Value, right: &Value) -> Ordering {
    let rank = |value: &Value| (!value.is_number(), !value.is_string());
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => Number::of(left).order(&Number::of(right)),
        (Value::String(left), Value::String(right)) => left.cmp(right),
        _ => rank(left).cmp(&rank(right)),
    }
}
