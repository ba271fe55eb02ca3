//! The connections to PostgreSQL servers: a pool for each URL.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arcrun_core::{StepContext, StepError};
use deadpool_postgres::{Manager, ManagerConfig, Object, Pool, PoolError, RecyclingMethod, Runtime};
use parking_lot::Mutex;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::{Client, Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::addresses;
use crate::settings::Settings;
use crate::support::refuse;

const MOST_POOLS: usize = 16;
const MOST_CONNECTIONS: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const DEFAULT_PORT: u16 = 5432;

#[derive(Default)]
pub(crate) struct Pools {
    by_url: Mutex<HashMap<String, (Pool, Option<MakeRustlsConnect>)>>,
    /// Made when it is first needed, since it reads every root certificate.
    tls: OnceLock<Result<MakeRustlsConnect, String>>,
}

/// Unless it is [released](Self::release), dropping it cancels its query and closes it, which ends its transaction.
pub(super) struct Connection {
    client: Option<Object>,
    tls: Option<MakeRustlsConnect>,
}

impl Pools {
    /// No message repeats the URL, since it may hold a password.
    pub(super) async fn connect(
        &self,
        settings: &Settings,
        url: &str,
        step: &StepContext,
    ) -> Result<Connection, StepError> {
        let (config, host, port) = parse(url)?;
        step.check_host(&host, port)?;
        let known = self.by_url.lock().get(url).cloned();
        let (pool, tls) = match known {
            Some(known) => known,
            None => {
                let addresses = addresses::of_server(settings, &host, port, step).await?;
                let made = self.pool(pinned(config, &host, addresses.iter().map(|address| address.ip())))?;
                let mut pools = self.by_url.lock();
                if pools.len() >= MOST_POOLS {
                    pools.clear();
                }
                pools.entry(url.into()).or_insert(made).clone()
            }
        };
        let client = pool.get().await.map_err(|error| {
            // Its name may lead elsewhere by now.
            self.by_url.lock().remove(url);
            not_connected(&host, error)
        })?;
        Ok(Connection { client: Some(client), tls })
    }

    fn pool(&self, config: Config) -> Result<(Pool, Option<MakeRustlsConnect>), StepError> {
        // So that no step sees what another has `SET`, and a dead connection is found before a query is sent.
        let cleaned = ManagerConfig { recycling_method: RecyclingMethod::Clean };
        let tls = (config.get_ssl_mode() != SslMode::Disable).then(|| self.tls.get_or_init(verifying_tls).clone());
        let tls = tls
            .transpose()
            .map_err(|problem| refuse(format!("TLS cannot be set up: {problem}; install root certificates")))?;
        let manager = match tls.clone() {
            Some(tls) => Manager::from_config(config, tls, cleaned),
            None => Manager::from_config(config, NoTls, cleaned),
        };
        let pool = Pool::builder(manager).max_size(MOST_CONNECTIONS).runtime(Runtime::Tokio1);
        Ok((pool.create_timeout(Some(CONNECT_TIMEOUT)).recycle_timeout(Some(CONNECT_TIMEOUT)).build()?, tls))
    }
}

fn verifying_tls() -> Result<MakeRustlsConnect, String> {
    let builder = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().and_then(BuilderVerifierExt::with_platform_verifier);
    Ok(MakeRustlsConnect::new(builder.map_err(|error| error.to_string())?.with_no_client_auth()))
}

/// The settings, the one host and its port.
fn parse(url: &str) -> Result<(Config, String, u16), StepError> {
    const FIX: &str = "write it like postgres://USER:PASSWORD@HOST:5432/DATABASE, with the password percent-encoded";
    // The certificate is checked whenever there is TLS.
    let url = url.replace("sslmode=verify-full", "sslmode=require").replace("sslmode=verify-ca", "sslmode=require");
    let config: Config =
        url.parse().map_err(|error| refuse(format!("`url` cannot be used: {}; {FIX}", StepError::from(error))))?;
    match (config.get_hosts(), config.get_hostaddrs(), config.get_ports()) {
        ([Host::Tcp(host)], [], ports @ ([] | [_])) => {
            let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
            Ok((config.clone(), host, ports.first().copied().unwrap_or(DEFAULT_PORT)))
        }
        _ => Err(refuse(format!("`url` must name one host, and no socket or `hostaddr`; {FIX}"))),
    }
}

/// Connects to the addresses that were checked, and never without TLS by default, except on loopback.
fn pinned(mut config: Config, host: &str, addresses: impl Iterator<Item = IpAddr>) -> Config {
    for address in addresses {
        if !config.get_hostaddrs().is_empty() {
            config.host(host.trim_matches(['[', ']']));
        }
        config.hostaddr(address);
    }
    if config.get_ssl_mode() == SslMode::Prefer {
        let is_local = config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        config.ssl_mode(if is_local { SslMode::Disable } else { SslMode::Require });
    }
    if config.get_application_name().is_none() {
        config.application_name("arcrun");
    }
    config.keepalives_idle(Duration::from_secs(60));
    config
}

fn not_connected(host: &str, error: PoolError) -> StepError {
    let said = |cause: &str, fix: &str| format!("PostgreSQL at {host} cannot be used: {cause}; {fix}");
    let PoolError::Backend(error) = error else {
        return StepError::new(said("it gave no answer in time", "check the server, then retry"));
    };
    match error.as_db_error() {
        Some(refusal) if matches!(refusal.code().code().get(..2), Some("28" | "3D" | "42")) => {
            refuse(said(refusal.message(), "check the user, the password and the database in `url`"))
        }
        Some(refusal) => StepError::new(said(refusal.message(), "retry later")),
        None => match StepError::from(error).message() {
            cause if cause.contains("TLS") => StepError::new(said(
                cause,
                "for a private CA, set SSL_CERT_FILE; for a server without TLS, add `?sslmode=disable` to `url`",
            )),
            cause => StepError::new(said(cause, "check the server and `url`, then retry")),
        },
    }
}

impl std::ops::Deref for Connection {
    type Target = Client;

    fn deref(&self) -> &Client {
        self.client.as_ref().expect("only its end takes the client")
    }
}

impl Connection {
    /// Gives it back to its pool. It must be idle, and in no transaction.
    pub fn release(mut self) {
        self.client = None;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let Some((client, runtime)) =
            self.client.take().map(Object::take).zip(tokio::runtime::Handle::try_current().ok())
        else {
            return;
        };
        let (token, tls) = (client.cancel_token(), self.tls.take());
        runtime.spawn(async move {
            let _ = match tls {
                Some(tls) => token.cancel_query(tls).await,
                None => token.cancel_query(NoTls).await,
            };
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_names_one_host_and_has_tls_unless_it_says_otherwise() {
        for (query, address, expected) in [
            ("", "127.0.0.1", SslMode::Disable),
            ("", "10.0.0.1", SslMode::Require),
            ("?sslmode=disable", "10.0.0.1", SslMode::Disable),
            ("?sslmode=verify-full", "127.0.0.1", SslMode::Require),
        ] {
            let (config, host, _) = parse(&format!("postgres://db/shop{query}")).unwrap();
            assert_eq!(
                pinned(config, &host, [address.parse().unwrap()].into_iter()).get_ssl_mode(),
                expected,
                "{query}"
            );
        }
        for url in [
            "postgres://a,b/shop",
            "postgres://a/shop?host=b",
            "postgres://a/shop?hostaddr=10.0.0.1",
            "postgres:///shop?host=/run",
        ] {
            assert!(parse(url).is_err(), "{url}");
        }
    }
}
