//! Warns of unquoted numbers that reading respells, such as the version `3.10` or the phone number `+15550100`.

use serde_json::Number;

use super::{Findings, Place, Positions, without_bom};

pub(crate) fn warn_of_respelled_numbers(source: &str, findings: &mut Findings) {
    let source = without_bom(source);
    // Positions are slow to find, and most files have no such word, even in their texts and comments.
    if source.split(ends_a_word).all(|word| respelled(word).is_none()) {
        return;
    }
    let (lines, positions): (Vec<_>, _) = (source.lines().collect(), Positions::of(source));
    // One line of JSON may hold the whole file, so each search goes on from the last.
    let (mut at, mut rest) = ((0, 0), "");
    for &(line, column) in positions.numbers() {
        if line != at.0 {
            (at, rest) = ((line, 1), lines.get(line - 1).copied().unwrap_or_default());
        }
        rest = rest.char_indices().nth(column - at.1).map_or("", |(start, _)| &rest[start..]);
        at.1 = column;
        let word = rest.split(ends_a_word).find(|word| !word.is_empty() && !word.starts_with('&')).unwrap_or_default();
        if let Some(read) = respelled(word) {
            let (message, fix) =
                (format!("`{word}` is read as the number {read}"), format!(r#"to keep it, write "{word}""#));
            findings.warning("respelled_number", Place::at(line, column).word(word), message, fix);
        }
    }
}

fn ends_a_word(c: char) -> bool {
    c.is_whitespace() || ",:[]{}".contains(c)
}

/// How a word reads in text once it has been taken for a number, if that differs.
fn respelled(word: &str) -> Option<String> {
    let is_plain_integer = word.len() < 19 && word.bytes().all(|byte| byte.is_ascii_digit());
    if is_plain_integer || !word.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return None;
    }
    let number = match word.parse::<serde_yaml::Number>() {
        Ok(number) => serde_json::to_value(number).ok()?.as_number()?.clone(),
        // An integer past 64 bits.
        Err(_) => Number::from_f64(word.parse().ok()?)?,
    };
    Some(number.to_string()).filter(|read| read != word)
}
