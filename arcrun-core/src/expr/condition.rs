//! The conditions of `IF`, `UNTIL`, `if_control` and `filter`.

use std::cmp::Ordering;

use super::path::{Absent, Found, Lookup, Path, walk_output};
use super::scanner::Scanner;
use crate::base::json::{Json, Kind, order_of_integers};
use crate::base::{limits, time};

/// A parsed condition, such as `count >= 10 && kind != 'test'`.
#[derive(Debug, Clone)]
pub struct Condition(Expression);

#[derive(Debug, Clone)]
enum Expression {
    Literal(Json),
    Path(Path),
    /// A lone name right of `==` or `!=`: a field if there is one, else text.
    Word(Path),
    Not(Box<Expression>),
    Compare(Box<Expression>, Comparison, Box<Expression>),
    All(Vec<Expression>),
    Any(Vec<Expression>),
}

impl Condition {
    /// Reads a condition, or says where it goes wrong.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut scanner = Scanner::new(text);
        let expression = any(&mut scanner, 0)?;
        if scanner.rest.trim().is_empty() {
            Ok(Self(expression))
        } else {
            Err(scanner.expected("`==`, `!=`, `>`, `>=`, `<`, `<=`, `&&` or `||`"))
        }
    }

    /// Whether the condition holds for `tested`. A key that it lacks is looked up in its `data`.
    pub fn holds(&self, tested: &Json) -> bool {
        self.test(tested).unwrap_or(false)
    }

    pub(crate) fn test(&self, tested: &impl Lookup) -> Result<bool, Absent> {
        self.0.is_true(tested)
    }

    /// The paths that it expects to find: those in a comparison, unless that is by `!=` or with `null`.
    pub fn compared_paths(&self) -> Vec<&Path> {
        let is_null = |side: &Expression| matches!(side, Expression::Literal(value) if value.is_null());
        let sides = self.expressions().filter_map(|expression| match expression {
            Expression::Compare(left, how, right) if *how != Comparison::Ne && !is_null(left) && !is_null(right) => {
                Some([&**left, &**right])
            }
            _ => None,
        });
        sides.flatten().filter_map(|side| side.path(false)).collect()
    }

    pub(crate) fn paths(&self) -> Vec<&Path> {
        self.expressions().filter_map(|expression| expression.path(true)).collect()
    }

    /// Without the bare words, which may be text.
    pub(crate) fn sure_paths(&self) -> Vec<&Path> {
        self.expressions().filter_map(|expression| expression.path(false)).collect()
    }

    fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let mut unread = vec![&self.0];
        std::iter::from_fn(move || {
            let expression = unread.pop()?;
            match expression {
                Expression::Literal(_) | Expression::Path(_) | Expression::Word(_) => {}
                Expression::Not(inner) => unread.push(inner),
                Expression::Compare(left, _, right) => unread.extend([&**left, &**right]),
                Expression::All(parts) | Expression::Any(parts) => unread.extend(parts),
            }
            Some(expression)
        })
    }
}

impl Lookup for Json {
    fn lookup(&self, path: &Path) -> Found {
        walk_output(self, path.keys())
    }
}

impl Expression {
    fn path(&self, with_words: bool) -> Option<&Path> {
        match self {
            Self::Path(path) => Some(path),
            Self::Word(path) if with_words => Some(path),
            _ => None,
        }
    }

    fn is_true(&self, tested: &impl Lookup) -> Result<bool, Absent> {
        Ok(!matches!(&**self.value(tested)?.text(), b"null" | b"false" | b"0" | b"0.0" | b"-0.0" | b"\"\""))
    }

    fn value(&self, tested: &impl Lookup) -> Found {
        let read = |path| match tested.lookup(path) {
            Err(Absent::Missing { .. }) => Ok(None),
            found => found.map(Some),
        };
        let truth = match self {
            Self::Literal(value) => return Ok(value.clone()),
            Self::Path(path) => return Ok(read(path)?.unwrap_or_default()),
            Self::Word(path) => return Ok(read(path)?.unwrap_or_else(|| Json::of(path.root()))),
            Self::Not(inner) => !inner.is_true(tested)?,
            Self::Compare(left, comparison, right) => {
                // Who writes `day >= '2026'` means the order of texts.
                let is_written = [left, right].iter().any(|side| matches!(&***side, Self::Literal(_)));
                let holds = if is_written { Comparison::holds_with_texts } else { Comparison::holds };
                holds(*comparison, &left.value(tested)?, &right.value(tested)?)
            }
            Self::All(parts) => parts.iter().try_fold(true, |all, part| Ok(all && part.is_true(tested)?))?,
            Self::Any(parts) => parts.iter().try_fold(false, |any, part| Ok(any || part.is_true(tested)?))?,
        };
        Ok(truth.into())
    }
}

