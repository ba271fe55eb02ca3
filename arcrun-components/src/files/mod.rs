//! `list_files`, `read_file` and `write_file`.

mod errors;
mod fence;
mod list;
mod read;
mod write;

use std::sync::Arc;

use arcrun_core::{Component, Contract, StepContext, StepError};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::shared::Shared;
use crate::support::{Components, blocking, contract, sharing};
pub(crate) use fence::Fence;
pub(crate) use read::{decode, read_bytes};

pub(crate) fn components(shared: &Arc<Shared>) -> Components {
    vec![
        fenced(contract!("list_files"), shared, |listing, fence, _| list::list_files(listing, fence)),
        fenced(contract!("read_file"), shared, |reading, fence, _| read::read_file(reading, fence)),
        fenced(contract!("write_file"), shared, write::write_file),
    ]
}

type Work<P> = fn(P, &Fence, &StepContext) -> Result<Value, StepError>;

fn fenced<P: DeserializeOwned + Send + 'static>(
    contract: Contract,
    shared: &Arc<Shared>,
    work: Work<P>,
) -> Box<dyn Component> {
    sharing(contract, shared, move |shared, parameters, step| {
        blocking(move || work(parameters, &Fence::new(&shared.settings, step.folder()), &step))
    })
}
