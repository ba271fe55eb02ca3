//! The examples and the manual are true.

use std::path::PathBuf;

use arcrun_core::internal::{Schema, from_yaml};
use serde_json::Value;

use crate::support::*;

/// Each YAML block of the README, the docs, the onboarding, the skills and the examples' descriptions.
fn snippets() -> Vec<(PathBuf, String)> {
    let files = ["README.md", "AGENTS.md", "docs", "skills", "examples"]
        .map(|name| walkdir::WalkDir::new(project().join(name)));
    let pages = files.into_iter().flatten().map(|file| file.unwrap().into_path());
    let blocks = pages.filter(|file| file.extension().is_some_and(|extension| extension == "md")).flat_map(|page| {
        let text = std::fs::read_to_string(&page).unwrap();
        text.split("```yaml\n")
            .skip(1)
            .map(|rest| (page.clone(), rest.split("```").next().unwrap().to_owned()))
            .collect::<Vec<_>>()
    });
    blocks.collect()
}

/// A block is a workflow, the tests of the workflow before it, a module's contract, a recipe or a config file.
#[test]
fn every_yaml_block_is_valid() {
    let sandbox = Sandbox::new();
    let schema = Schema::new(&sandbox.json("schema", 0)["data"]).unwrap();
    assert!(snippets().len() >= 5);
    let module = project().join("arcrun-components/example-module/reading_time.wasm");
    let add_module = format!("component add contract.yaml --wasm '{}'", module.display());
    for (page, text) in snippets() {
        let value: Value = from_yaml("a block", &text).unwrap();
        let (file, line) = match () {
            () if value.get("flow").is_some() => ("workflow.yaml", "push workflow.yaml"),
            () if value.get("tests").is_some() => ("tests.yaml", "test tests.yaml"),
            () if value.get("gherkin_tests").is_some() => ("contract.yaml", &*add_module),
            () if value.get("canonical_id").or(value.get("service")).is_some() => {
                ("recipe.yaml", "recipe add recipe.yaml")
            }
            () => ("config.yaml", "executions --config config.yaml"),
        };
        let ran = sandbox.write(file, &text).run(&format!("--json {line}"));
        assert!(ran.status == 0 && !ran.stdout.contains("\"severity\""), "{}: {}", page.display(), ran.stdout);
        assert_eq!(schema.check(&value).is_ok(), file == "workflow.yaml", "{}: {text}", page.display());
    }
}

#[test]
fn the_manual_names_every_command_and_component() {
    let sandbox = Sandbox::new();
    let page = |name: &str| std::fs::read_to_string(project().join("docs").join(name)).unwrap();
    for command in sandbox.commands("") {
        assert!(page("cli.md").contains(&format!("`{command}")), "{command}");
    }
    for component in sandbox.json("component list", 0)["data"]["components"].as_array().unwrap() {
        assert!(
            ["components.md", "data.md", "jobs.md", "services.md", "search.md"]
                .map(page)
                .concat()
                .contains(&format!("`{}`", component["id"].as_str().unwrap())),
            "{component}"
        );
    }
}
