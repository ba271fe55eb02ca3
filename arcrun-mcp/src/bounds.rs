//! Keeps replies small enough for a model's context: by pages, by parts, and at last by previews.

use arcrun_core::internal::{IfGiven, Json, Kind, Reply, cut};
use arcrun_core::{Error, ErrorKind, Listing, NextAction, Page, Result};
use serde::Serialize;
use serde_json::json;

/// 16 KB, less room for the protocol's own frame.
const REPLY_BYTES: usize = 15_500;
/// What is left of that for `data`, beside the hints.
const DATA_BYTES: usize = 13_500;
/// No id is longer, so none is ever cut.
const SHORTEST_PREVIEW: usize = 256;

/// What a value takes on the wire, where its JSON is itself a JSON string.
fn size(value: &impl Serialize) -> usize {
    size_of_text(&Json::of(value))
}

fn size_of_text(value: &Json) -> usize {
    value.text().len() + value.text().iter().filter(|byte| matches!(byte, b'"' | b'\\')).count()
}

/// How many of the first rows fit in a reply; at least one.
pub(crate) fn rows_that_fit<T: Serialize>(rows: &[T]) -> usize {
    let totals = rows.iter().scan(0, |total, row| {
        *total += size(row) + 1;
        Some(*total)
    });
    totals.take_while(|total| *total <= DATA_BYTES).count().max(1)
}

/// A page of at most `limit` rows. One that is too large is read again with fewer, so that its cursor is right.
pub(crate) async fn page<T: Serialize, F: Future<Output = Result<Listing<T>>>>(
    cursor: Option<&str>,
    limit: usize,
    read: impl Fn(Page) -> F,
) -> Result<Listing<T>> {
    let page = Page::new().if_given(cursor, Page::cursor);
    let listing = read(page.clone().limit(limit.min(200))).await?;
    match rows_that_fit(&listing.rows) {
        fitting if fitting < listing.rows.len() => read(page.limit(fitting)).await,
        _ => Ok(listing),
    }
}

/// A page of rows that are all at hand.
pub(crate) fn page_of<T: Serialize>(rows: Vec<T>, cursor: Option<&str>) -> Result<Listing<T>> {
    let from = offset(cursor)?;
    let mut listing = Listing::from(rows.into_iter().skip(from).collect::<Vec<_>>());
    let fitting = rows_that_fit(&listing.rows);
    listing.next_cursor = (fitting < listing.rows.len()).then(|| (from + fitting).to_string());
    listing.rows.truncate(fitting);
    Ok(listing)
}

/// A value whole if it fits, and otherwise one part of its JSON text.
pub(crate) fn in_parts(value: Json, cursor: Option<&str>) -> Result<Reply> {
    if cursor.is_none() && size_of_text(&value) <= DATA_BYTES {
        return Ok(Reply::of_json(value));
    }
    let (text, from) = (value.to_string(), offset(cursor)?);
    let rest = text.get(from..).ok_or_else(no_cursor)?;
    let mut part = &rest[..rest.floor_char_boundary(DATA_BYTES)];
    while size(&part) > DATA_BYTES {
        part = &part[..part.floor_char_boundary(part.len() * 7 / 8)];
    }
    let mut reply = Reply::new(json!({"part": part, "total_bytes": text.len()}))
        .hinting(["it is too large for one reply, so `part` is a piece of its JSON text; join the pieces in order"]);
    if part.len() < rest.len() {
        let cursor = (from + part.len()).to_string();
        reply = reply.with("next_cursor", &cursor).hinting([NextAction::NextPage(cursor)]);
    }
    Ok(reply)
}

fn offset(cursor: Option<&str>) -> Result<usize> {
    cursor.map_or(Ok(0), |cursor| cursor.parse().map_err(|_| no_cursor()))
}

fn no_cursor() -> Error {
    Error::new(ErrorKind::Invalid, "that is no cursor of this call", "pass the `next_cursor` of the reply before")
}

