//! The commands in the manual's `console` blocks give the output that the manual shows.
//!
//! Each page runs in a folder and a store of its own. A `yaml` block that starts with `# NAME` is saved as that file.
//! In an output, `…` stands for any text in its line, and alone for any lines. While a command that ends in `&` is
//! running, the others are repeated until they match.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::*;

/// Whether `items` are `pattern`, in which each wildcard stands for any number of them.
fn fits<T: Copy + PartialEq>(pattern: &[T], items: &[T], wildcard: T, is_like: &impl Fn(T, T) -> bool) -> bool {
    match (pattern, items) {
        ([], _) => items.is_empty(),
        ([first, rest @ ..], _) if *first == wildcard => {
            (0..=items.len()).any(|skipped| fits(rest, &items[skipped..], wildcard, is_like))
        }
        ([first, rest @ ..], [item, items @ ..]) => is_like(*first, *item) && fits(rest, items, wildcard, is_like),
        (_, []) => false,
    }
}

fn shows(expected: &str, output: &str) -> bool {
    let line_fits = |pattern: &str, line: &str| {
        let [pattern, line] = [pattern, line].map(|text| text.chars().collect::<Vec<_>>());
        fits(&pattern, &line, '…', &|a, b| a == b)
    };
    let [expected, output] = [expected, output].map(|text| text.trim_end().lines().collect::<Vec<_>>());
    fits(&expected, &output, "…", &line_fits)
}

struct Session {
    home: tempfile::TempDir,
    folder: tempfile::TempDir,
    background: Option<Process>,
}

impl Session {
    fn shell(&self, script: &str) -> Process {
        let programs = Path::new(env!("CARGO_BIN_EXE_arcrun")).parent().unwrap();
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", script]).current_dir(&self.folder).env_clear().env("HOME", self.home.path());
        shell.env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
        Process::of(shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()))
    }

    /// Gives the output if it is not the expected one.
    fn run(&mut self, command: &str, expected: &str) -> Result<(), String> {
        if let Some(command) = command.strip_suffix(" &") {
            self.background = Some(self.shell(&format!("exec {command}")));
            return Ok(());
        }
        if command == "kill -9 $!" {
            return self.background.take().map(Process::kill).ok_or("nothing is running".into());
        }
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let output = self.shell(&format!("exec 2>&1; {command}")).finish().stdout;
            if shows(expected, &output) {
                return Ok(());
            }
            if self.background.is_none() || Instant::now() > deadline {
                return Err(output);
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

/// Runs a page, and gives the number of its commands.
fn run_page(page: &Path) -> usize {
    let [home, folder] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (mut session, mut commands) = (Session { home, folder, background: None }, 0);
    for block in std::fs::read_to_string(page).unwrap().split("\n```").skip(1).step_by(2) {
        let Some((language, text)) = block.split_once('\n') else { continue };
        let file = text.lines().next().and_then(|line| line.strip_prefix("# ")).filter(|name| !name.contains(' '));
        match (language, file) {
            ("yaml", Some(name)) => std::fs::write(session.folder.path().join(name), format!("{text}\n")).unwrap(),
            ("console", _) => {
                for exchange in format!("\n{text}").split("\n$ ").skip(1) {
                    let (command, expected) = exchange.split_once('\n').unwrap_or((exchange, ""));
                    if let Err(output) = session.run(command, expected) {
                        panic!("{}: `{command}` should give\n{expected}\nand gives\n{output}", page.display());
                    }
                    commands += 1;
                }
            }
            _ => {}
        }
    }
    commands
}

#[test]
fn the_tutorial_runs_as_it_is_written() {
    assert!(run_page(&project().join("docs/tutorial.md")) >= 10);
}

#[test]
fn the_other_pages_run_as_they_are_written() {
    let files = walkdir::WalkDir::new(project().join("docs")).into_iter().map(|file| file.unwrap().into_path());
    let is_other_page = |file: &PathBuf| file.extension() == Some("md".as_ref()) && !file.ends_with("tutorial.md");
    let pages = files.filter(is_other_page).chain([project().join("README.md")]);
    assert!(pages.map(|page| run_page(&page)).sum::<usize>() >= 10);
}

#[test]
fn an_output_must_match_but_for_its_ellipses() {
    assert!(shows("id …: ok\n…\nend", "id 7: ok\na\nb\nend\n"));
    for output in ["id 7: no\nend", "id 7: ok", "id 7: ok\nend\nmore", "id\n7: ok\nend"] {
        assert!(!shows("id …: ok\n…\nend", output), "{output}");
    }
}
