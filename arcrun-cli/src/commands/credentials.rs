//! `credential`.

use std::io::{IsTerminal, stdin};

use arcrun_core::{Credential, Error, ErrorKind};
use serde_json::json;

use super::context::{Cli, Outcome};
use crate::files;
use crate::output::{Response, table};

impl Cli<'_> {
    /// The value is never an argument, where other users and the shell's history would see it.
    pub(super) async fn set_credential(&self, name: String, hosts: Vec<String>) -> Outcome {
        let unread =
            |error| Error::new(ErrorKind::Invalid, format!("the value cannot be read: {error}"), "pipe it to stdin");
        let value = if stdin().is_terminal() {
            rpassword::prompt_password(format!("Value of {name}: ")).map_err(unread)?
        } else {
            files::stdin()?
        };
        self.engine
            .set_credential(Credential::new(&name, value.trim_end_matches(['\r', '\n'])).bound_to(&hosts))
            .await?;
        let hint = hosts.is_empty().then(|| "it may go to any host; bind it with `--host HOST`".into());
        Ok(Response::new(json!({"name": name, "hosts": hosts}), format!("stored {name}\n")).hinting(hint))
    }

    pub(super) async fn credentials(&self) -> Outcome {
        let rows = self.engine.credentials().await?;
        let cells = rows.iter().map(|row| {
            let hosts = if row.hosts.is_empty() { "any".into() } else { row.hosts.join(", ") };
            [row.name.clone(), hosts, if row.from_environment { "environment" } else { "store" }.into()]
        });
        let hint = rows
            .is_empty()
            .then(|| "no credential is set; set one with `arcrun credential set NAME --host HOST`".into());
        let text = table(["NAME", "HOSTS", "FROM"], cells);
        Ok(Response::list("credentials", rows, text).hinting(hint))
    }

    pub(super) async fn delete_credential(&self, name: &str) -> Outcome {
        self.engine.delete_credential(name).await?;
        Ok(Response::new(json!({"name": name, "deleted": true}), format!("deleted {name}\n")))
    }
}
