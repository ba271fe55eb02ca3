//! The guards around questions hold for any component that asks one.

use arcrun_core::{AnswerBy, Contract, Effect, Engine, ErrorKind, Output, Question, Retry, Status, output_fn};
use serde_json::{Value, json};

use crate::support::*;

fn engine(calls: &Calls, declare: fn(Contract) -> Contract) -> Engine {
    let approve = output_fn(declare(Contract::new("approve", "1", Effect::Read)), async |_: Value, _| {
        Ok(Output::ask(Question::new("Pay it?").answer_by(AnswerBy::Human)))
    });
    calls.builder().component(approve).build().unwrap()
}

fn guarded_payment() -> String {
    workflow(&["approve >> ON_SUCCESS >> pay"], json!({"pay": {}}))
}

#[tokio::test]
async fn one_items_approval_is_not_given_to_another() {
    let calls = Calls::default();
    let engine = engine(&calls, |contract| contract);
    let payments = |payee: &str| {
        let config = json!({"list": {"payees": [payee]}, "pay": {"to": "{{payee}}", "fail": true}});
        workflow(&["list >> FOREACH payee >> approve", "approve >> ON_SUCCESS >> pay"], config)
    };
    let paused = engine.run(run(&payments("Ada"))).await.unwrap();
    engine.resume(answer(&paused, "approve[0]").data(true)).await.unwrap();
    assert_eq!(engine.retry(Retry::new("x")).await.unwrap().status, Status::Failed, "the same item keeps its answer");
    let retried = engine.retry(Retry::new("x").workflow(payments("Grace"))).await.unwrap();
    assert_eq!(pause_paths(&retried), ["approve[0]"]);
    assert!(calls.all().iter().all(|call| call.parameters["to"] != "Grace"));
}

#[tokio::test]
async fn an_agent_cannot_remove_a_question_that_was_asked_of_a_person() {
    let calls = Calls::default();
    let agent = engine(&calls, |contract| contract).for_agent();
    agent.push(&named("child", json!({"flow": ["input >> PIPE >> approve"]}))).await.unwrap();
    let through_a_child = workflow(&["input >> SUBFLOW >> child", "child >> ON_SUCCESS >> pay"], json!({"pay": {}}));
    for (id, flow) in [("own", guarded_payment()), ("through a child", through_a_child)] {
        agent.run(run(&flow).id(id)).await.unwrap();
        agent.cancel(id).await.unwrap();
        let refused = agent.retry(Retry::new(id).workflow(one_probe(json!({})))).await.unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::Forbidden, "{id}");
    }
    assert!(calls.all().is_empty());
}

#[tokio::test]
async fn a_declared_question_is_guarded_before_it_is_asked() {
    let calls = Calls::default();
    let declared = engine(&calls, |contract| contract.asking(AnswerBy::Human));
    let refused = declared.run(run(&guarded_payment()).unattended(true)).await.unwrap_err();
    assert_eq!(refused.diagnostics()[0].code, "question_unattended");
    declared.run(run(&workflow(&["a >> ON_SUCCESS >> approve"], json!({"a": {"fail": true}})))).await.unwrap();
    let refused = declared.for_agent().retry(Retry::new("x").workflow(one_probe(json!({})))).await.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Forbidden);

    let undeclared = engine(&calls, |contract| contract);
    assert_eq!(undeclared.run(run(&guarded_payment()).unattended(true)).await.unwrap().status, Status::Failed);
}
