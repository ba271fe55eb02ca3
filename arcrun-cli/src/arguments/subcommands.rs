//! The commands that have a second word.

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};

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
    /// Only look
    Read,
}

#[derive(Subcommand)]
pub enum ScheduleCommand {
    /// Keep a workflow's schedule from firing
    Pause {
        /// The workflow
        name: String,
    },
    /// Let it fire again; the ticks of the paused time are not caught up
    Resume {
        /// The workflow
        name: String,
    },
}
