//! Setting, listing and revealing credentials.

use std::collections::HashMap;

use super::{Credential, CredentialRow, Credentials};
use crate::base::{digest, text};
use crate::credentials::{VARIABLE_PREFIX, check_host_pattern};
use crate::model::{Author, Error, ErrorKind, Result, StepError};
use crate::store::{Store, StoreError};

/// Joins the user's keeper, the environment and the operator's host bindings.
pub(crate) struct Vault {
    pub keeper: Box<dyn Credentials>,
    /// By credential: the hosts that the operator binds it to.
    pub bound_hosts: HashMap<String, Vec<String>>,
    /// By credential: the hosts of the service that it is for.
    pub service_hosts: HashMap<String, Vec<String>>,
}

impl Vault {
    pub async fn set(&self, namespace: &str, mut credential: Credential, author: Author) -> Result<()> {
        if author == Author::Agent {
            let next = format!("ask a person to run `arcrun credential set {} --host HOST`", credential.name);
            return Err(Error::new(ErrorKind::Forbidden, "an agent cannot set a credential", next));
        }
        if !text::is_name(&credential.name) {
            let message = format!("{:?} cannot be a credential's name", credential.name);
            return Err(Error::new(ErrorKind::Invalid, message, "use only letters, digits, `_` and `-`"));
        }
        if credential.value.is_empty() {
            return Err(Error::new(ErrorKind::Invalid, "the credential's value is empty", "give its value"));
        }
        credential.hosts.iter().try_for_each(|host| check_host_pattern(host))?;
        credential.name = canonical(&credential.name);
        self.keeper.set(namespace, credential).await
    }

    pub async fn list(&self, namespace: &str) -> Result<Vec<CredentialRow>> {
        let mut rows = self.keeper.list(namespace).await?;
        let variables = std::env::vars_os().filter(|(_, value)| !value.is_empty());
        for name in
            variables.filter_map(|(variable, _)| Some(canonical(variable.to_str()?.strip_prefix(VARIABLE_PREFIX)?)))
        {
            match rows.iter_mut().find(|row| row.name == name) {
                Some(row) => row.from_environment = true,
                None => rows.push(CredentialRow { name, hosts: Vec::new(), from_environment: true }),
            }
        }
        for row in &mut rows {
            row.hosts.extend(self.bound_hosts.get(&row.name).into_iter().flatten().cloned());
        }
        rows.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(rows)
    }

    pub async fn delete(&self, namespace: &str, name: &str, author: Author) -> Result<()> {
        if author == Author::Agent && std::env::var_os(variable(name)).is_some() {
            let message = format!(
                "`{name}` has its value from the environment, so deleting it would only unbind it from its hosts"
            );
            return Err(Error::new(ErrorKind::Forbidden, message, format!("ask a person to unset {}", variable(name))));
        }
        if self.keeper.delete(namespace, &canonical(name)).await? {
            return Ok(());
        }
        let next = format!("check the name; one from the environment goes with `unset {}`", variable(name));
        Err(Error::new(ErrorKind::NotFound, format!("no credential `{name}` is stored"), next))
    }

    /// A credential with every binding that it has. A value from the environment keeps those of a stored one.
    pub async fn find(&self, store: &Store, name: &str) -> Result<Option<Credential>> {
        let key = canonical(name);
        // A keeper may well keep them in the store.
        let stored = store.retrying(|| async {
            match self.keeper.get(store.namespace(), &key).await {
                Err(error) if error.kind() == ErrorKind::StoreUnavailable => {
                    Err(StoreError::Unavailable(error.message().into()))
                }
                found => Ok(found),
            }
        });
        let (stored, hosts) = stored.await??.map(|found| (found.value, found.hosts)).unzip();
        let value = std::env::var(variable(name)).ok().filter(|value| !value.is_empty()).or(stored);
        let hosts = hosts.into_iter().chain(self.bound_hosts.get(&key).cloned()).flatten();
        Ok(value.map(|value| Credential::new(name, value).bound_to(hosts)))
    }

    /// The value that a service last gave in place of a credential's, or else the credential's own.
    pub async fn latest(&self, namespace: &str, credential: &Credential) -> Result<String> {
        let stored = self.keeper.get(namespace, &name_of_latest(credential)).await?;
        Ok(stored.map_or_else(|| credential.value.clone(), |stored| stored.value))
    }

    /// Stores a value that a service gave in place of a credential's.
    pub async fn rotate(&self, namespace: &str, credential: &Credential, value: &str) -> Result<()> {
        let name = name_of_latest(credential);
        let stored = self.keeper.get(namespace, &name).await?;
        let hosts = stored.map_or_else(|| credential.hosts.clone(), |stored| stored.hosts);
        self.keeper.set(namespace, Credential::new(name, value).bound_to(hosts)).await
    }

    pub fn bind_to_its_service(&self, credential: Credential) -> Credential {
        let hosts = self.service_hosts.get(&canonical(&credential.name)).filter(|_| credential.hosts.is_empty());
        credential.bound_to(hosts.into_iter().flatten())
    }

    pub fn missing(&self, name: &str) -> StepError {
        let stored = self.keeper.how_to_set(name).map(|how| format!("{how} or ")).unwrap_or_default();
        StepError::new(format!(
            "the credential `{name}` is not set; set it with {stored}`export {}=…`, then retry",
            variable(name)
        ))
        .permanent()
    }
}

fn variable(name: &str) -> String {
    text::variable_name(VARIABLE_PREFIX, name)
}

/// The environment cannot be changed, so what follows its value has a name of its own, which a new value leaves behind.
fn name_of_latest(credential: &Credential) -> String {
    match std::env::var(variable(&credential.name)).ok().filter(|value| !value.is_empty()) {
        Some(value) => format!("{}_after_{}", canonical(&credential.name), &digest::hex(&value)[..8]),
        None => canonical(&credential.name),
    }
}

/// Names that share a variable are one credential, so that no spelling gets round a binding.
pub(crate) fn canonical(name: &str) -> String {
    text::variable_name("", name).to_lowercase()
}
