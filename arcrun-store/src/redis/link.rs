//! The connection to a server or a cluster, which is made again when it breaks.

use std::io;
use std::time::Duration;

use futures_util::future::select_ok;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::{AsyncConnectionConfig, Client, Cmd, ErrorKind, RedisError, RedisResult, TlsCertificates, Value};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::address::Address;
use super::fault::Fault;

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Long enough for a large commit that waits behind others.
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);

/// The nodes that the URL names.
pub(super) struct Seeds {
    pub clients: Vec<Client>,
    certificates: Option<TlsCertificates>,
}

impl Seeds {
    pub fn of(address: &Address) -> Result<Self, Fault> {
        if address.is_tls {
            // The redis crate takes the process's provider. One that the program has chosen already stays.
            let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        }
        let certificates = address.authorities.as_deref().map(read_authorities).transpose()?;
        let client = |node| match &certificates {
            Some(certificates) => Client::build_with_tls(node, certificates.clone()),
            None => Client::open(node),
        };
        Ok(Self { clients: address.nodes()?.into_iter().map(client).collect::<Result<_, _>>()?, certificates })
    }

    /// The first to answer, with its `INFO`. The cluster client would hide why none did.
    pub async fn probe(&self) -> RedisResult<(MultiplexedConnection, String)> {
        let ask = async |client| {
            let mut connection = dial(client).await?;
            let info = within(CONNECT_TIMEOUT, redis::cmd("INFO").query_async(&mut connection)).await?;
            Ok((connection, info))
        };
        select_ok(self.clients.iter().map(|client| Box::pin(ask(client)))).await.map(|(first, _)| first)
    }
}

fn read_authorities(file: &std::path::Path) -> Result<TlsCertificates, Fault> {
    let refusal = |cause: &str| Fault::Unusable(format!("cannot use the file that `?ca=` names: {cause}"));
    let pem = std::fs::read(file).map_err(|error| refusal(&error.to_string()))?;
    match CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(TlsCertificates { client_tls: None, root_cert: Some(pem) }),
        _ => Err(refusal("it is not a list of PEM certificates")),
    }
}

pub(super) struct Link {
    target: Target,
    state: Mutex<State>,
}

enum Target {
    Server(Box<Client>),
    Cluster(Box<ClusterClient>),
}

#[derive(Clone)]
enum Connection {
    Server(MultiplexedConnection),
    /// It follows redirections, and reconnects to nodes, by itself.
    Cluster(ClusterConnection),
}

#[derive(Default)]
struct State {
    connection: Option<Connection>,
    generation: u64,
    last_failure: Option<(Instant, RedisError)>,
}

impl Link {
    pub fn to_server(connection: MultiplexedConnection, client: Client) -> Self {
        let state = State { connection: Some(Connection::Server(connection)), ..State::default() };
        Self { target: Target::Server(client.into()), state: state.into() }
    }

    pub async fn to_cluster(seeds: &Seeds) -> RedisResult<Self> {
        // Few and short retries, since the engine has its own.
        let mut builder = ClusterClient::builder(seeds.clients.iter().map(|seed| seed.get_connection_info().clone()))
            .connection_timeout(CONNECT_TIMEOUT)
            .response_timeout(REPLY_TIMEOUT)
            .overall_response_timeout(None)
            .retries(5)
            .min_retry_wait(10)
            .max_retry_wait(100);
        if let Some(certificates) = &seeds.certificates {
            builder = builder.certs(certificates.clone());
        }
        let link = Self { target: Target::Cluster(builder.build()?.into()), state: Mutex::default() };
        link.connection().await?;
        Ok(link)
    }

    /// The command may reach Redis more than once.
    pub async fn send(&self, command: &Cmd) -> RedisResult<Value> {
        match self.send_on(self.connection().await?, command).await {
            // A connection that broke while it was idle says nothing of the server as it is now.
            Err(error) if error.is_connection_dropped() => self.send_on(self.connection().await?, command).await,
            reply => reply,
        }
    }

    async fn send_on(&self, (connection, generation): (Connection, u64), command: &Cmd) -> RedisResult<Value> {
        let (reply, is_broken) = match connection {
            Connection::Server(mut server) => {
                let reply = within(REPLY_TIMEOUT, command.query_async(&mut server)).await;
                // After a failover the old primary is read-only, and the host's name may lead to the new one.
                let is_broken = reply.as_ref().is_err_and(|error| {
                    matches!(error.kind(), ErrorKind::Io | ErrorKind::Parse) || error.code() == Some("READONLY")
                });
                (reply, is_broken)
            }
            Connection::Cluster(mut cluster) => {
                let sent_at = Instant::now();
                let reply = within(REPLY_TIMEOUT, command.query_async(&mut cluster)).await;
                // It would keep asking a node that has fallen silent, and never learn which one took over.
                let is_broken = reply.is_err() && sent_at.elapsed() >= REPLY_TIMEOUT;
                (reply, is_broken)
            }
        };
        if is_broken {
            let mut state = self.state.lock().await;
            if state.generation == generation {
                state.connection = None;
            }
        }
        reply
    }

    async fn connection(&self) -> RedisResult<(Connection, u64)> {
        let asked_at = Instant::now();
        let mut state = self.state.lock().await;
        match (&state.connection, &state.last_failure) {
            (Some(connection), _) => return Ok((connection.clone(), state.generation)),
            // Those who waited for an attempt share its failure, or each would wait out a timeout in turn.
            (None, Some((failed_at, error))) if *failed_at > asked_at => return Err(error.clone()),
            _ => {}
        }
        let dialled = match &self.target {
            Target::Server(client) => dial(client).await.map(Connection::Server),
            // It waits for each silent node that the URL names, and then for each that the cluster does.
            Target::Cluster(client) => {
                within(CONNECT_TIMEOUT * 3, client.get_async_connection()).await.map(Connection::Cluster)
            }
        };
        state.last_failure = dialled.as_ref().err().map(|error| (Instant::now(), error.clone()));
        state.connection = dialled.as_ref().ok().cloned();
        state.generation += 1;
        Ok((dialled?, state.generation))
    }
}

async fn dial(client: &Client) -> RedisResult<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
    within(CONNECT_TIMEOUT, client.get_multiplexed_async_connection_with_config(&config)).await
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    let too_late = || io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {} s", limit.as_secs()));
    timeout(limit, work).await.unwrap_or_else(|_| Err(too_late().into()))
}
