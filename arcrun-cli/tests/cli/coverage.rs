//! The table in docs/coverage.md names every command, tool and route, and nothing that does not exist.

use std::collections::BTreeSet;

use crate::agent::Agent;
use crate::support::*;

/// What stands in backquotes in one column.
fn named(column: usize) -> BTreeSet<String> {
    let page = std::fs::read_to_string(project().join("docs/coverage.md")).unwrap();
    let cells = page.lines().filter(|line| line.starts_with('|')).map(|row| row.split('|').nth(column).unwrap());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(String::from).collect()
}

#[test]
fn the_coverage_table_is_true() {
    let sandbox = Sandbox::new();
    let sources = ["core", "store", "components", "mcp", "http"]
        .map(|name| walkdir::WalkDir::new(project().join(format!("arcrun-{name}/src"))));
    let code: String =
        sources.into_iter().flatten().filter_map(|file| std::fs::read_to_string(file.unwrap().path()).ok()).collect();
    for name in named(2) {
        let function = name.rsplit(':').next().unwrap();
        assert!(code.replace("async ", "").replace('<', "(").contains(&format!("pub fn {function}(")), "{name}");
    }
    assert_eq!(named(3), sandbox.commands("").into_iter().collect());
    assert_eq!(
        named(4),
        Agent::connect(&sandbox, "").list_tools().iter().map(|tool| tool.replace("arcrun_", "")).collect()
    );
    assert_eq!(named(5), sandbox.serve("").operations().into_iter().map(|(line, _)| line).collect());
}
