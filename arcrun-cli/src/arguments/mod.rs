//! The command line. These comments are its help.

mod options;
mod subcommands;

use std::path::PathBuf;
use std::time::Duration;

use arcrun_components::IpNet;
use arcrun_core::internal::parse_duration;
use clap::{Args, Parser, Subcommand};

pub use options::{
    Filter, Format, LogFormat, Paging, ResumeArguments, RetryArguments, RunArguments, Target, Which, WorkerArguments,
};
pub use subcommands::{
    ComponentCommand, CredentialCommand, EventCommand, FileCommand, KeyCommand, KeyScope, RecipeCommand,
    ScheduleCommand,
};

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
    /// A path, sqlite://PATH[?sync=normal], postgres://HOST/DATABASE, redis://HOST or memory: [env: ARCRUN_STORE] [default: a file in your data folder]
    #[arg(long, global = true, value_name = "URL")]
    pub store: Option<String>,
    /// Keeps executions and workflows apart within a store [default: default]
    #[arg(long, global = true, value_name = "NAME")]
    pub namespace: Option<String>,
    /// Answer with one JSON object on stdout
    #[arg(long, global = true)]
    pub json: bool,
    /// Let workflows reach these addresses too; a server reaches only public ones without it
    #[arg(long, global = true, value_name = "CIDR", value_parser = arcrun_components::parse_network)]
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
    /// Copy the whole store to an empty one of any kind, and check the copy
    Copy {
        /// The other store's path or URL
        #[arg(long, value_name = "URL")]
        to: String,
    },
    /// Open the console for this store in your browser
    Ui {
        /// The address and port [default: any free port of 127.0.0.1]
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0", hide_default_value = true)]
        listen: String,
        /// Only print the link
        #[arg(long)]
        no_open: bool,
    },
}

#[derive(Subcommand)]
pub enum ServerCommand {
    /// Serve an AI agent over MCP on stdin and stdout
    Mcp(WorkerArguments),
    /// Run detached executions, timers and schedules
    Worker(WorkerArguments),
    /// Serve webhooks, REST, MCP and the console over HTTP, with a worker inside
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
    /// Run only what failed or changed in a finished execution, or in many
    Retry(RetryArguments),
    /// Stop an execution and its children, whichever process runs them, and run their undos
    Cancel {
        #[command(flatten)]
        which: Which,
        /// Run no undo, and stop one that is under way
        #[arg(long, conflicts_with = "all")]
        no_undo: bool,
        /// Only list the executions that --all would cancel
        #[arg(long, conflicts_with = "id")]
        dry_run: bool,
    },
    /// Send events to the executions that wait for them
    #[command(subcommand)]
    Event(EventCommand),
    /// List the limits in use, with who holds each and how many wait
    Limits {
        #[command(flatten)]
        paging: Paging,
    },
    /// Show an execution: its input, labels, output, pauses and failures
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
        /// Show every attempt, from the first start on and through every retry
        #[arg(long, conflicts_with = "path")]
        history: bool,
        #[command(flatten)]
        paging: Paging,
    },
    /// List executions, newest first
    Executions {
        #[command(flatten)]
        filter: Filter,
        /// The same as --of
        #[arg(long, value_name = "NAME", conflicts_with = "of")]
        workflow: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Remove old finished executions, expired events and cached results, and the files that only they held
    Prune {
        /// How long ago they must have finished, such as 30d
        #[arg(long, value_name = "DURATION", value_parser = parse_duration, required_unless_present_any = ["id", "Filter"])]
        older_than: Option<Duration>,
        /// Remove this execution and its children, even if unfinished or damaged, and free its key
        #[arg(long, conflicts_with_all = ["older_than", "Filter", "dry_run"])]
        id: Option<String>,
        #[command(flatten)]
        filter: Filter,
        /// Only list the executions that it would remove
        #[arg(long)]
        dry_run: bool,
    },
    /// Write the whole SQLite store to a new file, while work goes on
    Backup {
        /// The file to make
        path: PathBuf,
    },
    /// Store workflows, to run by name or as children; each change is a new version
    Push {
        /// The workflows' files, or - for stdin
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
    /// List the versions of a stored workflow, newest first
    History {
        /// The workflow
        name: String,
        #[command(flatten)]
        paging: Paging,
    },
    /// Push an earlier version of a stored workflow again
    Rollback {
        /// The workflow
        name: String,
        /// The version whose text to push
        #[arg(long, value_name = "N")]
        to: u64,
    },
    /// List the schedules, with their next ticks and last results
    Schedules,
    /// Pause and resume schedules
    #[command(subcommand)]
    Schedule(ScheduleCommand),
    /// List the workers that are alive
    Workers,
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
