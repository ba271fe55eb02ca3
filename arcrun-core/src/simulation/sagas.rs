//! Runs in which executions depend on each other: orders with events, limits, undos, hooks and a function, which operators cancel,
//! retry and prune.
//!
//! Each wait is sent an event until that is acknowledged, and no more. So an event that is lost, like a place that is leaked,
//! leaves the run unfinished.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use fastrand::Rng;
use futures_util::FutureExt;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::operations::{Action, Operations, any_execution, request};
use super::process::Process;
use super::scenario::{Driving, Scenario};
use super::unwinding::Unwinding;
use super::world::{self, Outcome, World};
use super::{Checked, trial};
use crate::base::time::{self, Millis};
use crate::component::{Component, Contract, Effect, Flow, Output, StepContext, durable_fn, output_fn};
use crate::engine::Engine;
use crate::journal::{Event, JournalEntry, Summary};
use crate::model::{Failure, Status, StepError};
use crate::store::{Entry, MemoryStore};

/// About as many as a run makes.
const WRITES: usize = 500;
const ACTIONS: usize = 16;
const CALLS_AT_ONCE: usize = 2;
/// The rate of the same calls.
const STARTS: usize = 4;
const PERIOD_MS: Millis = 2_000;
/// A run that takes longer has needed the safety net under a lost wake-up.
const LONGEST_RUN: Duration = Duration::from_secs(280);

#[derive(Default)]
pub(super) struct Sagas {
    /// By incarnation.
    journals: Mutex<BTreeMap<String, Unwinding>>,
    /// By customer: the id and the incarnation of the order that was last admitted, until it ends.
    admitted: Mutex<BTreeMap<char, (String, String)>>,
    hooks_run: Mutex<BTreeSet<String>>,
    /// Those that the end of an order names.
    hooks_named: Mutex<BTreeSet<String>>,
    calls: Mutex<Vec<Call>>,
    has_removed: AtomicBool,
}

/// One under the limit.
struct Call {
    at: Millis,
    process: Arc<Process>,
    step: StepContext,
    has_returned: bool,
}

pub(super) fn judge(seed: u64) -> Checked<Outcome> {
    let mut rng = Rng::with_seed(seed);
    let (texts, driving) = (workflows(&mut rng), Driving::Workers { permits: rng.choice([1, 2, 64]).unwrap() });
    let scenario = Scenario { driving, ..Scenario::with_random_faults(&mut rng, WRITES) };
    let run = |keeps_history| {
        world::run_in(
            || World::new(push(&texts), &scenario, keeps_history).with_operations(Operations::of_sagas()),
            operate,
        )
    };
    let outcome = run(false);
    match &outcome.broken_promise {
        Some(broken) => Err(trial::report(seed, &run(true).history, &texts, &scenario, broken)),
        None => Ok(outcome),
    }
}

/// The undo of a node `x` is `un_x`.
fn workflows(rng: &mut Rng) -> Vec<String> {
    let rate = rng.bool().then(|| format!("{STARTS}/{PERIOD_MS}ms"));
    let mut limited =
        json!({"is_limited": true, "has_rate": rate.is_some(), "limit": {"key": "bank", "concurrency": CALLS_AT_ONCE}});
    rate.iter().for_each(|rate| limited["limit"]["rate"] = rate.clone().into());
    let mut act = || {
        let mut node = json!({"component": "act", "policy": {"retry": {"attempts": rng.u8(1..=2), "delay": "50ms"}}});
        if rng.bool() {
            node["policy"]["limit"] = json!({"key": "bank", "concurrency": CALLS_AT_ONCE});
            rate.iter().for_each(|rate| node["policy"]["limit"]["rate"] = rate.clone().into());
            (node["is_limited"], node["has_rate"]) = (true.into(), rate.is_some().into());
        }
        node
    };
    let mut config = |names: &[&str]| Value::from_iter(names.iter().map(|name| (*name, act())));
    let limit = json!({"key": "customer-{{input.customer}}", "concurrency": 1});
    let parcel = json!({"name": "parcel", "limit": limit, "config": config(&["pack", "un_pack", "label"]),
        "flow": ["pack >> ON_UNDO >> un_pack", "pack >> ON_SUCCESS >> label"]});
    let alert = json!({"name": "alert", "flow": ["input >> ON_SUCCESS >> tell"], "config": config(&["tell"])});
    let mut saga = json!({"name": "saga", "limit": limit, "on_failure": "alert",
        "config": config(&["reserve", "un_reserve", "hold", "un_hold", "un_call", "charge", "un_charge", "ship"]),
        "flow": ["reserve >> ON_UNDO >> un_reserve", "reserve >> FOREACH line IN input.lines >> hold", "hold >> ON_UNDO >> un_hold",
            "hold >> ON_SUCCESS >> call", "call >> ON_UNDO >> un_call", "input >> ON_SUCCESS >> first", "first >> ON_SUCCESS >> second",
            "second >> ON_SUCCESS >> charge", "reserve >> ON_SUCCESS >> charge", "charge >> ON_UNDO >> un_charge", "charge >> ON_SUCCESS >> settle", "settle >> ON_SUCCESS >> ship"]});
    let wait = json!({"component": "listen", "name": if rng.bool() { "go" } else { "go-{{input.id}}" }});
    (saga["config"]["first"], saga["config"]["second"]) = (wait.clone(), wait);
    saga["config"]["call"] = json!({"component": "trigger_workflow", "workflow_name": "parcel",
        "input": {"id": "{{input.id}}", "customer": "{{input.customer}}"}, "policy": {"retry": {"attempts": rng.u8(1..=2), "delay": "50ms"}}});
    saga["config"]["settle"] =
        json!({"limited": limited, "policy": {"retry": {"attempts": rng.u8(1..=2), "delay": "50ms"}}});
    saga["config"]["hold"]["policy"]["concurrency"] = rng.u8(1..=2).into();
    if rng.u8(..3) == 0 {
        saga["timeout"] = format!("{}s", rng.u8(2..12)).into();
    }
    [parcel, alert, saga].iter().map(Value::to_string).collect()
}

