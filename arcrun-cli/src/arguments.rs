//! The command line. These comments are its help.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use arcrun_components::IpNet;
use arcrun_core::internal::{IfGiven, parse_duration};
use arcrun_core::{Page, Status};
use clap::{Args, Parser, Subcommand, ValueEnum};

const EXIT_STATUSES: &str = "\
Exit status: 0 done, 1 an error, 2 an invalid workflow, input, answer or usage.
run, resume and retry also give 1 if the execution failed or was cancelled, 3 if it paused,
4 if it succeeded with failed items, and 130 or 143 if a signal left it to be resumed.";

/// Runs durable YAML workflows: each finished step is saved, and no crash or pause makes it run again.
#[derive(Parser)]
#[command(name = "arcrun", version, after_help = EXIT_STATUSES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: AnyCommand,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// A path, sqlite://PATH[?sync=normal], redis://HOST or memory: [env: ARCRUN_STORE] [default: a file in your data folder]
    #[arg(long, global = true, value_name = "URL")]
    pub store: Option<String>,
    /// Keeps executions and workflows apart within a store [default: default]
    #[arg(long, global = true, value_name = "NAME")]
    pub namespace: Option<String>,
    /// Answer with one JSON object on stdout
    #[arg(long, global = true)]
    pub json: bool,
    /// Let workflows reach these addresses too; a server reaches only public ones without it
    #[arg(long, global = true, value_name = "CIDR", value_parser = parse_network)]
    pub allow_net: Vec<IpNet>,
    /// Let workflows read and write under this folder; `run` also allows the working folder
    #[arg(long, global = true, value_name = "DIR")]
    pub allow_dir: Vec<PathBuf>,
    /// Let `exec` run this program, spelt as in `argv`; may be repeated
    #[arg(long, global = true, value_name = "PROGRAM")]
    pub allow_exec: Vec<String>,
    /// The file of settings [env: ARCRUN_CONFIG] [default: arcrun/config.yaml in your config folder]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum AnyCommand {
    #[command(flatten)]
    Once(Command),
    #[command(flatten)]
    Server(ServerCommand),
}

#[derive(Subcommand)]
pub enum ServerCommand {
    /// Serve an AI agent over MCP on stdin and stdout
    Mcp(WorkerArguments),
    /// Run detached executions, timers and schedules
    Worker(WorkerArguments),
    /// Serve webhooks, REST and MCP over HTTP, with a worker inside
    Serve {
        /// The address and port; port 0 takes any that is free
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8787")]
        listen: String,
        #[command(flatten)]
        worker: WorkerArguments,
    },
}

