//! Webhooks as real senders call them, and the routes for what is not stored.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use crate::served::*;
use crate::support::*;

const SECRET: &str = "whsec_c2lnbmluZy1rZXk=";

/// The headers with which a sender signs the delivery `id`, this many seconds ago.
fn signed(scheme: &str, id: &str, body: &str, age: u64) -> Vec<(&'static str, String)> {
    let time = (SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() - age).to_string();
    let key = if scheme == "standard" { "signing-key" } else { SECRET };
    let mac = |head: String| {
        Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes()).unwrap().chain_update(head + body).finalize().into_bytes()
    };
    match scheme {
        "github" => vec![
            ("x-hub-signature-256", format!("sha256={}", hex::encode(mac(String::new())))),
            ("x-github-delivery", id.into()),
        ],
        "stripe" => vec![("stripe-signature", format!("t={time},v1={}", hex::encode(mac(format!("{time}.")))))],
        "slack" => vec![
            ("x-slack-signature", format!("v0={}", hex::encode(mac(format!("v0:{time}:"))))),
            ("x-slack-request-timestamp", time),
        ],
        "standard" => {
            let signature = format!("v1,{}", BASE64_STANDARD.encode(mac(format!("{id}.{time}."))));
            vec![("webhook-signature", signature), ("webhook-id", id.into()), ("webhook-timestamp", time)]
        }
        _ => vec![("x-shop-mac", BASE64_STANDARD.encode(mac(String::new()))), ("webhook-id", id.into())],
    }
}

fn deliver(served: &Served, line: &str, headers: &[(&str, String)], body: impl Into<Vec<u8>>) -> Answer {
    let request = headers.iter().fold(served.request("", line), |request, (name, value)| request.header(*name, value));
    Answer::of(request.body(body.into()))
}

fn bare(path: &str) -> String {
    path.replace("/webhooks/named", "/q").replace("/trigger", "")
}

