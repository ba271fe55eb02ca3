//! Ranks a short list, such as the components, by a need in plain language.

use std::collections::HashSet;

use super::words;

/// In so short a list these can be rare, and would then pass for telling.
const FILLERS: &str = "a an and any are as at be by do does for from how i in into is it me my need of on or so some \
                       that the them then this to use want what with";
/// These say what kind of work is meant, and not what it is done to.
const GENERAL: &str = "add build call change check convert create data delete extract fetch file find generate get list load \
                       make new one open parse process read remove run save send set start store text update value write";
const KEYWORD_WEIGHT: f64 = 3.0;

fn indexed(text: &str) -> HashSet<String> {
    words::to_index(&text.replace('_', " ")).into_iter().collect()
}

/// Like [`rank`], but none if no item fits what is particular to the need, as none that parses fits "parse protobuf".
///
/// An item fits if its keywords have one of those words, or its prose has half of them.
pub(crate) fn rank_fitting<T>(need: &str, items: Vec<T>, describe: impl Fn(&T) -> (String, String)) -> Vec<T> {
    let common = indexed(&format!("{FILLERS} {GENERAL}"));
    let particular = Vec::from_iter(words::to_find(need).into_iter().filter(|word| !common.contains(word)));
    let count_in = |text: &str| {
        let known = indexed(text);
        particular.iter().filter(|word| known.contains(*word)).count()
    };
    let fits =
        |(keywords, prose): (String, String)| count_in(&keywords) > 0 || 2 * count_in(&prose) >= particular.len();
    if items.iter().map(&describe).any(fits) { rank(need, items, describe) } else { Vec::new() }
}

/// The items that share a word with `need`, best first. `describe` gives an item's keywords, and its prose.
///
/// A word counts for more in the keywords, and for less the more items have it.
pub fn rank<T>(need: &str, items: Vec<T>, describe: impl Fn(&T) -> (String, String)) -> Vec<T> {
    let described: Vec<_> =
        items.iter().map(describe).map(|(keywords, prose)| (indexed(&keywords), indexed(&prose))).collect();
    let (mut scores, fillers) = (vec![0.0; items.len()], indexed(FILLERS));
    for word in words::to_find(need).into_iter().filter(|word| !fillers.contains(word)) {
        let weights = described.iter().map(|(keywords, prose)| {
            KEYWORD_WEIGHT * f64::from(keywords.contains(&word)) + f64::from(prose.contains(&word))
        });
        let having = weights.clone().filter(|weight| *weight > 0.0).count().max(1);
        let rarity = (1.0 + items.len() as f64 / having as f64).ln();
        scores.iter_mut().zip(weights).for_each(|(score, weight)| *score += weight * rarity);
    }
    let mut ranked: Vec<_> = scores.into_iter().zip(items).filter(|(score, _)| *score > 0.0).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().map(|(_, item)| item).collect()
}
