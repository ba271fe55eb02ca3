//! Adding components, and the credentials that they use.

use arcrun_components::{add_recipe, add_wasm};
use arcrun_core::internal::Reply;
use arcrun_core::{Author, Contract, Error, ErrorKind, Result};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::json;

use super::call::{Call, unconfirmed};
use super::discover;
use crate::bounds::page_of;

impl Call<'_> {
    pub(super) async fn publish_component(&self) -> Result<Reply> {
        let invalid = |message: String| {
            Error::new(ErrorKind::Invalid, message, "give arcrun_publish_component either `wasm_path` or `wasm_base64`")
        };
        let module = match (self.arguments.text("wasm_path"), self.arguments.text("wasm_base64")) {
            (Some(path), None) => self.settings.read_allowed(path).await?,
            (None, Some(text)) => BASE64_STANDARD
                .decode(text.split_whitespace().collect::<String>())
                .map_err(|error| invalid(format!("`wasm_base64` is not base64: {error}")))?,
            _ => return Err(invalid("the call must give one module".into())),
        };
        Ok(added(&add_wasm(self.engine, self.arguments.required("contract"), module).await?))
    }

    pub(super) async fn create_recipe(&self) -> Result<Reply> {
        Ok(added(&add_recipe(self.engine, self.arguments.required("recipe")).await?))
    }

    pub(super) async fn remove_component(&self) -> Result<Reply> {
        let id = self.arguments.required("id");
        if !self.arguments.flag("confirm")
            && self.engine.definition(id).await?.is_some_and(|found| found.author == Author::Agent)
        {
            return Ok(unconfirmed(
                json!({"id": id, "removed": false}),
                format!("remove `{id}`, which workflows may still use"),
            ));
        }
        self.engine.unpublish(id).await?;
        Ok(Reply::new(json!({"id": id, "removed": true})))
    }

    pub(super) async fn list_credentials(&self) -> Result<Reply> {
        let hint = "your workflows can use only one that has `hosts`, or that a built-in recipe signs in with; \
                    for another, ask a person to run `arcrun credential set NAME --host HOST`";
        Ok(Reply::list("credentials", &page_of(self.engine.credentials().await?, self.cursor())?).hinting([hint]))
    }

    pub(super) async fn delete_credential(&self) -> Result<Reply> {
        let name = self.arguments.required("name");
        if !self.arguments.flag("confirm") {
            let what = format!("remove `{name}`, which only a person can set again");
            return Ok(unconfirmed(json!({"name": name, "deleted": false}), what));
        }
        self.engine.delete_credential(name).await?;
        Ok(Reply::new(json!({"name": name, "deleted": true})))
    }
}

fn added(contract: &Contract) -> Reply {
    let hint = format!(
        "use it in a node as `component: {}`; arcrun_get_component_contract shows its parameters",
        contract.id()
    );
    Reply::new(discover::row(contract)).hinting([hint])
}
