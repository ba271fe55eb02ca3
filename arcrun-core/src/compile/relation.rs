//! The middle part of `A >> relation >> B`.

use crate::base::text;
use crate::expr::{Condition, Path};
use crate::plan::Relation;

#[derive(Clone, Copy)]
enum Word {
    OnSuccess,
    OnFail,
    Pipe,
    OnTrue,
    OnFalse,
    Branch,
    If,
    ForEach,
    Repeat,
    Subflow,
    Undo,
    Tool,
}

/// Each relation with its spellings, the usual one first.
const WORDS: [(Word, &[&str]); 12] = [
    (Word::OnSuccess, &["ON_SUCCESS", "SUCCESS"]),
    (Word::OnFail, &["ON_FAIL", "FAIL", "失敗時"]),
    (Word::Pipe, &["PIPE", "完成後", "ON_CLICK", "CLICK"]),
    (Word::OnTrue, &["ON_TRUE", "TRUE", "成立時", "為真時"]),
    (Word::OnFalse, &["ON_FALSE", "FALSE", "ELSE", "不成立時", "為假時", "否則"]),
    (Word::Branch, &["ON_BRANCH", "BRANCH", "分支"]),
    (Word::If, &["IF", "條件滿足時"]),
    (Word::ForEach, &["FOREACH", "對每個"]),
    (Word::Repeat, &["REPEAT"]),
    (Word::Subflow, &["CALLS_SUBFLOW", "SUBFLOW"]),
    (Word::Undo, &["ON_UNDO", "UNDO"]),
    (Word::Tool, &["TOOL"]),
];
const DESCRIPTIVE: [&str; 5] = ["IS_A", "CONTAINS", "HAS_STYLE", "HAS_BEHAVIOR", "CONTINUE"];

pub(super) struct Refusal {
    pub code: &'static str,
    pub message: String,
    pub fix: String,
    /// What was probably meant, so that the rest of the workflow is still checked.
    pub stand_in: Box<Relation>,
}

fn refuse(code: &'static str, message: String, fix: impl Into<String>) -> Refusal {
    Refusal { code, message, fix: fix.into(), stand_in: Relation::Pipe.into() }
}

pub(super) fn parse(written: &str) -> Result<Relation, Refusal> {
    let (first, rest) = split_word(written);
    let upper = first.to_uppercase();
    if let Some(word) = find(&upper) {
        return with_arguments(word, first, rest);
    }
    // Chinese needs no space before the variable.
    if let Some(rest) = written.strip_prefix("對每個") {
        return for_each(rest);
    }
    if DESCRIPTIVE.contains(&upper.as_str()) {
        let message = format!("`{first}` only describes how two nodes relate, and never runs anything");
        return Err(refuse(
            "descriptive_relation",
            message,
            "remove the line, or write `ON_SUCCESS` to run the target",
        ));
    }
    let meant = text::closest(first, WORDS.iter().flat_map(|(_, spellings)| spellings.iter().copied()));
    let fix = match meant {
        Some(meant) => format!("write `{meant}`"),
        None => format!("use one of {}", text::list(WORDS.map(|(_, spellings)| spellings[0]))),
    };
    let stand_in =
        meant.and_then(find).and_then(|word| with_arguments(word, first, rest).ok()).unwrap_or(Relation::Pipe);
    Err(Refusal {
        stand_in: stand_in.into(),
        ..refuse("unknown_relation", format!("there is no relation `{first}`"), fix)
    })
}

fn find(upper: &str) -> Option<Word> {
    WORDS.iter().find(|(_, spellings)| spellings.contains(&upper)).map(|(word, _)| *word)
}

fn split_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    let (word, rest) = text.split_at(text.find(|c: char| c.is_whitespace() || "(（".contains(c)).unwrap_or(text.len()));
    (word, rest.trim_start())
}

fn bracketed(text: &str) -> Option<&str> {
    Some(text.strip_prefix(['(', '（'])?.strip_suffix([')', '）'])?.trim()).filter(|inner| !inner.is_empty())
}

