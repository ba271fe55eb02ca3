//! A node's output as an edge sees it: with the `results` of the loop before that edge, and that loop's failure.

use std::borrow::Cow;

use serde_json::Value;

use super::Loop;
use super::results::Results;
use crate::base::json::Json;
use crate::expr::{Absent, Found, Lookup, Path, walk, walk_output};

#[derive(Clone, Copy)]
pub(crate) struct StageOutput<'a> {
    output: &'a Json,
    results: Option<&'a Results>,
    loop_error: Option<&'a str>,
}

impl<'a> StageOutput<'a> {
    pub fn plain(output: &'a Json) -> Self {
        Self { output, results: None, loop_error: None }
    }

    pub fn after(output: &'a Json, ended: &'a Loop, loop_error: Option<&'a str>) -> Self {
        Self { output, results: Some(&ended.results), loop_error }
    }

    pub fn has_results(self) -> bool {
        self.results.is_some()
    }

    pub fn read(self, keys: &[String]) -> Found<'a> {
        let Some(results) = self.results else { return walk_output(self.output.known()?, keys) };
        let owned = |value: Value, keys| walk(&value, keys).map(|found| Cow::Owned(found.into_owned()));
        match (keys.split_first(), self.loop_error) {
            (None, _) => self.with_results(results).map(Cow::Owned),
            (Some((key, rest)), _) if key == "results" => results.read(rest),
            (Some((key, rest)), Some(_)) if key == "success" => owned(false.into(), rest),
            (Some((key, rest)), Some(error)) if key == "error" => owned(error.into(), rest),
            _ => walk_output(self.output.known()?, keys),
        }
    }

    pub fn whole(self) -> Result<Json, Absent> {
        match self.results.map(|results| self.with_results(results)) {
            None => Ok(self.output.clone()),
            Some(Err(Absent::Unknown)) => Ok(Json::unknown()),
            Some(built) => built.map(Json::new),
        }
    }

    fn with_results(self, results: &Results) -> Result<Value, Absent> {
        let mut output = self.output.known()?.as_object().cloned().unwrap_or_default();
        if let Some(error) = self.loop_error {
            output.extend([("success".into(), false.into()), ("error".into(), error.into())]);
        }
        output.insert("results".into(), results.read(&[])?.into_owned());
        Ok(output.into())
    }
}

impl Lookup for StageOutput<'_> {
    fn lookup(&self, path: &Path) -> Found<'_> {
        self.read(path.keys())
    }
}
