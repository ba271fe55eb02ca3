//! Several real workers on one store, and what may befall them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arcrun_components::Settings;
use arcrun_core::store::{BlockQuery, BlockStore, CheckpointStore};
use arcrun_core::{Engine, Run, Workflow};
use arcrun_store::{PostgresStore, RedisStore, SqliteStore};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::postgres_server::Postgres;
use crate::redis_proxy::Proxy;
use crate::redis_server::{Cluster, Server};
use crate::support::*;

impl Sandbox {
    pub fn worker(&self, flags: &str) -> Process {
        Process::of(&mut self.server(&format!("worker {flags}")))
    }

    /// Three calls in a row, each to a path with the execution's id in it.
    fn chain(&self, prefix: &str) -> &Self {
        let path = |node| format!("{prefix}/{node}/{{{{execution.id}}}}");
        self.workflow(
            "w",
            &["a >> ON_SUCCESS >> b", "b >> ON_SUCCESS >> c"],
            json!({"a": path("a"), "b": path("b"), "c": path("c")}),
        );
        self.json("push w.yaml", 0);
        self
    }

    /// Works on the store from this process, where a command for each execution would take too long.
    pub fn with_library(&self, work: impl AsyncFnOnce(Engine, Arc<dyn BlockStore>)) {
        Runtime::new().unwrap().block_on(async {
            let (checkpoints, blocks): (Arc<dyn CheckpointStore>, Arc<dyn BlockStore>) =
                if self.store.starts_with("redis") {
                    let store = Arc::new(RedisStore::connect(&self.store).await.unwrap());
                    (store.clone(), store)
                } else if self.store.starts_with("postgres") {
                    let store = Arc::new(PostgresStore::connect(&self.store).await.unwrap());
                    (store.clone(), store)
                } else {
                    let store = Arc::new(SqliteStore::open(&self.store).unwrap());
                    (store.clone(), store)
                };
            work(
                arcrun_components::builder(Settings::restricted()).stores(checkpoints, blocks.clone()).build().unwrap(),
                blocks,
            )
            .await;
        });
    }

    fn detach(&self, count: usize) {
        self.with_library(async |engine, _| {
            for id in 0..count {
                engine.run(Run::new(Workflow::named("w")).id(id.to_string()).detached(true)).await.unwrap();
            }
        });
    }

    fn await_successes(&self, count: usize) {
        until(|| {
            std::thread::sleep(std::time::Duration::from_millis(200));
            self.json("executions --status running --limit 1", 0)["data"]["executions"] == json!([])
        });
        assert_eq!(
            self.json("executions --status succeeded", 0)["data"]["executions"].as_array().unwrap().len(),
            count
        );
    }

    /// How many calls were repeats. A repeat must carry the key of the first.
    fn repeats(&self, steps: usize) -> usize {
        let mut keys = HashMap::new();
        for (path, key) in self.requests() {
            assert_eq!(*keys.entry(path).or_insert(key.clone()), key);
        }
        assert_eq!(keys.len(), steps);
        self.requests().len() - steps
    }

    fn logged(&self, id: &str) -> Vec<String> {
        let logs = self.json(&format!("logs {id}"), 0)["data"]["logs"].take();
        logs.as_array().unwrap().iter().map(|row| row["message"].as_str().unwrap().into()).collect()
    }
}

fn killed_workers_repeat_only_the_steps_in_flight(sandbox: Sandbox, mut halfway: impl FnMut()) {
    const CONCURRENCY: usize = 8;
    // Fewer than would put a step in doubt.
    const KILLS: usize = 4;
    sandbox.chain("").detach(1_000);
    let (start, mut random) =
        (|| sandbox.worker(&format!("--lease 3s --concurrency {CONCURRENCY}")), fastrand::Rng::with_seed(6));
    let mut workers = [start(), start(), start()];
    for kill in 0..KILLS {
        let calls = 600 * kill + random.usize(50..600);
        until(|| sandbox.requests().len() >= calls);
        workers[random.usize(..3)] = start();
        if kill == KILLS / 2 {
            until(|| sandbox.requests().len() >= calls + 100);
            halfway();
        }
    }
    sandbox.await_successes(1_000);
    assert!(sandbox.repeats(3_000) <= KILLS * CONCURRENCY);
}

#[test]
fn on_sqlite_killed_workers_repeat_only_the_steps_in_flight() {
    killed_workers_repeat_only_the_steps_in_flight(Sandbox::new(), || {});
}

