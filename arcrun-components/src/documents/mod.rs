//! `parse_document` and `chunk_text`.

mod chunk;
mod formats;
mod html;
mod parse;

use std::sync::Arc;

use crate::shared::Shared;
use crate::support::{Components, blocking, contract, unparsed, with_state};
pub(crate) use formats::ParseJob;
pub(crate) use parse::parse;

pub(crate) fn components(shared: &Arc<Shared>) -> Components {
    vec![
        unparsed(
            contract!("chunk_text"),
            |_| false,
            |chunking, _, step| {
                blocking(move || step.refuse_credentials().and_then(|()| chunk::chunk(chunking, &step)))
            },
        ),
        with_state(contract!("parse_document"), shared, parse::parse_document),
    ]
}
