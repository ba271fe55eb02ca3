//! The components that only compute.

mod arrays;
mod branching;
mod dates;
mod filter;
mod go_layout;
mod numbers;
mod objects;
mod result;
mod strings;

use arcrun_core::{Component, Contract, component_fn};
use serde::de::DeserializeOwned;

use crate::support::{Components, contract};
pub(crate) use dates::parse_moment;
use result::Computed;

pub(crate) fn components() -> Components {
    vec![
        pure(contract!("set"), objects::set),
        pure(contract!("merge"), objects::merge),
        pure(contract!("validate_json"), objects::validate_json),
        pure(contract!("comp_passthrough"), Ok),
        pure(contract!("if_control"), branching::if_control),
        pure(contract!("switch"), branching::switch),
        pure(contract!("try_catch"), branching::try_catch),
        pure(contract!("fail"), branching::fail),
        pure(contract!("foreach_control"), branching::foreach_control),
        pure(contract!("filter"), filter::filter),
        pure(contract!("array_ops"), arrays::array_ops),
        pure(contract!("string_ops"), strings::string_ops),
        pure(contract!("number_ops"), numbers::number_ops),
        Box::new(component_fn(contract!("date_ops"), |parameters, step| async move {
            dates::date_ops(parameters, step.started_at())
        })),
    ]
}

fn pure<P: DeserializeOwned + Send + 'static>(contract: Contract, compute: fn(P) -> Computed) -> Box<dyn Component> {
    Box::new(component_fn(contract, move |parameters, _| async move { compute(parameters) }))
}
