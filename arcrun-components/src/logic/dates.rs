//! `date_ops`.

use arcrun_core::internal::{Json, as_text, parse_duration};
use arcrun_core::{StepContext, StepError};
use jiff::fmt::temporal::Pieces;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::go_layout;
use super::result::{Computed, IGNORED_ARGUMENT, operation_result, required};
use crate::parameters::Text;
use crate::support::refuse;

const RFC_3339: &str = "2006-01-02T15:04:05Z07:00";
const RFC_3339_EXACT: &str = "2006-01-02T15:04:05.999999999Z07:00";
/// The names that the parser of mail dates gets right. It takes any that it does not know for UTC.
const MAIL_ZONES: [&str; 13] = ["UT", "UTC", "GMT", "WET", "Z", "EST", "EDT", "CST", "CDT", "MST", "MDT", "PST", "PDT"];

#[derive(Deserialize)]
pub(super) struct DateOps {
    operation: Operation,
    input: Option<Value>,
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
    months: Option<Text>,
    years: Option<Text>,
    timezone: Option<String>,
}

pub(super) fn date_ops(DateOps { operation, input, args }: DateOps, step: &StepContext) -> Computed {
    let zone = args.timezone.as_deref().map(time_zone).transpose()?;
    let moment = || {
        let (input, local) = (required(input.as_ref(), "input")?, zone.clone().unwrap_or(TimeZone::UTC));
        let moment = parse_in(&as_text(input), &local).or_else(|refusal| unix_time(input).ok_or(refusal))?;
        Ok::<_, StepError>(zone.iter().fold(moment, |moment, zone| moment.with_time_zone(zone.clone())))
    };
    let layout = |default| args.layout.as_ref().map_or(default, |layout| layout.0.as_str());
    let result = match operation {
        Operation::Now => format(
            &Timestamp::try_from(step.started_at())?.to_zoned_datetime(zone.clone().unwrap_or(TimeZone::UTC)),
            layout(RFC_3339),
        )?,
        Operation::Format => format(&moment()?, layout(RFC_3339))?,
        Operation::Add => format(&add(&moment()?, &args)?, layout(RFC_3339_EXACT))?,
        Operation::Parse => {
            let at = moment()?;
            if args.layout.is_some() {
                step.warn(IGNORED_ARGUMENT, "`parse` reads no date by `args.layout`; remove it, and check the result");
            }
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

fn time_zone(name: &str) -> Result<TimeZone, StepError> {
    let known = TimeZone::get(name.trim()).ok().filter(|zone| !zone.is_unknown());
    known.ok_or_else(|| refuse(format!("there is no time zone `{name}`; write its IANA name, such as Europe/Berlin")))
}

/// Seconds since 1970, or milliseconds for a number that would otherwise be past the year 5000.
fn unix_time(input: &Value) -> Option<ZonedDateTime> {
    // A short text is more likely a year, or a date that is wrong.
    let text = Some(as_text(input))
        .filter(|text| input.is_number() || text.trim().split('.').next().is_some_and(|whole| whole.len() >= 9))?;
    let number: f64 = text.trim().parse().ok().filter(|number: &f64| number.is_finite())?;
    let microseconds = if number.abs() < 1e11 { number * 1e6 } else { number * 1e3 };
    // From the year 2286 on, the digits are more likely those of a date, such as 20260514093000.
    let moment = Timestamp::from_microsecond(microseconds.round() as i64).ok().filter(|_| number.abs() < 1e13)?;
    Some(moment.to_zoned_datetime(TimeZone::UTC))
}

/// Reads ISO 8601 or a mail date, and keeps its offset. Without one it is in UTC.
pub(crate) fn parse_moment(text: &str) -> Result<ZonedDateTime, StepError> {
    parse_in(text, &TimeZone::UTC)
}

fn parse_in(text: &str, local: &TimeZone) -> Result<ZonedDateTime, StepError> {
    let iso = Pieces::parse(text.trim()).and_then(|pieces| {
        let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        let offset = match pieces.to_numeric_offset() {
            Some(offset) => offset,
            None if pieces.offset().is_some() => Offset::UTC,
            None => {
                let zoned = pieces.to_time_zone()?.unwrap_or(local.clone()).to_zoned_datetime(civil)?;
                return Ok(zoned.with_time_zone(TimeZone::fixed(zoned.offset())));
            }
        };
        Ok(offset.to_timestamp(civil)?.to_zoned_datetime(TimeZone::fixed(offset)))
    });
    let zone = text.split_whitespace().next_back().filter(|last| last.chars().all(|c| c.is_ascii_alphabetic()));
    if let Some(zone) =
        zone.filter(|zone| !MAIL_ZONES.contains(&&*zone.to_uppercase()) && rfc2822::parse(text.trim()).is_ok())
    {
        return Err(refuse(format!(
            "the zone `{zone}` of `{text}` has no fixed meaning; replace it with its offset, such as +0200"
        )));
    }
    iso.or_else(|_| rfc2822::parse(text.trim())).map_err(|_| {
        refuse(format!(
            "`{text}` is not a date; write it like 2026-05-14 or 2026-05-14T09:30:00+08:00, or as a Unix time; \
             `replace_pattern` of `string_ops` can reorder its parts"
        ))
    })
}

/// Years, months and days follow the calendar: the 31st becomes a month's last day, and the time of day stays.
fn add(moment: &ZonedDateTime, args: &Arguments) -> Result<ZonedDateTime, StepError> {
    let count =
        |given: &Option<Text>| given.as_ref().map_or(Ok(0), |count| count.0.trim().parse::<i32>().map(i64::from));
    let months = count(&args.years).and_then(|years| Ok(12 * years + count(&args.months)?));
    let months = months.map_err(|_| refuse("`args.years` and `args.months` must be whole numbers; correct them"))?;
    // In one move, or the 29th of February would lose its day on the way.
    let counted = (args.years.is_some() || args.months.is_some()).then(|| format!("{months}mo"));
    let mut durations = counted.into_iter().chain(args.duration.clone()).peekable();
    required(durations.peek(), "args.duration")?;
    durations.try_fold(moment.clone(), |moment, duration| {
        let duration = duration.trim();
        let moved = match (duration.parse::<Span>(), parse_duration(duration.trim_start_matches(['+', '-']))) {
            (Ok(span), _) => moment.checked_add(span),
            (_, Ok(length)) if duration.starts_with('-') => moment.checked_sub(length),
            (_, Ok(length)) => moment.checked_add(length),
            (_, Err(problem)) => return Err(refuse(format!("{problem}, or as 1mo or 1y"))),
        };
        moved.map_err(|_| refuse(format!("adding {duration} leads past the year 9999 or before -9999; add less")))
    })
}

fn format(moment: &ZonedDateTime, layout: &str) -> Result<Value, StepError> {
    if ["YYYY", "yyyy"].iter().any(|year| layout.contains(year)) || is_a_standard(layout) {
        return Err(refuse(format!(
            "the layout `{layout}` has nothing to fill in for its year; write it like `%Y-%m-%d %H:%M`"
        )));
    }
    if !layout.contains('%') {
        return go_layout::format(moment, layout).map(Value::from).ok_or_else(|| {
            refuse(format!(
                "the layout `{layout}` has nothing to fill in; write it like `%Y-%m-%d %H:%M` or `2006-01-02 15:04`"
            ))
        });
    }
    strtime::format(layout, moment)
        .map(Value::from)
        .map_err(|problem| refuse(format!("`args.layout` is not a strftime layout: {problem}")))
}

/// Such as `RFC3339`, whose digits a layout in the manner of Go would fill in.
fn is_a_standard(layout: &str) -> bool {
    let name = layout.to_uppercase().replace([' ', '-', '_'], "");
    !layout.contains('%')
        && ["RFC3339", "RFC2822", "RFC822", "RFC1123", "ISO8601"].iter().any(|standard| name.starts_with(standard))
}
