//! Decides what the root of each path stands for, and reports paths that cannot have a value.

use std::collections::HashSet;

use serde_json::Value;

use super::flow::place_of_line;
use super::scopes::loop_source;
use super::{Components, lints, reach};
use crate::base::text;
use crate::component::CRON;
use crate::expr::{CLOCK_NAMES, Path, Shape};
use crate::model::Format;
use crate::plan::{Action, EdgeId, Graph, NodeId, Relation, Root, ScopeId, Stage, TOP};
use crate::yaml::{Findings, Place};

/// Who reads a path.
#[derive(Clone, Copy)]
enum Referrer {
    Node(NodeId),
    /// The `IN` of a loop edge.
    List(EdgeId),
    Output,
    /// The workflow's `idempotency_key`, which is read before any node has run.
    RunKey,
    Labels,
    /// The key of a node's limit, or else of the workflow's.
    Limit(Option<NodeId>),
}

struct Reference {
    referrer: Referrer,
    path: Path,
    filtered: bool,
    /// Whether it is the argument of `default`.
    is_default: bool,
    place: Place,
}

pub(super) fn resolve(graph: &mut Graph, order: &[NodeId], components: Components<'_>, findings: &mut Findings) {
    let references = collect(graph);
    if references.iter().any(|reference| reference.is_default) {
        graph.format = graph.format.max(Format::SECOND);
    }
    let input_node = graph.nodes.iter().position(|node| matches!(node.action, Action::Input) && &*node.name == "input");
    let input_node = input_node.or_else(|| graph.nodes.iter().position(|node| matches!(node.action, Action::Input)));
    let mut resolver = Resolver { graph, components, input_node, reached: HashSet::new() };
    let asked: Vec<_> = references.iter().flat_map(|reference| resolver.questions(reference)).collect();
    resolver.reached = reach::reached(graph, order, &asked);
    let roots: Vec<_> = references.iter().map(|reference| resolver.resolve(reference, findings)).collect();

    for (Reference { referrer, path, .. }, root) in references.into_iter().zip(roots) {
        let Some(root) = root else { continue };
        match (root, path.rest().first()) {
            (Root::Credential, Some(name)) => _ = graph.credentials.insert(name.clone()),
            (Root::Vars, Some(name)) => _ = graph.open_names.insert(name.clone()),
            (Root::Execution, Some(key)) if key == "query" => {
                (graph.reads_query, graph.format) = (true, graph.format.max(Format::SECOND))
            }
            (Root::Execution, key) => graph.reads_headers |= key.is_none_or(|key| key == "headers"),
            (Root::Step, _) => graph.format = graph.format.max(Format::SECOND),
            (Root::Node(stage), _)
                if graph.nodes[stage.node].component_identity() == CRON
                    && path.rest().iter().any(|key| key == "local_date") =>
            {
                graph.format = graph.format.max(Format::SECOND)
            }
            (Root::Open, _) => _ = graph.open_names.insert(path.root().into()),
            _ => {}
        }
        let roots = match referrer {
            Referrer::Node(node) => Some(&mut graph.nodes[node].parameters.roots),
            Referrer::List(edge) => {
                let body = graph.body(edge);
                Some(&mut graph.scopes[body].list_roots)
            }
            Referrer::Output => graph.output.as_mut().map(|output| &mut output.roots),
            Referrer::RunKey => graph.run_key.as_mut().map(|key| &mut key.roots),
            Referrer::Labels => graph.labels.as_mut().map(|labels| &mut labels.roots),
            Referrer::Limit(None) => graph.limit.as_mut().map(|limit| &mut limit.key.roots),
            Referrer::Limit(Some(node)) => graph.nodes[node].limit.as_mut().map(|limit| &mut limit.key.roots),
        };
        // A lone `step` beside `step.idempotency_key` is still looked up as an open name.
        roots
            .into_iter()
            .filter(|roots| roots.get(path.root()) != Some(&Root::Step))
            .for_each(|roots| _ = roots.insert(path.root().into(), root));
    }
}

