//! Finding and publishing components and skills.

use serde_json::Value;

use super::Engine;
use crate::component::{Contract, Definition, StepContext};
use crate::model::{Result, Skill};
use crate::runtime::driver;

impl Engine {
    /// The contracts of the components that workflows can name, by id.
    pub async fn components(&self) -> Result<Vec<Contract>> {
        self.catalog().components().await
    }

    /// Lets other processes act on the executions of this engine's own components, as starting a worker would.
    #[doc(hidden)]
    pub async fn publish_own_contracts(&self) -> Result<()> {
        self.catalog().publish_own_contracts(false).await
    }

    /// The components that fit a need in plain language, best first.
    pub async fn search_components(&self, need: &str) -> Result<Vec<Contract>> {
        self.catalog().search_components(need).await
    }

    /// The contract of the component with this id or alias.
    pub async fn contract(&self, id: &str) -> Result<Contract> {
        self.catalog().contract(id).await
    }

    /// Stores a component of a [kind](crate::ComponentKind) that the engine has, once it has passed its contract's checks.
    ///
    /// New executions get it in place of any other of its id. An agent can replace only what an agent wrote.
    pub async fn publish(&self, kind: &str, body: Value, attachment: Option<Vec<u8>>) -> Result<Contract> {
        let candidate = self.catalog().build_candidate(kind, body, attachment, self.caller.author).await?;
        driver::run_checks(&self.runtime.clone().into(), &candidate.component, &self.caller).await?;
        self.catalog().publish(candidate).await
    }

    /// A step that belongs to no execution, with which a unit test can call a component.
    ///
    /// ```
    /// use arcrun_core::{Component, Contract, Effect, Engine, component_fn};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), arcrun_core::StepError> {
    /// let double = component_fn(Contract::new("double", "1", Effect::Pure), |n: u32, _| async move { Ok(n * 2) });
    /// let output = double.call(21.into(), Engine::builder().build()?.test_step()).await?;
    /// assert_eq!(output.to_json().unwrap()["data"], 42);
    /// # Ok(()) }
    /// ```
    pub fn test_step(&self) -> StepContext {
        driver::standalone_step(
            self.runtime.clone().into(),
            "test",
            &self.caller,
            self.caller.author,
            Default::default(),
        )
    }

    /// Takes a published component from new executions. A built-in one that it replaced is back.
    pub async fn unpublish(&self, id: &str) -> Result<()> {
        self.catalog().unpublish(id, self.caller.author).await
    }

    /// The latest definition that was published under an id.
    pub async fn definition(&self, id: &str) -> Result<Option<Definition>> {
        self.catalog().definition(id).await
    }

    /// Gives all clones of this engine the skills that ship with arcrun. They are read only when one is asked for.
    #[doc(hidden)]
    pub fn set_built_in_skills(&self, skills: fn() -> &'static [Skill]) {
        self.runtime.process.catalog.built_in_skills.get_or_init(|| skills);
    }

    /// The built-in skills, if the engine serves agents, and then those in the store, oldest first.
    pub async fn skills(&self) -> Result<Vec<Skill>> {
        self.catalog().skills().await
    }

    /// A skill in the store, or else the built-in one of that slug.
    pub async fn skill(&self, slug: &str) -> Result<Skill> {
        self.catalog().skill(slug).await
    }

    /// Stores a skill, in place of any of its slug. An agent can replace only one that no person has approved.
    pub async fn publish_skill(&self, skill: Skill) -> Result<Skill> {
        self.catalog().publish_skill(skill, &self.caller).await
    }

    /// Says that a person has read a skill, given its [revision](Skill::revision) or its slug.
    pub async fn approve_skill(&self, revision: &str) -> Result<Skill> {
        self.catalog().approve_skill(revision, self.caller.author).await
    }

    /// Removes a skill from the store.
    pub async fn delete_skill(&self, slug: &str) -> Result<()> {
        self.catalog().delete_skill(slug, self.caller.author).await
    }
}
