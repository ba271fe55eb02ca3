//! `parse_document`.

use arcrun_components::Settings;
use axum::routing::get;
use serde_json::{Value, json};

use crate::support::*;

/// A PDF with a line of text on each of two pages.
fn pdf() -> Vec<u8> {
    let page = |content: u8| {
        format!(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 300 200] /Contents {content} 0 R /Resources << /Font << /F 7 0 R >> >> >>"
        )
    };
    let line = |text: &str| {
        format!("<< /Length {} >>\nstream\nBT /F 12 Tf 20 100 Td ({text}) Tj ET\nendstream", 30 + text.len())
    };
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>".into(),
        "<< /Type /Pages /Kids [3 0 R 4 0 R] /Count 2 >>".into(),
        page(5),
        page(6),
        line("Green tea"),
        line("Black tea"),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".into(),
        "<< /Title (Teas) >>".into(),
    ];
    let (mut file, mut index) = (String::from("%PDF-1.4\n"), String::from("xref\n0 9\n0000000000 65535 f \n"));
    for (number, object) in (1..).zip(objects) {
        index += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{index}trailer\n<< /Size 9 /Root 1 0 R /Info 8 0 R >>\nstartxref\n{}\n%%EOF", file.len()).into()
}

const HTML: &str = "<html><head><title>Tea &amp; rice</title><style>p {}</style></head><body><h2>茶</h2><script>x()</script><p>Hot  &lt;<b>a_b</b><ul><li>1<li>2</ul><pre>x\n y</pre>";

async fn parse_file(name: &str, bytes: &[u8]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    step_in(folder.path(), Settings::personal(), json!({"component": "parse_document", "path": name})).await
}

#[tokio::test]
async fn each_format_gives_its_text_and_title_from_a_file_or_a_url() {
    let markdown = parse_file("a.md", "\u{feff}```\r\n# not this\r\n```\r\n# Menu\r\n".as_bytes()).await;
    assert_eq!(markdown["data"], json!({"text": "```\n# not this\n```\n# Menu\n", "title": "Menu"}));
    let html = parse_file("a.HTML", HTML.as_bytes()).await;
    assert_eq!(html["data"], json!({"text": "## 茶\n\nHot <a_b\n\n1\n2\n\nx\n y", "title": "Tea & rice"}));
    let document = parse_file("a.pdf", &pdf()).await;
    assert!(fits(&json!({"title": "Teas", "pages": 2}), &document["data"]), "{document}");
    assert_eq!(
        document["data"]["text"].as_str().unwrap().split_whitespace().collect::<Vec<_>>(),
        ["Green", "tea", "Black", "tea"]
    );

    let base =
        serve(axum::Router::new().route("/page", get(axum::response::Html(HTML))).route("/download", get(pdf()))).await;
    let fetch = async |path: &str| step(json!({"component": "parse_document", "url": format!("{base}{path}")})).await;
    assert_eq!((&fetch("/page").await["data"], &fetch("/download").await["data"]), (&html["data"], &document["data"]));
    assert_fails(&fetch("/nope").await, "HTTP 404");
}

#[tokio::test]
async fn a_corrupt_pdf_fails_its_own_step() {
    for bytes in [&b""[..], b"%PDF-1.4 and nothing more", &pdf()[..300]] {
        assert_fails(&parse_file("bad.pdf", bytes).await, "`bad.pdf` cannot be parsed");
    }
}

#[tokio::test]
async fn a_pdf_with_pages_and_no_text_warns() {
    let blank = String::from_utf8(pdf()).unwrap().replace("Green tea", "         ").replace("Black tea", "         ");
    let step = parse_file("scan.pdf", blank.as_bytes()).await;
    assert_eq!((&step["data"]["pages"], &step["warnings"]), (&json!(2), &json!(["no_text"])));
}

#[tokio::test]
async fn an_unknown_format_is_refused_with_the_known_ones() {
    assert_fails(&parse_file("x.png", b"\x89PNG\0\0").await, "HTML or PDF");
}

#[tokio::test]
async fn the_title_is_the_first_top_heading_outside_code() {
    let parsed = parse_file("x.md", b"~~~\n# a comment\n~~~\n\nThe `real` one\n===\n").await;
    assert_eq!(parsed["output"]["data"]["title"], "The real one");
}
