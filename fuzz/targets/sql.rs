//! Cuts a query into statements. One with no `:` and no `;` must stay as it is.

#![no_main]

#[allow(dead_code)]
#[path = "../../arcrun-components/src/sql/statements.rs"]
mod statements;

libfuzzer_sys::fuzz_target!(|query: &str| {
    for statement in statements::split(query).unwrap_or_default() {
        assert!(statement.names.iter().all(|name| query.contains(&format!(":{name}"))));
        assert!(query.contains([':', ';']) || statement.text == query.trim_end() || statement.text == query);
    }
});
