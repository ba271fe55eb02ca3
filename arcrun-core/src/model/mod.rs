//! The plain types that the layers above share: what callers see, and what records hold.

mod caller;
mod diagnostic;
mod error;
mod failure;
mod file_value;
mod format;
mod id;
mod next_action;
mod page;
mod pause;
mod progress;
mod skill;
mod status;
mod step_error;
mod step_path;
mod usage;
mod webhook;

pub use caller::Author;
pub(crate) use caller::{Caller, ClientInfo};
pub use diagnostic::{Diagnostic, Severity};
pub use error::{Error, ErrorKind, Result};
pub use failure::{Failure, Warning};
pub use file_value::FileValue;
pub(crate) use format::Format;
pub(crate) use id::{check_id, step_key};
pub use next_action::NextAction;
pub use page::{Listing, Page};
pub use pause::{AnswerBy, PauseKind};
pub use progress::{ItemCounts, Progress};
pub use skill::{Skill, SkillSource};
pub use status::Status;
pub use step_error::{ErrorMark, StepError};
pub(crate) use step_path::{Items, StepPath};
pub use usage::Usage;
pub(crate) use webhook::{Scheme, Signature, Webhook};
