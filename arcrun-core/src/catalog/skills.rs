//! Playbooks for agents that are kept in the store. What an agent or a workflow wrote is marked until a person approves it.

use futures_util::future::try_join_all;

use super::Catalog;
use crate::base::{json, text};
use crate::model::{Author, Caller, Error, ErrorKind, NextAction, Result, Skill, SkillSource};
use crate::store::block_kinds::{SKILL, SKILL_SUCCESS};
use crate::store::{Block, BlockQuery};

impl Catalog<'_> {
    fn built_in_skills(&self) -> &'static [Skill] {
        self.local.built_in_skills.get().map_or(&[], |skills| skills())
    }

    pub async fn skills(&self) -> Result<Vec<Skill>> {
        let blocks = self.store.blocks(&BlockQuery::new(SKILL, usize::MAX)).await?;
        let stored: Vec<_> = blocks.iter().filter_map(read).collect();
        let is_replaced = |skill: &Skill| stored.iter().any(|own| own.slug == skill.slug);
        let built_in: Vec<_> = self.built_in_skills().iter().filter(|skill| !is_replaced(skill)).cloned().collect();
        try_join_all(built_in.into_iter().chain(stored).map(|skill| self.with_successes(skill))).await
    }

    pub async fn skill(&self, slug: &str) -> Result<Skill> {
        let slug = Skill::bare_slug(slug);
        let stored = self.store.block(SKILL, slug).await?;
        let built_in = || self.built_in_skills().iter().find(|skill| skill.slug == slug).cloned();
        let skill = stored.as_ref().and_then(read).or_else(built_in).ok_or_else(|| {
            Error::new(
                ErrorKind::NotFound,
                format!("there is no skill `{}`", text::cut(slug, 100)),
                NextAction::ListSkills,
            )
        })?;
        self.with_successes(skill).await
    }

    async fn with_successes(&self, skill: Skill) -> Result<Skill> {
        Ok(Skill { success_count: self.successes(&skill.slug).await?.len() as u64, ..skill })
    }

    /// Each is a block of its own, so that reports which come at once are all counted.
    async fn successes(&self, slug: &str) -> Result<Vec<Block>> {
        let query = BlockQuery { page_name: Some(slug.into()), ..BlockQuery::new(SKILL_SUCCESS, usize::MAX) };
        Ok(self.store.blocks(&query).await?)
    }

    pub async fn count_success(&self, skill: &Skill, report_id: &str) -> Result<()> {
        let block = Block { page_name: skill.slug.clone(), ..Block::new(SKILL_SUCCESS, report_id, "") };
        Ok(self.store.put_block(block).await?)
    }

    pub async fn publish_skill(&self, skill: Skill, caller: &Caller) -> Result<Skill> {
        let source = if caller.author == Author::Person { SkillSource::Person } else { SkillSource::Agent };
        self.store_skill(skill, source, &caller.client_info.client).await
    }

    pub async fn approve_skill(&self, revision: &str, author: Author) -> Result<Skill> {
        let (slug, mark) = revision.split_once('@').unwrap_or((revision, ""));
        let skill = Skill { approved: true, ..self.skill(slug).await? };
        if !mark.is_empty() && skill.revision() != Skill::bare_slug(revision) {
            return Err(Error::new(
                ErrorKind::Conflict,
                format!("the skill `{slug}` has changed since it was read"),
                "read it again",
            ));
        }
        check_may_change(&skill, author)?;
        self.put_skill(skill).await
    }

    pub async fn delete_skill(&self, slug: &str, author: Author) -> Result<()> {
        let skill = self.skill(slug).await?;
        check_may_change(&skill, author)?;
        for success in self.successes(&skill.slug).await? {
            self.store.delete_block(SKILL_SUCCESS, &success.id).await?;
        }
        Ok(self.store.delete_block(SKILL, &skill.slug).await.map(drop)?)
    }

    pub async fn store_skill(&self, skill: Skill, source: SkillSource, client: &str) -> Result<Skill> {
        let author = if source == SkillSource::Person { Author::Person } else { Author::Agent };
        skill.check()?;
        match self.skill(&skill.slug).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            standing => check_may_change(&standing?, author)?,
        }
        let contributed_by = Some(client.into());
        self.put_skill(Skill { source, approved: source == SkillSource::Person, contributed_by, ..skill }).await
    }

    async fn put_skill(&self, skill: Skill) -> Result<Skill> {
        let block = Block::new(SKILL, &skill.slug, String::from_utf8_lossy(&json::to_bytes(&skill)));
        self.store.put_block(block).await?;
        self.with_successes(skill).await
    }
}

fn check_may_change(skill: &Skill, author: Author) -> Result<()> {
    if skill.source == SkillSource::BuiltIn {
        let message = format!("the skill `{}` is built in, and cannot be changed", skill.slug);
        return Err(Error::new(ErrorKind::Forbidden, message, "choose another slug"));
    }
    if skill.approved && author == Author::Agent {
        let message = format!("only a person approves the skill `{}`, or changes it once it is approved", skill.slug);
        return Err(Error::new(ErrorKind::Forbidden, message, "choose another slug, or ask a person"));
    }
    Ok(())
}

fn read(block: &Block) -> Option<Skill> {
    serde_json::from_str(&block.content).ok()
}
