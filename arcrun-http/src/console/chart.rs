//! How many executions started in each span of time, by status.

use arcrun_core::Status;
use arcrun_core::internal::{Histogram, rfc3339};
use maud::{Markup, html};

use super::parts::{number, time_as};
use super::query::Query;

const LABEL_EVERY: usize = 6;
/// Of the height, so that one failure among thousands still shows.
const LEAST_PERCENT: f64 = 3.0;
const DAYS_FROM_MS: i64 = 3 * 3_600_000;

/// Each bar is a link to its executions.
pub(super) fn chart(histogram: &Histogram, filters: &Query) -> Markup {
    let is_shown = |status: &Status| filters.get("status").is_none_or(|chosen| chosen == status.as_str());
    let parts = |counts: [u64; 5]| {
        let mut parts = Vec::from_iter(
            Status::ALL.into_iter().zip(counts).filter(|(status, count)| is_shown(status) && *count > 0),
        );
        parts.sort_by_key(|(status, _)| *status != Status::Succeeded);
        parts
    };
    let bars: Vec<_> = histogram.spans.iter().map(|(span, counts)| (span, parts(*counts))).collect();
    let Some(most @ 1..) = bars.iter().map(|(_, parts)| parts.iter().map(|(_, count)| count).sum::<u64>()).max() else {
        return html! {};
    };
    let stack = |parts: &[(Status, u64)]| {
        let mut top = 100.0;
        html! {
            @for (status, count) in parts {
                @let height = (*count as f64 / most as f64 * 88.0).max(LEAST_PERCENT);
                rect class=(status) width="100%" height={ (format!("{height:.1}")) "%" }
                    y={ ({ top -= height; format!("{top:.1}") }) "%" } {}
            }
        }
    };
    html! {
        figure.chart aria-label="Executions by the time that they started" {
            span.most.muted { (number(most)) }
            div.bars {
                @for (span, parts) in &bars {
                    @let said = Vec::from_iter(parts.iter().map(|(status, count)| format!("{} {status}", number(*count)))).join(", ");
                    @let chosen = filters.with("since", &rfc3339(span.start)).with("until", &rfc3339(span.end));
                    @if parts.is_empty() { span {} } @else {
                        a href=(chosen.to("executions")) title=(said) aria-label=(said) tabindex="-1" { svg { (stack(parts)) } }
                    }
                }
            }
            div.axis.muted {
                @for (span, _) in bars.iter().step_by(LABEL_EVERY) {
                    (time_as(if span.end - span.start >= DAYS_FROM_MS { "day" } else { "clock" }, span.start))
                }
            }
        }
    }
}
