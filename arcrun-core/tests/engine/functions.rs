//! Durable functions: what is stored, what runs again, and that an inner step has all that a node has.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use arcrun_core::{
    Contract, Engine, Event, Failure, Flow, Page, PauseKind, Prospect, Question, Resume, Retry, Run, Status,
    StepContext, StepError, Worker, Workflow, durable_fn,
};
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use crate::faulty_store::{Fault, with_fault};
use crate::support::*;

fn engine_with<Call>(world: &World, function: impl Fn(Flow, Value) -> Call + Send + Sync + 'static) -> Engine
where
    Call: Future<Output = Result<Value, Failure>> + Send + 'static,
{
    world.calls.builder().component(durable_fn("f", function)).store(world.store()).build().unwrap()
}

fn run_f(input: Value) -> Run {
    Run::new(Workflow::named("f")).id("x").input(input)
}

async fn probe(cx: &Flow, name: &str, parameters: Value) -> Result<Value, Failure> {
    cx.call(name, "probe", parameters).await
}

async fn order(cx: Flow, lines: Value) -> Result<Value, Failure> {
    let lines: Vec<u32> = serde_json::from_value(lines).unwrap();
    let doubled = cx.for_each("double", lines, async |line, _| Ok(2 * line)).concurrency(2).await?;
    let (when, luck) = (cx.now("when").await?, cx.random("luck").await?);
    probe(&cx, "first", json!({"when": when, "luck": luck})).await?;
    let is_approved: bool = cx.ask("approve", Question::new("Ship it?")).await?;
    cx.sleep("nap", Duration::from_millis(5)).await?;
    let parcel: String = cx.wait_event("shipped", "shipped").await?;
    probe(&cx, "first", json!({})).await?;
    Ok(json!([doubled, is_approved, parcel]))
}

#[tokio::test]
async fn a_function_pauses_with_no_process_and_goes_on_from_its_stored_steps() {
    let world = World::new();
    let engine = || engine_with(&world, order);
    let paused = engine().run(run_f(json!([1, 2, 3]))).await.unwrap();
    assert_eq!((paused.status, pause_paths(&paused)), (Status::Paused, vec!["f/approve"]));
    let again = engine().resume(Resume::new("x").data("yes")).await.unwrap();
    assert!(again.pauses[0].prompt.as_ref().unwrap().contains("expected a boolean"));
    let waiting = engine().resume(Resume::new("x").data(true)).await.unwrap();
    assert_eq!(waiting.pauses[0].kind, PauseKind::Event);
    engine().send_event(Event::new("shipped").data("post")).await.unwrap();
    assert_eq!(engine().resume(Resume::new("x")).await.unwrap().output, json!([[2, 4, 6], true, "post"]));
    assert_eq!(world.calls.paths(), ["f/first", "f/first[1]"]);

    let stock = world.engine();
    assert_fits(
        &json!({"input": 3, "output": {"data": 6}, "component": "closure"}),
        &json!(stock.step("x", "f/double[2]").await.unwrap()),
        "",
    );
    assert!(stock.logs("x", Page::new()).await.unwrap().rows.iter().any(|row| row.path == "f/double[2]"));
    assert_eq!(stock.progress("x").await.unwrap().items.done, 11);
}

#[tokio::test]
async fn a_crash_at_any_commit_repeats_only_the_step_in_flight_and_each_step_is_one_commit() {
    async fn chain(cx: Flow, _: Value) -> Result<Value, Failure> {
        for number in 0..4 {
            probe(&cx, "a", json!({"n": number})).await?;
        }
        Ok(true.into())
    }
    for commit in 0..=6 {
        let world = World::new();
        let crashing =
            with_fault(world.calls.builder().component(durable_fn("f", chain)), world.store(), Fault::DiesAt(commit));
        assert_eq!(crashing.build().unwrap().run(run_f(json!({}))).await.is_ok(), commit == 6, "commit {commit}");
        assert_eq!(engine_with(&world, chain).run(run_f(json!({})).once(true)).await.unwrap().output, true);
        let mut keys = world.calls.key_pattern();
        assert!(keys.len() <= 5);
        keys.dedup();
        assert_eq!(keys.len(), 4);
    }
}

#[tokio::test]
async fn another_input_is_nondeterministic_and_a_retry_runs_only_what_changed_wherever_it_has_moved() {
    let world = World::new();
    let version = |price: u32, is_reordered: bool| {
        engine_with(&world, move |cx, _| async move {
            if is_reordered {
                probe(&cx, "added", json!({})).await?;
                probe(&cx, "b", json!({})).await?;
            }
            probe(&cx, "a", json!({"price": price})).await?;
            if !is_reordered {
                probe(&cx, "b", json!({})).await?;
            }
            cx.ask("go", Question::new("Go?")).await
        })
    };
    version(1, false).run(run_f(json!({}))).await.unwrap();
    let error = version(2, true).resume(Resume::new("x").data(7)).await.unwrap().error.unwrap();
    assert!(
        ["nondeterministic", "`f/a`", r#"{"price":1}"#, r#"{"price":2}"#].iter().all(|part| error.contains(part)),
        "{error}"
    );
    assert_eq!(version(2, true).retry(Retry::new("x")).await.unwrap().output, 7);
    assert_eq!(world.calls.paths(), ["f/a", "f/b", "f/added", "f/a"]);
}

#[tokio::test]
async fn a_failure_is_stored_like_a_result_and_a_step_has_its_own_policy() {
    let (world, tries) = (World::new(), Arc::new(AtomicU32::new(0)));
    let engine = || {
        let tries = tries.clone();
        engine_with(&world, move |cx, _| {
            let tries = tries.clone();
            async move {
                let flaky = move |(), _| {
                    std::future::ready(Err::<(), _>(StepError::new(format!("try {}", tries.fetch_add(1, SeqCst)))))
                };
                let failed = cx
                    .step("flaky", (), flaky)
                    .policy(json!({"retry": {"attempts": 2, "delay": "1ms"}}))
                    .await
                    .unwrap_err();
                let slow = cx
                    .call::<Value>("slow", "probe", json!({"hang": true}))
                    .timeout(Duration::from_millis(20))
                    .await
                    .unwrap_err();
                cx.ask::<bool>("go", Question::new("Go?")).await?;
                Ok(json!([failed.to_string(), slow.error.contains("timed out")]))
            }
        })
    };
    engine().run(run_f(json!({}))).await.unwrap();
    let done = engine().resume(Resume::new("x").data(true)).await.unwrap();
    assert_eq!((done.output, done.failure_count, tries.load(SeqCst)), (json!(["`f/flaky` failed: try 1", true]), 0, 2));
}

#[tokio::test]
async fn the_winner_of_a_race_is_stored_and_the_loser_is_stopped() {
    async fn racing(cx: Flow, _: Value) -> Result<Value, Failure> {
        let late = |cx: Flow| async move { cx.sleep("nap", Duration::from_millis(30)).await.map(|()| "late".into()) };
        let winner: Value = cx.race("reply", |cx| cx.wait_event("event", "reply"), late).await?;
        cx.ask::<bool>("go", Question::new("Go?")).await?;
        probe(&cx, "last", json!({"fail_times": 1})).await.map(|_| winner)
    }
    let world = World::new();
    let engine = || engine_with(&world, racing);
    assert_eq!(pause_paths(&engine().run(run_f(json!({}))).await.unwrap()), ["f/go"]);
    engine().send_event(Event::new("reply").data("early")).await.unwrap();
    let one = engine();
    assert_eq!(one.resume(Resume::new("x").data(true)).await.unwrap().error.unwrap(), "`f/last` failed: boom");
    assert_eq!(one.retry(Retry::new("x")).await.unwrap().output, "late");
}

#[tokio::test]
async fn branches_have_scopes_of_their_own_and_share_a_limit() {
    async fn branches(cx: Flow, _: Value) -> Result<Value, Failure> {
        let branch = async |cx: Flow| {
            let limit = json!({"limit": {"key": "{{one}}", "concurrency": 1}});
            cx.call::<Value>("a", "probe", json!({"sleep_ms": 5})).policy(limit).await?;
            cx.ask::<Value>("go", Question::new("Go?")).await
        };
        Ok(try_join_all([cx.scope("line"), cx.scope("line")].map(branch)).await?.into())
    }
    let world = World::new();
    let engine = || engine_with(&world, branches);
    let paused = engine().run(run_f(json!({}))).await.unwrap();
    assert_eq!(pause_paths(&paused), ["f/line/go", "f/line[1]/go"]);
    let page = engine().pauses("x", Page::new().limit(1)).await.unwrap();
    assert_eq!(
        engine().pauses("x", Page::new().cursor(page.next_cursor.unwrap())).await.unwrap().rows[0].path,
        "f/line[1]/go"
    );
    engine().resume(answer(&paused, "f/line[1]/go").data(2)).await.unwrap();
    assert_eq!(engine().resume(answer(&paused, "f/line/go").data(1)).await.unwrap().output, json!([1, 2]));
}

#[tokio::test]
async fn inner_steps_are_undone_after_their_function_has_returned_and_a_retry_runs_them_again() {
    async fn booking(cx: Flow, item: Value) -> Result<Value, Failure> {
        probe(&cx, "look", json!({"item": item})).await?;
        cx.call("book", "probe", json!({"item": item})).undo("probe").await
    }
    let world = World::new();
    let engine = engine_with(&world, booking);
    let text = workflow(
        &["input >> FOREACH item >> each", "input >> ON_SUCCESS >> last"],
        json!({"each": {"component": "f"}, "last": {"fail_times": 1}}),
    );
    assert_eq!(engine.run(run(&text).input(items(2))).await.unwrap().undone, ["each[1]/book", "each[0]/book"]);
    assert_eq!(world.calls.all()[5].parameters, json!({"input": {"item": 1}, "output": {"item": 1}}));
    engine.retry(Retry::new("x")).await.unwrap().check().unwrap();
    assert_eq!(
        world.calls.paths()[5..],
        ["each[1]/book/undo", "each[0]/book/undo", "each[0]/book", "each[1]/book", "last"]
    );
    assert_eq!(world.calls.key_pattern(), Vec::from_iter(0..10));
}

#[tokio::test]
async fn a_function_calls_a_child_and_another_function() {
    let world = World::new();
    let outer = durable_fn("outer", async |cx: Flow, (): ()| {
        let inner: Value = cx.call("inner", "f", 5).await?;
        cx.call::<Value>("child", "trigger_workflow", json!({"workflow_name": "w", "input": {"n": inner}})).await
    });
    let inner = durable_fn("f", async |cx: Flow, number: u32| {
        cx.ask::<u32>("add", Question::new("Add?")).await.map(|more| number + more)
    });
    let engine = world.calls.builder().component(outer).component(inner).store(world.store()).build().unwrap();
    engine.push(&one_probe(json!({"n": "{{input.n}}"}))).await.unwrap();
    assert_eq!(
        pause_paths(&engine.run(Run::new(Workflow::named("outer")).id("x").input(())).await.unwrap()),
        ["outer/inner/add"]
    );
    assert_eq!(engine.resume(Resume::new("x").data(2)).await.unwrap().output["data"], json!({"n": 7}));
    assert_eq!(engine.step("x", "outer/child/a").await.unwrap().input, json!({"n": 7}));
}

#[tokio::test]
async fn a_mistake_in_a_function_fails_it_and_says_what_to_do() {
    async fn mistaken(cx: Flow, mistake: Value) -> Result<Value, Failure> {
        match mistake.as_str().unwrap() {
            "name" => probe(&cx, "a/b", json!({})).await,
            "component" => cx.call("a", "prob", ()).await,
            "policy" => cx.call("a", "probe", ()).policy(json!({"retries": 3})).await,
            "type" => cx.call::<u8>("a", "probe", json!({})).await.map(Into::into),
            "undo" => probe(&cx, "undo", json!({})).await,
            "depth" => cx.call("again", "f", mistake).await,
            _ => panic!("oops"),
        }
    }
    let world = World::new();
    for (mistake, words) in [
        ("name", "only letters"),
        ("component", "`probe`"),
        ("policy", "`retry`"),
        ("type", "does not fit"),
        ("undo", "not the name `undo`"),
        ("depth", "nest deeper"),
        ("panic", "oops"),
    ] {
        let error = engine_with(&world, mistaken).run(run_f(mistake.into())).await.unwrap().error.unwrap();
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn a_test_mocks_inner_steps_and_a_preview_stops_at_the_first_that_it_does_not_run() {
    let world = World::new();
    let engine = engine_with(&world, order);
    let tests = json!([
        {"name": "inner", "input": [1, 2], "mocks": {"f/double": {"data": 9}, "f/double[1]": {"data": 8}, "f/first": {"data": 0}},
            "answers": {"f/approve": {"data": true}, "f/shipped": {"data": "air", "after": "2d"}},
            "expect": {"output": [[9, 8], true, "air"], "elapsed": "2d5ms"}},
        {"name": "whole", "mocks": {"f": {"data": 1}}, "expect": {"output": 1}},
        {"name": "unmocked", "input": [1]},
    ]);
    let results = engine.test(Workflow::named("f"), &tests.to_string()).await.unwrap();
    assert_fits(&json!([{"problems": []}, {"problems": []}, {"problems": ["~add `f/double: "]}]), &json!(results), "");
    let preview = engine.preview(run_f(json!([1]))).await.unwrap();
    let steps: Vec<_> = preview.steps.iter().map(|step| (&*step.path, step.status)).collect();
    assert_eq!(steps[1..], [("f", Prospect::WouldRun), ("f/double[0]", Prospect::WouldRun)]);
    assert!(world.calls.all().is_empty());
}

#[tokio::test]
async fn an_engine_without_the_function_checks_starts_answers_retries_and_cancels_it_through_a_worker() {
    async fn asking(cx: Flow, _: Value) -> Result<Value, Failure> {
        cx.call::<Value>("hold", "probe", json!({})).undo("probe").await?;
        cx.ask("go", Question::new("Go?")).await
    }
    let world = World::new();
    let contract = Contract::from("f").with_input_schema(json!({"type": "object", "required": ["id"]}));
    let own = world.calls.builder().component(durable_fn(contract, asking)).store(world.store()).build().unwrap();
    let stock =
        arcrun_components::builder(arcrun_components::Settings::restricted()).store(world.store()).build().unwrap();
    assert!(stock.run(run_f(json!({"id": 1}))).await.is_err());
    let server = own.start_worker(Worker::new()).await.unwrap();
    assert!(
        stock.compile(one_probe(json!({"component": "f", "other": 1}))).await.unwrap_err().message().contains("`id`")
    );

    assert_eq!(pause_paths(&stock.run(run_f(json!({"id": 1}))).await.unwrap()), ["f/go"]);
    assert_eq!(stock.cancel("x").await.unwrap().undone, ["f/hold"]);
    until(async || stock.retry(Retry::new("x")).await.is_ok()).await;
    assert_eq!(stock.resume(Resume::new("x").data(3)).await.unwrap().output, 3);
    server.shutdown().await;
    assert_eq!(stock.run(run_f(json!({"id": 2}))).await.unwrap().status, Status::Running);
}

#[tokio::test]
async fn a_branch_keeps_its_results_when_the_list_changes() {
    for is_keyed in [false, true] {
        let world = World::new();
        let version = |payees: &'static [&str]| {
            engine_with(&world, move |cx, _| async move {
                for payee in payees {
                    let line = cx.scope(if is_keyed { payee } else { "line" });
                    let reference = if is_keyed { line.random("reference").await? } else { 0 };
                    probe(&line, "pay", json!({"to": payee, "reference": reference})).await?;
                }
                probe(&cx, "last", json!({"fail_times": payees.len() - 2})).await
            })
        };
        version(&["ada@example.com", "a.da@example.com", "cy"]).run(run_f(json!({}))).await.unwrap();
        version(&["a.da@example.com", "cy"]).retry(Retry::new("x")).await.unwrap().check().unwrap();
        assert_eq!(world.calls.paths()[3..], ["f/last", "f/last"]);
    }
}

#[tokio::test]
async fn a_step_in_flight_at_a_crash_keeps_its_key_while_new_code_pauses_before_it() {
    let (world, keys) = (World::new(), Arc::new(std::sync::Mutex::new(Vec::new())));
    let version = |asks: bool| {
        let keys = keys.clone();
        durable_fn("f", move |cx: Flow, _: Value| {
            let keys = keys.clone();
            async move {
                if asks {
                    cx.ask::<bool>("go", Question::new("Go?")).await?;
                }
                let note = move |(), step: StepContext| {
                    keys.lock().unwrap().push(step.idempotency_key().to_string());
                    std::future::ready(Ok(7))
                };
                cx.step("a", (), note).await
            }
        })
    };
    let crashing = with_fault(Engine::builder().component(version(false)), world.store(), Fault::DiesAt(1));
    crashing.build().unwrap().run(run_f(json!({}))).await.unwrap_err();
    let engine = || Engine::builder().component(version(true)).store(world.store()).build().unwrap();
    assert_eq!(engine().resume(Resume::new("x")).await.unwrap().status, Status::Paused);
    assert_eq!(engine().resume(Resume::new("x").data(true)).await.unwrap().output, 7);
    let keys = keys.lock().unwrap();
    assert_eq!((keys.len(), &keys[0]), (2, &keys[1]));
}

#[tokio::test]
async fn a_step_may_come_from_another_task_and_its_failure_tells_an_unknown_outcome() {
    let world = World::new();
    let engine = engine_with(&world, async |cx, _| {
        let slow = cx.call::<Value>("slow", "probe", json!({"hang": true})).timeout(Duration::from_millis(10));
        let slow = tokio::spawn(slow.into_future()).await.unwrap().unwrap_err();
        let refused = probe(&cx, "refused", json!({"fail_times": 1})).await.unwrap_err();
        Ok(json!([slow.is_outcome_unknown(), refused.is_outcome_unknown()]))
    });
    assert_eq!(engine.run(run_f(json!({}))).await.unwrap().output, json!([true, false]));
}

#[test]
fn the_example_is_killed_fixed_and_retried_and_pays_nobody_twice() {
    let program = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples/payouts");
    assert!(program.with_extension(std::env::consts::EXE_EXTENSION).exists(), "run `cargo build --examples` first");
    let folder = tempfile::tempdir().unwrap();
    let payouts = || {
        let mut command = Command::new(&program);
        command.env("TMPDIR", folder.path()).env("TMP", folder.path());
        command
    };
    let mut killed = payouts().stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(killed.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut paid: Vec<_> = lines.by_ref().take(2).collect();
    killed.kill().unwrap();
    killed.wait().unwrap();
    paid.extend(lines);

    let resumed = payouts().output().unwrap();
    assert!(String::from_utf8(resumed.stderr).unwrap().contains("`payouts/pay[2]` failed"));
    let resumed = String::from_utf8(resumed.stdout).unwrap();
    assert!(!resumed.contains("Ada"), "{resumed}");
    // The call in flight may come again, but under the same key.
    paid.extend(resumed.lines().map(Into::into));
    paid.dedup();
    assert_eq!(Vec::from_iter(paid.iter().map(|line| line.split(' ').nth(1).unwrap())), ["Ada", "Ben", "Di", "Ed"]);

    let fixed = String::from_utf8(payouts().arg("fixed").output().unwrap().stdout).unwrap();
    let (first, rest) = fixed.split_once('\n').unwrap();
    assert!(first.starts_with("paid Cy 1250 cents"), "{fixed}");
    assert_eq!(rest, "booked 10550 cents\n10550 cents in all\n");
}

#[tokio::test]
async fn a_call_with_a_misspelt_parameter_is_refused() {
    let call =
        async |cx: Flow, _| cx.call("up", "string_ops", json!({"operation": "upper", "input": "a", "arsg": {}})).await;
    let error = engine_with(&World::new(), call).run(run_f(json!({}))).await.unwrap().error.unwrap();
    assert!(error.contains("`string_ops` has no parameter `arsg`; write `args`"), "{error}");
}
