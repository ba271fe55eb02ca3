//! `list_files`, `read_file` and `write_file`.

mod errors;
mod list;
mod path_sandbox;
mod read;
mod write;

use std::sync::Arc;

use arcrun_core::{Component, Contract, StepContext, StepError};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::shared::Shared;
use crate::support::{Components, blocking, contract, with_state};
pub(crate) use path_sandbox::PathSandbox;
#[cfg(feature = "documents")]
pub(crate) use read::{decode, read_bytes};

pub(crate) fn components(shared: &Arc<Shared>) -> Components {
    vec![
        sandboxed(contract!("list_files"), shared, |listing, sandbox, _| list::list_files(listing, sandbox)),
        sandboxed(contract!("read_file"), shared, |reading, sandbox, _| read::read_file(reading, sandbox)),
        sandboxed(contract!("write_file"), shared, write::write_file),
    ]
}

type Work<P> = fn(P, &PathSandbox, &StepContext) -> Result<Value, StepError>;

fn sandboxed<P: DeserializeOwned + Send + 'static>(
    contract: Contract,
    shared: &Arc<Shared>,
    work: Work<P>,
) -> Box<dyn Component> {
    with_state(contract, shared, move |shared, parameters, step| {
        blocking(move || work(parameters, &PathSandbox::new(&shared.settings, step.folder()), &step))
    })
}
