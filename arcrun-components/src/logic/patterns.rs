//! Regular expressions for `string_ops`. They have no backtracking, so no text can make a search explode.

use arcrun_core::internal::Json;
use arcrun_core::{StepContext, StepError};
use regex::{Captures, Regex};

use super::result::{Computed, unless_cancelled};
use crate::support::{check_result_size, refuse};

fn compile(pattern: &str) -> Result<Regex, StepError> {
    Regex::new(pattern).map_err(|problem| {
        let problem = problem.to_string();
        let cause = problem.lines().last().unwrap_or_default().trim_start_matches("error: ");
        refuse(format!("`args.pattern` cannot be used: {cause}; correct it, and write it in single quotes"))
    })
}

/// The first match as `[whole, group 1, …]`, or `null`. With `all`, a list of those.
pub(super) fn find(text: &str, pattern: &str, all: bool, step: &StepContext) -> Computed {
    let groups =
        |found: Captures<'_>| Json::list(found.iter().map(|group| Json::of(&group.map(|group| group.as_str()))));
    let (pattern, mut size, mut checked) = (compile(pattern)?, 0, Ok(()));
    if !all {
        return Ok(pattern.captures(text).map(groups).unwrap_or_default());
    }
    let found = Json::list(pattern.captures_iter(text).map(groups).take_while(|found| {
        size += found.text().len() + 1;
        checked = check_result_size(size);
        checked.is_ok() && !step.is_cancelled()
    }));
    unless_cancelled(checked.map(|()| found), step)
}

pub(super) fn replace(text: &str, pattern: &str, to: &str, step: &StepContext) -> Computed {
    let pattern = compile(pattern)?;
    let (parts, mut replaced, mut copied) = (parts_of(to, &pattern)?, String::new(), 0);
    for found in pattern.captures_iter(text).take_while(|_| !step.is_cancelled()) {
        replaced += &text[copied..found.get_match().start()];
        for (literal, group) in &parts {
            replaced.extend([*literal, group.and_then(|group| found.get(group)).map_or("", |group| group.as_str())]);
            check_result_size(replaced.len())?;
        }
        copied = found.get_match().end();
    }
    unless_cancelled(Ok(Json::of(&(replaced + &text[copied..]))), step)
}

/// Each text of a replacement, with the group that follows it. The crate's own reading drops a `$` that names no group.
fn parts_of<'a>(to: &'a str, pattern: &Regex) -> Result<Vec<(&'a str, Option<usize>)>, StepError> {
    let (mut parts, mut copied) = (Vec::new(), 0);
    for found in compile(r"\$(?:\$|([0-9]+)|\{(\w+)\})")?.captures_iter(to) {
        let (whole, name) = (found.get_match(), found.get(1).or(found.get(2)).map(|name| name.as_str()));
        let group = name.map(|name| {
            let numbered = name.parse().ok().filter(|number| *number < pattern.captures_len());
            numbered.or_else(|| pattern.capture_names().position(|own| own == Some(name))).ok_or_else(|| {
                refuse(format!(
                    "`args.to` has `{}`, and the pattern no such group; write `$$` for a dollar sign",
                    whole.as_str()
                ))
            })
        });
        // `$$` leaves its first sign.
        parts.push((&to[copied..whole.start() + usize::from(name.is_none())], group.transpose()?));
        copied = whole.end();
    }
    parts.push((&to[copied..], None));
    Ok(parts)
}
