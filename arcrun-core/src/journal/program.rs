//! What an execution keeps from its start: its input, its clock and its definition.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Began, Defined, Event, JournalEntry, Parent, Reader, Seq};
use crate::base::json::{self, Json};
use crate::base::time::Millis;
use crate::base::{digest, schema};
use crate::compile::{self, Components};
use crate::component::{Binding, CHILD, success};
use crate::credentials::Masks;
use crate::model::{Author, Format};
use crate::plan::Plan;
use crate::store::{StoreError, StoreResult};

/// What no retry changes.
#[derive(Clone)]
pub(crate) struct Origin {
    pub id: Arc<str>,
    pub incarnation: Arc<str>,
    pub clock: Millis,
    pub folder: Arc<Path>,
    pub began: Began,
    pub input: Json,
    /// The output of the input node, of which the input is a part. It is not stored, since the input is.
    pub input_as_output: Json,
    /// The secrets that its steps have used in this process. It is never stored.
    pub used_secrets: Arc<Mutex<Masks>>,
}

impl Origin {
    pub fn new(id: &str, incarnation: &str, clock: Millis, began: Began, input: Json) -> Self {
        let input_as_output = success(input);
        Self {
            id: id.into(),
            incarnation: incarnation.into(),
            clock,
            folder: began.folder.as_path().into(),
            used_secrets: Arc::default(),
            began,
            input: input_as_output.get_or_null("data"),
            input_as_output,
        }
    }

    /// A new definition may bring defaults that the stored input lacks.
    pub fn add_defaults(self, plan: &Plan) -> Self {
        match &plan.0.input_schema {
            Some((schema, _)) => self.with_input(schema::with_defaults(schema, &self.input)),
            None => self,
        }
    }

    pub fn with_input(&self, input: Json) -> Self {
        Self::new(&self.id, &self.incarnation, self.clock, self.began.clone(), input)
    }

    pub fn began_of_child(&self, detached: bool) -> Began {
        let depth = self.began.parent.as_ref().map_or(0, |parent| parent.depth) + 1;
        let parent =
            Some(Parent { id: self.id.to_string(), incarnation: self.incarnation.to_string(), depth, detached });
        let (run_key, scheduled_at, headers, query, labels, on_pause) = Default::default();
        Began { parent, run_key, scheduled_at, headers, query, labels, on_pause, ..self.began.clone() }
    }

    pub fn to_entry(&self) -> JournalEntry {
        JournalEntry {
            seq: 0,
            at: self.clock,
            event: Event::Began(self.began.clone().into()),
            payload: Some(self.input.clone()),
        }
    }

    pub async fn read(reader: &Reader) -> StoreResult<Self> {
        let JournalEntry { at, event: Event::Began(began), payload: Some(input), .. } = reader.read(0).await? else {
            return Err(Reader::damaged(0));
        };
        Ok(Self::new(&reader.execution().key.id, &reader.execution().incarnation, at, *began, input))
    }
}

/// A workflow's text, and all else that compiling it depended on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Source {
    pub text: String,
    #[serde(rename = "edition")]
    pub format: Format,
    /// The trust that it runs with.
    pub author: Author,
    pub bindings: BTreeMap<Arc<str>, Arc<Binding>>,
    /// The children that it names outright.
    pub children: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub programs: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_undos: bool,
    /// Its number, if it was pushed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u64>,
}

impl Source {
    pub fn of(plan: &Plan, author: Author, version: Option<u64>) -> Self {
        Self {
            version,
            text: plan.0.source.clone(),
            format: plan.0.format,
            author,
            children: plan.0.child_names().into_iter().map(Into::into).collect(),
            bindings: plan.0.bindings.clone(),
            programs: plan.0.programs.clone(),
            has_undos: plan.0.has_undos || plan.0.has_functions,
        }
    }