#[test]
fn only_a_signed_delivery_starts_a_run_and_only_once() {
    let sandbox = Sandbox::new();
    let (key, served) = (sandbox.key(""), sandbox.serve(""));
    for scheme in ["github", "stripe", "slack", "standard", "hmac"] {
        let mut workflow = json!({"name": scheme, "webhook": {"verify": scheme, "secret": scheme}, "flow": ["webhook >> PIPE >> done"], "output": "{{input.id}}"});
        if scheme == "hmac" {
            (workflow["webhook"]["header"], workflow["webhook"]["encoding"]) = ("X-Shop-Mac".into(), "base64".into());
        }
        let path = served.push(&key, workflow.clone());
        let (line, body) = (format!("POST {path}"), |id: &str| format!(r#"{{"id":  "{id}", "event_id": "{id}"}}"#));
        let send = |id: &str, age| deliver(&served, &line, &signed(scheme, id, &body(id), age), body(id));
        let count = || {
            sandbox.json(&format!("executions --workflow {scheme}"), 0)["data"]["executions"].as_array().unwrap().len()
        };
        assert_eq!(send("a", 0).status, 503);
        sandbox.set_credential(scheme, SECRET).reply(0);
        for line in [line.clone(), format!("POST {}", bare(&path)), format!("GET {}", bare(&path))] {
            assert_eq!(deliver(&served, &line, &[], body("a")).status, 401);
            assert_eq!(deliver(&served, &line, &signed(scheme, "a", &body("a"), 0), body("b")).status, 401);
        }
        let unsigned_input = format!("GET {}?id=z", bare(&path));
        assert_eq!(deliver(&served, &unsigned_input, &signed(scheme, "a", &body("a"), 0), body("a")).status, 401);
        assert!(matches!(scheme, "github" | "hmac") || send("a", 400).status == 401);
        assert_eq!(count(), 0);

        let first = send("a", 100);
        let rekeyed = [signed(scheme, "a", &body("a"), 0), vec![("idempotency-key", "other".into())]].concat();
        let again = deliver(&served, &line, &rekeyed, body("a"));
        assert_eq!(
            (first.status, again.status, &again.body["execution_id"]),
            (202, 202, &first.body["execution_id"]),
            "{scheme}"
        );
        assert_eq!(
            deliver(&served, &format!("POST {}", bare(&path)), &signed(scheme, "b", &body("b"), 0), body("b")).body,
            "b"
        );
        served.expect(202, &key, &format!("POST /webhooks/named/{scheme}/trigger"), json!({"id": "c"}));
        assert_eq!(count(), 3);

        workflow["idempotency_key"] = "all-{{input.kind | default(1)}}".into();
        served.push(&key, workflow);
        assert_eq!(send("d", 0).body["execution_id"], send("e", 0).body["execution_id"]);
        let asking = r#"{"type": "url_verification", "challenge": "c3"}"#;
        let answer = deliver(&served, &line, &signed(scheme, "f", asking, 0), asking);
        assert_eq!((answer.body == json!({"challenge": "c3"}), count()), (scheme == "slack", 4));
    }
    for wrong in [
        json!(null),
        json!({"verify": "strip", "secret": "a"}),
        json!({"verify": "hmac", "secret": "a"}),
        json!({"verify": "slack", "secret": "{{credential.a}}"}),
        json!({"secret": "a"}),
    ] {
        let yaml = json!({"name": "w", "webhook": wrong, "flow": ["webhook >> PIPE >> done"]}).to_string();
        assert_eq!(
            served.expect(400, &key, "POST /validate", json!({"yaml": yaml}))["detail"]["diagnostics"][0]["code"],
            "invalid_webhook"
        );
    }
}

#[test]
fn any_body_becomes_the_input() {
    let sandbox = Sandbox::new();
    let (key, served) = (sandbox.key(""), sandbox.serve(""));
    let schema = json!({"properties": {"n": {"type": "integer"}}});
    let workflow = json!({"name": "w", "input_schema": schema, "flow": ["webhook >> PIPE >> done"], "output": ["{{input}}", "{{execution.query}}"]});
    let path = served.push(&key, workflow.clone());
    assert!(sandbox.write("w.yaml", &workflow.to_string()).run("push w.yaml").stdout.contains(&path));
    let line = format!("POST {}?shop=%E8%8C%B6&a=1&a=2&wait_ms=60000", bare(&path));
    let post = |media_type: &str, body: &[u8]| deliver(&served, &line, &[("content-type", media_type.into())], body);
    assert_eq!(
        post("text/xml; charset=latin1", b"<a>\xe9</a>").body,
        json!([{"body": "<a>é</a>"}, {"shop": "茶", "a": ["1", "2"]}])
    );
    assert_eq!(post("text/plain", b"[info] up").body[0], json!({"body": "[info] up"}));
    assert_eq!(deliver(&served, &line, &[], "[info] up").body[0], json!({"body": "[info] up"}));
    assert_eq!(post("image/png", b"\x89PNG").body[0]["body"]["size"], 4);
    assert_eq!(post("application/json", b"{broken").status, 400);

    let part = |head: &str, content: &[u8]| {
        [b"--cut\r\nContent-Disposition: form-data; ", head.as_bytes(), b"\r\n\r\n", content, b"\r\n"].concat()
    };
    let upload = part("name=\"f\"; filename=\"茶.png\"\r\nContent-Type: image/png", b"\x89PNG");
    let form = [part("name=\"n\"", b"7"), upload, part("name=\"blank\"; filename=\"\"", b""), b"--cut--\r\n".to_vec()]
        .concat();
    let input = post("multipart/form-data; boundary=cut", &form).body[0].take();
    assert_eq!(
        input,
        json!({"n": 7, "f": {"$file": input["f"]["$file"], "size": 4, "media_type": "image/png", "name": "茶.png"}})
    );
    let stored = served.request(&key, &format!("GET /files/{}", input["f"]["$file"].as_str().unwrap())).send().unwrap();
    assert_eq!(&stored.bytes().unwrap()[..], b"\x89PNG");
    assert_eq!(post("multipart/form-data; boundary=cut", &form[..form.len() - 20]).status, 400);
}

#[test]
fn rest_runs_what_is_not_stored_and_shows_what_there_is() {
    let sandbox = Sandbox::new();
    let (key, served) = (sandbox.key("--scope agent"), sandbox.serve(""));
    let get = |path: &str| served.expect(200, &key, &format!("GET {path}"), Value::Null);
    assert_eq!(
        served.expect(200, &key, "POST /execute", json!({"yaml": echo().to_string(), "input": {"a": 1}}))["data"]["output"],
        json!({"a": 1})
    );
    assert!(
        served.expect(
            202,
            &key,
            "POST /execute?wait_ms=0",
            json!({"yaml": calling("w", format!("{}/hang", sandbox.base)).to_string()})
        )["data"]["execution_id"]
            .is_string()
    );
    assert_eq!(get("/webhooks/named")["data"]["workflows"], json!([]));

    assert_eq!(get("/components?query=parse+CSV")["data"]["components"][0]["id"], "parse_data");
    for need in ["parse+protobuf", "resize+an+image", "convert+a+video+file"] {
        let found = get(&format!("/components?query={need}"));
        assert!(found["data"]["components"] == json!([]) && found["hints"].to_string().contains("`exec`"), "{found}");
    }
    assert!(
        get("/recipes").to_string().contains("slack_post_message") && get("/recipes/slack")["data"]["id"] == "slack"
    );
    served.expect(404, &key, "GET /recipes/sql", Value::Null);
    let module = project().join("arcrun-components/example-module");
    sandbox.json(&format!("component add '{0}/contract.yaml' --wasm '{0}/reading_time.wasm'", module.display()), 0);
    assert!(get("/components/reading_time")["data"]["tests"][0]["output_contains"].is_string());
    served.expect(403, &key, "DELETE /components/reading_time", Value::Null);
    sandbox.set_credential("shop --host example.com", "canary-77e1d0").reply(0);
    let row = json!({"name": "shop", "hosts": ["example.com"], "from_environment": false});
    assert_eq!([&get("/credentials")["data"]["credentials"][0], &get("/credentials/shop")["data"]], [&row; 2]);
    let page = served.send("", "GET /docs", Value::Null).text;
    assert!(served.operations().iter().all(|(line, _)| page.contains(line)));
}
