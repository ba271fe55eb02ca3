//! Cuts a query into statements, and numbers their `:name`s, since PostgreSQL knows only `$1`.

use std::sync::LazyLock;

use regex::Regex;

/// What can hide a `:` or a `;`, and those two. Comments and dollar quotes are only opened here.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?s)[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|--[^\n]*|/\*|\$(?:[^\W\d]\w*)?\$|\$\d|::|:[^\W\d]\w*|\w[\w$]*|\S"#;
    Regex::new(pattern).expect("the pattern is fixed, and a test uses it")
});

#[derive(Debug, Default, PartialEq)]
pub(super) struct Statement {
    pub text: String,
    /// Those of `$1`, `$2` and so on.
    pub names: Vec<String>,
    /// In lower case.
    pub first_word: String,
    /// Whether it names `stdin` or `stdout`, as a `COPY` can.
    pub names_a_stream: bool,
}

pub(super) fn split(query: &str) -> Result<Vec<Statement>, &'static str> {
    let (mut statements, mut current, mut done) = (Vec::new(), Statement::default(), 0);
    // A rule has statements within brackets, and a function within `BEGIN ATOMIC … END`.
    let mut depth = 0_usize;
    while let Some(found) = TOKEN.find_at(query, done) {
        let (token, rest) = (found.as_str(), &query[found.end()..]);
        current.text += &query[done..found.start()];
        done = found.end();
        let follows_a_value = current.text.ends_with(|c: char| c.is_alphanumeric() || c == '_');
        match token.as_bytes() {
            b";" if depth == 0 => {
                statements.push(std::mem::take(&mut current));
                continue;
            }
            // The other is a slice, as in `items[1:n]`.
            [b':', first, ..] if *first != b':' && !(follows_a_value && rest.trim_start().starts_with(']')) => {
                let known = current.names.iter().position(|name| name == &token[1..]);
                current.names.extend(known.is_none().then(|| token[1..].into()));
                current.text += &format!(
                    "{}${}",
                    if follows_a_value { " " } else { "" },
                    known.map_or(current.names.len(), |at| at + 1)
                );
                continue;
            }
            [b'$', b'0'..=b'9'] => return Err("`query` has a value with no name; write each as `:name`"),
            [b'$', .., b'$'] => done += rest.find(token).map_or(rest.len(), |at| at + token.len()),
            b"/*" => done += comment_length(rest),
            [b'-', b'-', ..] => {}
            _ => {
                let word = token.to_lowercase();
                match &*word {
                    "(" | "case" => depth += 1,
                    "atomic" if current.text.trim_end().to_lowercase().ends_with("begin") => depth += 1,
                    ")" | "end" => depth = depth.saturating_sub(1),
                    "stdin" | "stdout" => current.names_a_stream = true,
                    _ => {}
                }
                if current.first_word.is_empty() {
                    current.first_word = word;
                }
            }
        }
        current.text += &query[found.start()..done];
    }
    statements.push(current);
    statements.retain(|statement| !statement.first_word.is_empty());
    Ok(statements)
}

/// Up to the end of a comment that has just begun. Comments nest.
fn comment_length(rest: &str) -> usize {
    let (mut depth, mut at) = (1, 0);
    while depth > 0 && at < rest.len() {
        (depth, at) = match &rest.as_bytes()[at..] {
            [b'/', b'*', ..] => (depth + 1, at + 2),
            [b'*', b'/', ..] => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(query: &str) -> Vec<String> {
        split(query).unwrap().iter().map(|found| format!("{} <{}>", found.text.trim(), found.names.join(" "))).collect()
    }

    #[test]
    fn names_are_numbered_and_nothing_else_changes() {
        assert_eq!(
            shown("select :a::int, :名, x=:a limit:n; -- :no\n;select :b"),
            ["select $1::int, $2, x=$1 limit $3 <a 名 n>", "select $1 <b>"]
        );
        for same in [
            r#"select ':a;', ":a;", E'\':a;', 'x\', a$b$c, items[1:n], f(x := 1)"#,
            "select /* :a /* ; */ :b */ $$:a;$$, $f$ $$ :a; $f$",
            "create function f() returns int begin atomic select case when true then 1 end; select 2; end",
            "select 1 /* 茶",
        ] {
            assert_eq!(shown(same), [format!("{same} <>")]);
        }
        assert!(split("select $1").is_err());
    }
}
