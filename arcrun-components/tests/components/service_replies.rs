//! What services really answer, and how they want to be asked.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use arcrun_components::{Settings, add_recipe};
use arcrun_core::{Credential, Engine};
use arcrun_store::{EncryptedCredentials, SqliteStore};
use axum::http::{HeaderMap, StatusCode, Uri};
use base64::prelude::{BASE64_URL_SAFE, Engine as _};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::support::*;

/// Gives these replies in order, whatever it is asked.
struct Script {
    base: String,
    seen: Arc<Mutex<Vec<Value>>>,
}

impl Script {
    async fn of(replies: impl IntoIterator<Item = (u16, Value)>) -> Self {
        let (replies, seen) = (Arc::new(Mutex::new(VecDeque::from_iter(replies))), Arc::<Mutex<Vec<Value>>>::default());
        let log = seen.clone();
        let answer = async move |uri: Uri, headers: HeaderMap, body: String| {
            let authorization = headers.get("authorization").map(|value| value.to_str().unwrap());
            let body = body.parse().unwrap_or(Value::String(body));
            log.lock().unwrap().push(json!({"path": uri.path(), "authorization": authorization, "body": body}));
            let (status, reply) = replies.lock().unwrap().pop_front().unwrap();
            (StatusCode::from_u16(status).unwrap(), [("link", "</2>; rel=next")], reply.to_string())
        };
        Self { base: serve(axum::Router::new().fallback(answer)).await, seen }
    }

    async fn call(&self, node: Value) -> Value {
        let services = ["anthropic", "cloudflare", "gemini", "github", "google", "google.token", "openai", "slack"];
        let settings =
            services.into_iter().fold(Settings::personal(), |settings, name| settings.service_url(name, &self.base));
        step_of(&engine(settings), one_node(&node)).await
    }

    fn request(&self, number: usize) -> Value {
        self.seen.lock().unwrap()[number].clone()
    }
}

async fn answered(node: Value, reply: Value) -> Value {
    Script::of([(200, reply)]).await.call(node).await
}

