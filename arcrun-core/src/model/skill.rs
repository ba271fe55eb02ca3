//! A playbook for agents.

use serde::{Deserialize, Serialize};

use super::{Error, ErrorKind, Result};
use crate::base::{digest, text};

const MOST_BYTES: usize = 64 * 1024;
const MOST_SUMMARY_CHARS: usize = 500;

/// A playbook for a kind of task, in Markdown.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skill {
    /// Its name.
    pub slug: String,
    /// When an agent should read it.
    pub when_to_use: String,
    /// A task that it would help with.
    #[serde(default)]
    pub example_use_case: String,
    /// Words to find it by.
    #[serde(default)]
    pub tags: Vec<String>,
    /// How many [reports](crate::Feedback::skill) in this namespace say that it led to a success.
    #[serde(default)]
    pub success_count: u64,
    /// Where it comes from.
    pub source: SkillSource,
    /// Whether a person wrote it or has read it.
    pub approved: bool,
    /// The client that wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contributed_by: Option<String>,
    /// The playbook.
    pub content: String,
}

/// Where a [`Skill`] comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SkillSource {
    /// It ships with arcrun.
    BuiltIn,
    /// A person published it.
    Person,
    /// An agent published it.
    Agent,
    /// A workflow drafted it.
    Workflow,
}

impl Skill {
    /// A skill to publish. A slug that starts with `skill-` is the same as one without.
    pub fn new(slug: &str, when_to_use: impl Into<String>, content: impl Into<String>) -> Self {
        let (slug, when_to_use, content) = (Self::bare_slug(slug).into(), when_to_use.into(), content.into());
        let (example_use_case, tags, success_count) = Default::default();
        Self {
            slug,
            when_to_use,
            example_use_case,
            tags,
            success_count,
            source: SkillSource::Person,
            approved: true,
            contributed_by: None,
            content,
        }
    }

    pub(crate) fn bare_slug(slug: &str) -> &str {
        slug.trim_start_matches("skill-")
    }

    /// The slug with a mark of this very text, by which [approving](crate::Engine::approve_skill) it approves no later one.
    pub fn revision(&self) -> String {
        let texts = [&self.when_to_use, &self.content].into_iter();
        let added = Some(&self.example_use_case).filter(|text| !text.is_empty()).into_iter().chain(&self.tags);
        format!("{}@{}", self.slug, digest::short_hex(&Vec::from_iter(texts.chain(added))))
    }

    pub(crate) fn check(&self) -> Result<()> {
        if !text::is_name(&self.slug) || self.slug.len() > 100 {
            let message = format!("{:?} cannot be a skill's slug", text::cut(&self.slug, 60));
            return Err(Error::new(ErrorKind::Invalid, message, "use up to 100 letters, digits, `_` and `-`"));
        }
        if self.content.trim().is_empty() {
            return Err(Error::new(
                ErrorKind::Invalid,
                "the skill's `content` is empty",
                "write the playbook in Markdown",
            ));
        }
        let summaries = [&self.when_to_use, &self.example_use_case, &self.tags.join(" ")];
        if self.content.len() > MOST_BYTES || summaries.iter().any(|text| text.chars().count() > MOST_SUMMARY_CHARS) {
            let message = "a skill has at most 64 KiB of `content`, and 500 characters each of `when_to_use`, `example_use_case` and `tags`";
            return Err(Error::new(ErrorKind::LimitExceeded, message, "shorten it, or split it in two"));
        }
        Ok(())
    }
}
