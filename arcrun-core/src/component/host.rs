//! What a step can ask of the engine that runs it.

use async_trait::async_trait;

use super::Definition;
use crate::base::cores::CoreTurn;
use crate::credentials::Vault;
use crate::documents::Documents;
use crate::model::{Result, Skill};
use crate::store::Store;

/// The runtime implements this, so that components need not know of it.
#[async_trait]
pub(crate) trait StepHost: Send + Sync {
    /// The store, in the execution's namespace.
    fn store(&self) -> &Store;

    fn vault(&self) -> &Vault;

    fn documents(&self) -> Documents;

    fn callback_url(&self, execution_id: &str, incarnation: &str) -> Option<String>;

    /// The latest definition that was published under an id.
    /// Waits for the right to keep a core busy.
    async fn core_turn(&self) -> CoreTurn;

    async fn definition(&self, id: &str) -> Result<Option<Definition>>;

    async fn draft_skill(&self, skill: Skill, client: &str) -> Result<Skill>;
}
