//! Components, recipes and the names of credentials.

use arcrun_components::is_recipe;
use arcrun_core::internal::{NOTHING_FITS, Reply};
use arcrun_core::{Contract, Error, ErrorKind};
use serde_json::json;

use crate::call::Call;
use crate::respond::{Outcome, reply};

pub(crate) async fn list(call: Call) -> Outcome {
    list_where(call, "components", |_| true).await
}

pub(crate) async fn recipes(call: Call) -> Outcome {
    list_where(call, "recipes", is_recipe).await
}

pub(crate) async fn get(call: Call) -> Outcome {
    get_where(call, "component", |_| true).await
}

pub(crate) async fn recipe(call: Call) -> Outcome {
    get_where(call, "recipe", is_recipe).await
}

pub(crate) async fn remove(call: Call) -> Outcome {
    call.engine.unpublish(call.head.path("id")).await?;
    reply(Reply::new(json!({"id": call.head.path("id"), "removed": true})))
}

pub(crate) async fn credentials(call: Call) -> Outcome {
    reply(Reply::list("credentials", &call.engine.credentials().await?.into()))
}

pub(crate) async fn credential(call: Call) -> Outcome {
    let name = call.head.path("name");
    let missing = || {
        Error::new(ErrorKind::NotFound, format!("no credential `{name}` is set"), "see the names with GET /credentials")
    };
    reply(Reply::new(call.engine.credentials().await?.into_iter().find(|row| row.name == name).ok_or_else(missing)?))
}

async fn list_where(call: Call, key: &'static str, is_listed: fn(&Contract) -> bool) -> Outcome {
    call.head.check_query(&["query"])?;
    let contracts = match call.head.query("query").filter(|need| !need.is_empty()) {
        Some(need) => call.engine.search_components(need).await?,
        None => call.engine.components().await?,
    };
    let rows = Vec::from_iter(contracts.iter().filter(|contract| is_listed(contract)).map(Contract::summary));
    let hint =
        if rows.is_empty() { NOTHING_FITS.into() } else { format!("see the parameters of one with GET /{key}/ID") };
    reply(Reply::list(key, &rows.into()).hinting([hint]))
}

async fn get_where(call: Call, what: &str, is_listed: fn(&Contract) -> bool) -> Outcome {
    let id = call.head.path("id");
    match call.engine.contract(id).await {
        Ok(contract) if is_listed(&contract) => reply(Reply::new(contract)),
        Err(error) if error.kind() != ErrorKind::ComponentNotFound => Err(error.into()),
        _ => Err(Error::new(
            ErrorKind::NotFound,
            format!("there is no {what} `{id}`"),
            format!("see the ids with GET /{what}s"),
        )
        .into()),
    }
}
