//! A component's description, which the compiler, the docs and the tests all read.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::QUESTION;
use crate::base::json::Json;
use crate::base::schema::Schema;
use crate::model::{AnswerBy, Author, Format, Result};

/// In an input schema, or in a property at any depth: a format, or a mapping from values of the property to formats.
pub(crate) const FORMAT_KEYWORD: &str = "x-arcrun-format";

/// What calling a component can do to the world.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// Nothing outside the process. Its result may wait for the next commit, and a preview runs it.
    Pure,
    /// Reads something outside.
    Read,
    /// Changes something outside.
    Write,
}

/// What a component is called, takes and gives. It can also be deserialized from a file of its field names.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    id: String,
    #[serde(default = "first_version")]
    version: String,
    effect: Effect,
    #[serde(default)]
    description: String,
    #[serde(default)]
    aliases: Vec<String>,
    #[serde(default)]
    tags: Vec<String>,
    #[serde(default = "anything")]
    input_schema: Value,
    #[serde(default = "anything")]
    output_schema: Value,
    #[serde(default)]
    examples: Vec<Example>,
    #[serde(default, skip_deserializing)]
    author: Author,
    #[serde(default, skip_serializing)]
    pub(crate) checks_hosts: bool,
    #[serde(default, skip_serializing)]
    asks_when: Option<BTreeMap<String, String>>,
    #[serde(skip)]
    asks_a_person: bool,
    #[serde(default, skip_serializing)]
    pub(crate) store_abilities: Vec<String>,
    /// Though its effect is `write`, a call only reads if each of these parameters has one of its values.
    #[serde(default, skip_serializing)]
    reads_when: Option<ReadsWhen>,
    /// Whether it is a model that calls tools, a turn at a time.
    #[serde(default, skip_serializing)]
    takes_turns: bool,
    #[serde(skip)]
    pub(super) is_function: bool,
    /// Keys of a `policy`, for the nodes that do not set them.
    #[serde(skip)]
    pub(crate) policy: Map<String, Value>,
    #[serde(rename = "tests", skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub(crate) checks: Vec<Check>,
    #[serde(skip)]
    compiled_input: OnceLock<Result<Schema, String>>,
}

type ReadsWhen = BTreeMap<String, Vec<Option<String>>>;

/// A call that must pass before a component is published.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Check {
    pub scenario: String,
    pub parameters: Value,
    pub output_contains: String,
}

fn first_version() -> String {
    "1".into()
}

fn anything() -> Value {
    json!({})
}

/// Parameters for a component, and the `data` that they give.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Example {
    /// The node's parameters.
    pub parameters: Value,
    /// The node's `data`; mappings in it may have further keys.
    pub data: Value,
}

impl Example {
    /// These parameters give this `data`.
    pub fn new(parameters: Value, data: Value) -> Self {
        Self { parameters, data }
    }
}

impl Contract {
    /// Change `version` whenever the component would answer differently: `cache` and `retry` go by it.
    pub fn new(id: impl Into<String>, version: impl Into<String>, effect: Effect) -> Self {
        Self {
            id: id.into(),
            version: version.into(),
            effect,
            description: String::new(),
            aliases: Vec::new(),
            tags: Vec::new(),
            input_schema: anything(),
            output_schema: anything(),
            examples: Vec::new(),
            author: Author::Person,
            checks_hosts: false,
            asks_when: None,
            asks_a_person: false,
            store_abilities: Vec::new(),
            reads_when: None,
            takes_turns: false,
            is_function: false,
            policy: Map::new(),
            checks: Vec::new(),
            compiled_input: OnceLock::new(),
        }
    }

