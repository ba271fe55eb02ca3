//! The onboarding, the skills and the examples that ship in the binary.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::support::*;

fn folders(name: &str) -> Vec<String> {
    let entries = std::fs::read_dir(project().join(name)).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn column(rows: &Value, key: &str) -> Vec<String> {
    rows.as_array().unwrap().iter().map(|row| row[key].as_str().unwrap().into()).collect()
}

#[test]
fn every_example_is_built_in_is_free_of_warnings_and_passes_its_tests_where_init_puts_it() {
    let sandbox = Sandbox::new();
    assert_eq!(column(&sandbox.json("examples", 0)["data"]["examples"], "slug"), folders("examples"));
    for example in sandbox.json("examples", 0)["data"]["examples"].as_array().unwrap() {
        let slug = example["slug"].as_str().unwrap();
        sandbox.json(&format!("init {slug}"), 0);
        for child in example["children"].as_array().into_iter().flatten() {
            sandbox.write("child.yaml", child.as_str().unwrap()).json("push child.yaml", 0);
        }
        assert_eq!(sandbox.json(&format!("validate {slug}"), 0)["data"]["diagnostics"], json!([]), "{slug}");
        assert!(sandbox.json(&format!("test {slug}"), 0)["data"]["passed"].as_u64() >= Some(2), "{slug}");
    }
    assert!(sandbox.json("run ingest-docs", 0)["data"]["output"]["files"].as_u64() >= Some(1));
    assert_eq!(sandbox.json("init error-retry", 1)["error_code"], "conflict");
}

#[test]
fn every_page_is_a_resource_and_names_only_real_tools() {
    let sandbox = Sandbox::new();
    assert_eq!(column(&sandbox.json("skills", 0)["data"]["skills"], "slug"), folders("skills"));
    let mut agent = Agent::connect(&sandbox, "");
    let uris = column(&agent.request("resources/list", json!({}))["resources"], "uri");
    assert_eq!(uris.len(), 1 + folders("skills").len() + folders("examples").len());
    for uri in uris {
        let page = agent.request("resources/read", json!({"uri": uri}))["contents"][0]["text"].take();
        agent.assert_tools_exist(page.as_str().unwrap());
        // English has more than three bytes to a token.
        assert!(uri != "arcrun://onboarding" || page.as_str().unwrap().len() < 3 * 6_000);
    }
}

#[test]
fn a_need_in_plain_english_or_chinese_finds_its_example_and_its_component() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::connect(&sandbox, "");
    for (slug, needs) in [
        ("webhook-to-slack", ["forward incoming alerts to a Slack channel", "收到 webhook 後轉發到 Slack"]),
        ("cron-watcher", ["poll for new items every five minutes and process them", "定时扫描新数据并处理"]),
        ("llm-classify", ["sort support tickets into categories with a model", "用模型把工單分類"]),
        ("rag-search-answer", ["answer a question from my knowledge base", "从知识库找资料回答问题"]),
        ("email-summary", ["summarize my unread mail", "摘要未讀郵件"]),
        ("pdf-to-blocks", ["turn a PDF into searchable blocks", "把 PDF 轉成區塊"]),
        ("github-issue-bot", ["reply to new GitHub issues", "自动回复 GitHub issue"]),
        ("daily-digest", ["a morning digest from several sources", "每日彙整多個來源"]),
        ("parallel-fanout", ["send one input to several workflows in parallel", "并行分发到多个工作流"]),
        ("error-retry", ["try a flaky API again with backoff", "失敗時重試"]),
        ("human-approval", ["a manager must approve before the refund", "需要人工审批"]),
        ("agent-feedback-weekly-review", ["review agents' feedback each week", "每週回顧回饋"]),
        ("nightly-sync", ["sync an API into a database and mail a CSV", "同步到資料庫"]),
        ("order-saga", ["roll back an order if its payment fails", "訂單付款後回滾"]),
        ("support-agent", ["an assistant that calls tools to help a customer", "會用工具的客服智能體"]),
        ("build", ["download, run a program and upload the result", "下載後編譯再上傳"]),
        ("ingest-docs", ["chunk a folder of Markdown files", "把資料夾裡的文件切塊"]),
    ] {
        for need in needs {
            assert_eq!(agent.data("search_examples", json!({"use_case": need}))["examples"][0]["slug"], slug, "{need}");
        }
    }
    for (id, needs) in [
        ("http_request", ["call a REST API", "调用接口"]),
        ("cron", ["run on a schedule", "每天定時執行"]),
        ("user_fill_up", ["wait for approval by a human", "人工審核"]),
        ("code", ["run some JavaScript", "执行脚本"]),
        ("slack_post_message", ["send a Slack message", "发送 Slack 消息"]),
        ("exec", ["run a shell command", "執行命令"]),
        ("sql", ["insert rows into Postgres", "查詢資料庫"]),
        ("send_mail", ["send an email with an attachment", "用 SMTP 寄信"]),
        ("wait_event", ["wait for an event", "等待事件"]),
        ("filter", ["keep only matching items of a list", "过滤列表"]),
    ] {
        for need in needs {
            assert_eq!(agent.data("search_components", json!({"query": need}))["components"][0]["id"], id, "{need}");
        }
    }
}
