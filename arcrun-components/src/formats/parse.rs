//! `parse_data`.

use std::sync::Arc;
use std::time::Duration;

use arcrun_core::internal::{Json, yaml_value};
use arcrun_core::{FileValue, StepContext, StepError};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::content::Content;
use super::{delimited, feed, sheet, xml};
use crate::isolation::{Job, JobError, JobResult, Remark, Remarks};
use crate::parameters::Text;
use crate::shared::Shared;
use crate::support::{check_result_size, refuse};

const PARSE_LIMIT: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
pub(super) struct Parsing {
    #[serde(rename = "from")]
    _from: IgnoredAny,
    format: Format,
    #[serde(default)]
    columns: Vec<Text>,
    #[serde(default)]
    lists: Vec<String>,
    sheet: Option<Text>,
    delimiter: Option<char>,
    encoding: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Format {
    Csv,
    Xlsx,
    Ndjson,
    Json,
    Yaml,
    Xml,
    Feed,
}

/// Data whose parser is not to be trusted with the process.
#[derive(Serialize, Deserialize)]
pub(crate) struct DataJob {
    content: Content,
    format: Format,
    columns: Vec<String>,
    lists: Vec<String>,
    sheet: Option<String>,
    delimiter: Option<char>,
}

pub(super) async fn parse_data(
    shared: Arc<Shared>,
    parsing: Parsing,
    parameters: Json,
    step: StepContext,
) -> Result<Json, StepError> {
    let (Parsing { format, columns, lists, sheet, delimiter, encoding, .. }, from) =
        (parsing, parameters.get_or_null("from"));
    let name = FileValue::of(&from).and_then(|file| file.name).unwrap_or("from".into());
    let (columns, sheet) = (columns.into_iter().map(|column| column.0).collect(), sheet.map(|sheet| sheet.0));
    let job = DataJob { content: Content::of(&from, encoding, &step).await?, format, columns, lists, sheet, delimiter };
    run_parser(&shared, &name, job, &step).await
}

/// Runs a job that parses what is called `name`.
pub(crate) async fn run_parser(
    shared: &Shared,
    name: &str,
    job: impl Job,
    step: &StepContext,
) -> Result<Json, StepError> {
    let cannot = |problem: String| refuse(format!("`{name}` cannot be parsed: {problem}"));
    match shared.isolation.run(job, step.timeout().unwrap_or(PARSE_LIMIT), step).await? {
        Some(Ok(json)) => {
            check_result_size(json.len())?;
            Json::parse(&json).map_err(cannot)
        }
        Some(Err(failure)) => Err(cannot(failure.message)),
        None => Err(refuse(format!(
            "`{name}` was not parsed in time; if it is only large, give the node a longer `policy.timeout`"
        ))),
    }
}

impl Job for DataJob {
    const NAME: &str = "data";

    fn run(self, remark: Remarks) -> JobResult {
        self.read(&remark).map(|data| data.to_string()).map_err(|problem| {
            JobError::permanent(format!("{problem} (a retry parses the same bytes, so a changed file needs a new run)"))
        })
    }
}

impl DataJob {
    fn read(self, remark: &Remarks) -> Result<Json, String> {
        let Self { content, format, columns, lists, sheet, delimiter } = self;
        let member = match format {
            Format::Csv if content.starts_with(b"PK\x03\x04") => {
                return Err("it is a ZIP archive; for a workbook, set `format: xlsx`".into());
            }
            Format::Csv => ("rows", delimited::objects(&content.into_text()?, delimiter, &columns, remark)?),
            Format::Xlsx => ("rows", sheet::objects(content.into_bytes()?, sheet.as_deref(), &columns, remark)?),
            Format::Ndjson => ("rows", lines(&content.into_text()?)?),
            Format::Json => ("value", json("it", &content.into_text()?)?),
            Format::Yaml => ("value", yaml(&content.into_text()?, remark)?),
            Format::Xml => ("value", xml::value(&xml::text(content)?, &lists)?),
            Format::Feed => return feed::read(&xml::text(content)?, remark),
        };
        Ok(Json::mapping([member]))
    }
}

fn json(what: &str, text: &str) -> Result<Json, String> {
    Json::parse(text)
        .map_err(|problem| format!("{what} is not JSON: {problem}; correct it, or choose another `format`"))
}

fn lines(text: &str) -> Result<Json, String> {
    let filled = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    filled.map(|(number, line)| json(&format!("row {number}"), line)).collect::<Result<Vec<_>, _>>().map(Json::list)
}

fn yaml(text: &str, remark: &Remarks) -> Result<Json, String> {
    let (value, warnings) = yaml_value(text).map_err(|error| match error.diagnostics().first() {
        Some(first) => format!("it is not usable YAML, on {first}"),
        None => error.message().into(),
    })?;
    warnings.first().into_iter().for_each(|first| remark(Remark::warning(first.code, first.to_string())));
    Ok(Json::of(&value))
}