fn collect(graph: &Graph) -> Vec<Reference> {
    let mut references = Vec::new();
    let mut add = |referrer, shape: &Shape, place: Place| {
        shape.each_placeholder(&place, &mut |placeholder, place| {
            references.extend(placeholder.paths().map(|path| Reference {
                referrer,
                path: path.clone(),
                filtered: placeholder.has_filters(),
                is_default: placeholder.default_paths().any(|default| default == path),
                place: place.clone(),
            }));
        });
    };
    for (id, node) in graph.nodes.iter().enumerate() {
        add(Referrer::Node(id), &node.parameters.shape, Place::top("config").join(&node.name));
        if let Some(limit) = &node.limit {
            let place = Place::top("config").join(&node.name).join("policy").join("limit").join("key");
            add(Referrer::Limit(Some(id)), &limit.key.shape, place);
        }
    }
    graph.output.iter().for_each(|output| add(Referrer::Output, &output.shape, Place::top("output")));
    graph.limit.iter().for_each(|limit| add(Referrer::Limit(None), &limit.key.shape, Place::top("limit").join("key")));
    graph.labels.iter().for_each(|labels| add(Referrer::Labels, &labels.shape, Place::top("labels")));
    graph.run_key.iter().for_each(|key| add(Referrer::RunKey, &key.shape, Place::top("idempotency_key")));
    for (id, edge) in graph.edges.iter().enumerate() {
        if let Relation::ForEach { list: Some(path), .. } = &edge.relation {
            references.push(Reference {
                referrer: Referrer::List(id),
                path: path.clone(),
                filtered: false,
                is_default: false,
                place: place_of_line(edge.line),
            });
        }
    }
    references
}

struct Resolver<'a> {
    graph: &'a Graph,
    components: Components<'a>,
    input_node: Option<NodeId>,
    reached: HashSet<(NodeId, usize, NodeId)>,
}

