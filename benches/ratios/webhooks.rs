//! A webhook of three stored steps, beside the same in Restate. Both sync to disk, and wrk makes the load.

use std::fs::File;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::rounds::{median_ratio, scratch, stdout_of};
use crate::served::Served;

const ROUNDS: usize = 5;
const SECONDS: &str = "5s";
const WARM_UP: &str = "2s";

/// What wrk sends, and what it prints: the requests a second, their median in microseconds, and how many went wrong.
const SCRIPT: &str = r#"
wrk.method, wrk.body, wrk.headers["content-type"] = "POST", '{"count": 0}', "application/json"
function done(run, latency)
  local errors = run.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(string.format("[%f, %f, %d]", run.requests * 1e6 / run.duration, latency:percentile(50), failed))
end
"#;

pub async fn rate() -> Result<Value> {
    median_ratio(ROUNDS, ["per_second", "restate_per_second"], async || {
        Ok([arcrun(64).await?[0], restate(64).await?[0]])
    })
    .await
}

pub async fn latency() -> Result<Value> {
    median_ratio(ROUNDS, ["restate_median_us", "median_us"], async || Ok([restate(1).await?[1], arcrun(1).await?[1]]))
        .await
}

fn load(url: &str, key: &str, connections: usize) -> Result<[f64; 2]> {
    let folder = scratch()?;
    std::fs::write(folder.path().join("load.lua"), SCRIPT)?;
    let run = |duration: &str| {
        let mut wrk = Command::new("wrk");
        wrk.args(["-t1", &format!("-c{connections}"), "-d", duration, "--timeout", "10s", "-s"])
            .arg(folder.path().join("load.lua"));
        stdout_of(wrk.args(["-H", &format!("authorization: Bearer {key}"), url]))
    };
    let said = run(WARM_UP).and_then(|_| run(SECONDS))?;
    let [rate, median, failed]: [f64; 3] = serde_json::from_str(said.lines().last().unwrap_or_default())?;
    ensure!(failed == 0.0, "{failed} requests to {url} failed");
    Ok([rate, median])
}

/// The binary has no component of the benchmark's own, so each step looks up a block.
async fn arcrun(connections: usize) -> Result<[f64; 2]> {
    let served = Served::start_with(scratch()?, "full").await?;
    let (tenant, node) = (served.tenant("default")?, json!({"component": "kbdb_get", "page_name": "notes"}));
    let workflow = json!({"name": "chain", "flow": ["a >> ON_SUCCESS >> b", "b >> ON_SUCCESS >> c"],
        "config": {"a": node, "b": node, "c": node}, "output": "{{c.blocks}}"});
    tenant.post("/webhooks/named", json!({"yaml": workflow.to_string()})).await?;
    let path = "/webhooks/named/chain/query";
    ensure!(tenant.post(path, json!({})).await? == json!([]), "the output is wrong");
    load(&format!("{}{path}", tenant.url), &tenant.key, connections)
}

/// Killed when it is dropped.
struct Started(Child);

impl Drop for Started {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn start(command: &mut Command, log: &Path) -> Result<Started> {
    let log = File::create(log)?;
    Ok(Started(
        command.stdout(log.try_clone()?).stderr(log).spawn().with_context(|| format!("{command:?} cannot start"))?,
    ))
}

async fn restate(connections: usize) -> Result<[f64; 2]> {
    let (folder, client) =
        (scratch()?, reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(10)).build()?);
    let (_server, [admin, ingress]) = start_restate(&folder)?;
    let log = folder.path().join("service.log");
    let _service =
        start(Command::new("node").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/peers/restate/service.mjs")), &log)?;
    let post = async |url: String, body: Value| {
        let reply = client.post(url).header("content-type", "application/json").body(body.to_string()).send().await?;
        anyhow::Ok(reply.error_for_status()?.text().await?)
    };
    let first_run = async || {
        let said = std::fs::read_to_string(&log)?;
        let port = said.lines().find_map(|line| line.strip_prefix("port ")).context("the service has not started")?;
        post(format!("http://{admin}/deployments"), json!({"uri": format!("http://127.0.0.1:{port}")})).await?;
        post(format!("http://{ingress}/chain/run"), json!({"count": 0})).await
    };
    let began = Instant::now();
    let output = loop {
        match first_run().await {
            Err(_) if began.elapsed() < Duration::from_secs(60) => tokio::time::sleep(Duration::from_millis(200)).await,
            output => break output?,
        }
    };
    ensure!(output == "3", "Restate gave {output}");
    load(&format!("http://{ingress}/chain/run"), "none", connections)
}

/// Gives its addresses for deployments and for requests.
fn start_restate(folder: &TempDir) -> Result<(Started, [String; 2])> {
    let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0"));
    let [node, admin, ingress] = listeners.map(|listener| anyhow::Ok(listener?.local_addr()?.to_string()));
    let (node, admin, ingress) = (node?, admin?, ingress?);
    let config = format!(
        "disable-telemetry = true\ndefault-num-partitions = 2\nlog-filter = 'warn'\nlisten-mode = 'tcp'\nbind-ip = '127.0.0.1'\n\
         bind-address = '{node}'\nadvertised-address = 'http://{node}'\n[admin]\nbind-address = '{admin}'\n[ingress]\nbind-address = '{ingress}'\n"
    );
    std::fs::write(folder.path().join("restate.toml"), config)?;
    let mut server = Command::new("restate-server");
    server.args(["--config-file", "restate.toml"]).current_dir(folder);
    Ok((start(&mut server, &folder.path().join("server.log"))?, [admin, ingress]))
}
