//! `sql`: one transaction on SQLite or PostgreSQL.

mod postgres;
mod query;
mod sqlite;
mod statements;

use std::sync::Arc;

use arcrun_core::internal::Json;
use arcrun_core::{Component, StepContext, StepError};
use serde::Deserialize;

use crate::files::PathSandbox;
use crate::parameters::{AnyList, AnyMapping};
use crate::settings::Settings;
use crate::shared::Shared;
use crate::support::{contract, refuse, unparsed};
use postgres::Pools;
use query::Query;

#[derive(Deserialize)]
#[expect(dead_code, reason = "the values are read from their text, and only their type is checked here")]
struct Sql {
    url: String,
    query: String,
    params: Option<AnyMapping>,
    #[serde(default)]
    rows: AnyList,
    #[serde(default)]
    once: bool,
}

#[derive(Default)]
struct Databases {
    pools: Pools,
    files: sqlite::Turns,
}

pub(crate) fn component(shared: &Arc<Shared>) -> Box<dyn Component> {
    let (settings, databases) = (shared.settings.clone(), Arc::new(Databases::default()));
    unparsed(
        contract!("sql"),
        |_| true,
        move |call, parameters, step| sql(settings.clone(), databases.clone(), call, parameters, step),
    )
}

async fn sql(
    settings: Arc<Settings>,
    databases: Arc<Databases>,
    call: Sql,
    parameters: Json,
    step: StepContext,
) -> Result<Json, StepError> {
    ["rows", "once"].into_iter().try_for_each(|name| step.refuse_if_left_out(name))?;
    step.keep_credentials_in("url", &parameters)?;
    let query = Query {
        text: call.query,
        params: parameters.get_or_null("params"),
        rows: parameters.get("rows"),
        once_key: call.once.then(|| step.idempotency_key()),
    };
    query.check_lists()?;
    match call.url.trim().split_once("://") {
        Some(("postgres" | "postgresql", _)) => {
            postgres::run(&databases.pools, &settings, call.url.trim(), &query, &step).await
        }
        Some(("sqlite", path)) if path.contains('?') || path.ends_with(":memory:") => Err(refuse(
            "`url` takes only the path of a file after sqlite://; remove `:memory:`, or `?` and what follows it",
        )),
        Some(("sqlite", path)) => {
            // A file is none of the hosts that a credential may be bound to.
            step.check_host("", 0)?;
            let path = PathSandbox::new(&settings, step.folder()).resolve(path)?;
            databases.files.run(path, query, step).await
        }
        _ => Err(refuse(
            "`url` names no database that `sql` knows; write postgres://USER:PASSWORD@HOST/DATABASE or sqlite://PATH",
        )),
    }
}
