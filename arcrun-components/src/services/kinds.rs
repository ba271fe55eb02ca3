//! Recipes as kinds of component: publishing one, and building its component.

use std::sync::Arc;

use arcrun_core::internal::{checked_yaml, from_yaml};
use arcrun_core::{Component, ComponentKind, Contract, Definition, Engine, Error, ErrorKind, Result, async_trait};
use serde_json::Value;

use super::api::ApiRecipe;
use super::auth::AuthRecipe;
use super::components::Services;
use super::recipe::{API_KIND, AUTH_KIND, invalid};

/// Publishes the text of a recipe's file: an auth recipe if it has `service`, and else an API recipe.
pub async fn add_recipe(engine: &Engine, recipe: &str) -> Result<Contract> {
    let (kind, body) = match from_yaml::<Value>("the recipe", recipe)?.get("service") {
        Some(_) => (AUTH_KIND, checked_yaml::<AuthRecipe>("the auth recipe", recipe)?),
        None => (API_KIND, checked_yaml::<ApiRecipe>("the recipe", recipe)?),
    };
    let id = body["canonical_id"].as_str().unwrap_or_default();
    if kind == API_KIND && engine.definition(id).await?.is_some_and(|existing| existing.kind == AUTH_KIND) {
        return Err(Error::new(
            ErrorKind::Conflict,
            format!("`{id}` is the name of an auth recipe, which this would replace"),
            "choose another `canonical_id`",
        ));
    }
    engine.publish(kind, body, None).await
}

pub(super) struct RecipeKind {
    pub name: &'static str,
    pub services: Arc<Services>,
}

#[async_trait]
impl ComponentKind for RecipeKind {
    fn name(&self) -> &str {
        self.name
    }

    fn contract(&self, definition: &Definition) -> Result<Contract> {
        match self.name {
            AUTH_KIND => AuthRecipe::of(definition)
                .and_then(|recipe| recipe.check().map(|()| recipe.contract()).map_err(invalid)),
            _ => {
                ApiRecipe::of(definition).and_then(|recipe| recipe.check().map(|()| recipe.contract()).map_err(invalid))
            }
        }
    }

    async fn build(&self, definition: &Definition, _: Option<Vec<u8>>) -> Result<Box<dyn Component>> {
        match self.name {
            AUTH_KIND => Ok(self.services.service_component(&AuthRecipe::of(definition)?.into())),
            _ => Ok(self.services.api_component(ApiRecipe::of(definition)?.into())),
        }
    }
}
