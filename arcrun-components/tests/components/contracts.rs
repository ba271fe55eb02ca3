//! Every contract is complete, and its examples are true.

use arcrun_core::internal::Schema;
use arcrun_core::{Resume, Status};
use serde_json::{Value, json};

use crate::http::Mock;
use crate::mock_services::MockServices;
use crate::support::*;

fn assert_described(id: &str, schema: &Value) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        assert!(field["description"].is_string(), "`{name}` of {id} has no description");
        assert_described(id, field);
        assert_described(id, &field["items"]);
    }
}

#[tokio::test]
async fn every_example_gives_what_it_says() {
    let (mock, folder) = (Mock::start().await, tempfile::tempdir().unwrap());
    std::fs::create_dir(folder.path().join("notes")).unwrap();
    std::fs::write(folder.path().join("notes/todo.md"), "Buy tea.").unwrap();
    let services = MockServices::start().await;
    let engine = engine(services.settings().mcp_server("calculator", crate::mcp::server_over_http().await));
    engine.push(r#"{name: greet, flow: [input >> PIPE >> done], output: "Hello, {{who}}"}"#).await.unwrap();

    for contract in engine.components().await.unwrap() {
        let id = contract.id();
        // An example shows a success, which `fail` never has.
        assert!(!contract.description().is_empty() && contract.examples().is_empty() == (id == "fail"), "{id}");
        [contract.input_schema(), contract.output_schema()].into_iter().for_each(|schema| assert_described(id, schema));
        for example in contract.examples() {
            let parameters =
                example.parameters.to_string().replace("https://example.com/v1", &format!("{}/openai", services.base));
            let mut node: Value = parameters.replace("https://example.com", &mock.base).parse().unwrap();
            engine
                .documents()
                .create("b1", serde_json::from_value(json!({"content": "Buy tea."})).unwrap())
                .await
                .unwrap();
            node["component"] = id.into();
            let mut execution = engine.run(one_node(&node).folder(folder.path())).await.unwrap();
            if execution.status == Status::Paused {
                execution = engine.resume(Resume::new("x").data(&example.data)).await.unwrap();
            }
            let output = execution.output.get("sub_result").unwrap_or(&execution.output);
            assert!(fits(&json!({"success": true, "data": example.data}), output), "{id}: {execution:?}");
            Schema::new(contract.output_schema()).unwrap().check(&execution.output["data"]).unwrap();
        }
    }
}
