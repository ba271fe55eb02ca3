//! When a schedule fires: a pure function of its expression, its time zone and the time.

use std::collections::VecDeque;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::tz::TimeZone;

use super::time::{self, Millis};

pub(crate) const MINUTE: Millis = 60_000;
/// The most ticks that `catch_up: all` makes up for.
const MOST_MISSED: usize = 1_000;

#[derive(Debug)]
pub(crate) struct Schedule {
    cron: Cron,
    zone: TimeZone,
    catch_up: CatchUp,
    pub may_overlap: bool,
    pub expression: String,
}

#[derive(Debug, PartialEq)]
enum CatchUp {
    None,
    Latest,
    All,
}

/// What is wrong with one parameter.
#[derive(Debug)]
pub(crate) struct InvalidSchedule {
    pub key: &'static str,
    pub problem: String,
    pub fix: &'static str,
}

impl Schedule {
    pub fn new<'a>(expression: &str, parameter: impl Fn(&str) -> Option<&'a str>) -> Result<Self, InvalidSchedule> {
        let invalid = |problem| InvalidSchedule {
            key: "cron_expr",
            problem,
            fix: r#"write minute, hour, day, month and weekday, like "0 9 * * 1" for Mondays at 09:00"#,
        };
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
        let parser = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let zone = parameter("timezone").map_or(Ok(TimeZone::UTC), TimeZone::get).map_err(|_| InvalidSchedule {
            key: "timezone",
            problem: "is no time zone".into(),
            fix: "write an IANA name, like Asia/Taipei or America/New_York",
        })?;
        let schedule = Self {
            cron: parser.parse(expression).map_err(|error| invalid(format!("is no cron expression: {error}")))?,
            zone,
            expression: expression.into(),
            catch_up: match parameter("catch_up") {
                Some("none") => CatchUp::None,
                Some("all") => CatchUp::All,
                _ => CatchUp::Latest,
            },
            may_overlap: parameter("overlap") == Some("allow"),
        };
        schedule.next_after(0).map(|_| schedule).ok_or_else(|| invalid("names a day that never comes".into()))
    }

    pub fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    pub fn next_after(&self, at: Millis) -> Option<Millis> {
        let start = time::timestamp(at - at.rem_euclid(1_000)).to_zoned_datetime(self.zone.clone());
        self.cron.find_next_occurrence(&start, false).ok().map(|tick| tick.timestamp().as_millisecond())
    }

    /// The ticks to fire at `now`, oldest first, when all up to `since` are dealt with.
    pub fn due(&self, since: Millis, now: Millis) -> Vec<Millis> {
        let (since, most) = match self.catch_up {
            CatchUp::None => (since.max(now - MINUTE), 1),
            CatchUp::Latest => (since, 1),
            CatchUp::All => (since, MOST_MISSED),
        };
        // Looks ever further back, so that a schedule of every minute costs little after a year without a worker.
        let mut reach = 24 * 60 * MINUTE;
        loop {
            let (from, mut ticks) = (since.max(now.saturating_sub(reach)), VecDeque::new());
            for tick in std::iter::successors(self.next_after(from), |tick| self.next_after(*tick))
                .take_while(|tick| *tick <= now)
            {
                ticks.push_back(tick);
                ticks.drain(..ticks.len().saturating_sub(most));
            }
            if from == since || ticks.len() == most {
                return ticks.into();
            }
            reach = reach.saturating_mul(8);
        }
    }
}

/// Crons differ on what that means, most of all if one of the two fields starts with `*`.
pub(crate) fn restricts_both_days(expression: &str) -> bool {
    let is_restricted = |field: &&str| !matches!(*field, "*" | "?");
    matches!(&expression.split_whitespace().collect::<Vec<_>>()[..], [_, _, day, _, weekday] if is_restricted(day) && is_restricted(weekday))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Millis {
        text.parse::<jiff::Timestamp>().unwrap().as_millisecond()
    }

    fn in_new_york(expression: &str, catch_up: &'static str) -> Schedule {
        Schedule::new(expression, |key| Some(if key == "timezone" { "America/New_York" } else { catch_up })).unwrap()
    }

    /// As a scheduler that looks each minute, and remembers only the last tick.
    fn fired(schedule: &Schedule, from: &str, to: &str) -> Vec<String> {
        let (mut since, mut fired) = (at(from), Vec::new());
        for now in (at(from)..at(to)).step_by(MINUTE as usize) {
            for tick in schedule.due(since, now + 3) {
                since = tick;
                fired.push(time::rfc3339(tick)[5..16].to_owned());
            }
        }
        fired
    }

    #[test]
    fn a_time_that_daylight_saving_skips_or_repeats_fires_once() {
        for catch_up in ["none", "latest", "all"] {
            let spring = fired(&in_new_york("30 2 * * *", catch_up), "2026-03-07T00:00Z", "2026-03-10T00:00Z");
            assert_eq!(spring, ["03-07T07:30", "03-08T07:00", "03-09T06:30"], "{catch_up}");
            let autumn = fired(&in_new_york("30 1 * * *", catch_up), "2026-10-31T00:00Z", "2026-11-03T00:00Z");
            assert_eq!(autumn, ["10-31T05:30", "11-01T05:30", "11-02T06:30"], "{catch_up}");
        }
    }

    #[test]
    fn an_interval_keeps_its_pace_through_the_repeated_hour() {
        let ticks = fired(&in_new_york("0 * * * *", "none"), "2026-11-01T04:30Z", "2026-11-01T07:30Z");
        assert_eq!(ticks, ["11-01T05:00", "11-01T06:00", "11-01T07:00"]);
    }

    #[test]
    fn missed_ticks_go_by_catch_up() {
        let due = |expression, catch_up| {
            in_new_york(expression, catch_up).due(at("2020-01-01T00:00Z"), at("2023-06-01T00:00Z"))
        };
        assert_eq!(due("0 0 1 1 *", "none"), [0; 0]);
        assert_eq!(due("0 0 1 1 *", "latest"), [at("2023-01-01T05:00Z")]);
        assert_eq!(due("0 0 1 1 *", "all").len(), 4);
        assert_eq!(due("* * * * *", "all").len(), MOST_MISSED);
    }
}
