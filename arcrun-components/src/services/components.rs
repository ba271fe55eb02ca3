//! Makes a component of a recipe.

use std::sync::Arc;

use arcrun_core::internal::{Json, UnparsedComponent};
use arcrun_core::{Component, Output, StepContext, StepError};
use serde::de::IgnoredAny;

use super::api::ApiRecipe;
use super::auth::AuthRecipe;
use super::outcome;
use super::recipe::API_KIND;
use super::signing::Authenticator;
use super::unsigned::{Unsigned, without};
use crate::http::parse_method;

pub(super) struct Services {
    pub authenticator: Arc<Authenticator>,
    /// The built-in ones.
    pub api_recipes: Vec<Arc<ApiRecipe>>,
}

impl Services {
    pub fn api_component(self: &Arc<Self>, recipe: Arc<ApiRecipe>) -> Box<dyn Component> {
        let services = self.clone();
        Box::new(UnparsedComponent::new(
            recipe.contract(),
            |_| true,
            move |IgnoredAny, parameters, step| {
                let (services, recipe) = (services.clone(), recipe.clone());
                async move { recipe.call(&services.authenticator, parameters, &step).await }
            },
        ))
    }

    /// A service's name calls any path of it. Without `_path`, it is the API recipe that has that name as an alias.
    pub fn service_component(self: &Arc<Self>, recipe: &Arc<AuthRecipe>) -> Box<dyn Component> {
        let (services, auth) = (self.clone(), recipe.clone());
        Box::new(UnparsedComponent::new(
            recipe.contract(),
            |_| true,
            move |IgnoredAny, parameters: Json, step| {
                let (services, auth) = (services.clone(), auth.clone());
                async move {
                    match services
                        .api_recipes
                        .iter()
                        .find(|api| api.aliases.contains(&auth.service) && parameters.get("_path").is_none())
                    {
                        Some(api) => {
                            match step.build_on(&api.canonical_id).await?.filter(|found| found.kind == API_KIND) {
                                Some(replacement) => {
                                    ApiRecipe::of(&replacement)?.call(&services.authenticator, parameters, &step).await
                                }
                                None => api.call(&services.authenticator, parameters, &step).await,
                            }
                        }
                        None => call_path(&auth, &services.authenticator, parameters, &step).await,
                    }
                }
            },
        ))
    }
}

/// Calls the `_path` of a service.
async fn call_path(
    auth: &AuthRecipe,
    authenticator: &Authenticator,
    parameters: Json,
    step: &StepContext,
) -> Result<Output, StepError> {
    let is_a_verb = |method: &Json| matches!(&*method.as_text(), "GET" | "POST" | "PUT" | "PATCH" | "DELETE");
    let (method, parameters) = match (parameters.get("_method"), parameters.get("method").filter(is_a_verb)) {
        (None, Some(method)) => (method, without(&parameters, "method")),
        (method, _) => (method.unwrap_or_default(), parameters),
    };
    let [path, query, headers] = ["_path", "_query", "_headers"].map(|name| parameters.get_or_null(name));
    let method = parse_method(method.as_str().as_deref().unwrap_or("POST"))?;
    let mut call = Unsigned { query, headers, ..Unsigned::new(method, path.as_str().unwrap_or_default()) };
    let parameters = call.take_as(parameters);
    call.set_parameters(&parameters, &[]);
    let reply = authenticator.sign_in(auth, step).await?.send(call).await?;
    Ok(outcome::output(&reply, &outcome::of(&reply, step)?))
}
