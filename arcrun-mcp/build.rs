//! Finds the onboarding, the skills and the examples, and rebuilds the crate when one changes.

use std::path::Path;

fn main() {
    // `content` links to them, so that a package holds them too. On Windows, Git checks a link out as a file of text.
    let folder = if Path::new("content/skills").is_dir() { "content" } else { ".." };
    println!("cargo::rustc-env=ARCRUN_CONTENT={folder}");
    for name in ["AGENTS.md", "skills", "examples"] {
        println!("cargo::rerun-if-changed={folder}/{name}");
    }
}
