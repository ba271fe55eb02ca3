use fastrand::Rng;
use serde_json::{Value, json};

use super::*;

/// Text as a person or a service might write it: with spaces, escapes, respelled numbers and repeated keys.
fn random_text(rng: &mut Rng, depth: usize) -> String {
    const STRINGS: [&str; 7] = [r#""""#, r#""a""#, r#""\u0061""#, r#""b\\""#, r#""\"],:{""#, r#""茶\/""#, r#""\n""#];
    const OTHERS: [&str; 9] = ["null", "true", "false", "0", "-0", "1.50", "1e2", "-7", "18446744073709551615"];
    let several = |rng: &mut Rng, member: &dyn Fn(&mut Rng) -> String| {
        let count = rng.choice([0, 1, 2, 3, 40]).unwrap();
        (0..count).map(|_| member(rng)).collect::<Vec<_>>().join(" ,\n")
    };
    let key = |rng: &mut Rng| match rng.bool() {
        true => rng.choice(STRINGS).unwrap().into(),
        false => format!(r#""k{}""#, rng.u8(..)),
    };
    match rng.usize(..if depth == 0 { 2 } else { 5 }) {
        0 => rng.choice(STRINGS).unwrap().into(),
        1 => rng.choice(OTHERS).unwrap().into(),
        2 => format!("[ {}]", several(rng, &|rng| random_text(rng, depth - 1))),
        _ => format!("{{{} }}", several(rng, &|rng| format!("{}: {}", key(rng), random_text(rng, depth - 1)))),
    }
}

fn assert_reads_as(json: &Json, tree: &Value) {
    assert_eq!((json.to_string(), json.kind().name(), json.as_text()), (tree.to_string(), kind(tree), as_text(tree)));
    assert_eq!(json.item_count(), tree.as_array().map(Vec::len));
    assert!(json.get("absent").is_none() && json.item(40).is_none());
    for (position, item) in tree.as_array().into_iter().flatten().enumerate() {
        assert_reads_as(&json.item(position).unwrap(), item);
    }
    for (key, value) in tree.as_object().into_iter().flatten() {
        assert_reads_as(&json.get(key).unwrap(), value);
    }
}

#[test]
fn text_reads_and_writes_just_as_its_tree_does() {
    for seed in 0..300 {
        let text = random_text(&mut Rng::with_seed(seed), 3);
        let (json, mut tree) = (Json::parse(&text).unwrap(), parse_json(&text).unwrap());
        assert_reads_as(&json, &tree);
        assert_eq!(serde_json::to_string_pretty(&json).unwrap(), format!("{tree:#}"), "{seed}");
        tree.sort_all_objects();
        assert_eq!(Json::of(&json.sorted()).to_string(), tree.to_string(), "{seed}");
        assert_eq!(json, Json::of(&tree), "{seed}");
        assert_ne!(Json::list([json.clone(), false.into()]), Json::of(&json!([tree, true])), "{seed}");
    }
}

#[test]
fn text_that_is_cut_anywhere_is_read_without_a_panic() {
    let whole = Json::of(&json!({"a\\": [1, {"b": "\"".repeat(300)}], "c": {}})).text().clone();
    for cut in (0..whole.len()).flat_map(|at| [whole.slice(..at), whole.slice(at..)]) {
        let cut = Json::stored(cut);
        let _ =
            (cut.get("c"), cut.item(1), cut.item_count(), Json::of(&cut), cut.replace_scalars(|_, _| Some("".into())));
    }
}

#[test]
fn an_integer_of_any_length_keeps_its_digits() {
    let source =
        r#" {"a": 1, "1e5": "89000000000000000001", "a": [1.50, -9223372036854775809, 1E2, 89000000000000000123]} "#;
    let (json, compact) = (
        Json::parse(source).unwrap(),
        r#"{"a":[1.5,-9223372036854775809,100.0,89000000000000000123],"1e5":"89000000000000000001"}"#,
    );
    assert_eq!(json.to_string(), compact);
    assert_eq!(
        serde_json::from_str::<Json>(&serde_json::to_string_pretty(&json).unwrap()).unwrap().to_string(),
        compact
    );
    assert_ne!(json, Json::parse(&compact.replace("123", "124")).unwrap());
    assert_eq!(json.rounded_in_a_tree(), Some("-9223372036854775809"));
    assert_eq!(json.with_long_integers_as_text().to_value()["a"][3], "89000000000000000123");

    let json = Json::parse("[9007199254740992, 100000000000000000000, 9007199254740993]").unwrap();
    assert_eq!((json.rounded_in_a_tree(), json.rounded_as_a_double()), (None, Some("9007199254740993")));
}

#[test]
fn nesting_is_allowed_up_to_the_limit() {
    let nested = |levels: usize| "[".repeat(levels) + &"]".repeat(levels);
    assert!(Json::parse(&nested(128)).is_ok());
    assert!(Json::parse(&nested(129)).unwrap_err().contains("128"));
    assert!(Json::parse(&format!(r#""\"{}""#, "[".repeat(500))).is_ok());
}