fn push(texts: &[String]) -> Arc<MemoryStore> {
    let blocks = Arc::new(MemoryStore::new());
    let engine = Engine::builder()
        .stores(blocks.clone(), blocks.clone())
        .components(components(None))
        .telemetry(false)
        .build()
        .unwrap();
    texts.iter().for_each(|text| _ = engine.push(text).now_or_never().unwrap().unwrap());
    blocks
}

/// Without a process they serve only to compile.
pub(super) fn components(process: Option<Arc<Process>>) -> [Box<dyn Component>; 3] {
    let own = process.clone();
    let settle =
        durable_fn("settle", move |cx, input: Value| settle(cx, own.clone().unwrap(), input["limited"].clone()));
    let act = output_fn(Contract::new("act", "1", Effect::Write), move |parameters: Value, step| {
        act(process.clone().unwrap(), parameters, step)
    });
    let listen = output_fn(Contract::new("listen", "1", Effect::Pure), async |parameters: Value, _| {
        Output::event(parameters["name"].as_str().unwrap().into(), Duration::ZERO)
    });
    [Box::new(act), Box::new(listen), Box::new(settle)]
}

/// Has every kind of inner step, two of them side by side.
async fn settle(cx: Flow, process: Arc<Process>, limited: Value) -> Result<(), Failure> {
    let call = move |parameters: Value, step| act(process.clone(), parameters, step).map(|acted| acted.map(drop));
    let inputs = [0, 1].map(|item| json!({"item": item, "is_limited": true, "has_rate": limited["has_rate"]}));
    let policy = json!({"limit": limited["limit"], "retry": {"attempts": 2, "delay": "1500ms"}});
    cx.for_each("book", inputs, call.clone()).policy(policy).concurrency(2).undo("act").await?;
    let event = format!("settle-{}", cx.execution_id());
    cx.race("wait", |cx| cx.wait_event("event", event), |cx| cx.sleep("nap", Duration::from_millis(1_200))).await?;
    cx.random("luck").await?;
    cx.step("pay", json!({}), call).undo("act").await
}

async fn act(process: Arc<Process>, parameters: Value, step: StepContext) -> Result<Output, StepError> {
    let world = &process.world;
    process.until_awake().await;
    world.note(|| format!("process {} calls {} of {}", process.number, step.path(), step.execution_id()));
    let calls = &world.operations().sagas.as_ref().unwrap().calls;
    let number = (parameters["is_limited"] == true).then(|| {
        let (mut calls, at) = (calls.lock(), if parameters["has_rate"] == true { time::now() } else { 0 });
        calls.push(Call { at, process: process.clone(), step, has_returned: false });
        // The place of a process that has died or stalled is free once its lease has ended.
        let is_in_flight =
            |call: &&Call| !call.has_returned && !call.step.is_cancelled() && !call.process.given_up.is_cancelled();
        if calls.iter().filter(is_in_flight).count() > CALLS_AT_ONCE {
            world.fail("more calls are in flight than the limit allows".into());
        }
        calls.len() - 1
    });
    world.pause_up_to(400).await;
    number
        .into_iter()
        .for_each(|number| calls.lock().get_mut(number).into_iter().for_each(|call| call.has_returned = true));
    match world.roll(14) {
        0 => Err(StepError::new("HTTP 402").permanent()),
        1 => Err(StepError::new("HTTP 504").outcome_unknown()),
        _ => Ok(Output::data(true)),
    }
}

