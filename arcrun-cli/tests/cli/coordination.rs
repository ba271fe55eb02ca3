//! Events, limits, undos and hooks across real processes.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arcrun_core::{Event, Run, Workflow};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};

use crate::postgres_server::Postgres;
use crate::redis_server::Server;
use crate::support::*;

const ORDERS: usize = 200;
const CUSTOMERS: usize = 20;
const PAYMENTS_A_SECOND: usize = 20;

/// The stock and payment APIs of `order-saga`. They decline every fifth order, and know a repeat by its key.
#[derive(Default)]
struct Shop {
    keys: HashSet<String>,
    /// By order.
    effects: BTreeMap<usize, Vec<String>>,
    payments: Vec<Instant>,
}

impl Shop {
    fn serve(&mut self, method: &Method, path: &str, key: &str, body: &Value) -> StatusCode {
        let order: usize = path.strip_prefix("/holds/").or(body["order"].as_str()).unwrap().parse().unwrap();
        self.payments.extend((method == Method::POST).then(Instant::now));
        if path == "/charges" && order.is_multiple_of(5) {
            return StatusCode::PAYMENT_REQUIRED;
        }
        if self.keys.insert(key.into()) {
            self.effects.entry(order).or_default().push(format!("{method} {}", path.split('/').nth(1).unwrap()));
        }
        StatusCode::OK
    }
}

/// Every seventh parcel never ships.
fn orders_keep_their_limits_and_are_undone_while_workers_are_killed(sandbox: Sandbox) {
    let shop = Arc::new(Mutex::new(Shop::default()));
    let served = shop.clone();
    let base = sandbox.serve_too(axum::Router::new().fallback(
        async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            let key = headers["idempotency-key"].to_str().unwrap();
            served.lock().unwrap().serve(&method, uri.path(), key, &body.parse().unwrap_or_default())
        },
    ));
    let example = std::fs::read_to_string(project().join("examples/order-saga/workflow.yaml")).unwrap();
    let quick = example.replace("10/s", &format!("{PAYMENTS_A_SECOND}/s")).replace("timeout: 3d", "timeout: 300ms");
    sandbox.write("w.yaml", &quick.replace("timeout: 7d", "on_failure: alert"));
    sandbox
        .workflow("alert", &["input >> PIPE >> tell"], json!({"tell": "/{{input.execution_id}}"}))
        .json("push alert.yaml w.yaml", 0);
    sandbox.with_library(async |engine, _| {
        for order in 0..ORDERS {
            let input = json!({"id": order.to_string(), "customer": (order % CUSTOMERS).to_string(), "lines": [], "cents": 1, "shop": base});
            engine.run(Run::new(Workflow::named("order-saga")).id(order.to_string()).input(input).detached(true)).await.unwrap();
            if !order.is_multiple_of(7) {
                engine.send_event(Event::new(format!("shipped-{order}"))).await.unwrap();
            }
        }
    });

    let (start, mut random) = (|| sandbox.worker("--lease 3s --concurrency 8"), fastrand::Rng::with_seed(17));
    let mut workers = [start(), start(), start()];
    // Fewer than would put a step in doubt.
    for kill in 0..4 {
        let payments = 45 * kill + random.usize(10..45);
        until(|| shop.lock().unwrap().payments.len() >= payments);
        workers[random.usize(..3)] = start();
    }
    until(|| {
        std::thread::sleep(Duration::from_millis(300));
        let rows = sandbox.json("executions", 0)["data"]["executions"].take();
        rows.as_array().unwrap().iter().all(|row| row["status"] == "succeeded" || row["status"] == "failed")
    });

    let shop = shop.lock().unwrap();
    for order in 0..ORDERS {
        let expected = match (order % 5, order % 7) {
            (0, _) => &["PUT holds", "DELETE holds"][..],
            (_, 0) => &["PUT holds", "POST charges", "POST refunds", "DELETE holds"],
            _ => &["PUT holds", "POST charges"],
        };
        // A declined charge that a kill cut off has an unknown outcome, and is refunded to be safe.
        let effects = shop.effects[&order].iter().filter(|effect| order % 5 != 0 || *effect != "POST refunds");
        assert_eq!(Vec::from_iter(effects), expected, "order {order}");
    }
    let failed = (0..ORDERS).filter(|order| order % 5 == 0 || order % 7 == 0).map(|order| format!("/{order}"));
    let hooks: HashSet<_> = sandbox.requests().into_iter().collect();
    assert_eq!(hooks.iter().map(|(path, _)| path.clone()).collect::<HashSet<_>>(), failed.collect());
    assert_eq!(
        hooks.len(),
        hooks.iter().map(|(path, _)| path).collect::<HashSet<_>>().len(),
        "a hook ran under two keys"
    );
    assert_eq!(sandbox.json("limits", 0)["data"]["limits"], json!([]));

    // By the stored times, since a busy machine can hold a request up on its way.
    sandbox.with_library(async |engine, _| {
        let (mut starts, mut spans) = (Vec::new(), Vec::new());
        for order in 0..ORDERS {
            let log = engine.logs(&order.to_string(), Default::default()).await.unwrap().rows;
            spans.push((order % CUSTOMERS, log[0].create_time.clone(), log.last().unwrap().create_time.clone()));
            let payments = log.iter().filter(|row| ["charge Started", "refund Started"].contains(&&*row.message));
            starts
                .extend(payments.map(|row| arcrun_core::internal::instant(&row.create_time).unwrap().as_millisecond()));
        }
        spans.sort();
        assert_eq!(
            spans.windows(2).find(|pair| pair[0].0 == pair[1].0 && pair[0].2 > pair[1].1),
            None,
            "two orders overlap"
        );
        starts.sort_unstable();
        let shortest =
            starts.windows(PAYMENTS_A_SECOND + 1).map(|starts| starts[PAYMENTS_A_SECOND] - starts[0]).min().unwrap();
        assert!(shortest >= 1_000, "{} payments started within {shortest} ms", PAYMENTS_A_SECOND + 1);
    });
}

