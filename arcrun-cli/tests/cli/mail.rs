//! `send_mail`, against a real SMTP server.

use axum::extract::RawQuery;
use serde_json::{Value, json};

use crate::postgres_server::Postgres;
use crate::smtp_server::Smtp;
use crate::support::*;

fn mail(server: &str, mut rest: Value) -> Value {
    (rest["component"], rest["server"], rest["from"]) =
        ("send_mail".into(), server.into(), "茶行 <shop@example.com>".into());
    rest
}

#[test]
#[ignore = "needs aiosmtpd"]
fn a_mail_arrives_as_it_was_written() {
    let (sandbox, server) = (Sandbox::new(), Smtp::start());
    let url = format!("smtp://{}", server.address("plain"));
    std::fs::write(sandbox.path("a.png"), b"\x89PNG\n\r\0").unwrap();
    let node = json!({
        "to": "Ada <ada@example.com>, lin@example.com", "cc": ["grace@example.com"], "bcc": "boss@example.com",
        "subject": "訂單\r\nX-Added: yes", "text": "Tea\n.\nRice", "html": "<b>茶</b>",
        "attachments": ["{{input.file}}", {"name": "報表 \"1\".csv", "content": "a\n1\n"}],
    });
    let sent = sandbox.step(mail(&url, node), "--id x --file file=a.png", &[]).unwrap();
    let [taken] = &server.mails()[..] else { panic!() };
    assert_eq!(
        taken["recipients"],
        json!(["ada@example.com", "lin@example.com", "grace@example.com", "boss@example.com"])
    );
    assert_eq!(taken["bodies"], json!({"plain": "Tea\r\n.\r\nRice", "html": "<b>茶</b>"}));
    assert_eq!(taken["files"], json!({"a.png": b"\x89PNG\n\r\0", "報表 \"1\".csv": b"a\n1\n"}));
    let (headers, key) = (&taken["headers"], sandbox.json("trace x", 0)["data"]["steps"][1]["idempotency_key"].take());
    assert_eq!([&headers["subject"], &headers["from"]], ["訂單 X-Added: yes", "茶行 <shop@example.com>"]);
    assert_eq!([&headers["x-added"], &headers["bcc"]], [&Value::Null; 2]);
    assert_eq!([&headers["message-id"], &sent["message_id"]], [&format!("<{}@example.com>", key.as_str().unwrap()); 2]);

    for (to, says, attempts) in [
        ("later@example.com", "451", 2),
        ("nobody@example.com", "550", 1),
        ("a@example.com\nBcc: b@example.com", "no address", 1),
    ] {
        let node = json!({"to": to, "policy": {"retry": {"attempts": 2, "delay": "1ms"}}});
        assert_says(sandbox.step(mail(&url, node), "--id x", &[]), says);
        assert_eq!(sandbox.json("trace x", 0)["data"]["steps"][1]["attempts"], attempts);
    }
    assert_says(
        sandbox.step(mail(&url, json!({"to": "a@example.com", "attachments": ["{{input.none}}"]})), "", &[]),
        "attachments.0",
    );
    assert_eq!(server.mails().len(), 1);
}

#[test]
#[ignore = "needs aiosmtpd"]
fn a_password_goes_only_to_its_host_and_over_checked_tls() {
    let (sandbox, server) = (Sandbox::new(), Smtp::start());
    let trusting = [("SSL_CERT_FILE", &*server.certificate), ("ARCRUN_CREDENTIAL_PASSWORD", "p@ss/word")];
    let send = |url: &str, variables| sandbox.step(mail(url, json!({"to": "ada@example.com"})), "", variables);
    let url =
        |scheme, kind, query| format!("{scheme}://shop:{{{{credential.password}}}}@{}{query}", server.address(kind));
    for url in [url("smtps", "tls", ""), url("smtp", "starttls", "?tls=required")] {
        send(&url, &trusting).unwrap();
        assert_says(send(&url, &trusting[1..]), "certificate");
        assert_says(send(&url.replace("shop:", "other:"), &trusting), "check the user and the password");
    }
    assert_says(send(&url("smtp", "plain", "?tls=required"), &trusting), "STARTTLS");
    sandbox.set_credential("password --host example.com", "p@ss/word").reply(0);
    assert_says(send(&url("smtps", "tls", ""), &trusting), "is bound to");
    assert_eq!(
        Vec::from_iter(server.mails().iter().map(|mail| mail["tls"] == true && mail["signed_in"] == true)),
        [true; 2]
    );
}

#[test]
#[ignore = "needs aiosmtpd and PostgreSQL"]
fn the_example_syncs_pages_and_mails_their_totals() {
    let (sandbox, server, postgres) = (Sandbox::new(), Smtp::start(), Postgres::start());
    let page = async |RawQuery(query): RawQuery| match query {
        None => (
            [("link", r#"</?page=2>; rel="next""#)],
            json!({"orders": [{"id": 1, "customer": "Ada", "cents": 250}]}).to_string(),
        ),
        Some(_) => {
            ([("link", "</>; rel=first")], json!({"orders": [{"id": 2, "customer": "Ada", "cents": 100}]}).to_string())
        }
    };
    let api = sandbox.serve_too(axum::Router::new().fallback(page));
    sandbox.set_credential("smtp", &format!("smtp://{}", server.address("plain"))).reply(0);
    sandbox.json("init nightly-sync", 0);
    for database in ["sqlite://orders.db", &postgres.url].repeat(2) {
        let line = format!("run nightly-sync --input '{}'", json!({"api": api, "database": database}));
        assert_eq!(sandbox.json(&line, 0)["data"]["output"], json!({"pages": 2, "customers": 1}));
        assert_eq!(
            server.mails().pop().unwrap()["files"],
            json!({"totals.csv": b"customer,orders,cents\nAda,2,350\n".to_vec()})
        );
    }
    assert_eq!(server.mails().len(), 4);
}