fn with_arguments(word: Word, first: &str, rest: &str) -> Result<Relation, Refusal> {
    let needs = |what: &str, example: &str| {
        refuse("invalid_relation", format!("`{first}` needs {what} in brackets"), format!("write `{first}({example})`"))
    };
    let plain = match word {
        Word::Branch => {
            let name = bracketed(rest).ok_or_else(|| needs("a branch's name", "paid"))?;
            let unquoted = ['"', '\''].into_iter().find_map(|quote| name.strip_prefix(quote)?.strip_suffix(quote));
            return Ok(Relation::Branch(unquoted.unwrap_or(name).into()));
        }
        Word::If => {
            return condition(bracketed(rest).ok_or_else(|| needs("a condition", "count > 0"))?).map(Relation::If);
        }
        Word::ForEach => return for_each(rest),
        Word::Tool => return tool(rest),
        Word::Repeat => return repeat(rest),
        Word::OnSuccess => Relation::OnSuccess,
        Word::OnFail => Relation::OnFail,
        Word::Pipe => Relation::Pipe,
        Word::OnTrue => Relation::Branch("true".into()),
        Word::OnFalse => Relation::Branch("false".into()),
        Word::Subflow => Relation::Subflow,
        Word::Undo => Relation::Undo,
    };
    if rest.is_empty() {
        Ok(plain)
    } else {
        Err(refuse("invalid_relation", format!("`{first}` takes nothing after it"), format!("remove `{rest}`")))
    }
}

pub(super) fn condition_fix() -> &'static str {
    "write it like `count >= 10 && kind != 'test'`; its paths stand without {{ }}, and read only the tested value"
}

fn condition(text: &str) -> Result<Condition, Refusal> {
    Condition::parse(text).map_err(|problem| {
        refuse("invalid_condition", format!("`{}` is not a condition: {problem}", text::cut(text, 80)), condition_fix())
    })
}

/// Splits `x KEYWORD tail` into the variable, which may be left out, and the tail, if the keyword is there.
fn loop_parts<'a>(text: &'a str, keyword: &str) -> (String, Result<&'a str, &'a str>) {
    let (first, rest) = split_word(text);
    let (variable, rest) = if first.eq_ignore_ascii_case(keyword) { ("", text) } else { (first, rest) };
    let (word, tail) = split_word(rest);
    let variable = if variable.is_empty() { "item" } else { variable };
    (variable.into(), if word.eq_ignore_ascii_case(keyword) { Ok(tail) } else { Err(rest) })
}

/// Refuses a loop, which goes on standing for one so that its variable stays known.
fn refuse_loop(variable: String, refusal: Refusal) -> Refusal {
    Refusal { stand_in: Relation::ForEach { variable, list: None }.into(), ..refusal }
}

fn for_each(text: &str) -> Result<Relation, Refusal> {
    let (variable, tail) = loop_parts(text, "IN");
    let list = match tail {
        _ if !text::is_name(&variable) => Err(format!("`{variable}` cannot be a variable's name")),
        Ok(path) => Path::parse(path).map(Some).map_err(|problem| format!("`{path}` is not a path: {problem}")),
        Err("") => Ok(None),
        Err(other) => Err(format!("expected `IN` at `{other}`")),
    };
    match list {
        Ok(list) => Ok(Relation::ForEach { variable, list }),
        Err(message) => {
            let fix = "write it like `FOREACH page IN list.data.pages`, without {{ }}";
            Err(refuse_loop(variable, refuse("invalid_relation", message, fix)))
        }
    }
}

/// Providers take no other names.
fn tool(name: &str) -> Result<Relation, Refusal> {
    let relation = Relation::Tool { name: name.into() };
    if (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
        return Ok(relation);
    }
    let message = format!("`{name}` cannot be a tool's name, which has 1 to 64 ASCII letters, digits, `_` and `-`");
    Err(Refusal { stand_in: relation.into(), ..refuse("invalid_relation", message, "write it like `TOOL find_order`") })
}

fn repeat(text: &str) -> Result<Relation, Refusal> {
    let (variable, tail) = loop_parts(text, "UNTIL");
    let until = tail.ok().and_then(bracketed).filter(|_| text::is_name(&variable)).ok_or_else(|| {
        let message = "`REPEAT` needs a variable and `UNTIL(condition)`".into();
        refuse("invalid_relation", message, "write it like `REPEAT page UNTIL(!json.next)`")
    });
    match until.and_then(condition) {
        Ok(until) => Ok(Relation::Repeat { variable, until }),
        Err(refusal) => Err(refuse_loop(variable, refusal)),
    }
}
