//! Makes objects of the rows of a CSV file or a sheet, by its header.

use std::collections::HashSet;

use arcrun_core::internal::{Json, cut};

use crate::isolation::{Remark, Remarks};
use crate::support::check_result_size;

/// How many rows may stand above the header.
pub(super) const MOST_TITLE_ROWS: usize = 100;
const TOTALS: [&str; 8] = ["total", "totals", "grand total", "sum", "合計", "合计", "總計", "总计"];
const UNDER_A_TITLE: &str = "if the header is further down, or you need only some columns, name them in `columns`";

pub(super) struct Row {
    /// As an editor shows it.
    pub number: u64,
    pub cells: Vec<Json>,
}

impl Row {
    pub fn is_empty(&self) -> bool {
        self.cells.iter().all(is_blank)
    }

    fn is_a_total(&self) -> bool {
        let label = self.cells.iter().find(|cell| !is_blank(cell)).map(|cell| folded(&cell.as_text()));
        label.is_some_and(|label| TOTALS.contains(&label.trim_end_matches([':', '：'])))
    }

    fn names(&self) -> Vec<String> {
        self.cells
            .iter()
            .map(|cell| if cell.is_null() { String::new() } else { cell.as_text().trim().into() })
            .collect()
    }

    /// Those of `columns` that no cell names.
    pub fn lacks<'a>(&self, columns: &'a [String]) -> Vec<&'a str> {
        let names: HashSet<_> = self.names().iter().map(|name| folded(name)).collect();
        columns.iter().filter(|column| !names.contains(&folded(column))).map(String::as_str).collect()
    }
}

fn is_blank(cell: &Json) -> bool {
    cell.is_null() || cell.as_text().trim().is_empty()
}

/// A name without what differs from one export to the next: letter case, and the kind and number of spaces.
fn folded(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

pub(super) struct Header {
    row: Row,
    /// Each key of the objects, with the place of its cell.
    keys: Vec<(String, usize)>,
    /// Whether only some columns are wanted, so that the others need no name.
    is_chosen: bool,
}

impl Header {
    /// Takes rows up to the header: the first that names all `columns`, or without those the first of all.
    pub fn find(
        rows: &mut impl Iterator<Item = Result<Row, String>>,
        columns: &[String],
    ) -> Result<Option<Self>, String> {
        let mut nearest: Option<Row> = None;
        for row in rows.take(MOST_TITLE_ROWS) {
            let row = row?;
            if row.lacks(columns).is_empty() {
                return Self::of(row, columns).map(Some);
            }
            let rank = |row: &Row| {
                (columns.len() - row.lacks(columns).len(), row.cells.iter().filter(|cell| !is_blank(cell)).count())
            };
            nearest = Some(nearest.filter(|nearest| rank(nearest) >= rank(&row)).unwrap_or(row));
        }
        match nearest {
            Some(row) => Err(format!(
                "it has no column `{}`; the nearest to a header is row {}, with `{}`; correct `columns`, or the file",
                row.lacks(columns).join("`, `"),
                row.number,
                cut(&row.names().join("`, `"), 300)
            )),
            None if columns.is_empty() => Ok(None),
            None => {
                Err(format!("it is empty, so it has no column `{}`; check where it came from", columns.join("`, `")))
            }
        }
    }

    fn of(row: Row, columns: &[String]) -> Result<Self, String> {
        let (mut keys, mut seen) = (Vec::new(), HashSet::new());
        for (place, name) in row.names().into_iter().enumerate() {
            let key = match columns {
                [] => Some(name).filter(|name| !name.is_empty()),
                _ => columns.iter().find(|column| folded(column) == folded(&name)).cloned(),
            };
            let Some(key) = key else { continue };
            if !seen.insert(key.clone()) {
                return Err(format!(
                    "the header in row {} names `{key}` twice; rename one, or {UNDER_A_TITLE}",
                    row.number
                ));
            }
            keys.push((key, place));
        }
        keys.sort_by_key(|(key, _)| columns.iter().position(|column| column == key));
        Ok(Self { row, keys, is_chosen: !columns.is_empty() })
    }

    pub fn width(&self) -> usize {
        self.row.cells.len()
    }

    /// Whether a space follows each delimiter, as in `a, b`.
    pub fn is_spaced(&self) -> bool {
        self.row.cells.iter().skip(1).all(|cell| cell.as_text().starts_with(' '))
    }

    /// The list of the rows' objects. `blank` stands for a cell that a row lacks.
    pub fn objects(
        &self,
        rows: impl Iterator<Item = Result<Row, String>>,
        blank: &Json,
        remark: &Remarks,
    ) -> Result<Json, String> {
        let (mut objects, mut bytes, mut last) = (Vec::new(), 0, None);
        for row in rows {
            let row = row?;
            if !self.is_chosen {
                self.refuse_unnamed_cells(&row)?;
            }
            let object = Json::mapping(
                self.keys.iter().map(|(key, place)| (key, row.cells.get(*place).unwrap_or(blank).clone())),
            );
            bytes += object.text().len() + 1;
            check_result_size(bytes).map_err(|error| error.to_string())?;
            objects.push(object);
            last = Some(row);
        }
        if let Some(Row { number, .. }) = last.filter(Row::is_a_total) {
            let message = format!(
                "row {number} looks like a total of the rows above; leave it out with `filter` before you add them up"
            );
            remark(Remark::warning("total_row", message));
        }
        Ok(Json::list(objects))
    }

    fn refuse_unnamed_cells(&self, row: &Row) -> Result<(), String> {
        let is_unnamed = |place: usize| self.row.cells.get(place).is_none_or(is_blank);
        match row.cells.iter().enumerate().find(|(place, cell)| !is_blank(cell) && is_unnamed(*place)) {
            Some((place, _)) => Err(format!(
                "row {} has a value in column {}, which the header in row {} does not name; {UNDER_A_TITLE}",
                row.number,
                place + 1,
                self.row.number
            )),
            None => Ok(()),
        }
    }
}
