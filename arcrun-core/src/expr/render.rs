//! Fills in the placeholders of a [`Shape`], once. A credential or the step's key stays a name until [`Rendered::unseal`].

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::path::{Absent, Lookup};
use super::shape::Shape;
use super::template::{Part, Placeholder, Template};
use super::url;
use crate::base::time::Millis;
use crate::base::{json, limits};
use crate::model::StepError;

#[derive(Debug, Default)]
pub(crate) struct Rendered {
    pub value: Value,
    /// Whether some placeholders stayed as written, because a dry run does not know their values.
    pub partial: bool,
    /// Whether a placeholder inside a text gave `null` or blank text.
    pub has_blank_part: bool,
    sealed: Vec<Sealed>,
}

/// A string that holds a credential or the step's key, in pieces, so that data which looks like a credential stays data.
#[derive(Debug)]
struct Sealed {
    pointer: String,
    pieces: Vec<Piece>,
    is_url: bool,
}

#[derive(Debug, Clone)]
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
    let mut renderer = Renderer { values, clock, late, keys: Vec::new(), bytes: 0, out: Rendered::default() };
    let value = renderer.shape(shape)?.unwrap_or_default();
    Ok(Rendered { value, ..renderer.out })
}

impl Rendered {
    pub fn plain(value: Value, partial: bool) -> Self {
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
        mut self,
        step_key: impl Fn() -> String,
        reveal: impl Fn(&str) -> Result<Option<String>, StepError>,
    ) -> Result<Value, StepError> {
        for mut sealed in self.sealed {
            for piece in &mut sealed.pieces {
                let value = match piece {
                    Piece::Credential(name) => reveal(name)?,
                    Piece::StepKey => Some(step_key()),
                    Piece::Written(_) | Piece::Value(_) => None,
                };
                value.into_iter().for_each(|value| *piece = Piece::Value(value));
            }
            if let Some(target) = self.value.pointer_mut(&sealed.pointer) {
                *target =
                    join(&sealed.pieces, sealed.is_url).map_err(|error| StepError::new(error).permanent())?.into();
            }
        }
        Ok(self.value)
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
    keys: Vec<Cow<'a, str>>,
    /// Counted on the way, since a short template can name a large value many times.
    bytes: usize,
    out: Rendered,
}

impl<'a, L: Lookup> Renderer<'a, L> {
    /// `None` is a lone placeholder whose value is missing.
    fn shape(&mut self, shape: &'a Shape) -> Result<Option<Value>, String> {
        match shape {
            Shape::Literal(value) => Ok(Some(value.clone())),
            Shape::Text(template) => self.template(template, false),
            Shape::Url(template) => self.template(template, true),
            Shape::List(items) => {
                let items = items.iter().enumerate();
                let items =
                    items.map(|(index, item)| Ok(self.under(index.to_string().into(), item)?.unwrap_or_default()));
                items.collect::<Result<_, String>>().map(Some)
            }
            Shape::Map(entries) => {
                let mut map = Map::with_capacity(entries.len());
                for (key, shape) in entries {
                    if let Some(value) = self.under(key.into(), shape)? {
                        map.insert(key.clone(), value);
                    }
                }
                Ok(Some(map.into()))
            }
        }
    }

    fn under(&mut self, key: Cow<'a, str>, shape: &'a Shape) -> Result<Option<Value>, String> {
        self.keys.push(key);
        let value = self.shape(shape);
        self.keys.pop();
        value
    }

    fn template(&mut self, template: &'a Template, is_url: bool) -> Result<Option<Value>, String> {
        if let [Part::Placeholder(only)] = template.parts.as_slice()
            && self.late_piece(only).is_none()
        {
            return match self.evaluate(only) {
                Ok(value) => Ok(Some(value.into_owned())),
                Err(Absent::Missing { .. }) => Ok(None),
                Err(Absent::Unknown) => Ok(Some(self.leave(only).into())),
                Err(refused) => Err(explain(only, &refused)),
            };
        }
        let pieces = template.parts.iter().map(|part| self.piece(part)).collect::<Result<Vec<_>, _>>()?;
        let text = join(&pieces, is_url)?;
        if pieces.iter().any(|piece| matches!(piece, Piece::Credential(_) | Piece::StepKey)) {
            let pointer =
                self.keys.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1"))).collect();
            self.out.sealed.push(Sealed { pointer, pieces, is_url });
        }
        Ok(Some(text.into()))
    }

    fn piece(&mut self, part: &'a Part) -> Result<Piece, String> {
        let placeholder = match part {
            Part::Text(text) => return Ok(Piece::Written(text.clone())),
            Part::Placeholder(placeholder) => placeholder,
        };
        if let Some(piece) = self.late_piece(placeholder) {
            return Ok(piece);
        }
        match self.evaluate(placeholder) {
            Ok(value) => {
                let text = json::as_text(&value);
                self.out.has_blank_part |= value.is_null() || text.trim().is_empty();
                Ok(Piece::Value(text.into()))
            }
            Err(Absent::Unknown) => Ok(Piece::Written(self.leave(placeholder))),
            Err(absent) => Err(explain(placeholder, &absent)),
        }
    }

    fn evaluate(&mut self, placeholder: &'a Placeholder) -> Result<Cow<'a, Value>, Absent> {
        let value = placeholder.evaluate(self.values, self.clock)?;
        self.bytes += json::weight(&value);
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