/// A diagnostic's code, message and fix.
pub(super) type Problem = (&'static str, String, String);

impl Resolver<'_> {
    /// The node that a root may stand for.
    fn named(&self, root: &str) -> Option<NodeId> {
        self.graph.by_name.get(root).copied().or(self.input_node.filter(|_| root == "input"))
    }

    /// The node from whose place a reader looks upstream.
    fn standpoint(&self, referrer: Referrer) -> Option<NodeId> {
        match referrer {
            Referrer::Node(node) => Some(node),
            Referrer::List(edge) => Some(self.graph.edges[edge].source),
            Referrer::Limit(node) => node,
            Referrer::Output | Referrer::RunKey | Referrer::Labels => None,
        }
    }

    fn lineage(&self, referrer: Referrer) -> &[ScopeId] {
        &self.graph.scopes[self.standpoint(referrer).map_or(TOP, |node| self.graph.nodes[node].scope)].lineage
    }

    fn stages(&self, node: NodeId) -> impl DoubleEndedIterator<Item = Stage> + use<> {
        (0..=self.graph.loop_count(node)).map(move |loops| Stage { node, loops })
    }

    fn questions(&self, reference: &Reference) -> Vec<(Stage, NodeId)> {
        let pair = self.named(reference.path.root()).zip(self.standpoint(reference.referrer));
        pair.into_iter().flat_map(|(origin, node)| self.stages(origin).map(move |stage| (stage, node))).collect()
    }

    /// How a reader sees a node, if it does: as of the last-declared edge that leads to it.
    fn stage_seen(&self, referrer: Referrer, origin: NodeId) -> Option<Stage> {
        match (referrer, self.standpoint(referrer)) {
            (Referrer::List(edge), Some(source)) if source == origin => Some(self.graph.stage_at(edge)),
            (Referrer::RunKey | Referrer::Labels | Referrer::Limit(None), _) => None,
            (_, Some(_)) if self.is_in_a_tool_of(referrer, origin) => None,
            (_, Some(node)) => self.stages(origin).rfind(|stage| self.reached.contains(&(origin, stage.loops, node))),
            (_, None) => {
                let node = &self.graph.nodes[origin];
                self.stages(origin).next_back().filter(|_| node.scope == TOP && node.undoes.is_none())
            }
        }
    }

    fn is_in_a_tool_of(&self, referrer: Referrer, origin: NodeId) -> bool {
        self.lineage(referrer)
            .iter()
            .any(|&body| self.graph.tool_edge(body).is_some_and(|edge| self.graph.edges[edge].source == origin))
    }

    fn variables(&self, referrer: Referrer) -> impl DoubleEndedIterator<Item = (ScopeId, &str)> {
        let variable = |body: ScopeId| self.graph.edges[self.graph.scopes[body].edge?].relation.variable();
        self.lineage(referrer).iter().filter_map(move |&body| Some((body, variable(body)?)))
    }

    fn resolve(&self, reference: &Reference, findings: &mut Findings) -> Option<Root> {
        let place = |word: &str| reference.place.clone().word(word);
        let said = |message: String| match reference.referrer {
            Referrer::Limit(None) => format!("`limit`: {message}"),
            Referrer::Node(node) | Referrer::Limit(Some(node)) => {
                format!("node `{}`: {message}", self.graph.nodes[node].name)
            }
            Referrer::List(_) => format!("the loop's list: {message}"),
            Referrer::Output => format!("`output`: {message}"),
            Referrer::Labels => format!("`labels`: {message}"),
            Referrer::RunKey => format!("`idempotency_key`: {message}"),
        };
        match self.root(reference, findings.can_afford_suggestions()) {
            Ok(root) => {
                if let Some((code, message, fix)) = self.lint(reference.referrer, root, &reference.path) {
                    findings.warning(code, place(&reference.path.to_string()), said(message), fix);
                }
                Some(root)
            }
            Err((code, message, fix)) => {
                findings.error(code, place(reference.path.root()), said(message), fix);
                None
            }
        }
    }

    fn root(&self, reference: &Reference, suggests: bool) -> Result<Root, Problem> {
        let (referrer, path, name) = (reference.referrer, &reference.path, reference.path.root());
        if let Some((body, _)) = self.variables(referrer).rfind(|(_, variable)| *variable == name) {
            return Ok(Root::Item(body));
        }
        let named = self.named(name);
        let seen = named.and_then(|origin| self.stage_seen(referrer, origin));
        match (name, seen) {
            ("input", Some(stage)) if Some(stage.node) == self.input_node => Ok(Root::Input(seen)),
            (_, Some(stage)) => Ok(Root::Node(stage)),
            ("input", None) => Ok(Root::Input(None)),
            ("vars", None) => Ok(Root::Vars),
            ("execution", None) => Ok(Root::Execution),
            ("credential", None) => credential(reference),
            ("step", None) if named.is_none() && path.rest() == ["idempotency_key"] => step_key(reference),
            // `date` is a clock value only with a key, so that a lone `{{date}}` can be the input's.
            _ if CLOCK_NAMES.contains(&name) && (name != "date" || !path.rest().is_empty()) => Ok(Root::Clock),
            _ => match named.filter(|_| !(path.rest().is_empty() && self.declares(name))) {
                Some(origin) => Err(self.out_of_sight(referrer, origin, suggests)),
                None if path.rest().is_empty() => Ok(Root::Open),
                None => Err(self.unknown(referrer, path, suggests)),
            },
        }
    }

    fn leads_to(&self, start: NodeId, end: NodeId) -> bool {
        let (mut seen, mut unread) = (HashSet::from([start]), vec![start]);
        while let Some(node) = unread.pop() {
            unread.extend(
                self.graph.nodes[node]
                    .outgoing
                    .iter()
                    .map(|&edge| self.graph.edges[edge].target)
                    .filter(|&next| seen.insert(next)),
            );
        }
        seen.contains(&end)
    }

    /// The source of a loop whose variable has this name.
    fn loop_with(&self, variable: &str) -> Option<&str> {
        let mut edges = self.graph.scopes.iter().filter_map(|scope| Some(&self.graph.edges[scope.edge?]));
        edges.find(|edge| edge.relation.variable() == Some(variable)).map(|edge| &*self.graph.nodes[edge.source].name)
    }

    fn out_of_sight(&self, referrer: Referrer, origin: NodeId, suggests: bool) -> Problem {
        let name = &self.graph.nodes[origin].name;
        if let Referrer::RunKey | Referrer::Labels | Referrer::Limit(None) = referrer {
            let what = if let Referrer::Labels = referrer { "label" } else { "key" };
            return (
                "not_upstream",
                format!("`{name}` has not run yet when the {what} is made"),
                "read `input` or `vars`".into(),
            );
        }
        if self.is_in_a_tool_of(referrer, origin) {
            let fix = "read the call's arguments, by the tool's name";
            return ("not_upstream", format!("`{name}` has not finished while its tool runs"), fix.into());
        }
        if self.graph.nodes[origin].undoes.is_some() {
            return (
                "not_upstream",
                format!("`{name}` is an undo, whose output nothing can read"),
                "read another node".into(),
            );
        }
        let bodies = &self.graph.scopes[self.graph.nodes[origin].scope].lineage;
        if let Some(&body) = bodies.iter().find(|body| !self.lineage(referrer).contains(body)) {
            if self.graph.tool_edge(body).is_some() {
                let (message, agent) = (
                    format!("`{name}` runs once per call of a tool, and only the model gets its result"),
                    loop_source(self.graph, body),
                );
                return (
                    "reference_into_loop",
                    message,
                    format!("read {{{{{agent}.text}}}}, or give `{agent}` a `schema` for what you need"),
                );
            }
            let source = loop_source(self.graph, body);
            let message =
                format!("`{name}` runs once per item of a loop of `{source}`, and cannot be read from outside");
            let fix =
                format!("read {{{{{source}.results}}}}, behind an edge of `{source}` declared after the loop edge");
            return ("reference_into_loop", message, fix);
        }
        let standpoint = self.standpoint(referrer).unwrap_or(origin);
        // From outside a loop, an edge has to lead to the loop's source.
        let bodies_apart = &self.lineage(referrer)[bodies.len()..];
        let joined = bodies_apart.first().and_then(|&body| self.graph.loop_source(body)).unwrap_or(standpoint);
        let referrer = &self.graph.nodes[standpoint].name;
        let fix = match &self.graph.nodes[joined].name {
            _ if !suggests || self.graph.nodes[standpoint].undoes.is_some() || self.leads_to(joined, origin) => {
                "read a node that runs before it".into()
            }
            joined => format!("add the edge `{name} >> ON_SUCCESS >> {joined}`, or read a node that runs before it"),
        };
        ("not_upstream", format!("`{name}` is not upstream of `{referrer}`, so it may not have run"), fix)
    }

    fn unknown(&self, referrer: Referrer, path: &Path, suggests: bool) -> Problem {
        let name = path.root();
        let nodes = self.graph.nodes.iter().map(|node| &*node.name).filter(|_| suggests);
        let roots = ["input", "vars", "credential", "execution", "date"];
        let known = self.variables(referrer).map(|(_, variable)| variable).chain(roots).chain(nodes);
        let source = self.standpoint(referrer).filter(|_| matches!(referrer, Referrer::List(_)));
        let fix = match text::closest(name, known) {
            _ if let Some(source) = self.loop_with(name).filter(|_| suggests) => outside_its_loop(name, source),
            _ if let Some(source) = source.filter(|_| name == "data") => {
                format!("write `{}.{path}`", self.graph.nodes[source].name)
            }
            _ if name == "step" && !self.declares(name) => {
                "write `step.idempotency_key`, the only key of `step`".into()
            }
            _ if self.graph.vars.contains_key(name) => format!("write `vars.{path}`"),
            Some(meant) if !self.declares(name) => format!("write `{meant}`"),
            _ => format!("write `input.{path}`, or start with a loop variable or an upstream node"),
        };
        ("unknown_reference", format!("`{name}` in `{path}` is no node, loop variable or built-in name here"), fix)
    }

    fn declares(&self, name: &str) -> bool {
        let in_schema = |schema: &Value| {
            schema["properties"].get(name).is_some()
                || schema["required"].as_array().is_some_and(|required| required.iter().any(|key| key == name))
        };
        self.graph.vars.contains_key(name)
            || self.graph.input_schema.as_ref().is_some_and(|(schema, _)| in_schema(schema))
    }

    /// Why a path that resolves may still have no value.
    fn lint(&self, referrer: Referrer, root: Root, path: &Path) -> Option<Problem> {
        let undeclared = |name: &str| {
            let fix = match text::closest(name, self.graph.vars.keys().map(String::as_str).take(1_000)) {
                Some(meant) => format!("write `{meant}`"),
                None if let Some(source) = self.loop_with(name) => outside_its_loop(name, source),
                None if let Referrer::List(edge) = referrer => {
                    format!(
                        "write `{}.{name}` for a list in the source's output, or declare it under `input_schema`",
                        self.graph.nodes[self.graph.edges[edge].source].name
                    )
                }
                None => format!(
                    "declare it under `vars` or `input_schema`, unless it is to come from the operator, as {}",
                    text::variable_name("ARCRUN_VAR_", name)
                ),
            };
            ("undeclared_name", format!("the workflow does not declare `{name}`"), fix)
        };
        let fixed_keys = |keys: &[&str]| {
            let key = path.rest().first().filter(|key| !keys.contains(&key.as_str()))?;
            Some((
                "impossible_path",
                format!("`{}` has no `{key}`", path.root()),
                text::suggest(key, keys.iter().copied()),
            ))
        };
        match root {
            Root::Open => (!self.declares(path.root())).then(|| undeclared(path.root())),
            Root::Vars => {
                path.rest().first().filter(|name| !self.graph.vars.contains_key(*name)).map(|name| undeclared(name))
            }
            Root::Execution => fixed_keys(&["id", "workflow", "headers", "query"]),
            Root::Clock if path.root() == "date" => fixed_keys(&["today", "iso_week"]),
            Root::Node(stage) => lints::ruled_out(self.graph, self.components, stage, path, path.rest()),
            _ => None,
        }
    }
}

