//! `sql`, on real SQLite files and a real PostgreSQL.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::postgres_server::Postgres;
use crate::support::*;

const SQLITE: &str = "sqlite://data/shop.db";

fn node(url: &str, query: &str, mut rest: Value) -> Value {
    (rest["component"], rest["url"], rest["query"]) = ("sql".into(), url.into(), query.into());
    rest
}

fn query(sandbox: &Sandbox, url: &str, query: &str, rest: Value) -> Result<Value, String> {
    sandbox.step(node(url, query, rest), "", &[])
}

fn rows(sandbox: &Sandbox, url: &str, text: &str) -> Value {
    query(sandbox, url, text, json!({})).unwrap()["rows"].take()
}

fn binds_counts_and_rolls_back(url: &str, bytes_type: &str) {
    let sandbox = Sandbox::new();
    let run = |text: &str, rest| query(&sandbox, url, text, rest);
    std::fs::write(sandbox.path("bytes"), b"\0\xff").unwrap();
    let file = json!({"$file": sandbox.json("file put bytes", 0)["data"]["$file"], "size": 2, "media_type": "application/octet-stream"});
    let made = run(
        &format!(
            "create table t (id bigint primary key, note text, doc json, bytes {bytes_type}); create index n on t (note)"
        ),
        json!({}),
    );
    assert_eq!(made.unwrap(), json!({"rows": [], "count": 0}));
    let insert = "insert into t values (:id, :note, :doc, :bytes) -- :no";
    let given = json!([
        {"id": 1, "note": "'); drop table t; -- :id 茶", "doc": {"a": [1, null]}, "bytes": file},
        {"id": i64::MAX, "note": null, "doc": [], "bytes": null},
    ]);
    assert_eq!(run(insert, json!({"rows": given})).unwrap()["count"], 2);
    assert_eq!(run("select * from t order by id", json!({})).unwrap(), json!({"rows": given, "count": 2}));
    assert_eq!(run(insert, json!({"rows": []})).unwrap()["count"], 0);

    let blanks = json!({"note": null, "doc": null, "bytes": null});
    assert_says(run(insert, json!({"rows": [{"id": 2}, {"id": 1}], "params": blanks})), "for `rows.1`");
    assert_says(run(insert, json!({"rows": [{"id": 2}]})), "`rows.0` has no `note`");
    assert_says(run("delete from t", json!({"rows": "{{input.none}}"})), "`rows` has no value");
    assert_says(run("delete from t; commit; select nothing", json!({})), "ends a transaction");
    assert_says(run("delete from t where id = {{input.id}}", json!({})), "takes no template");
    assert_says(run("delete from t returning id, note as id", json!({})), "two columns called `id`");
    assert_eq!(run("update t set note = :n returning id", json!({"params": {"n": "x"}})).unwrap()["count"], 2);
    run("-- Tidy; nothing more.\nvacuum", json!({})).unwrap();
    assert_says(run("delete from t where id not in (:ids)", json!({"params": {"ids": [1]}})), "`= any(:ids)`");
    let refill = "delete from t; delete from t where note = :n; insert into t (id, note) values (:id, :n); select count(*) as n from t";
    let refilled = run(refill, json!({"rows": [{"id": 3}, {"id": 4}], "params": {"n": "x"}}));
    assert_eq!(refilled.unwrap()["rows"], json!([{"n": 2}]));

    assert_says(
        sandbox.step(node(url, "selec 1", json!({"policy": {"retry": {"attempts": 3}}})), "--id bad", &[]),
        "syntax error",
    );
    assert_eq!(sandbox.json("trace bad", 0)["data"]["steps"][1]["attempts"], 1);
    let endless = "delete from t; with recursive n(i) as (select 1 union all select i from n) select count(*) from n";
    assert_says(run(endless, json!({"policy": {"timeout": "500ms"}})), "timed out");
    assert_eq!(run("delete from t", json!({})).unwrap()["count"], 2);
}