async fn operate(world: Arc<World>) {
    world.operations().busy.fetch_add(1, Relaxed);
    for number in 0..ACTIONS {
        let any = |fits| any_execution(&world, fits);
        let action = match world.roll(14) {
            0..=1 => any(|entry| !entry.status.is_finished()).map(Action::Cancel),
            2..=6 => any(|entry| entry.status.is_finished() && entry.workflow == "saga").map(Action::Retry),
            7 => Some(Action::Prune),
            8 => any(|entry| entry.status == Status::Paused && entry.workflow == "saga").map(Action::Remove),
            9 => Some(Action::Send { name: "go".into(), id: number.to_string() }),
            _ => None,
        };
        world
            .operations()
            .sagas
            .as_ref()
            .unwrap()
            .has_removed
            .fetch_or(matches!(action, Some(Action::Remove(_))), Relaxed);
        // An order's id starts with its customer.
        let customer = world.roll(2);
        let action = action.unwrap_or(Action::Saga { id: format!("{customer}-{number}"), customer });
        // A whole prune seldom meets no fault, and its repeats would look like a lost wake-up.
        let repeats = !matches!(action, Action::Prune);
        request(&world, action, repeats);
        world.pause_up_to(2_500).await;
    }
    world.operations().busy.fetch_sub(1, Relaxed);
}

impl Sagas {
    pub fn undos(&self) -> usize {
        self.journals.lock().values().map(Unwinding::undos).sum()
    }

    pub fn see(&self, world: &Arc<World>, execution: &Entry, entry: &JournalEntry) -> Checked {
        let (id, is_order) = (&execution.key.id, execution.workflow == "saga");
        let customer = id.chars().next().unwrap();
        match &entry.event {
            Event::Finished { error: Some(error), .. } if error.contains("nondeterministic") => {
                return Err(error.clone());
            }
            Event::Paused { pause, .. } if let Some(awaited) = &pause.event => {
                request(world, Action::Send { name: awaited.name.clone(), id: pause.id.clone() }, true)
            }
            Event::Admitted if is_order => {
                let before = self.admitted.lock().insert(customer, (id.clone(), execution.incarnation.clone()));
                if let Some((other, _)) = before.filter(|(other, incarnation)| {
                    world.entry(other).is_some_and(|found| found.incarnation == *incarnation)
                }) {
                    return Err(format!("it is admitted while {other} has the place"));
                }
            }
            // A deposed owner may create it again after a prune, which starts no step.
            Event::Finished { step, .. } if execution.workflow == "alert" && &*step.node == "input" => {
                let is_first_run = Summary::of(execution).unwrap().generation() == 0;
                if is_first_run && !self.hooks_run.lock().insert(id.clone()) {
                    return Err("the hook runs twice".into());
                }
            }
            Event::Ended(ending) => {
                self.admitted.lock().retain(|_, (_, incarnation)| *incarnation != execution.incarnation);
                self.hooks_named.lock().extend(ending.hook_id.clone());
                let has_failed = ending.status == Status::Failed
                    || (ending.status == Status::Succeeded && ending.has_failed_items());
                if ending.hook_id.as_ref().is_some_and(|hook| world.entry(hook).is_some()) != (is_order && has_failed) {
                    return Err(format!("it ends {} with the hook {:?}", ending.status, ending.hook_id));
                }
            }
            _ => {}
        }
        self.journals.lock().entry(execution.incarnation.clone()).or_default().see(entry)
    }

    pub fn check_end(&self, world: &World, elapsed: Duration) -> Checked {
        if let Some(extra) = self.hooks_run.lock().difference(&self.hooks_named.lock()).next() {
            return Err(format!("the hook {extra} has run, and no order names it"));
        }
        let calls = std::mem::take(&mut *self.calls.lock());
        let starts: Vec<_> = calls
            .iter()
            .filter(|call| call.at > 0 && !call.process.given_up.is_cancelled())
            .map(|call| call.at)
            .collect();
        if starts.windows(STARTS + 1).any(|starts| starts[STARTS] - starts[0] < PERIOD_MS) {
            return Err("more calls start than the rate allows".into());
        }
        // The net is there for a stall, and for the death of a process that removes a holder.
        let has_interrupted_a_removal = self.has_removed.load(Relaxed) && !world.scenario.interruptions.is_empty();
        let may_need_the_net = world.scenario.has_stall() || has_interrupted_a_removal;
        if elapsed > LONGEST_RUN && !may_need_the_net { Err("a wake-up is lost".into()) } else { Ok(()) }
    }
}
