//! A real PostgreSQL and a real SMTP server on free loopback ports, ended when they are dropped.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

const NOBODY: u32 = 65_534;

/// Writes `cert.pem` and `key.pem`, for 127.0.0.1.
fn certify(folder: &Path) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    fs::write(folder.join("cert.pem"), made.cert.pem()).unwrap();
    fs::write(folder.join("key.pem"), made.signing_key.serialize_pem()).unwrap();
    fs::set_permissions(folder.join("key.pem"), fs::Permissions::from_mode(0o600)).unwrap();
}

pub struct Postgres {
    pub url: String,
    pub certificate: String,
    process: Option<Process>,
    _folder: TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        let (folder, is_root) = (tempfile::tempdir().unwrap(), rustix::process::geteuid().is_root());
        let path = |name: &str| folder.path().join(name);
        certify(folder.path());
        fs::write(path("password"), "p@ss/word").unwrap();
        for name in ["", "key.pem"].into_iter().filter(|_| is_root) {
            chown(path(name), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let command = |line: &str| {
            let mut command = Command::new(line.split(' ').next().unwrap());
            command.args(line.split(' ').skip(1)).current_dir(&folder).stdout(Stdio::null());
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command.stderr(File::create(path("log")).unwrap());
            command
        };
        let log = || fs::read_to_string(path("log")).unwrap();
        let made =
            command("initdb -D data -U shop --pwfile password -A scram-sha-256 -E UTF8 --locale C --no-sync").status();
        assert!(made.expect("initdb is not on PATH; run scripts/test").success(), "{}", log());
        // Another program may take a port between its choice and its use.
        for _ in 0..5 {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let process = Process::of(&mut command(&format!(
                "postgres -D data -h 127.0.0.1 -p {port} --unix_socket_directories= --fsync=off --deadlock_timeout=50ms \
                 --ssl=on --ssl_cert_file=../cert.pem --ssl_key_file=../key.pem"
            )));
            until(|| log().contains("ready to accept") || log().contains("FATAL"));
            if log().contains("ready to accept") {
                let url = format!("postgres://shop:p%40ss%2Fword@127.0.0.1:{port}/postgres");
                return Self {
                    url,
                    certificate: path("cert.pem").display().to_string(),
                    process: Some(process),
                    _folder: folder,
                };
            }
        }
        panic!("postgres did not start:\n{}", log())
    }
}

impl Drop for Postgres {
    /// SIGKILL would leave its children and its shared memory.
    fn drop(&mut self) {
        if let Some(process) = self.process.take() {
            process.signal(Signal::QUIT);
            process.finish();
        }
    }
}

pub struct Smtp {
    pub certificate: String,
    _process: Process,
    folder: TempDir,
}

impl Smtp {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        certify(folder.path());
        let mut command = Command::new("python");
        command
            .arg(project().join("arcrun-cli/tests/clients/smtp_server.py"))
            .args(["cert.pem", "key.pem"])
            .current_dir(&folder);
        let process =
            Process::of(command.stdout(File::create(folder.path().join("out")).unwrap()).stderr(Stdio::null()));
        let server =
            Self { certificate: folder.path().join("cert.pem").display().to_string(), _process: process, folder };
        until(|| !server.lines().is_empty());
        server
    }

    fn lines(&self) -> Vec<Value> {
        fs::read_to_string(self.folder.path().join("out"))
            .unwrap()
            .lines()
            .map_while(|line| line.parse().ok())
            .collect()
    }

    /// `kind` is `plain`, `starttls` or `tls`.
    pub fn address(&self, kind: &str) -> String {
        format!("127.0.0.1:{}", self.lines()[0][kind])
    }

    pub fn mails(&self) -> Vec<Value> {
        self.lines().split_off(1)
    }
}
