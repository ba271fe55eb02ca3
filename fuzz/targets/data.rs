//! Parses a table, XML or a feed, whose format is the first byte. The rows of a table must come back from CSV as they were.

#![no_main]

use std::sync::LazyLock;

use arcrun_components::Settings;
use arcrun_core::{Engine, Run, Workflow};
use arcrun_fuzz::block_on;
use serde_json::json;

const FORMATS: [&str; 6] = ["csv", "ndjson", "json", "yaml", "xml", "feed"];
const WORKFLOW: &str = r#"
name: data
flow: [input >> ON_SUCCESS >> parse, parse >> IF(input.format == 'csv') >> write, write >> ON_SUCCESS >> again]
config:
  parse: {component: parse_data, from: "{{input.text}}", format: "{{input.format}}"}
  write: {component: format_data, rows: "{{parse.rows}}", format: csv, raw: true}
  again: {component: parse_data, from: "{{write.text}}", format: csv, delimiter: ","}
"#;

static ENGINE: LazyLock<(Engine, Workflow)> = LazyLock::new(|| {
    let engine = arcrun_components::builder(Settings::restricted()).build().unwrap();
    let plan = block_on(engine.compile(WORKFLOW)).unwrap();
    (engine, (&plan).into())
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((format, Ok(text))) = bytes.split_first().map(|(first, rest)| (first, str::from_utf8(rest))) else {
        return;
    };
    let input = json!({"format": FORMATS[usize::from(*format) % FORMATS.len()], "text": text});
    let steps = block_on(ENGINE.0.preview(Run::new(ENGINE.1.clone()).input(input))).unwrap().steps;
    if let [_, parsed, _, again] = &steps[..]
        && let Some(rows) = again.output["data"].get("rows")
    {
        assert_eq!(*rows, parsed.output["data"]["rows"]);
    }
});
