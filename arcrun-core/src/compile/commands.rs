//! Checks the command lines of nodes, and lists their programs, which the operator must allow.

use serde_json::Value;

use super::nodes::Site;
use crate::base::json;
use crate::component::ParameterKind;
use crate::expr::Shape;
use crate::plan::{Graph, NodeId};
use crate::yaml::Findings;

/// A program that takes source code as an argument.
struct Interpreter {
    names: &'static [&'static str],
    /// The short options that source follows. They may stand in a cluster, as in `-ec`.
    source_letters: &'static str,
    source_options: &'static [&'static str],
    /// The short options whose value is the next argument.
    value_letters: &'static str,
}

/// Their first argument is source, unless `-f` names a file.
const AWKS: [&str; 4] = ["awk", "gawk", "mawk", "nawk"];

#[rustfmt::skip]
const INTERPRETERS: [Interpreter; 8] = [
    Interpreter {
        names: &["sh", "bash", "dash", "ash", "ksh", "zsh", "csh", "tcsh", "fish"],
        source_letters: "c", source_options: &["--command"], value_letters: "oO",
    },
    Interpreter { names: &["python", "pypy"], source_letters: "c", source_options: &[], value_letters: "WX" },
    Interpreter { names: &["node", "nodejs", "bun"], source_letters: "ep", source_options: &["--eval", "--print"], value_letters: "r" },
    Interpreter { names: &["perl", "ruby", "lua", "rscript", "osascript"], source_letters: "eE", source_options: &[], value_letters: "Ir" },
    Interpreter { names: &AWKS, source_letters: "", source_options: &[], value_letters: "vF" },
    Interpreter { names: &["php"], source_letters: "r", source_options: &[], value_letters: "d" },
    Interpreter { names: &["pwsh", "powershell"], source_letters: "", source_options: &["-c", "-command"], value_letters: "" },
    Interpreter { names: &["cmd"], source_letters: "", source_options: &["/c", "/k"], value_letters: "" },
];

pub(super) fn read(graph: &mut Graph, id: NodeId, site: &Site<'_>, findings: &mut Findings) {
    let node = &graph.nodes[id];
    let kinds = node.binding().into_iter().flat_map(|binding| &binding.kinds);
    for (key, _) in kinds.filter(|(_, kind)| **kind == ParameterKind::Command) {
        let is_written =
            |at: usize| matches!(node.parameters.shape.at(&[key, &at.to_string()]), Some(Shape::Literal(_)));
        let place = site.place.join(key);
        let arguments = match site.entry.get(key) {
            Some(Value::Array(arguments)) if is_written(0) => Vec::from_iter(arguments.iter().map(json::as_text)),
            Some(Value::Array(_) | Value::String(_)) => {
                let message =
                    format!("the `{key}` of node `{}` must be a list that names its program outright", site.name);
                let fix = r#"write it like [python3, job.py, "{{input.day}}"]; there is no shell to split a line"#;
                findings.error("invalid_parameter", place, message, fix);
                continue;
            }
            _ => continue,
        };
        for source in (0..arguments.len()).filter_map(|at| source_after(&arguments, at)).filter(|at| !is_written(*at)) {
            let message = format!(
                "node `{}` has a template in the source of a script, where a value could run as code",
                site.name
            );
            let fix = r#"pass the value in `env`: {argv: [sh, -c, 'echo "$TEXT"'], env: {TEXT: "{{input.text}}"}}"#;
            findings.error("template_in_script", place.join(source), message, fix);
        }
        graph.programs.extend(arguments.first().map(ToString::to_string));
    }
}

/// The position of the source, if an interpreter stands at `start` and is given some. It may stand behind `env` or `timeout`.
fn source_after(arguments: &[impl AsRef<str>], start: usize) -> Option<usize> {
    let file = arguments[start].as_ref().rsplit(['/', '\\']).next()?.to_lowercase();
    let name = file.trim_end_matches(".exe").trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let interpreter = INTERPRETERS.iter().find(|interpreter| interpreter.names.contains(&name))?;
    let (mut rest, mut takes_source) =
        (arguments.iter().map(AsRef::as_ref).enumerate().skip(start + 1), AWKS.contains(&name));
    while let Some((at, argument)) = rest.next() {
        let option = argument.split(['=', '{']).next()?;
        if !option.starts_with(['-', '+']) && (takes_source || !option.starts_with('/') || option.len() != 2) {
            return takes_source.then_some(at);
        }
        let letters = if option.starts_with("--") { "" } else { &option[1..] };
        if AWKS.contains(&name) && letters.starts_with('f') {
            return None;
        }
        takes_source |= letters.contains(|letter| interpreter.source_letters.contains(letter))
            || interpreter.source_options.contains(&&*option.to_lowercase());
        if takes_source && option != argument && !AWKS.contains(&name) {
            return Some(at);
        }
        let takes_value = letters.ends_with(|letter| interpreter.value_letters.contains(letter));
        if option == argument && (takes_value || ["--rcfile", "--init-file"].contains(&option)) {
            rest.next();
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_is_told_from_a_scripts_arguments() {
        for (line, source) in [
            ("sh -c X", Some(2)),
            ("/bin/bash -euo pipefail -c -- X sh Y", Some(5)),
            ("timeout 5 bash -lc X", Some(4)),
            ("python3.12 -W ignore -uc X", Some(4)),
            ("node --eval={{x}}", Some(1)),
            ("perl -ne X", Some(2)),
            ("PowerShell.exe -NoProfile -Command X", Some(3)),
            ("cmd /Q /C X", Some(3)),
            ("bash --rcfile rc -c X", Some(4)),
            ("awk -F{{x}} -v n={{x}} X Y", Some(4)),
            ("awk -f job.awk X", None),
            ("python3 job.py -c X", None),
            ("python3 -m pip install -c X", None),
            ("sh /srv/run.sh X", None),
            ("grep -c X", None),
        ] {
            let arguments = Vec::from_iter(line.split(' '));
            assert_eq!((0..arguments.len()).find_map(|at| source_after(&arguments, at)), source, "{line}");
        }
    }
}
