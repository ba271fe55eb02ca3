//! Who may do what: the clones of an engine for other callers, and the keys and credentials.

use std::collections::BTreeMap;

use super::Engine;
use crate::base::digest;
use crate::credentials::{Credential, CredentialRow};
use crate::model::{Author, Caller, Result};
use crate::runtime::LinkedQuestion;
use crate::services::{ApiKey, Delivery, Scope, keys, webhooks};

impl Engine {
    /// The same engine, for the requests of an AI agent. What it writes is trusted less, and some things it may not do.
    #[must_use]
    pub fn for_agent(&self) -> Self {
        Self { caller: Caller { author: Author::Agent, ..self.caller.clone() }, ..self.clone() }
    }

    /// The same engine, for a program that telemetry and feedback call by this name.
    #[must_use]
    pub fn for_client(&self, name: &str) -> Self {
        Self { caller: self.caller.clone().named(name), ..self.clone() }
    }

    /// The same engine, for a person or a service that the record of a start, an answer or a push calls by this name.
    #[must_use]
    pub fn for_user(&self, name: &str) -> Self {
        Self { caller: self.caller.clone().known_as(name), ..self.clone() }
    }

    /// The same engine, in another namespace of its store.
    pub fn in_namespace(&self, namespace: &str) -> Result<Self> {
        Ok(Self { runtime: self.runtime.in_namespace(namespace)?, ..self.clone() })
    }

    /// The same engine for whoever holds a key: in its namespace, with its trust. Fails unless it has the `needed` scope.
    pub async fn for_key(&self, secret: &str, needed: Scope) -> Result<(Self, ApiKey)> {
        self.with_key(keys::authenticate(self.store(), secret, needed).await?)
    }

    /// Gives a secret for a browser to hold in place of a key, which must be able to read.
    #[doc(hidden)]
    pub async fn open_session(&self, key_secret: &str) -> Result<String> {
        keys::open_session(self.store(), &keys::authenticate(self.store(), key_secret, Scope::Read).await?).await
    }

    /// Like [`for_key`](Self::for_key), by the secret of a session.
    #[doc(hidden)]
    pub async fn for_session(&self, secret: &str, needed: Scope) -> Result<(Self, ApiKey)> {
        self.with_key(keys::of_session(self.store(), secret, needed).await?)
    }

    /// Ends a session.
    #[doc(hidden)]
    pub async fn close_session(&self, secret: &str) -> Result<()> {
        keys::close_session(self.store(), secret).await
    }

    /// The question that a link's token is for, and the engine with which to answer it.
    #[doc(hidden)]
    pub async fn for_link(&self, token: &str) -> Result<(Self, LinkedQuestion)> {
        let (runtime, question) = self.runtime.for_link(token).await?;
        Ok((Self { runtime, caller: Caller::default().named("browser").known_as("link"), ..self.clone() }, question))
    }

    /// The same engine in the namespace of the workflow `name`, if `token` is its webhook's.
    pub async fn for_webhook(&self, token: &str, name: &str) -> Result<Self> {
        self.for_holder(
            &digest::short_hex(&token),
            "webhook",
            &webhooks::authenticate(&self.runtime, token, name).await?,
        )
    }

    /// Admits a request for the stored workflow `name`. Its signature is checked over `signed_body`, if that is given.
    #[doc(hidden)]
    pub async fn admit(
        &self,
        name: &str,
        headers: BTreeMap<String, String>,
        signed_body: Option<&[u8]>,
    ) -> Result<Delivery> {
        webhooks::admit(&self.runtime, name, headers, signed_body).await
    }

    /// The engine and the id of the execution that a [`callback_url`](crate::StepContext::callback_url)'s token is for.
    #[doc(hidden)]
    pub async fn for_callback(&self, token: &str) -> Result<(Self, String)> {
        let (runtime, id) = self.runtime.for_callback(token).await?;
        Ok((Self { runtime, ..self.clone() }, id))
    }

    /// Makes a key for this namespace. Its secret, `ak_…`, is given this once.
    pub async fn create_key(&self, scope: Scope, label: &str) -> Result<(ApiKey, String)> {
        keys::create(self.store(), scope, label, self.caller.author).await
    }

    /// The keys of this namespace, oldest first.
    pub async fn keys(&self) -> Result<Vec<ApiKey>> {
        keys::list(self.store(), self.caller.author).await
    }

    /// Ends a key of this namespace, given its id or its secret. No server takes it from then on.
    pub async fn revoke_key(&self, id_or_secret: &str) -> Result<ApiKey> {
        keys::revoke(self.store(), id_or_secret, self.caller.author).await
    }

    /// Sets a credential in the engine's [keeper](crate::EngineBuilder::credentials). An agent cannot.
    pub async fn set_credential(&self, credential: Credential) -> Result<()> {
        self.runtime.process.vault.set(self.namespace(), credential, self.caller.author).await
    }

    /// The credentials that are set, by name and without their values.
    pub async fn credentials(&self) -> Result<Vec<CredentialRow>> {
        self.runtime.process.vault.list(self.namespace()).await
    }

    /// Removes a credential from the engine's keeper.
    pub async fn delete_credential(&self, name: &str) -> Result<()> {
        self.runtime.process.vault.delete(self.namespace(), name, self.caller.author).await
    }

    fn with_key(&self, key: ApiKey) -> Result<(Self, ApiKey)> {
        let mut engine = self.for_holder(&key.id, &key.label, &key.namespace)?;
        engine.caller.only_reads = key.scope == Scope::Read;
        Ok((if matches!(key.scope, Scope::Agent | Scope::Read) { engine.for_agent() } else { engine }, key))
    }

    fn for_holder(&self, key_id: &str, name: &str, namespace: &str) -> Result<Self> {
        Ok(Self { caller: self.caller.clone().holding_key(key_id).known_as(name), ..self.in_namespace(namespace)? })
    }
}
