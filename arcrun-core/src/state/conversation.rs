//! The turns of a model that calls tools. Each call is an item of its tool's body.
//!
//! A record holds only the model's message. What a tool gives back follows from the records of its steps.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::frame::Frame;
use super::{State, StepId, StepState};
use crate::base::json::{self, Json};
use crate::base::{digest, limits, text};
use crate::component::failure_of;
use crate::expr::{Absent, Found, walk};
use crate::journal::ToolCall;
use crate::model::Usage;
use crate::plan::EdgeId;

/// A tool's edge, and which call of that tool it is.
type CallId = (EdgeId, u32);

#[derive(Clone, Default)]
pub(crate) struct Conversation {
    pub turns: Vec<Turn>,
    /// Why the model must not be told of the last turn's results.
    pub doubt: Option<String>,
    /// The calls of the last turn that have no result.
    unanswered: BTreeMap<CallId, Unanswered>,
    pub(super) open: BTreeMap<CallId, Frame>,
    counts: HashMap<EdgeId, u32>,
    /// How often each tool has been called with the same arguments.
    repeats: HashMap<u64, u32>,
    pub(super) bytes: usize,
}

#[derive(Clone)]
struct Unanswered {
    /// In its turn.
    place: usize,
    /// Of its arguments. So a retry that starts a new conversation gives no call the result or the approval of a different one.
    mark: u64,
    /// An unknown outcome that an edge has handled. It counts if the body fails all the same.
    doubt: Option<String>,
}

/// Stored when a retry goes on with a conversation.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Turn {
    message: Json,
    calls: Vec<ToolCall>,
    results: Vec<Option<ToolResult>>,
    usage: Usage,
}

#[derive(Clone, Serialize, Deserialize)]
struct ToolResult {
    /// Text.
    content: Json,
    is_error: bool,
}

/// A turn of a model, the same for every provider.
#[derive(Debug, Clone)]
pub struct ShownTurn {
    /// What it said beside its calls.
    pub text: String,
    /// Its calls of tools.
    pub calls: Vec<ShownCall>,
}

/// One call of a tool.
#[derive(Debug, Clone)]
pub struct ShownCall {
    /// The tool.
    pub tool: String,
    /// What the model gave it.
    pub arguments: Json,
    /// What the model was told, once it has been: a result, or an error.
    pub result: Option<Result<String, String>>,
}

impl Turn {
    pub(super) fn new(message: Json, calls: Vec<ToolCall>, usage: Usage) -> Self {
        Self { results: vec![None; calls.len()], message, calls, usage }
    }

    /// Some providers give the arguments as JSON text, which is empty if there are none.
    pub fn arguments(message: &Json, at: &str) -> Found {
        let given = walk(message, &Vec::from_iter(at.split('.')))?;
        match given.as_str() {
            Some(text) if !text.trim().is_empty() => {
                Json::parse(&text).map_err(|problem| Absent::Refused(format!("they are not JSON: {problem}")))
            }
            Some(_) => Ok(Json::of(&serde_json::Map::new())),
            None => Ok(given.clone()),
        }
    }

    /// `turns` are as they are stored. A message's `content` is text, or a list of parts of which some have `text`.
    pub fn shown(turns: &Json) -> Vec<ShownTurn> {
        let show = |Self { message, calls, results, .. }| {
            let content = message.get("content").unwrap_or_else(|| message.clone());
            let texts = content.items().filter_map(|part| part.get("text")).chain([content.clone()]);
            let told = |ToolResult { content, is_error }| {
                if is_error { Err(content.as_text().into()) } else { Ok(content.as_text().into()) }
            };
            let calls =
                calls.into_iter().zip(results).map(|(call, result): (ToolCall, Option<ToolResult>)| ShownCall {
                    arguments: Self::arguments(&message, &call.at).unwrap_or_default(),
                    tool: call.tool,
                    result: result.map(told),
                });
            ShownTurn {
                text: Vec::from_iter(texts.filter_map(|text| Some(text.as_str()?.into_owned()))).join("\n"),
                calls: calls.collect(),
            }
        };
        json::parse_unchecked::<Vec<Self>>(turns.text()).unwrap_or_default().into_iter().map(show).collect()
    }