#[tokio::test]
async fn a_models_answer_is_read_in_each_shape_and_a_cut_one_is_told() {
    let chunks =
        json!([{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": "Hi."}]);
    let llm =
        answered(json!({"component": "llm", "prompt": "?"}), json!({"choices": [{"message": {"content": chunks}}]}))
            .await;
    assert_eq!(llm["data"]["text"], "Hi.");
    let choices = json!({"result": {"choices": [{"message": {"content": "Hi."}}]}});
    assert_eq!(
        answered(json!({"component": "workers_ai_chat", "prompt": "?"}), choices).await["output"]["text"],
        "Hi."
    );

    let cut = json!({"content": [{"type": "text", "text": "1"}], "stop_reason": "model_context_window_exceeded"});
    assert_eq!(
        answered(json!({"component": "claude_api", "prompt": "?"}), cut.clone()).await["warnings"],
        json!(["answer_cut_off"])
    );
    assert_fails(
        &answered(json!({"component": "claude_api", "prompt": "?", "schema": {}}), cut).await,
        "context window",
    );
}

#[tokio::test]
async fn structured_output_is_asked_for_and_left_out_if_it_is_refused() {
    let schema = json!({"type": "object"});
    for (component, place, reply) in [
        ("llm", "/response_format/json_schema/schema", json!({"choices": [{"message": {"content": "{}"}}]})),
        ("claude_api", "/output_config/format/schema", json!({"content": [{"type": "text", "text": "{}"}]})),
    ] {
        let script = Script::of([(400, json!({"error": "this model takes no schema"})), (200, reply)]).await;
        assert_eq!(
            script.call(json!({"component": component, "prompt": "?", "schema": schema})).await["data"]["json"],
            json!({})
        );
        let [first, second] = [0, 1].map(|number| script.request(number)["body"].pointer(place).cloned());
        assert_eq!((first, second), (Some(schema.clone()), None));
    }
}

#[tokio::test]
async fn graphql_errors_fail_and_links_are_kept() {
    let node = json!({"component": "github", "_path": "/graphql"});
    assert_fails(
        &answered(node.clone(), json!({"data": null, "errors": [{"message": "no such field"}]})).await,
        "no such field",
    );
    let other = answered(node.clone(), json!({"imported": 9, "errors": [{"message": "row 3"}]})).await;
    assert!(other["output"]["links"]["next"].as_str().unwrap().ends_with("/2") && other["error"].is_null(), "{other}");
    assert_eq!(answered(node, json!({"links": [1]})).await["output"].get("links"), None);
}

#[tokio::test]
async fn geminis_delay_is_waited() {
    let busy = json!({"error": {"message": "quota", "details": [{"@type": "QuotaFailure"}, {"retryDelay": "0.3s"}]}});
    let node = json!({"component": "gemini", "_path": "/x", "policy": {"retry": {"attempts": 2, "delay": "1ms"}}});
    for busy in [json!([busy]), busy] {
        let step = Script::of([(429, busy), (200, json!({}))]).await.call(node.clone()).await;
        assert!(step["status"] == "succeeded" && step["duration_ms"].as_u64() >= Some(300), "{step}");
    }
}

#[tokio::test]
async fn slacks_timestamp_goes_as_text() {
    let script = Script::of([(200, json!({"ok": true}))]).await;
    script
        .call(json!({"component": "slack_post_message", "channel": "C", "text": 5, "thread_ts": 1_700_000_000.000_1}))
        .await;
    assert_eq!(script.request(0)["body"], json!({"channel": "C", "text": "5", "thread_ts": "1700000000.000100"}));
}

#[tokio::test]
async fn google_reads_converted_mail_and_reaches_only_its_own_hosts() {
    let token = || (200, json!({"access_token": "access"}));
    let headers = json!([{"name": "Content-Type", "value": "text/plain; charset=Big5"}]);
    let mail = json!({"payload": {"mimeType": "text/plain", "headers": headers, "body": {"data": BASE64_URL_SAFE.encode("茶葉")}}});
    let script = Script::of([token(), (200, mail), token(), (200, json!({})), token()]).await;
    assert_eq!(script.call(json!({"component": "gmail_get", "id": "m"})).await["output"]["text"], "茶葉");
    // The operator's base URL stands for all of the service's hosts.
    script.call(json!({"component": "google", "_path": "https://sheets.googleapis.com/v4/spreadsheets"})).await;
    assert_eq!(script.request(3)["path"], "/v4/spreadsheets");
    assert_fails(
        &script.call(json!({"component": "google", "_path": "http://127.0.0.1:1/"})).await,
        "go only to the host",
    );
}

async fn with_recipe(engine: &Engine, script: &Script, secrets: &[&str], mut recipe: Value) {
    if recipe["token_exchange"]["endpoint"].is_null() {
        recipe["token_exchange"]["endpoint"] = format!("{}/token", script.base).into();
    }
    let rest = json!({
        "service": "shop", "primitive": "oauth2", "base_url": script.base,
        "required_secrets": Vec::from_iter(secrets.iter().map(|key| json!({"key": key}))),
        "inject": {"header": {"Authorization": "Bearer {{runtime.access_token}}"}},
    });
    recipe.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
    add_recipe(engine, &recipe.to_string()).await.unwrap();
}

#[tokio::test]
async fn a_client_signs_in_by_itself_and_reaches_a_second_host() {
    let (script, other) =
        (Script::of([(200, json!({"access_token": "a1"}))]).await, Script::of([(200, json!({}))]).await);
    let (engine, recipe) = (
        engine(Settings::personal()),
        json!({"token_exchange": {"client_auth": "basic"}, "other_base_urls": [other.base]}),
    );
    with_recipe(&engine, &script, &["shop_client_id", "shop_client_secret"], recipe).await;
    step_of(&engine, one_node(&json!({"component": "shop", "_path": format!("{}/x", other.base)}))).await;
    let basic =
        format!("Basic {}", BASE64_URL_SAFE.encode(format!("{SECRET} {SECRET}").replace(':', "%3A").replace(' ', ":")));
    assert_eq!(
        script.request(0),
        json!({"path": "/token", "authorization": basic, "body": "grant_type=client_credentials"})
    );
    assert_eq!(other.request(0)["authorization"], "Bearer a1");
}

#[tokio::test]
async fn a_rotated_refresh_token_is_there_for_the_next_process() {
    let token = |next: &str| {
        (200, json!({"access_token": format!("access-{next}"), "refresh_token": next, "expires_in": "3600"}))
    };
    let done = || (200, json!({}));
    let (script, folder) =
        (Script::of([token("second"), done(), done(), token("third"), done()]).await, tempfile::tempdir().unwrap());
    let process = || {
        let store = SqliteStore::open(folder.path().join("runs.db")).unwrap();
        let credentials = EncryptedCredentials::new(store.clone(), folder.path().join("key"));
        arcrun_components::builder(Settings::personal()).store(store).credentials(credentials).build().unwrap()
    };
    let first = process();
    first.set_credential(Credential::new("shop_refresh_token", "first")).await.unwrap();
    with_recipe(&first, &script, &["shop_refresh_token"], json!({})).await;
    for engine in [&first, &first, &process()] {
        assert_eq!(
            step_of(engine, one_node(&json!({"component": "shop", "_path": "/x"}))).await["status"],
            "succeeded"
        );
    }
    let forms = [0, 3].map(|number| script.request(number)["body"].take());
    assert_eq!(forms, ["first", "second"].map(|token| format!("grant_type=refresh_token&refresh_token={token}")));
}

#[tokio::test]
async fn a_refresh_token_that_is_replaced_during_a_cancel_is_kept() {
    let (script, [asked, cancelled]) =
        (Script::of([(200, json!({}))]).await, [(); 2].map(|()| Arc::new(Notify::new())));
    let (has_asked, is_cancelled) = (asked.clone(), cancelled.clone());
    let slow = async move |form: String| {
        if form.ends_with("=first") {
            has_asked.notify_one();
            is_cancelled.notified().await;
        }
        json!({"access_token": form, "refresh_token": "second"}).to_string()
    };
    let (folder, signing_in) = (tempfile::tempdir().unwrap(), serve(axum::Router::new().fallback(slow)).await);
    let store = SqliteStore::open(folder.path().join("runs.db")).unwrap();
    let credentials = EncryptedCredentials::new(store.clone(), folder.path().join("key"));
    let engine =
        arcrun_components::builder(Settings::personal()).store(store).credentials(credentials).build().unwrap();
    engine.set_credential(Credential::new("shop_refresh_token", "first")).await.unwrap();
    let recipe = json!({"token_exchange": {"endpoint": signing_in}});
    with_recipe(&engine, &script, &["shop_refresh_token"], recipe).await;
    let call = one_node(&json!({"component": "shop", "_path": "/x"}));
    engine.start(call.clone().id("x")).await.unwrap();
    asked.notified().await;
    engine.cancel("x").await.unwrap();
    // The second permit is for a repeat with the old token, which must fail the test and not hang it.
    cancelled.notify_waiters();
    cancelled.notify_one();
    step_of(&engine, call).await;
    assert_eq!(script.request(0)["authorization"], "Bearer grant_type=refresh_token&refresh_token=second");
}

#[tokio::test]
async fn a_recipe_that_asks_a_model_counts_its_tokens() {
    let reply = json!({"result": {"response": "Hi.", "usage": {"prompt_tokens": 3, "completion_tokens": 2}}});
    let script = Script::of([(200, reply)]).await;
    let engine = engine(Settings::personal().service_url("cloudflare", &script.base));
    let execution = engine.run(one_node(&json!({"component": "workers_ai_chat", "prompt": "?"}))).await.unwrap();
    assert_eq!(json!(execution)["usage"], json!({"input_tokens": 3, "output_tokens": 2, "total_tokens": 5}));
}
