//! Finding a stored execution, and reading its journal.

use crate::engine::Engine;
use crate::journal::{Origin, Reader};
use crate::model::{Error, Result};
use crate::state::State;
use crate::store::{Entry, Key, StoreError};

impl Engine {
    pub(crate) fn key(&self, id: &str) -> Key {
        Key::new(self.namespace(), id)
    }

    pub(crate) async fn find(&self, id: &str) -> Result<Option<Entry>> {
        let key = self.key(id);
        match self.retrying(|| self.0.checkpoints.entry(&key)).await {
            Err(StoreError::NotFound) => Ok(None),
            found => found.map(Some).map_err(|fault| Error::in_execution(id, fault)),
        }
    }

    pub(crate) async fn entry(&self, id: &str) -> Result<Entry> {
        self.find(id).await?.ok_or_else(|| Error::in_execution(id, StoreError::NotFound))
    }

    pub(crate) fn reader(&self, entry: Entry) -> Reader {
        Reader::new(self.clone(), entry)
    }

    pub(crate) async fn origin(&self, entry: &Entry) -> Result<Origin> {
        Origin::read(&self.reader(entry.clone())).await.map_err(|fault| Error::in_execution(&entry.key.id, fault))
    }

    pub(crate) async fn replay(&self, entry: &Entry) -> Result<State> {
        State::replay(&self.reader(entry.clone())).await.map_err(|fault| Error::in_execution(&entry.key.id, fault))
    }
}
