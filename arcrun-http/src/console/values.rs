//! A JSON value for a person to read, with a link for each file in it.

use arcrun_core::FileValue;
use arcrun_core::internal::{Json, Kind, cut};
use maud::{Markup, html};

use super::parts::{icon, number};
use super::query::Query;

/// Past this many characters, a value is cut, and can be downloaded.
const SHOWN_CHARS: usize = 20_000;

struct Printer {
    room: usize,
    files: Vec<FileValue>,
}

/// `whole` is the address of all of it.
pub(super) fn value(value: &Json, whole: Option<&str>) -> Markup {
    let mut printer = Printer { room: SHOWN_CHARS, files: Vec::new() };
    let text = match value.as_str() {
        Some(text) if !text.is_empty() => html! { (printer.fit(&text)) },
        _ => printer.print(value, 0),
    };
    html! {
        pre.value tabindex="0" { (text) }
        @for file in &printer.files {
            @let name = file.name.as_deref().unwrap_or("file");
            a.file href=(Query::default().with("sha256", &file.sha256).with("name", name).to("file")) download {
                (icon("download")) span { (name) } span.muted { (file.media_type) " · " (number(file.size)) " bytes" }
            }
        }
        @if let Some(whole) = whole.filter(|_| printer.room == 0) {
            p.muted.small { "This is only its start. " a href=(whole) download { "Download all of it" } "." }
        }
    }
}

impl Printer {
    fn fit(&mut self, text: &str) -> String {
        let shown = cut(text, self.room.max(80));
        self.room = self.room.saturating_sub(shown.chars().count());
        shown
    }

    fn print(&mut self, value: &Json, depth: usize) -> Markup {
        self.files.extend(FileValue::of(value).filter(|file| !self.files.contains(file)));
        match value.kind() {
            Kind::List => self.nest(["[", "]"], value.items().map(|item| (None, item)), depth),
            Kind::Mapping => {
                self.nest(["{", "}"], value.members().map(|(key, member)| (Some(Json::of(&key)), member)), depth)
            }
            Kind::Text => html! { span.text { (self.fit(&value.to_string())) } },
            _ => html! { span.scalar { (self.fit(&value.to_string())) } },
        }
    }

    fn nest(
        &mut self,
        [open, close]: [&str; 2],
        parts: impl Iterator<Item = (Option<Json>, Json)>,
        depth: usize,
    ) -> Markup {
        let (mut lines, indent) = (Vec::new(), "  ".repeat(depth));
        for (key, part) in parts {
            if self.room == 0 {
                lines.push(html! { "…" });
                break;
            }
            self.room = self.room.saturating_sub(indent.len() + 4);
            lines.push(
                html! { @if let Some(key) = key { (self.fit(&key.to_string())) ": " } (self.print(&part, depth + 1)) },
            );
        }
        html! {
            (open)
            @for (place, line) in lines.iter().enumerate() { @if place > 0 { "," } "\n  " (indent) (line) }
            @if !lines.is_empty() { "\n" (indent) }
            (close)
        }
    }
}
