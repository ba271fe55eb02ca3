//! Finds a secret in text that may have escaped it.

use std::ops::Range;

/// Whether text may hold an echo that a plain search would miss.
pub(super) fn may_be_escaped(text: &str) -> bool {
    text.bytes().any(|byte| matches!(byte, b'\\' | b'%' | b'+' | b'\n'))
}

/// The first place at or after `from` where `secret` stands, with any of its characters escaped for JSON or a URL.
/// With `may_wrap`, line breaks may stand between them.
pub(super) fn find(text: &str, from: usize, secret: &str, may_wrap: bool) -> Option<Range<usize>> {
    let (text, first) = (text.as_bytes(), *secret.as_bytes().first()?);
    let mut starts = (from..text.len()).filter(|&at| [first, b'\\', b'%', b'+'].contains(&text[at]));
    starts.find_map(|start| {
        // A `%` or `\` of the secret's own may stand for itself, or start its escape. Each level of JSON doubles a `\`.
        let rest = [2, 4, 1].into_iter().find_map(|backslashes| {
            secret.char_indices().try_fold(&text[start..], |rest, (index, wanted)| {
                let rest = if may_wrap && index > 0 { skip_line_break(rest) } else { rest };
                let plain = || rest.strip_prefix(wanted.encode_utf8(&mut [0; 4]).as_bytes());
                if backslashes > 1 {
                    let doubled = || rest.strip_prefix(&[b'\\'; 4][..backslashes]).filter(|_| wanted == '\\');
                    skip_escape(rest, wanted).or_else(doubled).or_else(plain)
                } else {
                    plain().or_else(|| skip_escape(rest, wanted))
                }
            })
        })?;
        Some(start..text.len() - rest.len())
    })
}

fn skip_line_break(text: &[u8]) -> &[u8] {
    ['\r', '\n']
        .into_iter()
        .fold(text, |text, end| text.strip_prefix(&[end as u8]).or_else(|| skip_escape(text, end)).unwrap_or(text))
}

fn skip_escape(text: &[u8], wanted: char) -> Option<&[u8]> {
    match text.first()? {
        b'+' if wanted == ' ' => Some(&text[1..]),
        b'%' => wanted.encode_utf8(&mut [0; 4]).bytes().try_fold(text, |text, byte| {
            // A URL inside another has its `%` encoded again.
            let digits = text.strip_prefix(b"%")?;
            skip_hex(digits, 2, byte.into()).or_else(|| skip_hex(digits.strip_prefix(b"25")?, 2, byte.into()))
        }),
        b'\\' => {
            let letter = match wanted {
                '"' | '/' | '\'' => Some(wanted as u8),
                '\n' => Some(b'n'),
                '\r' => Some(b'r'),
                '\t' => Some(b't'),
                '\u{8}' => Some(b'b'),
                '\u{c}' => Some(b'f'),
                _ => None,
            };
            letter.and_then(|letter| skip_backslashes(text)?.strip_prefix(&[letter])).or_else(|| {
                wanted
                    .encode_utf16(&mut [0; 2])
                    .iter()
                    .try_fold(text, |text, &unit| skip_hex(skip_backslashes(text)?.strip_prefix(b"u")?, 4, unit.into()))
            })
        }
        _ => None,
    }
}

/// JSON inside a JSON string doubles them, at each level.
fn skip_backslashes(text: &[u8]) -> Option<&[u8]> {
    const MOST: usize = 16;
    let count = text.iter().take(MOST).take_while(|byte| **byte == b'\\').count();
    (count > 0).then(|| &text[count..])
}

fn skip_hex(text: &[u8], digits: usize, wanted: u32) -> Option<&[u8]> {
    let (hex, rest) = text.split_at_checked(digits)?;
    let value = hex.iter().try_fold(0, |value, digit| Some(value * 16 + char::from(*digit).to_digit(16)?))?;
    (value == wanted).then_some(rest)
}
