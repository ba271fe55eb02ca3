//! `number_ops`, and arithmetic that keeps whole numbers exact.

use std::cmp::{Ordering, max_by, min_by};

use arcrun_core::StepContext;
use arcrun_core::internal::{Json, Kind};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::result::{Computed, IGNORED_ARGUMENT, operation_result, required};
use crate::parameters::Count;
use crate::support::{NUMBER_ROUNDED, refuse};

const MOST_DECIMALS: usize = 100;
/// A double keeps any decimal number of this many digits.
const SURE_DIGITS: usize = 15;

#[derive(Deserialize)]
pub(super) struct NumberOps {
    operation: Operation,
    input: Number,
    #[serde(default)]
    args: Arguments,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Round,
    Floor,
    Ceil,
    Abs,
    Add,
    Subtract,
    Multiply,
    Divide,
    Mod,
    Min,
    Max,
    Format,
}

#[derive(Default, Deserialize)]
struct Arguments {
    value: Option<Number>,
    decimals: Option<Count>,
}

pub(super) fn number_ops(NumberOps { operation, input, args }: NumberOps, step: &StepContext) -> Computed {
    let rounds = matches!(operation, Operation::Round | Operation::Floor | Operation::Ceil | Operation::Format);
    if args.decimals.is_some() && !rounds {
        step.warn(IGNORED_ARGUMENT, "this operation does not round by `args.decimals`; follow it with `round`");
    } else if args.value.is_some() && rounds {
        step.warn(IGNORED_ARGUMENT, "this operation has no `args.value`; give the places as `args.decimals`");
    }
    let value = || required(args.value, "args.value");
    let by_zero = || refuse("`args.value` is 0, and nothing can be divided by it; test for that first");
    let decimals = args.decimals.map(|decimals| decimals.0.min(MOST_DECIMALS));
    let rounded = |round| input.rounded(round, decimals.unwrap_or(0));
    let result = match operation {
        Operation::Round => rounded(f64::round),
        Operation::Floor => rounded(f64::floor),
        Operation::Ceil => rounded(f64::ceil),
        Operation::Abs => input.combine(input, |whole, _| whole.checked_abs(), |real, _| real.abs()),
        Operation::Add => input.plus(value()?),
        Operation::Subtract => input.combine(value()?, i128::checked_sub, |a, b| a - b),
        Operation::Multiply => input.combine(value()?, i128::checked_mul, |a, b| a * b),
        Operation::Divide => input.divided_by(value()?).ok_or_else(by_zero)?,
        Operation::Mod if value()?.real() == 0.0 => return Err(by_zero()),
        Operation::Mod => input.combine(value()?, i128::checked_rem, |a, b| a % b),
        Operation::Min => min_by(input, value()?, Number::order),
        Operation::Max => max_by(input, value()?, Number::order),
        Operation::Format => {
            input.warn_if_rounded(step);
            let text = input.rounded(f64::round, decimals.unwrap_or(2)).formatted(decimals.unwrap_or(2));
            if matches!(input, Number::Real(_)) && text.replace(['-', '.'], "").trim_matches('0').len() > SURE_DIGITS {
                step.warn(
                    NUMBER_ROUNDED,
                    &format!("only the first {SURE_DIGITS} digits are sure; keep a longer decimal as text"),
                );
            }
            return operation_result(operation, Json::of(&text));
        }
    };
    operation_result(operation, result.into_json(step)?)
}

/// A number, or text that holds one.
#[derive(Clone, Copy)]
pub(super) enum Number {
    Whole(i128),
    Real(f64),
    /// An integer that has lost digits, or what was computed from one.
    Rounded(f64),
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(&Json::of(&Value::deserialize(deserializer)?)).map_err(D::Error::custom)
    }
}

