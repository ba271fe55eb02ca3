//! `array_ops`.

use std::cmp::Ordering;
use std::collections::HashSet;

use arcrun_core::internal::{HEAVY_BYTES, Json, Kind, instant};
use arcrun_core::{StepContext, StepError};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::key::Key;
use super::numbers::Number;
use super::result::{Computed, IGNORED_ARGUMENT, items, operation_result, required, unless_cancelled};
use crate::parameters::AnyList;
use crate::support::refuse;

/// What `sort` and `unique` take for each item, beside its text.
const BYTES_PER_ITEM: usize = 128;
/// As many as a loop takes.
const LONGEST_RANGE: usize = 1_000_000;
const ARGUMENTS: [&str; 5] = ["key", "size", "start", "end", "step"];

#[derive(Deserialize)]
pub(super) struct ArrayOps {
    operation: Operation,
    input: Option<AnyList>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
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
    MinBy,
    MaxBy,
    Sort,
    Unique,
    Flatten,
    Pluck,
    Batch,
    Range,
}

pub(super) async fn array_ops(
    ArrayOps { operation, input }: ArrayOps,
    parameters: Json,
    step: StepContext,
) -> Computed {
    let (list, args) = (parameters.get_or_null("input"), parameters.get_or_null("args"));
    // Only a warning, since the first release took any.
    if let Some((name, _)) = args.members().find(|(name, _)| !ARGUMENTS.contains(&&**name)) {
        let advice =
            if operation == Operation::Sort { "for the greatest first, follow it with `reverse`" } else { "remove it" };
        step.warn(IGNORED_ARGUMENT, &format!("`array_ops` has no `args.{name}`; {advice}"));
    }
    if operation == Operation::Range {
        return operation_result(operation, range(&args)?);
    }
    required(input, "input")?;
    if matches!(operation, Operation::Sort | Operation::Unique) {
        let bytes = list.items().count() * BYTES_PER_ITEM;
        step.reserve(bytes).await?;
        if bytes >= HEAVY_BYTES {
            step.take_core().await;
        }
    }
    let key = args.get("key").filter(|key| !key.is_null()).map(|key| key.as_text().into_owned().into());
    operation_result(operation, unless_cancelled(List { list, key, step: &step }.compute(operation, &args), &step)?)
}

fn integer(args: &Json, name: &str) -> Result<Option<i64>, StepError> {
    let read = |value: Json| {
        let parsed = value.as_text().trim().trim_end_matches(".0").parse();
        parsed.map_err(|_| refuse(format!("`args.{name}` is {value}, and must be a whole number")))
    };
    args.get(name).filter(|value| !value.is_null()).map(read).transpose()
}

/// From `start` up to, and without, `end`.
fn range(args: &Json) -> Computed {
    let (start, end) = (integer(args, "start")?.unwrap_or(0), required(integer(args, "end")?, "args.end")?);
    let step = integer(args, "step")?.unwrap_or(1);
    let numbers = std::iter::successors(Some(start), |last| last.checked_add(step));
    let numbers = numbers.take_while(|number| if step > 0 { *number < end } else { *number > end });
    if step == 0 || numbers.clone().nth(LONGEST_RANGE).is_some() {
        return Err(refuse(format!("a range has at most {LONGEST_RANGE} numbers, and an `args.step` that is not 0")));
    }
    Ok(Json::list(numbers.map(|number| Json::of(&number))))
}

struct List<'a> {
    list: Json,
    key: Option<Key>,
    step: &'a StepContext,
}

