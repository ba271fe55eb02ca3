//! Markdown, which is also how the other formats give their headings and tables.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use crate::support::check_result_size;

/// The title of Markdown or text is its first top-level heading outside code.
pub(super) fn read(text: &str) -> Value {
    let text = text.replace("\r\n", "\n");
    let is_title = |event: &Event<'_>| matches!(event, Event::Start(Tag::Heading { level: HeadingLevel::H1, .. }));
    let mut events = Parser::new_ext(&text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS);
    let title: Option<String> = events.find(is_title).map(|_| {
        let inside = events.take_while(|event| !matches!(event, Event::End(TagEnd::Heading(_))));
        inside
            .filter_map(|event| match event {
                Event::Text(words) | Event::Code(words) => Some(words.into_string()),
                Event::SoftBreak => Some(" ".into()),
                _ => None,
            })
            .collect()
    });
    json!({"text": text, "title": title})
}

/// Whether a text has headings and nothing else.
pub(super) fn is_only_headings(text: &str) -> bool {
    let mut is_inside = false;
    let is_of_a_heading = |event: Event<'_>| match event {
        Event::Start(Tag::Heading { .. }) | Event::End(TagEnd::Heading(_)) => {
            is_inside = !is_inside;
            true
        }
        _ => is_inside,
    };
    (text.starts_with('#') || text.ends_with(['=', '-'])) && Parser::new(text).all(is_of_a_heading)
}

/// The first row is the header. Every row gets every cell, so a value stays under its column.
pub(super) fn table(rows: &[Vec<String>]) -> Result<String, String> {
    let (width, mut text) = (rows.iter().map(Vec::len).max().unwrap_or_default(), String::new());
    check_result_size(width.saturating_mul(rows.len()).saturating_mul("|  ".len()))
        .map_err(|error| error.to_string())?;
    for (place, row) in rows.iter().enumerate() {
        for cell in row.iter().map(String::as_str).chain(std::iter::repeat("")).take(width) {
            let lines: Vec<_> = cell.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
            text += &format!("| {} ", lines.join("<br>").replace('|', "\\|"));
        }
        text += "|\n";
        if place == 0 {
            text += &format!("{}|\n", "| --- ".repeat(width));
        }
    }
    Ok(text.trim_end().into())
}
