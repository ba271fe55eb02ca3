//! Makes an engine of the settings: the one place that knows the stores and the components.

use arcrun_components::Settings;
use arcrun_core::internal::IfGiven;
use arcrun_core::{Engine, EngineBuilder, Error, ErrorKind, NextAction, Result};
use arcrun_store::Durability;
use arcrun_store::internal::{Location, usual_key_file};

use crate::config::Config;
use crate::{helper, traces};

/// What a command wants of the store.
#[derive(Clone, Copy, PartialEq)]
pub enum StoreUse {
    None,
    /// It stores nothing, so it makes no store either.
    IfItExists,
    Needed,
}

/// An engine, with its settings and what is known of its store.
pub struct BuiltEngine {
    pub engine: Engine,
    pub settings: Settings,
    /// How the store could lose data.
    pub warnings: Vec<String>,
    pub is_durable: bool,
}

/// `defaults` says what workflows may access before the operator's grants are added.
pub async fn build_engine(config: &Config, store_use: StoreUse, defaults: Settings) -> Result<BuiltEngine> {
    let location = if store_use == StoreUse::None { Location::Memory } else { location(config)? };
    let is_missing =
        store_use == StoreUse::IfItExists && matches!(&location, Location::Sqlite(path, _) if !path.exists());
    let store = if is_missing { Location::Memory.open().await? } else { location.open().await? };
    let key_file = config.credentials.key_file.clone().or_else(|| dirs::config_dir().map(usual_key_file));
    let settings = settings(config, defaults).protect(key_file.clone()).protect(store.files.clone());
    let builder = store.give_to(arcrun_components::builder(settings.clone()), key_file);
    let engine = configured(builder, config)?.for_client("arcrun-cli").for_user(&user());
    arcrun_mcp::add_built_in_skills(&engine);
    Ok(BuiltEngine { engine, settings, warnings: store.warnings, is_durable: location != Location::Memory })
}

/// Whom the records name. It is the caller's own word, as a key's label is.
fn user() -> String {
    let mut named =
        ["SUDO_USER", "USER", "LOGNAME", "USERNAME"].into_iter().filter_map(|variable| std::env::var(variable).ok());
    named.find(|name| !name.is_empty()).unwrap_or_default()
}

fn configured(mut builder: EngineBuilder, config: &Config) -> Result<Engine> {
    for (name, hosts) in &config.credentials.hosts {
        for host in hosts {
            builder = builder.bind_credential(name, host);
        }
    }
    for (name, value) in &config.vars {
        builder = builder.var(name, value.clone());
    }
    if let Some(model) = &config.embedding_model {
        builder = with_embedder(builder, model.clone())?;
    }
    builder
        .if_given(config.namespace.as_ref(), EngineBuilder::namespace)
        .if_given(config.retention, EngineBuilder::retention)
        .if_given(config.key_retention, EngineBuilder::key_retention)
        .if_given(config.event_retention, EngineBuilder::event_retention)
        .if_given(config.on_failure.as_ref(), EngineBuilder::on_failure)
        .if_given(config.on_pause.as_ref(), EngineBuilder::on_pause)
        .if_given(traces::exporter(), EngineBuilder::spans)
        .if_given(config.allow_components.as_ref(), EngineBuilder::allow_components)
        .if_given(config.public_url.as_ref(), EngineBuilder::public_url)
        .if_given(config.memory_budget, EngineBuilder::memory_budget)
        .if_given(config.file_limit, |builder, bytes| builder.file_limit(bytes as u64))
        .if_given(config.telemetry, EngineBuilder::telemetry)
        .build()
}

fn settings(config: &Config, defaults: Settings) -> Settings {
    let mut settings = defaults.protect(config.path.clone()).ceilings(config.limits.clone());
    for folder in &config.allow_dir {
        settings = settings.allow_dir(folder);
    }
    for network in &config.allow_net {
        settings = settings.allow_net(*network);
    }
    settings = config.allow_exec.iter().fold(settings, Settings::allow_exec);
    for (service, url) in &config.services {
        settings = settings.service_url(service, url);
    }
    for (name, server) in &config.mcp_servers {
        settings = settings.mcp_server(name, server.clone());
    }
    settings.if_given(std::env::current_exe().ok(), |settings, program| {
        settings.helper([program.as_os_str(), helper::ARGUMENT.as_ref()])
    })
}

#[cfg(feature = "embeddings")]
fn with_embedder(builder: EngineBuilder, model: String) -> Result<EngineBuilder> {
    let no_folder =
        || Error::new(ErrorKind::ModelUnavailable, "this user has no cache folder for the model", "set HOME");
    let downloads = dirs::cache_dir().ok_or_else(no_folder)?.join("arcrun").join("models");
    Ok(builder.embedder(arcrun_components::LocalEmbedder::new(model, downloads)))
}

#[cfg(not(feature = "embeddings"))]
fn with_embedder(_: EngineBuilder, model: String) -> Result<EngineBuilder> {
    let message =
        format!("the config file names the embedding model `{model}`, and this arcrun was built without models");
    Err(Error::new(
        ErrorKind::ModelUnavailable,
        message,
        "install it with `--features embeddings`, or remove `embedding_model`",
    ))
}

pub fn location(config: &Config) -> Result<Location> {
    if let Some(url) = &config.store {
        return Location::parse(url, &config.store_base);
    }
    let no_folder = || {
        Error::new(ErrorKind::ResumeUnavailable, "this user has no data folder for the store", NextAction::ChooseStore)
    };
    Ok(Location::Sqlite(
        dirs::data_local_dir().ok_or_else(no_folder)?.join("arcrun").join("arcrun.db"),
        Durability::Full,
    ))
}
