//! Columns for a person to read.

use arcrun_core::internal::{as_text, cut};
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

const INLINE_CHARS: usize = 100;

/// Nothing at all if there are no rows.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| cell.replace(char::is_control, " ")));
    let lines: Vec<_> = [header.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| lines.iter().map(|line| line[column].width()).max().unwrap_or(0));
    let padded = |line: &[String; N]| {
        let cells =
            line.iter().zip(widths).map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - cell.width())));
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    lines.iter().filter(|_| lines.len() > 1).map(padded).collect()
}

/// The same, for a page of a long table. Only the first page has the header.
pub fn table_page<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    is_first: bool,
) -> String {
    table(header, rows).split_inclusive('\n').skip(usize::from(!is_first)).collect()
}

/// The start of a value, for one cell.
pub fn inline(value: &Value) -> String {
    if value.is_null() { String::new() } else { cut(&as_text(value), INLINE_CHARS) }
}