/// Cuts the texts and lists of a reply ever shorter until it fits, and then says `how_to_read_on`.
pub(crate) fn fit(whole: &Json, how_to_read_on: &str) -> Json {
    if size_of_text(whole) <= REPLY_BYTES {
        return whole.clone();
    }
    let (body, advice) = if whole.get("data").is_some() { ("data", "hints") } else { ("detail", "next_actions") };
    let mut envelope = Preview { chars: 400, items: 6, depth: 2 }.of(whole).to_value();
    if let Some(advice) = envelope[advice].as_array_mut() {
        advice.push(format!("long texts and lists in this reply are cut; {how_to_read_on}").into());
    }
    envelope["truncated"] = true.into();
    let (mut envelope, mut longer) = (Json::of(&envelope), whole.get_or_null(body));
    for preview in Preview::ever_shorter() {
        longer = preview.of(&longer);
        if size_of_text(&longer) <= REPLY_BYTES {
            envelope = envelope.with(body, longer.clone());
            if size_of_text(&envelope) <= REPLY_BYTES {
                break;
            }
        }
    }
    envelope
}

#[derive(Clone, Copy)]
struct Preview {
    chars: usize,
    items: usize,
    depth: usize,
}

impl Preview {
    fn ever_shorter() -> impl Iterator<Item = Self> {
        std::iter::successors(Some(Self { chars: 10_000, items: 100, depth: 16 }), |last| match last.items {
            1 => last.depth.checked_sub(1).map(|depth| Self { depth, ..*last }),
            items => Some(Self { chars: (last.chars * 2 / 3).max(SHORTEST_PREVIEW), items: items * 3 / 4, ..*last }),
        })
    }

    fn of(self, value: &Json) -> Json {
        // Enough for the keys of any reply's own objects.
        const FEWEST_KEYS: usize = 16;
        let inner = Self { depth: self.depth.saturating_sub(1), ..self };
        match value.kind() {
            Kind::Text => Json::of(&self.cut(&value.as_text())),
            Kind::List | Kind::Mapping if self.depth == 0 => Json::of("…"),
            Kind::List => Json::list(value.items().take(self.items).map(|item| inner.of(&item))),
            Kind::Mapping => Json::merged(
                value
                    .members()
                    .take(self.items.max(FEWEST_KEYS))
                    .map(|(key, value)| (self.cut(&key), inner.of(&value))),
            ),
            _ => value.clone(),
        }
    }

    fn cut(self, text: &str) -> String {
        cut(text, self.chars)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn awkward_values() -> Vec<Value> {
        let wide = |value: Value| (0..20).map(|key| (key.to_string(), value.clone())).collect::<Value>();
        vec![
            json!("\"\\\u{1}茶".repeat(5_000)),
            json!(vec![json!({"n": 1}); 5_000]),
            wide(wide(json!("x".repeat(300)))),
            json!({"k".repeat(20_000): 1}),
        ]
    }

    #[test]
    fn any_reply_is_made_to_fit_and_keeps_its_id() {
        for output in awkward_values() {
            let reply = Reply::new(json!({"execution_id": "e".repeat(256), "output": output}));
            let fitted = fit(&reply.into_json(ToString::to_string), "read on").to_value();
            assert!(json!(fitted.to_string()).to_string().len() < 16_000);
            assert_eq!(
                (&fitted["truncated"], fitted["data"]["execution_id"].as_str().unwrap().len()),
                (&json!(true), 256)
            );
        }
    }

    #[test]
    fn the_parts_of_a_value_join_to_the_whole() {
        for value in awkward_values() {
            let (mut text, mut cursor) = (String::new(), None::<String>);
            while text.is_empty() || cursor.is_some() {
                let data = in_parts(Json::of(&value), cursor.as_deref()).unwrap().data.to_value();
                assert!(size(&data) < REPLY_BYTES);
                text += data["part"].as_str().unwrap();
                cursor = data["next_cursor"].as_str().map(Into::into);
            }
            assert_eq!(text.parse::<Value>().unwrap(), value);
        }
    }
}
