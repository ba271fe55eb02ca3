//! What to do about an error, or after a result.

use std::fmt;

/// A step towards fixing an error. `Display` words it for Rust; other interfaces word it their own way.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum NextAction {
    /// Advice that reads the same in every interface.
    Advice(String),
    /// List the components.
    ListComponents,
    /// List the executions.
    ListExecutions,
    /// List the stored workflows.
    ListWorkflows,
    /// List the open pauses of the execution with this id, a page at a time.
    ListPauses(String),
    /// List the skills.
    ListSkills,
    /// Read on from this cursor.
    NextPage(String),
    /// Start a worker.
    StartWorker,
    /// Let workflows run this program.
    AllowProgram(String),
    /// Wait for the execution with this id, which continues by itself.
    Follow(String),
    /// Choose a durable store.
    ChooseStore,
    /// Look at the execution with this id.
    Status(String),
    /// Read the trace of the execution with this id.
    Trace(String),
    /// Continue the execution with this id.
    Resume(String),
    /// Retry the execution with this id.
    Retry(String),
    /// Cancel the execution with this id.
    Cancel(String),
    /// Send the event of this name.
    SendEvent(String),
    /// List who holds each limit.
    ListLimits,
    /// Answer a pause.
    #[non_exhaustive]
    Answer {
        /// The execution.
        execution_id: String,
        /// The pause.
        pause_id: String,
    },
    /// Have a person answer a pause that an agent may not.
    #[non_exhaustive]
    AskPerson {
        /// The execution's namespace, which the person may not be working in.
        namespace: String,
        /// The execution.
        execution_id: String,
        /// The pause.
        pause_id: String,
    },
    /// Say what becomes of a step that is in doubt.
    #[non_exhaustive]
    SettleDoubt {
        /// The execution.
        execution_id: String,
        /// The pause.
        pause_id: String,
    },
}

impl fmt::Display for NextAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Advice(advice) => f.write_str(advice),
            Self::ListComponents => write!(f, "see `Engine::components`, or add one with `EngineBuilder::component`"),
            Self::ListExecutions => write!(f, "list the ids with `Engine::executions`"),
            Self::ListWorkflows => write!(f, "list the names with `Engine::workflows`, or `Engine::push` it"),
            Self::ListPauses(id) => write!(f, "list all its pauses with `engine.pauses({id:?}, Page::new())`"),
            Self::ListSkills => write!(f, "list the slugs with `Engine::skills`"),
            Self::NextPage(cursor) => write!(f, "there is more: read on with `Page::new().cursor({cursor:?})`"),
            Self::AllowProgram(name) => write!(
                f,
                "allow it with `--allow-exec {name}`, or in `allow_exec` of the config file (`Settings::allow_exec`)"
            ),
            Self::StartWorker => write!(f, "start one with `Engine::start_worker`"),
            Self::Follow(id) => write!(f, "it continues by itself; await it with `engine.wait({id:?})`"),
            Self::ChooseStore => write!(f, "give `EngineBuilder::store` a durable store, such as `SqliteStore`"),
            Self::Status(id) => write!(f, "look at it with `engine.status({id:?})`"),
            Self::Trace(id) => write!(f, "see each step with `engine.trace({id:?}, Page::new())`"),
            Self::Resume(id) => write!(f, "resume it with `engine.resume(Resume::new({id:?}))`"),
            Self::Retry(id) => write!(f, "redo only what failed with `engine.retry(Retry::new({id:?}))`"),
            Self::Cancel(id) => write!(f, "stop it with `engine.cancel({id:?})`"),
            Self::SendEvent(name) => write!(f, "send its event with `engine.send_event(Event::new({name:?}).data(…))`"),
            Self::ListLimits => write!(f, "see who holds the limit with `Engine::limits`"),
            Self::Answer { execution_id, pause_id } => {
                write!(f, "answer with `engine.resume(Resume::new({execution_id:?}).pause({pause_id:?}).data(…))`")
            }
            Self::AskPerson { namespace, execution_id, pause_id } => {
                write!(
                    f,
                    "ask a person to answer pause `{pause_id}` of execution `{execution_id}` in namespace `{namespace}`"
                )
            }
            Self::SettleDoubt { execution_id, pause_id } => write!(
                f,
                "check whether the step had its effect, then call `engine.resume` with \
                 `Resume::new({execution_id:?}).pause({pause_id:?})` and `.rerun()`, `.data(…)` or `.fail(…)`"
            ),
        }
    }
}

impl From<&str> for NextAction {
    fn from(advice: &str) -> Self {
        Self::Advice(advice.into())
    }
}

impl From<String> for NextAction {
    fn from(advice: String) -> Self {
        Self::Advice(advice)
    }
}
