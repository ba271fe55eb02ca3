//! What a step can ask of the engine that runs it.

use async_trait::async_trait;

use super::{Definition, Registry};
use crate::base::cores::CoreTurn;
use crate::base::json::Json;
use crate::credentials::Vault;
use crate::documents::Documents;
use crate::files::Files;
use crate::model::{Result, Skill};
use crate::store::Store;

/// The runtime implements this, so that components need not know of it.
#[async_trait]
pub(crate) trait StepHost: Send + Sync {
    /// The store, in the execution's namespace.
    fn store(&self) -> &Store;

    fn vault(&self) -> &Vault;

    fn documents(&self) -> Documents;

    fn files(&self) -> Files;

    fn callback_url(&self, execution_id: &str, incarnation: &str) -> Option<String>;

    fn registry(&self) -> &Registry;

    /// Waits for the right to keep a core busy.
    async fn core_turn(&self) -> CoreTurn;

    /// The latest definition that was published under an id.
    async fn definition(&self, id: &str) -> Result<Option<Definition>>;

    /// Gives what came of it, as the interfaces show that.
    async fn send_event(&self, name: String, data: Option<Json>, id: String) -> Result<Json>;

    async fn draft_skill(&self, skill: Skill, client: &str) -> Result<Skill>;
}
