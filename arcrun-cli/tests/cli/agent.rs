//! A bare MCP client on the stdio of `arcrun mcp`, which checks every line that the server writes.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdin, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::*;

pub struct Agent {
    pub process: Process,
    stdin: ChildStdin,
    stdout: Lines<BufReader<ChildStdout>>,
    pub tools: Vec<Value>,
    pub called: BTreeSet<String>,
    pub notifications: Vec<Value>,
    last_bytes: usize,
}

impl Agent {
    pub fn connect(sandbox: &Sandbox, flags: &str) -> Self {
        let mut process = Process::of(sandbox.server(&format!("mcp {flags}")).stdin(Stdio::piped()));
        let child = process.0.as_mut().unwrap();
        let (stdin, stdout) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
        let (tools, called, notifications) = Default::default();
        let mut agent = Self { process, stdin, stdout, tools, called, notifications, last_bytes: 0 };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bare", "version": "1"}});
        assert!(agent.request("initialize", hello)["instructions"].as_str().unwrap().contains("arcrun_get_onboarding"));
        writeln!(agent.stdin, r#"{{"jsonrpc": "2.0", "method": "notifications/initialized"}}"#).unwrap();
        agent.list_tools();
        agent
    }

    pub fn list_tools(&mut self) -> Vec<String> {
        self.tools = self.request("tools/list", json!({}))["tools"].as_array().unwrap().clone();
        assert!(self.last_bytes < 32_000);
        self.tools.iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string())
    }

    pub fn send(&mut self, request: &str) -> Value {
        writeln!(self.stdin, "{request}").unwrap();
        loop {
            let line = self.stdout.next().unwrap().unwrap();
            let mut message: Value = line.parse().unwrap();
            if message.get("id").is_some() {
                self.last_bytes = line.len();
                return if message.get("error").is_some() { message } else { message["result"].take() };
            }
            self.notifications.push(message);
        }
    }

    /// The reply, once its shape, its size and the tools that it names are checked.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let name = if tool.starts_with("u6u_") || tool.starts_with("workflow_") {
            tool.into()
        } else {
            format!("arcrun_{tool}")
        };
        let result =
            self.request("tools/call", json!({"name": name, "arguments": arguments, "_meta": {"progressToken": 7}}));
        let reply: Value = result["content"][0]["text"].as_str().unwrap().parse().unwrap();
        assert!(self.last_bytes < 16_000 || matches!(tool, "get_onboarding" | "get_skill" | "get_workflow"), "{tool}");
        assert_eq!(result["isError"], reply["ok"] == false);
        assert!(reply["ok"] == true || reply["next_actions"].to_string().contains("arcrun_"), "{reply}");
        self.assert_tools_exist(&json!([reply["hints"], reply["next_actions"]]).to_string());
        self.called.insert(name);
        reply
    }

    #[track_caller]
    pub fn data(&mut self, tool: &str, arguments: Value) -> Value {
        let mut reply = self.call(tool, arguments);
        assert_eq!(reply["ok"], true, "{reply}");
        reply["data"].take()
    }

    #[track_caller]
    pub fn assert_tools_exist(&self, text: &str) {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        for word in words.filter(|word| word.len() > "arcrun_".len() && word.starts_with("arcrun_")) {
            assert!(self.tools.iter().any(|tool| tool["name"] == word), "there is no tool {word}");
        }
    }

    /// Closes the connection, as a client that is done.
    pub fn leave(self) -> Ran {
        drop(self.stdin);
        self.process.finish()
    }
}
