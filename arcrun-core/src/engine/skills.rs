//! Playbooks for agents that are kept in the store. What an agent or a workflow wrote is marked until a person approves it.

use serde::{Deserialize, Serialize};

use super::{Engine, SKILL};
use crate::store::{Block, BlockQuery};
use crate::{Author, Error, ErrorKind, NextAction, Result, digest, json, text};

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
        Self { slug, when_to_use, source: SkillSource::Person, approved: true, contributed_by: None, content }
    }

    fn bare_slug(slug: &str) -> &str {
        slug.trim_start_matches("skill-")
    }

    /// The slug with a mark of this very text, by which [approving](Engine::approve_skill) it approves no later one.
    pub fn revision(&self) -> String {
        format!("{}@{}", self.slug, digest::short_hex(&(&self.when_to_use, &self.content)))
    }

    fn check(&self) -> Result<()> {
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
        if self.content.len() > MOST_BYTES || self.when_to_use.chars().count() > MOST_SUMMARY_CHARS {
            let message = "a skill has at most 64 KiB of `content` and 500 characters of `when_to_use`";
            return Err(Error::new(ErrorKind::LimitExceeded, message, "shorten it, or split it in two"));
        }
        Ok(())
    }
}

impl Engine {
    /// Gives all clones of this engine the skills that ship with arcrun. They are read only when one is asked for.
    #[doc(hidden)]
    pub fn set_built_in_skills(&self, skills: fn() -> &'static [Skill]) {
        self.0.built_in_skills.get_or_init(|| skills);
    }

    fn built_in_skills(&self) -> &'static [Skill] {
        self.0.built_in_skills.get().map_or(&[], |skills| skills())
    }

    /// The built-in skills, if the engine serves agents, and then those in the store, oldest first.
    pub async fn skills(&self) -> Result<Vec<Skill>> {
        let blocks = self.0.blocks.blocks(self.namespace(), &BlockQuery::new(SKILL, usize::MAX)).await?;
        let stored: Vec<_> = blocks.iter().filter_map(read).collect();
        let is_replaced = |skill: &Skill| stored.iter().any(|own| own.slug == skill.slug);
        let built_in: Vec<_> = self.built_in_skills().iter().filter(|skill| !is_replaced(skill)).cloned().collect();
        Ok([built_in, stored].concat())
    }

    /// A skill in the store, or else the built-in one of that slug.
    pub async fn skill(&self, slug: &str) -> Result<Skill> {
        let slug = Skill::bare_slug(slug);
        let stored = self.0.blocks.block(self.namespace(), SKILL, slug).await?;
        let built_in = || self.built_in_skills().iter().find(|skill| skill.slug == slug).cloned();
        stored.as_ref().and_then(read).or_else(built_in).ok_or_else(|| {
            Error::new(
                ErrorKind::NotFound,
                format!("there is no skill `{}`", text::cut(slug, 100)),
                NextAction::ListSkills,
            )
        })
    }

    /// Stores a skill, in place of any of its slug. An agent can replace only one that no person has approved.
    pub async fn publish_skill(&self, skill: Skill) -> Result<Skill> {
        let source = if self.author() == Author::Person { SkillSource::Person } else { SkillSource::Agent };
        self.store_skill(skill, source).await
    }

    pub(crate) async fn draft_skill(&self, skill: Skill) -> Result<Skill> {
        self.for_agent().store_skill(skill, SkillSource::Workflow).await
    }

    /// Says that a person has read a skill, given its [revision](Skill::revision) or its slug.
    pub async fn approve_skill(&self, revision: &str) -> Result<Skill> {
        let (slug, mark) = revision.split_once('@').unwrap_or((revision, ""));
        let skill = Skill { approved: true, ..self.skill(slug).await? };
        if !mark.is_empty() && skill.revision() != Skill::bare_slug(revision) {
            return Err(Error::new(
                ErrorKind::Conflict,
                format!("the skill `{slug}` has changed since it was read"),
                "read it again",
            ));
        }
        self.check_may_change(&skill)?;
        self.put_skill(skill).await
    }

    /// Removes a skill from the store.
    pub async fn delete_skill(&self, slug: &str) -> Result<()> {
        let skill = self.skill(slug).await?;
        self.check_may_change(&skill)?;
        Ok(self.0.blocks.delete_block(self.namespace(), SKILL, &skill.slug).await.map(drop)?)
    }

    async fn store_skill(&self, skill: Skill, source: SkillSource) -> Result<Skill> {
        skill.check()?;
        match self.skill(&skill.slug).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            standing => self.check_may_change(&standing?)?,
        }
        let contributed_by = Some(self.client_info().client.to_string());
        self.put_skill(Skill { source, approved: source == SkillSource::Person, contributed_by, ..skill }).await
    }

    async fn put_skill(&self, skill: Skill) -> Result<Skill> {
        let block = Block::new(SKILL, &skill.slug, String::from_utf8_lossy(&json::to_bytes(&skill)));
        Ok(self.0.blocks.put_block(self.namespace(), block).await.map(|()| skill)?)
    }

    fn check_may_change(&self, skill: &Skill) -> Result<()> {
        if skill.source == SkillSource::BuiltIn {
            let message = format!("the skill `{}` is built in, and cannot be changed", skill.slug);
            return Err(Error::new(ErrorKind::Forbidden, message, "choose another slug"));
        }
        if skill.approved && self.author() == Author::Agent {
            let message =
                format!("only a person approves the skill `{}`, or changes it once it is approved", skill.slug);
            return Err(Error::new(ErrorKind::Forbidden, message, "choose another slug, or ask a person"));
        }
        Ok(())
    }
}

fn read(block: &Block) -> Option<Skill> {
    serde_json::from_str(&block.content).ok()
}
