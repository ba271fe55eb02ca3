//! `parse_document` and `chunk_text`.

mod chunk;
mod formats;
mod html;
mod parse;

use std::sync::Arc;

use arcrun_core::component_fn;

use crate::shared::Shared;
use crate::support::{Components, blocking, contract, with_state};
pub(crate) use formats::ParseJob;
pub(crate) use parse::parse;

pub(crate) fn components(shared: &Arc<Shared>) -> Components {
    vec![
        Box::new(component_fn(contract!("chunk_text"), |chunking, step| {
            blocking(move || step.refuse_credentials().and_then(|()| chunk::chunk(chunking)))
        })),
        with_state(contract!("parse_document"), shared, parse::parse_document),
    ]
}
