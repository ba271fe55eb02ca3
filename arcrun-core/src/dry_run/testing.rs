//! Tests of a workflow: mocked steps, scripted answers and virtual time.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::expectation::Expectation;
use super::{DryRunResult, Stubs, simulate};
use crate::base::json::{Json, Kind};
use crate::base::text;
use crate::base::time::{self, Millis};
use crate::catalog::Workflow;
use crate::component::{Turned, failure, reports_failure, success};
use crate::journal::{Answer, InboxMessage};
use crate::model::{Caller, Error, ErrorKind, Result, StepPath, Warning};
use crate::plan::Plan;
use crate::report::{Report, TraceStep};
use crate::runtime::{Run, Runtime, schema_violation};
use crate::scheduler::{Call, Outcome, StepResult};
use crate::state::{OpenPause, State};
use crate::yaml::from_yaml;

/// How one test went.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TestResult {
    /// The test's name.
    pub name: String,
    /// Whether it has no problems.
    pub passed: bool,
    /// Each way in which the run differed from the test.
    pub problems: Vec<String>,
    /// The warnings of the run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
}

/// How the run of one test went, for a caller that checks it by itself.
#[derive(Debug)]
pub struct Simulated {
    /// The execution.
    pub report: Report,
    /// Its trace.
    pub steps: Vec<TraceStep>,
    /// The virtual milliseconds that it took.
    pub elapsed: Millis,
    /// What is wrong with the mocks and the answers.
    pub problems: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TestFile {
    tests: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Test {
    name: String,
    input: Option<Value>,
    now: Option<jiff::Timestamp>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    query: serde_json::Map<String, Value>,
    #[serde(default)]
    mocks: Script,
    #[serde(default)]
    answers: Script,
    #[serde(default)]
    expect: Expectation,
    /// The components that are called though they are not pure.
    #[serde(skip)]
    real: Vec<String>,
}

/// Replies by step path or node name.
#[derive(Default, Deserialize)]
struct Script(BTreeMap<String, Mocks>);

/// One reply for each time that it is asked. The last repeats.
struct Mocks(Vec<Mock>);

impl<'de> Deserialize<'de> for Mocks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let replies = match Value::deserialize(deserializer)? {
            Value::Array(replies) => replies,
            reply => vec![reply],
        };
        replies.into_iter().map(Mock::deserialize).collect::<Result<_, _>>().map(Self).map_err(serde::de::Error::custom)
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with `data`, `error`, `output`, `calls` or `pending`")]
struct Mock {
    data: Option<Json>,
    error: Option<String>,
    /// The whole output, for one with keys beside `data`.
    output: Option<Json>,
    /// The tools that a model calls in this turn.
    #[serde(default)]
    calls: Vec<MockCall>,
    #[serde(default)]
    pending: bool,
    /// The failure is one that `policy.retry` leaves alone.
    #[serde(default)]
    permanent: bool,
    /// The failure is one after which the call may have had its effect.
    #[serde(default)]
    outcome_unknown: bool,
    #[serde(default, deserialize_with = "time::deserialize_duration")]
    after: Option<Duration>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct MockCall {
    tool: String,
    #[serde(default)]
    arguments: serde_json::Map<String, Value>,
}

impl Mock {
    fn delay(&self) -> Millis {
        self.after.map_or(0, time::millis)
    }

    fn into_output(self) -> Json {
        match (self.output, self.error, self.data) {
            (Some(output), ..) if output.kind() == Kind::Mapping => output,
            (_, Some(error), data) => data.into_iter().fold(failure(&error), |output, data| output.with("data", data)),
            (output, None, data) => success(output.or(data).unwrap_or_default()),
        }
    }
}

struct ScriptedRun {
    mocks: Script,
    answers: Script,
    real: Vec<String>,
    /// How often each key of the mocks, and of the answers, was asked.
    asked: [HashMap<String, usize>; 2],
    problems: Vec<String>,
}

impl Script {
    fn find(&self, path: &StepPath) -> Option<(&String, &Mocks)> {
        let own_name = path.node.rsplit('/').next().filter(|name| *name != "undo").unwrap_or_default();
        [path.to_string().into(), path.node.clone(), path.name_in_any_item(), own_name.into()]
            .iter()
            .find_map(|key| self.0.get_key_value(&**key))
    }

    fn next(&self, path: &StepPath, asked: &mut HashMap<String, usize>) -> Option<Mock> {
        let (key, Mocks(replies)) = self.find(path)?;
        let count = asked.entry(key.clone()).and_modify(|count| *count += 1).or_default();
        replies.get(*count).or(replies.last()).cloned()
    }
}

impl Stubs for ScriptedRun {
    fn stub(&mut self, _: &State, call: &Call) -> Option<(Millis, Outcome)> {
        let Call { node, path, .. } = call;
        match self.mocks.next(path, &mut self.asked[0]) {
            Some(reply) if !reply.calls.is_empty() && node.takes_turns() => {
                let calls = reply
                    .calls
                    .iter()
                    .enumerate()
                    .map(|(place, call)| (call.tool.clone(), format!("{place}.arguments")));
                Some((
                    reply.delay(),
                    Outcome::Turn(
                        Turned { message: Json::of(&reply.calls), calls: calls.collect() },
                        Default::default(),
                    ),
                ))
            }
            Some(reply) if reply.pending => Some((reply.delay(), Outcome::Pending { task: path.to_string() })),
            Some(reply) => {
                let (delay, is_permanent, is_unknown) = (reply.delay(), reply.permanent, reply.outcome_unknown);
                let result = StepResult::of(reply.into_output()).outcome_unknown(is_unknown);
                Some((delay, if is_permanent { result } else { result.retryable() }.into()))
            }
            None if self.real.iter().any(|id| id == node.component()) => None,
            // A question that also changes something needs a mock.
            None if node.is_pure() || (node.asks() && !(node.is_question() && node.writes())) => None,
            None => Some((0, self.lacks(call))),
        }
    }

    fn lacks(&mut self, Call { node, path, .. }: &Call) -> Outcome {
        let (name, component) = (&path.node, node.component());
        self.problems.push(format!(
            "`{name}` calls `{component}`, which a test never does; add `{name}: {{data: …}}` to `mocks`"
        ));
        StepResult::failed("it has no mock").into()
    }

    fn has_mock(&self, path: &StepPath) -> bool {
        self.mocks.find(path).is_some()
    }

    fn answer(&mut self, path: &StepPath, pause: &OpenPause) -> Option<(Millis, InboxMessage)> {
        let reply = self.answers.next(path, &mut self.asked[1])?;
        let (delay, output) = (reply.delay(), reply.into_output());
        if let Some(details) = pause.details.as_ref().filter(|_| !reports_failure(&output))
            && let Some(problem) = schema_violation(
                details.to_value().get("schema").filter(|schema| !schema.is_null()),
                &output.get_or_null("data").to_value(),
            )
        {
            self.problems.push(format!("`{path}` {problem}"));
            return None;
        }
        Some((
            delay,
            InboxMessage::Answer {
                answered: None,
                pause: pause.head.id.clone(),
                answer: Answer::Output(output),
                is_second_hand: false,
            },
        ))
    }
}

pub(crate) async fn test(
    runtime: &Runtime,
    workflow: &Workflow,
    tests: &str,
    caller: &Caller,
) -> Result<Vec<TestResult>> {
    let plan = runtime.catalog().compile(workflow).await?;
    let tests = match from_yaml("the test file", tests)? {
        Value::Array(_) => from_yaml("the test file", tests)?,
        _ => from_yaml::<TestFile>("the test file", tests)?.tests,
    };
    if tests.is_empty() {
        return Err(Error::new(
            ErrorKind::Invalid,
            "the test file has no test",
            "add one under `tests`, with a `name`",
        ));
    }
    let mut results = Vec::new();
    for test in tests {
        let name = test.name.clone();
        let (problems, warnings) = match run_test(runtime, &plan, test, true, caller).await? {
            Ok((result, problems)) => (problems, result.execution.warnings),
            Err(refused) => (vec![refused.message().into()], Vec::new()),
        };
        results.push(TestResult { name, passed: problems.is_empty(), problems, warnings });
    }
    Ok(results)
}

pub(crate) async fn simulate_test(
    runtime: &Runtime,
    workflow: &Workflow,
    test: &Json,
    real: Vec<String>,
    caller: &Caller,
) -> Result<Simulated> {
    let refuse = |error| Error::new(ErrorKind::Invalid, format!("the test is wrong: {error}"), "correct it");
    let test = Test { real, ..serde_json::from_slice(test.text()).map_err(refuse)? };
    let plan = runtime.catalog().compile(workflow).await?;
    let (DryRunResult { execution, output, steps, elapsed, .. }, problems) =
        run_test(runtime, &plan, test, false, caller).await??;
    Ok(Simulated { report: Report { output, ..execution.into() }, steps, elapsed, problems })
}

/// Gives the run and its problems. The inner error is the workflow's refusal of the input.
async fn run_test(
    runtime: &Runtime,
    plan: &Plan,
    test: Test,
    checks_result: bool,
    caller: &Caller,
) -> Result<Result<(DryRunResult, Vec<String>)>> {
    let Test { input, now, headers, query, mocks, answers, expect, real, .. } = test;
    let nodes = mocks.0.keys().chain(answers.0.keys()).filter_map(|key| key.split(['[', '/']).next());
    // A function's steps are not known before it runs.
    let strangers = nodes.filter(|node| !plan.0.by_name.contains_key(*node) && !plan.0.has_functions);
    let mut problems: Vec<_> = strangers
        .map(|node| format!("the workflow has no node `{node}`; {}", text::suggest(node, plan.nodes())))
        .collect();
    let run = headers.iter().fold(Run::new(plan).id("test"), |run, (name, value)| run.header(name, value));
    let launch = runtime.prepare(&Run { query, ..run }, input.as_ref().map(Json::of), caller).await?;
    let state =
        match launch.first_state(now.map_or_else(time::now, |now| now.as_millisecond()), &runtime.process.budget) {
            Ok(state) => state,
            Err(refused) => return Ok(Err(refused)),
        };
    match state.run_key() {
        Ok(key) => problems.extend(expect.key_difference(key)),
        Err(refused) => problems.push(refused.message().into()),
    }
    let mut scripted = ScriptedRun { mocks, answers, real, asked: Default::default(), problems };
    let result = simulate(runtime, state, None, &mut scripted).await?;
    scripted.problems.dedup();
    let scripts = [&scripted.mocks, &scripted.answers].into_iter().zip(&scripted.asked);
    let unasked = scripts
        .flat_map(|(script, asked)| script.0.keys().filter(|key| key.contains('[') && !asked.contains_key(*key)));
    let unasked: Vec<_> = unasked
        .map(|path| format!("the reply for `{path}` was never asked for; correct its item, or remove it"))
        .collect();
    // What follows from a missing mock would only hide it.
    let differences = if checks_result { expect.differences(&result) } else { Vec::new() };
    let problems = if scripted.problems.is_empty() { [differences, unasked].concat() } else { scripted.problems };
    Ok(Ok((result, problems)))
}
