//! What one step can see: the values behind the roots of its templates.

use std::collections::BTreeMap;

use serde_json::json;

use super::frame::{Frame, Slot};
use super::item_marks::ItemMarks;
use super::{Due, StageOutput, State, StepId};
use crate::base::json::{Json, Kind};
use crate::base::time::Millis;
use crate::base::{limits, text};
use crate::expr::{self, Absent, Found, LateRoots, Lookup, Path, Rendered, Shape, walk, walk_output};
use crate::journal::Seq;
use crate::model::{Error, ErrorKind, Labels, Result};
use crate::plan::{Action, EdgeId, Graph, NodeId, Relation, Root, ScopeId, Stage, TOP, Templated};

pub(crate) struct View<'a> {
    state: &'a State,
    node: NodeId,
    items: &'a [u32],
    /// From the top level down to the step's own.
    frames: Vec<&'a Frame>,
}

impl State {
    /// `None` unless the step's frame is in flight. Neither an undo nor an inner step has a frame.
    pub fn view<'a>(&'a self, step: &'a StepId) -> Option<View<'a>> {
        let graph = self.graph();
        (graph.nodes[step.node].undoes.is_none() && !step.is_inner()).then_some(())?;
        let mut frames = vec![&self.root];
        for (depth, &body) in graph.scopes[graph.nodes[step.node].scope].lineage.iter().enumerate() {
            frames.push(frames[depth].item(graph, body, *step.items.get(depth)?)?);
        }
        Some(View { state: self, node: step.node, items: &step.items, frames })
    }

    pub(super) fn top_view(&self) -> View<'_> {
        View { state: self, node: 0, items: &[], frames: vec![&self.root] }
    }

    /// The parameters that a step's component gets.
    pub fn parameters(&self, step: &StepId) -> Result<Rendered, String> {
        match self.owed(step) {
            Some(owed) => Ok((*owed.call).clone()?.0),
            None if let Some(inner) = self.inner_step(step) => Ok(inner.parameters()),
            None => self.view(step).ok_or("its loop item is not open")?.parameters(),
        }
    }

    /// The key of a step's limit, if it has one.
    pub fn limit_key(&self, step: &StepId) -> Result<Option<String>, String> {
        match (&self.node(step).limit, self.owed(step)) {
            (None, _) => Ok(None),
            (Some(limit), _) if step.is_inner() => limit_key(self.top_view().render(&limit.key)).map(Some),
            (_, Some(owed)) => Ok((*owed.call).clone()?.1),
            (Some(limit), None) => {
                limit_key(self.view(step).ok_or("its loop item is not open")?.render(&limit.key)).map(Some)
            }
        }
    }

    /// The key of the workflow's limit, if it has one.
    pub fn execution_limit_key(&self) -> Result<Option<String>> {
        let key = self.graph().limit.as_ref().map(|limit| limit_key(self.top_view().render(&limit.key)));
        key.transpose().map_err(|problem| {
            Error::new(
                ErrorKind::Invalid,
                format!("`{}`: {problem}", self.graph().name),
                "correct the input; nothing has run",
            )
        })
    }

    /// Changes with each record that can change a started step's row in a trace. `None` once no record can.
    pub fn row_version(&self, step: &StepId) -> Option<(Option<Seq>, usize)> {
        if self.owed(step).is_some() || step.is_inner() || self.conclusion.is_some() {
            return self.activity.get(step).map(|active| (Some(active.since), 0));
        }
        let (slot, active) = (self.view(step).filter(|_| self.ended.is_none())?.slot(), self.activity.get(step));
        let ended_loops = slot.loops.iter().filter(|found| found.has_ended).count();
        let is_open = active.is_some() || self.due.contains(step) || ended_loops < slot.loops.len();
        is_open.then_some((active.map(|active| active.since), ended_loops))
    }

    /// The workflow's own idempotency key for this run, if it has one.
    pub fn run_key(&self) -> Result<Option<String>> {
        let Some(template) = &self.graph().run_key else { return Ok(None) };
        let key = whole_key(self.top_view().render(template)).map(Some);
        key.map_err(|problem| {
            // A default would give all such runs one key.
            let problem = problem.replace(expr::MISSING_VALUE_FIX, "");
            let message = format!("the `idempotency_key` of `{}` cannot be made: {problem}", self.graph().name);
            Error::new(
                ErrorKind::Invalid,
                message,
                "correct the input, or give the run a key of its own; nothing has run",
            )
        })
    }

    /// The workflow's own labels for this run. One whose value is missing or empty is left out.
    pub fn labels(&self) -> Labels {
        let Some(Templated { shape: Shape::Map(labels), roots }) = &self.graph().labels else { return Labels::new() };
        let value = |shape: &Shape| {
            whole_key(self.top_view().render(&Templated { shape: shape.clone(), roots: roots.clone() }))
        };
        labels
            .iter()
            .filter_map(|(key, shape)| {
                Some((key.clone(), value(shape).ok().filter(|value| value.len() <= limits::KEY_BYTES)?))
            })
            .collect()
    }

    /// The output of an execution that is complete and has not failed.
    pub fn output(&self) -> Result<Json, String> {
        let Some(output) = &self.graph().output else {
            return self.root.yielded(self.graph(), TOP).map_err(Absent::into_reason);
        };
        self.top_view().render(output)?.value.limited(2).map_err(|problem| format!("it {problem}"))
    }
}

