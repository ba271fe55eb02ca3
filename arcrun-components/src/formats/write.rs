//! `format_data`.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use arcrun_core::internal::{Json, Kind};
use arcrun_core::{StepContext, StepError};
use serde::Deserialize;

use crate::file_values::text_of;
use crate::parameters::{AnyList, Text};
use crate::support::{check_result_size, refuse};

#[derive(Deserialize)]
pub(super) struct Formatting {
    #[serde(rename = "rows")]
    _rows: AnyList,
    format: Format,
    columns: Option<Vec<Text>>,
    #[serde(default)]
    raw: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Format {
    Csv,
    Ndjson,
}

pub(super) fn format_data(
    Formatting { format, columns, raw, .. }: Formatting,
    rows: &Json,
    step: &StepContext,
) -> Result<Json, StepError> {
    let columns = columns.map(|columns| Vec::from_iter(columns.into_iter().map(|column| column.0)));
    let text = match (format, columns) {
        (Format::Ndjson, None) => rows.items().map(|row| format!("{row}\n")).collect(),
        (Format::Ndjson, Some(_)) => return Err(refuse("`columns` is only for `csv`; remove it")),
        (Format::Csv, columns) => csv(rows, columns, raw, step)?,
    };
    Ok(Json::mapping([("text", Json::of(&text))]))
}

/// Every key of every row, in the order of their first coming.
fn keys_of(rows: &Json) -> Vec<String> {
    let (mut keys, mut seen) = (Vec::new(), HashSet::new());
    for row in rows.items() {
        keys.extend(row.members().map(|(key, _)| key.into_owned()).filter(|key| seen.insert(key.clone())));
    }
    keys
}

fn csv(rows: &Json, columns: Option<Vec<String>>, is_raw: bool, step: &StepContext) -> Result<String, StepError> {
    let missing = columns.iter().flatten().find(|column| rows.items().all(|row| row.get(column).is_none()));
    if let Some(column) = missing.filter(|_| rows.item(0).is_some()) {
        step.warn(
            "missing_key",
            &format!("no row has `{column}`, so its column is empty; check its spelling in `columns`"),
        );
    }
    let columns = columns.unwrap_or_else(|| keys_of(rows));
    let mut writer = csv::Writer::from_writer(Vec::new());
    let guarded = |text: Cow<'_, str>| if !is_raw && is_a_formula(&text) { format!("'{text}") } else { text.into() };
    if !columns.is_empty() {
        writer.write_record(columns.iter().map(|column| guarded(column.into())))?;
    }
    for (index, row) in rows.items().enumerate() {
        if row.kind() != Kind::Mapping {
            return Err(refuse(format!(
                "row {index} is {}; give each row as a mapping from column to value",
                row.kind()
            )));
        }
        if step.is_cancelled() {
            return Err(refuse("the step was cancelled"));
        }
        let values: HashMap<_, _> = row.members().collect();
        let cell = |column: &String| match values.get(column.as_str()).filter(|value| !value.is_null()) {
            Some(value) if value.kind() == Kind::Text => Ok(guarded(value.as_text())),
            Some(value) => text_of(column, value).map(Into::into),
            None => Ok(String::new()),
        };
        writer.write_record(columns.iter().map(cell).collect::<Result<Vec<String>, _>>()?)?;
        check_result_size(writer.get_ref().len())?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A negative number is none, and stays as it is since a CSV's numbers are read as text.
fn is_a_formula(text: &str) -> bool {
    let is_negative = text.strip_prefix('-').is_some_and(|rest| {
        rest.starts_with(|c: char| c.is_ascii_digit())
            && rest.chars().all(|c| c.is_ascii_digit() || matches!(c, '.' | ','))
    });
    !is_negative && (text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']))
}
