//! A real SMTP server on free loopback ports, ended when it is dropped.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::postgres_server::certify;
use crate::support::*;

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