impl<'a> View<'a> {
    pub(super) fn graph(&self) -> &'a Graph {
        self.state.graph()
    }

    fn frame_of(&self, node: NodeId) -> Option<&'a Frame> {
        self.frames.get(self.graph().scopes[self.graph().nodes[node].scope].lineage.len()).copied()
    }

    pub(super) fn slot(&self) -> &'a Slot {
        self.frames[self.frames.len() - 1].slot(self.graph(), self.node)
    }

    pub fn due(&self) -> Due<'a> {
        self.slot().due(self.graph(), self.node)
    }

    /// The step's own output, once it has one.
    pub fn output(&self) -> Option<&'a Json> {
        self.slot().output.as_ref().map(|output| &output.json)
    }

    /// Whether the step's output has this key beside `data`.
    pub fn has_own_key(&self, key: &str) -> bool {
        self.output().is_some_and(|output| output.get(key).is_some())
    }

    pub fn stage(&self, stage: Stage) -> Option<StageOutput<'a>> {
        self.frame_of(stage.node)?.stage(self.graph(), stage)
    }

    /// The output that reached the step over its last-declared taken edge. A body's first node has the loop's.
    pub fn predecessor(&self) -> Option<StageOutput<'a>> {
        let first = || self.graph().nodes[self.node].incoming.first().copied();
        self.stage(self.graph().stage_at(self.slot().via.or_else(first)?))
    }

    fn parameters(&self) -> Result<Rendered, String> {
        let node = &self.graph().nodes[self.node];
        let takes_data =
            node.is_function() && node.parameters.shape.keys().next().is_none() && !node.incoming.is_empty();
        if !(takes_data || matches!(node.action, Action::Subflow)) {
            return self.render(&node.parameters);
        }
        if let Some(edge) = self.graph().scopes[node.scope].edge.filter(|edge| takes_data && node.incoming == [*edge]) {
            let item = self.item(self.graph().body(edge), &[]);
            let partial = matches!(item, Err(Absent::Unknown));
            return Ok(Rendered::plain(item.unwrap_or_default(), partial));
        }
        // A child has its output one level down.
        let data = self.predecessor().map(|source| {
            source.read(&["data".into()]).or_else(|_| source.read(&["sub_result".into(), "data".into()]))
        });
        let partial = matches!(data, Some(Err(Absent::Unknown)));
        if takes_data {
            return Ok(Rendered::plain(data.and_then(Result::ok).unwrap_or_default(), partial));
        }
        let members =
            [("workflow_name", Json::of(&node.name)), ("input", data.and_then(Result::ok).unwrap_or_default())];
        Ok(Rendered::plain(Json::mapping(members), partial))
    }

    fn render(&self, templated: &Templated) -> Result<Rendered, String> {
        render(templated, &Rooted { view: self, roots: &templated.roots }, self.state.origin.clock)
    }

    /// A loop's list: at `keys` in its source's output, or else at the edge's `IN` path.
    pub fn list(&self, edge: EdgeId, keys: Option<&[String]>) -> Found {
        let graph = self.graph();
        match (keys, &graph.edges[edge].relation) {
            (Some(keys), _) => self.node_output(graph.stage_at(edge), keys),
            (None, Relation::ForEach { list: Some(path), .. }) => {
                self.resolve(&graph.scopes[graph.body(edge)].list_roots, path)
            }
            (None, _) => Err(Absent::Unknown),
        }
    }

    /// A mark of the step's item in each loop around it. A round of a `REPEAT` goes by its number, and a tool's call by its arguments.
    pub fn item_marks(&self) -> impl Iterator<Item = u64> {
        self.items.iter().enumerate().map(|(depth, &index)| {
            self.call_mark(depth, index).or_else(|| self.marks_at(depth)?.at(index)).unwrap_or(index.into())
        })
    }

    fn call_mark(&self, depth: usize, index: u32) -> Option<u64> {
        let graph = self.graph();
        let edge = graph.tool_edge(graph.scopes[graph.nodes[self.node].scope].lineage[depth])?;
        self.frames[depth].slot(graph, graph.edges[edge].source).conversation.as_ref()?.mark((edge, index))
    }

    /// Whether the loop at some depth around the step has an item of this mark. Every round counts as listed.
    pub fn lists(&self, depth: usize, mark: u64) -> bool {
        self.marks_at(depth).is_none_or(|marks| marks.has(mark))
    }

    fn marks_at(&self, depth: usize) -> Option<&'a ItemMarks> {
        let graph = self.graph();
        let running = self.frames[depth].loop_of(graph, graph.scopes[graph.nodes[self.node].scope].lineage[depth])?;
        let list = || self.list(running.edge, running.list.as_deref()).ok().filter(|list| list.kind() == Kind::List);
        running.marks.get_or_init(|| Some(ItemMarks::of(&list()?).into())).as_deref()
    }

    pub(super) fn resolve(&self, roots: &BTreeMap<String, Root>, path: &Path) -> Found {
        let (origin, graph, keys) = (&self.state.origin, self.graph(), path.rest());
        let vars = || self.state.program.vars();
        match roots.get(path.root()) {
            Some(&Root::Item(body)) => self.item(body, keys),
            Some(&Root::Node(stage)) => self.node_output(stage, keys),
            Some(&Root::Input(stage)) => {
                let looped = stage.and_then(|stage| self.stage(stage)).filter(|stage| stage.has_results());
                match looped.filter(|_| keys.first().is_some_and(|key| key == "results")) {
                    Some(stage) => stage.read(keys),
                    None => walk(&origin.input, keys),
                }
            }
            Some(Root::Vars) => {
                match keys.first().and_then(|name| vars().own.get(name).or_else(|| vars().operator.get(name))) {
                    Some(value) => walk(&value, &keys[1..]),
                    None => walk(&vars().own, keys),
                }
            }
            // A lone `execution` has no `query`, and so stays what it was in the first release.
            Some(Root::Execution) if keys.first().is_some_and(|key| key == "query") => {
                walk(&Json::of(&origin.began.query), &keys[1..])
            }
            Some(Root::Execution) => {
                let execution = json!({"id": origin.id, "workflow": graph.name, "headers": origin.began.headers});
                walk(&Json::of(&execution), keys)
            }
            Some(Root::Clock) => walk(&Json::of(&expr::clock_value(path.root(), origin.clock)), keys),
            Some(Root::Open | Root::Credential | Root::Step) | None => {
                let name = path.root();
                let found = vars().own.get(name).or_else(|| origin.input.get(name));
                found.or_else(|| vars().operator.get(name)).ok_or_else(|| {
                    let variable = text::variable_name("ARCRUN_VAR_", name);
                    let given = text::list(origin.input.keys());
                    Absent::Missing {
                        unread: 0,
                        instead: format!("is not in `vars`, in {variable} or in the input ({given})"),
                    }
                })
            }
        }
    }

    pub(super) fn node_output(&self, stage: Stage, keys: &[String]) -> Found {
        let skipped = || Absent::Missing { unread: keys.len(), instead: "was skipped".into() };
        self.stage(stage).ok_or_else(skipped)?.read(keys)
    }

    pub(super) fn item(&self, body: ScopeId, keys: &[String]) -> Found {
        let graph = self.graph();
        let depth = graph.scopes[body].lineage.len() - 1;
        let index = self.items[depth];
        if let Some(edge) = graph.tool_edge(body) {
            let conversation = self.frames[depth].slot(graph, graph.edges[edge].source).conversation.as_ref();
            return walk(&conversation.ok_or(Absent::Unknown)?.arguments((edge, index))?, keys);
        }
        let running = self.frames[depth].loop_of(graph, body).ok_or(Absent::Unknown)?;
        if let Relation::ForEach { .. } = graph.edges[running.edge].relation {
            let list = self.list(running.edge, running.list.as_deref())?;
            return walk(&list.item(index as usize).ok_or(Absent::Unknown)?, keys);
        }
        match (&self.frames[depth + 1].previous, keys.split_first()) {
            (Some(previous), Some((key, rest))) if key == "previous" => walk_output(previous, rest),
            (Some(previous), None) => {
                Ok(Json::mapping([("index", Json::of(&index)), ("previous", previous.known()?.clone())]))
            }
            _ => walk(&Json::mapping([("index", Json::of(&index))]), keys),
        }
    }
}

