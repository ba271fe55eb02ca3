//! Makes an engine of an app's options and functions.

use std::path::{Path, PathBuf};
use std::time::Duration;

use arcrun_components::Settings;
use arcrun_core::internal::{IfGiven, deserialize_duration};
use arcrun_core::{Contract, EngineBuilder, Error, ErrorKind, Result, Worker};
use arcrun_store::internal::{Location, OpenStore};
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use crate::jobs::{self, Job, Reply};
use crate::process::{OfThisProcess, runtime};
use crate::requests::Service;
use crate::{errors, requests, steps, workflows};

#[pyclass(frozen)]
pub struct Store(OfThisProcess<OpenStore>);

#[pymethods]
impl Store {
    #[new]
    fn new(py: Python<'_>, url: &str) -> PyResult<Self> {
        let open = || runtime()?.block_on(Location::parse(url, Path::new(""))?.open());
        let store = py.detach(open).map_err(|error| errors::exception(py, error))?;
        store.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(Self(OfThisProcess::new(store)))
    }
}

#[derive(Deserialize)]
struct Options {
    namespace: Option<String>,
    vars: Map<String, Value>,
    allow_dir: Vec<PathBuf>,
    allow_net: Vec<String>,
    allow_exec: Vec<String>,
    public_url: Option<String>,
    worker: Option<WorkerOptions>,
    functions: Vec<Function>,
}

#[derive(Deserialize)]
struct WorkerOptions {
    concurrency: usize,
    #[serde(deserialize_with = "deserialize_duration")]
    grace: Option<Duration>,
    listen: Option<String>,
}

#[derive(Deserialize)]
struct Function {
    number: u64,
    contract: Contract,
    policy: Value,
    is_workflow: bool,
}

#[pyclass(frozen)]
pub struct Engine {
    service: OfThisProcess<Service>,
    /// Where it serves, if it does.
    #[pyo3(get)]
    url: Option<String>,
}

#[pymethods]
impl Engine {
    #[new]
    fn new(py: Python<'_>, store: &Store, options: &str) -> PyResult<Self> {
        let built = || runtime()?.block_on(Self::build(&store.0, errors::read(options)?));
        py.detach(built).map_err(|error| errors::exception(py, error))
    }

    /// The reply comes as a job.
    fn request(&self, py: Python<'_>, ticket: u64, request: String) -> PyResult<()> {
        let service = self.service.clone();
        let runtime = runtime().map_err(|error| errors::exception(py, error))?;
        let answering = runtime.spawn(async move { requests::answer(&service, &request).await });
        runtime.spawn(async move {
            let lost = |panic| Err(Error::new(ErrorKind::Internal, format!("{panic}"), "report this as a bug"));
            let reply = answering.await.unwrap_or_else(lost).unwrap_or_else(Into::into);
            jobs::push(Job::Reply(Reply { ticket, text: errors::reply_text(reply) }));
        });
        Ok(())
    }
}

impl Engine {
    async fn build(store: &OpenStore, mut options: Options) -> Result<Self> {
        let worker = options.worker.take();
        let listener = match worker.as_ref().and_then(|worker| worker.listen.as_ref()) {
            Some(listen) => Some(arcrun_http::bind(listen).await?),
            None => None,
        };
        let url = listener.as_ref().map(|(_, address)| arcrun_http::own_url(*address));
        options.public_url = options.public_url.or(url.clone());
        // As with the command, a worker runs what others have written, and so gets only what it is granted.
        let defaults = if worker.is_some() { Settings::restricted() } else { Settings::personal() };
        let key_file = dirs::config_dir().map(arcrun_store::internal::usual_key_file);
        let settings = settings(&options, defaults)?.protect(key_file.clone()).protect(store.files.clone());
        let mut engine = configured(store.give_to(arcrun_components::builder(settings.clone()), key_file), options)?;
        arcrun_mcp::add_built_in_skills(&engine);
        if let Some(WorkerOptions { concurrency, grace, .. }) = worker {
            let worker = Worker::new().name(format!("python:{}", std::process::id())).concurrency(concurrency);
            engine =
                engine.start_worker(worker.if_given(grace, Worker::grace).in_every_namespace(url.is_some())).await?;
        }
        let stop_serving = CancellationToken::new();
        if let Some((listener, _)) = listener {
            let server = arcrun_http::Server::new(engine.clone());
            let server = server.mcp(arcrun_mcp::Server::new(engine.clone()).settings(settings));
            tokio::spawn(server.serve(listener, stop_serving.clone().cancelled_owned()));
        }
        Ok(Self {
            service: OfThisProcess::new(Service { engine, stop_serving, has_published: Default::default() }),
            url,
        })
    }
}

fn settings(options: &Options, defaults: Settings) -> Result<Settings> {
    let settings = options.allow_dir.iter().fold(defaults, Settings::allow_dir);
    options.allow_net.iter().try_fold(
        options.allow_exec.iter().fold(settings, Settings::allow_exec),
        |settings, text| {
            let network = arcrun_components::parse_network(text).map_err(|problem| {
                Error::new(ErrorKind::Invalid, format!("in `allow_net`, {problem}"), "correct it")
            })?;
            Ok(settings.allow_net(network))
        },
    )
}

fn configured(mut builder: EngineBuilder, options: Options) -> Result<arcrun_core::Engine> {
    for Function { number, contract, policy, is_workflow } in options.functions {
        let contract = arcrun_core::internal::with_policy(contract, policy)?;
        builder = match is_workflow {
            true => builder.component(workflows::component(contract, number)),
            false => builder.component(steps::component(contract, number)),
        };
    }
    let builder = options.vars.into_iter().fold(builder, |builder, (name, value)| builder.var(name, value));
    let builder = builder.if_given(options.namespace, EngineBuilder::namespace);
    Ok(builder.if_given(options.public_url, EngineBuilder::public_url).build()?.for_client("arcrun-python"))
}
