//! What a request's failure says, and whether its repeat has the same idempotency key.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use arcrun_components::Settings;
use arcrun_core::{Engine, Retry};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;

const OK: &str = "200 OK\n\n{}";
const HANGS_UP: &str = "";

/// Gives its replies in turn, each written from its status on.
struct Scripted {
    url: String,
    keys: Arc<Mutex<Vec<String>>>,
    engine: Engine,
}

impl Scripted {
    async fn start(replies: &[&'static str]) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, keys) =
            (format!("http://{}/charge", listener.local_addr().unwrap()), Arc::<Mutex<Vec<_>>>::default());
        let (mut replies, seen) = (VecDeque::from(replies.to_vec()), keys.clone());
        tokio::spawn(async move {
            while let Some(reply) = replies.pop_front() {
                let (mut stream, mut request) = (listener.accept().await.unwrap().0, vec![0; 1 << 16]);
                let length = stream.read(&mut request).await.unwrap();
                let request = String::from_utf8_lossy(&request[..length]);
                seen.lock()
                    .unwrap()
                    .extend(request.lines().find(|line| line.starts_with("idempotency-key")).map(String::from));
                if let Some((head, body)) = reply.split_once("\n\n") {
                    let head = head.replace('\n', "\r\n");
                    let reply = format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n{body}");
                    stream.write_all(reply.as_bytes()).await.unwrap();
                }
            }
        });
        Self { url, keys, engine: engine(Settings::personal()) }
    }

    async fn post(&self, mut node: Value) -> Value {
        (node["component"], node["method"]) = ("http_request".into(), "POST".into());
        node["url"] = node.get("url").cloned().unwrap_or(self.url.as_str().into());
        step_of(&self.engine, one_node(&node)).await
    }

    async fn retry(&self) -> Value {
        self.engine.retry(Retry::new("x")).await.unwrap();
        json!(self.engine.step("x", "it").await.unwrap())
    }

    /// How many requests had a key, and how many keys there were.
    fn requests_and_keys(&self) -> (usize, usize) {
        let keys = self.keys.lock().unwrap();
        (keys.len(), keys.iter().collect::<std::collections::HashSet<_>>().len())
    }
}

#[tokio::test]
async fn a_retry_keeps_the_key_unless_the_service_refused() {
    for (replies, keys) in [
        (&["504 Gateway Timeout\n\n", OK][..], 1),
        (&["500 Oops\n\n", OK], 1),
        (&[HANGS_UP, OK], 1),
        (&["200 OK\ncontent-length: 99\n\n{\"cut", OK], 1),
        (&["303 See Other\nlocation: /receipt\n\n", "404 Not Found\n\n", OK], 1),
        (&["402 Payment Required\n\n", OK], 2),
        (&["409 Conflict\n\n", OK], 2),
        (&["429 Too Many Requests\n\n", OK], 2),
        (&["200 OK\n\n{\"error\": \"declined\"}", OK], 2),
    ] {
        let service = Scripted::start(replies).await;
        assert_eq!(service.post(json!({})).await["status"], "failed", "{replies:?}");
        assert_eq!(service.retry().await["status"], "succeeded", "{replies:?}");
        assert_eq!(service.requests_and_keys().1, keys, "{replies:?}");
    }
}

#[tokio::test]
async fn recipes_and_url_components_keep_their_keys_too() {
    let service = Scripted::start(&["502 Bad Gateway\n\n", OK]).await;
    let recipe = json!({"canonical_id": "charge", "endpoint": service.url});
    service.engine.publish("api-recipe", recipe, None).await.unwrap();
    step_of(&service.engine, one_node(&json!({"component": "charge"}))).await;
    assert_eq!(service.retry().await["key_kept"], true);

    let service = Scripted::start(&["200 OK\n\nCharged!", OK]).await;
    assert_fails(&step_of(&service.engine, one_node(&json!({"component": service.url}))).await, "not JSON");
    assert_eq!(service.retry().await["key_kept"], true);
}

#[tokio::test]
async fn a_request_that_never_connected_has_a_known_outcome() {
    let service = Scripted::start(&[]).await;
    // With no replies to give, it closes its port.
    while tokio::net::TcpStream::connect(&service.url["http://".len()..service.url.len() - "/charge".len()])
        .await
        .is_ok()
    {
        tokio::task::yield_now().await;
    }
    assert_eq!(service.post(json!({})).await["detail"], format!("POST {}", service.url));
    assert_eq!(service.retry().await.get("key_kept"), None);
}

#[tokio::test]
async fn a_conflict_after_an_unknown_outcome_is_waited_out_at_no_cost_in_attempts() {
    let service = Scripted::start(&[HANGS_UP, "409 Conflict\n\n", "409 Conflict\nretry-after: 0\n\n", OK]).await;
    let step = service.post(json!({"policy": {"retry": {"attempts": 2, "delay": "1ms"}}})).await;
    assert_eq!((&step["status"], &step["attempts"]), (&json!("succeeded"), &json!(2)));
    assert_eq!(service.requests_and_keys(), (4, 1));
}

#[tokio::test]
async fn a_conflict_that_lasts_leaves_the_outcome_unknown() {
    let service = Scripted::start(&[HANGS_UP, "409 Conflict\nretry-after: 86400\n\n", OK]).await;
    service.post(json!({})).await;
    assert_eq!(service.retry().await["error"], "HTTP 409");
    assert_eq!(service.retry().await["status"], "succeeded");
    assert_eq!(service.requests_and_keys(), (3, 1));
}

#[tokio::test]
async fn a_failure_tells_the_request_and_what_the_service_said_and_no_secret() {
    for (reply, said) in [
        ("401 No\n\n{\"error\": {\"message\": \"the token expired\"}}", ": the token expired"),
        ("401 No\n\nunknown key 77%3acanary-4f9a1c\n", ": unknown key [credential.key]"),
        ("401 No\n\n", ""),
    ] {
        let service = Scripted::start(&[reply]).await;
        let url = service.url.replace("//", "//me:hunter2@") + "/{{credential.key}}?account=private";
        let step = service.post(json!({"url": url})).await;
        assert_eq!(step["error"], "HTTP 401");
        assert_eq!(step["detail"], format!("POST {}/[credential.key]{said}", service.url));
    }
}