type Parsed = Result<Expression, String>;

fn any(scanner: &mut Scanner<'_>, depth: usize) -> Parsed {
    joined(scanner, "||", Expression::Any, |scanner| {
        joined(scanner, "&&", Expression::All, |scanner| comparison(scanner, depth))
    })
}

/// Keeps a chain flat, so that its length adds no depth.
fn joined(
    scanner: &mut Scanner<'_>,
    operator: &str,
    join: fn(Vec<Expression>) -> Expression,
    part: impl Fn(&mut Scanner<'_>) -> Parsed,
) -> Parsed {
    let mut parts = vec![part(scanner)?];
    while scanner.eat(operator) {
        parts.push(part(scanner)?);
    }
    Ok(if parts.len() == 1 { parts.remove(0) } else { join(parts) })
}

fn comparison(scanner: &mut Scanner<'_>, depth: usize) -> Parsed {
    use Comparison::{Eq, Gt, Gte, Lt, Lte, Ne};
    const OPERATORS: [(&str, Comparison); 8] =
        [("===", Eq), ("!==", Ne), ("==", Eq), ("!=", Ne), (">=", Gte), ("<=", Lte), (">", Gt), ("<", Lt)];
    let left = operand(scanner, depth)?;
    let Some((_, operator)) = OPERATORS.into_iter().find(|(token, _)| scanner.eat(token)) else { return Ok(left) };
    let right = match operand(scanner, depth)? {
        Expression::Path(path) if matches!(operator, Eq | Ne) && path.rest().is_empty() => Expression::Word(path),
        other => other,
    };
    Ok(Expression::Compare(left.into(), operator, right.into()))
}

fn operand(scanner: &mut Scanner<'_>, depth: usize) -> Parsed {
    if depth > limits::NESTING {
        Err(format!("it nests deeper than the limit of {} levels", limits::NESTING))
    } else if scanner.eat("!") {
        Ok(Expression::Not(operand(scanner, depth + 1)?.into()))
    } else if scanner.eat("(") {
        let inner = any(scanner, depth + 1)?;
        scanner.expect(")").map(|()| inner)
    } else if let Some(value) = scanner.scalar()? {
        Ok(Expression::Literal(value))
    } else {
        Path::scan(scanner, false).map(Expression::Path)
    }
}

/// How two values are compared. A numeric string compares with a number as a number, and two times as instants.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Comparison {
    /// `==`
    Eq,
    /// `!=`
    Ne,
    /// `>`
    Gt,
    /// `>=`
    Gte,
    /// `<`
    Lt,
    /// `<=`
    Lte,
}

impl Comparison {
    /// Whether `left` stands to `right` in this way. Unlike types have no order.
    pub fn holds(self, left: &Json, right: &Json) -> bool {
        let amounts = order_of_amounts(left, right).filter(|_| !matches!(self, Self::Eq | Self::Ne));
        amounts.map_or_else(|| self.holds_with_texts(left, right), |order| self.accepts(order))
    }

    /// The same, but two texts stay texts even if both hold numbers.
    fn holds_with_texts(self, left: &Json, right: &Json) -> bool {
        match Self::order(left, right) {
            Some(order) => self.accepts(order),
            None => matches!(self, Self::Eq | Self::Ne) && (left == right) == (self == Self::Eq),
        }
    }

    fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Gt => order.is_gt(),
            Self::Gte => order.is_ge(),
            Self::Lt => order.is_lt(),
            Self::Lte => order.is_le(),
        }
    }

    /// The order of two numbers, two texts, two booleans, or a number and a numeric text.
    fn order(left: &Json, right: &Json) -> Option<Ordering> {
        match (left.kind(), right.kind()) {
            (Kind::Text, Kind::Text) => {
                let (left, right) = (left.as_text(), right.as_text());
                let instants = time::instant(&left).and_then(|left| Some(left.cmp(&time::instant(&right)?)));
                instants.or_else(|| Some(left.cmp(&right)))
            }
            (Kind::Number | Kind::Text, Kind::Number | Kind::Text) => {
                let (left, right) = (left.as_text(), right.as_text());
                let real = |text: &str| text.trim().parse().ok().filter(|real: &f64| real.is_finite());
                order_of_integers(left.trim(), right.trim()).or_else(|| real(&left)?.partial_cmp(&real(&right)?))
            }
            (Kind::Boolean, Kind::Boolean) => Some(left.as_bool().cmp(&right.as_bool())),
            _ => None,
        }
    }
}

