//! Outside services as data: auth recipes say how to sign in to one, and API recipes make a call into a component.

mod api;
mod auth;
mod mail;
mod models;
mod oauth;
mod outcome;
mod signing;

use std::collections::HashMap;
use std::sync::Arc;

use arcrun_core::internal::{checked_yaml, from_yaml};
use arcrun_core::{
    Component, ComponentKind, Contract, Definition, Engine, EngineBuilder, Error, ErrorKind, Result, async_trait,
    output_fn,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::shared::Shared;
use api::ApiRecipe;
use auth::AuthRecipe;

/// The tag of every component that a recipe makes.
#[doc(hidden)]
pub const RECIPE_TAG: &str = "recipe";
const API_KIND: &str = "api-recipe";
const AUTH_KIND: &str = "auth-recipe";

macro_rules! files {
    ($folder:literal: $($name:literal),*) => {
        &[$(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/recipes/", $folder, "/", $name, ".yaml"))),*]
    };
}

const AUTH_RECIPES: &[&str] = files!(
    "auth": "anthropic", "cloudflare", "gemini", "github", "google", "notion", "openai", "slack", "telegram"
);
const API_RECIPES: &[&str] = files!("api": "github_comment", "gmail_get", "gmail_list", "slack_post_message", "telegram_send", "workers_ai_chat");

/// Publishes the text of a recipe's file: an auth recipe if it has `service`, and else an API recipe.
pub async fn add_recipe(engine: &Engine, recipe: &str) -> Result<Contract> {
    let (kind, body) = match from_yaml::<Value>("the recipe", recipe)?.get("service") {
        Some(_) => (AUTH_KIND, checked_yaml::<AuthRecipe>("the auth recipe", recipe)?),
        None => (API_KIND, checked_yaml::<ApiRecipe>("the recipe", recipe)?),
    };
    let id = body["canonical_id"].as_str().unwrap_or_default();
    if kind == API_KIND && engine.definition(id).await?.is_some_and(|standing| standing.kind == AUTH_KIND) {
        return Err(Error::new(
            ErrorKind::Conflict,
            format!("`{id}` is the name of an auth recipe, which this would replace"),
            "choose another `canonical_id`",
        ));
    }
    engine.publish(kind, body, None).await
}

fn built_in<T: DeserializeOwned>(yaml: &str) -> T {
    from_yaml("a built-in recipe", yaml).expect("built-in recipes are fixed, and a test reads them all")
}

struct Services {
    shared: Arc<Shared>,
    auth_recipes: HashMap<String, Arc<AuthRecipe>>,
    api_recipes: Vec<Arc<ApiRecipe>>,
    tokens: oauth::Tokens,
}

pub(crate) fn install(mut builder: EngineBuilder, shared: &Arc<Shared>) -> EngineBuilder {
    let services = Arc::new(Services {
        shared: shared.clone(),
        auth_recipes: AUTH_RECIPES
            .iter()
            .map(|file| built_in::<AuthRecipe>(file))
            .map(|recipe| (recipe.service.clone(), recipe.into()))
            .collect(),
        api_recipes: API_RECIPES.iter().map(|file| Arc::new(built_in(file))).collect(),
        tokens: oauth::Tokens::default(),
    });
    for recipe in services.auth_recipes.values() {
        for (secret, host) in recipe.bindings(&shared.settings) {
            builder = builder.service_credential(secret, host);
        }
        builder = builder.component(services.service_component(recipe));
    }
    builder
        .components(services.api_recipes.iter().map(|recipe| services.api_component(recipe.clone())))
        .components(models::components(&services))
        .component_kind(Kind(API_KIND, services.clone()))
        .component_kind(Kind(AUTH_KIND, services))
}

impl Services {
    fn api_component(self: &Arc<Self>, recipe: Arc<ApiRecipe>) -> Box<dyn Component> {
        let services = self.clone();
        Box::new(output_fn(recipe.contract(), move |parameters, step| {
            let (services, recipe) = (services.clone(), recipe.clone());
            async move { recipe.call(&services, parameters, &step).await }
        }))
    }

    /// A service's name calls any path of it. Without `_path`, it is the API recipe that has that name as an alias.
    fn service_component(self: &Arc<Self>, recipe: &Arc<AuthRecipe>) -> Box<dyn Component> {
        let (services, auth) = (self.clone(), recipe.clone());
        Box::new(output_fn(recipe.contract(), move |parameters: serde_json::Map<String, Value>, step| {
            let (services, auth) = (services.clone(), auth.clone());
            async move {
                match services
                    .api_recipes
                    .iter()
                    .find(|api| api.aliases.contains(&auth.service) && !parameters.contains_key("_path"))
                {
                    Some(api) => match step.build_on(&api.canonical_id).await?.filter(|found| found.kind == API_KIND) {
                        Some(replacement) => ApiRecipe::of(&replacement)?.call(&services, parameters, &step).await,
                        None => api.call(&services, parameters, &step).await,
                    },
                    None => auth.call(&services, parameters, &step).await,
                }
            }
        }))
    }
}

struct Kind(&'static str, Arc<Services>);

#[async_trait]
impl ComponentKind for Kind {
    fn name(&self) -> &str {
        self.0
    }

    fn contract(&self, definition: &Definition) -> Result<Contract> {
        match self.0 {
            AUTH_KIND => AuthRecipe::of(definition)
                .and_then(|recipe| recipe.check().map(|()| recipe.contract()).map_err(invalid)),
            _ => {
                ApiRecipe::of(definition).and_then(|recipe| recipe.check().map(|()| recipe.contract()).map_err(invalid))
            }
        }
    }

    async fn build(&self, definition: &Definition, _: Option<Vec<u8>>) -> Result<Box<dyn Component>> {
        match self.0 {
            AUTH_KIND => Ok(self.1.service_component(&AuthRecipe::of(definition)?.into())),
            _ => Ok(self.1.api_component(ApiRecipe::of(definition)?.into())),
        }
    }
}

fn read<T: DeserializeOwned>(definition: &Definition) -> Result<T> {
    T::deserialize(&definition.body).map_err(invalid)
}

fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Invalid, format!("the recipe cannot be used: {problem}"), "correct the recipe")
}
