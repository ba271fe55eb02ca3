//! The options that commands share, or have many of.

use std::path::PathBuf;
use std::time::Duration;

use arcrun_core::internal::{IfGiven, parse_duration};
use arcrun_core::{ExecutionFilter, Page, Status};
use clap::{Args, ValueEnum};

#[derive(Args)]
pub struct Target {
    /// A file, a folder with a workflow.yaml, or the name of a stored workflow
    #[arg(value_name = "FILE|NAME")]
    pub workflow: String,
    /// The input: JSON, @FILE, or - for stdin [default: {}]
    #[arg(long, value_name = "JSON", allow_negative_numbers = true)]
    pub input: Option<String>,
    /// Store a file, and put its file value in the input under KEY; may be repeated
    #[arg(long, value_name = "KEY=PATH", value_parser = parse_file)]
    pub file: Vec<(String, PathBuf)>,
    /// Stand in for a webhook's header; may be repeated
    #[arg(long, value_name = "NAME: VALUE", value_parser = parse_header)]
    pub header: Vec<(String, String)>,
    /// Stand in for a parameter of a webhook's URL; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_pair)]
    pub query: Vec<(String, String)>,
}

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    pub target: Target,
    /// The execution's id. Without --once, a finished execution with this id is dropped and runs again in full
    #[arg(long)]
    pub id: Option<String>,
    /// Start the execution of that id, resume it, or report it if it has finished; never start it afresh
    #[arg(long, requires = "id")]
    pub once: bool,
    /// Give the execution that this key already started, if there is one
    #[arg(long, value_name = "KEY")]
    pub idempotency_key: Option<String>,
    /// Label the execution, to find it with `executions --label`; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_pair)]
    pub label: Vec<(String, String)>,
    /// Refuse a workflow that could ask a question
    #[arg(long)]
    pub unattended: bool,
    /// Pause after each node that has an outgoing edge
    #[arg(long)]
    pub step: bool,
    /// Only store the execution, for a worker to run
    #[arg(long)]
    pub detach: bool,
}

#[derive(Args)]
pub struct ResumeArguments {
    /// The execution
    pub id: String,
    /// The pause to answer; needed when several are open
    #[arg(long, value_name = "PAUSE_ID")]
    pub pause: Option<String>,
    /// The task whose callback this is; it may come before its pause
    #[arg(long, value_name = "TASK_ID", conflicts_with = "pause", requires = "answer")]
    pub task: Option<String>,
    /// The answer: JSON, @FILE, or - for stdin
    #[arg(long, value_name = "JSON", group = "answer", allow_negative_numbers = true)]
    pub data: Option<String>,
    /// Fail the paused step with this error
    #[arg(long, value_name = "TEXT", group = "answer")]
    pub fail: Option<String>,
    /// Run a step that is in doubt again
    #[arg(long, group = "answer")]
    pub rerun: bool,
}

#[derive(Args)]
pub struct RetryArguments {
    #[command(flatten)]
    pub which: Which,
    /// Retry with this fixed workflow
    #[arg(long, value_name = "FILE|NAME", conflicts_with_all = ["all", "latest"])]
    pub workflow: Option<String>,
    /// Retry with the latest pushed version of the workflow
    #[arg(long)]
    pub latest: bool,
    /// Give every step a new idempotency key, even if its earlier call may have had its effect
    #[arg(long, conflicts_with = "all")]
    pub new_keys: bool,
    /// Only list what would be reused and what would run; with --all, the executions
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct Which {
    /// The execution
    #[arg(required_unless_present = "all", conflicts_with_all = ["all", "Filter"])]
    pub id: Option<String>,
    /// Every execution that fits the filters, in place of one
    #[arg(long)]
    pub all: bool,
    #[command(flatten)]
    pub filter: Filter,
}

#[derive(Args, Default, PartialEq)]
pub struct Filter {
    /// Only running, paused, succeeded, failed or cancelled ones
    #[arg(long)]
    status: Option<Status>,
    /// Only those of this workflow
    #[arg(long, value_name = "NAME")]
    of: Option<String>,
    /// Only those with this label; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_pair)]
    label: Vec<(String, String)>,
    /// Only those that started since then, such as 24h, 2026-03-01 or 2026-03-01T09:00:00Z
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only those that started before then
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Only those with failed loop items
    #[arg(long)]
    failed_items: bool,
}

impl Filter {
    pub fn read(self) -> arcrun_core::Result<ExecutionFilter> {
        let filter =
            self.label.into_iter().fold(ExecutionFilter::new(), |filter, (name, value)| filter.label(name, value));
        let filter = filter.if_given(self.status, ExecutionFilter::status).if_given(self.of, ExecutionFilter::workflow);
        let filter = if self.failed_items { filter.with_failed_items() } else { filter };
        let mut times =
            [("since", self.since), ("until", self.until)].into_iter().filter_map(|(name, time)| Some((name, time?)));
        times.try_fold(filter, |filter, (name, time)| filter.with(name, &time))
    }
}

#[derive(Args)]
pub struct WorkerArguments {
    /// Run at most this many executions at once
    #[arg(long, value_name = "N", default_value_t = 64)]
    pub concurrency: usize,
    /// Let other workers take over after this long without a heartbeat
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "30s")]
    pub lease: Duration,
    /// Give running steps this long to finish at SIGTERM [default: 10s; for mcp, 1s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub grace: Option<Duration>,
    /// How the log on stderr is written; ARCRUN_LOG sets its level [default: text; with --json, json]
    #[arg(long, value_enum, value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Args)]
pub struct Paging {
    /// Give at most this many rows [default: all]
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
    /// Continue from the previous page's cursor
    #[arg(long)]
    pub cursor: Option<String>,
}

impl Paging {
    pub fn page(self) -> Page {
        Page::new().limit(self.limit.unwrap_or(usize::MAX)).if_given(self.cursor, Page::cursor)
    }
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    #[default]
    Mermaid,
    Dot,
}

fn parse_file(text: &str) -> Result<(String, PathBuf), String> {
    let (key, path) =
        text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write it like report=./report.pdf")?;
    Ok((key.into(), path.into()))
}

fn parse_header(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once(':').ok_or("write it like 'X-GitHub-Event: issues'")?;
    Ok((name.trim().into(), value.trim().into()))
}

fn parse_pair(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it like shop=north")?;
    Ok((name.into(), value.into()))
}
