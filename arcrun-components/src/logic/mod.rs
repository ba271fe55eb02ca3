//! The components that only compute.

mod arrays;
mod branching;
mod dates;
mod filter;
mod go_layout;
mod key;
mod numbers;
mod objects;
mod patterns;
mod result;
mod strings;

use arcrun_core::internal::Json;
use arcrun_core::{Component, Contract};
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::support::{Components, contract, unparsed};
pub(crate) use dates::parse_moment;
use result::Computed;

pub(crate) fn components() -> Components {
    vec![
        on_text(contract!("set"), |_| true, objects::set),
        on_text(contract!("merge"), |_| true, objects::merge),
        unparsed(contract!("validate_json"), |name| name == "json_string", objects::validate_json),
        on_text(contract!("comp_passthrough"), |_| true, |IgnoredAny, parameters| Ok(parameters)),
        on_text(contract!("if_control"), |name| name == "input", branching::if_control),
        on_text(contract!("switch"), |name| name == "value", branching::switch),
        on_text(contract!("try_catch"), |_| true, branching::try_catch),
        on_text(contract!("fail"), |_| true, branching::fail),
        on_text(contract!("foreach_control"), |name| name == "items", branching::foreach_control),
        unparsed(contract!("filter"), |name| name == "items", filter::filter),
        unparsed(contract!("array_ops"), |name| name == "input", arrays::array_ops),
        unparsed(contract!("string_ops"), |_| false, strings::string_ops),
        unparsed(
            contract!("number_ops"),
            |_| false,
            |parameters, _, step| async move { numbers::number_ops(parameters, &step) },
        ),
        unparsed(
            contract!("date_ops"),
            |_| false,
            |parameters, _, step| async move { dates::date_ops(parameters, &step) },
        ),
    ]
}

fn on_text<P: DeserializeOwned + Send + 'static>(
    contract: Contract,
    stays_text: fn(&str) -> bool,
    compute: fn(P, Json) -> Computed,
) -> Box<dyn Component> {
    unparsed(contract, stays_text, move |parsed, text, _| async move { compute(parsed, text) })
}