impl Number {
    pub fn read(value: &Json) -> Result<Self, String> {
        let text = match value.kind() {
            kind @ (Kind::List | Kind::Mapping) => return Err(format!("expected a number, and got {kind}")),
            _ => value.as_text(),
        };
        let real = || {
            let real = text.trim().parse().ok().filter(|real: &f64| real.is_finite())?;
            Some(if text.contains(['.', 'e', 'E']) { Self::Real(real) } else { Self::Rounded(real) })
        };
        text.trim()
            .parse()
            .map(Self::Whole)
            .ok()
            .or_else(real)
            .ok_or_else(|| format!("expected a number, and got {value}"))
    }

    fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) | Self::Rounded(real) => real,
        }
    }

    fn loses_digits_as_real(self) -> bool {
        match self {
            Self::Whole(whole) => self.real() as i128 != whole,
            other => matches!(other, Self::Rounded(_)),
        }
    }

    /// Exact where both are whole and `whole` gives a result.
    fn combine(self, other: Self, whole: fn(i128, i128) -> Option<i128>, real: fn(f64, f64) -> f64) -> Self {
        let exact = if let (Self::Whole(a), Self::Whole(b)) = (self, other) { Some(whole(a, b)) } else { None };
        let real = real(self.real(), other.real());
        match exact {
            Some(Some(whole)) => Self::Whole(whole),
            Some(None) if real.abs() >= i128::MAX as f64 => Self::Rounded(real),
            _ if self.loses_digits_as_real() || other.loses_digits_as_real() => Self::Rounded(real),
            _ => Self::Real(real),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        self.combine(other, i128::checked_add, |a, b| a + b)
    }

    pub fn divided_by(self, other: Self) -> Option<Self> {
        let exactly = |a: i128, b| a.checked_div(b).filter(|_| a % b == 0);
        (other.real() != 0.0).then(|| self.combine(other, exactly, |a, b| a / b))
    }

    pub fn order(&self, other: &Self) -> Ordering {
        // Past 2^53 several whole numbers share one real, and are told apart by their exact value.
        let exact = |number: &Self| if let Self::Whole(whole) = number { *whole } else { number.real() as i128 };
        self.real().partial_cmp(&other.real()).unwrap_or(Ordering::Equal).then(exact(self).cmp(&exact(other)))
    }

    /// The point is moved in the decimal form, since 4.35 times 100 is not 435 in binary.
    fn rounded(self, round: fn(f64) -> f64, decimals: usize) -> Self {
        let Self::Real(real) = self else { return self };
        let shifted = |real: f64, sign: &str| {
            format!("{real}e{sign}{decimals}").parse().ok().filter(|moved: &f64| moved.is_finite())
        };
        // Adding zero turns a negative zero into a plain one.
        shifted(real, "").and_then(|moved| shifted(round(moved), "-")).map_or(self, |rounded| Self::Real(rounded + 0.0))
    }

    fn formatted(self, decimals: usize) -> String {
        match self {
            Self::Whole(whole) if decimals == 0 => whole.to_string(),
            Self::Whole(whole) => format!("{whole}.{}", "0".repeat(decimals)),
            Self::Real(real) | Self::Rounded(real) => format!("{real:.decimals$}"),
        }
    }

    fn warn_if_rounded(self, step: &StepContext) {
        if let Self::Rounded(_) = self {
            step.warn(
                NUMBER_ROUNDED,
                "a long integer had to be rounded; for exact arithmetic use `code` with `integers: bigint`",
            );
        }
    }

    pub fn into_json(self, step: &StepContext) -> Computed {
        self.warn_if_rounded(step);
        let Self::Whole(whole) = self else {
            let whole = (self.real().fract() == 0.0).then_some(self.real() as i128);
            let number =
                whole.and_then(serde_json::Number::from_i128).or_else(|| serde_json::Number::from_f64(self.real()));
            let too_large = || refuse("the result is too large for a JSON number; scale the values down");
            return number.map(|number| Json::of(&number)).ok_or_else(too_large);
        };
        Ok(Json::of(&whole))
    }
}
