//! Talks to an SMTP server. lettre's own transport would resolve the host itself, outside the rules for addresses.

use std::net::SocketAddr;
use std::time::Duration;

use arcrun_core::{StepContext, StepError};
use lettre::Message;
use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::addresses;
use crate::settings::Settings;
use crate::support::refuse;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Server {
    host: String,
    addresses: Vec<SocketAddr>,
    security: Security,
    credentials: Option<Credentials>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Security {
    None,
    StartTls,
    Tls,
}

impl Server {
    /// No message repeats the URL, since it may hold a password.
    pub async fn find(settings: &Settings, url: &str, step: &StepContext) -> Result<Self, StepError> {
        let is_usable = |url: &Url| {
            matches!((url.scheme(), url.path()), ("smtp" | "smtps", "" | "/"))
                && matches!((url.query(), url.fragment()), (None | Some("tls=required"), None))
        };
        let url = Url::parse(url).ok().filter(is_usable);
        let Some((url, host)) = url.as_ref().and_then(|url| Some((url, url.host_str()?))) else {
            return Err(refuse(
                "`server` is no URL of a mail server; write it like smtp://USER:PASSWORD@HOST:587, with the password percent-encoded",
            ));
        };
        let port = url.port().unwrap_or(if url.scheme() == "smtps" { 465 } else { 587 });
        let addresses = addresses::of_server(settings, host, port, step).await?;
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Ok(Self {
            host: host.trim_matches(['[', ']']).into(),
            security: security(url, &addresses),
            credentials: url.password().map(|password| Credentials::new(decoded(url.username()), decoded(password))),
            addresses,
        })
    }

    /// Gives the server's last word.
    pub async fn send(&self, message: &Message) -> Result<String, StepError> {
        let mut connection = self.connect().await.map_err(|error| self.failure(&error, false))?;
        let reply = connection
            .send(message.envelope(), &message.formatted())
            .await
            .map_err(|error| self.failure(&error, true))?;
        let _ = tokio::time::timeout(GOODBYE_TIMEOUT, connection.quit()).await;
        Ok(format!("{} {}", reply.code(), Vec::from_iter(reply.message()).join(" ")))
    }

    async fn connect(&self) -> Result<AsyncSmtpConnection, Error> {
        let (name, tls) = (ClientId::default(), || TlsParameters::new(self.host.clone()));
        let at_once = (self.security == Security::Tls).then(tls).transpose()?;
        let mut connection =
            AsyncSmtpConnection::connect_tokio1(&self.addresses[..], Some(CONNECT_TIMEOUT), &name, at_once, None)
                .await?;
        if self.security == Security::StartTls {
            connection.starttls(tls()?, &name).await?;
        }
        if let Some(credentials) = &self.credentials {
            connection.auth(DEFAULT_MECHANISMS, credentials).await?;
        }
        Ok(connection)
    }

    fn failure(&self, error: &Error, is_sending: bool) -> StepError {
        let said = |fix: &str| format!("the mail server {} did not take the mail: {error}; {fix}", self.host);
        match () {
            () if error.is_transient() => StepError::new(said("retry later")),
            () if error.is_permanent() && is_sending => refuse(said("check the addresses and the size")),
            () if error.is_permanent() => refuse(said("check the user and the password in `server`")),
            () if error.is_client() => refuse(said("use a server and a port that offer it")),
            () if is_sending => StepError::new(format!(
                "the connection to {} broke, so the mail may have gone: {error}; a retry sends it with the same Message-ID",
                self.host
            ))
            .outcome_unknown(),
            () => StepError::new(said("check its port, whether it takes smtp:// or smtps://, and its certificate, then retry")),
        }
    }
}

/// A relay on this machine seldom has a certificate that could be checked.
fn security(url: &Url, addresses: &[SocketAddr]) -> Security {
    match url.scheme() {
        "smtps" => Security::Tls,
        _ if url.query().is_none() && addresses.iter().all(|address| address.ip().is_loopback()) => Security::None,
        _ => Security::StartTls,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_goes_without_tls() {
        for (url, addresses, expected) in [
            ("smtp://h", "127.0.0.1:25 [::1]:25", Security::None),
            ("smtp://h?tls=required", "127.0.0.1:25", Security::StartTls),
            ("smtp://h", "127.0.0.1:25 10.0.0.1:25", Security::StartTls),
            ("smtps://h", "127.0.0.1:465", Security::Tls),
        ] {
            let addresses = Vec::from_iter(addresses.split(' ').map(|address| address.parse().unwrap()));
            assert_eq!(security(&url.parse().unwrap(), &addresses), expected, "{url}");
        }
    }
}