    /// Says in one line what the component does.
    #[must_use]
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = description.into();
        self
    }

    /// Gives a JSON Schema of the parameters, against which the compiler checks literal ones.
    #[must_use]
    pub fn with_input_schema(mut self, schema: Value) -> Self {
        (self.input_schema, self.compiled_input) = (schema, OnceLock::new());
        self
    }

    /// Gives a JSON Schema of `data`, by which the compiler warns of paths that cannot exist.
    #[must_use]
    pub fn with_output_schema(mut self, schema: Value) -> Self {
        self.output_schema = schema;
        self
    }

    /// Gives other names that workflows may use.
    #[must_use]
    pub fn with_aliases(self, aliases: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { aliases: aliases.into_iter().map(Into::into).collect(), ..self }
    }

    /// Gives words to find the component by.
    #[must_use]
    pub fn with_tags(self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { tags: tags.into_iter().map(Into::into).collect(), ..self }
    }

    /// Gives calls that show how the component is used.
    #[must_use]
    pub fn with_examples(self, examples: impl IntoIterator<Item = Example>) -> Self {
        Self { examples: examples.into_iter().collect(), ..self }
    }

    /// Refuses to [publish](crate::Engine::publish) the component unless this call's output, as compact JSON, has a text.
    #[must_use]
    pub fn with_check(
        mut self,
        scenario: impl Into<String>,
        parameters: Value,
        output_contains: impl Into<String>,
    ) -> Self {
        self.checks.push(Check { scenario: scenario.into(), parameters, output_contains: output_contains.into() });
        self
    }

    /// Promises that the component only sends its parameters in requests, and calls
    /// [`StepContext::check_host`](crate::StepContext::check_host) before each. No other gets a credential that is bound to hosts.
    #[must_use]
    pub fn checking_hosts(self, checks_hosts: bool) -> Self {
        Self { checks_hosts, ..self }
    }

    /// Declares that the component [asks a question](crate::Output::ask), and who may answer it.
    ///
    /// An [unattended](crate::Run::unattended) run then refuses it before it starts, and not only when it asks. And an agent
    /// cannot take a person's question out of an execution that has not reached it yet.
    #[must_use]
    pub fn asking(self, answer_by: AnswerBy) -> Self {
        Self { asks_when: Some(BTreeMap::new()), asks_a_person: answer_by == AnswerBy::Human, ..self }
    }

    pub(crate) fn published(self, version: String, author: Author) -> Self {
        Self { version, author, ..self }
    }

    /// Who wrote the component.
    pub fn author(&self) -> Author {
        self.author
    }

    /// Words to find it by.
    pub fn tags(&self) -> &[String] {
        &self.tags
    }

    /// The name that workflows use.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The version, which an execution keeps from its start.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// What a call can do to the world.
    pub fn effect(&self) -> Effect {
        self.effect
    }

    /// What the component does, in one line.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON Schema of the parameters.
    pub fn input_schema(&self) -> &Value {
        &self.input_schema
    }

    /// The JSON Schema of `data`.
    pub fn output_schema(&self) -> &Value {
        &self.output_schema
    }

    /// Calls that show how the component is used.
    pub fn examples(&self) -> &[Example] {
        &self.examples
    }

    /// Its row in a list of components.
    #[doc(hidden)]
    pub fn summary(&self) -> Value {
        json!({"id": self.id, "effect": self.effect, "description": self.description, "version": self.version, "author": self.author})
    }

    pub(crate) fn aliases(&self) -> &[String] {
        &self.aliases
    }

    /// What another process needs to know of it, beside its [binding](Self::binding).
    pub(crate) fn described(&self) -> Value {
        let Self { id, version, effect, description, aliases, tags, input_schema, output_schema, examples, .. } = self;
        json!({"id": id, "version": version, "effect": effect, "description": description, "aliases": aliases, "tags": tags,
"input_schema": input_schema, "output_schema": output_schema, "examples": examples})
    }

    pub(crate) fn with_binding(self, binding: Binding) -> Self {
        let Binding { asks_when, asks_a_person, store_abilities, reads_when, takes_turns, is_function, policy, .. } =
            binding;
        Self { asks_when, asks_a_person, store_abilities, reads_when, takes_turns, is_function, policy, ..self }
    }

    pub(crate) fn compiled_input(&self) -> &Result<Schema, String> {
        self.compiled_input.get_or_init(|| Schema::new(&self.input_schema))
    }

    /// The oldest format that can call it with these parameters. An older arcrun would ignore one that it does not know.
    pub(crate) fn format(&self, parameters: &Map<String, Value>) -> Format {
        let least = if self.is_function || !self.policy.is_empty() { Format::SECOND } else { Format::FIRST };
        format_of(&self.input_schema, None, Some(parameters)).max(least)
    }

    pub(crate) fn binding(&self) -> Binding {
        let properties = self.input_schema["properties"].as_object().into_iter().flatten();
        let kinds = properties.filter_map(|(name, schema)| {
            Some((name.clone(), ParameterKind::deserialize(schema.get("x-arcrun")?).ok()?))
        });
        Binding {
            id: self.id.as_str().into(),
            version: self.version.clone(),
            effect: self.effect,
            kinds: kinds.collect(),
            asks_when: self.asks_when.clone(),
            asks_a_person: self.asks_a_person,
            store_abilities: self.store_abilities.clone(),
            reads_when: self.reads_when.clone(),
            takes_turns: self.takes_turns,
            is_function: self.is_function,
            policy: self.policy.clone(),
        }
    }
}

/// The contract of a component that writes, at the version `1`.
impl From<&str> for Contract {
    fn from(id: &str) -> Self {
        Self::new(id, first_version(), Effect::Write)
    }
}

fn format_of(schema: &Value, text: Option<&str>, members: Option<&Map<String, Value>>) -> Format {
    let declared = schema.get(FORMAT_KEYWORD).map(|format| text.and_then(|text| format.get(text)).unwrap_or(format));
    let own = declared.and_then(|format| Format::deserialize(format).ok()).unwrap_or_default();
    let inner = members.into_iter().flatten().filter_map(|(name, value)| {
        Some(format_of(schema["properties"].get(name)?, value.as_str(), value.as_object()))
    });
    inner.fold(own, Format::max)
}

/// What an execution stores of a contract: enough to rebuild its plan where the component is not registered.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub id: Arc<str>,
    pub version: String,
    pub effect: Effect,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub kinds: BTreeMap<String, ParameterKind>,
    /// It pauses for an answer whenever its node has these literal parameters; with none, always.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asks_when: Option<BTreeMap<String, String>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asks_a_person: bool,
    /// The optional abilities that the store must have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub store_abilities: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reads_when: Option<ReadsWhen>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub takes_turns: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_function: bool,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub policy: Map<String, Value>,
}

impl Binding {
    pub fn only_reads(&self, parameters: &Json) -> bool {
        let has_one = |(name, values): (&String, &Vec<Option<String>>)| {
            let given = parameters.get(name).filter(|value| !value.is_null());
            values.contains(&given.map(|value| value.as_text().to_uppercase()))
        };
        self.effect != Effect::Write || self.reads_when.as_ref().is_some_and(|rule| rule.iter().all(has_one))
    }

    pub fn always_asks(&self) -> bool {
        // What the first release stored, and what was written for it, says so by the id alone.
        self.asks_when.as_ref().is_some_and(BTreeMap::is_empty) || &*self.id == QUESTION
    }
}

/// How the compiler treats a parameter, as its schema says with the keyword `x-arcrun`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ParameterKind {
    /// Not a template.
    Verbatim,
    Url,
    Condition,
    Duration,
    Schema,
    /// Relative to the execution's folder.
    Path,
    /// Like `Verbatim`, and what looks like a template is refused.
    Query,
    /// A program, which the operator must allow, and its arguments.
    Command,
}