fn outside_its_loop(variable: &str, source: &str) -> String {
    format!("`{variable}` is known only inside the loop of `{source}`; after that loop, read {{{{{source}.results}}}}")
}

fn credential(reference: &Reference) -> Result<Root, Problem> {
    let refuse = |message: &str, fix: &str| Err(("invalid_credential", message.into(), fix.into()));
    match (reference.referrer, reference.path.rest()) {
        (Referrer::List(_) | Referrer::Output | Referrer::RunKey | Referrer::Labels | Referrer::Limit(_), _) => {
            refuse("a credential can only go to a component", "use it in a node's parameters")
        }
        _ if reference.filtered => {
            refuse("a credential takes no filter", "set the credential in the form that is needed")
        }
        (_, [_]) => Ok(Root::Credential),
        _ => refuse("a credential is read by one name", "write it like {{credential.api_token}}"),
    }
}

fn step_key(reference: &Reference) -> Result<Root, Problem> {
    let refuse = |message: &str, fix: &str| Err(("invalid_step_key", message.into(), fix.into()));
    match reference.referrer {
        Referrer::Node(_) if reference.filtered => refuse("a step's key takes no filter", "remove the filter"),
        Referrer::Node(_) => Ok(Root::Step),
        _ => refuse("only a node has a step's key", "use it in a node's parameters"),
    }
}
