//! Finds the arguments of a command line that a shell or an interpreter would run as code.

/// A program that takes source code as an argument.
struct Interpreter {
    names: &'static [&'static str],
    /// The short options that source follows. They may stand in a cluster, as in `-ec`.
    source_letters: &'static str,
    source_options: &'static [&'static str],
    /// The short options that have a value: the rest of their cluster, or else the next argument.
    value_letters: &'static str,
    /// How many arguments that are no option may stand before the source, such as the user of `su`.
    operands: usize,
    after_source: After,
}

/// What the arguments after the source are.
#[derive(PartialEq)]
enum After {
    Data,
    Options,
    MoreSource,
}

/// Their first argument is source, unless `-f` names a file.
const AWKS: [&str; 4] = ["awk", "gawk", "mawk", "nawk"];
/// The long options whose value would pass for the script's file.
#[rustfmt::skip]
const VALUE_OPTIONS: [&str; 11] = [
    "--rcfile", "--init-file", "--require", "--import", "--loader", "--env-file", "--input-type", "--timeout",
    "-executionpolicy", "-windowstyle", "-workingdirectory",
];

const PLAIN: Interpreter = Interpreter {
    names: &[],
    source_letters: "",
    source_options: &[],
    value_letters: "",
    operands: 0,
    after_source: After::Data,
};

#[rustfmt::skip]
const INTERPRETERS: [Interpreter; 11] = [
    Interpreter {
        names: &["sh", "bash", "dash", "ash", "ksh", "mksh", "zsh", "csh", "tcsh", "fish"],
        source_letters: "c", source_options: &["--command"], value_letters: "oO", ..PLAIN
    },
    Interpreter { names: &["su", "runuser"], source_letters: "c", source_options: &["--command"], value_letters: "gsu", operands: 1, ..PLAIN },
    Interpreter { names: &["flock"], source_letters: "c", source_options: &["--command"], value_letters: "wE", operands: 1, ..PLAIN },
    Interpreter { names: &["python", "pypy"], source_letters: "c", value_letters: "WX", ..PLAIN },
    Interpreter {
        names: &["node", "nodejs", "bun"],
        source_letters: "ep", source_options: &["--eval", "--print"], value_letters: "r", after_source: After::Options, ..PLAIN
    },
    Interpreter { names: &["deno"], source_options: &["eval"], ..PLAIN },
    Interpreter {
        names: &["perl", "ruby", "lua", "rscript", "julia", "osascript"],
        source_letters: "eE", source_options: &["--eval"], value_letters: "IMmr", after_source: After::Options, ..PLAIN
    },
    Interpreter { names: &AWKS, value_letters: "vF", ..PLAIN },
    Interpreter { names: &["php"], source_letters: "r", value_letters: "d", ..PLAIN },
    Interpreter { names: &["pwsh", "powershell"], source_options: &["-c", "-command"], after_source: After::MoreSource, ..PLAIN },
    Interpreter { names: &["cmd"], source_options: &["/c", "/k"], after_source: After::MoreSource, ..PLAIN },
];

/// The positions of the source, if an interpreter stands at `start` and is given some. It may stand behind `env` or `timeout`.
pub(super) fn sources_after(arguments: &[impl AsRef<str>], start: usize) -> Vec<usize> {
    let file = arguments[start].as_ref().rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase();
    let name = file.trim_end_matches(".exe").trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let Some(interpreter) = INTERPRETERS.iter().find(|interpreter| interpreter.names.contains(&name)) else {
        return Vec::new();
    };
    let (is_awk, mut rest) = (AWKS.contains(&name), arguments.iter().map(AsRef::as_ref).enumerate().skip(start + 1));
    let (mut sources, mut takes_source, mut operands) = (Vec::new(), is_awk, interpreter.operands);
    while let Some((at, argument)) = rest.next() {
        let option = argument.split(['=', '{']).next().unwrap_or_default();
        let asks_for_source = !takes_source && interpreter.source_options.contains(&&*option.to_lowercase());
        let is_option =
            option.starts_with(['-', '+']) || (!takes_source && option.starts_with('/') && option.len() == 2);
        let letters = if is_option && !option.starts_with("--") { &option[1..] } else { "" };
        let (flags, value) =
            letters.split_at(letters.find(|c| interpreter.value_letters.contains(c)).unwrap_or(letters.len()));
        let asks_for_source = asks_for_source || flags.contains(|letter| interpreter.source_letters.contains(letter));
        takes_source |= asks_for_source;

        if takes_source && interpreter.after_source == After::MoreSource {
            return (at..arguments.len()).filter(|place| *place > at || option != argument).collect();
        } else if (is_awk && letters.starts_with('f')) || (argument == "--" && !takes_source) {
            break;
        } else if is_option || asks_for_source {
            // As in `--eval=SOURCE`.
            let holds_source = asks_for_source && option != argument;
            sources.extend(holds_source.then_some(at));
            takes_source &= !holds_source;
            if option == argument && (value.len() == 1 || VALUE_OPTIONS.contains(&&*option.to_lowercase())) {
                rest.next();
            }
        } else if std::mem::take(&mut takes_source) {
            sources.push(at);
        } else {
            let Some(fewer) = operands.checked_sub(1) else { break };
            operands = fewer;
        }
        if !sources.is_empty() && interpreter.after_source == After::Data {
            break;
        }
    }
    sources
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each argument with an `X` is source.
    #[test]
    fn source_is_told_from_a_scripts_arguments() {
        for line in [
            "sh -c X",
            "/bin/bash -euo pipefail -c -- X name -c y",
            "timeout 5 bash -lc X",
            "bash --rcfile rc -c X",
            "su - app -c X",
            "flock -w 5 /run/job.lock -c X",
            "flock job.lock grep -c y",
            "python3.12 -W ignore -uc X",
            "python3 job.py -c y",
            "python3 -m pip install -c y",
            "node --eval={{X}} y",
            "node --input-type module -e X",
            "node --require ./a.js -e X",
            "node --no-warnings app.js -p y",
            "node --no-warnings cli -p y",
            "node -e X -e X y",
            "deno eval --ext=ts X y",
            "ruby -e X -- -e y",
            "runuser -u app -- grep -c y",
            "flock -s lock grep -c y",
            "docker run --name r1 -e y image",
            "perl -ne X y",
            "perl -Mfeature=say -e X -e X y",
            "PowerShell.exe -NoProfile -Command X",
            "pwsh -WindowStyle Hidden -Command X -X X",
            "pwsh -File job.ps1 -c y",
            "cmd /Q /C X X",
            "awk -F{{x}} -v n={{x}} X y",
            "awk -f job.awk y",
            "sh /srv/run.sh y",
            "grep -c y",
        ] {
            let arguments = Vec::from_iter(line.split(' '));
            let found = Vec::from_iter((0..arguments.len()).flat_map(|at| sources_after(&arguments, at)));
            assert_eq!(found, Vec::from_iter((0..arguments.len()).filter(|at| arguments[*at].contains('X'))), "{line}");
        }
    }
}
