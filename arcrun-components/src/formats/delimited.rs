//! CSV, with whichever delimiter its program wrote.

use std::cmp::Reverse;
use std::io::Read;

use arcrun_core::internal::Json;

use super::table::{Header, MOST_TITLE_ROWS, Row};
use crate::isolation::{Remark, Remarks};

/// In the order of preference: a comma is the likeliest to stand inside each row's cells, as in `2,50`.
const DELIMITERS: [u8; 3] = *b"\t;,";
/// A last row that is added to the text. A quote that is never closed swallows it, which the reader would not report.
const END: &str = "\0end";

/// Objects by header, whose cells stay text.
pub(super) fn objects(
    text: &str,
    delimiter: Option<char>,
    columns: &[String],
    remark: &Remarks,
) -> Result<Json, String> {
    let mut rows = rows(text, delimiter, columns)?;
    let Some(header) = Header::find(&mut rows, columns)? else { return Ok(Json::list([])) };
    let (width, is_spaced, mut is_warned) = (header.width(), header.is_spaced(), false);
    let checked = rows.map(|row| {
        let mut row = row?;
        for cell in row.cells.iter_mut().skip(1).filter(|_| is_spaced) {
            *cell = cell.as_text().strip_prefix(' ').map_or_else(|| cell.clone(), Json::of);
        }
        let (number, count) = (row.number, row.cells.len());
        // Its cells have moved, so each may stand under another's name.
        if row.cells.iter().skip(width).any(|cell| !cell.as_text().trim().is_empty()) {
            return Err(format!(
                "row {number} has {count} cells, and the header only {width}; quote a cell that holds the delimiter, \
                 or if the header is under a title, name its `columns`"
            ));
        }
        if count < width && !std::mem::replace(&mut is_warned, true) {
            remark(Remark::warning(
                "short_row",
                format!("row {number} has {count} of {width} cells; the rest were taken as empty"),
            ));
        }
        Ok(row)
    });
    header.objects(checked, &Json::of(""), remark)
}

/// Every cell, with no header looked for.
#[cfg(feature = "documents")]
pub(crate) fn grid(text: &str) -> Result<Vec<Vec<String>>, String> {
    rows(text, None, &[])?.map(|row| Ok(row?.cells.iter().map(|cell| cell.as_text().into()).collect())).collect()
}

fn rows<'a>(
    text: &'a str,
    given: Option<char>,
    columns: &[String],
) -> Result<impl Iterator<Item = Result<Row, String>> + use<'a>, String> {
    // As a model writes it.
    let fenced = text.strip_prefix("```").and_then(|rest| rest[rest.find('\n')?..].trim_end().strip_suffix("\n```"));
    let text = fenced.unwrap_or(text);
    // Excel's own way to name it.
    let stated = match text.as_bytes() {
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] => Some(*delimiter),
        _ => None,
    };
    let given = given
        .map(|given| u8::try_from(given).ok().filter(u8::is_ascii).ok_or("`delimiter` must be an ASCII character"));
    let body = if stated.is_some() { &text["sep=,".len()..] } else { text };
    Ok(split(body, given.transpose()?.or(stated).unwrap_or_else(|| choose_delimiter(body, columns))))
}

/// The rows that are not empty.
fn split(text: &str, delimiter: u8) -> impl Iterator<Item = Result<Row, String>> {
    let source = text.as_bytes().chain(&b"\n"[..]).chain(END.as_bytes());
    let reader = csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(source);
    let (mut counted, mut number) = (0, 1);
    let rows = reader.into_records().filter_map(move |record| {
        let record = match record {
            Ok(record) if record.as_slice() == END => return None,
            Ok(record) => record,
            Err(error) => return Some(Err(error.to_string())),
        };
        // The reader's own count of lines leaves out empty ones above a row.
        let start = record.position().map_or(0, |position| position.byte() as usize).min(text.len());
        let start = text.len() - text.get(start..).unwrap_or_default().trim_start_matches(['\r', '\n']).len();
        let ends_a_line = |at: &usize| matches!(&text.as_bytes()[*at..], [b'\n', ..] | [b'\r', ..=9 | 11.., ..]);
        number += (std::mem::replace(&mut counted, start)..start).filter(ends_a_line).count() as u64;
        Some(match record.as_slice().ends_with(END) {
            true => Err(format!("a quote in row {number} is never closed; close it, or check that the file is whole")),
            false => Ok(Row { number, cells: record.iter().map(Json::of).collect() }),
        })
    });
    rows.filter(|row| !row.as_ref().is_ok_and(Row::is_empty))
}

/// The one under which the first rows make the best table.
fn choose_delimiter(text: &str, columns: &[String]) -> u8 {
    let rank = |delimiter: &u8| {
        let rows: Vec<_> = split(text, *delimiter).take(MOST_TITLE_ROWS).map_while(Result::ok).collect();
        let header = (0..rows.len()).min_by_key(|&place| rows[place].lacks(columns).len())?;
        let (lacking, width, below) = (rows[header].lacks(columns).len(), rows[header].cells.len(), &rows[header..]);
        let fitting = below.iter().filter(|row| row.cells.len() == width).count();
        // A lone cell above rows that all have several is a title, which must not pass as the header of one column.
        let is_a_title = columns.is_empty() && width == 1 && 2 * (below.len() - fitting) >= below.len();
        let names = rows[header].cells.iter().filter(|cell| !cell.as_text().trim().is_empty()).count();
        // Where several fit, a comma must give clearly more columns, since it often stands inside cells.
        Some(Reverse((
            Reverse(lacking),
            width > 1,
            is_a_title,
            fitting,
            names * if *delimiter == b',' { 2 } else { 3 },
        )))
    };
    DELIMITERS
        .into_iter()
        .filter_map(|delimiter| Some((rank(&delimiter)?, delimiter)))
        .min_by_key(|(rank, _)| *rank)
        .map_or(b',', |(_, best)| best)
}