    fn bytes(&self) -> usize {
        self.message.text().len()
            + self.results.iter().flatten().map(|result| result.content.text().len()).sum::<usize>()
    }
}

impl ToolResult {
    fn new(content: &str, is_error: bool) -> Self {
        let shown = text::cut(content, limits::TOOL_RESULT_CHARS);
        let note = if shown == content {
            String::new()
        } else {
            format!(" (cut after {} characters)", limits::TOOL_RESULT_CHARS)
        };
        Self { content: Json::of(&(shown + &note)), is_error }
    }

    fn of_output(output: &Json) -> Self {
        if let Some(error) = failure_of(output) {
            return Self::new(&error, true);
        }
        let data = output.get("data").or_else(|| output.get("sub_result")?.get("data"));
        Self::new(&data.as_ref().unwrap_or(output).as_text(), false)
    }
}

impl Conversation {
    pub fn usage(&self) -> Usage {
        self.turns.iter().fold(Usage::default(), |sum, turn| sum + turn.usage)
    }

    /// Whether it is a preview's, which stands for any.
    pub fn is_unknown(&self) -> bool {
        self.turns.last().is_some_and(|turn| turn.message.is_unknown())
    }

    /// As the model's component gets it.
    pub fn history(&self) -> Json {
        Json::list(
            self.turns
                .iter()
                .map(|turn| Json::mapping([("message", turn.message.clone()), ("results", Json::of(&turn.results))])),
        )
    }

    pub(super) fn arguments(&self, call: CallId) -> Found {
        let (turn, call) = self.turns.last().zip(self.unanswered.get(&call)).ok_or(Absent::Unknown)?;
        Turn::arguments(&turn.message, &turn.calls[call.place].at)
    }

    pub(super) fn mark(&self, call: CallId) -> Option<u64> {
        self.unanswered.get(&call).map(|call| call.mark)
    }
}

impl State {
    pub fn conversation<'a>(&'a self, step: &'a StepId) -> Option<&'a Conversation> {
        self.view(step)?.slot().conversation.as_deref()
    }

    /// The calls of the last of `turns` run, and those of the others have their results.
    pub(super) fn add_turns(&mut self, step: &StepId, turns: Vec<Turn>) -> Option<()> {
        self.view(step).and(self.activity.get(step))?;
        let graph = &self.program.plan.0;
        let conversation =
            self.root.find_mut(graph, step)?.slot_mut(graph, step.node).conversation.get_or_insert_default();
        for mut turn in turns {
            (conversation.unanswered.is_empty() && turn.results.len() == turn.calls.len()).then_some(())?;
            for (place, (call, result)) in turn.calls.iter().zip(&mut turn.results).enumerate() {
                let edge = graph.tools(step.node).find(|(_, tool)| *tool == call.tool && call.refusal.is_none());
                let Some((edge, _)) = edge else {
                    result.get_or_insert_with(|| {
                        ToolResult::new(call.refusal.as_deref().unwrap_or("this tool is gone"), true)
                    });
                    continue;
                };
                let index = *conversation.counts.entry(edge).and_modify(|count| *count += 1).or_default();
                let asked = digest::number(&(
                    &call.tool,
                    Turn::arguments(&turn.message, &call.at).unwrap_or_default().sorted(),
                ));
                let mark = digest::number(&(
                    asked,
                    conversation.repeats.entry(asked).and_modify(|count| *count += 1).or_default(),
                ));
                conversation
                    .unanswered
                    .extend(result.is_none().then_some(((edge, index), Unanswered { place, mark, doubt: None })));
            }
            (conversation.bytes, self.frame_bytes) =
                (conversation.bytes + turn.bytes(), self.frame_bytes + turn.bytes());
            conversation.turns.push(turn);
        }
        self.counters.items.total += conversation.unanswered.len() as u64;
        self.open_tool_calls(step)
    }

