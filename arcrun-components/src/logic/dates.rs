//! `date_ops`.

use std::time::SystemTime;

use arcrun_core::StepError;
use arcrun_core::internal::Json;
use arcrun_core::internal::parse_duration;
use jiff::fmt::temporal::Pieces;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::go_layout;
use super::result::{Computed, operation_result, required};
use crate::parameters::Text;
use crate::support::refuse;

const RFC_3339: &str = "2006-01-02T15:04:05Z07:00";
const RFC_3339_EXACT: &str = "2006-01-02T15:04:05.999999999Z07:00";

#[derive(Deserialize)]
pub(super) struct DateOps {
    operation: Operation,
    input: Option<Text>,
    #[serde(default)]
    args: Arguments,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Now,
    Format,
    Parse,
    Add,
}

#[derive(Default, Deserialize)]
struct Arguments {
    layout: Option<Text>,
    duration: Option<String>,
}

pub(super) fn date_ops(DateOps { operation, input, args }: DateOps, now: SystemTime) -> Computed {
    let moment = || parse_moment(&required(input.as_ref(), "input")?.0);
    let layout = |default| args.layout.as_ref().map_or(default, |layout| layout.0.as_str());
    let result = match operation {
        Operation::Now => format(&Timestamp::try_from(now)?.to_zoned_datetime(TimeZone::UTC), layout(RFC_3339))?,
        Operation::Format => format(&moment()?, layout(RFC_3339))?,
        Operation::Add => {
            format(&add(&moment()?, &required(args.duration.clone(), "args.duration")?)?, layout(RFC_3339_EXACT))?
        }
        Operation::Parse => {
            let at = moment()?;
            let iso = format(&at.with_time_zone(TimeZone::UTC), RFC_3339)?;
            json!({
                "iso": iso,
                "year": at.year(), "month": at.month(), "day": at.day(),
                "hour": at.hour(), "min": at.minute(), "sec": at.second(),
            })
        }
    };
    operation_result(operation, Json::of(&result))
}

/// Reads ISO 8601 or a mail date, and keeps its offset. Without one it is in UTC.
pub(crate) fn parse_moment(text: &str) -> Result<ZonedDateTime, StepError> {
    let iso = Pieces::parse(text.trim()).and_then(|pieces| {
        let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        let offset = match pieces.to_numeric_offset() {
            Some(offset) => offset,
            None if pieces.offset().is_some() => Offset::UTC,
            None => pieces.to_time_zone()?.unwrap_or(TimeZone::UTC).to_zoned_datetime(civil)?.offset(),
        };
        Ok(offset.to_timestamp(civil)?.to_zoned_datetime(TimeZone::fixed(offset)))
    });
    iso.or_else(|_| rfc2822::parse(text.trim()))
        .map_err(|_| refuse(format!("`{text}` is not a date; write it like 2026-05-14 or 2026-05-14T09:30:00+08:00")))
}

fn add(moment: &ZonedDateTime, duration: &str) -> Result<ZonedDateTime, StepError> {
    let moved = match duration.trim().strip_prefix('-') {
        Some(back) => moment.checked_sub(parse_duration(back).map_err(refuse)?),
        None => moment.checked_add(parse_duration(duration.trim().trim_start_matches('+')).map_err(refuse)?),
    };
    moved.map_err(|_| refuse(format!("adding {duration} leads past the year 9999 or before -9999; add less")))
}

fn format(moment: &ZonedDateTime, layout: &str) -> Result<Value, StepError> {
    if !layout.contains('%') {
        return Ok(go_layout::format(moment, layout).into());
    }
    strtime::format(layout, moment)
        .map(Value::from)
        .map_err(|problem| refuse(format!("`args.layout` is not a strftime layout: {problem}")))
}
