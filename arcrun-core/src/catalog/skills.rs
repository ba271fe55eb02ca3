//! Playbooks for agents that are kept in the store. What an agent or a workflow wrote is marked until a person approves it.

use crate::base::{json, text};
use crate::engine::Engine;
use crate::model::{Author, Error, ErrorKind, NextAction, Result, Skill, SkillSource};
use crate::store::block_kinds::SKILL;
use crate::store::{Block, BlockQuery};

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
