//! Templates outside a workflow, as in a recipe.

use serde_json::Value;

use super::path::{Found, Lookup, Path, walk};
use super::{Shape, render};
use crate::base::json::Json;
use crate::base::time;
use crate::yaml::{Findings, Place};

/// A JSON value whose strings are templates. Their paths start at the keys of the value that it is rendered with.
#[derive(Debug, Clone)]
pub struct Templates(Shape);

impl Templates {
    /// Reads the templates in a value, or says which does not parse.
    pub fn parse(value: &Value) -> Result<Self, String> {
        let mut findings = Findings::default();
        let shape = Shape::parse(value, &Place::default(), &mut findings);
        findings
            .locate("")
            .into_iter()
            .find(|found| found.severity == crate::model::Severity::Error)
            .map_or(Ok(Self(shape)), |problem| Err(problem.message))
    }

    /// Reads a URL, whose values cannot change its structure.
    pub fn parse_url(url: &str) -> Result<Self, String> {
        Self::parse(&url.into())
            .map(|Self(shape)| Self(if let Shape::Text(template) = shape { Shape::Url(template) } else { shape }))
    }

    /// The keys of each path that it reads.
    pub fn paths(&self) -> Vec<&[String]> {
        let mut paths = Vec::new();
        self.0.each_placeholder(&Place::default(), &mut |placeholder, _| {
            paths.extend(placeholder.paths().map(Path::keys))
        });
        paths
    }

    /// Without the keys of a mapping that cannot be rendered with these values.
    #[must_use]
    pub fn as_far_as_given(&self, values: &Json) -> Self {
        let is_given =
            |(_, shape): &&(String, Shape)| render(shape, &Keys(values), time::now(), Default::default()).is_ok();
        match &self.0 {
            Shape::Map(entries) => Self(Shape::Map(entries.iter().filter(is_given).cloned().collect())),
            _ => self.clone(),
        }
    }

    /// Fills in the placeholders by the rules of workflows.
    pub fn render(&self, values: &Json) -> Result<Json, String> {
        render(&self.0, &Keys(values), time::now(), Default::default()).map(|rendered| rendered.value)
    }
}

struct Keys<'a>(&'a Json);

impl Lookup for Keys<'_> {
    fn lookup(&self, path: &Path) -> Found {
        let missing = || super::Absent::Missing { unread: path.rest().len(), instead: "is not given".into() };
        walk(&self.0.get(path.root()).ok_or_else(missing)?, path.rest())
    }
}