    pub fn compile(&self) -> StoreResult<Plan> {
        self.format.check(|| "its workflow".into()).map_err(StoreError::NewerFormat)?;
        let compiled = compile::draft(&self.text, Components::Stored(&self.bindings), false).finish();
        compiled.map_err(|error| StoreError::Damaged(format!("its stored workflow is damaged: {}", error.message())))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Sources {
    pub workflow: Source,
    /// The workflows that it names as children, and that those name in turn.
    pub children: BTreeMap<String, Source>,
    /// The generation in which these were given.
    pub revision: u32,
    /// The operator's `vars` that it reads.
    pub vars: Map<String, Value>,
}

impl Sources {
    /// Changes whenever a child's pinned text does, or that of any child below it. A child that is not
    /// pinned may have changed whenever a new definition is given.
    pub fn version_of(&self, child: &str) -> String {
        let texts: BTreeMap<_, _> =
            self.reached_from([child]).into_iter().map(|(name, source)| (name, &source.text)).collect();
        digest::short_hex(&(&texts, texts.is_empty().then_some(self.revision)))
    }

    /// The pinned children of these names, and those that they name in turn.
    pub fn reached_from<'a>(&'a self, names: impl IntoIterator<Item = &'a str>) -> BTreeMap<&'a str, &'a Source> {
        let (mut reached, mut unread) = (BTreeMap::new(), Vec::from_iter(names));
        while let Some(name) = unread.pop() {
            if let Some(source) = self.children.get(name).filter(|source| reached.insert(name, *source).is_none()) {
                unread.extend(source.children.iter().map(String::as_str));
            }
        }
        reached
    }
}

/// What one generation runs.
#[derive(Debug)]
pub(crate) struct Program {
    pub plan: Plan,
    pub sources: Sources,
    pub defined: Defined,
    vars: OnceLock<Vars>,
}

/// The workflow's `vars` and the operator's, as templates read them.
#[derive(Debug)]
pub(crate) struct Vars {
    pub own: Json,
    pub operator: Json,
}

impl Program {
    pub fn new(plan: Plan, sources: Sources, defined: Defined) -> Self {
        Self { plan, sources, defined, vars: OnceLock::new() }
    }

    pub fn vars(&self) -> &Vars {
        self.vars.get_or_init(|| Vars { own: Json::of(&self.plan.0.vars), operator: Json::of(&self.sources.vars) })
    }

    /// The components that it and its children call, each as it is written.
    pub fn bindings(&self) -> Vec<(&Arc<str>, &Arc<Binding>)> {
        self.every_source().flat_map(|source| &source.bindings).filter(|(_, binding)| &*binding.id != CHILD).collect()
    }

    /// The programs that it and its children run, each with the trust that it would run with.
    pub fn programs(&self) -> impl Iterator<Item = (&String, Author)> {
        self.every_source().flat_map(|source| {
            source.programs.iter().map(|name| (name, source.author.min(self.sources.workflow.author)))
        })
    }

    /// The oldest format that can run it and its children.
    pub fn format(&self) -> Format {
        self.every_source().map(|source| source.format).max().unwrap_or_default()
    }

    /// Whether it has an undo, or a child may have.
    pub fn has_undos(&self) -> bool {
        self.plan.0.has_undos || self.sources.children.values().any(|source| source.has_undos)
    }

    fn every_source(&self) -> impl Iterator<Item = &Source> {
        self.sources.children.values().chain([&self.sources.workflow])
    }

    pub fn to_entry(&self, seq: Seq, at: Millis) -> JournalEntry {
        let payload = Json::of(&self.sources);
        JournalEntry {
            seq,
            at,
            event: Event::Defined(Defined { format: self.format(), ..self.defined.clone() }),
            payload: Some(payload),
        }
    }

    pub async fn read(reader: &Reader, seq: Seq) -> StoreResult<Self> {
        let JournalEntry { event: Event::Defined(defined), payload: Some(payload), .. } = reader.read(seq).await?
        else {
            return Err(Reader::damaged(seq));
        };
        let sources = json::parse_unchecked::<Sources>(payload.text()).map_err(|_| Reader::damaged(seq))?;
        Ok(Self::new(sources.workflow.compile()?, sources, defined))
    }
}
