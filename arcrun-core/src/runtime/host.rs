//! Gives steps their way back into the engine.

use async_trait::async_trait;

use super::{Event, Runtime, callbacks};
use crate::base::cores::CoreTurn;
use crate::base::json::Json;
use crate::catalog::routes;
use crate::component::{Definition, Registry, StepHost};
use crate::credentials::Vault;
use crate::documents::Documents;
use crate::files::Files;
use crate::model::{Result, Skill, SkillSource};
use crate::store::Store;

#[async_trait]
impl StepHost for Runtime {
    fn store(&self) -> &Store {
        &self.store
    }

    fn vault(&self) -> &Vault {
        &self.process.vault
    }

    fn documents(&self) -> Documents {
        Documents::new(self.store.clone(), self.process.embedder.clone(), self.process.telemetry.clone())
    }

    fn files(&self) -> Files {
        Runtime::files(self)
    }

    fn callback_url(&self, execution_id: &str, incarnation: &str) -> Option<String> {
        let token = callbacks::token(self.store.namespace(), execution_id, incarnation);
        Some(routes::callback_url(self.process.public_url.as_ref()?, &token))
    }

    fn registry(&self) -> &Registry {
        &self.process.catalog.registry
    }

    async fn core_turn(&self) -> CoreTurn {
        self.process.cores.turn(self.store.namespace(), self.within.workflow.as_deref().unwrap_or_default()).await
    }

    async fn definition(&self, id: &str) -> Result<Option<Definition>> {
        self.catalog().definition(id).await
    }

    async fn send_event(&self, name: String, data: Option<Json>, id: String) -> Result<Json> {
        Runtime::send_event(self, Event::of_parts(name, data, Some(id))).await.map(|sent| Json::of(&sent))
    }

    async fn draft_skill(&self, skill: Skill, client: &str) -> Result<Skill> {
        self.catalog().store_skill(skill, SkillSource::Workflow, client).await
    }
}
