//! `chunk_text`.

use arcrun_core::StepError;
use serde::Deserialize;
use serde_json::{Value, json};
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

pub(super) fn chunk(Chunking { text, max_chars, overlap: Count(overlap) }: Chunking) -> Result<Value, StepError> {
    let max_chars = max_chars.map_or(DEFAULT_CHARS, |most| most.0);
    let config = ChunkConfig::new(max_chars).with_overlap(overlap).ok().filter(|_| overlap < max_chars);
    let config = config.ok_or_else(|| {
        refuse(format!("`max_chars` is {max_chars}, and must be more than `overlap`, which is {overlap}"))
    })?;
    // Line ends would otherwise move the cuts.
    let text = text.0.replace("\r\n", "\n");
    let chunks = in_windows(&MarkdownSplitter::new(config), &text, max_chars.saturating_mul(CHUNKS_IN_A_WINDOW));
    let chunks: Vec<_> =
        chunks.into_iter().enumerate().map(|(index, text)| json!({"index": index, "text": text})).collect();
    Ok(json!({"chunks": chunks, "count": chunks.len()}))
}

/// The splitter's time grows with the square of its text, so it gets a window at a time.
fn in_windows<'a>(splitter: &MarkdownSplitter<Characters>, mut text: &'a str, window_chars: usize) -> Vec<&'a str> {
    let mut chunks = Vec::new();
    while let Some((end, _)) = text.char_indices().nth(window_chars) {
        let mut cut: Vec<_> = splitter.chunk_indices(&text[..end]).collect();
        // The last chunk may end where the window does, so the next window starts with it.
        let next = cut.pop_if(|(start, _)| *start > 0).map_or(end, |(start, _)| start);
        chunks.extend(cut.into_iter().map(|(_, chunk)| chunk));
        text = &text[next..];
    }
    chunks.extend(splitter.chunks(text));
    chunks
}
