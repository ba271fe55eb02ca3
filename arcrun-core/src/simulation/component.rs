//! The component that simulated workflows call. What it gives follows from the step and all that the step has read.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::clients;
use super::process::Process;
use crate::base::digest;
use crate::component::Contract;
use crate::component::{Component, Effect, Output, Question, StepContext};
use crate::model::StepError;

pub(super) const EFFECT: &str = "effect";
pub(super) const PURE: &str = "pure";

static CONTRACTS: LazyLock<[Contract; 2]> =
    LazyLock::new(|| [Contract::new(EFFECT, "1", Effect::Write), Contract::new(PURE, "1", Effect::Pure)]);

#[derive(Deserialize)]
pub(super) struct Parameters {
    pub reads: Value,
    pub asks_on_crash: bool,
    pub ending: Ending,
    failing: Failing,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ending {
    Answer,
    Ask,
    CallBack,
    Wait,
    Hang,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Failing {
    Never,
    ForGood,
    InEarlyAttempts,
    UntilItsParentRetries,
}

/// Without a process they serve only to compile.
pub(super) fn both(process: Option<Arc<Process>>) -> [impl Component; 2] {
    CONTRACTS.each_ref().map(|contract| Simulated { contract, process: process.clone() })
}

struct Simulated {
    contract: &'static Contract,
    process: Option<Arc<Process>>,
}

#[async_trait]
impl Component for Simulated {
    fn contract(&self) -> &Contract {
        self.contract
    }

    async fn call(&self, parameters: Value, step: StepContext) -> Result<Output, StepError> {
        let process = self.process.as_ref().unwrap();
        let (world, parameters) = (&process.world, Parameters::deserialize(without_ids(parameters))?);
        process.until_awake().await;
        let (mark, generation) = world.see_call(process, &step, &parameters);
        let task = format!("{mark}-{generation}-{}", step.attempt());
        if parameters.ending == Ending::CallBack && !fails(&parameters.failing, &mark, step.attempt(), generation) {
            // The service may well be quicker than its own reply.
            clients::call_back(world, step.execution_id(), task.clone(), &mark);
        }
        world.pause_up_to(if step.component() == PURE { 30 } else { 300 }).await;
        if fails(&parameters.failing, &mark, step.attempt(), generation) {
            let error = StepError::new(format!("{mark} failed"));
            return Err(if matches!(parameters.failing, Failing::ForGood) { error.permanent() } else { error });
        }
        Ok(match parameters.ending {
            Ending::Answer => Output::data(data_of(&mark)),
            Ending::Ask => Output::ask(Question::new(mark)),
            Ending::CallBack => Output::pending(task),
            Ending::Wait => {
                let wait = Duration::from_millis(200 * u64::from(digit(&mark, 3)));
                Output::data_at(step.started_at() + wait, data_of(&mark))
            }
            Ending::Hang => std::future::pending().await,
        })
    }
}

fn fails(failing: &Failing, mark: &str, attempt: u32, generation: u32) -> bool {
    match failing {
        Failing::Never => false,
        Failing::ForGood => digit(mark, 0) < 10,
        Failing::InEarlyAttempts => attempt <= digit(mark, 0) % 3,
        Failing::UntilItsParentRetries => generation == 0,
    }
}

/// Stands for a step and what it has read, so that a wrong value anywhere shows in every result downstream.
pub(super) fn mark_of(step: &str, reads: &Value) -> String {
    digest::short_hex(&(step, reads))
}

pub(super) fn data_of(mark: &str) -> Value {
    let items: Vec<_> = (0..digit(mark, 1) % 4).map(|index| format!("{mark}.{index}")).collect();
    json!({"mark": mark, "branch": digit(mark, 2) < 10, "items": items})
}

/// Whether the person or the service answers with a failure.
pub(super) fn is_refused(mark: &str) -> bool {
    digit(mark, 4) < 2
}

fn digit(mark: &str, place: usize) -> u32 {
    char::from(mark.as_bytes()[place]).to_digit(16).unwrap()
}

/// The id of a child is all that may differ between the outputs of two runs.
pub(super) fn without_ids(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_ids).collect(),
        Value::Object(fields) => {
            let kept = fields.into_iter().filter(|(key, _)| key != "execution_id");
            kept.map(|(key, value)| (key, without_ids(value))).collect()
        }
        plain => plain,
    }
}
