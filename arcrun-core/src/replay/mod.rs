//! Rebuilds a state from its journal.

use crate::journal::{Origin, Program, Reader, Summary};
use crate::state::State;
use crate::store::StoreResult;

impl State {
    /// The state at the start of the last generation.
    pub async fn defined(reader: &Reader) -> StoreResult<Self> {
        let definitions = Summary::of(reader.execution())?.definitions;
        let mut origin = Origin::read(reader).await?;
        let program = Program::read(reader, definitions.last().copied().unwrap_or_default()).await?;
        if program.defined.generation as usize + 1 != definitions.len() {
            return Err(Reader::damaged(definitions.last().copied().unwrap_or_default()));
        }
        if definitions.len() > 1 {
            origin.add_defaults(&program.plan);
        }
        Ok(Self::new(origin.into(), program.into(), definitions))
    }

    pub async fn replay(reader: &Reader) -> StoreResult<Self> {
        let mut state = Self::defined(reader).await?;
        let mut entries = reader.entries(state.length);
        while let Some(entry) = entries.next().await? {
            state.apply(&entry).ok_or_else(|| Reader::damaged(entry.seq))?;
        }
        Ok(state)
    }
}
