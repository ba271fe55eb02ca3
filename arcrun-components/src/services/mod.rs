//! Outside services as data: auth recipes say how to sign in to one, and API recipes make a call into a component.

mod agent;
mod answer;
mod api;
mod auth;
mod built_in;
mod components;
mod kinds;
mod mail;
mod models;
mod oauth;
mod outcome;
mod providers;
mod recipe;
mod signing;
mod unsigned;

use std::sync::Arc;

use arcrun_core::EngineBuilder;

use crate::shared::Shared;
use components::Services;
use kinds::RecipeKind;
pub use kinds::add_recipe;
pub use recipe::is_recipe;
use recipe::{API_KIND, AUTH_KIND};
use signing::Authenticator;

pub(crate) fn install(mut builder: EngineBuilder, shared: &Arc<Shared>) -> EngineBuilder {
    let services = Arc::new(Services {
        authenticator: Authenticator::new(shared.clone(), built_in::auth_recipes()).into(),
        api_recipes: built_in::api_recipes().map(Arc::new).collect(),
    });
    for recipe in services.authenticator.built_in.values() {
        for (secret, host) in recipe.bindings(&shared.settings) {
            builder = builder.service_credential(secret, host);
        }
        builder = builder.component(services.service_component(recipe));
    }
    builder
        .components(services.api_recipes.iter().map(|recipe| services.api_component(recipe.clone())))
        .components(models::components(&services.authenticator))
        .component(agent::component(&services.authenticator))
        .component_kind(RecipeKind { name: API_KIND, services: services.clone() })
        .component_kind(RecipeKind { name: AUTH_KIND, services })
}