#[test]
fn on_sqlite_orders_keep_their_limits_and_are_undone_while_workers_are_killed() {
    orders_keep_their_limits_and_are_undone_while_workers_are_killed(Sandbox::new());
}

#[test]
#[ignore = "needs redis-server: run scripts/test"]
fn on_redis_orders_keep_their_limits_and_are_undone_while_workers_are_killed() {
    let redis = Server::start();
    orders_keep_their_limits_and_are_undone_while_workers_are_killed(Sandbox::on(redis.url()));
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn on_postgres_orders_keep_their_limits_and_are_undone_while_workers_are_killed() {
    let postgres = Postgres::start();
    orders_keep_their_limits_and_are_undone_while_workers_are_killed(Sandbox::on(postgres.url.clone()));
}

#[test]
fn a_killed_holder_frees_the_place_of_its_step_and_a_killed_waiter_is_passed_over() {
    let sandbox = Sandbox::new();
    let node = json!({"component": "http_request", "url": "$BASE/{{execution.id}}", "policy": {"limit": {"key": "api", "concurrency": 1}}});
    sandbox.workflow("w", &["input >> PIPE >> a"], json!({"a": node}));
    let holder = sandbox.start("run w.yaml --id hang");
    until(|| !sandbox.paths().is_empty());
    let start_waiter = |id: &str, count: u64| {
        let waiter = sandbox.start(&format!("--json run w.yaml --id {id}"));
        until(|| sandbox.json("limits", 0)["data"]["limits"][0]["waiting"] == count);
        waiter
    };
    let (first, second) = (start_waiter("first", 1), start_waiter("second", 2));
    until(|| sandbox.status("second")["waiting_for"] == json!([{"key": "api", "path": "a"}]));
    first.kill();
    holder.kill();
    second.finish().reply(0);
    assert_eq!(sandbox.paths(), ["/hang", "/second"]);
}

#[test]
fn a_server_takes_events_lists_limits_and_keeps_each_key_to_its_scope() {
    let sandbox = Sandbox::new();
    let [full, agent, trigger] = ["full", "agent", "trigger"].map(|scope| sandbox.key(&format!("--scope {scope}")));
    let served = sandbox.serve("");
    let workflow = json!({"name": "w", "limit": {"concurrency": 1}, "output": "{{wait.data}}",
        "flow": ["input >> ON_UNDO >> back", "input >> ON_SUCCESS >> wait"],
        "config": {"wait": {"component": "wait_event", "name": "貨 a/b"}, "back": {"component": "set", "values": {}}}});
    served.push(&full, workflow);
    let run = |id: &str| served.expect(200, &full, "POST /execute", json!({"name": "w", "execution_id": id}));
    let (route, hints) = ("POST /events/%E8%B2%A8%20a%2Fb", run("x")["hints"].to_string());
    assert!(hints.contains(route), "{hints}");
    let held = json!([{"key": "w", "counts": "executions", "held": 1, "holders": ["x"], "waiting": 0}]);
    assert_eq!(served.expect(200, &agent, "GET /limits", Value::Null)["data"]["limits"], held);

    served.expect(403, &trigger, route, json!(1));
    let send = || served.expect(200, &agent, &format!("{route}?id=1"), json!({"n": 1}))["data"]["is_new"].take();
    assert_eq!([send(), send()], [true, false]);
    until(|| sandbox.status("x")["output"] == json!({"n": 1}));

    let skipping = json!({"name": "s", "limit": {"key": "w", "concurrency": 1, "when_full": "skip"}, "flow": ["input >> PIPE >> done"]});
    served.push(&full, skipping);
    run("y");
    assert!(
        served.expect(429, &trigger, "POST /webhooks/named/s/trigger", json!({}))["error"]
            .as_str()
            .unwrap()
            .contains("limit_full")
    );
    served.expect(400, &agent, &format!("{route}?idd=1"), json!(1));
    served.expect(403, &agent, "POST /executions/y/cancel", json!({"no_undo": true}));
    assert_eq!(served.expect(200, &agent, "POST /executions/y/cancel", json!({}))["data"]["undone"], json!(["input"]));
    run("z");
    let cancelled = served.expect(200, &full, "POST /executions/z/cancel", json!({"no_undo": true}))["data"].take();
    assert_eq!((&cancelled["status"], &cancelled["undone"]), (&json!("cancelled"), &Value::Null));
}

#[test]
fn the_config_file_names_a_hook_for_every_workflow_and_the_command_waits_for_it() {
    let sandbox = Sandbox::new();
    sandbox.workflow(
        "alert",
        &["input >> PIPE >> a", "a >> PIPE >> b"],
        json!({"a": "/slow/200/{{input.workflow}}", "b": "/status/400"}),
    );
    sandbox
        .workflow("w", &["input >> PIPE >> a"], json!({"a": "/status/402"}))
        .write("config.yaml", "on_failure: alert");
    sandbox.json("push alert.yaml", 0);
    let hook = sandbox.json("run w.yaml --config config.yaml", 1)["detail"]["hook_id"].take();
    assert_eq!(sandbox.status(hook.as_str().unwrap())["status"], "failed");
    assert_eq!(sandbox.paths(), ["/status/402", "/slow/200/w", "/status/400"]);
}
