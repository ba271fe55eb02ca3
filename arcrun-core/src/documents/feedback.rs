//! What agents say about working with arcrun. It stays in the user's own store.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Document, Documents};
use crate::documents::words_of;
use crate::model::{Error, ErrorKind, Result};
use crate::store::Block;
use crate::store::block_kinds::FEEDBACK;

const MOST_BYTES: usize = 8 * 1024;

/// One report.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Feedback {
    /// What it is about.
    pub issue_type: IssueType,
    /// What happened.
    #[serde(skip_serializing)]
    pub description: String,
    /// The workflow that it happened with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow_name: Option<String>,
    /// The skill that was followed. A success story adds to its [count](crate::Skill::success_count).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    /// Whether it stopped the task.
    #[serde(default)]
    pub blocked: bool,
    /// How many tries it took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_count: Option<u32>,
    /// What would have helped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggested_fix: Option<String>,
}

/// What a [`Feedback`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum IssueType {
    /// A document misled.
    DocUnclear,
    /// No tool does it.
    ToolMissing,
    /// An error did not say what to do.
    ErrorUnhelpful,
    /// Something did not do what it says.
    UnexpectedBehavior,
    /// A wish.
    FeatureRequest,
    /// Something worked well.
    SuccessStory,
}

impl Feedback {
    /// A report with no further details.
    pub fn new(issue_type: IssueType, description: impl Into<String>) -> Self {
        let description = description.into();
        Self {
            issue_type,
            description,
            workflow_name: None,
            skill: None,
            blocked: false,
            retry_count: None,
            suggested_fix: None,
        }
    }
}

impl Documents {
    pub(crate) async fn add_feedback(&self, feedback: Feedback, client: &str) -> Result<Document> {
        let mut metadata = json!(feedback);
        if feedback.description.trim().is_empty() {
            return Err(Error::new(ErrorKind::Invalid, "the `description` is empty", "say what happened"));
        }
        if feedback.description.len() + metadata.to_string().len() > MOST_BYTES {
            return Err(Error::new(ErrorKind::LimitExceeded, "a report is past the limit of 8 KiB", "shorten it"));
        }
        metadata["agent_user_agent"] = json!(client);
        let mut block = Block {
            document_type: FEEDBACK.into(),
            tags: vec![FEEDBACK.into(), format!("issue:{}", metadata["issue_type"].as_str().unwrap_or_default())],
            metadata: metadata.as_object().cloned().unwrap_or_default(),
            ..Block::new(FEEDBACK, uuid::Uuid::new_v4().simple().to_string(), feedback.description)
        };
        block.words = words_of(&block);
        self.store.put_block(block.clone()).await?;
        Ok(block.into())
    }
}