impl List<'_> {
    fn compute(&self, operation: Operation, args: &Json) -> Computed {
        let (Self { list, step, .. }, count) = (self, || self.list.items().count());
        self.check_key(operation)?;
        Ok(match operation {
            Operation::Count => Json::of(&count()),
            Operation::First => list.items().next().unwrap_or_default(),
            Operation::Last => list.items().last().unwrap_or_default(),
            Operation::Reverse => self.picked((0..count()).rev()),
            Operation::Sum => self.sum()?.into_json(step)?,
            Operation::Average => {
                let average = self.sum()?.divided_by(Number::Whole(count() as i128));
                average.map_or(Ok(Json::default()), |average| average.into_json(step))?
            }
            Operation::Min | Operation::Max => self.extreme(operation == Operation::Max)?,
            Operation::MinBy | Operation::MaxBy => match self.text_among_amounts() {
                Some(problem) => return Err(refuse(format!("{problem}; correct it, or `filter` it out first"))),
                None => self.item_with_extreme(operation == Operation::MaxBy),
            },
            Operation::Sort => {
                if let Some(problem) = self.text_among_amounts() {
                    step.warn("sorted_as_text", &format!("{problem}, so it was sorted as text, after any numbers"));
                }
                let mut keyed = Vec::with_capacity(count());
                keyed.extend(self.sort_keys().enumerate());
                keyed.sort_by(|(_, left), (_, right)| left.order(right));
                self.picked(keyed.into_iter().map(|(index, _)| index))
            }
            Operation::Unique => {
                let mut seen = HashSet::new();
                let plain =
                    |value: Json| if &**value.text() == b"-0.0" { Json::of(&0.0) } else { Json::of(&value.sorted()) };
                // Items that lack the key are not known to be the same.
                let is_new =
                    |item: &Json| self.value_of(item).is_none_or(|value| seen.insert(plain(value).text().clone()));
                Json::list(items(list, step).filter(is_new))
            }
            Operation::Flatten => Json::flattened(items(list, step).filter_map(|item| self.value_of(&item))),
            Operation::Pluck => Json::list(self.values()),
            Operation::Batch => {
                let size =
                    usize::try_from(required(integer(args, "size")?, "args.size")?).ok().filter(|size| *size > 0);
                let (size, mut rest) =
                    (size.ok_or_else(|| refuse("`args.size` must be at least 1"))?, items(list, step).peekable());
                Json::list(std::iter::from_fn(|| rest.peek().is_some().then(|| Json::list(rest.by_ref().take(size)))))
            }
            Operation::Range => range(args)?,
        })
    }

    /// A key that no item has is most likely misspelt. Pages that are all empty have none either, so gathering only warns.
    fn check_key(&self, operation: Operation) -> Result<(), StepError> {
        use Operation::{Batch, Count, First, Flatten, Last, MaxBy, MinBy, Pluck, Reverse};
        let key = match (&self.key, operation) {
            (None, MinBy | MaxBy | Pluck) => return required(None, "args.key"),
            (None, _) | (_, Count | First | Last | Reverse | Batch) => return Ok(()),
            (Some(key), _) => key,
        };
        let message = format!("no item of `input` has `{}`; check `args.key`", key.written);
        match self.list.items().next().is_none() || self.values().any(|value| !value.is_null()) {
            true => {}
            false if matches!(operation, Flatten | Pluck) => self.step.warn("missing_key", &message),
            false => return Err(refuse(message)),
        }
        Ok(())
    }

    /// The item, or what it has at the key.
    fn value_of(&self, item: &Json) -> Option<Json> {
        match &self.key {
            Some(key) => key.read_in_output(item).filter(|value| !value.is_null()),
            None => Some(item.clone()),
        }
    }

    fn values(&self) -> impl Iterator<Item = Json> {
        items(&self.list, self.step).map(|item| self.value_of(&item).unwrap_or_default())
    }

    fn picked(&self, indices: impl Iterator<Item = usize>) -> Json {
        Json::list(indices.take_while(|_| !self.step.is_cancelled()).filter_map(|index| self.list.item(index)))
    }

    fn numbers(&self) -> impl Iterator<Item = Result<Number, StepError>> {
        let at = self.key.as_ref().map(|key| format!(", at `{}`", key.written)).unwrap_or_default();
        self.values().enumerate().map(move |(index, value)| {
            Number::read(&value).map_err(|problem| refuse(format!("item {index} of `input`{at}: {problem}")))
        })
    }

    fn sum(&self) -> Result<Number, StepError> {
        self.numbers().try_fold(Number::Whole(0), |sum, number| Ok(sum.plus(number?)))
    }

    /// The least or the greatest of numbers, or of times.
    fn extreme(&self, is_max: bool) -> Computed {
        if self.are_all(|text| instant(text).is_some()) {
            return Ok(self.value_of(&self.item_with_extreme(is_max)).unwrap_or_default());
        }
        let better = |best: Number, next: Number| if best.order(&next).is_le() == is_max { next } else { best };
        let best = self
            .numbers()
            .try_fold(None, |best, next| next.map(|next| Some(best.map_or(next, |best| better(best, next)))))?;
        best.map_or(Ok(Json::default()), |best| best.into_json(self.step))
    }

    /// The first of those that are equal. An item without a number or a text at the key is passed over.
    fn item_with_extreme(&self, is_max: bool) -> Json {
        let keyed = self.sort_keys().enumerate().filter(|(_, key)| !matches!(key, SortKey::Other));
        let best = keyed.min_by(|(_, left), (_, right)| if is_max { right.order(left) } else { left.order(right) });
        best.and_then(|(index, _)| self.list.item(index)).unwrap_or_default()
    }

    /// Whether the values that are there are all texts, and of one kind.
    fn are_all(&self, is_of_the_kind: impl Fn(&str) -> bool) -> bool {
        let mut present = self.values().filter(|value| self.key.is_none() || !value.is_null()).peekable();
        present.peek().is_some() && present.all(|value| value.as_str().is_some_and(|text| is_of_the_kind(&text)))
    }

    /// Whether the key holds amounts: a number, or mostly texts that are written as one. One `1984` among titles makes none.
    fn has_amounts(&self) -> bool {
        let has_comma =
            |text: &str| text.contains(',') && text.replace([',', '.', ' ', '-'], "").parse::<u128>().is_ok();
        let texts = || self.values().filter(is_filled_text);
        let amounts = || texts().filter(|text| Number::read(text).is_ok() || has_comma(&text.as_text()));
        self.key.is_some()
            && (self.values().any(|value| value.kind() == Kind::Number) || 2 * amounts().count() > texts().count())
    }

    /// Describes the first text that is no number, among amounts: `n/a`, or one written like `9,50`.
    fn text_among_amounts(&self) -> Option<String> {
        let key = self.key.as_ref().filter(|_| self.has_amounts())?;
        let is_odd = |value: &Json| is_filled_text(value) && Number::read(value).is_err();
        let (index, value) = self.values().enumerate().find(|(_, value)| is_odd(value))?;
        Some(format!("item {index} of `input` has {value} at `{}`, which is not a number", key.written))
    }

    fn sort_keys(&self) -> impl Iterator<Item = SortKey> {
        let are_times = self.are_all(|text| instant(text).is_some());
        // A column of a CSV file has its numbers as text, and perhaps some empty cells.
        let has_amounts = self.has_amounts();
        self.values().map(move |value| match value.kind() {
            Kind::Text if are_times => instant(&value.as_text()).map_or(SortKey::Other, SortKey::Time),
            Kind::Text if !has_amounts => SortKey::Text(value.as_text().into()),
            Kind::Text if !is_filled_text(&value) => SortKey::Other,
            Kind::Text | Kind::Number => {
                Number::read(&value).map_or_else(|_| SortKey::Text(value.as_text().into()), SortKey::Number)
            }
            _ => SortKey::Other,
        })
    }
}

fn is_filled_text(value: &Json) -> bool {
    value.as_str().is_some_and(|text| !text.trim().is_empty())
}

enum SortKey {
    Number(Number),
    Time(Timestamp),
    Text(String),
    Other,
}

impl SortKey {
    /// Numbers by size, then text by code point, then all else as it stood.
    fn order(&self, other: &Self) -> Ordering {
        let rank = |key: &Self| (!matches!(key, Self::Number(_)), matches!(key, Self::Other));
        match (self, other) {
            (Self::Number(left), Self::Number(right)) => left.order(right),
            (Self::Time(left), Self::Time(right)) => left.cmp(right),
            (Self::Text(left), Self::Text(right)) => left.cmp(right),
            _ => rank(self).cmp(&rank(other)),
        }
    }
}
