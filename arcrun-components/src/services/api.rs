//! An API recipe: one HTTP call as a component.

use arcrun_core::internal::{Json, Path, Schema, Templates, as_text, parse_json};
use arcrun_core::{Author, Contract, Definition, Effect, Example, Output, StepContext, StepError};
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

use super::recipe::{self, RECIPE_TAG, Template};
use super::signing::Authenticator;
use super::unsigned::{Unsigned, url_of};
use super::{mail, outcome};
use crate::http::{check_hosts, parse_method};
use crate::support::refuse;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ApiRecipe {
    #[serde(skip)]
    author: Author,
    pub canonical_id: String,
    /// A URL, or a path below the service's `base_url`.
    #[serde(deserialize_with = "url_template")]
    endpoint: Templates,
    method: Option<String>,
    auth_service: Option<String>,
    #[serde(default)]
    headers: Template,
    #[serde(default)]
    query: Template,
    #[serde(default, deserialize_with = "body_template")]
    body_template: Template,
    #[serde(default)]
    response_map: ResponseMap,
    input_schema: Option<Value>,
    display_name: Option<String>,
    description: Option<String>,
    #[serde(default)]
    pub aliases: Vec<String>,
    #[serde(default)]
    tags: Vec<String>,
    #[serde(default)]
    examples: Vec<Example>,
    #[serde(rename = "kind")]
    _kind: Option<IgnoredAny>,
    #[serde(rename = "version")]
    _version: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ResponseMap {
    /// Where the reply has the output's `text`.
    text_path: Option<String>,
    /// Where it has a mail's tree of parts, as Gmail gives it.
    mail_path: Option<String>,
}

fn url_template<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Templates, D::Error> {
    Templates::parse_url(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

/// JSON that is written as text is read as JSON first, so that no value can break out of its string.
fn body_template<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Template, D::Error> {
    let written = Value::deserialize(deserializer)?;
    let looks_like_json =
        |text: &&str| text.trim_start().starts_with(['{', '[']) && !text.trim_start().starts_with("{{");
    let parsed = written.as_str().filter(looks_like_json).map(parse_json).transpose();
    let parsed = parsed.map_err(|problem| {
        D::Error::custom(format!("it is not JSON ({problem}); write it as a mapping, with each template in quotes"))
    })?;
    Template::deserialize(parsed.unwrap_or(written)).map_err(D::Error::custom)
}

impl ApiRecipe {
    pub fn of(definition: &Definition) -> arcrun_core::Result<Self> {
        Ok(Self { author: definition.author, ..recipe::read(definition)? })
    }

    pub fn check(&self) -> Result<(), String> {
        parse_method(self.method()).map_err(|error| error.to_string())?;
        self.input_schema
            .iter()
            .try_for_each(|schema| Schema::new(schema).map(drop))
            .map_err(|problem| format!("`input_schema`: {problem}"))?;
        let ResponseMap { text_path, mail_path } = &self.response_map;
        text_path
            .iter()
            .chain(mail_path)
            .try_for_each(|path| Path::parse(path).map(drop))
            .map_err(|problem| format!("`response_map`: {problem}"))?;
        if self.auth_service.is_none() && self.reads().any(|keys| keys[0] == "auth") {
            return Err("it reads `auth`, and has no `auth_service`".into());
        }
        Ok(())
    }

    fn method(&self) -> &str {
        self.method.as_deref().unwrap_or("POST")
    }

    fn reads(&self) -> impl Iterator<Item = &[String]> {
        [&self.headers, &self.query, &self.body_template]
            .into_iter()
            .flat_map(|template| &template.0)
            .chain([&self.endpoint])
            .flat_map(Templates::paths)
    }

    pub fn contract(&self) -> Contract {
        let read = self.reads().map(|keys| keys[0].clone()).filter(|name| name != "auth" && name != "credential");
        let found: Map<_, _> =
            read.map(|name| (name, json!({"description": "Read by the recipe's templates."}))).collect();
        let effect = if self.method().eq_ignore_ascii_case("GET") { Effect::Read } else { Effect::Write };
        Contract::new(&self.canonical_id, "1", effect)
            .with_description(self.description.clone().or(self.display_name.clone()).unwrap_or_default())
            .with_aliases(&self.aliases)
            .with_tags(self.tags.iter().map(String::as_str).chain([RECIPE_TAG]))
            .with_input_schema(
                self.input_schema.clone().unwrap_or_else(|| json!({"type": "object", "properties": found})),
            )
            .with_output_schema(outcome::schema())
            .with_examples(self.examples.clone())
            .checking_hosts(true)
    }

    pub async fn call(
        &self,
        authenticator: &Authenticator,
        parameters: Map<String, Value>,
        step: &StepContext,
    ) -> Result<Output, StepError> {
        let mut values = Value::from(parameters.clone());
        let required = self
            .input_schema
            .iter()
            .filter_map(|schema| schema["required"].as_array())
            .flatten()
            .filter_map(Value::as_str);
        if let Some(name) = required.into_iter().find(|name| !parameters.contains_key(*name)) {
            return Err(refuse(format!(
                "`{}` needs `{name}`; write it, or check that its template has a value",
                self.canonical_id
            )));
        }
        let auth = match &self.auth_service {
            Some(service) => Some(authenticator.auth_recipe(service, step).await?),
            None => None,
        };
        let mut signed_in = None;
        if let Some(auth) = &auth {
            let signed_in = signed_in.insert(authenticator.sign_in(auth, step).await?);
            if self.reads().any(|keys| keys[0] == "auth") {
                values["auth"] = signed_in.auth_values(self.author).await?;
            }
        }
        let (mut credentials, mut revealed) = (Vec::new(), Map::new());
        for name in
            self.reads().filter(|keys| keys[0] == "credential").filter_map(|keys| keys.get(1)).collect::<Vec<_>>()
        {
            let credential = step.credential(name).await?.ok_or_else(|| step.missing_credential(name))?;
            revealed.insert(name.clone(), credential.expose().into());
            credentials.push(credential);
        }
        values["credential"] = revealed.into();

        let mut call =
            Unsigned::new(parse_method(self.method())?, as_text(&self.endpoint.render(&values).map_err(refuse)?));
        call.has_auth_in_path = self.endpoint.paths().iter().any(|keys| keys[0] == "auth");
        (call.query, call.headers, call.credentials) =
            (self.query.render(&values)?, self.headers.render(&values)?, credentials);
        match self.body_template.0 {
            Some(_) => call.body = self.body_template.render(&values)?,
            None => call.set_parameters(parameters, &self.reads().map(|keys| keys[0].as_str()).collect::<Vec<_>>()),
        }
        let reply = match signed_in {
            Some(signed_in) => signed_in.send(call).await?,
            None => {
                let url = url_of(&call.path)?;
                check_hosts(call.credentials.iter(), &url)?;
                authenticator.shared.client.send(call.into_request(url, Default::default())?, step).await?
            }
        };
        let (status, data) = outcome::of(&reply, step).await?;
        let data = Json::of(&data);
        let mut beside = vec![("status", status.into())];
        let at = |path: &Option<String>| Path::parse(path.as_ref()?).ok()?.read(&data);
        beside.extend(at(&self.response_map.text_path).map(|text| ("text", text.as_text().into())));
        if self.response_map.text_path.is_some() && beside.len() == 1 {
            step.note("the reply has nothing at `response_map.text_path`, so the output has no `text`");
        }
        if let Some(message) = at(&self.response_map.mail_path) {
            beside.extend(mail::read(&authenticator.shared, &message.to_value(), step).await?);
        }
        Ok(beside
            .into_iter()
            .fold(Output::json_data(data), |output, (key, value): (_, Value)| output.beside(key, value)))
    }
}
