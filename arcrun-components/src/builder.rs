//! Puts every built-in component into an engine.

use std::sync::Arc;

use arcrun_core::{Engine, EngineBuilder};

use crate::settings::Settings;
use crate::shared::Shared;
use crate::{events, files, kbdb, logic, waiting};

/// Starts to build an engine that has every built-in component.
pub fn builder(settings: Settings) -> EngineBuilder {
    let shared = Arc::new(Shared::new(settings));
    let builder = Engine::builder()
        .components(logic::components())
        .components(waiting::components())
        .components(events::components());
    #[cfg(feature = "http")]
    let builder = crate::services::install(builder.components(crate::http_request::components(&shared)), &shared);
    #[cfg(feature = "js")]
    let builder = builder.component(crate::code::component(&shared));
    #[cfg(feature = "formats")]
    let builder = builder.components(crate::formats::components(&shared));
    #[cfg(feature = "documents")]
    let builder = builder.components(crate::documents::components(&shared));
    #[cfg(feature = "mcp")]
    let builder = builder.component(crate::mcp::component(&shared));
    #[cfg(feature = "exec")]
    let builder = builder.component(crate::exec::component(&shared)).allow_programs(shared.settings.programs.clone());
    #[cfg(feature = "sql")]
    let builder = builder.component(crate::sql::component(&shared));
    #[cfg(feature = "mail")]
    let builder = builder.component(crate::mail::component(&shared));
    #[cfg(feature = "wasm")]
    let builder = builder.component_kind(crate::wasm::WasmKind(shared.clone()));
    builder.components(files::components(&shared)).components(kbdb::components()).all_built_in()
}
