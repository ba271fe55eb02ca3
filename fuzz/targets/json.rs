//! Reads the parts of JSON that is kept as text. They must be those of its tree.

#![no_main]

use arcrun_core::internal::{Json, parse_json};
use serde_json::Value;

fn assert_same(text: &Json, tree: &Value) {
    assert_eq!(text.item_count(), tree.as_array().map(Vec::len));
    assert_eq!(text.as_str().as_deref(), tree.as_str());
    for (position, (part, item)) in text.items().zip(tree.as_array().into_iter().flatten()).enumerate() {
        assert_eq!(text.item(position).as_ref(), Some(&part));
        assert_same(&part, item);
    }
    let members = tree.as_object().cloned().unwrap_or_default();
    assert!(text.members().map(|(key, _)| key).eq(members.keys().map(String::as_str)));
    members.iter().for_each(|(key, member)| assert_same(&text.get(key).unwrap(), member));
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (Ok(compact), Ok(tree)) = (Json::parse(text), parse_json(text)) else { return };
    assert_same(&compact, &tree);
    assert_eq!(Json::parse(&compact.to_string()).unwrap().text(), compact.text());
    assert_eq!(compact.with_long_integers_as_text().rounded_in_a_tree(), None);
    assert_eq!(Json::of(&compact.sorted()).text().len(), compact.text().len());
    // A long list is read through an index.
    if text.len() < 100 {
        assert_same(&Json::list(vec![compact; 200]), &vec![tree; 200].into());
    }
});
