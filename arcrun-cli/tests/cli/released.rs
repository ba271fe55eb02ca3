//! What was written for a release still compiles. `tests/released/VERSION` holds it, and never changes.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::*;

fn releases() -> Vec<PathBuf> {
    let folders = fs::read_dir(project().join("arcrun-cli/tests/released")).unwrap();
    let folders: Vec<_> = folders.map(|folder| folder.unwrap().path()).collect();
    assert!(!folders.is_empty());
    folders
}

/// A version is in every fingerprint, so a new one would make `retry` send finished work again.
#[test]
fn released_components_keep_their_versions() {
    let sandbox = Sandbox::new();
    for release in releases() {
        let versions: Value = fs::read_to_string(release.join("components.json")).unwrap().parse().unwrap();
        for (id, version) in versions.as_object().unwrap() {
            assert_eq!(sandbox.json(&format!("component show {id}"), 0)["data"]["version"], *version, "{id}");
        }
    }
}

/// Every replay compiles the stored text, so a new error would make stored executions unreadable.
#[test]
fn released_workflows_still_compile() {
    let sandbox = Sandbox::new();
    let module = project().join("arcrun-components/example-module");
    sandbox.json(&format!("component add '{0}/contract.yaml' --wasm '{0}/reading_time.wasm'", module.display()), 0);
    for release in releases() {
        let workflows = fs::read_to_string(release.join("workflows.yaml")).unwrap();
        for workflow in workflows.split("\n---\n").skip(1) {
            sandbox.write("workflow.yaml", workflow).json("validate workflow.yaml", 0);
        }
    }
}
