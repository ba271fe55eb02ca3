//! Date layouts in the manner of Go, which are written as the reference time `Mon Jan 2 15:04:05 MST 2006`.

use jiff::ZonedDateTime;

/// Each part of the reference time with its strftime form. A part comes before any that it starts with.
const PARTS: [(&str, &str); 22] = [
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("2006", "%Y"),
    ("_2006", "_%Y"),
    ("002", "%j"),
    ("__2", "%_j"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("15", "%H"),
    ("_2", "%e"),
    ("1", "%-m"),
    ("2", "%-d"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
    ("PM", "%p"),
];

/// `None` if the layout has no part of the reference time.
pub(super) fn format(moment: &ZonedDateTime, layout: &str) -> Option<String> {
    let (mut text, mut rest, mut is_filled) = (String::new(), layout, false);
    while let Some(next) = rest.chars().next() {
        let part = zone(moment, rest).or_else(|| fraction(moment, rest)).or_else(|| field(moment, rest));
        is_filled |= part.is_some();
        let (length, shown) = part.unwrap_or((next.len_utf8(), next.into()));
        text += &shown;
        rest = &rest[length..];
    }
    is_filled.then_some(text)
}

/// The length of the part that a layout starts with, and what stands for it.
type Part = Option<(usize, String)>;

fn field(moment: &ZonedDateTime, layout: &str) -> Part {
    let (part, form) = PARTS.into_iter().chain([("pm", "%P")]).find(|(part, _)| layout.starts_with(part))?;
    // The `Mon` of `Month` is plain text.
    let is_in_a_word =
        matches!(part, "Jan" | "Mon") && layout[part.len()..].starts_with(|c: char| c.is_ascii_lowercase());
    (!is_in_a_word).then(|| (part.len(), moment.strftime(form).to_string()))
}

fn zone(moment: &ZonedDateTime, layout: &str) -> Part {
    let (is_utc, offset) = (moment.offset().is_zero(), |form| moment.strftime(form).to_string());
    if layout.starts_with("MST") {
        return Some((
            3,
            if moment.time_zone().iana_name().is_some() {
                offset("%Z")
            } else if is_utc {
                "UTC".into()
            } else {
                offset("%z")
            },
        ));
    }
    let digits = layout.strip_prefix(['Z', '-'])?;
    let (part, form) =
        [("07:00", "%:z"), ("0700", "%z"), ("07", "%z")].into_iter().find(|(part, _)| digits.starts_with(part))?;
    let length = 1 + part.len();
    Some((
        length,
        if is_utc && layout.starts_with('Z') { "Z".into() } else { offset(form).chars().take(length).collect() },
    ))
}

/// `.000` has that many digits, and `.999` has at most that many.
fn fraction(moment: &ZonedDateTime, layout: &str) -> Part {
    let digits = layout.strip_prefix(['.', ','])?;
    let digits = &digits[..digits.find(|c: char| !c.is_ascii_digit()).unwrap_or(digits.len())];
    let keeps_zeros =
        ['0', '9'].into_iter().find(|&fill| !digits.is_empty() && digits.chars().all(|digit| digit == fill))? == '0';
    let shown: String =
        format!("{}{:09}", &layout[..1], moment.subsec_nanosecond()).chars().take(1 + digits.len()).collect();
    Some((
        1 + digits.len(),
        if keeps_zeros { shown } else { shown.trim_end_matches('0').trim_end_matches(['.', ',']).into() },
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_of_the_reference_time_is_replaced() {
        let moment = crate::logic::parse_moment("2026-05-04T21:07:09.120+08:00").unwrap();
        for (layout, text) in [
            ("2006-01-02T15:04:05Z07:00", "2026-05-04T21:07:09+08:00"),
            ("Monday, January 2 06 3:4:5 PM pm", "Monday, May 4 26 9:7:9 PM pm"),
            ("Mon Jan _2 03:04 -0700 -07 MST 002", "Mon May  4 09:07 +0800 +08 +0800 124"),
            ("2006年1月2日 Month", "2026年5月4日 Month"),
            ("05.000 05.999999 2006.01.02", "09.120 09.12 2026.05.04"),
        ] {
            assert_eq!(format(&moment, layout).unwrap(), text);
        }
        assert_eq!(
            format(&crate::logic::parse_moment("2026-05-04").unwrap(), "05.999Z07:00 -07:00 MST").unwrap(),
            "00Z +00:00 UTC"
        );
    }
}
