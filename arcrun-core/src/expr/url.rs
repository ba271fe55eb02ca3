//! Puts values into a URL so that they cannot change its structure.

use std::ops::Range;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::render::Piece;
use crate::base::text;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'/');

/// Percent-encodes all that is not unreserved, as the filter `urlencode` does.
pub fn encode_component(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).collect()
}

pub(super) fn join(pieces: &[Piece]) -> Result<String, String> {
    let mut url = String::new();
    let mut path_values = Vec::new();
    for (position, piece) in pieces.iter().enumerate() {
        match piece {
            Piece::Value(value) if position > 0 => {
                // All that follows is a path, which the rules for files see.
                if url.starts_with("sqlite://") {
                    url += value;
                } else if url.contains(['?', '#']) {
                    push_encoded(&mut url, value, RESERVED);
                } else if url.split_once("://").map_or(url.as_str(), |(_, rest)| rest).contains('/') {
                    let start = url.len();
                    push_encoded(&mut url, value, RESERVED_IN_PATH);
                    path_values.push(start..url.len());
                } else if is_host_or_port(value) {
                    url += value;
                } else if is_before_host(&pieces[position + 1..]) {
                    url += &encode_component(value);
                } else {
                    // The value is not shown, since it may be made of a credential.
                    let fix = "if it is a path, write `/` before its placeholder";
                    return Err(format!("a value stands in the URL's host, and is no host name or port; {fix}"));
                }
            }
            other => url += &other.text(),
        }
    }
    match path_values.into_iter().find_map(|value| dot_segment(&url, value)) {
        Some(segment) => Err(format!("a value puts the segment `{segment}` into the URL's path; pass a plain name")),
        None => Ok(url),
    }
}

/// Whether a value that these pieces follow is a user's name or a password.
fn is_before_host(rest: &[Piece]) -> bool {
    let written = rest.iter().filter_map(|piece| if let Piece::Written(text) = piece { Some(text) } else { None });
    written.flat_map(|text| text.chars()).find(|c| "@/?#".contains(*c)) == Some('@')
}

/// Keeps an existing `%XX`, because workflows often encode first.
fn push_encoded(url: &mut String, value: &str, reserved: &'static AsciiSet) {
    for (position, part) in value.split('%').enumerate() {
        if position > 0 {
            let is_escape = part.get(..2).is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
            *url += if is_escape { "%" } else { "%25" };
        }
        url.extend(utf8_percent_encode(part, reserved));
    }
}

pub(crate) fn is_host_or_port(value: &str) -> bool {
    let host = match value.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => host,
        _ => value,
    };
    match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.parse::<core::net::Ipv6Addr>().is_ok(),
        None => host.chars().all(|c| text::is_name_char(c) || c == '.'),
    }
}

/// A `.` or `..` among the path segments that a value is part of.
fn dot_segment(url: &str, value: Range<usize>) -> Option<&str> {
    let start = url[..value.start].rfind('/').map_or(0, |slash| slash + 1);
    let end = url[value.end..].find(['/', '?', '#']).map_or(url.len(), |length| value.end + length);
    url[start..end].split('/').find(|segment| matches!(&*percent_decode_str(segment).decode_utf8_lossy(), "." | ".."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(before: &str, value: &str, after: &str) -> Result<String, String> {
        join(&[Piece::Written(before.into()), Piece::Value(value.into()), Piece::Written(after.into())])
    }

    #[test]
    fn values_stay_text() {
        for (before, value, after, url) in [
            ("http://h/", "a/b?c#d", "", "http://h/a/b%3Fc%23d"),
            ("http://h/", "a\\b 100%", "/x", "http://h/a%5Cb%20100%25/x"),
            ("http://h/f", ".", "json", "http://h/f.json"),
            ("http://h/?q=", "a/b&c=%E8%AB%8B請", "", "http://h/?q=a%2Fb%26c%3D%E8%AB%8B%E8%AB%8B"),
            ("http://h?q=", "..", "", "http://h?q=.."),
            ("http://", "api.example.com:8080", "/", "http://api.example.com:8080/"),
            ("http://", "[::1]:80", "/", "http://[::1]:80/"),
            ("postgres://app:", "p@ss/%41", "@h/db", "postgres://app:p%40ss%2F%2541@h/db"),
            ("sqlite://", "/srv/a b", "/shop.db", "sqlite:///srv/a b/shop.db"),
            ("http://h:", "8080", "/", "http://h:8080/"),
        ] {
            assert_eq!(fill(before, value, after).as_deref(), Ok(url));
        }
    }

    #[test]
    fn values_cannot_climb_or_change_the_host() {
        for value in ["..", ".", "a/../b", "%2e%2E", ".%2e/x"] {
            assert!(fill("http://h/a/", value, "/b").is_err(), "{value}");
        }
        assert!(fill("http://h/.", ".", "?q").is_err());
        for value in ["a/b", "a@b", "a#", "a?b", "a:b", "a\\b", "a b"] {
            assert!(fill("http://", value, ".example.com/").is_err(), "{value}");
        }
    }
}
