//! An auth recipe: how to sign in to a service.

use std::time::Duration;

use arcrun_core::internal::{Templates, deserialize_duration};
use arcrun_core::{Author, Contract, Definition, Effect, Example};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::outcome;
use super::recipe::{self, RECIPE_TAG, Template};
use crate::http::host_and_port;
use crate::settings::Settings;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AuthRecipe {
    #[serde(skip)]
    pub author: Author,
    /// Whether it is in the store, and not built in.
    #[serde(skip)]
    is_published: bool,
    pub service: String,
    pub primitive: Primitive,
    base_url: String,
    /// Those of the service's other hosts, which a call reaches by its whole URL.
    #[serde(default)]
    other_base_urls: Vec<String>,
    /// How long a call may take if its node has no `policy.timeout`.
    #[serde(default, deserialize_with = "deserialize_duration")]
    pub timeout: Option<Duration>,
    #[serde(default)]
    pub required_secrets: Vec<Secret>,
    #[serde(default)]
    pub inject: Injection,
    pub token_exchange: Option<TokenExchange>,
    display_name: Option<String>,
    description: Option<String>,
    #[serde(default)]
    examples: Vec<Example>,
    #[serde(rename = "kind")]
    _kind: Option<IgnoredAny>,
    #[serde(rename = "version")]
    _version: Option<IgnoredAny>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Primitive {
    StaticKey,
    Oauth2,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Secret {
    /// The credential's name.
    pub key: String,
    pub label: Option<String>,
    pub help: Option<String>,
    pub help_url: Option<String>,
    #[serde(default)]
    pub optional: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Injection {
    pub header: Template,
    pub query: Template,
    pub body: Template,
    /// Text to put before each path, or a mapping of names for `{{auth.name}}`.
    pub path: Template,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TokenExchange {
    endpoint: String,
    #[serde(default)]
    pub scopes: Vec<String>,
    grant_type: Option<Grant>,
    #[serde(default)]
    pub client_auth: ClientAuth,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Grant {
    RefreshToken,
    ClientCredentials,
}

/// Where the client's id and secret go.
#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ClientAuth {
    #[default]
    Body,
    Basic,
}

impl AuthRecipe {
    pub fn of(definition: &Definition) -> arcrun_core::Result<Self> {
        Ok(Self { author: definition.author, is_published: true, ..recipe::read(definition)? })
    }

    pub fn check(&self) -> Result<(), String> {
        Templates::parse_url(&self.base_url)?;
        if !self.base_url.starts_with("http://") && !self.base_url.starts_with("https://") {
            return Err("`base_url` must start with http:// or https://".into());
        }
        if self.primitive == Primitive::Oauth2 {
            Url::parse(&self.token_exchange.as_ref().ok_or("`oauth2` needs `token_exchange`")?.endpoint)
                .map_err(|error| format!("`token_exchange.endpoint`: {error}"))?;
            let needed = if self.grant() == Grant::RefreshToken { "refresh_token" } else { "client_secret" };
            if !self.has_secret(needed) {
                let named = self.token_exchange.as_ref().is_some_and(|exchange| exchange.grant_type.is_some());
                let other = if named { "" } else { " or `refresh_token`" };
                return Err(format!("`oauth2` needs a secret whose key ends with `{needed}`{other}"));
            }
        }
        for url in &self.other_base_urls {
            Url::parse(url).map_err(|error| format!("`other_base_urls` has `{url}`: {error}"))?;
        }
        let Injection { header, query, body, path } = &self.inject;
        let is_known = |keys: &&[String]| match keys {
            [root, key] if root == "secret" => self.required_secrets.iter().any(|secret| secret.key == *key),
            keys => *keys == ["runtime", "access_token"] && self.primitive == Primitive::Oauth2,
        };
        let mut paths =
            [header, query, body, path].into_iter().flat_map(|template| &template.0).flat_map(Templates::paths);
        paths.find(|keys| !is_known(keys)).map_or(Ok(()), |keys| {
            let fix = "it can read `secret.KEY` of `required_secrets`, and with `oauth2` `runtime.access_token`";
            Err(format!("`inject` reads `{}`; {fix}", keys.join(".")))
        })
    }

    fn has_secret(&self, ending: &str) -> bool {
        self.required_secrets.iter().any(|secret| secret.key.ends_with(ending))
    }

    /// Unless the recipe names it, its secrets tell it.
    pub fn grant(&self) -> Grant {
        let named = self.token_exchange.as_ref().and_then(|exchange| exchange.grant_type);
        named.unwrap_or(if self.has_secret("refresh_token") { Grant::RefreshToken } else { Grant::ClientCredentials })
    }

    /// Its other base URLs: first those that a call goes to, then those that stand for the one which the operator chose.
    pub fn other_base_urls(&self, settings: &Settings) -> [&[String]; 2] {
        let all = &self.other_base_urls[..];
        if settings.services.contains_key(&self.service) { [&[], all] } else { [all, &[]] }
    }

    /// As the recipe has it, and as the operator has pointed it.
    pub fn base_urls<'a>(&'a self, settings: &'a Settings) -> [&'a str; 2] {
        [&self.base_url, settings.services.get(&self.service).unwrap_or(&self.base_url)]
            .map(|url| url.trim_end_matches('/'))
    }

    pub fn token_url<'a>(&'a self, settings: &'a Settings) -> Option<&'a str> {
        let own = &self.token_exchange.as_ref()?.endpoint;
        Some(settings.services.get(&format!("{}.token", self.service)).unwrap_or(own))
    }

    /// Each secret with each host that it goes to.
    pub fn bindings(&self, settings: &Settings) -> Vec<(&str, String)> {
        let urls = [self.base_urls(settings)[1]]
            .into_iter()
            .chain(self.token_url(settings))
            .chain(self.other_base_urls(settings)[0].iter().map(String::as_str))
            .filter_map(|url| Url::parse(url).ok());
        let hosts = urls.map(|url| format!("{}:{}", host_and_port(&url).0, host_and_port(&url).1));
        hosts
            .flat_map(|host| self.required_secrets.iter().map(move |secret| (secret.key.as_str(), host.clone())))
            .collect()
    }

    pub fn contract(&self) -> Contract {
        let keys: Vec<_> = self.required_secrets.iter().map(|secret| secret.key.as_str()).collect();
        let about = format!(
            "Call any path of {}, signed in with {}.",
            self.display_name.as_ref().unwrap_or(&self.service),
            keys.join(", ")
        );
        let parameters = json!({
            "_path": {"type": "string", "x-arcrun": "url", "description": format!("The path below {}.", self.base_url)},
            "_method": {"type": "string", "default": "POST", "description": "The method."},
            "_query": {"type": "object", "description": "Pairs to add to the query."},
            "_headers": {"type": "object", "description": "Further headers."},
        });
        let others = "Other parameters are the JSON body, or the query of a GET. A `body` that is a file, or a `multipart` \
            that holds one, is uploaded. `as: file` takes the reply as a file.";
        let schema = json!({"type": "object", "description": others, "properties": parameters});
        let has_newer_oauth = |exchange: &TokenExchange| {
            exchange.grant_type.is_some()
                || exchange.client_auth != ClientAuth::Body
                || self.grant() != Grant::RefreshToken
        };
        let is_newer = self.timeout.is_some()
            || !self.other_base_urls.is_empty()
            || self.token_exchange.iter().any(has_newer_oauth);
        Contract::new(&self.service, "1", Effect::Write)
            .with_description(self.description.clone().unwrap_or(about))
            .with_tags([RECIPE_TAG, "auth"])
            .with_input_schema(recipe::of_the_second_format(schema, is_newer && self.is_published))
            .with_output_schema(outcome::schema())
            .with_examples(self.examples.clone())
            .checking_hosts(true)
    }
}

impl Secret {
    pub fn help(&self) -> String {
        let said: Vec<_> =
            [&self.label, &self.help, &self.help_url].into_iter().flatten().map(String::as_str).collect();
        if said.is_empty() { String::new() } else { format!(" ({})", said.join("; ")) }
    }
}
