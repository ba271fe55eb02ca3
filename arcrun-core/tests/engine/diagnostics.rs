//! What the compiler reports, as the annotated workflows in `tests/cases/diagnostics.txt`.

use arcrun_core::{Diagnostic, Error};

use crate::support::*;

async fn diagnostics(text: &str) -> Vec<Diagnostic> {
    let compiled = Calls::default().builder().build().unwrap().compile(text).await;
    compiled.map_or_else(|error: Error| error.diagnostics().to_vec(), |plan| plan.diagnostics().to_vec())
}

/// A line `#  ^ code: words` expects that code at the caret's column in the line above, and the words in what it says.
#[tokio::test]
async fn each_problem_is_reported_at_its_place_with_its_fix() {
    for case in include_str!("../cases/diagnostics.txt").split("\n=== ").skip(1) {
        let (title, annotated) = case.split_once('\n').unwrap();
        let (mut lines, mut expected) = (Vec::new(), Vec::new());
        for line in annotated.lines() {
            match line.split_once("^ ").filter(|_| line.starts_with(['#', '^'])) {
                Some((before, note)) => {
                    expected.push((lines.len(), before.chars().count() + 1, note.split_once(": ").unwrap()))
                }
                None => lines.push(line),
            }
        }
        let clean = lines.join("\n");
        let found = diagnostics(&clean).await;
        let places: Vec<_> = found.iter().map(|found| (found.line, found.column, found.code)).collect();
        assert_eq!(
            places,
            Vec::from_iter(expected.iter().map(|(line, column, (code, _))| (*line, *column, *code))),
            "{title}: {found:#?}"
        );
        for (found, (_, _, (_, words))) in found.iter().zip(expected) {
            assert!(!found.fix.is_empty() && found.to_string().contains(words), "{title}: {found} should say {words}");
        }
        assert_eq!(
            diagnostics(&format!("\u{feff}{}", clean.replace('\n', "\r\n"))).await,
            found,
            "{title}, saved on Windows"
        );
    }
}

#[tokio::test]
async fn what_comes_along_with_pasted_text_is_named() {
    for (text, place, words) in [
        ("```yaml\nname: w\n```", (1, 1), "backquotes"),
        ("name:\u{a0}w\nflow: []", (1, 6), "U+00A0"),
        ("name: w\nflow:\n\u{3000}- a >> PIPE >> b\nconfig: {}", (3, 1), "U+3000"),
        ("name: a\u{a0}b\nflow: ]", (2, 7), "brackets"),
    ] {
        let found = &diagnostics(text).await[0];
        assert!((found.line, found.column) == place && found.to_string().contains(words), "{text}: {found}");
    }
}

#[tokio::test]
async fn the_interrupt_set_has_the_nodes_with_an_edge_that_ask_nothing() {
    let flow = ["input >> PIPE >> zed", "zed >> PIPE >> ask", "ask >> PIPE >> abe", "abe >> FOREACH x >> last"];
    let text =
        workflow(&flow, serde_json::json!({"zed": {}, "ask": {"component": "UserFillUp"}, "abe": {}, "last": {}}));
    let engine = Calls::default().builder().build().unwrap();
    assert_eq!(engine.compile(&text).await.unwrap().interrupt_after(), ["abe", "input", "zed"]);
    let refused = engine.validate(&run(&text).unattended(true)).await.unwrap_err();
    assert!(refused.diagnostics()[0].message.contains("`ask`"), "{refused}");
}

#[tokio::test]
async fn a_path_with_countless_ways_back_compiles() {
    let flow =
        ["result", "output", "end", "done"].map(|last| format!("input >> FOREACH {last}_item IN input.list >> {last}"));
    let output = format!("{{{{input{}.key}}}}", ".results.0".repeat(40));
    let text = serde_json::json!({"name": "w", "flow": flow, "output": output}).to_string();
    assert_eq!(World::new().engine().compile(&*text).await.unwrap().nodes().len(), 5);
}
