//! The console, in a real Chromium. The tests themselves are in `clients/console.test.mjs`.

use std::process::Command;

use crate::support::project;

#[test]
#[ignore = "needs Chromium: run scripts/test"]
fn the_console_works_in_a_browser() {
    let mut node = Command::new("node");
    node.args(["--test", "--test-reporter=spec", "--test-timeout=600000", "console.test.mjs"])
        .env("ARCRUN", env!("CARGO_BIN_EXE_arcrun"));
    let output =
        node.current_dir(project().join("arcrun-cli/tests/clients")).env("NO_PROXY", "127.0.0.1").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}
