//! The stored form of an execution: its records, its summary and the messages to its owner.
//!
//! Every type here that derives `Serialize` is part of the stored format.

mod attempt;
mod beginning;
mod codec;
mod coordination;
mod event;
mod inbox;
mod inner;
mod program;
mod reader;
mod summary;
mod writer;

pub(crate) use attempt::{Attempt, Child, ChildPauses, PauseHead, is_outcome_unknown};
pub(crate) use beginning::{Began, Defined, Parent};
pub(crate) use coordination::{Answered, Awaited, Conclusion, Hook, LimitKey, Link, PauseHook, Taken, Undoes};
#[cfg(test)]
pub(crate) use event::NOTE_FROM_THE_FUTURE;
pub(crate) use event::{EdgeState, EdgeStates, Ending, Event, JournalEntry, Seq};
pub(crate) use inbox::{Answer, InboxMessage};
pub(crate) use inner::{InnerKind, ToolCall};
pub(crate) use program::{Origin, Program, Source, Sources};
pub(crate) use reader::Reader;
pub(crate) use summary::Summary;
pub(crate) use writer::Writer;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
