//! What goes into a database and what comes out, as far as both kinds agree.

use std::collections::HashSet;
use std::sync::LazyLock;

use arcrun_core::internal::{Json, Kind, VALUE_BYTES};
use arcrun_core::{StepContext, StepError};
use regex::Regex;

use crate::support::{engine_failure, refuse};

pub(super) const OWN_TRANSACTION: &str =
    "`query` begins or ends a transaction; remove that, since each step is one transaction already";
/// Memory is reserved in pieces of this size, and not for each row.
const RESERVED_BYTES: usize = 1 << 20;

static NAME_AFTER_IN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\bin\s*\(\s*:(\w+)\s*\)").expect("the pattern is fixed, and a test uses it"));

pub(super) struct Query {
    pub text: String,
    pub params: Json,
    pub rows: Option<Json>,
    /// With `once`, the key under which `arcrun_steps` has the result.
    pub once_key: Option<String>,
}

/// The values for one run of a statement.
pub(super) struct Values<'a> {
    /// With its place in `rows`.
    row: Option<(usize, Json)>,
    params: &'a Json,
}

impl Query {
    /// A statement that takes no value runs once, so that one `delete` can come before all rows.
    pub fn each_run(&self, takes_values: bool) -> impl Iterator<Item = Values<'_>> + Send {
        let rows = self.rows.as_ref().filter(|_| takes_values);
        (0..rows.and_then(Json::item_count).unwrap_or(1))
            .map(move |at| Values { row: rows.and_then(|rows| Some((at, rows.item(at)?))), params: &self.params })
    }

    /// Even if it has only one statement.
    pub fn needs_transaction(&self) -> bool {
        self.rows.is_some() || self.once_key.is_some()
    }

    /// A list is bound as one value, so `in (:ids)` would match no row, and `not in` every row.
    pub fn check_lists(&self) -> Result<(), StepError> {
        let is_list =
            |name| self.each_run(true).any(|values| values.get(name).is_ok_and(|found| found.kind() == Kind::List));
        let mut names = NAME_AFTER_IN.captures_iter(&self.text).map(|found| found.extract::<1>().1[0]);
        names.find(|name| is_list(name)).map_or(Ok(()), |name| {
            Err(refuse(format!(
                "`in (:{name})` cannot take a list; write `= any(:{name})` for PostgreSQL, \
                 or `in (select value from json_each(:{name}))` for SQLite"
            )))
        })
    }
}

impl Values<'_> {
    /// A missing value is never taken for `null`, which could empty a column.
    pub fn get(&self, name: &str) -> Result<Json, StepError> {
        let found = self.row.as_ref().and_then(|(_, row)| row.get(name)).or_else(|| self.params.get(name));
        found.ok_or_else(|| match &self.row {
            Some((at, row)) if row.kind() != Kind::Mapping => {
                refuse(format!("`rows.{at}` is {}; give an object with a key for each `:name`", row.kind()))
            }
            Some((at, _)) => {
                refuse(format!("`rows.{at}` has no `{name}`; if it may be missing, add `params: {{{name}: null}}`"))
            }
            None => {
                refuse(format!("`params` has no value for `:{name}`; add it, or give its template a `| default(…)`"))
            }
        })
    }

    /// Where in `rows` a failure happened, for its message.
    pub fn place(&self) -> String {
        self.row.as_ref().map(|(at, _)| format!(" for `rows.{at}`")).unwrap_or_default()
    }
}

/// The step's result as it grows.
#[derive(Default)]
pub(super) struct Returned {
    rows: Vec<Json>,
    pub count: u64,
    bytes: usize,
    reserved: usize,
}

impl Returned {
    /// Counts memory that the result is about to take.
    pub async fn grow(&mut self, bytes: usize, step: &StepContext) -> Result<(), StepError> {
        self.bytes += bytes;
        if self.bytes > VALUE_BYTES {
            let limit = VALUE_BYTES >> 20;
            return Err(refuse(format!(
                "the rows are past the limit of {limit} MiB; read them in pages, with `limit` and `REPEAT`"
            )));
        }
        while self.reserved + RESERVED_BYTES < self.bytes {
            self.reserved += RESERVED_BYTES;
            // As the driver's rows, as JSON, and in a list and an output.
            step.reserve(6 * RESERVED_BYTES).await?;
        }
        Ok(())
    }

    pub fn push(&mut self, columns: &[String], cells: Vec<Json>) {
        self.rows.push(Json::mapping(columns.iter().zip(cells)));
    }

    /// It fails before the commit if the engine would refuse it after.
    pub fn into_json(self) -> Result<Json, StepError> {
        let data = Json::mapping([("rows", Json::list(self.rows)), ("count", Json::of(&self.count))]);
        crate::support::check_result_size(data.text().len() + 64).map(|()| data)
    }
}

/// The keys of a row. Of two columns with one name, one would be lost.
pub(super) fn column_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Vec<String>, StepError> {
    let mut seen = HashSet::new();
    let checked = names.into_iter().map(|name| match seen.insert(name) {
        true => Ok(name.into()),
        false => Err(refuse(format!("the query gives two columns called `{name}`; rename one with `as`"))),
    });
    checked.collect()
}

pub(super) async fn file_of(bytes: &[u8], step: &StepContext) -> Result<Json, StepError> {
    let mut file = step.files().create("application/octet-stream");
    file.write(bytes).await.map_err(engine_failure)?;
    Ok(Json::of(&file.finish().await.map_err(engine_failure)?))
}

/// The result that an earlier call under the same key has stored.
pub(super) fn earlier_result(stored: &str, step: &StepContext) -> Result<Json, StepError> {
    step.note("an earlier call had written this, so its result was taken from `arcrun_steps`");
    Json::parse(stored)
        .map_err(|_| refuse("this step's row in `arcrun_steps` is damaged; its write has happened, so restore the row"))
}
