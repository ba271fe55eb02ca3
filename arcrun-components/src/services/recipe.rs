//! What API recipes and auth recipes have in common.

use arcrun_core::internal::{Json, Templates};
use arcrun_core::{Definition, Error, ErrorKind, Result, StepError};
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::support::refuse;

/// The tag of every component that a recipe makes.
pub(super) const RECIPE_TAG: &str = "recipe";
pub(super) const API_KIND: &str = "api-recipe";
pub(super) const AUTH_KIND: &str = "auth-recipe";

/// Whether a recipe has made this component.
#[doc(hidden)]
pub fn is_recipe(contract: &arcrun_core::Contract) -> bool {
    contract.tags().iter().any(|tag| tag == RECIPE_TAG)
}

/// A value of a recipe, whose templates are parsed as the recipe is read.
#[derive(Default)]
pub(super) struct Template(pub Option<Templates>);

impl<'de> Deserialize<'de> for Template {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Option::<Value>::deserialize(deserializer)?
            .as_ref()
            .map(Templates::parse)
            .transpose()
            .map(Self)
            .map_err(de::Error::custom)
    }
}

impl Template {
    pub fn render(&self, values: &Json) -> Result<Json, StepError> {
        self.0.as_ref().map_or(Ok(Json::default()), |templates| templates.render(values).map_err(refuse))
    }
}

/// Marks a contract as one whose recipe the first release cannot read, so that none of its workers takes the work.
pub(super) fn of_the_second_format(mut input_schema: Value, uses_it: bool) -> Value {
    if let Some(schema) = input_schema.as_object_mut().filter(|_| uses_it) {
        schema.insert("x-arcrun-format".into(), 2.into());
    }
    input_schema
}

pub(super) fn read<T: DeserializeOwned>(definition: &Definition) -> Result<T> {
    T::deserialize(&definition.body).map_err(invalid)
}

pub(super) fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Invalid, format!("the recipe cannot be used: {problem}"), "correct the recipe")
}
