//! The operator's settings. A flag wins over the environment, and that over the config file; lists add up.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use arcrun_components::{Ceilings, IpNet, McpServer};
use arcrun_core::internal::{as_text, deserialize_duration, from_yaml};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::arguments::Global;
use crate::files::SourceFile;
use crate::output::Refusal;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub store: Option<String>,
    pub namespace: Option<String>,
    #[serde(deserialize_with = "networks")]
    pub allow_net: Vec<IpNet>,
    pub allow_dir: Vec<PathBuf>,
    pub allow_exec: Vec<String>,
    pub vars: Map<String, Value>,
    #[serde(deserialize_with = "deserialize_duration")]
    pub retention: Option<Duration>,
    #[serde(deserialize_with = "deserialize_duration")]
    pub key_retention: Option<Duration>,
    #[serde(deserialize_with = "deserialize_duration")]
    pub event_retention: Option<Duration>,
    pub on_failure: Option<String>,
    pub on_pause: Option<String>,
    pub credentials: CredentialSettings,
    #[serde(deserialize_with = "each_filled")]
    pub services: BTreeMap<String, String>,
    #[serde(deserialize_with = "empty_if_null")]
    pub allow_components: Option<Vec<String>>,
    pub limits: Ceilings,
    #[serde(rename = "mcpServers")]
    pub mcp_servers: BTreeMap<String, McpServer>,
    pub embedding_model: Option<String>,
    pub public_url: Option<String>,
    pub telemetry: Option<bool>,
    pub queue_limit: Option<u64>,
    #[serde(deserialize_with = "size")]
    pub memory_budget: Option<usize>,
    #[serde(deserialize_with = "size")]
    pub file_limit: Option<usize>,
    pub http: arcrun_http::Limits,
    /// What a relative path in `store` starts from.
    #[serde(skip)]
    pub store_base: PathBuf,
    /// Where the config file is, or would be.
    #[serde(skip)]
    pub path: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CredentialSettings {
    pub key_file: Option<PathBuf>,
    /// By credential.
    #[serde(deserialize_with = "each_filled")]
    pub hosts: BTreeMap<String, Vec<String>>,
}

impl Config {
    pub fn load(global: &Global) -> Result<Self, Refusal> {
        let chosen = global.config.clone().or_else(|| from_environment("ARCRUN_CONFIG").map(Into::into));
        let usual = dirs::config_dir().map(|folder| folder.join("arcrun").join("config.yaml"));
        let mut config = match chosen.as_ref().or(usual.as_ref().filter(|usual| usual.exists())) {
            Some(path) => Self::read(path)?,
            None => Self::default(),
        };
        if let Some(store) = global.store.clone().or_else(|| from_environment("ARCRUN_STORE")) {
            (config.store, config.store_base) = (Some(store), PathBuf::new());
        }
        config.path = chosen.or(usual);
        config.namespace = global.namespace.clone().or(config.namespace);
        config.allow_net.extend(&global.allow_net);
        config.allow_dir.extend(global.allow_dir.iter().cloned());
        config.allow_exec.extend(global.allow_exec.iter().cloned());
        Ok(config)
    }

    /// Relative paths in the file start from its own folder.
    fn read(path: &Path) -> Result<Self, Refusal> {
        let file = SourceFile::read(path)?;
        let mut config: Self =
            from_yaml("the config file", &file.text).map_err(|error| Refusal::in_file(error, Some(&file)))?;
        config.store_base = path.parent().map(Into::into).unwrap_or_default();
        config.credentials.key_file = config.credentials.key_file.map(|file| config.store_base.join(file));
        if let Some(model) = config.embedding_model.as_mut().filter(|model| model.starts_with('.')) {
            *model = config.store_base.join(&model).display().to_string();
        }
        config.allow_dir = config.allow_dir.iter().map(|folder| config.store_base.join(folder)).collect();
        Ok(config)
    }
}

fn from_environment(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn networks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<IpNet>, D::Error> {
    Vec::<String>::deserialize(deserializer)?
        .iter()
        .map(|text| arcrun_components::parse_network(text).map_err(D::Error::custom))
        .collect()
}

/// A number of bytes, or one with the unit `MiB` or `GiB`.
fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    let written = Value::deserialize(deserializer)?;
    let in_unit =
        |(unit, bytes)| as_text(&written).strip_suffix(unit)?.trim().parse::<usize>().ok()?.checked_mul(bytes);
    let bytes = [("GiB", 1 << 30), ("MiB", 1 << 20), ("", 1)].into_iter().find_map(in_unit);
    bytes.map(Some).ok_or_else(|| D::Error::custom(format!("{written} is no size; write one like `512MiB` or `4GiB`")))
}

/// An entry that was left empty must not count as left out, which would lift its restriction.
fn each_filled<'de, D, T>(deserializer: D) -> Result<BTreeMap<String, T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default + PartialEq,
{
    let filled = |(name, value): (String, Option<T>)| match value.filter(|value| *value != T::default()) {
        Some(value) => Ok((name, value)),
        None => Err(D::Error::custom(format!("`{name}` is empty; give it a value, or remove it"))),
    };
    BTreeMap::deserialize(deserializer)?.into_iter().map(filled).collect()
}

/// An allow-list with no entry left allows nothing.
fn empty_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Some(Option::deserialize(deserializer)?.unwrap_or_default()))
}
