//! An API recipe: one HTTP call as a component.

use arcrun_core::internal::{Json, Kind, Path, Schema, Templates, as_typed, parse_json};
use arcrun_core::{Author, Contract, Definition, Effect, Example, Output, StepContext, StepError};
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

use super::recipe::{self, RECIPE_TAG, Template};
use super::signing::Authenticator;
use super::unsigned::{Unsigned, url_of};
use super::{mail, outcome};
use crate::file_values::As;
use crate::http::{Reply, check_hosts, parse_method};
use crate::support::{at, refuse};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ApiRecipe {
    #[serde(skip)]
    author: Author,
    /// Whether it is in the store, and not built in.
    #[serde(skip)]
    is_published: bool,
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
    multipart: Template,
    #[serde(rename = "as")]
    taken_as: Option<As>,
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
    text_path: Option<Places>,
    /// Where it has a mail's tree of parts, as Gmail gives it.
    mail_path: Option<String>,
}

/// A path, or several of which the first with a value counts.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a path, or a list of paths")]
enum Places {
    One(String),
    Several(Vec<String>),
}

impl ResponseMap {
    fn text_paths(&self) -> &[String] {
        match &self.text_path {
            Some(Places::One(path)) => std::slice::from_ref(path),
            Some(Places::Several(paths)) => paths,
            None => &[],
        }
    }
}

/// A parameter as the type that its schema names. `x-type` names one without refusing a workflow that writes another.
fn typed(value: Json, schema: &Value) -> Json {
    let wants_text = schema.get("x-type").unwrap_or(&schema["type"]) == "string";
    match (value.kind(), schema["x-decimals"].as_u64()) {
        // YAML has dropped the last zeros of such a number, which the service needs.
        (Kind::Number, Some(decimals @ ..=20)) if wants_text => {
            let text = value.as_text();
            let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
            Json::of(&format!("{whole}.{fraction:0<width$}", width = decimals as usize))
        }
        (Kind::Number | Kind::Boolean, _) if wants_text => Json::of(&value.as_text()),
        _ => as_typed(value, schema),
    }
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
        Ok(Self { author: definition.author, is_published: true, ..recipe::read(definition)? })
    }

    pub fn check(&self) -> Result<(), String> {
        parse_method(self.method()).map_err(|error| error.to_string())?;
        self.input_schema
            .iter()
            .try_for_each(|schema| Schema::new(schema).map(drop))
            .map_err(|problem| format!("`input_schema`: {problem}"))?;
        if self.multipart.0.is_some() && self.body_template.0.is_some() {
            return Err("it has `body_template` and `multipart`, and a request has one body".into());
        }
        self.response_map
            .text_paths()
            .iter()
            .chain(&self.response_map.mail_path)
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
        [&self.headers, &self.query, &self.body_template, &self.multipart]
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
        let schema = self.input_schema.clone().unwrap_or_else(|| json!({"type": "object", "properties": found}));
        let is_newer = self.multipart.0.is_some()
            || self.taken_as.is_some()
            || self.is_published && self.response_map.text_paths().len() > 1;
        Contract::new(&self.canonical_id, "1", effect)
            .with_description(self.description.clone().or(self.display_name.clone()).unwrap_or_default())
            .with_aliases(&self.aliases)
            .with_tags(self.tags.iter().map(String::as_str).chain([RECIPE_TAG]))
            .with_input_schema(recipe::of_the_second_format(schema, is_newer))
            .with_output_schema(outcome::schema())
            .with_examples(self.examples.clone())
            .checking_hosts(true)
    }

    pub async fn call(
        &self,
        authenticator: &Authenticator,
        parameters: Json,
        step: &StepContext,
    ) -> Result<Output, StepError> {
        let mut call = Unsigned { receive: self.taken_as.into(), ..Unsigned::new(parse_method(self.method())?, "") };
        let declared = self.input_schema.as_ref().map_or(&Value::Null, |schema| &schema["properties"]);
        let is_its_own = declared.get("as").is_some() || self.reads().any(|keys| keys[0] == "as");
        let parameters = if is_its_own { parameters } else { call.take_as(parameters) };
        let parameters =
            Json::mapping(parameters.members().map(|(name, value)| (name.clone(), typed(value, &declared[&*name]))));
        let mut values = parameters.clone();
        let required = self
            .input_schema
            .iter()
            .filter_map(|schema| schema["required"].as_array())
            .flatten()
            .filter_map(Value::as_str);
        if let Some(name) = required.into_iter().find(|name| parameters.get(name).is_none()) {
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
                values = values.with("auth", signed_in.auth_values(self.author).await?);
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
        let values = values.with("credential", Json::of(&revealed));

        call.path = self.endpoint.render(&values).map_err(refuse)?.as_text().into();
        call.has_auth_in_path = self.endpoint.paths().iter().any(|keys| keys[0] == "auth");
        (call.query, call.headers, call.credentials) =
            (self.query.render(&values)?, self.headers.render(&values)?, credentials);
        match (&self.body_template.0, &self.multipart.0) {
            (Some(_), _) => call.body = self.body_template.render(&values)?,
            (_, Some(_)) => (call.body, call.is_multipart) = (self.multipart.render(&values)?, true),
            _ => call.set_parameters(&parameters, &self.reads().map(|keys| keys[0].as_str()).collect::<Vec<_>>()),
        }
        let reply = match signed_in {
            Some(signed_in) => signed_in.send(call).await?,
            None => {
                let url = url_of(&call.path)?;
                check_hosts(call.credentials.iter(), &url)?;
                authenticator.shared.client.send(call.into_request(url, Default::default(), step)?, step).await?
            }
        };
        self.output(&reply, authenticator, step).await
    }

    async fn output(
        &self,
        reply: &Reply,
        authenticator: &Authenticator,
        step: &StepContext,
    ) -> Result<Output, StepError> {
        let (data, map) = (outcome::of(reply, step)?, &self.response_map);
        let mut beside = Vec::new();
        match map.text_paths().iter().map(|path| at(&data, path)).find(|text| !text.is_null()) {
            Some(text) => beside.push(("text", Json::of(&text.as_text()))),
            None if map.text_path.is_some() => {
                let message =
                    "the reply has nothing at `response_map.text_path`, so the output has no `text`; read its `data`";
                step.warn("no_text", message);
            }
            None => {}
        }
        // A recipe that has a text and tells its tokens asks a model.
        let tokens =
            |key| ["usage", "result.usage"].iter().find_map(|usage| at(&data, usage).get(key)?.as_text().parse().ok());
        if let (Some(_), Some(input), Some(output)) =
            (&map.text_path, tokens("prompt_tokens"), tokens("completion_tokens"))
        {
            step.count_tokens(input, output);
        }
        if let Some(message) = map.mail_path.as_ref().map(|path| at(&data, path)).filter(|message| !message.is_null()) {
            beside.extend(mail::read(&authenticator.shared, &step.parse(&message).await?, step).await?);
        }
        Ok(beside
            .into_iter()
            .fold(outcome::output(reply, &data), |output, (key, value)| output.json_beside(key, value)))
    }
}
