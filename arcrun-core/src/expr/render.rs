//! Fills in the placeholders of a [`Shape`], once. A credential or the step's key stays a name until [`Rendered::unseal`].

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::path::{Absent, Lookup};
use super::shape::Shape;
use super::template::{Part, Placeholder, Template};
use super::url;
use crate::base::json::{self, Json};
use crate::base::limits;
use crate::base::time::Millis;
use crate::model::{FileValue, StepError};

/// Stored for an undo that a retry repeats.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Rendered {
    pub value: Json,
    /// Whether some placeholders stayed as written, because a dry run does not know their values.
    pub partial: bool,
    /// Whether a placeholder inside a text gave `null` or blank text.
    pub has_blank_part: bool,
    /// The keys that were left out, each with its lone placeholder, which has no value.
    pub left_out: Vec<(String, String)>,
    sealed: Vec<Sealed>,
}

/// A string that holds a credential or the step's key, in pieces, so that data which looks like a credential stays data.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Sealed {
    /// Its place in the JSON text.
    place: Range<usize>,
    pieces: Vec<Piece>,
    is_url: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Piece {
    /// The workflow's own text.
    Written(String),
    Value(String),
    Credential(String),
    StepKey,
}

/// Which roots stand for values that are filled in only at the call, and not for a node of that name.
#[derive(Clone, Copy, Default)]
pub(crate) struct LateRoots {
    pub credential: bool,
    pub step: bool,
}

pub(crate) fn render(shape: &Shape, values: &impl Lookup, clock: Millis, late: LateRoots) -> Result<Rendered, String> {
    let mut renderer =
        Renderer { values, clock, late, text: Vec::with_capacity(64), bytes: 0, out: Rendered::default() };
    renderer.or_null(shape)?;
    Ok(Rendered { value: Json::written(renderer.text), ..renderer.out })
}

impl Rendered {
    pub fn plain(value: Json, partial: bool) -> Self {
        Self { value, partial, ..Self::default() }
    }

    pub fn has_credentials(&self) -> bool {
        self.sealed.iter().flat_map(|sealed| &sealed.pieces).any(|piece| matches!(piece, Piece::Credential(_)))
    }

    pub fn has_step_key(&self) -> bool {
        self.sealed.iter().flat_map(|sealed| &sealed.pieces).any(|piece| matches!(piece, Piece::StepKey))
    }

    /// The parameters to call with. `reveal` gives a credential's value, or `None` to leave it a name.
    pub fn unseal(
        self,
        step_key: impl Fn() -> String,
        reveal: impl Fn(&str) -> Result<Option<String>, StepError>,
    ) -> Result<Json, StepError> {
        if self.sealed.is_empty() {
            return Ok(self.value);
        }
        let (sealed_text, mut text, mut copied) = (self.value.text(), Vec::new(), 0);
        for mut sealed in self.sealed {
            for piece in &mut sealed.pieces {
                let value = match piece {
                    Piece::Credential(name) => reveal(name)?,
                    Piece::StepKey => Some(step_key()),
                    Piece::Written(_) | Piece::Value(_) => None,
                };
                value.into_iter().for_each(|value| *piece = Piece::Value(value));
            }
            text.extend_from_slice(&sealed_text[copied..sealed.place.start]);
            json::write(
                &mut text,
                &join(&sealed.pieces, sealed.is_url).map_err(|error| StepError::new(error).permanent())?,
            );
            copied = sealed.place.end;
        }
        text.extend_from_slice(&sealed_text[copied..]);
        Ok(Json::written(text))
    }
}

impl Piece {
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Written(text) | Self::Value(text) => text.into(),
            Self::StepKey => "{{step.idempotency_key}}".into(),
            Self::Credential(name) => format!("{{{{credential.{name}}}}}").into(),
        }
    }
}

fn join(pieces: &[Piece], is_url: bool) -> Result<String, String> {
    if is_url { url::join(pieces) } else { Ok(pieces.iter().map(Piece::text).collect()) }
}

struct Renderer<'a, L> {
    values: &'a L,
    clock: Millis,
    late: LateRoots,
    /// The JSON text so far.
    text: Vec<u8>,
    /// Counted on the way, since a short template can name a large value many times.
    bytes: usize,
    out: Rendered,
}

