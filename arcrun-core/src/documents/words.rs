//! Cuts text into the words that a search goes by, so that every store finds the same.
//!
//! Chinese and Japanese have no spaces, and most of their words have two characters. So a run of such characters is
//! cut into overlapping pairs. Single ones are indexed too, for a query of one character.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const ACCENTS: std::ops::RangeInclusive<char> = '\u{300}'..='\u{36F}';

pub(super) fn to_index(text: &str) -> Vec<String> {
    words(text, true)
}

pub(super) fn to_find(query: &str) -> Vec<String> {
    const MOST_WORDS: usize = 256;
    let mut seen = std::collections::HashSet::new();
    words(query, false).into_iter().filter(|word| seen.insert(word.clone())).take(MOST_WORDS).collect()
}

fn words(text: &str, with_singles: bool) -> Vec<String> {
    let (stemmer, mut words) = (Stemmer::create(Algorithm::English), Vec::new());
    let chars: Vec<char> = text.nfkd().flat_map(char::to_lowercase).filter(|c| !ACCENTS.contains(c)).nfc().collect();
    for run in chars
        .split(|c| !c.is_alphanumeric() && !is_combining_mark(*c))
        .flat_map(|run| run.chunk_by(|a, b| is_unspaced(*a) == is_unspaced(*b)))
    {
        if run.first().is_some_and(|first| is_unspaced(*first)) {
            words.extend(run.windows(2).map(String::from_iter));
            words.extend(run.iter().filter(|_| with_singles || run.len() == 1).map(char::to_string));
        } else {
            words.push(stemmer.stem(&String::from_iter(run)).into());
        }
    }
    words
}

/// Han, kana, Hangul and Thai.
fn is_unspaced(c: char) -> bool {
    matches!(u32::from(c), 0xE00..=0xE7F | 0x3005..=0x9FFF | 0xAC00..=0xD7AF | 0xF900..=0xFAFF | 0x20000..=0x323AF)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_folded_stemmed_and_paired() {
        assert_eq!(to_index("Running ＲＡＧ知識庫, a-b!"), ["run", "rag", "知識", "識庫", "知", "識", "庫", "a", "b"]);
        assert_eq!(to_find("知識庫 茶 rúns run \"*"), ["知識", "識庫", "茶", "run"]);
    }
}