#[test]
fn sqlite_binds_counts_and_rolls_back() {
    binds_counts_and_rolls_back(SQLITE, "blob");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_binds_counts_and_rolls_back() {
    binds_counts_and_rolls_back(&Postgres::start().url, "bytea");
}

#[test]
fn sqlite_reaches_only_its_own_allowed_file() {
    let sandbox = Sandbox::new();
    for barred in
        ["attach 'runs.db' as s", "attach 'runs' || '.db' as s", "vacuum into 'copy.db'", "pragma hard_heap_limit = 1"]
    {
        assert_says(query(&sandbox, SQLITE, barred, json!({})), "not allowed");
    }
    assert_says(query(&sandbox, SQLITE, "pragma foreign_keys = OFF; select 1", json!({})), "cannot be turned off");
    assert_eq!(rows(&sandbox, SQLITE, "pragma foreign_keys = ON; pragma foreign_keys"), json!([{"foreign_keys": 1}]));
    assert_says(query(&sandbox, "sqlite://a.db?mode=ro", "select 1", json!({})), "only the path");
    assert!(!sandbox.path("copy.db").exists());
    assert_says(query(&sandbox, "sqlite://runs.db", "select 1", json!({})), "arcrun's store");
    assert_says(query(&sandbox, "sqlite://../other.db", "select 1", json!({})), "--allow-dir");
    sandbox.set_credential("bound --host example.com", "canary-77e1d0").reply(0);
    assert_says(query(&sandbox, SQLITE, "select :a", json!({"params": {"a": "{{credential.bound}}"}})), "is bound to");
    let long = node(SQLITE, "select :n", json!({"params": "{{input}}"}));
    assert_says(sandbox.step(long, r#"--input '{"n": 12345678901234567890}'"#, &[]), "past SQLite's 64 bits");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_values_come_back_as_they_went() {
    let (sandbox, server) = (Sandbox::new(), Postgres::start());
    rows(&sandbox, &server.url, "create type mood as enum ('glad'); create domain price as numeric(9, 2)");
    assert_says(query(&sandbox, &server.url, "copy (select 1) to stdout", json!({})), "cannot use STDIN or STDOUT");
    let same = |kind, value: Value| (kind, value.clone(), value);
    let mut cases = vec![
        ("price", json!(12.5), json!("12.50")),
        ("timestamptz", json!("2026-05-14T09:30:00.25+08:00"), json!("2026-05-14T01:30:00.25Z")),
        ("timestamp", json!("2026-05-14T09:30:00+08:00"), json!("2026-05-14T01:30:00Z")),
        same("timestamptz", json!("infinity")),
        same("date", json!("2026-05-14")),
        same("interval", json!("1 day 02:00:00")),
        same("uuid", json!("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")),
        same("inet", json!("192.0.2.1")),
        same("bool", json!(false)),
        same("float4", json!(0.1)),
        same("float8", json!("NaN")),
        same("mood", json!("glad")),
        same("jsonb", json!("text")),
        same("jsonb[]", json!([{"a": "\""}, [1]])),
        same("text[]", json!(["a,b", "\"\\", "NULL", null])),
        same("int[]", json!([[1, 2], [3, 4]])),
        same("numeric[]", json!(["1.10"])),
        same("numeric[]", json!([["1.10"], ["NaN"]])),
    ];
    let decimals =
        ["0", "0.000", "-0.00001", "10000", "100000000.5", "123456789012345678901234567890.123456789", "NaN"];
    cases.extend(decimals.map(|text| same("numeric", json!(text))));
    let select =
        Vec::from_iter(cases.iter().enumerate().map(|(at, (kind, ..))| format!(":v{at}::{kind} as v{at}"))).join(", ");
    let [params, expected] = [0, 1].map(|side| {
        Value::from_iter(
            cases.iter().enumerate().map(|(at, case)| (format!("v{at}"), [&case.1, &case.2][side].clone())),
        )
    });
    assert_eq!(
        query(&sandbox, &server.url, &format!("select {select}"), json!({"params": params})).unwrap()["rows"][0],
        expected
    );
    assert_eq!(rows(&sandbox, &server.url, "select '{{1,2},{3,4}}'::int[] as a")[0]["a"], json!([[1, 2], [3, 4]]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_is_reached_by_the_rules_and_its_passing_faults_are_retried() {
    let (sandbox, server) = (Sandbox::new(), Postgres::start());
    let (url, has_tls) = (&server.url, "select ssl from pg_stat_ssl where pid = pg_backend_pid()");
    let secure = node(&format!("{url}?sslmode=verify-full"), has_tls, json!({}));
    assert_eq!(
        sandbox.step(secure.clone(), "", &[("SSL_CERT_FILE", &server.certificate)]).unwrap()["rows"][0]["ssl"],
        true
    );
    assert_says(sandbox.step(secure, "", &[]), "SSL_CERT_FILE");
    let refused = query(&sandbox, &url.replace("word", "wrong"), "select 1", json!({})).unwrap_err();
    assert!(refused.contains("check the user, the password") && !refused.contains("wrong"), "{refused}");

    sandbox.set_credential("near --host 127.0.0.1", url).reply(0);
    sandbox.set_credential("far --host example.com", url).reply(0);
    sandbox.set_credential("ungranted --host [::1]", &url.replace("127.0.0.1", "[::1]")).reply(0);
    let mut agent = Agent::connect(&sandbox, "");
    for (name, says) in [("ungranted", "--allow-net ::1"), ("far", "is bound to"), ("near", r#""n":7"#)] {
        let config = json!({"it": node(&format!("{{{{credential.{name}}}}}"), "select 7 as n", json!({}))});
        let yaml = json!({"name": "w", "flow": ["input >> PIPE >> it"], "config": config}).to_string();
        let reply = agent.call("run_workflow", json!({"yaml": yaml})).to_string();
        assert!(reply.contains(says) && !reply.contains("p%40ss"), "{reply}");
    }

    let prying = node("{{credential.near}}", "select upper(:a)", json!({"params": {"a": "{{credential.near}}"}}));
    let yaml = json!({"name": "w", "flow": ["input >> PIPE >> it"], "config": {"it": prying}}).to_string();
    let reply = agent.call("run_workflow", json!({"yaml": yaml}));
    assert!(reply.to_string().contains("remove it from `params`"), "{reply}");

    rows(&sandbox, url, "create sequence tries; create table t as select 1 as id, 0 as n union select 2, 0");
    let retry = json!({"retry": {"attempts": 5, "delay": "10ms"}, "concurrency": 2});
    let dying = "select pg_terminate_backend(pg_backend_pid()) where nextval('tries') = 1";
    assert_eq!(query(&sandbox, url, dying, json!({"policy": {"retry": retry["retry"]}})).unwrap()["count"], 0);
    let crossing =
        "update t set n = n + 1 where id = :id; select pg_sleep(0.3); update t set n = n + 1 where id <> :id";
    let config = json!({"it": node(url, crossing, json!({"params": {"id": "{{id}}"}, "once": true, "policy": retry}))});
    sandbox.workflow("w", &["input >> FOREACH id >> it"], config).json(r#"run w.yaml --input '{"ids": [1, 2]}'"#, 0);
    assert_eq!(rows(&sandbox, url, "select n from t"), json!([{"n": 2}, {"n": 2}]));

    let read = "select pg_backend_pid() as pid, current_setting('work_mem') as memory";
    let config =
        json!({"a": node(url, &format!("set work_mem = '77MB'; {read}"), json!({})), "b": node(url, read, json!({}))});
    sandbox.workflow("w", &["a >> ON_SUCCESS >> b"], config).json("run w.yaml --id pooled", 0);
    let [a, b] =
        [0, 1].map(|at| sandbox.json("trace pooled", 0)["data"]["steps"][at]["output"]["data"]["rows"][0].take());
    assert!(a["pid"] == b["pid"] && a["memory"] == "77MB" && b["memory"] != "77MB", "{a} {b}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_store_in_the_same_database_is_out_of_reach() {
    let server = Postgres::start();
    let (sandbox, url) = (Sandbox::on(server.url.clone()), &server.url);
    assert_eq!(
        rows(&sandbox, url, "create table executions as select 7 as n; select n from executions"),
        json!([{"n": 7}])
    );
    for text in ["select count(*) from arcrun.executions", "do $$ begin delete from arcrun.records; end $$"] {
        assert_says(query(&sandbox, url, text, json!({})), "uses arcrun's own store");
    }
    assert_ne!(server.sql("select count(*) from arcrun.records"), ["0"]);

    server.sql("create role clerk login password 'word'; grant select on executions to clerk");
    sandbox.set_credential("owner --host 127.0.0.1", url).reply(0);
    let clerk = format!("postgres://clerk:word@{}", url.rsplit_once('@').unwrap().1);
    sandbox.set_credential("clerk --host 127.0.0.1", &clerk).reply(0);
    let mut agent = Agent::connect(&sandbox, "");
    for (name, says) in [("owner", "which an agent must not"), ("clerk", r#""n":7"#)] {
        let config = json!({"it": node(&format!("{{{{credential.{name}}}}}"), "select n from executions", json!({}))});
        let yaml = json!({"name": "w", "flow": ["input >> PIPE >> it"], "config": config}).to_string();
        let reply = agent.call("run_workflow", json!({"yaml": yaml})).to_string();
        assert!(reply.contains(says), "{reply}");
    }
}

fn a_thousand_inserts_survive_twenty_kills(url: &str) {
    let sandbox = Sandbox::new();
    rows(&sandbox, url, "create table t (n int)");
    let insert = node(
        url,
        "insert into t values (:n) returning n",
        json!({"params": {"n": "{{n}}"}, "once": true, "policy": {"concurrency": 8}}),
    );
    sandbox.workflow("inserts", &["input >> FOREACH n >> it"], json!({"it": insert}));
    sandbox.write("input.json", &json!({"ns": Vec::from_iter(0..1_000)}).to_string());
    let line = "run inserts.yaml --id x --once --input @input.json";
    let store = || rusqlite::Connection::open(&sandbox.store).unwrap();
    let records = || store().query_row("select count(*) from records", [], |row| row.get::<_, i64>(0)).unwrap();
    for _ in 0..20 {
        let (before, running) = (records(), sandbox.start(line));
        until(|| records() > before + 40);
        running.kill();
        assert_eq!(sandbox.status("x")["status"], "running");
    }
    sandbox.json(line, 0);
    assert_eq!(
        rows(&sandbox, url, "select count(*) as rows, count(distinct n) as values_ from t"),
        json!([{"rows": 1_000, "values_": 1_000}])
    );
    let steps = sandbox.json("trace x --limit 2000", 0)["data"]["steps"].take();
    let steps = &steps.as_array().unwrap()[1..];
    assert!(
        steps.len() == 1_000 && steps.iter().all(|step| step["output"]["data"]["rows"][0] == step["input"]["params"])
    );
    assert!(
        steps.iter().any(|step| step["notes"].to_string().contains("arcrun_steps")),
        "no kill came between a write and its record"
    );
}

#[test]
fn sqlite_writes_once_whatever_crashes() {
    a_thousand_inserts_survive_twenty_kills(SQLITE);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_writes_once_whatever_crashes() {
    a_thousand_inserts_survive_twenty_kills(&Postgres::start().url);
}
