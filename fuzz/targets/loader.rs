//! Loads YAML or JSON. What loads must load the same once it is written as JSON.

#![no_main]

use arcrun_core::internal::{Json, from_yaml, parse_json};
use arcrun_fuzz::assert_placed;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (tree, compact) = (parse_json(text), Json::parse(text));
    assert_eq!(tree.map(|tree| tree.to_string()).ok(), compact.map(|compact| compact.to_string()).ok());
    match from_yaml::<Value>("the file", text) {
        Ok(value) => assert_eq!(from_yaml::<Value>("the file", &value.to_string()).unwrap(), value),
        Err(refusal) => assert_placed(&refusal),
    }
});
