//! RSS and Atom, in one shape.

use std::borrow::Cow;
use std::sync::LazyLock;

use arcrun_core::internal::Json;
use feed_rs::model::{Entry, Feed, Link, Text};
use feed_rs::parser::Builder;
use jiff::Timestamp;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::isolation::{Remark, Remarks};

/// `{title, items}`.
pub(super) fn read(text: &str, remark: &Remarks) -> Result<Json, String> {
    // The parser would decode the text again by its declaration.
    let text = text.trim_start();
    let text = text.strip_prefix("<?xml ").and_then(|rest| rest.split_once("?>")).map_or(text, |(_, rest)| rest);
    let text = &*with_markup_as_text(text);
    // By default an item with no id gets a random one, and would be new at every reading.
    let id = |links: &[Link], _: &Option<Text>, _: Option<&str>| link(links).unwrap_or_default().into();
    let feed = parse(Builder::new().id_generator(id), text)?;

    let undated = |feed: &Feed| feed.entries.iter().filter(|entry| entry.published.or(entry.updated).is_none()).count();
    // The parser drops a date that it cannot read. One that takes anything for a date shows whether there was one.
    if undated(&feed) > 0
        && undated(&parse(Builder::new().timestamp_parser(|_| Some(Default::default())), text)?) < undated(&feed)
    {
        let message =
            "an item has a date that cannot be read, so its `published` is null; `format: xml` gives its text";
        remark(Remark::warning("unreadable_date", message));
    }
    Ok(Json::of(&json!({"title": words(&feed.title), "items": Vec::from_iter(feed.entries.iter().map(item))})))
}

/// Many an RSS feed does not escape its HTML, and the parser would stop at the first tag.
fn with_markup_as_text(feed: &str) -> Cow<'_, str> {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("(?s)(<(?:title|description)>)(.*?)(</(?:title|description)>)")
            .expect("the pattern is fixed, and a test uses it")
    });
    FIELD.replace_all(feed, |field: &Captures<'_>| match field[2].contains('<') && !field[2].contains("]]>") {
        true => format!("{}<![CDATA[{}]]>{}", &field[1], &field[2], &field[3]),
        false => field[0].into(),
    })
}

fn parse(builder: Builder, text: &str) -> Result<Feed, String> {
    let parsed = builder.build().parse(text.as_bytes());
    parsed.map_err(|error| format!("it is no RSS or Atom feed, or is damaged ({error}); check where it came from, or read it with `format: xml`"))
}

fn item(entry: &Entry) -> Value {
    let published =
        entry.published.or(entry.updated).and_then(|at| Timestamp::from_millisecond(at.timestamp_millis()).ok());
    let summary = words(&entry.summary).or_else(|| entry.content.as_ref()?.body.as_deref());
    let content = || Vec::from_iter([words(&entry.title), summary].into_iter().flatten()).join(": ");
    json!({
        "id": if entry.id.is_empty() { content() } else { entry.id.clone() },
        "title": words(&entry.title),
        "link": link(&entry.links),
        "published": published,
        "summary": summary,
    })
}

fn words(text: &Option<Text>) -> Option<&str> {
    text.as_ref().map(|text| text.content.trim())
}

/// The page itself, and not its comments or its feed.
fn link(links: &[Link]) -> Option<&str> {
    let is_the_page = |link: &&Link| link.target.is_none() && link.rel.as_deref().is_none_or(|rel| rel == "alternate");
    links.iter().find(is_the_page).or(links.first()).map(|link| &*link.href)
}
