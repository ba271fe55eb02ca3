//! `parse_data` and `format_data`, and what reading documents shares with them.

mod archive;
mod content;
mod delimited;
mod feed;
mod parse;
mod sheet;
mod table;
mod write;
mod xml;

use std::sync::Arc;

use crate::shared::Shared;
use crate::support::{Components, blocking, contract, unparsed};
pub(crate) use parse::DataJob;
#[cfg(feature = "documents")]
pub(crate) use {archive::check_archive, content::Content, delimited::grid, parse::run_parser};

pub(crate) fn components(shared: &Arc<Shared>) -> Components {
    let shared = shared.clone();
    vec![
        unparsed(
            contract!("parse_data"),
            |name| name == "from",
            move |parsing, parameters, step| parse::parse_data(shared.clone(), parsing, parameters, step),
        ),
        unparsed(
            contract!("format_data"),
            |name| name == "rows",
            |formatting, parameters, step| async move {
                // As a table, as text, and twice in the output.
                step.reserve(4 * parameters.text().len()).await?;
                blocking(move || write::format_data(formatting, &parameters.get_or_null("rows"), &step)).await
            },
        ),
    ]
}