pub(super) fn render(templated: &Templated, values: &impl Lookup, clock: Millis) -> Result<Rendered, String> {
    let is = |name, root| templated.roots.get(name) == Some(&root);
    let late = LateRoots { credential: is("credential", Root::Credential), step: is("step", Root::Step) };
    expr::render(&templated.shape, values, clock, late)
}

/// A key that lacks a part would be the same for unrelated work.
fn whole_key(rendered: Result<Rendered, String>) -> Result<String, String> {
    let key = rendered?;
    match key.value.as_text() {
        text if key.value.is_null() || text.trim().is_empty() || key.has_blank_part => {
            Err("one of its values is missing or empty".into())
        }
        text => Ok(text.into_owned()),
    }
}

pub(super) fn limit_key(rendered: Result<Rendered, String>) -> Result<String, String> {
    let key = whole_key(rendered).and_then(|key| match key.len() {
        0..=limits::KEY_BYTES => Ok(key),
        _ => Err(format!("it is past the limit of {} bytes", limits::KEY_BYTES)),
    });
    key.map_err(|problem| format!("the key of its `limit` cannot be made: {problem}"))
}

struct Rooted<'a> {
    view: &'a View<'a>,
    roots: &'a BTreeMap<String, Root>,
}

impl Lookup for Rooted<'_> {
    fn lookup(&self, path: &Path) -> Found {
        self.view.resolve(self.roots, path)
    }
}
