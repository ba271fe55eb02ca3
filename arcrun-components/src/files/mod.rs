//! `list_files`, `read_file` and `write_file`.

mod changes;
mod errors;
mod list;
mod path_sandbox;
mod read;
mod write;

use std::sync::Arc;

use crate::shared::Shared;
use crate::support::{Components, blocking, contract, unparsed, with_state};
pub(crate) use path_sandbox::PathSandbox;
#[cfg(feature = "documents")]
pub(crate) use read::read_for_step;

pub(crate) fn components(shared: &Arc<Shared>) -> Components {
    let settings = shared.settings.clone();
    vec![
        with_state(contract!("list_files"), shared, |shared, listing, step| {
            blocking(move || list::list_files(listing, &PathSandbox::new(&shared.settings, step.folder()), &step))
        }),
        with_state(contract!("read_file"), shared, read::read_file),
        unparsed(
            contract!("write_file"),
            |name| name == "content",
            move |writing, parameters, step| {
                let settings = settings.clone();
                blocking(move || {
                    write::write_file(writing, &parameters, &PathSandbox::new(&settings, step.folder()), &step)
                })
            },
        ),
    ]
}
