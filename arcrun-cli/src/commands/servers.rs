//! The commands that run until they are stopped: `mcp`, `worker` and `serve`, which each have a worker, and `ui`.

use std::io::Write;
use std::net::SocketAddr;
use std::process::{Command, Stdio};
use std::time::Duration;

use arcrun_components::Settings;
use arcrun_core::internal::IfGiven;
use arcrun_core::{Engine, Result, Worker};
use arcrun_http::bind;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::Notify;

use super::context::Outcome;
use crate::arguments::{LogFormat, ServerCommand, WorkerArguments};
use crate::config::Config;
use crate::output::{Printer, Response};
use crate::terminal::Signals;
use crate::wiring::{self, BuiltEngine, StoreUse};
use crate::{logging, resources};

const GRACE: Duration = Duration::from_secs(10);
/// A client that has closed the connection kills its server soon after.
const MCP_GRACE: Duration = Duration::from_secs(1);

const LAST_COMMITS: Duration = Duration::from_secs(3);
const LAST_REPLIES: Duration = Duration::from_secs(1);

pub(super) async fn run(command: ServerCommand, mut config: Config, printer: &Printer) -> Outcome {
    let (ServerCommand::Mcp(arguments)
    | ServerCommand::Worker(arguments)
    | ServerCommand::Serve { worker: arguments, .. }) = &command;
    let is_mcp = matches!(command, ServerCommand::Mcp(_));
    logging::start(arguments.log_format.map_or(printer.is_json, |format| format == LogFormat::Json), is_mcp);
    let (mut signals, grace) = (Signals::listen(), arguments.grace.unwrap_or(if is_mcp { MCP_GRACE } else { GRACE }));
    // `serve` gives one half to open requests, and the other to the calls that are then in flight.
    let grace = if matches!(command, ServerCommand::Serve { .. }) { grace / 2 } else { grace };
    let listener = match &command {
        ServerCommand::Serve { listen, .. } => Some(bind(listen).await?),
        _ => None,
    };
    if let Some((_, address)) = &listener {
        config.public_url.get_or_insert_with(|| own_url(*address));
    }
    // `serve` takes the keys of every namespace, and so must run their work.
    let in_every_namespace = listener.is_some() || (!is_mcp && config.namespace.is_none());
    let (engine, settings) =
        start(&config, worker(arguments, &config).grace(grace).in_every_namespace(in_every_namespace)).await?;
    let mcp = arcrun_mcp::Server::new(engine.clone()).settings(settings);
    let mut served = Ok(());
    if let Some((listener, address)) = listener {
        let connections = resources::connections_within(resources::raise_open_files(), config.http.connections);
        if std::mem::replace(&mut config.http.connections, connections) > connections {
            tracing::warn!("the limit on open files allows only {connections} connections; raise it with `ulimit -n`");
        }
        tracing::info!("listening on http://{address}");
        tracing::info!("the console is at /ui; sign in with a key from `arcrun key create`");
        serve_http(
            arcrun_http::Server::new(engine.clone()).mcp(mcp).limits(config.http),
            listener,
            &engine,
            &mut signals,
            grace,
        )
        .await;
    } else if is_mcp {
        signals.unless_next(async { served = mcp.serve_stdio().await }).await;
    } else {
        tracing::info!("the worker is ready");
        signals.next().await;
    }
    tracing::info!("stopping; unfinished executions are left to the next worker");
    // A store that does not answer must not keep the process.
    signals.unless_next(async { _ = tokio::time::timeout(grace + LAST_COMMITS, engine.shutdown()).await }).await;
    Ok(served.map(|()| Response::new(json!({"stopped": true}), ""))?)
}

/// It has no worker, so looking at a store fires none of its schedules. What it starts runs as a command's would.
pub(super) async fn console(listen: &str, opens: bool, config: &Config, printer: &Printer) -> Outcome {
    let (mut signals, (listener, address)) = (Signals::listen(), bind(listen).await?);
    let BuiltEngine { engine, .. } = wiring::build_engine(config, StoreUse::Needed, Settings::personal()).await?;
    let (server, path) =
        arcrun_http::Server::new(engine.for_client("console")).limits(config.http.clone()).local_console();
    let link = own_url(address) + &path;
    let _ = writeln!(
        std::io::stdout(),
        "{}",
        if printer.is_json { json!({"ok": true, "data": {"url": link}}).to_string() } else { link.clone() }
    );
    printer.note("this link signs in once; Ctrl-C stops the console");
    if opens {
        open_in_browser(&link);
    }
    serve_http(server, listener, &engine, &mut signals, Duration::ZERO).await;
    signals.unless_next(engine.shutdown()).await;
    Ok(Response::written())
}

/// The link is printed too, so a machine with no browser loses nothing.
fn open_in_browser(link: &str) {
    let usual = if cfg!(target_os = "macos") {
        "open"
    } else if cfg!(windows) {
        "explorer"
    } else {
        "xdg-open"
    };
    let mut command = Command::new(std::env::var_os("BROWSER").unwrap_or(usual.into()));
    command.arg(link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    std::thread::spawn(move || command.status());
}

fn worker(arguments: &WorkerArguments, config: &Config) -> Worker {
    Worker::new()
        .name(resources::process_name())
        .concurrency(arguments.concurrency)
        .lease(arguments.lease)
        .if_given(config.queue_limit, Worker::queue_limit)
}

async fn start(config: &Config, worker: Worker) -> Result<(Engine, Settings)> {
    let BuiltEngine { engine, settings, warnings, .. } =
        wiring::build_engine(config, StoreUse::Needed, Settings::restricted()).await?;
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok((engine.start_worker(worker).await?, settings))
}

fn own_url(address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        tracing::warn!(
            "set `public_url` in the config file, so that other machines can call back and use /mcp by name"
        );
    }
    arcrun_http::own_url(address)
}

/// After a signal, open requests get `grace` to end with a result. The engine then stops, and the rest get a 202.
async fn serve_http(
    server: arcrun_http::Server,
    listener: TcpListener,
    engine: &Engine,
    signals: &mut Signals,
    grace: Duration,
) {
    let stop = Notify::new();
    let drain = async {
        signals.next().await;
        stop.notify_one();
        let wind_down = async {
            tokio::time::sleep(grace).await;
            _ = tokio::time::timeout(grace + LAST_COMMITS, engine.shutdown()).await;
            tokio::time::sleep(LAST_REPLIES).await;
        };
        signals.unless_next(wind_down).await;
    };
    tokio::select! {
        () = server.serve(listener, stop.notified()) => {}
        () = drain => {}
    }
}