impl<L: Lookup> Renderer<'_, L> {
    /// Writes nothing, and gives `false`, for a lone placeholder whose value is missing.
    fn shape(&mut self, shape: &Shape) -> Result<bool, String> {
        match shape {
            Shape::Literal(value) => json::write(&mut self.text, value),
            Shape::Text(template) => return self.template(template, false),
            Shape::Url(template) => return self.template(template, true),
            Shape::List(items) => {
                self.text.push(b'[');
                for item in items {
                    self.or_null(item)?;
                    self.text.push(b',');
                }
                json::close(&mut self.text, b']');
            }
            Shape::Map(entries) => {
                self.text.push(b'{');
                for (key, shape) in entries {
                    let start = self.text.len();
                    json::write(&mut self.text, key);
                    self.text.push(b':');
                    if self.shape(shape)? {
                        self.text.push(b',');
                        continue;
                    }
                    self.text.truncate(start);
                    if let Shape::Text(template) | Shape::Url(template) = shape {
                        self.out
                            .left_out
                            .extend(template.placeholders().map(|only| (key.clone(), only.source.clone())));
                    }
                }
                json::close(&mut self.text, b'}');
            }
        }
        Ok(true)
    }

    fn or_null(&mut self, shape: &Shape) -> Result<(), String> {
        if !self.shape(shape)? {
            json::write(&mut self.text, &());
        }
        Ok(())
    }

    fn template(&mut self, template: &Template, is_url: bool) -> Result<bool, String> {
        if let [Part::Placeholder(only)] = template.parts.as_slice()
            && self.late_piece(only).is_none()
        {
            let value = match self.evaluate(only) {
                Ok(value) => value,
                Err(Absent::Missing { .. }) => return Ok(false),
                Err(Absent::Unknown) => Json::of(&self.leave(only)),
                Err(refused) => return Err(explain(only, &refused)),
            };
            // With room for the closing brackets, which would otherwise double a large text.
            self.text.reserve(value.text().len() + 16);
            self.text.extend_from_slice(value.text());
            return Ok(true);
        }
        let pieces = template.parts.iter().map(|part| self.piece(part)).collect::<Result<Vec<_>, _>>()?;
        let start = self.text.len();
        json::write(&mut self.text, &join(&pieces, is_url)?);
        if pieces.iter().any(|piece| matches!(piece, Piece::Credential(_) | Piece::StepKey)) {
            self.out.sealed.push(Sealed { place: start..self.text.len(), pieces, is_url });
        }
        Ok(true)
    }

    fn piece(&mut self, part: &Part) -> Result<Piece, String> {
        let placeholder = match part {
            Part::Text(text) => return Ok(Piece::Written(text.clone())),
            Part::Placeholder(placeholder) => placeholder,
        };
        if let Some(piece) = self.late_piece(placeholder) {
            return Ok(piece);
        }
        match self.evaluate(placeholder) {
            Ok(value) => {
                let text = FileValue::text_of(&value)
                    .map_err(|problem| format!("`{}` stands within other text, and {problem}", placeholder.source))?;
                self.out.has_blank_part |= value.is_null() || text.trim().is_empty();
                Ok(Piece::Value(text.into()))
            }
            Err(Absent::Unknown) => Ok(Piece::Written(self.leave(placeholder))),
            Err(absent) => Err(explain(placeholder, &absent)),
        }
    }

    fn evaluate(&mut self, placeholder: &Placeholder) -> Result<Json, Absent> {
        let value = placeholder.evaluate(self.values, self.clock)?;
        self.bytes += value.text().len();
        if self.bytes > limits::VALUE_BYTES + limits::NESTING {
            return Err(Absent::Refused(format!("the rendered value {}", json::too_large())));
        }
        Ok(value)
    }

    fn leave(&mut self, placeholder: &Placeholder) -> String {
        self.out.partial = true;
        placeholder.source.clone()
    }

    fn late_piece(&self, placeholder: &Placeholder) -> Option<Piece> {
        let path = placeholder.path()?;
        match (path.root(), path.rest().first()?) {
            ("credential", name) if self.late.credential => Some(Piece::Credential(name.clone())),
            ("step", _) if self.late.step => Some(Piece::StepKey),
            _ => None,
        }
    }
}

pub(crate) const MISSING_VALUE_FIX: &str = "; correct the path, or add `| default(…)`";

fn explain(placeholder: &Placeholder, absent: &Absent) -> String {
    match (placeholder.path(), absent) {
        (Some(path), Absent::Missing { .. }) => {
            format!("{}{MISSING_VALUE_FIX}", absent.explain(path))
        }
        (Some(path), _) => absent.explain(path),
        (None, Absent::Refused(reason)) => format!("`{}`: {reason}", placeholder.source),
        (None, _) => format!("`{}` has no value", placeholder.source),
    }
}
