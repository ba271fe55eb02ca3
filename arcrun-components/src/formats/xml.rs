//! XML as JSON. Nothing is ever loaded from outside the document.

use std::collections::HashMap;

use arcrun_core::internal::Json;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::content::Content;

/// Each level may take two of the 128 that a value has.
const MOST_LEVELS: usize = 60;
pub(super) const DECLARED_ENCODING: &str = r#"^\s*<\?xml[^>]*encoding\s*=\s*["']([A-Za-z0-9._:-]+)"#;

type Problem = Box<dyn std::error::Error>;

pub(super) fn text(content: Content) -> Result<String, String> {
    content.decode(|bytes| Content::label_in(bytes, DECLARED_ENCODING))
}

/// `{ROOT: …}`. An element that repeats, or that `lists` names, is a list.
pub(super) fn value(text: &str, lists: &[String]) -> Result<Json, String> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    read(&mut reader, lists).map_err(|problem| {
        let line = 1 + text.bytes().take(reader.buffer_position() as usize).filter(|byte| *byte == b'\n').count();
        format!("it is not usable XML at line {line}: {problem}; correct it, or check that it is whole")
    })
}

fn read(reader: &mut Reader<&[u8]>, lists: &[String]) -> Result<Json, Problem> {
    let (mut current, mut outer) = (Element::default(), Vec::new());
    loop {
        match reader.read_event()? {
            Event::Start(_) if outer.len() == MOST_LEVELS => {
                return Err(format!("it nests past the limit of {MOST_LEVELS}").into());
            }
            Event::Start(_) if outer.is_empty() && !current.members.is_empty() => {
                return Err("it has a second root element".into());
            }
            Event::Start(start) => outer.push(std::mem::replace(&mut current, Element::of(&start)?)),
            Event::End(_) => {
                let ended = std::mem::replace(&mut current, outer.pop().ok_or("a tag is closed that is not open")?);
                current.has_children = true;
                current.add(ended.name.clone(), ended.into_json(lists));
            }
            Event::Text(text) => current.text += &text.xml10_content(),
            Event::CData(text) => current.text += &text.xml10_content(),
            Event::GeneralRef(reference) => current.text += &resolve(&reference)?,
            Event::Eof if !outer.is_empty() => return Err(format!("`<{}>` is never closed", current.name).into()),
            Event::Eof if !current.text.trim().is_empty() || !current.has_children => {
                return Err("it has no root element, or text outside it".into());
            }
            Event::Eof => return Ok(current.into_json(lists)),
            _ => {}
        }
    }
}

fn resolve(reference: &BytesRef<'_>) -> Result<String, Problem> {
    let known =
        reference.resolve_char_ref()?.map(String::from).or_else(|| resolve_xml_entity(reference).map(Into::into));
    known.ok_or_else(|| {
        format!("the entity `&{};` is none of XML's own, and no other is ever loaded", &**reference).into()
    })
}

#[derive(Default)]
struct Element {
    name: String,
    /// Its attributes and children by name, in the order of their first coming.
    members: Vec<(String, Vec<Json>)>,
    places: HashMap<String, usize>,
    has_children: bool,
    text: String,
}

impl Element {
    fn of(start: &BytesStart<'_>) -> Result<Self, Problem> {
        let mut element = Self { name: start.name().0.into(), ..Self::default() };
        for attribute in start.attributes() {
            let attribute = attribute?;
            element
                .add(format!("@{}", attribute.key.0), Json::of(&attribute.normalized_value(XmlVersion::Implicit1_0)?));
        }
        Ok(element)
    }

    fn add(&mut self, name: String, value: Json) {
        let place = *self.places.entry(name.clone()).or_insert(self.members.len());
        match self.members.get_mut(place) {
            Some((_, values)) => values.push(value),
            None => self.members.push((name, vec![value])),
        }
    }

    fn into_json(self, lists: &[String]) -> Json {
        if self.members.is_empty() {
            return Json::of(&self.text);
        }
        // The spaces around children are only layout.
        let text = if self.has_children { self.text.trim() } else { &self.text };
        let members = self.members.into_iter().map(|(name, mut values)| {
            let is_list = values.len() > 1 || lists.contains(&name);
            (name, if is_list { Json::list(values) } else { values.pop().unwrap_or_default() })
        });
        Json::mapping(members.chain((!text.is_empty()).then(|| ("#text".into(), Json::of(text)))))
    }
}
