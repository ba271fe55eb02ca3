//! `chunk_text`.

use std::ops::Range;

use arcrun_core::internal::{Json, VALUE_BYTES};
use arcrun_core::{StepContext, StepError};
use serde::Deserialize;
use serde_json::json;
use text_splitter::{Characters, ChunkConfig, MarkdownSplitter};

use super::markdown::is_only_headings;
use crate::parameters::{Count, Text};
use crate::support::refuse;

const DEFAULT_CHARS: usize = 1_000;
const CHUNKS_IN_A_WINDOW: usize = 64;

#[derive(Deserialize)]
pub(super) struct Chunking {
    text: Text,
    max_chars: Option<Count>,
    #[serde(default)]
    overlap: Count,
}

pub(super) fn chunk(
    Chunking { text, max_chars, overlap: Count(overlap) }: Chunking,
    step: &StepContext,
) -> Result<Json, StepError> {
    let max_chars = max_chars.map_or(DEFAULT_CHARS, |most| most.0);
    let config = ChunkConfig::new(max_chars).with_overlap(overlap).ok().filter(|_| overlap < max_chars);
    let config = config.ok_or_else(|| {
        refuse(format!("`max_chars` is {max_chars}, and must be more than `overlap`, which is {overlap}"))
    })?;
    // Line ends would otherwise move the cuts.
    let text = text.0.replace("\r\n", "\n");
    let (mut chunks, mut bytes) = (Vec::new(), 0);
    in_windows(&MarkdownSplitter::new(config), &text, max_chars.saturating_mul(CHUNKS_IN_A_WINDOW), |chunk| {
        // Short chunks, or a wide overlap, make a result of many times the text.
        bytes += chunk.len() + r#"{"index":0,"text":""},"#.len();
        add(&mut chunks, chunk, &text, max_chars);
        match () {
            () if step.is_cancelled() => Err(refuse("the step was cancelled")),
            () if bytes > VALUE_BYTES => Err(refuse(format!(
                "the chunks are past the limit of {} MiB for one value; raise `max_chars`, lower `overlap`, or give less text",
                VALUE_BYTES >> 20
            ))),
            () => Ok(()),
        }
    })?;
    join_last_heading(&mut chunks, &text, max_chars);
    let numbered =
        chunks.iter().enumerate().map(|(index, chunk)| Json::of(&json!({"index": index, "text": text[chunk.clone()]})));
    Ok(Json::mapping([("chunks", Json::list(numbered)), ("count", Json::of(&chunks.len()))]))
}

/// The splitter's time grows with the square of its text, so it gets a window at a time.
fn in_windows(
    splitter: &MarkdownSplitter<Characters>,
    text: &str,
    window_chars: usize,
    mut take: impl FnMut(Range<usize>) -> Result<(), StepError>,
) -> Result<(), StepError> {
    let mut start = 0;
    while let Some((length, _)) = text[start..].char_indices().nth(window_chars) {
        let mut cut: Vec<_> = pieces(splitter, text, start..start + length).collect();
        // The last chunk may end where the window does, so the next window starts with it.
        start = cut.pop_if(|last| last.start > start).map_or(start + length, |last| last.start);
        cut.into_iter().try_for_each(&mut take)?;
    }
    pieces(splitter, text, start..text.len()).try_for_each(take)
}

fn pieces<'a>(
    splitter: &'a MarkdownSplitter<Characters>,
    text: &'a str,
    part: Range<usize>,
) -> impl Iterator<Item = Range<usize>> + 'a {
    splitter.chunk_indices(&text[part.clone()]).map(move |(at, piece)| part.start + at..part.start + at + piece.len())
}

/// A heading alone would be found first by a search, and say nothing. So it takes as much of the next chunk as fits.
fn add(chunks: &mut Vec<Range<usize>>, mut next: Range<usize>, text: &str, max_chars: usize) {
    while let Some(heading) = chunks.last_mut().filter(|last| is_only_headings(&text[(*last).clone()])) {
        let body = trimmed(text, heading.end.clamp(next.start, next.end)..next.end);
        if body.is_empty() {
            return;
        }
        let room = max_chars.saturating_sub(text[heading.start..body.start].chars().count());
        let Some(first) = whole_pieces(text, body, room).first().cloned() else { break };
        heading.end = first.end;
        next = trimmed(text, first.end..next.end);
    }
    chunks.extend(Some(next).filter(|next| !next.is_empty()));
}

/// A heading that ends the text has nothing to take, so it joins the end of what is before it.
fn join_last_heading(chunks: &mut Vec<Range<usize>>, text: &str, max_chars: usize) {
    let [.., before, last] = &mut chunks[..] else { return };
    if !is_only_headings(&text[last.clone()]) {
        return;
    }
    let room = max_chars.saturating_sub(text[before.end.min(last.end)..last.end].chars().count());
    let Some(end) = whole_pieces(text, before.clone(), room).pop() else { return };
    let rest = trimmed(text, before.start..end.start);
    if rest.is_empty() {
        before.end = last.end;
        chunks.pop();
    } else if !is_only_headings(&text[rest.clone()]) {
        (*before, last.start) = (rest, end.start);
    }
}

/// A part in pieces of at most `room`, or of a little less. None, if that would cut a word in two or from its full stop.
fn whole_pieces(text: &str, part: Range<usize>, room: usize) -> Vec<Range<usize>> {
    let is_letter = |c: char| c.is_ascii_graphic();
    let is_in_a_word = |at: usize| text[..at].ends_with(is_letter) && text[at..].starts_with(is_letter);
    let cuts_a_word =
        |cut: &[Range<usize>]| cut.len() > 1 && (is_in_a_word(cut[0].end) || is_in_a_word(cut[cut.len() - 1].start));
    let mut cuts =
        (1..=room).rev().take(4).map(|room| Vec::from_iter(pieces(&MarkdownSplitter::new(room), text, part.clone())));
    cuts.find(|cut| !cuts_a_word(cut)).unwrap_or_default()
}

fn trimmed(text: &str, part: Range<usize>) -> Range<usize> {
    let start = part.end - text[part.clone()].trim_start().len();
    start..start + text[part].trim().len()
}
