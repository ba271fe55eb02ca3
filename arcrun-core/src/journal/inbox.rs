//! What others tell an execution's owner, through its inbox.

use serde::{Deserialize, Serialize};

use super::{Answered, LimitKey, codec};
use crate::base::digest::{self, Hasher};
use crate::base::json::Json;
use crate::model::Format;
use crate::store::{Message, StoreResult};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum InboxMessage {
    Answer {
        pause: String,
        answer: Answer,
        /// It names no task, so it may come from someone who only gave up waiting for the service.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_second_hand: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        answered: Option<Box<Answered>>,
    },
    /// For a task whose pause may not be stored yet.
    Callback {
        task: String,
        output: Json,
        /// How many callbacks have been followed by another attempt, which may use the same task again.
        #[serde(skip)]
        round: usize,
    },
    Cancel {
        generation: u32,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        skips_undo: bool,
    },
    /// Something has happened in this child.
    Wake { child: String },
    /// An event of this name has been stored.
    Sent { name: String },
    /// This limit may have room.
    Freed(LimitKey),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Answer {
    /// The step's whole output.
    Output(Json),
    Rerun,
    /// Moves past a breakpoint.
    #[serde(rename = "go_on")]
    Continue,
}

impl Answer {
    /// Equal for answers that differ only in the order of keys.
    pub fn stamp(&self) -> String {
        match self {
            Self::Output(output) => {
                hex::encode(Hasher::default().text(r#"{"output":"#).json(&output.sorted()).text("}").finish())
            }
            Self::Rerun | Self::Continue => digest::hex(self),
        }
    }
}

impl InboxMessage {
    /// The id decides which messages exclude each other: a pause takes one answer, and a generation one cancel.
    pub fn into_message(self, generation: u32) -> Message {
        let (id, stamp) = match &self {
            Self::Answer { pause, answer, .. } => (format!("answer:{pause}"), answer.stamp()),
            Self::Callback { task, output, round } => {
                let round = if *round == 0 { String::new() } else { format!(":{round}") };
                (
                    format!("callback:{}{round}", digest::hex(&(task, generation))),
                    Answer::Output(output.clone()).stamp(),
                )
            }
            Self::Cancel { generation, skips_undo: false } => (format!("cancel:{generation}"), String::new()),
            Self::Cancel { generation, skips_undo: true } => (format!("cancel:{generation}:no-undo"), String::new()),
            Self::Wake { .. } | Self::Sent { .. } | Self::Freed(_) => {
                (format!("wake:{}", digest::random_id()), String::new())
            }
        };
        Message::new(id, stamp, codec::frame(0, self.format(), &self))
    }

    fn format(&self) -> Format {
        match self {
            Self::Cancel { skips_undo: true, .. } | Self::Sent { .. } | Self::Freed(_) => Format::SECOND,
            Self::Answer { .. } | Self::Callback { .. } | Self::Cancel { .. } | Self::Wake { .. } => Format::FIRST,
        }
    }

    pub fn read(message: &Message) -> StoreResult<Self> {
        codec::unframe(0, &message.body, || "a message in its inbox".into())
    }
}
