//! The cases in `tests/components/*.yaml`: a node, and the `result` or `data` that it gives or words of its `error`.
//! A case that succeeds has no warning but its `warning`.

use arcrun_core::internal::from_yaml;
use serde_json::{Map, Value, json};

use crate::support::*;

async fn check(table: &str) {
    for (component, cases) in from_yaml::<Map<String, Value>>("the cases", table).unwrap() {
        for case in cases.as_array().unwrap() {
            let [mut node, expected] = [case[0].clone(), case[1].clone()];
            node["component"] = component.clone().into();
            let step = step(node).await;
            if expected.get("error").is_none() {
                assert_eq!(step["warnings"], json!(Vec::from_iter(expected.get("warning"))), "{case}");
            }
            match (expected.get("error"), expected.get("result")) {
                (Some(words), _) => assert_fails(&step, words.as_str().unwrap()),
                (_, Some(result)) => {
                    assert_eq!((&step["error"], &step["data"]["result"]), (&Value::Null, result), "{case}")
                }
                _ => assert_eq!((&step["error"], &step["data"]), (&Value::Null, &expected["data"]), "{case}"),
            }
        }
    }
}

#[tokio::test]
async fn logic() {
    check(include_str!("logic.yaml")).await;
}

#[tokio::test]
async fn code() {
    check(include_str!("code.yaml")).await;
}

#[tokio::test]
async fn data() {
    check(include_str!("data.yaml")).await;
}

#[tokio::test]
async fn no_chunk_is_a_heading_alone_and_no_word_is_lost() {
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..40 {
        let mut section = |number: usize| {
            let words = Vec::from_iter((0..rng.usize(3..60)).map(|word| format!("w{word}"))).join(" ");
            format!(
                "{}{words}.\n\n",
                [format!("# A{number}\n\n"), format!("## B\n### C{number}\n\n"), "Set\n===\n".into()][number % 3]
            )
        };
        let text = (0..6).map(&mut section).collect::<String>() + "# End";
        let max_chars = rng.usize(40..120);
        let step = step(json!({"component": "chunk_text", "text": text, "max_chars": max_chars})).await;
        let chunks = Vec::from_iter(
            step["data"]["chunks"].as_array().unwrap().iter().map(|chunk| chunk["text"].as_str().unwrap()),
        );
        assert!(
            chunks.iter().all(|chunk| chunk.contains(['w', '.']) && chunk.len() <= max_chars),
            "{max_chars}: {chunks:?}"
        );
        let words = |text: &str| Vec::from_iter(text.replace('.', " .").split_whitespace().map(String::from));
        assert_eq!(words(&chunks.join(" ")), words(&text));
    }
}

#[tokio::test]
async fn console_writes_to_the_trace_also_when_the_code_fails() {
    let step = step(json!({"component": "code", "code": "console.log('n =', 1, {a: [2]}); console.error(new Error('e')); throw 1;"})).await;
    assert_eq!(step["notes"], json!(["n = 1 {\"a\":[2]}", "Error: e"]));
}

#[tokio::test]
async fn chunks_are_the_same_for_either_line_end_and_overlap_as_asked() {
    let chunks = async |text: &str| {
        step(json!({"component": "chunk_text", "text": text, "max_chars": 24, "overlap": 11})).await["data"].clone()
    };
    let text = "# Title\n\nOne two. Three four. Five six. Seven eight.\n";
    let clean = chunks(text).await;
    assert_eq!(chunks(&text.replace('\n', "\r\n")).await, clean);
    let texts: Vec<_> =
        clean["chunks"].as_array().unwrap().iter().map(|chunk| chunk["text"].as_str().unwrap()).collect();
    assert!(
        texts.iter().all(|text| text.chars().count() <= 24) && texts.concat().matches("Three four.").count() == 2,
        "{texts:?}"
    );
}

#[tokio::test]
async fn a_text_of_many_windows_is_cut_only_at_its_paragraphs() {
    let paragraphs: Vec<_> = (0..2_000).map(|n| format!("第{n}段 is here.")).collect();
    let step = step(json!({"component": "chunk_text", "text": paragraphs.join("\n\n"), "max_chars": 20})).await;
    assert!(step["data"]["chunks"].as_array().unwrap().iter().map(|chunk| &chunk["text"]).eq(&paragraphs));
}
