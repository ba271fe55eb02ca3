//! A shop's workflows, and the outside service that they call. It honours idempotency keys, and counts its effects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Checked;
use super::process::Process;
use super::store::at_once;
use crate::base::cron::MINUTE;
use crate::base::simulated::EPOCH;
use crate::component::{CRON, Component, Contract, Effect, Output, Question, StepContext, output_fn};
use crate::engine::Engine;
use crate::model::StepError;
use crate::store::block_kinds::WORKFLOW_VERSION;
use crate::store::{BlockQuery, BlockStore, MemoryStore};

pub(super) const ORDER: &str = "order";
/// The hook of its questions.
pub(super) const NOTIFY: &str = "notify";

/// The children come first. What a `service` node does is named by `what`, and must happen at most once.
pub(super) fn workflows(rng: &mut Rng) -> Vec<String> {
    let mut service = |what: &str| {
        let mut policy = json!({"retry": {"attempts": rng.u8(1..=2), "delay": "50ms"}});
        if rng.u8(..4) == 0 {
            policy["timeout"] = "200ms".into();
        }
        json!({"component": "service", "what": what, "policy": policy})
    };
    let [reserve, charge, ship, bill, tell] = [
        "{{input.id}}/reserve",
        "{{input.line}}/charge",
        "{{input.line}}/ship",
        "{{tick.at}}/bill",
        "{{execution.id}}/tell",
    ]
    .map(&mut service);
    let ask = json!({"component": "ask", "expires": rng.bool()});
    let call = json!({"component": "trigger_workflow", "workflow_name": "line", "input": {"line": "{{input.id}}/{{line}}"},
        "wait": rng.u8(..5) > 0, "policy": {"concurrency": 2, "retry": {"attempts": rng.u8(1..=2), "delay": "50ms"}}});
    let tick = json!({"component": CRON, "cron_expr": "* * * * *", "catch_up": "all", "overlap": "allow"});
    let mut workflows = vec![
        json!({"name": "line", "flow": ["charge >> ON_SUCCESS >> ask", "ask >> ON_SUCCESS >> ship"],
            "config": {"charge": charge, "ask": ask, "ship": ship}}),
        json!({"name": ORDER, "flow": ["reserve >> FOREACH line IN input.lines >> call"],
            "config": {"reserve": reserve, "call": call}}),
    ];
    if rng.bool() {
        workflows.push(
            json!({"name": "billing", "flow": ["tick >> ON_SUCCESS >> bill"], "config": {"tick": tick, "bill": bill}}),
        );
    }
    if rng.bool() {
        (workflows[1]["on_pause"], workflows[1]["labels"]) = (NOTIFY.into(), json!({"order": "{{input.id}}"}));
        workflows.insert(0, json!({"name": NOTIFY, "flow": ["input >> ON_SUCCESS >> tell"], "config": {"tell": tell}}));
    }
    workflows.iter().map(Value::to_string).collect()
}

/// Pushes the workflows as of some minutes ago, so that there are ticks to catch up on.
pub(super) fn push(texts: &[String]) -> Arc<MemoryStore> {
    let blocks = Arc::new(MemoryStore::new());
    let engine = Engine::builder().stores(blocks.clone(), blocks.clone()).components(components(None)).telemetry(false);
    let engine = engine.build().unwrap();
    texts.iter().for_each(|text| _ = engine.push(text).now_or_never().unwrap().unwrap());
    for mut version in at_once(blocks.blocks("default", &BlockQuery::new(WORKFLOW_VERSION, 10))).unwrap() {
        version.created_at = EPOCH - 4 * MINUTE;
        at_once(blocks.put_block("default", version)).unwrap();
    }
    blocks
}

/// Without a process they serve only to compile.
pub(super) fn components(process: Option<Arc<Process>>) -> [Box<dyn Component>; 3] {
    #[derive(Deserialize)]
    struct Call {
        what: String,
    }
    let service = output_fn(Contract::new("service", "1", Effect::Write), move |call: Call, step| {
        call_service(process.clone().unwrap(), call.what, step)
    });
    let ask = output_fn(Contract::new("ask", "1", Effect::Read), async |parameters: Value, _| {
        let question = Question::new("Ship it?");
        Ok(Output::ask(if parameters["expires"] == true {
            question.expires_in(Duration::from_secs(2))
        } else {
            question
        }))
    });
    let tick = output_fn(Contract::new(CRON, "1", Effect::Pure), async |_: Value, step: StepContext| {
        Ok(Output::data(json!({"at": format!("{:?}", step.scheduled_at())})))
    });
    [Box::new(service), Box::new(ask), Box::new(tick)]
}

async fn call_service(process: Arc<Process>, what: String, step: StepContext) -> Result<Output, StepError> {
    let world = &process.world;
    process.until_awake().await;
    let (key, luck) = (step.idempotency_key(), world.roll(10));
    let answer = world.operations().service.lock().receive(&key, &what, luck);
    world.note(|| format!("the service gets {what} under {key}: {answer:?}"));
    let answer = answer.unwrap_or_else(|broken| {
        world.fail(broken);
        Answer::Done
    });
    world.pause_up_to(300).await;
    match answer {
        Answer::Done => Ok(Output::data(what)),
        Answer::Refused => Err(StepError::new("HTTP 402").permanent()),
        Answer::GatewayTimeout => Err(StepError::new("HTTP 504").outcome_unknown()),
    }
}

#[derive(Debug)]
enum Answer {
    Done,
    Refused,
    /// The request may or may not have got through.
    GatewayTimeout,
}

#[derive(Default)]
pub(super) struct Service {
    /// What was done under each key.
    done_by_key: BTreeMap<String, String>,
    done: BTreeSet<String>,
    /// The orders of which an operator has removed a part by its id, and so asked for a repeat.
    pub forgotten: BTreeSet<String>,
}

impl Service {
    pub fn effects(&self) -> usize {
        self.done.len()
    }

    fn receive(&mut self, key: &str, what: &str, luck: u8) -> Checked<Answer> {
        match self.done_by_key.get(key) {
            Some(done) if done != what => return Err(format!("{what} has the idempotency key of {done}")),
            Some(_) => {}
            None if luck == 0 => return Ok(Answer::Refused),
            None if luck == 1 => return Ok(Answer::GatewayTimeout),
            None => {
                self.done_by_key.insert(key.into(), what.into());
                let is_excused = what.split('/').next().is_some_and(|order| self.forgotten.contains(order));
                if !self.done.insert(what.into()) && !is_excused {
                    return Err(format!("{what} happens twice, under two keys"));
                }
            }
        }
        Ok(if luck == 2 { Answer::GatewayTimeout } else { Answer::Done })
    }
}
