//! The pool of connections, and one statement on one of them.

use std::sync::Arc;
use std::time::Duration;

use arcrun_core::store::{StoreError, StoreResult};
use deadpool_postgres::{Manager, Object, Pool, Runtime};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::Row;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::Address;
use super::fault::Fault;
use super::values::Arguments;

const MOST_READERS: usize = 6;
pub(super) const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Connections {
    pub address: Address,
    pub tls: MakeRustlsConnect,
    pool: Pool,
}

impl Connections {
    pub fn new(address: Address) -> StoreResult<Self> {
        let tls = MakeRustlsConnect::new(tls_of(&address).map_err(|error| unusable(&address, error))?);
        Self::of(address, tls, MOST_READERS)
    }

    pub fn with_own_pool(&self, most: usize) -> StoreResult<Self> {
        Self::of(self.address.clone(), self.tls.clone(), most)
    }

    fn of(address: Address, tls: MakeRustlsConnect, most: usize) -> StoreResult<Self> {
        let pool = Pool::builder(Manager::new(address.config.clone(), tls.clone())).max_size(most);
        let pool = pool.runtime(Runtime::Tokio1).create_timeout(Some(TIMEOUT / 2)).wait_timeout(Some(TIMEOUT)).build();
        Ok(Self { pool: pool.map_err(|error| unusable(&address, error))?, tls, address })
    }

    pub async fn get(&self) -> Result<Object, Fault> {
        Ok(self.pool.get().await?)
    }

    /// The SQL is written for a schema named `arcrun`.
    pub fn in_schema(&self, sql: &str) -> String {
        sql.replace("arcrun.", &format!("\"{}\".", self.address.schema))
    }

    pub async fn query(&self, sql: &str, arguments: &[(&(dyn ToSql + Sync), Type)]) -> Result<Vec<Row>, Fault> {
        let client = self.get().await?;
        let rows = tokio::time::timeout(TIMEOUT, client.query_typed(&self.in_schema(sql), arguments)).await;
        let rows = rows.map_or(Err(Fault::TimedOut), |rows| Ok(rows?));
        // The server would not notice that the connection is closed while the statement waits for a lock.
        if matches!(rows, Err(Fault::TimedOut)) {
            let _ = tokio::time::timeout(TIMEOUT / 10, client.cancel_token().cancel_query(self.tls.clone())).await;
        }
        if rows.as_ref().is_err_and(|fault| !fault.is_refusal()) {
            drop(Object::take(client));
        }
        rows
    }

    pub async fn read<T>(
        &self,
        sql: &str,
        arguments: Arguments,
        read: impl Fn(&Row) -> Result<T, Fault>,
    ) -> StoreResult<Vec<T>> {
        let rows = self.query(sql, &Vec::from_iter(arguments.typed())).await;
        rows.and_then(|rows| rows.iter().map(read).collect()).map_err(|fault| fault.at(&self.address.shown))
    }
}

fn unusable(address: &Address, problem: impl std::fmt::Display) -> StoreError {
    Fault::Unusable(format!("cannot be used: {problem}")).at(&address.shown)
}

fn tls_of(address: &Address) -> Result<ClientConfig, Box<dyn std::error::Error>> {
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let (builder, mut roots) = (builder.with_safe_default_protocol_versions()?, RootCertStore::empty());
    match &address.root_certificates {
        _ if address.config.get_ssl_mode() == SslMode::Disable => {}
        None => return Ok(builder.with_platform_verifier()?.with_no_client_auth()),
        Some(file) => {
            let unreadable = |error| format!("`{}` in `sslrootcert` cannot be read: {error}", file.display());
            for certificate in CertificateDer::pem_file_iter(file).map_err(unreadable)? {
                roots.add(certificate.map_err(unreadable)?)?;
            }
        }
    }
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}
