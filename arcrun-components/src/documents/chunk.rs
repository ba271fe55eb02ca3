//! `chunk_text`.

use arcrun_core::internal::{Json, VALUE_BYTES};
use arcrun_core::{StepContext, StepError};
use serde::Deserialize;
use serde_json::json;
use text_splitter::{Characters, ChunkConfig, MarkdownSplitter};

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
        chunks.push(chunk);
        match () {
            () if step.is_cancelled() => Err(refuse("the step was cancelled")),
            () if bytes > VALUE_BYTES => Err(refuse(format!(
                "the chunks are past the limit of {} MiB for one value; raise `max_chars`, lower `overlap`, or give less text",
                VALUE_BYTES >> 20
            ))),
            () => Ok(()),
        }
    })?;
    let numbered = chunks.iter().enumerate().map(|(index, text)| Json::of(&json!({"index": index, "text": text})));
    Ok(Json::mapping([("chunks", Json::list(numbered)), ("count", Json::of(&chunks.len()))]))
}

/// The splitter's time grows with the square of its text, so it gets a window at a time.
fn in_windows<'a>(
    splitter: &MarkdownSplitter<Characters>,
    mut text: &'a str,
    window_chars: usize,
    mut take: impl FnMut(&'a str) -> Result<(), StepError>,
) -> Result<(), StepError> {
    while let Some((end, _)) = text.char_indices().nth(window_chars) {
        let mut cut: Vec<_> = splitter.chunk_indices(&text[..end]).collect();
        // The last chunk may end where the window does, so the next window starts with it.
        let next = cut.pop_if(|(start, _)| *start > 0).map_or(end, |(start, _)| start);
        cut.into_iter().try_for_each(|(_, chunk)| take(chunk))?;
        text = &text[next..];
    }
    splitter.chunks(text).try_for_each(take)
}
