//! Checks a server and its stored format before anything else touches it.

use redis::Value;
use uuid::Uuid;

use super::address::Address;
use super::call::{Call, Row, value};
use super::fault::Fault;
use super::link::{Link, Seeds};
use super::scripts;
use super::shards::{Shard, Shards};

const FORMAT: u32 = 1;
/// Script flags came with this one.
const OLDEST_REDIS: u32 = 7;

pub(super) struct Opened {
    pub link: Link,
    pub shards: Shards,
    pub warnings: Vec<String>,
}

pub(super) async fn open(address: &Address, seeds: &Seeds) -> Result<Opened, Fault> {
    let (connection, info) = seeds.probe().await?;
    check_server(&info, address.is_cluster)?;
    let (link, infos, shard_count) = match seeds.clients.as_slice() {
        [only] if !address.is_cluster => (Link::to_server(connection, only.clone()), vec![info], 1),
        _ => {
            let link = Link::to_cluster(seeds).await?;
            // One node that is down must not keep the others from being used.
            let infos = match link.send(&redis::cmd("INFO")).await {
                Ok(Value::Map(by_node)) => {
                    by_node.into_iter().map(|(_, info)| value(info)).collect::<Result<_, _>>()?
                }
                _ => vec![info],
            };
            (link, infos, Shards::ON_A_CLUSTER)
        }
    };
    let shards = check_format(&link, shard_count).await?;
    Ok(Opened { link, shards, warnings: warnings(&infos, &address.shown) })
}

fn check_server(info: &str, is_cluster: bool) -> Result<(), Fault> {
    let version = setting(info, "redis_version").unwrap_or_default();
    if version.split('.').next().and_then(|major| major.parse::<u32>().ok()).is_some_and(|major| major < OLDEST_REDIS) {
        return Err(Fault::Unusable(format!("is Redis {version}, and arcrun needs {OLDEST_REDIS} or later")));
    }
    match (setting(info, "cluster_enabled"), is_cluster) {
        (Some("1"), false) => Err(Fault::Unusable("is a node of a cluster: add `+cluster` before `://`".into())),
        (Some("0"), true) => Err(Fault::Unusable("is not a cluster: leave out `+cluster`".into())),
        _ => Ok(()),
    }
}

/// The count of shards is stored too, so that keys are still found after a move to or from a cluster.
async fn check_format(link: &Link, count_if_new: usize) -> Result<Shards, Fault> {
    let call = Call::new(&scripts::OPEN, Shard::FIRST).with(FORMAT).with(count_if_new);
    let mut stored = Row::of(call.send(link, Uuid::new_v4()).await?)?;
    match stored.take::<u32>()? {
        FORMAT => Shards::new(stored.take()?).ok_or_else(|| Fault::Damaged("its count of shards is wrong".into())),
        0 => Err(Fault::Damaged("its format version is 0".into())),
        newer => Err(Fault::NewerFormat(format!("has format {newer}, and this arcrun reads {FORMAT}: upgrade arcrun"))),
    }
}

fn warnings(infos: &[String], shown: &str) -> Vec<String> {
    let values = |name| infos.iter().filter_map(move |info| setting(info, name));
    let mut warnings = Vec::new();
    // The `volatile-` policies drop only keys that expire, and ours never do.
    if let Some(policy) = values("maxmemory_policy").find(|policy| policy.starts_with("allkeys-")) {
        warnings.push(format!(
            "the store `{shown}` has the eviction policy `{policy}`, which can drop executions when memory is full: \
             set `maxmemory-policy noeviction`"
        ));
    }
    if values("aof_enabled").any(|enabled| enabled == "0") {
        warnings.push(format!(
            "the store `{shown}` has AOF off, so a crash of Redis loses everything since its last snapshot: \
             set `appendonly yes`"
        ));
    }
    warnings
}

fn setting<'a>(info: &'a str, name: &str) -> Option<&'a str> {
    info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
}
