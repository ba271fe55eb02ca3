//! `parse_data` and `parse_document` on files: encodings, sheets and archives.

use arcrun_components::Settings;
use serde_json::{Value, json};

use crate::support::*;

async fn parse(mut node: Value, media_type: &str, bytes: &[u8]) -> Value {
    let engine = engine(Settings::restricted());
    node["from"] = file(&engine, media_type, bytes).await;
    node["component"] = if node["format"].is_null() { "parse_document" } else { "parse_data" }.into();
    step_of(&engine, one_node(&node)).await
}

#[tokio::test]
async fn an_encoding_is_named_or_declared_and_never_guessed() {
    let gbk = |text: &str| encoding_rs::GBK.encode(text).0.into_owned();
    let utf16: Vec<_> = "\u{feff}a\t b\n茶\t1".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (node, media_type, bytes) in [
        (json!({"format": "csv", "encoding": "gbk"}), "text/csv; charset=utf-8", gbk("a\n茶")),
        (json!({"format": "csv"}), "text/csv; charset=GBK", gbk("a\n茶")),
        (json!({"format": "csv"}), "text/csv", utf16),
        (json!({"format": "xml"}), "text/xml", gbk("<?xml version='1.0' encoding='GB2312'?><a>茶</a>")),
        (json!({"format": "xml"}), "text/xml", "<?xml version='1.0' encoding='utf-16'?><a>茶</a>".into()),
        (
            json!({"format": "feed"}),
            "text/xml",
            gbk("<?xml version='1.0' encoding='GBK'?><rss version='2.0'><channel><title>茶</title></channel></rss>"),
        ),
        (json!({}), "text/html", gbk("<meta charset=gbk><p>茶")),
        (json!({}), "text/html", "<meta http-equiv=Content-Type content='text/html; charset=gbk'><p>茶".into()),
    ] {
        let step = parse(node, media_type, &bytes).await;
        assert!(step["data"].to_string().contains("\"茶\""), "{step}");
    }
    assert_fails(&parse(json!({"format": "csv"}), "text/csv", &gbk("a\n茶")).await, "name its `encoding`");
}

fn relationships(targets: &[(&str, &str)]) -> String {
    let one = |(number, (kind, target)): (usize, &(&str, &str))| {
        format!(
            r#"<Relationship Id="r{number}" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}" Target="{target}"/>"#
        )
    };
    let all: String = targets.iter().enumerate().map(one).collect();
    format!(
        r#"<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{all}</Relationships>"#
    )
}

fn workbook() -> Vec<u8> {
    let text = |at: &str, text: &str| format!(r#"<c r="{at}" t="inlineStr"><is><t>{text}</t></is></c>"#);
    let sheet = |rows: &[String]| {
        format!("<worksheet><sheetData><row>{}</row></sheetData></worksheet>", rows.join("</row><row>"))
    };
    let orders = sheet(&[
        text("B1", "Orders"),
        [text("B3", "ID"), text("C3", "Day"), text("D3", "Total")].concat(),
        r#"<c r="B4"><v>7</v></c><c r="C4" s="1"><v>46156</v></c><c r="D4"><f>1+0.5</f><v>1.5</v></c>"#.into(),
        text("B900000", "007") + r#"<c r="D900000"><f>D4</f></c>"#,
    ]);
    zipped(&[
        ("_rels/.rels", &relationships(&[("officeDocument", "xl/workbook.xml")])),
        (
            "xl/workbook.xml",
            r#"<workbook xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"><sheets>
            <sheet name="Cover" sheetId="1" r:id="r0"/><sheet name="Orders" sheetId="2" r:id="r1"/></sheets></workbook>"#,
        ),
        (
            "xl/_rels/workbook.xml.rels",
            &relationships(&[("worksheet", "worksheets/1.xml"), ("worksheet", "worksheets/2.xml")]),
        ),
        ("xl/styles.xml", r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>"#),
        ("xl/worksheets/1.xml", &sheet(&[text("A1", "Note"), text("A2", "Hello")])),
        ("xl/worksheets/2.xml", &orders),
    ])
}

#[tokio::test]
async fn a_sheet_is_found_by_its_header_and_its_cells_keep_their_types() {
    let read = async |node| parse(node, "application/octet-stream", &workbook()).await;
    let orders = read(json!({"format": "xlsx", "columns": ["id", "day", "total"]})).await;
    let rows = json!([{"id": 7, "day": "2026-05-14", "total": 1.5}, {"id": "007", "day": null, "total": null}]);
    assert_eq!((&orders["data"]["rows"], &orders["warnings"]), (&rows, &json!(["formula_not_computed"])), "{orders}");
    let first = read(json!({"format": "xlsx"})).await;
    assert_eq!((&first["data"]["rows"], &first["warnings"]), (&json!([{"Note": "Hello"}]), &json!(["other_sheets"])));
    assert_fails(&read(json!({"format": "xlsx", "sheet": "orders"})).await, "name them in `columns`");
    assert_fails(&read(json!({"format": "xlsx", "sheet": "May"})).await, "one of `Cover`, `Orders`");
    assert_fails(&read(json!({"format": "xlsx", "columns": ["id", "sum"]})).await, "no column `sum`");
}

#[tokio::test]
async fn an_archive_that_unpacks_past_the_limit_is_refused() {
    let mut bytes = zipped(&[("xl/workbook.xml", "x")]);
    let entry = bytes.windows(4).position(|start| start == b"PK\x01\x02").unwrap();
    bytes[entry + 24..entry + 28].copy_from_slice(&(1_u32 << 30).to_le_bytes());
    for node in [json!({"format": "xlsx"}), json!({})] {
        assert_fails(&parse(node, "application/zip", &bytes).await, "unpacks past the limit of 256 MiB");
    }
}

#[tokio::test]
async fn a_docx_keeps_its_empty_cells() {
    let cell = |text: &str| format!("<w:tc><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:tc>");
    let rows =
        [["Item", "Debit", "Credit"], ["Rent", "", "30"]].map(|row| format!("<w:tr>{}</w:tr>", row.map(cell).concat()));
    let body = format!(
        r#"<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body>
        <w:p><w:r><w:t>茶 in May</w:t></w:r></w:p><w:tbl>{}
        <w:tr><w:tc><w:tcPr><w:gridSpan w:val="2"/></w:tcPr><w:p><w:r><w:t>Sum</w:t></w:r></w:p></w:tc>{}</w:tr></w:tbl></w:body></w:document>"#,
        rows.concat(),
        cell("30")
    );
    let types = r#"<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types"><Override PartName="/word/document.xml"
        ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"/></Types>"#;
    let root = relationships(&[("officeDocument", "word/document.xml")]);
    let bytes = zipped(&[("[Content_Types].xml", types), ("_rels/.rels", &root), ("word/document.xml", &body)]);
    let step = parse(json!({}), "application/octet-stream", &bytes).await;
    let text = step["data"]["text"].as_str().unwrap_or_default();
    assert!(text.starts_with("茶 in May") && text.ends_with("| Rent |  | 30 |\n| Sum |  | 30 |"), "{step}");
}
