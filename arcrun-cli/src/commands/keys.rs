//! `key`.

use arcrun_core::Scope;
use arcrun_core::internal::as_text;
use serde_json::json;

use super::context::{Cli, Outcome};
use crate::arguments::KeyScope;
use crate::output::{Response, table};

impl Cli<'_> {
    pub(super) async fn create_key(&self, scope: KeyScope, label: &str) -> Outcome {
        let scope = match scope {
            KeyScope::Full => Scope::Full,
            KeyScope::Agent => Scope::Agent,
            KeyScope::Trigger => Scope::Trigger,
            KeyScope::Read => Scope::Read,
        };
        let (key, secret) = self.engine.create_key(scope, label).await?;
        let mut data = json!(key);
        data["key"] = secret.as_str().into();
        let hint =
            "keep it now, since only its hash is stored; send it to `arcrun serve` as `Authorization: Bearer KEY`";
        Ok(Response::new(data, format!("{secret}\n")).hinting([hint.into()]))
    }

    pub(super) async fn keys(&self) -> Outcome {
        let keys = self.engine.keys().await?;
        let cells = keys
            .iter()
            .map(|key| [key.id.clone(), as_text(&json!(key.scope)).into(), key.created_at.clone(), key.label.clone()]);
        let hint = keys.is_empty().then(|| "this namespace has no key; make one with `arcrun key create`".into());
        let text = table(["ID", "SCOPE", "MADE", "LABEL"], cells);
        Ok(Response::list("keys", keys, text).hinting(hint))
    }

    pub(super) async fn revoke_key(&self, id: &str) -> Outcome {
        let key = self.engine.revoke_key(id).await?;
        Ok(Response::new(json!({"id": key.id, "revoked": true}), format!("revoked {}\n", key.id)))
    }
}
