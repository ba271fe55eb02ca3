//! `parse_document` and `chunk_text`.

mod chunk;
mod formats;
mod html;
mod markdown;
mod parse;
mod pdf;

use std::sync::Arc;

use crate::shared::Shared;
use crate::support::{Components, blocking, contract, unparsed};
pub(crate) use formats::DocumentJob;
pub(crate) use parse::text_of_html;

pub(crate) fn components(shared: &Arc<Shared>) -> Components {
    let shared = shared.clone();
    vec![
        unparsed(
            contract!("chunk_text"),
            |_| false,
            |chunking, _, step| {
                blocking(move || step.refuse_credentials().and_then(|()| chunk::chunk(chunking, &step)))
            },
        ),
        unparsed(
            contract!("parse_document"),
            |name| name == "from",
            move |source, parameters, step| parse::parse_document(shared.clone(), source, parameters, step),
        ),
    ]
}