    fn open_tool_calls(&mut self, step: &StepId) -> Option<()> {
        let graph = &self.program.plan.0;
        let Conversation { unanswered, open, .. } =
            &mut **self.root.find_mut(graph, step)?.slot_mut(graph, step.node).conversation.as_mut()?;
        for (edge, _) in graph.tools(step.node) {
            let (of_tool, body) = ((edge, 0)..=(edge, u32::MAX), graph.body(edge));
            for &(_, index) in unanswered.range(of_tool).map(|(call, _)| call).take(graph.loop_policy(edge).concurrency)
            {
                open.entry((edge, index)).or_insert_with(|| {
                    self.frame_bytes += Frame::empty_bytes(graph, body);
                    self.due.insert(StepId::new(
                        graph.edges[edge].target,
                        step.items.iter().copied().chain([index]).collect(),
                    ));
                    Frame::new(graph, body, None)
                });
            }
        }
        let is_due = unanswered.is_empty();
        self.activity.enter(step.clone(), StepState::Hosting { is_due }, self.length)
    }

    /// A body's failure is the model's to deal with, and no failure of the execution.
    pub(super) fn close_tool_call(&mut self, step: &StepId, call: CallId) -> Option<()> {
        let graph = &self.program.plan.0;
        let name = self.activity.get(step)?.attempt.conversation(&graph.nodes[step.node].name);
        let (around, body) = (self.root.find_mut(graph, step)?, graph.body(call.0));
        let conversation = around.slot_mut(graph, step.node).conversation.as_mut()?;
        let (mut frame, Unanswered { place, doubt, .. }) =
            (conversation.open.remove(&call)?, conversation.unanswered.remove(&call)?);
        let result = match (&frame.error, frame.yielded(graph, body)) {
            (Some(error), _) => ToolResult::new(&frame.failures.with_detail(&error.message), true),
            (None, _) if let Some(first) = frame.failures.first_error() => ToolResult::new(
                &format!(
                    "{} of its items failed, and the others are done. The first error: {first}",
                    frame.failures.count
                ),
                true,
            ),
            (None, Ok(output)) => ToolResult::of_output(&output),
            (None, Err(absent)) => ToolResult::new(&absent.into_reason(), true),
        };
        conversation.doubt = conversation.doubt.take().or(doubt.filter(|_| result.is_error));
        conversation.bytes += result.content.text().len();
        self.frame_bytes = (self.frame_bytes + result.content.text().len())
            .saturating_sub(Frame::empty_bytes(graph, body) + frame.value_bytes());
        conversation.turns.last_mut()?.results[place] = Some(result);
        frame.undos.values_mut().for_each(|owed| owed.undoes.conversations.push(name));
        around.undos.extend(frame.undos);
        self.counters.items.done += 1;
        self.open_tool_calls(step)
    }

    /// Notes a failure that may have changed something outside. A model that was told of it would call the tool again.
    pub(super) fn note_doubt(&mut self, step: &StepId, error: &str, is_handled: bool) -> Option<()> {
        let (graph, path) = (&self.program.plan.0, self.path(step));
        let lineage = graph.scopes[graph.nodes[step.node].scope].lineage.iter().enumerate();
        self.may_have_written = true;
        let (depth, edge) = lineage.rev().find_map(|(depth, &body)| Some((depth, graph.tool_edge(body)?)))?;
        let agent = StepId::new(graph.edges[edge].source, step.items[..depth].into());
        let conversation = self.root.find_mut(graph, &agent)?.slot_mut(graph, agent.node).conversation.as_mut()?;
        let doubt = if is_handled {
            &mut conversation.unanswered.get_mut(&(edge, step.items[depth]))?.doubt
        } else {
            &mut conversation.doubt
        };
        doubt.get_or_insert_with(|| format!("`{path}` may have had its effect ({error})"));
        Some(())
    }
}
