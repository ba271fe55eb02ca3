//! A node's output as an edge sees it: with the `results` of the loop before that edge, and that loop's failure.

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

    pub fn read(self, keys: &[String]) -> Found {
        let Some(results) = self.results else { return walk_output(self.output, keys) };
        match (keys.split_first(), self.loop_error) {
            (None, _) => self.with_results(results),
            (Some((key, rest)), _) if key == "results" => results.read(rest),
            (Some((key, rest)), Some(_)) if key == "success" => walk(&false.into(), rest),
            (Some((key, rest)), Some(error)) if key == "error" => walk(&Json::of(error), rest),
            _ => walk_output(self.output, keys),
        }
    }

    pub fn whole(self) -> Found {
        match self.results.map(|results| self.with_results(results)) {
            None => Ok(self.output.clone()),
            Some(Err(Absent::Unknown)) => Ok(Json::unknown()),
            Some(built) => built,
        }
    }

    fn with_results(self, results: &Results) -> Found {
        let failure =
            self.loop_error.into_iter().flat_map(|error| [("success", false.into()), ("error", Json::of(error))]);
        let added = failure.chain([("results", results.read(&[])?)]).map(|(key, value)| (key.into(), value));
        Ok(Json::merged(self.output.known()?.members().chain(added)))
    }
}

impl Lookup for StageOutput<'_> {
    fn lookup(&self, path: &Path) -> Found {
        self.read(path.keys())
    }
}
