//! Every contract is complete, and its examples are true.

use std::io::{BufRead, BufReader, Write};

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

/// Says yes to one mail. The tests of the binary use a real server.
fn mock_mail_server() -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("smtp://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut client, _) = listener.accept()?;
        let mut lines = BufReader::new(client.try_clone()?).lines().map_while(Result::ok);
        client.write_all(b"220 hello\r\n")?;
        while let Some(command) = lines.next() {
            if command == "DATA" {
                client.write_all(b"354 go on\r\n")?;
                lines.find(|line| line == ".");
            }
            client.write_all(b"250 yes\r\n")?;
        }
        std::io::Result::Ok(())
    });
    url
}

#[tokio::test]
async fn every_example_gives_what_it_says() {
    let (mock, folder) = (Mock::start().await, tempfile::tempdir().unwrap());
    std::fs::create_dir(folder.path().join("notes")).unwrap();
    std::fs::write(folder.path().join("notes/todo.md"), "Buy tea.").unwrap();
    let (services, mail_server) = (MockServices::start().await, mock_mail_server());
    let engine =
        engine(services.settings().allow_exec("sort").mcp_server("calculator", crate::mcp::server_over_http().await));
    engine.push(r#"{name: greet, flow: [input >> PIPE >> done], output: "Hello, {{who}}"}"#).await.unwrap();

    for contract in engine.components().await.unwrap() {
        let id = contract.id();
        // An example shows a success, which `fail` never has.
        assert!(!contract.description().is_empty() && contract.examples().is_empty() == (id == "fail"), "{id}");
        [contract.input_schema(), contract.output_schema()].into_iter().for_each(|schema| assert_described(id, schema));
        for example in contract.examples() {
            let parameters =
                example.parameters.to_string().replace("https://example.com/v1", &format!("{}/openai", services.base));
            let parameters = parameters.replace("{{credential.smtp}}", &mail_server);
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
