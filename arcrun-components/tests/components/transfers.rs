//! Bytes over HTTP: files, compression, forms, and replies that are not what they claim.

use arcrun_components::{Settings, add_recipe};
use arcrun_core::{Engine, Run};
use async_compression::tokio::bufread::{BrotliEncoder, DeflateEncoder, GzipEncoder, ZlibEncoder, ZstdEncoder};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::http::Mock;
use crate::support::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\xff";

/// Has the mock give these bytes back, under these headers.
async fn reply(engine: &Engine, bytes: &[u8], headers: &[(&str, &str)], mut node: Value) -> Value {
    let mock = Mock::start().await;
    node["headers"] = headers.iter().map(|(name, value)| (format!("x-set-{name}"), *value)).collect();
    (node["component"], node["method"]) = ("http_request".into(), "PUT".into());
    (node["url"], node["body"]) = (format!("{}/a%20b.bin", mock.base).into(), file(engine, "x/y", bytes).await);
    step_of(engine, one_node(&node)).await
}

#[tokio::test]
async fn what_is_not_text_is_a_file_with_the_same_bytes() {
    let engine = engine(Settings::personal());
    let late = [&vec![b'a'; 3 << 19][..], b"\xff"].concat();
    for (bytes, media_type, node) in [
        (PNG, "image/png", json!({})),
        (PNG, "image/png; charset=ISO-8859-1", json!({})),
        (b"\xff\xfea\0", "audio/mpeg", json!({})),
        (b"tea \xe8\x8c", "application/x-cut", json!({})),
        (&late, "application/octet-stream", json!({})),
        (b"\xef\xbb\xbf{}", "application/json", json!({"as": "file"})),
        (b"", "text/plain", json!({"as": "file"})),
    ] {
        let step = reply(&engine, bytes, &[("content-type", media_type)], node).await;
        let body = &step["data"]["body"];
        assert!(fits(&json!({"size": bytes.len(), "media_type": media_type, "name": "a b.bin"}), body), "{step}");
        assert!(bytes_of(&engine, body).await == bytes && step["warnings"] == json!([]), "{step}");
    }
    for (bytes, media_type, text, warnings) in [
        (&b"\xe9"[..], "application/x-text; charset=latin1", "é", json!([])),
        (b"caf\xe9", "text/csv", "caf\u{fffd}", json!(["lossy_text"])),
        (br#""\ud83d""#, "application/json", r#""\ud83d""#, json!(["invalid_json"])),
        (b"", "application/json", "", json!([])),
    ] {
        let step = reply(&engine, bytes, &[("content-type", media_type)], json!({})).await;
        assert_eq!((&step["data"]["body"], &step["warnings"]), (&text.into(), &warnings));
    }
}

async fn all_of(mut source: impl AsyncRead + Unpin) -> Vec<u8> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes).await.map(|_| bytes).unwrap()
}

#[tokio::test]
async fn each_compression_is_undone_and_a_cut_one_fails() {
    let (engine, value) = (engine(Settings::personal()), json!(Vec::from_iter(0..500)));
    let plain = value.to_string().into_bytes();
    let (gzip, halves) = (all_of(GzipEncoder::new(&*plain)).await, plain.split_at(100));
    for (coding, packed) in [
        ("gzip", gzip.clone()),
        ("GZIP", [all_of(GzipEncoder::new(halves.0)).await, all_of(GzipEncoder::new(halves.1)).await].concat()),
        ("deflate", all_of(ZlibEncoder::new(&*plain)).await),
        ("deflate", all_of(DeflateEncoder::new(&*plain)).await),
        ("br", all_of(BrotliEncoder::new(&*plain)).await),
        ("zstd", all_of(ZstdEncoder::new(&*plain)).await),
        ("gzip, br", all_of(BrotliEncoder::new(&*gzip)).await),
    ] {
        let get = async |bytes| reply(&engine, bytes, &[("content-encoding", coding)], json!({})).await;
        let data = get(&packed).await["data"].take();
        assert_eq!((&data["json"], &data["headers"]["content-encoding"]), (&value, &coding.into()));
        assert_fails(&get(&packed[..packed.len() - 9]).await, coding);
        assert_eq!(get(b"").await["data"]["body"], "");
    }
}

#[tokio::test]
async fn the_limit_on_a_file_applies_to_what_is_unpacked() {
    let engine = arcrun_components::builder(Settings::personal()).file_limit(10_000).build().unwrap();
    let packed = all_of(ZstdEncoder::new(&[0; 10_001][..])).await;
    assert_fails(
        &reply(&engine, &packed, &[("content-encoding", "zstd")], json!({"as": "file"})).await,
        "`file_limit`",
    );
}