#[test]
#[ignore = "needs redis-server: run scripts/test"]
fn on_redis_killed_workers_repeat_only_the_steps_in_flight() {
    let redis = Server::start();
    killed_workers_repeat_only_the_steps_in_flight(Sandbox::on(redis.url()), || {});
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn on_postgres_killed_workers_and_a_crash_of_the_server_repeat_only_the_steps_in_flight() {
    let mut postgres = Postgres::start();
    killed_workers_repeat_only_the_steps_in_flight(Sandbox::on(postgres.url.clone()), || postgres.restart());
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer: run scripts/test"]
fn through_pgbouncer_killed_workers_repeat_only_the_steps_in_flight() {
    let postgres = Postgres::start();
    let pooler = postgres.behind_pgbouncer();
    killed_workers_repeat_only_the_steps_in_flight(Sandbox::on(pooler.url.clone()), || {});
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn postgres_killed_and_restarted_in_mid_run_loses_nothing_and_repeats_nothing() {
    let mut postgres = Postgres::start();
    let sandbox = Sandbox::on(postgres.url.clone());
    sandbox.chain("/slow/50").detach(60);
    let _workers = [(); 3].map(|()| sandbox.worker("--concurrency 3"));
    until(|| sandbox.paths().len() >= 40);
    postgres.kill();
    assert_eq!(sandbox.json("run w", 1)["error_code"], "dependency_unavailable");
    postgres.restart();
    sandbox.await_successes(60);
    assert_eq!(sandbox.repeats(180), 0);
}

#[test]
#[ignore = "needs redis-server: run scripts/test"]
fn workers_share_a_cluster() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::on(cluster.url());
    let _workers = [sandbox.worker(""), sandbox.worker("")];
    sandbox.chain("").detach(50);
    sandbox.await_successes(50);
    assert_eq!(sandbox.repeats(150), 0);
}

#[test]
#[ignore = "needs redis-server: run scripts/test"]
fn a_worker_frozen_past_its_lease_records_nothing_when_it_thaws() {
    let redis = Server::start();
    let sandbox = Sandbox::on(redis.url());
    sandbox.chain("/slow/500").json("run w --id x --detach", 0);
    let frozen = sandbox.worker("--lease 1s");
    until(|| !sandbox.paths().is_empty());
    frozen.signal(Signal::STOP);
    let other = sandbox.worker("--lease 1s");
    sandbox.await_successes(1);
    let (log, calls) = (sandbox.logged("x"), sandbox.paths());
    other.kill();

    frozen.signal(Signal::CONT);
    until(|| sandbox.server_log().contains("is being run by another"));
    assert_eq!((sandbox.logged("x"), sandbox.paths(), sandbox.repeats(3)), (log, calls, 1));
    sandbox.json("run w --id later --detach", 0);
    sandbox.await_successes(2);
}

fn a_step_five_leases_long_runs_once(sandbox: Sandbox) {
    let _workers = [sandbox.worker("--lease 2s"), sandbox.worker("--lease 2s")];
    sandbox.workflow("w", &["input >> PIPE >> a"], json!({"a": "/slow/10000"})).json("run w.yaml --detach", 0);
    sandbox.await_successes(1);
    assert_eq!(sandbox.repeats(1), 0);
}

#[test]
fn on_sqlite_a_step_five_leases_long_runs_once() {
    a_step_five_leases_long_runs_once(Sandbox::new());
}

#[test]
#[ignore = "needs redis-server: run scripts/test"]
fn on_redis_a_step_five_leases_long_runs_once() {
    let redis = Server::start();
    a_step_five_leases_long_runs_once(Sandbox::on(redis.url()));
}

#[test]
#[ignore = "needs redis-server: run scripts/test"]
fn redis_killed_and_restarted_in_mid_run_loses_nothing_and_repeats_nothing() {
    let mut redis = Server::start_with_aof();
    let sandbox = Sandbox::on(redis.url());
    sandbox.chain("/slow/50").detach(60);
    let _worker = sandbox.worker("--concurrency 8");
    until(|| sandbox.paths().len() >= 40);
    redis.kill();
    assert_eq!(sandbox.json("run w", 1)["error_code"], "dependency_unavailable");
    redis.restart();
    sandbox.await_successes(60);
    assert_eq!(sandbox.repeats(180), 0);
}

#[test]
#[ignore = "needs redis-server: run scripts/test"]
fn a_worker_does_not_take_its_own_execution_from_itself_after_an_outage_longer_than_its_lease() {
    let mut redis = Server::start_with_aof();
    let sandbox = Sandbox::on(redis.url());
    sandbox.workflow("w", &["input >> PIPE >> a"], json!({"a": "/slow/7000"})).json("run w.yaml --detach", 0);
    let _worker = sandbox.worker("--lease 1s");
    until(|| !sandbox.paths().is_empty());
    redis.kill();
    std::thread::sleep(std::time::Duration::from_secs(2));
    redis.restart();
    sandbox.await_successes(1);
    assert_eq!(sandbox.repeats(1), 0);
}

#[test]
#[ignore = "needs redis-server: run scripts/test"]
fn a_reply_lost_after_a_commit_records_nothing_twice() {
    let redis = Server::start();
    let proxy = Proxy::start(redis.port());
    let sandbox = Sandbox::on(proxy.url());
    proxy.lose_replies("\"finished\"", 3);
    let reply = sandbox.chain("").json("run w --id x", 0);
    assert!(reply["hints"].to_string().contains("appendonly"), "{reply}");
    assert_eq!((proxy.lost(), sandbox.repeats(3)), (3, 0));
    assert_eq!(sandbox.logged("x"), ["a Started", "a Done", "b Started", "b Done", "c Started", "c Done"]);
}

#[test]
#[ignore = "needs redis-server: run scripts/test"]
fn a_claim_whose_reply_is_lost_does_not_wait_for_its_lease() {
    let redis = Server::start();
    let proxy = Proxy::start(redis.port());
    let sandbox = Sandbox::on(proxy.url());
    sandbox.workflow("unheard", &["input >> PIPE >> a"], json!({"a": "/a"})).json("run unheard.yaml --detach", 0);
    proxy.lose_replies("unheard", 2);
    let _worker = sandbox.worker("--lease 1h");
    sandbox.await_successes(1);
    assert_eq!((proxy.lost(), sandbox.repeats(1)), (2, 0));
}

#[test]
fn an_unreachable_redis_refuses_the_run_and_its_password_is_never_shown() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let sandbox = Sandbox::new();
    for command in ["run w.yaml", "--json run w.yaml", "worker"] {
        let ran = sandbox.chain("").run(&format!("{command} --store redis://me:hunter2@{closed}"));
        let said = ran.stdout + &ran.stderr;
        assert!(ran.status == 1 && said.contains(&closed.to_string()) && !said.contains("hunter2"), "{said}");
    }
    assert_eq!(sandbox.paths(), [""; 0]);
}

#[test]
fn sigterm_lets_the_call_in_flight_finish_and_hands_the_rest_over() {
    let sandbox = Sandbox::new();
    let stranded = sandbox.chain("/slow/1000").json("run w --id x --detach", 0);
    assert!(stranded["hints"].to_string().contains("arcrun worker"), "{stranded}");
    let first = sandbox.worker("--lease 1h");
    until(|| !sandbox.paths().is_empty());
    assert!(!sandbox.json("status x", 0)["hints"].to_string().contains("arcrun worker"));
    first.signal(Signal::TERM);
    assert_eq!((first.finish().status, &sandbox.status("x")["status"]), (0, &json!("running")));
    let _second = sandbox.worker("");
    sandbox.await_successes(1);
    assert_eq!(sandbox.repeats(3), 0);
}

#[test]
fn eight_processes_start_on_one_new_file() {
    let sandbox = Sandbox::new();
    sandbox.workflow("w", &["input >> PIPE >> a"], json!({"a": "/{{execution.id}}"}));
    for process in [(); 8].map(|()| sandbox.start("--json run w.yaml")) {
        process.finish().reply(0);
    }
    assert_eq!(sandbox.repeats(8), 0);
}

/// The workflows are dated back to 2024, so that both schedulers meet the same ticks at once.
fn two_schedulers_fire_a_skipped_and_a_repeated_time_once(sandbox: Sandbox) {
    for (name, expression) in [("spring", "30 2 10 3 *"), ("autumn", "30 1 3 11 *")] {
        let tick = json!({"component": "cron", "cron_expr": expression, "timezone": "America/New_York", "catch_up": "all", "overlap": "allow"});
        let pushed = sandbox
            .workflow(name, &["tick >> PIPE >> a"], json!({"tick": tick, "a": "/{{execution.id}}"}))
            .json(&format!("push {name}.yaml"), 0);
        assert!(pushed["hints"].to_string().contains("no worker is alive"), "{pushed}");
    }
    sandbox.with_library(async |_, blocks| {
        for mut version in blocks.blocks("default", &BlockQuery::new("arcrun-workflow-version", 10)).await.unwrap() {
            version.created_at = 1_704_067_200_000;
            blocks.put_block("default", version).await.unwrap();
        }
    });
    let _workers = [sandbox.worker(""), sandbox.worker("")];
    let of_2024 = |names: Vec<String>| names.into_iter().filter(|name| name.contains("-2024")).collect::<Vec<_>>();
    until(|| of_2024(sandbox.paths()).len() >= 2 && sandbox.server_log().matches("is ready").count() == 2);
    until(|| sandbox.json("executions --status running", 0)["data"]["executions"] == json!([]));
    let ids =
        |rows: Value| rows.as_array().unwrap().iter().map(|row| row["execution_id"].as_str().unwrap().into()).collect();
    let fired = BTreeSet::from_iter(of_2024(ids(sandbox.json("executions", 0)["data"]["executions"].take())));
    assert_eq!(Vec::from_iter(fired), ["autumn-20241103T0530Z", "spring-20240310T0700Z"]);
    assert_eq!(of_2024(sandbox.paths()).len(), 2);
}

#[test]
fn on_sqlite_two_schedulers_fire_a_skipped_and_a_repeated_time_once() {
    two_schedulers_fire_a_skipped_and_a_repeated_time_once(Sandbox::new());
}

#[test]
#[ignore = "needs redis-server: run scripts/test"]
fn on_redis_two_schedulers_fire_a_skipped_and_a_repeated_time_once() {
    let redis = Server::start();
    two_schedulers_fire_a_skipped_and_a_repeated_time_once(Sandbox::on(redis.url()));
}
