//! Previews, and tests of workflows.

use arcrun_core::{ExecutionFilter, Page};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_preview_runs_what_is_pure_and_shows_the_rest_as_far_as_it_is_known() {
    let world = World::new();
    let flow = [
        "upper >> PIPE >> wait",
        "wait >> PIPE >> send",
        "upper >> ON_FAIL >> never",
        "send >> IF(ok) >> ask",
        "send >> FOREACH row >> keep",
    ];
    let config = json!({
        "upper": {"component": "string_ops", "operation": "upper", "input": "{{input}}"},
        "wait": {"component": "wait", "duration": "3d"},
        "send": {"to": "{{upper.result}} {{credential.token}}"},
        "never": {},
        "ask": {"component": "user_fill_up"},
        "keep": {"component": "set", "values": {"id": "{{upper.result}}-{{row.id}}"}},
    });
    let engine = world.engine();
    let expected = json!([
        {"path": "upper", "status": "succeeded"},
        {"path": "never", "status": "skipped"},
        {"path": "wait", "status": "succeeded"},
        {"path": "send", "status": "would_run", "input": {"to": "ADA {{credential.token}}"}},
        {"path": "ask", "status": "would_run"},
        {"path": "keep[0]", "status": "would_run", "input": {"values": {"id": "ADA-{{row.id}}"}}},
    ]);
    assert_fits(&expected, &json!(engine.preview(run(&workflow(&flow, config)).input("ada")).await.unwrap().steps), "");
    assert!(
        world.calls.all().is_empty()
            && engine.executions(ExecutionFilter::new(), Page::new()).await.unwrap().rows.is_empty()
    );
}

const APPROVAL: &str = r#"
name: approval
flow: [fetch >> ON_SUCCESS >> cool, cool >> PIPE >> ask, ask >> IF(approve) >> send, ask >> ON_FAIL >> late]
config:
  fetch: {component: probe, policy: {timeout: 1m, retry: {attempts: 2, delay: 1h, max_delay: 1h}}}
  cool: {component: wait, duration: 3d}
  ask: {component: user_fill_up, expires_in: 1d, schema: {required: [approve]}}
  send: {component: probe, text: "{{fetch.text}} on {{date.today}}"}
  late: {component: date_ops, operation: now}
"#;

async fn problems(tests: &str) -> Vec<Vec<String>> {
    let calls = Calls::default();
    let results = calls.builder().build().unwrap().test(APPROVAL, tests).await.unwrap();
    assert!(calls.all().is_empty() && results.iter().all(|result| result.passed == result.problems.is_empty()));
    results.into_iter().map(|result| result.problems).collect()
}

#[tokio::test]
async fn days_of_waiting_take_no_time() {
    let tests = r#"
tests:
  - name: a slow first attempt, then an answer in time
    now: 2026-01-01T00:00:00Z
    mocks: {fetch: [{data: {}, after: 2m}, {data: {text: Hi}}], send: {data: sent}}
    answers: {ask: {data: {approve: true}, after: 23h}}
    expect: {output: {data: sent}, elapsed: 4d1m, steps: {fetch: {attempts: 2}, send: {input: {text: Hi on 2026-01-01}}}}
  - name: an answer too late
    now: 2026-01-01T00:00:00Z
    mocks: {fetch: {data: {}}}
    answers: {ask: {data: {approve: true}, after: 25h}}
    expect: {output: {data: {result: "2026-01-05T00:00:00Z"}}, steps: {send: {status: skipped}}}
  - name: a callback that fails
    mocks: {fetch: {pending: true}}
    answers: {fetch: {error: gone}}
    expect: {status: failed, failures: [fetch]}
"#;
    assert_eq!(problems(tests).await, [[""; 0]; 3]);
}

#[tokio::test]
async fn a_failing_test_says_how_the_run_differs() {
    let tests = r#"
tests:
  - {name: no mock}
  - {name: a wrong name, mocks: {fetch: {}, sned: {}}}
  - {name: a wrong answer, mocks: {fetch: {}}, answers: {ask: {data: {}}}}
  - {name: a failure, mocks: {fetch: {error: down}}}
  - {name: other values, mocks: {fetch: {}}, expect: {output: {data: {operation: add, x: 1}}, elapsed: 1d}}
"#;
    let expected = json!([
        ["~add `fetch: {data: …}` to `mocks`"],
        ["~no node `sned`; write `send`"],
        ["~\"approve\" is a required property"],
        ["status: expected succeeded, got failed (`fetch` failed: down)"],
        [
            "output.data.operation: expected \"add\", got \"now\"",
            "output.data.x: expected 1, and there is no such key",
            "elapsed: expected 1d, got 4d",
        ],
    ]);
    assert_fits(&expected, &json!(problems(tests).await), "");
}

#[tokio::test]
async fn a_preview_notes_a_failure_that_an_unknown_result_may_avoid() {
    let flow = ["ask >> IF(!approve) >> tell", "tell >> PIPE >> refused", "input >> IF(late) >> too_late"];
    let fail = json!({"component": "fail", "message": "no"});
    let text = workflow(&flow, json!({"ask": question(), "tell": {}, "refused": fail, "too_late": fail}));
    let preview = World::new().engine().preview(run(&text).input(json!({"late": true}))).await.unwrap();
    let noted = preview.steps.iter().filter(|step| step.notes.iter().any(|note| note.contains("not known yet")));
    assert_eq!((preview.failures.len(), Vec::from_iter(noted.map(|step| &*step.path))), (2, vec!["refused"]));
}
