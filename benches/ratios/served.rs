//! `arcrun serve` on a store of its own, and a client for it.

use std::fs::File;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::rounds::{built, rounded, scratch, stdout_of};

/// Killed when it is dropped.
pub struct Served {
    process: Child,
    url: String,
    folder: TempDir,
}

/// The holder of a key to one namespace.
pub struct Tenant {
    client: reqwest::Client,
    pub url: String,
    pub key: String,
}

impl Served {
    /// On `sync=normal`, where the disk would not hide the engine's own costs.
    pub async fn start() -> Result<Self> {
        Self::start_in(scratch()?).await
    }

    /// On the folder's `runs.db`.
    pub async fn start_in(folder: TempDir) -> Result<Self> {
        Self::start_with(folder, "normal").await
    }

    pub async fn start_with(folder: TempDir, sync: &str) -> Result<Self> {
        let store = format!("sqlite://{}?sync={sync}", folder.path().join("runs.db").display());
        let config = json!({"store": store, "allow_net": ["127.0.0.1"], "http": {"requests_per_second": 100_000}});
        std::fs::write(folder.path().join("config.yaml"), config.to_string())?;
        let log = folder.path().join("log");
        let process =
            arcrun(&folder)?.args(["serve", "--listen", "127.0.0.1:0"]).stderr(File::create(&log)?).spawn()?;
        let mut served = Self { process, url: String::new(), folder };
        while served.url.is_empty() {
            tokio::time::sleep(Duration::from_millis(10)).await;
            let said = std::fs::read_to_string(&log)?;
            ensure!(served.process.try_wait()?.is_none(), "serve ended: {said}");
            served.url.extend(said.split_once("listening on ").and_then(|(_, rest)| Some(rest.split_once('\n')?.0)));
        }
        Ok(served)
    }

    pub fn tenant(&self, namespace: &str) -> Result<Tenant> {
        let said = stdout_of(arcrun(&self.folder)?.args(["--json", "--namespace", namespace, "key", "create"]))?;
        let key = said.parse::<Value>()?["data"]["key"].as_str().context("no key was made")?.into();
        Ok(Tenant {
            client: reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build()?,
            url: self.url.clone(),
            key,
        })
    }

    pub fn resident_mib(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let kib = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
        Ok(rounded(kib.context("serve has ended")?.trim().parse::<f64>()? / 1024.0))
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn arcrun(folder: &TempDir) -> Result<Command> {
    let mut command = Command::new(built("arcrun")?);
    command.env_clear().env("HOME", folder.path()).env("ARCRUN_CONFIG", folder.path().join("config.yaml"));
    Ok(command)
}

impl Tenant {
    pub async fn get(&self, path: &str) -> Result<Value> {
        self.send(self.client.get(format!("{}{path}", self.url))).await
    }

    /// Gives the cookie of the console.
    pub async fn sign_in(&self) -> Result<String> {
        let request = self.client.post(format!("{}/ui/sign-in", self.url)).header("origin", &self.url);
        let reply = request.body(format!("key={}", self.key)).send().await?;
        let cookie = reply.headers().get("set-cookie").context("the sign-in was refused")?.to_str()?;
        Ok(cookie.split(';').next().unwrap_or_default().into())
    }

    pub async fn page(&self, cookie: &str, address: &str) -> Result<String> {
        let reply = self.client.get(format!("{}/ui/{address}", self.url)).header("cookie", cookie).send().await?;
        Ok(reply.error_for_status()?.text().await?)
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<Value> {
        let request = self.client.post(format!("{}{path}", self.url));
        self.send(request.header("content-type", "application/json").body(body.to_string())).await
    }

    /// Pushes a workflow of one edge, which leads to the node `a`.
    pub async fn push(&self, name: &str, relation: &str, node: Value) -> Result<()> {
        let workflow = json!({"name": name, "flow": [format!("input >> {relation} >> a")], "config": {"a": node}});
        self.post("/webhooks/named", json!({"yaml": workflow.to_string()})).await.map(drop)
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<Value> {
        let reply = request.bearer_auth(&self.key).send().await?;
        let (status, text) = (reply.status(), reply.text().await?);
        ensure!(status.is_success(), "serve replied {status}: {text}");
        Ok(text.parse()?)
    }
}
