//! Makes a component of a recipe.

use std::sync::Arc;

use arcrun_core::{Component, Output, StepContext, StepError, output_fn};
use serde_json::{Map, Value};

use super::api::ApiRecipe;
use super::auth::AuthRecipe;
use super::outcome;
use super::recipe::API_KIND;
use super::signing::Authenticator;
use super::unsigned::Unsigned;
use crate::http::parse_method;

pub(super) struct Services {
    pub authenticator: Arc<Authenticator>,
    /// The built-in ones.
    pub api_recipes: Vec<Arc<ApiRecipe>>,
}

impl Services {
    pub fn api_component(self: &Arc<Self>, recipe: Arc<ApiRecipe>) -> Box<dyn Component> {
        let services = self.clone();
        Box::new(output_fn(recipe.contract(), move |parameters, step| {
            let (services, recipe) = (services.clone(), recipe.clone());
            async move { recipe.call(&services.authenticator, parameters, &step).await }
        }))
    }

    /// A service's name calls any path of it. Without `_path`, it is the API recipe that has that name as an alias.
    pub fn service_component(self: &Arc<Self>, recipe: &Arc<AuthRecipe>) -> Box<dyn Component> {
        let (services, auth) = (self.clone(), recipe.clone());
        Box::new(output_fn(recipe.contract(), move |parameters: Map<String, Value>, step| {
            let (services, auth) = (services.clone(), auth.clone());
            async move {
                match services
                    .api_recipes
                    .iter()
                    .find(|api| api.aliases.contains(&auth.service) && !parameters.contains_key("_path"))
                {
                    Some(api) => match step.build_on(&api.canonical_id).await?.filter(|found| found.kind == API_KIND) {
                        Some(replacement) => {
                            ApiRecipe::of(&replacement)?.call(&services.authenticator, parameters, &step).await
                        }
                        None => api.call(&services.authenticator, parameters, &step).await,
                    },
                    None => call_path(&auth, &services.authenticator, parameters, &step).await,
                }
            }
        }))
    }
}

/// Calls the `_path` of a service.
async fn call_path(
    auth: &AuthRecipe,
    authenticator: &Authenticator,
    mut parameters: Map<String, Value>,
    step: &StepContext,
) -> Result<Output, StepError> {
    let is_a_verb = |method: &Value| ["GET", "POST", "PUT", "PATCH", "DELETE"].iter().any(|verb| method == verb);
    let method = match parameters.shift_remove("_method") {
        None if parameters.get("method").is_some_and(is_a_verb) => parameters.shift_remove("method"),
        method => method,
    };
    let mut call = Unsigned::new(parse_method(method.as_ref().and_then(Value::as_str).unwrap_or("POST"))?, "");
    call.path = parameters.get("_path").and_then(Value::as_str).unwrap_or_default().into();
    (call.query, call.headers) = (
        parameters.get("_query").cloned().unwrap_or_default(),
        parameters.get("_headers").cloned().unwrap_or_default(),
    );
    call.set_parameters(parameters, &[]);
    outcome::of(&authenticator.sign_in(auth, step).await?.send(call).await?, step)
        .await
        .map(|(status, data)| Output::data(data).beside("status", status))
}
