//! A sheet of an XLSX workbook.

use std::io::Cursor;

use arcrun_core::internal::Json;
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use super::archive::check_archive;
use super::table::{Header, Row};
use crate::isolation::{Remark, Remarks};

const MOST_COLUMNS: u32 = 16_384;

type Workbook = Xlsx<Cursor<Vec<u8>>>;

/// Objects by header, of the sheet that is named, or else of the first visible one that has the header.
pub(super) fn objects(
    bytes: Vec<u8>,
    named: Option<&str>,
    columns: &[String],
    remark: &Remarks,
) -> Result<Json, String> {
    check_archive(&bytes, "XLSX")?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let is_meant = |sheet: &&calamine::Sheet| match named {
        Some(name) => sheet.name.trim().to_lowercase() == name.trim().to_lowercase(),
        None => sheet.visible == SheetVisible::Visible,
    };
    let names: Vec<_> = sheets.filter(is_meant).map(|sheet| sheet.name.clone()).collect();
    if names.is_empty() {
        return Err(format!("it has no such sheet; set `sheet` to one of `{}`", workbook.sheet_names().join("`, `")));
    }
    let (mut found, mut problems) = (None, Vec::new());
    for name in &names {
        let mut rows = rows(&mut workbook, name, remark)?;
        match (Header::find(&mut rows, columns), &found) {
            (Ok(Some(header)), None) => {
                let objects = header.objects(rows, &Json::default(), remark);
                found = Some((name, objects.map_err(|problem| format!("in the sheet `{name}`, {problem}"))?));
            }
            (Ok(Some(_)), Some((read, _))) => {
                let message =
                    format!("only the sheet `{read}` was read, and `{name}` has rows too; name one as `sheet`");
                remark(Remark::warning("other_sheets", message));
                break;
            }
            (Err(said), None) => problems.push(format!("in the sheet `{name}`, {said}")),
            _ => {}
        }
    }
    match found {
        // With `columns`, a sheet that lacks them is only not the one.
        Some((_, objects)) if problems.is_empty() || !columns.is_empty() => Ok(objects),
        None if problems.is_empty() => Ok(Json::list([])),
        _ => Err(problems[..problems.len().min(3)].join("; ")),
    }
}

fn damaged(error: XlsxError) -> String {
    format!("it is no XLSX workbook, or is damaged ({error}); open it and save it anew as XLSX")
}

/// The rows that are not empty. They are streamed, since a sheet with one far cell is a huge range.
fn rows<'a>(
    workbook: &'a mut Workbook,
    name: &'a str,
    remark: &'a Remarks,
) -> Result<impl Iterator<Item = Result<Row, String>> + 'a, String> {
    let (mut reader, mut is_warned) = (workbook.worksheet_cells_reader(name).map_err(damaged)?, false);
    let cells = std::iter::from_fn(move || reader.next_cell_with_formula().transpose()).fuse();
    let cells = cells.map(move |cell| {
        let cell = cell.map_err(damaged)?;
        let (row, column) = cell.pos;
        if cell.formula.is_some() && cell.value == DataRef::Empty && !std::mem::replace(&mut is_warned, true) {
            let fix = "open the file in a spreadsheet and save it";
            let message = format!(
                "a formula in row {} of `{name}` was never computed, and reads as null; {fix}",
                u64::from(row) + 1
            );
            remark(Remark::warning("formula_not_computed", message));
        }
        match column {
            ..MOST_COLUMNS => Ok((u64::from(row) + 1, column as usize, value(cell.value))),
            _ => Err(format!("it has more than {MOST_COLUMNS} columns, so it is damaged")),
        }
    });
    let mut cells = cells.filter(|cell| !cell.as_ref().is_ok_and(|(_, _, value)| value.is_null())).peekable();
    let rows = std::iter::from_fn(move || {
        let number = match cells.peek()? {
            Ok((number, ..)) => *number,
            Err(_) => return cells.next().and_then(Result::err).map(Err),
        };
        let mut row = Row { number, cells: Vec::new() };
        while let Some(Ok((_, place, value))) = cells.next_if(|cell| cell.as_ref().is_ok_and(|cell| cell.0 == number)) {
            row.cells.resize(row.cells.len().max(place + 1), Json::default());
            row.cells[place] = value;
        }
        Some(Ok(row))
    });
    Ok(rows.filter(|row| !row.as_ref().is_ok_and(Row::is_empty)))
}

fn value(cell: DataRef<'_>) -> Json {
    match cell {
        DataRef::Empty => Json::default(),
        DataRef::Int(number) => Json::of(&number),
        // A sheet keeps every number as a double.
        DataRef::Float(number) if number.fract() == 0.0 && number.abs() < 1e18 => Json::of(&(number as i64)),
        DataRef::Float(number) => Json::of(&number),
        DataRef::Bool(truth) => Json::of(&truth),
        DataRef::SharedString(text) => Json::of(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => Json::of(&text),
        DataRef::DateTime(time) => Json::of(&time_text(time)),
        DataRef::Error(error) => Json::of(&error.to_string()),
    }
}

/// In ISO 8601, with no offset since a sheet has none. A length of time reads as a sheet shows it, like `26:30:00`.
fn time_text(time: ExcelDateTime) -> String {
    if time.is_duration() || time.as_f64() < 1.0 {
        let (sign, seconds) =
            (if time.as_f64() < 0.0 { "-" } else { "" }, (time.as_f64().abs() * 86_400.0).round() as u64);
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second, milli) {
        (0, 0, 0, 0) => date,
        (.., 0) => format!("{date}T{hour:02}:{minute:02}:{second:02}"),
        _ => format!("{date}T{hour:02}:{minute:02}:{second:02}.{milli:03}"),
    }
}
