//! Reads a node's `policy`.

use std::borrow::Cow;
use std::time::Duration;

use serde_json::Value;

use super::keys::{has_kind, report_unknown_keys};
use super::nodes::Site;
use crate::base::{limits, text, time};
use crate::component::{Binding, Contract};
use crate::model::{self, Error, ErrorKind};
use crate::plan::{Graph, Limit, NodeId, Policy, Relation};
use crate::yaml::{Findings, Place};

const KEYS: [&str; 10] = [
    "retry",
    "timeout",
    "cache",
    "on_crash",
    "concurrency",
    "max_failures",
    "collect",
    "max_iterations",
    "interval",
    "limit",
];
const RETRY_KEYS: [&str; 4] = ["attempts", "delay", "factor", "max_delay"];

/// The fix for a policy key that was written as a parameter.
pub(super) fn misplaced(key: &str) -> Option<String> {
    // A `limit` among the parameters is more likely a count of rows.
    (KEYS.contains(&key) && key != "limit").then(|| format!("move it under `policy`: `policy: {{{key}: …}}`"))
}

/// So many calls of one tool run at once, unless its policy says otherwise.
const TOOL_CONCURRENCY: usize = 16;

/// Gives a component a policy, whose keys hold for each node that does not set them.
pub fn with_policy(mut contract: Contract, policy: Value) -> model::Result<Contract> {
    of_inner_step(&policy, contract.id()).map_err(|problem| {
        Error::new(ErrorKind::Invalid, format!("`{}` has a wrong policy: {problem}", contract.id()), "correct it")
    })?;
    contract.policy = policy.as_object().cloned().unwrap_or_default();
    Ok(contract)
}

pub(super) fn with_defaults<'a>(written: Option<&'a Value>, binding: Option<&Binding>) -> Option<Cow<'a, Value>> {
    match (binding.map(|binding| &binding.policy).filter(|defaults| !defaults.is_empty()), written) {
        (Some(defaults), None) => Some(Cow::Owned(defaults.clone().into())),
        (Some(defaults), Some(Value::Object(own))) => {
            Some(Cow::Owned(defaults.clone().into_iter().chain(own.clone()).collect()))
        }
        _ => written.map(Cow::Borrowed),
    }
}

pub(super) fn read(
    graph: &Graph,
    id: NodeId,
    written: Option<&Value>,
    site: &Site<'_>,
    findings: &mut Findings,
) -> Policy {
    let relations: Vec<_> = graph.nodes[id].incoming.iter().map(|&edge| &graph.edges[edge].relation).collect();
    let mut policy = Policy::default();
    if relations.iter().any(|relation| relation.tool().is_some()) {
        policy.concurrency = TOOL_CONCURRENCY;
    }
    let Some(written) = written else { return policy };
    let owner = format!("node `{}`", site.name);
    read_keys(Keys { owner: &owner, written, place: site.place.join("policy"), findings }, policy, &relations)
}

/// The policy of an inner step, or what is wrong with it. The key of its limit is `default_key` unless it gives one.
pub(crate) fn of_inner_step(written: &Value, default_key: &str) -> Result<(Policy, Option<Limit>), String> {
    let (mut findings, owner) = (Findings::default(), "the step");
    let policy =
        read_keys(Keys { owner, written, place: Place::default(), findings: &mut findings }, Policy::default(), &[]);
    let limit =
        written.get("limit").map(|written| super::limit::of_inner_step(written, default_key.into(), &mut findings));
    match findings.locate("").into_iter().next() {
        Some(found) => Err(format!("{}; {}", found.message, found.fix)),
        None => Ok((policy, limit)),
    }
}

