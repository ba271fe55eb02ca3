//! What a failure says, and what a component's own error can say.

use std::fmt;

use arcrun_core::{
    Contract, Effect, ErrorMark, ExecutionFilter, Page, Retry, Status, StepContext, StepError, component_fn,
};
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn the_error_names_the_step_that_failed_and_not_its_loop() {
    let engine = Calls::default().builder().build().unwrap();
    let flow = ["list >> FOREACH row >> cells", "cells >> FOREACH cell >> send"];
    let config = json!({"list": {"rows": [1]}, "cells": {"cells": [1, 2]}, "send": {"fail": true}});
    let error = engine.run(run(&workflow(&flow, config))).await.unwrap().error.unwrap();
    assert!(error.contains("`send[0][0]` failed") && error.contains("boom") && !error.contains("`list`"), "{error}");
}

#[tokio::test]
async fn a_branch_can_alert_and_still_fail() {
    let calls = Calls::default();
    let stop = json!({"component": "fail", "message": "no sync: {{get.error}}", "policy": {"retry": {"attempts": 3}}});
    let config = json!({"get": {"fail": true}, "alert": {}, "stop": stop});
    let flow = workflow(&["get >> ON_FAIL >> alert", "alert >> ON_SUCCESS >> stop"], config);
    let engine = calls.builder().build().unwrap();
    let execution = json!(engine.run(run(&flow)).await.unwrap());
    assert_fits(&json!({"status": "failed", "failures": [{"path": "stop", "error": "no sync: boom"}]}), &execution, "");
    assert_eq!((calls.paths().join(" "), engine.step("x", "stop").await.unwrap().attempts), ("get alert".into(), 1));
}

#[tokio::test]
async fn a_list_shows_failed_items() {
    let engine = Calls::default().builder().build().unwrap();
    let flow = workflow(&["input >> FOREACH x >> a"], json!({"a": {"fail": "{{x}}"}}));
    engine.run(run(&flow).input(json!({"xs": [true, false, true]}))).await.unwrap();
    let row = engine.executions(ExecutionFilter::new(), Page::new()).await.unwrap().rows.remove(0);
    assert_eq!((row.status, row.failed_items), (Status::Succeeded, 2));
}

#[derive(Debug)]
struct ShopError(ErrorMark);

impl fmt::Display for ShopError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the shop says no")
    }
}

impl std::error::Error for ShopError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.0)
    }
}

#[tokio::test]
async fn an_own_error_type_says_how_it_fails_the_step() {
    for (mark, attempts, key_kept) in [(ErrorMark::Permanent, 1, false), (ErrorMark::OutcomeUnknown, 3, true)] {
        let shop =
            component_fn(Contract::new("shop", "1", Effect::Write), move |_: Value, _: StepContext| async move {
                Ok(Err::<(), _>(ShopError(mark))?)
            });
        let engine = Calls::default().builder().component(shop).build().unwrap();
        let flow = one_probe(json!({"component": "shop", "policy": {"retry": {"attempts": 3, "delay": "1ms"}}}));
        engine.run(run(&flow)).await.unwrap();
        engine.retry(Retry::new("x")).await.unwrap();
        let step = engine.step("x", "a").await.unwrap();
        assert_eq!(
            (step.error.unwrap(), step.attempts, step.key_kept),
            ("the shop says no".into(), attempts, key_kept)
        );
    }
}

#[tokio::test]
async fn a_childs_detail_reaches_its_parent() {
    let shop = component_fn(Contract::new("shop", "1", Effect::Write), async |_: Value, _| {
        Err::<(), _>(StepError::new("declined").with_detail("the card has expired"))
    });
    let engine = Calls::default().builder().component(shop).build().unwrap();
    engine.push("{name: child, flow: [input >> PIPE >> shop]}").await.unwrap();
    let parent = engine.run(run("{name: w, flow: [input >> SUBFLOW >> child]}")).await.unwrap();
    assert_eq!(parent.failures[0].detail.as_deref(), Some("the card has expired"));
}
