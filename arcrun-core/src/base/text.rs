//! Helpers for wording messages.

/// The candidate that `word` is most likely a slip for.
pub(crate) fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_WORD: usize = 100;
    if word.len() > LONGEST_WORD {
        return None;
    }
    let word = word.to_lowercase();
    let allowed = (word.chars().count() / 3).max(1);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len() <= LONGEST_WORD)
        .filter_map(|candidate| {
            let lower = candidate.to_lowercase();
            let distance = strsim::osa_distance(&word, &lower);
            let is_part = word.len().min(lower.len()) >= 4 && (lower.contains(&word) || word.contains(&lower));
            (distance <= allowed || is_part).then_some((distance, candidate))
        })
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// What to write instead of `word`: its closest candidate, or else all of them.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str> + Clone) -> String {
    match closest(word, candidates.clone()) {
        Some(candidate) => format!("write `{candidate}`"),
        None if candidates.clone().into_iter().next().is_none() => "remove it".into(),
        None => format!("use one of {}", list(candidates)),
    }
}

/// The first names in backquotes, with an ellipsis for the rest.
pub(crate) fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 30;
    let mut names = names.into_iter();
    let mut shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| format!("`{}`", cut(name.as_ref(), 80))).collect();
    if names.next().is_some() {
        shown.push("…".into());
    }
    shown.join(", ")
}

/// At most `chars` characters of `text`, with an ellipsis if there were more.
pub fn cut(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// Keeps about `chars` characters, half from either end.
pub(crate) fn cut_middle(text: &str, chars: usize) -> String {
    match text.char_indices().rev().nth(chars / 2).filter(|_| text.chars().count() > chars) {
        Some((tail, _)) => cut(text, chars / 2) + &text[tail..],
        None => text.into(),
    }
}

/// Whether `c` may stand in a name: letters and marks of any script, digits, `_` and `-`.
pub(crate) fn is_name_char(c: char) -> bool {
    unicode_ident::is_xid_continue(c) || c == '-'
}

pub(crate) fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(is_name_char)
}

/// The environment variable that holds `name`, such as `ARCRUN_VAR_CHAT_ID`.
pub(crate) fn variable_name(prefix: &str, name: &str) -> String {
    format!("{prefix}{}", name.to_uppercase().replace(['-', ' '], "_"))
}

/// HTTP gives the bytes of a header no encoding. Those that are no UTF-8 are read as Latin-1, which loses none.
pub fn header_text(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| bytes.iter().map(|&byte| char::from(byte)).collect(), Into::into)
}
