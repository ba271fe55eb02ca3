//! The clock values of templates, all in UTC.

use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::base::time::{self, Millis};

pub(crate) const CLOCK_NAMES: [&str; 20] = [
    "now",
    "date",
    "_today",
    "_yesterday",
    "_now",
    "_now_unix",
    "_now_unix_s",
    "_year",
    "_month",
    "_day",
    "_hour",
    "_minute",
    "_second",
    "_iso_week",
    "_iso_week_num",
    "_iso_year",
    "_yyyymm",
    "_yyyymmdd",
    "_weekday",
    "_iso_weekday",
];

/// The value of one of [`CLOCK_NAMES`] at an instant.
pub(crate) fn clock_value(name: &str, at: Millis) -> Value {
    const DAY: Millis = 86_400_000;
    let moment = time::timestamp(at).to_zoned_datetime(TimeZone::UTC);
    let text = |layout: &str| Value::from(moment.strftime(layout).to_string());
    let number = |layout: &str| Value::from(moment.strftime(layout).to_string().parse::<i64>().ok());
    match name {
        "now" | "_now" => time::rfc3339(at).into(),
        "date" => json!({"today": clock_value("_today", at), "iso_week": clock_value("_iso_week", at)}),
        "_today" => text("%F"),
        "_yesterday" => clock_value("_today", at.saturating_sub(DAY)),
        "_now_unix" => at.into(),
        "_now_unix_s" => at.div_euclid(1000).into(),
        "_year" => number("%Y"),
        "_month" => text("%m"),
        "_day" => text("%d"),
        "_hour" => text("%H"),
        "_minute" => text("%M"),
        "_second" => text("%S"),
        "_iso_week" => text("%G-W%V"),
        "_iso_week_num" => number("%V"),
        "_iso_year" => number("%G"),
        "_yyyymm" => text("%Y%m"),
        "_yyyymmdd" => text("%Y%m%d"),
        "_weekday" => number("%w"),
        "_iso_weekday" => number("%u"),
        _ => Value::Null,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sunday_in_the_previous_iso_year() {
        let at = "2027-01-03T04:05:06.007Z".parse::<jiff::Timestamp>().unwrap().as_millisecond();
        let values: Vec<_> = CLOCK_NAMES.iter().map(|name| clock_value(name, at)).collect();
        let now = "2027-01-03T04:05:06.007Z";
        let expected = json!([
            now, {"today": "2027-01-03", "iso_week": "2026-W53"}, "2027-01-03", "2027-01-02", now, 1798949106007_i64,
            1798949106, 2027, "01", "03", "04", "05", "06", "2026-W53", 53, 2026, "202701", "20270103", 0, 7
        ]);
        assert_eq!(Value::from(values), expected);
    }
}