#[derive(Subcommand)]
pub enum Command {
    /// Check a workflow, and report every problem
    Validate {
        /// The workflow's file
        file: PathBuf,
        /// Refuse a workflow that could ask a question
        #[arg(long)]
        unattended: bool,
    },
    /// Run a workflow until it ends or pauses
    Run(RunArguments),
    /// Answer a pause, or resume after a crash or a breakpoint
    Resume(ResumeArguments),
    /// Run only what failed or changed in a finished execution
    Retry {
        /// The execution
        id: String,
        /// Retry with this fixed workflow
        #[arg(long, value_name = "FILE|NAME")]
        workflow: Option<String>,
        /// Give every step a new idempotency key, even if its earlier call may have had its effect
        #[arg(long)]
        new_keys: bool,
        /// Only list what would be reused and what would run
        #[arg(long)]
        dry_run: bool,
    },
    /// Stop an execution and its children, whichever process runs them, and run their undos
    Cancel {
        /// The execution
        id: String,
        /// Run no undo, and stop one that is under way
        #[arg(long)]
        no_undo: bool,
    },
    /// Send events to the executions that wait for them
    #[command(subcommand)]
    Event(EventCommand),
    /// List the limits in use, with who holds each and how many wait
    Limits {
        #[command(flatten)]
        paging: Paging,
    },
    /// Show an execution: its output, pauses and failures
    Status {
        /// The execution
        id: String,
    },
    /// Show how far an execution has come
    Progress {
        /// The execution
        id: String,
    },
    /// Show when each attempt started and ended
    Logs {
        /// The execution
        id: String,
        /// Keep printing until the execution ends, pauses or loses its process
        #[arg(long, short, conflicts_with = "limit")]
        follow: bool,
        #[command(flatten)]
        paging: Paging,
    },
    /// Show each step with its input and output
    Trace {
        /// The execution
        id: String,
        /// Show one step whole, such as `post[3]`, or `call/ask` in a child
        #[arg(long, conflicts_with_all = ["limit", "cursor"])]
        path: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// List executions, newest first
    Executions {
        /// Only running, paused, succeeded, failed or cancelled ones
        #[arg(long)]
        status: Option<Status>,
        /// Only those of this workflow
        #[arg(long, value_name = "NAME")]
        workflow: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Remove old finished executions, expired events and cached results, and the files that only they held
    Prune {
        /// How long ago they must have finished, such as 30d
        #[arg(long, value_name = "DURATION", value_parser = parse_duration, required_unless_present = "id")]
        older_than: Option<Duration>,
        /// Remove this execution and its children, even if unfinished or damaged, and free its key
        #[arg(long, conflicts_with = "older_than")]
        id: Option<String>,
    },
    /// Store workflows, to run by name or as children; each change is a new version
    Push {
        /// The workflows' files
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// List the stored workflows
    Workflows {
        #[command(flatten)]
        paging: Paging,
    },
    /// Print a stored workflow as it was pushed
    Get {
        /// The workflow
        name: String,
        /// An earlier version
        #[arg(long, value_name = "N")]
        version: Option<u64>,
    },
    /// Show what pushing a file would change
    Diff {
        /// The workflow's file
        file: PathBuf,
    },
    /// Remove every version of a stored workflow; its executions keep theirs
    Delete {
        /// The workflow
        name: String,
    },
    /// Show what a run would do; it changes nothing
    Preview {
        #[command(flatten)]
        target: Target,
        /// Really run the steps that only read, such as GETs, so that the writes show their real values
        #[arg(long)]
        read: bool,
    },
    /// Run the tests of workflows, with mocked steps and virtual time
    Test {
        /// A tests.yaml, its workflow, or a folder to search
        #[arg(required = true)]
        paths: Vec<PathBuf>,
    },
    /// Draw a workflow
    Graph {
        /// A file, or the name of a stored workflow; by default the execution's own
        #[arg(value_name = "FILE|NAME", required_unless_present = "execution")]
        workflow: Option<String>,
        /// Colour each node by its status in this execution
        #[arg(long, value_name = "ID")]
        execution: Option<String>,
        /// The language of the diagram
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Look up what nodes can run, and add WASM modules
    #[command(subcommand)]
    Component(ComponentCommand),
    /// List and add recipes, which make a service's API into components
    #[command(subcommand)]
    Recipe(RecipeCommand),
    /// Set, list and delete the secrets behind {{credential.NAME}}
    #[command(subcommand)]
    Credential(CredentialCommand),
    /// Store and read the bytes behind file values
    #[command(subcommand)]
    File(FileCommand),
    /// Search the blocks that workflows have stored
    Search {
        /// What to look for, in plain language
        query: String,
        /// Only blocks of this type
        #[arg(long = "type", value_name = "TYPE")]
        document_type: Option<String>,
        /// The most to give
        #[arg(long, value_name = "N", default_value_t = 5)]
        limit: usize,
    },
    /// List the examples, or find those for a need
    Examples {
        /// The job, in plain English or Chinese
        query: Vec<String>,
    },
    /// Copy an example into a new folder here
    Init {
        /// The example
        #[arg(default_value = "ingest-docs")]
        example: String,
    },
    /// List or read the playbooks for agents, and approve those that agents wrote
    Skills {
        /// The skill to read
        #[arg(group = "action")]
        slug: Option<String>,
        /// Approve this skill, which you have read
        #[arg(long, value_name = "SLUG", group = "action")]
        approve: Option<String>,
        /// Remove this skill from the store
        #[arg(long, value_name = "SLUG", group = "action")]
        delete: Option<String>,
    },
    /// Make, list and revoke the keys of `serve`
    #[command(subcommand)]
    Key(KeyCommand),
    /// Print a JSON Schema of workflow files, for editors
    Schema,
    /// Print a script that completes commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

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
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_query)]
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

#[derive(Subcommand)]
pub enum ComponentCommand {
    /// List the components, or find those for a need
    List {
        /// What a step must do, in plain English or Chinese
        query: Vec<String>,
    },
    /// Show a component's parameters, output and examples
    Show {
        /// The component
        id: String,
    },
    /// Add a WASM module, once it has passed its contract's tests
    Add {
        /// The contract's file
        contract: PathBuf,
        /// The module
        #[arg(long, value_name = "FILE")]
        wasm: PathBuf,
    },
    /// Remove a module or a recipe that was added; unfinished executions keep it
    Remove {
        /// The component
        id: String,
    },
}

#[derive(Subcommand)]
pub enum RecipeCommand {
    /// List the API recipes and the auth recipes
    List,
    /// Add a recipe of either kind, in place of any of the same id
    Add {
        /// The recipe's file
        file: PathBuf,
    },
}

#[derive(Subcommand)]
pub enum CredentialCommand {
    /// Store a secret, encrypted; its value is read from stdin, or asked for
    Set {
        /// The credential's name
        name: String,
        /// Let it go only to this host, such as api.example.com or *.example.com; may be repeated
        #[arg(long)]
        host: Vec<String>,
    },
    /// List the credentials, without their values
    List,
    /// Remove a stored credential
    Delete {
        /// The credential's name
        name: String,
    },
}

#[derive(Subcommand)]
pub enum EventCommand {
    /// Store an event, for every execution that waits for its name, now or later
    Send {
        /// The event's name
        name: String,
        /// Its data: JSON, @FILE, or - for stdin [default: null]
        #[arg(long, value_name = "JSON", allow_negative_numbers = true)]
        data: Option<String>,
        /// Drop it if an event of this name and id has been sent before
        #[arg(long)]
        id: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum FileCommand {
    /// Store a file, and print its file value
    Put {
        /// The file
        path: PathBuf,
    },
    /// Write a stored file's bytes to stdout
    Get {
        /// The `$file` of its file value
        sha256: String,
    },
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

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Make a key for the namespace, and show it this once
    Create {
        /// What it may do
        #[arg(long, value_enum, default_value = "full")]
        scope: KeyScope,
        /// What it is for
        #[arg(long, default_value = "")]
        label: String,
    },
    /// List the namespace's keys, without their secrets
    List,
    /// Revoke a key, with immediate effect
    Revoke {
        /// Its id, or the key itself
        id: String,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum KeyScope {
    /// Everything, with a person's trust
    Full,
    /// Every route, with an agent's trust
    Agent,
    /// Only run stored workflows
    Trigger,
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

pub fn parse_network(text: &str) -> Result<IpNet, String> {
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| format!("`{text}` is not an address or a range; write it like 10.0.0.0/8"))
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

fn parse_query(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it like shop=north")?;
    Ok((name.into(), value.into()))
}