/// `relations` are those of the edges that lead to the node.
fn read_keys(mut keys: Keys<'_>, mut policy: Policy, relations: &[&Relation]) -> Policy {
    let written = keys.written;
    keys.check("a policy", &KEYS);
    policy.timeout = keys.get("timeout", DURATION, positive);
    policy.cache = keys.get("cache", DURATION, positive);
    let asks = |value: &Value| ["rerun", "ask"].iter().position(|word| value == word).map(|found| found == 1);
    keys.set(&mut policy.ask_on_crash, "on_crash", "`rerun` or `ask`", asks);
    keys.set(&mut policy.concurrency, "concurrency", "a whole number from 1", at_least(1));
    policy.max_failures = keys.get("max_failures", "a whole number from 0", at_least(0));
    keys.set(&mut policy.collect, "collect", "`true` or `false`", Value::as_bool);
    let rounds = |value: &Value| at_least(1)(value).filter(|rounds| *rounds <= limits::LOOP_ITEMS);
    keys.set(&mut policy.max_iterations, "max_iterations", "a whole number from 1 to the limit of 1000000", rounds);
    policy.interval = keys.get("interval", DURATION, duration);
    keys.report_loop_keys_without_their_loop(relations);

    if let Some(written) = written.get("retry") {
        let mut keys = Keys { written, place: keys.place.join("retry"), ..keys };
        keys.check("`retry`", &RETRY_KEYS);
        let retry = &mut policy.retry;
        keys.set(&mut retry.attempts, "attempts", "a whole number from 1", |value| at_least(1)(value)?.try_into().ok());
        keys.set(&mut retry.delay, "delay", DURATION, duration);
        keys.set(&mut retry.factor, "factor", "a number from 1", |value| {
            value.as_f64().filter(|factor| *factor >= 1.0)
        });
        // A long first delay is meant as written, unless `max_delay` says otherwise.
        retry.max_delay = keys.get("max_delay", DURATION, duration).unwrap_or(retry.max_delay.max(retry.delay));
    }
    policy
}

pub(super) const DURATION: &str = "a duration such as 250ms, 30s, 5m, 2h or 7d";

fn duration(value: &Value) -> Option<Duration> {
    time::parse_duration(value.as_str()?).ok()
}

pub(super) fn positive(value: &Value) -> Option<Duration> {
    duration(value).filter(|duration| !duration.is_zero())
}

pub(super) fn at_least(least: u64) -> impl Fn(&Value) -> Option<usize> {
    move |value| usize::try_from(value.as_u64().filter(|n| *n >= least)?).ok()
}

/// Reads the keys of a mapping of settings.
pub(super) struct Keys<'a> {
    /// Whose settings they are, as messages say it.
    pub owner: &'a str,
    pub written: &'a Value,
    pub place: Place,
    pub findings: &'a mut Findings,
}

impl Keys<'_> {
    pub fn check(&mut self, what: &str, known: &[&str]) {
        match self.written {
            Value::Object(map) => report_unknown_keys(map, known, &self.place, what, self.findings),
            Value::Null => {}
            other => {
                let what = format!("{what} (keys {}) of {}", text::list(known.iter().copied()), self.owner);
                has_kind(other, "a mapping", self.place.clone(), &what, self.findings);
            }
        }
    }

    pub fn get<T>(&mut self, key: &str, wanted: &str, read: impl Fn(&Value) -> Option<T>) -> Option<T> {
        let value = self.written.get(key)?;
        let read = read(value);
        if read.is_none() {
            let message = format!("{}: `{key}` cannot be {}", self.owner, text::cut(&value.to_string(), 60));
            self.findings.error("invalid_policy", self.place.join(key), message, format!("write {wanted}"));
        }
        read
    }

    fn set<T>(&mut self, field: &mut T, key: &str, wanted: &str, read: impl Fn(&Value) -> Option<T>) {
        if let Some(value) = self.get(key, wanted, read) {
            *field = value;
        }
    }

    fn report_loop_keys_without_their_loop(&mut self, relations: &[&Relation]) {
        let relations = || relations.iter();
        let for_each = relations().any(|relation| matches!(relation, Relation::ForEach { .. }));
        let repeat = relations().any(|relation| matches!(relation, Relation::Repeat { .. }));
        for (key, fits, kind) in [
            ("concurrency", for_each || relations().any(|relation| relation.tool().is_some()), "`FOREACH`"),
            ("max_failures", for_each, "`FOREACH`"),
            ("collect", for_each || repeat, "loop"),
            ("max_iterations", repeat, "`REPEAT`"),
            ("interval", repeat, "`REPEAT`"),
        ] {
            if !fits && self.written.get(key).is_some() {
                let message = format!(
                    "`{key}` does nothing on {}, which is not the target of a {kind} edge",
                    self.owner.trim_start_matches("node ")
                );
                let fix = "move it to the first node of that loop's body, or remove it";
                self.findings.error("invalid_policy", self.place.join(key).key(), message, fix);
            }
        }
    }
}
