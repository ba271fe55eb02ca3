//! Where credentials come from, and where they may go.

mod echo;
mod masks;
mod vault;

use std::fmt;

use async_trait::async_trait;
use serde::Serialize;

pub(crate) use masks::Masks;
pub(crate) use vault::{Vault, canonical};

use crate::base::text;
use crate::model::{Author, Error, ErrorKind, Result, StepError};

/// Keeps the values behind `{{credential.name}}`. The variable `ARCRUN_CREDENTIAL_<NAME>` wins over it.
#[async_trait]
pub trait Credentials: Send + Sync + 'static {
    /// A credential, if it is set. It is asked for at each call, and never stored with an execution.
    async fn get(&self, namespace: &str, name: &str) -> Result<Option<Credential>>;

    /// Sets a credential. By default none can be set.
    async fn set(&self, _namespace: &str, _credential: Credential) -> Result<()> {
        Err(Error::new(
            ErrorKind::Invalid,
            "these credentials cannot be changed through arcrun",
            "set it where they are kept",
        ))
    }

    /// The credentials that are set, without their values.
    async fn list(&self, _namespace: &str) -> Result<Vec<CredentialRow>> {
        Ok(Vec::new())
    }

    /// Removes a credential, and says whether there was one.
    async fn delete(&self, _namespace: &str, _name: &str) -> Result<bool> {
        Ok(false)
    }

    /// How a person sets a credential that is missing, other than in the environment.
    fn how_to_set(&self, _name: &str) -> Option<String> {
        None
    }
}

/// Keeps nothing, so that credentials come from the environment alone.
pub(crate) struct NoCredentials;

#[async_trait]
impl Credentials for NoCredentials {
    async fn get(&self, _namespace: &str, _name: &str) -> Result<Option<Credential>> {
        Ok(None)
    }
}

const VARIABLE_PREFIX: &str = "ARCRUN_CREDENTIAL_";

/// A secret, and the hosts that it may go to. `Debug` does not show its value.
#[derive(Clone)]
pub struct Credential {
    pub(crate) name: String,
    pub(crate) value: String,
    pub(crate) hosts: Vec<String>,
}

/// A credential as a list shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CredentialRow {
    /// Its name.
    pub name: String,
    /// The hosts that it is bound to.
    pub hosts: Vec<String>,
    /// Whether its value comes from the environment.
    pub from_environment: bool,
}

impl CredentialRow {
    /// For a keeper of credentials to list.
    pub fn new(name: impl Into<String>, hosts: Vec<String>) -> Self {
        Self { name: name.into(), hosts, from_environment: false }
    }
}

impl Credential {
    /// A credential that may go anywhere.
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: value.into(), hosts: Vec::new() }
    }

    /// Lets it go only to hosts such as `api.example.com`, `*.example.com` or `localhost:8080`.
    #[must_use]
    pub fn bound_to(mut self, hosts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.hosts.extend(hosts.into_iter().map(|host| host.into().to_lowercase()));
        self
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its value.
    pub fn expose(&self) -> &str {
        &self.value
    }

    /// The hosts that it is bound to; none if it may go anywhere.
    pub fn hosts(&self) -> &[String] {
        &self.hosts
    }

    /// Fails unless it may be sent to this host.
    pub fn check_host(&self, host: &str, port: u16) -> Result<(), StepError> {
        if self.hosts.is_empty() || self.hosts.iter().any(|bound| host_fits(bound, host, port)) {
            return Ok(());
        }
        // The refused host is not named, since the credential itself may have been put into it.
        Err(self.refusal("this request is for another host; correct the URL, or bind the credential to that host too"))
    }

    /// An agent's work may use only a credential that is bound to hosts.
    pub(crate) fn entrusted_to(self, trust: Author) -> Result<Self, StepError> {
        if trust == Author::Person || !self.hosts.is_empty() {
            return Ok(self);
        }
        let (name, rule) = (&self.name, "an agent wrote this, so it may use only credentials that are bound to hosts");
        let fix = format!("ask a person to run `arcrun credential set {name} --host HOST`, then retry");
        Err(StepError::new(format!("{rule}, and `{name}` is not; {fix}")).permanent())
    }

    pub(crate) fn refusal(&self, reason: &str) -> StepError {
        let hosts = text::list(self.hosts.iter().map(String::as_str));
        StepError::new(format!("the credential `{}` is bound to {hosts}, and {reason}", self.name)).permanent()
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential").field("name", &self.name).field("hosts", &self.hosts).finish_non_exhaustive()
    }
}

/// Whether a pattern such as `api.example.com`, `*.example.com` or `localhost:8080` takes in a host and port.
pub fn host_fits(pattern: &str, host: &str, port: u16) -> bool {
    let (pattern, host) = (pattern.to_lowercase(), host.to_lowercase());
    let fits = |place: &str| {
        pattern
            .strip_prefix('*')
            .filter(|suffix| suffix.starts_with('.'))
            .map_or(place == pattern, |suffix| place.ends_with(suffix))
    };
    fits(&host) || fits(&format!("{host}:{port}"))
}

pub(crate) fn check_host_pattern(pattern: &str) -> Result<()> {
    let host = pattern.strip_prefix("*.").unwrap_or(pattern);
    if host.is_empty() || !host.is_ascii() || !crate::expr::is_host_or_port(host) {
        let next =
            "write it like api.example.com, *.example.com or localhost:8080, in ASCII and with no scheme or path";
        return Err(Error::new(ErrorKind::Invalid, format!("`{pattern}` is not a host"), next));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_credential_goes_to_its_hosts_alone() {
        let credential =
            Credential::new("key", "secret").bound_to(["API.example.com", "*.example.org", "localhost:8080"]);
        for (host, port) in
            [("api.example.com", 443), ("Api.Example.com", 8443), ("a.b.example.org", 443), ("localhost", 8080)]
        {
            assert!(credential.check_host(host, port).is_ok(), "{host}");
        }
        for host in
            ["example.com", "x.api.example.com", "api.example.com.test", "example.org", "myexample.org", "localhost"]
        {
            assert!(credential.check_host(host, 443).is_err(), "{host}");
        }
        for pattern in ["", "*", "*.", "*example.com", "https://example.com", "example.com/v1", "a b"] {
            assert!(check_host_pattern(pattern).is_err(), "{pattern}");
        }
        assert!(!format!("{credential:?}").contains("secret"));
    }
}