#[tokio::test]
async fn json_that_is_needed_and_invalid_fails_and_is_not_sent_again() {
    let (mock, engine) = (Mock::start().await, engine(Settings::personal()));
    let headers = json!({"x-set-content-type": "application/problem+json"});
    let post = json!({"component": "http_request", "url": mock.base, "method": "POST", "headers": headers, "body": "{", "policy": {"retry": {"attempts": 3}}});
    let (check, keep) = (
        json!({"component": "if_control", "input": {"reply": "{{post.data}}"}, "condition": "!reply.json.next"}),
        json!({"component": "filter", "items": "{{input.results}}", "condition": "json.ok"}),
    );
    let each = "input >> FOREACH x IN input.list >> post";
    for (flow, other, output, status) in [
        (&["post >> IF(json.next) >> done"][..], None, "", "failed"),
        (&["post >> ON_SUCCESS >> done"], None, "{{post.data.json.id}}", "failed"),
        (&["input >> REPEAT page UNTIL(!json.next) >> post", "post >> ON_SUCCESS >> result"], None, "", "failed"),
        (&["post >> ON_SUCCESS >> result", "result >> IF(json.next) >> done"], None, "", "failed"),
        (&["post >> ON_SUCCESS >> other"], Some(check), "", "failed"),
        (&[each], None, "{{input.results.0.data.json.id}}", "failed"),
        (&[each, "input >> ON_SUCCESS >> other"], Some(keep), "", "failed"),
        (&[each], None, "{{input.results.0.status}}", "succeeded"),
        (&["post >> IF(status == 200) >> done"], None, "{{post.json.id | default(0)}}", "succeeded"),
    ] {
        let config = Value::from_iter([("post", post.clone())].into_iter().chain(other.map(|other| ("other", other))));
        let workflow = json!({"name": "w", "flow": flow, "config": config, "output": output});
        let execution = engine.run(Run::new(workflow.to_string()).input(json!({"list": [1]}))).await.unwrap();
        assert_eq!((&*execution.status.to_string(), mock.take().len()), (status, 1), "{flow:?}");
        assert!(execution.warnings.iter().any(|warning| warning.code == "invalid_json"));
    }
}

#[tokio::test]
async fn an_error_that_says_there_is_none_is_none() {
    let mock = Mock::start().await;
    for error in [json!(false), json!(0), json!(""), json!([]), json!({})] {
        let node =
            json!({"component": "http_request", "url": mock.base, "method": "POST", "body_json": {"error": error}});
        assert_eq!(step(node).await["status"], "succeeded", "{error}");
        let url_component = json!({"component": mock.base, "success": true, "error": error});
        assert_eq!(step(url_component).await["status"], "succeeded", "{error}");
    }
}

#[tokio::test]
async fn forms_and_uploads_keep_text_as_text_and_files_as_bytes() {
    let (mock, engine) = (Mock::start().await, engine(Settings::personal()));
    let mut logo = file(&engine, "image/png", PNG).await;
    logo["name"] = "a\"\r\n.png".into();
    let send = async |mut node: Value| {
        if node["component"].is_null() {
            (node["component"], node["method"], node["url"]) =
                ("http_request".into(), "POST".into(), mock.base.clone().into());
        }
        (step_of(&engine, one_node(&node)).await, mock.take().pop().unwrap_or_default())
    };
    assert_eq!(send(json!({"form": {"a b": ["1&", "="], "no": null}})).await.1["body"], "a%20b=1%26&a%20b=%3D");

    add_recipe(
        &engine,
        &format!(
            "{{canonical_id: upload, endpoint: '{}', as: file, multipart: {{n: '{{{{n}}}}', f: '{{{{f}}}}'}}}}",
            mock.base
        ),
    )
    .await
    .unwrap();
    for node in [json!({"multipart": {"n": 1, "f": logo}}), json!({"component": "upload", "n": 1, "f": logo})] {
        let (step, sent) = send(node).await;
        let boundary =
            sent["headers"]["content-type"].as_str().unwrap().strip_prefix("multipart/form-data; boundary=").unwrap();
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"n\"\r\n\r\n1\r\n--{boundary}\r\n\
             Content-Disposition: form-data; name=\"f\"; filename=\"a%22%0D%0A.png\"\r\nContent-Type: image/png\r\n\r\n"
        );
        let expected = [head.as_bytes(), PNG, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
        assert_eq!(bytes_of(&engine, &step["data"]["body"]).await, expected);
        assert_eq!(sent["headers"]["content-length"], expected.len().to_string());
    }

    add_recipe(&engine, &format!("{{canonical_id: plain, endpoint: '{}'}}", mock.base)).await.unwrap();
    let (step, sent) = send(json!({"component": "plain", "body": logo, "name": "x"})).await;
    assert_eq!((&step["data"]["body"]["$file"], &sent["line"]), (&logo["$file"], &"POST /?name=x".into()));
    assert_eq!(sent["headers"]["content-type"], "image/png");

    let mut missing = logo.clone();
    missing["$file"] = "0".repeat(64).into();
    for (node, words) in [
        (json!({"query": {"f": logo}}), "a file is no text"),
        (json!({"form": {"f": logo}}), "a file is no text"),
        (json!({"body_json": logo}), "give it as `body`"),
        (json!({"body": missing}), "has no file"),
        (json!({"body": "a", "form": {}}), "not both"),
    ] {
        let (step, sent) = send(node).await;
        assert_fails(&step, words);
        assert_eq!(sent, Value::Null);
    }
}

#[tokio::test]
async fn a_file_that_echoes_a_credential_is_not_stored() {
    let mock = Mock::start().await;
    let node = json!({"component": "http_request", "url": mock.base, "method": "PUT", "body": "{{credential.key}}", "as": "file"});
    assert_fails(&step(node).await, "the file holds [credential.key]");
}

#[tokio::test]
async fn a_file_is_copied_from_disk_to_disk() {
    let (folder, engine) = (tempfile::tempdir().unwrap(), engine(Settings::personal()));
    let bytes = PNG.repeat(200_000);
    std::fs::write(folder.path().join("a.png"), &bytes).unwrap();
    let call = async |node: Value| step_of(&engine, one_node(&node).folder(folder.path())).await;
    assert_fails(&call(json!({"component": "read_file", "path": "a.png"})).await, "`as: file`");
    let content =
        call(json!({"component": "read_file", "path": "a.png", "as": "file"})).await["data"]["content"].take();
    assert_eq!(
        call(json!({"component": "write_file", "path": "b", "content": content})).await["data"]["size"],
        bytes.len()
    );
    assert!(std::fs::read(folder.path().join("b")).unwrap() == bytes && content["media_type"] == "image/png");
}