/// The exact order of two texts that hold decimal numbers, as the cells of a CSV file do. It is not for `==`, since `007` and `7`
/// are different ids.
fn order_of_amounts(left: &Json, right: &Json) -> Option<Ordering> {
    let texts = [left.as_str()?, right.as_str()?];
    let [left, right] = texts.each_ref().map(|text| text.trim().split_once('.').unwrap_or((text.trim(), "")));
    let places = left.1.len().max(right.1.len());
    let scaled = |(whole, fraction): (&str, &str)| {
        let is_number = whole.ends_with(|last: char| last.is_ascii_digit()) || !fraction.is_empty();
        is_number.then(|| [whole, fraction, &"0".repeat(places - fraction.len())].concat())
    };
    order_of_integers(&scaled(left)?, &scaled(right)?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn conditions_follow_the_rules() {
        let tested = Json::of(&json!({"success": true, "data": {
            "n": 10, "text": "10", "state": "ok", "empty": [], "zero": 0, "blank": "", "big": 9007199254740993_u64,
            "odd key": 1, "名字": "小明", "my-step": {"n": 1}, "same": "ok",
        }}));
        let true_ones = [
            "success && data.n == 10",
            "n === 10.0",
            "text == 10",
            "text > 9",
            "n >= -1.5",
            "state == ok",
            "state == same",
            "state != \"bad\"",
            "missing == null",
            "!missing",
            "empty",
            "!zero && !blank",
            "empty.length == 0",
            "(n < 5 || n > 7) && !(n == 8)",
            "big != 9007199254740992",
            "[\"odd key\"] == 1",
            "名字 == 小明",
            "my-step.n == 1",
            "'a' < 'b'",
            "'20260105' >= '2026' && '20260105' < '2027' && text < '9'",
            "true || false && false",
            "89000000000000000123 != 89000000000000000124",
            "89000000000000000123 == '89000000000000000123'",
            "-89000000000000000123 < -89000000000000000122",
            "'-0' == 0 && '+007' == 7 && -1 < 0",
            "'2026-01-01T10:00:00+09:00' < '2026-01-01T05:00:00Z'",
            "'2026-01-01T05:00:00.5Z' > '2026-01-01T05:00:00Z'",
            "'2026-01-01T14:00:00+09:00' == '2026-01-01T05:00:00.000Z'",
            "'2026-01-01T10:00:00+09:00' > '2026-01-01T05:00'",
        ];
        let false_ones =
            ["state > 1", "state <= 1", "missing < 1", "missing >= null", "text == '10.0'", "zero == false"];
        for text in true_ones {
            assert!(Condition::parse(text).unwrap().holds(&tested), "{text}");
        }
        for text in false_ones {
            assert!(!Condition::parse(text).unwrap().holds(&tested), "{text}");
        }
    }

    #[test]
    fn two_fields_that_hold_decimal_numbers_are_ordered_by_size() {
        let holds = |text, a, b| Condition::parse(text).unwrap().holds(&Json::of(&json!({"a": a, "b": b})));
        let amounts = [
            ("9", "100"),
            ("9.5", "10"),
            ("-10.5", "-9"),
            (".5", "0.75"),
            ("9.0000000000000000001", "09.0000000000000000002"),
        ];
        for (less, more) in
            amounts.into_iter().chain([("10a", "9a"), ("10e1", "9e1"), ("1.10.0", "1.9.0"), ("", "-1.5")])
        {
            assert!(holds("a < b && b > a", less, more), "{less} < {more}");
        }
        assert!(holds("a <= b && a >= b && a != b", "10", "10.0"));
    }

    #[test]
    fn broken_conditions_are_refused() {
        let deep = "(".repeat(129) + "a" + &")".repeat(129);
        for text in ["", "a >", "a = 1", "a and b", "(a", "a == 'b", "{{a}}", "a < b < c", "a + 1", &deep] {
            assert!(Condition::parse(text).is_err(), "{text}");
        }
        assert!(Condition::parse(&vec!["a"; 100_000].join(" && ")).unwrap().holds(&Json::of(&json!({"a": 1}))));
    }
}
