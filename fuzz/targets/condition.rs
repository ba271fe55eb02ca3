//! Parses and tests a condition, and its negation.

#![no_main]

use arcrun_core::internal::{Condition, Json};
use arcrun_fuzz::VALUES;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(condition) = Condition::parse(text) else { return };
    match Condition::parse(&format!("!({text})")) {
        Ok(negation) => assert_ne!(condition.holds(&Json::of(&*VALUES)), negation.holds(&Json::of(&*VALUES))),
        Err(problem) => assert!(problem.contains("limit"), "{problem}"),
    }
});
