//! What an app can ask of its engine.

use std::collections::BTreeMap;

use arcrun_core::internal::{IfGiven, Json, Reply, Report};
use arcrun_core::{Engine, Event, Page, Result, Resume, Retry, Run, Scope, Workflow};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use crate::errors;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Run(Launch),
    Start(Launch),
    Preview(Launch),
    /// At most one answer. It is in a list, so that `null` is not taken for none.
    Resume {
        id: String,
        answers: Vec<Json>,
        pause: Option<String>,
        fail: Option<String>,
        rerun: bool,
    },
    Retry {
        id: String,
        workflow: Option<Source>,
        new_keys: bool,
    },
    Cancel {
        id: String,
    },
    Status {
        id: String,
    },
    Wait {
        id: String,
    },
    Trace {
        id: String,
    },
    SendEvent {
        name: String,
        data: Json,
        id: Option<String>,
    },
    Push {
        yaml: String,
    },
    CreateKey {
        scope: Scope,
        label: String,
    },
    Simulate {
        workflow: Source,
        test: Json,
        real: Vec<String>,
    },
    ShutDown,
}

#[derive(Deserialize)]
struct Launch {
    workflow: Source,
    input: Json,
    id: Option<String>,
    labels: BTreeMap<String, String>,
    #[serde(default)]
    detached: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    Yaml(String),
    Name(String),
    Function(String),
}

impl From<Source> for Workflow {
    fn from(source: Source) -> Self {
        match source {
            Source::Yaml(yaml) => yaml.into(),
            Source::Name(name) => Self::named(name),
            Source::Function(id) => Self::of_function(id),
        }
    }
}

impl From<Launch> for Run {
    fn from(Launch { workflow, input, id, labels, detached }: Launch) -> Self {
        let run = Self::new(workflow).json_input(input).once(id.is_some()).if_given(id, Self::id).detached(detached);
        labels.into_iter().fold(run, |run, (name, value)| run.label(name, value))
    }
}

pub struct Service {
    pub engine: Engine,
    pub stop_serving: CancellationToken,
    /// So that the `arcrun` command can answer and retry what has run here, though no worker ever did.
    pub has_published: OnceCell<()>,
}

pub async fn answer(Service { engine, stop_serving, has_published }: &Service, request: &str) -> Result<Reply> {
    let request = errors::read(request)?;
    if matches!(
        request,
        Request::Run(_) | Request::Start(_) | Request::Resume { .. } | Request::Retry { .. } | Request::Push { .. }
    ) {
        has_published.get_or_try_init(|| engine.publish_own_contracts()).await?;
    }
    let report = match request {
        Request::Run(launch) => engine.start(Run::from(launch)).await?.report().await?,
        Request::Start(launch) => engine.report(engine.start(Run::from(launch)).await?.id()).await?,
        Request::Resume { id, mut answers, pause, fail, rerun } => {
            let resume = Resume::new(id).if_given(pause, Resume::pause).answer(answers.pop(), fail, rerun)?;
            engine.start(resume).await?.report().await?
        }
        Request::Retry { id, workflow, new_keys } => {
            engine.start(Retry::new(id).if_given(workflow, Retry::workflow).new_keys(new_keys)).await?.report().await?
        }
        Request::Cancel { id } => engine.cancel(&id).await?.into(),
        Request::Status { id } => engine.report(&id).await?,
        Request::Wait { id } => engine.wait_for_report(&id).await?,
        Request::Trace { id } => return trace(engine, &id).await,
        Request::Preview(launch) => return Ok(Reply::new(engine.preview(launch.into()).await?)),
        Request::SendEvent { name, data, id } => {
            return Ok(Reply::new(engine.send_event(Event::of_parts(name, Some(data), id)).await?));
        }
        Request::Push { yaml } => return Ok(Reply::new(engine.push(&yaml).await?)),
        Request::CreateKey { scope, label } => return Ok(Reply::new(engine.create_key(scope, &label).await?.1)),
        Request::Simulate { workflow, test, real } => {
            let run = engine.simulate(workflow, &test, real).await?;
            let reply = with_refusal(Reply::of_json(run.report.to_json()), &run.report);
            return Ok(reply.with("steps", run.steps).with("elapsed_ms", run.elapsed).with("problems", run.problems));
        }
        Request::ShutDown => {
            stop_serving.cancel();
            engine.shutdown().await;
            return Ok(Reply::default());
        }
    };
    let report = engine.with_all_pauses(report).await?;
    Ok(with_refusal(engine.describe(&report).await?, &report))
}

/// Adds why the execution has no output, if it has none.
fn with_refusal(reply: Reply, report: &Report) -> Reply {
    let refusal = report.output_as::<()>().err();
    reply.with("refusal", refusal.map(|error| json!({"code": error.kind().code(), "message": error.message()})))
}

async fn trace(engine: &Engine, id: &str) -> Result<Reply> {
    let (mut rows, mut cursor) = (Vec::new(), None);
    loop {
        let page = engine.trace(id, Page::new().limit(1_000).if_given(cursor, Page::cursor)).await?;
        rows.extend(page.rows.iter().map(Json::of));
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(Reply::of_json(Json::list(rows)));
        }
    }
}
