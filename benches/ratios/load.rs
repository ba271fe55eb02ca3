//! That the binary's memory is bounded, and that one namespace cannot hold up another.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::rounds::{built, peak_mib, rounded, scratch, stdout_of, worst};
use crate::served::{Served, Tenant};

/// A list of 8 MiB, and one of a tenth of that, through two `set`s.
pub async fn json() -> Result<Value> {
    const ALLOWED_MIB: f64 = 200e6 / (1 << 20) as f64;
    let set = |list| json!({"component": "set", "values": {"list": list}});
    let workflow = json!({"name": "json", "flow": ["input >> ON_SUCCESS >> a", "a >> ON_SUCCESS >> b"],
        "config": {"a": set("{{input.list}}"), "b": set("{{a.list}}")}, "output": "{{b.list.length}}"});
    let peak = |item: &str, bytes: usize| {
        let (folder, items) = (scratch()?, bytes / (item.len() + 1));
        std::fs::write(folder.path().join("workflow.yaml"), workflow.to_string())?;
        std::fs::write(folder.path().join("input.json"), format!(r#"{{"list":[{}]}}"#, vec![item; items].join(",")))?;
        let mut command = Command::new(built("arcrun")?);
        command.arg("run").arg(folder.path()).arg("--store").arg(folder.path().join("runs.db"));
        command.arg("--input").arg(format!("@{}", folder.path().join("input.json").display()));
        ensure!(stdout_of(&mut command)? == items.to_string(), "the output is wrong");
        peak_mib(&command)
    };
    let part = |item| {
        let (large, small) = (peak(item, 8 << 20)?, peak(item, (8 << 20) / 10)?);
        anyhow::Ok(json!({"ratio": rounded(large / ALLOWED_MIB), "large_mib": large, "small_mib": small}))
    };
    Ok(worst([("numbers", part("0")?), ("objects", part(r#"{"a":1}"#)?), ("lists", part("[0]")?)]))
}

/// The slowest of twenty webhooks beside each hog, and beside one of ten times its size. The ratio is to one second.
pub async fn fair() -> Result<Value> {
    // It never replies.
    let service = std::net::TcpListener::bind("127.0.0.1:0")?;
    let call = json!({"component": "http_request", "url": format!("http://{}", service.local_addr()?)});
    let wait = json!({"component": "wait", "duration": "1s"});
    let burn = "const start = Date.now(); while (Date.now() - start < 500); return 1";
    let burn = json!({"component": "code", "code": burn, "policy": {"concurrency": 1_000}});
    let beside = async |relation, node: &Value, executions, items| {
        let served = Served::start().await?;
        let hog = served.tenant("hog")?;
        hog.push("hog", relation, node.clone()).await?;
        trigger(&hog, "hog/trigger?async=1", json!({"items": vec![0; items]}), executions).await?;
        slowest_webhook_ms(&served.tenant("other")?).await
    };
    let part = |small: f64, large: f64| json!({"ratio": rounded(large.max(small) / 1e3), "large_ms": large, "small_ms": small});
    let (forever, each) = ("REPEAT round UNTIL(false)", "FOREACH item");
    Ok(worst([
        ("slow", part(beside("ON_SUCCESS", &call, 400, 0).await?, beside("ON_SUCCESS", &call, 4_000, 0).await?)),
        ("pollers", part(beside(forever, &wait, 64, 0).await?, beside(forever, &wait, 640, 0).await?)),
        ("loop", part(beside(each, &burn, 1, 100).await?, beside(each, &burn, 1, 1_000).await?)),
    ]))
}

/// Its one step is a script, so that it needs a core as well as a worker's permit.
async fn slowest_webhook_ms(tenant: &Tenant) -> Result<f64> {
    tenant.push("small", "ON_SUCCESS", json!({"component": "code", "code": "return 1"})).await?;
    let mut slowest = Duration::ZERO;
    for _ in 0..20 {
        tokio::time::sleep(Duration::from_millis(130)).await;
        let start = Instant::now();
        let reply = tenant.post("/webhooks/named/small/trigger", json!({})).await?;
        ensure!(reply["success"] == true, "the webhook replied {reply}");
        slowest = slowest.max(start.elapsed());
    }
    Ok(rounded(slowest.as_secs_f64() * 1e3))
}

/// The memory of `serve` after 100,000 one-step webhooks, and after 1,000,000.
pub async fn soak() -> Result<Value> {
    let served = Served::start().await?;
    let tenant = served.tenant("a")?;
    tenant.push("small", "ON_SUCCESS", json!({"component": "set", "values": {"done": true}})).await?;
    let after =
        async |more| trigger(&tenant, "small/trigger", json!({}), more).await.and_then(|()| served.resident_mib());
    let (small, large) = (after(100_000).await?, after(900_000).await?);
    Ok(json!({"ratio": rounded(large / small), "large_mib": large, "small_mib": small}))
}

async fn trigger(tenant: &Tenant, route: &str, input: Value, times: usize) -> Result<()> {
    let path = format!("/webhooks/named/{route}");
    let post = async |_| tenant.post(&path, input.clone()).await.map(drop);
    stream::iter(0..times).map(post).buffer_unordered(32).try_collect().await
}
