//! Both suites, on each kind of deployment.

use std::path::PathBuf;

use arcrun_core::store::StoreError;
use arcrun_store::{RedisStore, contract};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use crate::differential;
use crate::samples::connect;
use crate::server::{Cluster, Server};

async fn check_contracts(url: &str) {
    let store = RedisStore::connect(url).await.unwrap();
    contract::check_checkpoint_store(&store).await;
    contract::check_block_store(&store).await;
}

#[tokio::test]
#[ignore = "needs redis-server: run scripts/test"]
async fn a_single_server_keeps_the_contracts() {
    let server = Server::start();
    check_contracts(&server.url()).await;
}

#[tokio::test]
#[ignore = "needs redis-server: run scripts/test"]
async fn a_cluster_keeps_the_contracts() {
    let cluster = Cluster::start();
    check_contracts(&cluster.url()).await;
}

/// A private authority, and the certificate that it gave to 127.0.0.1.
struct Certificates(TempDir);

impl Certificates {
    fn new() -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "test authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
        let files = Self(tempfile::tempdir().unwrap());
        for (name, pem) in [("ca", authority.pem()), ("certificate", certificate.pem()), ("key", key.serialize_pem())] {
            std::fs::write(files.path(name), pem).unwrap();
        }
        files
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn server(&self, settings: &[&str]) -> Server {
        Server::start_with_tls(&self.path("certificate"), &self.path("key"), settings)
    }

    fn url(&self, scheme: &str, server: &Server) -> String {
        format!("{scheme}://127.0.0.1:{}?ca={}", server.tls_port(), self.path("ca").display())
    }
}

#[tokio::test]
#[ignore = "needs redis-server: run scripts/test"]
async fn a_server_with_tls_keeps_the_contracts_and_must_be_trusted() {
    let certificates = Certificates::new();
    let server = certificates.server(&[]);
    let url = certificates.url("rediss", &server);
    check_contracts(&url).await;

    let by_the_system = format!("rediss://127.0.0.1:{}", server.tls_port());
    let stranger = Certificates::new();
    for untrusted in [by_the_system, stranger.url("rediss", &server)] {
        let error = RedisStore::connect(&untrusted).await.unwrap_err();
        assert!(matches!(&error, StoreError::Unusable(text) if text.contains("certificate")), "{error:?}");
    }
    let error = RedisStore::connect(&format!("{url}-missing")).await.unwrap_err();
    assert!(matches!(&error, StoreError::Unusable(text) if text.contains("?ca=")), "{error:?}");
}

#[tokio::test]
#[ignore = "needs redis-server: run scripts/test"]
async fn a_cluster_with_tls_keeps_the_contracts() {
    let certificates = Certificates::new();
    let authority = certificates.path("ca");
    let tls = ["--tls-cluster", "yes", "--tls-ca-cert-file", authority.to_str().unwrap()];
    let cluster = Cluster::join([(); 3].map(|()| certificates.server(&[&Cluster::SETTINGS[..], &tls].concat())));
    check_contracts(&certificates.url("rediss+cluster", &cluster.nodes[0])).await;
}

#[tokio::test]
#[ignore = "needs redis-server: run scripts/test"]
async fn a_single_server_answers_as_memory_does() {
    let server = Server::start();
    for seed in 0..3 {
        differential::compare(&connect(&format!("{}/{seed}", server.url())).await, seed).await;
    }
}

#[tokio::test]
#[ignore = "needs redis-server: run scripts/test"]
async fn a_cluster_answers_as_memory_does() {
    let cluster = Cluster::start();
    differential::compare(&connect(&cluster.url()).await, 3).await;
}
