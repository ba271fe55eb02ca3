//! Reads a `limit`, of a workflow or in a node's `policy`.

use serde_json::Value;

use super::nodes::Site;
use super::policy::{Keys, at_least};
use crate::base::time;
use crate::expr::Shape;
use crate::plan::{Capacity, Limit, Node, Rate, Templated};
use crate::yaml::{Findings, Place};

const KEYS: [&str; 4] = ["key", "concurrency", "rate", "when_full"];

pub(super) fn of_executions(written: &Value, default_key: String, findings: &mut Findings) -> Limit {
    read(Keys { owner: "the workflow", written, place: Place::top("limit"), findings }, default_key, true)
}

/// Its key is a value of the function's, and so no template.
pub(super) fn of_inner_step(written: &Value, default_key: String, findings: &mut Findings) -> Limit {
    Limit {
        skips: false,
        ..read(Keys { owner: "the step", written, place: Place::default(), findings }, default_key, false)
    }
}

pub(super) fn of_steps(written: &Value, default_key: String, site: &Site<'_>, findings: &mut Findings) -> Limit {
    let (owner, place) = (format!("node `{}`", site.name), site.place.join("policy").join("limit"));
    if written.get("when_full").is_some() {
        let message = format!("{owner}: a step always waits for its limit, so it takes no `when_full`");
        let fix = "remove it, or move the `limit` to the top of the workflow";
        findings.error("invalid_policy", place.join("when_full").key(), message, fix);
    }
    read(Keys { owner: &owner, written, place, findings }, default_key, true)
}

pub(super) fn warn_if_idle(node: &Node, site: &Site<'_>, findings: &mut Findings) {
    if node.runs_others() && node.limit.as_ref().is_some_and(|limit| limit.capacity.concurrency.is_some()) {
        let message = format!(
            "`{}` holds no place while it waits for other steps, so its `concurrency` holds nothing back",
            site.name
        );
        let fix = "put the `limit` at the top of the child, or on the steps that do the work";
        findings.warning("idle_limit", site.place.join("policy").join("limit").key(), message, fix);
    }
}

fn read(mut keys: Keys<'_>, default_key: String, is_template: bool) -> Limit {
    keys.check("`limit`", &KEYS);
    let capacity = Capacity {
        concurrency: keys.get("concurrency", "a whole number from 1", at_least(1)),
        rate: keys.get("rate", "a rate such as 10/s, 100/m or 5/10s", rate),
    };
    let has_no_figure = ["concurrency", "rate"].iter().all(|key| keys.written.get(key).is_none());
    if has_no_figure && (keys.written.is_object() || keys.written.is_null()) {
        let message = format!("the `limit` of {} has neither `concurrency` nor `rate`", keys.owner);
        let fix = "write it like {concurrency: 1} or {rate: 10/s}";
        keys.findings.error("invalid_policy", keys.place.clone().key(), message, fix);
    }
    let skips = |value: &Value| ["wait", "skip"].iter().position(|word| value == word).map(|found| found == 1);
    let skips = keys.get("when_full", "`wait` or `skip`", skips).unwrap_or_default();
    let text = |value: &Value| value.as_str().filter(|text| !text.trim().is_empty()).map(|_| value.clone());
    let key = keys.get("key", r#"text such as "customer-{{input.id}}""#, text).unwrap_or(default_key.into());
    let key =
        if is_template { Shape::parse(&key, &keys.place.join("key"), keys.findings) } else { Shape::Literal(key) };
    Limit { key: Templated::new(key), capacity, skips }
}

fn rate(value: &Value) -> Option<Rate> {
    let (starts, period) = value.as_str()?.split_once('/')?;
    let period = time::parse_duration(period).or_else(|_| time::parse_duration(&format!("1{}", period.trim()))).ok()?;
    let rate = Rate { starts: starts.trim().parse::<u32>().ok()? as usize, period_ms: time::millis(period) };
    (rate.starts > 0 && rate.period_ms > 0).then_some(rate)
}
