//! Reads a store's URL.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use arcrun_core::store::{StoreError, StoreResult};
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

const DEFAULT_PORT: u16 = 5432;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone)]
pub(super) struct Address {
    pub config: Config,
    pub schema: String,
    pub root_certificates: Option<PathBuf>,
    /// For messages, so without the password.
    pub shown: String,
}

impl Address {
    /// No error repeats any of the URL.
    pub fn parse(url: &str) -> StoreResult<Self> {
        let refuse = |problem: &str| {
            let form = "postgres://USER:PASSWORD@HOST:5432/DATABASE";
            StoreError::Unusable(format!(
                "the PostgreSQL URL {problem}; write it like {form}, with the password percent-encoded"
            ))
        };
        if url.matches('@').count() > 1 {
            return Err(refuse("has more than one `@`"));
        }
        let (credentials, rest) = url.split_at(url.find('@').unwrap_or_default());
        if credentials.split_once('?').is_some_and(|(_, query)| query.contains('=')) {
            return Err(refuse("has an `@` in an option, or a `?` in its password"));
        }
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (mut schema, mut root_certificates, mut others) = (String::from("arcrun"), None, Vec::new());
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=').map(|(name, value)| (name, percent_decode_str(value).decode_utf8_lossy())) {
                Some(("schema", name)) => schema = name.into(),
                Some(("sslrootcert", file)) => root_certificates = (file != "system").then(|| (*file).into()),
                // The certificate is checked whenever there is TLS.
                Some(("sslmode", mode)) if mode.starts_with("verify-") => others.push("sslmode=require"),
                _ => others.push(option),
            }
        }
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
        if !(1..=63).contains(&schema.len()) || !schema.chars().all(is_plain) {
            return Err(refuse("has a `schema` that is not 1 to 63 small letters, digits and `_`"));
        }
        let mut config: Config = format!("{credentials}{place}?{}", others.join("&")).parse().map_err(|error| {
            refuse(
                &std::error::Error::source(&error).map_or("cannot be read".into(), |cause| format!("has an {cause}")),
            )
        })?;
        let Some(first) = config.get_hosts().first() else { return Err(refuse("names no host")) };
        let host = match first {
            Host::Tcp(name) => name.clone(),
            #[cfg(unix)]
            Host::Unix(folder) => folder.display().to_string(),
        };
        let port = config.get_ports().first().unwrap_or(&DEFAULT_PORT);
        let shown = format!("{host}:{port}/{}", config.get_dbname().or(config.get_user()).unwrap_or_default());
        fill_in(&mut config, root_certificates.is_some());
        Ok(Self { config, schema, root_certificates, shown })
    }
}

/// Never without TLS by default, except on this machine.
fn fill_in(config: &mut Config, has_root_certificates: bool) {
    if config.get_ssl_mode() == SslMode::Prefer {
        let is_far = |host: &Host| matches!(host, Host::Tcp(name) if name != "localhost" && !name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()));
        let is_far = config.get_hosts().iter().any(is_far) || !config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        config.ssl_mode(if is_far || has_root_certificates { SslMode::Require } else { SslMode::Disable });
    }
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("arcrun");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    config.keepalives_idle(Duration::from_secs(60));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_server_on_this_machine_goes_without_tls_by_default() {
        for (url, expected) in [
            ("postgres://localhost/shop", SslMode::Disable),
            ("postgresql://[::1]:5433/shop", SslMode::Disable),
            ("postgres://db/shop", SslMode::Require),
            ("postgres://localhost,db/shop", SslMode::Require),
            ("postgres://localhost/shop?hostaddr=10.0.0.1", SslMode::Require),
            ("postgres://db/shop?sslmode=disable", SslMode::Disable),
            ("postgres://localhost/shop?sslmode=verify-full", SslMode::Require),
            ("postgres://localhost/shop?sslrootcert=ca.pem", SslMode::Require),
        ] {
            assert_eq!(Address::parse(url).unwrap().config.get_ssl_mode(), expected, "{url}");
        }
    }

    #[test]
    fn a_password_is_in_no_error_and_no_name() {
        let address = Address::parse("postgres://me:hun?ter/2@db/shop?schema=flows").unwrap();
        assert_eq!((&*address.shown, &*address.schema), ("db:5432/shop", "flows"));
        assert_eq!(address.config.get_password(), Some(&b"hun?ter/2"[..]));
        for url in [
            "postgres://me:a@hunter2@db/shop",
            "postgres://me:hunter2/shop",
            "postgres://db/shop?password=p@hunter2",
            "postgres://me:hunter2@db/shop?colour=red",
            "postgres://me:hunter2@db/shop?schema=a;b",
            "postgres://me:hunter2@/shop",
        ] {
            assert!(!Address::parse(url).unwrap_err().to_string().contains("hunter2"), "{url}");
        }
    }
}
