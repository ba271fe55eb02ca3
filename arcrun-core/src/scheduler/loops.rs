//! Beginning, repeating and ending loops. Items open by themselves, as the state follows the loop's policy.

use super::{Scheduler, edges};
use crate::base::{limits, text, time};
use crate::expr::{Absent, Condition, Path};
use crate::journal::Event;
use crate::model::Warning;
use crate::plan::{EdgeId, Graph, Relation};
use crate::state::{Due, Loop, StageOutput, StepId, View};

/// Where a loop's list is, if the edge does not name it, and how long, if that is known.
type List = (Option<Vec<String>>, Option<usize>);

impl Scheduler {
    pub(super) fn begin_loop(&mut self, source: &StepId, edge: EdgeId) {
        let Some(view) = self.state.view(source) else { return };
        let path = self.state.path(source);
        let mut warning = None;
        let list = match &self.state.graph().edges[edge].relation {
            Relation::ForEach { list: Some(list), .. } => named_list(&view, edge, list),
            Relation::ForEach { variable, list: None } => guessed_list(&view, edge, variable).unwrap_or_else(|| {
                let (node, keys) = (&path.node, text::list(list_keys(variable).iter().map(String::as_str)));
                let fix = format!("name it with `FOREACH {variable} IN {node}.data.…`");
                let message =
                    format!("the loop of `{node}` ran no item, since its output has no list at {keys}; {fix}");
                warning = Some(Warning::new("no_list", message));
                Ok((None, Some(0)))
            }),
            _ => Ok((None, Some(1))),
        };
        // A preview shows one item for all.
        let is_guess = matches!(list, Ok((_, None)));
        let list = list.map(|(keys, count)| (keys, count.unwrap_or(1))).and_then(|(keys, count)| match count {
            0..=limits::LOOP_ITEMS => {
                let fits = self.ceiling.check(self.state.held_bytes() + self.state.bytes_to_open(edge, count));
                let refuse =
                    |problem| format!("the loop {problem}; lower `policy.concurrency`, or raise `memory_budget`");
                fits.map(|()| (keys, count as u32)).map_err(refuse)
            }
            _ => Err(format!("the loop has {count} items, past the limit of {}; split the list", limits::LOOP_ITEMS)),
        });
        let ((list, count), error) = list.map_or_else(|error| ((None, 0), Some(error)), |list| (list, None));
        self.record(Event::LoopBegan { step: path, list, count, is_guess, warning }, None);
        if error.is_some() {
            self.conclude_loop(source, error);
        }
    }

    /// Ends a loop that has no item in flight, unless it is a `REPEAT` with a round to go.
    pub(super) fn conclude_loop(&mut self, source: &StepId, error: Option<String>) {
        let (graph, step) = (self.state.graph(), self.state.path(source));
        let Some(view) = self.state.view(source) else { return };
        let (Due::ConcludeLoop(running), Some(output)) = (view.due(), view.output()) else { return };
        let edge = &graph.edges[running.edge];
        let mut error = match &edge.relation {
            Relation::Repeat { until, .. } => match goes_round_again(graph, running, until) {
                Ok(true) => {
                    let event = match graph.loop_policy(running.edge).interval {
                        Some(interval) => Event::Rested { step, until: time::after(self.now, interval) },
                        None => Event::Repeated { step },
                    };
                    return self.record(event, None);
                }
                ended => ended.err(),
            },
            _ => error.or_else(|| for_each_error(graph, running)),
        };
        let later = &graph.nodes[source.node].outgoing[edge.position + 1..];
        let edges = loop {
            match edges::edge_states(
                graph,
                later,
                StageOutput::after(output, running, error.as_deref()),
                error.is_some(),
            ) {
                Ok(edges) => break edges,
                Err(unreadable) => error = Some(unreadable),
            }
        };
        let error = error.map(|error| text::cut(&error, limits::MESSAGE_CHARS));
        self.record(Event::LoopEnded { step, error, edges }, None);
    }
}

fn named_list(view: &View<'_>, edge: EdgeId, path: &Path) -> Result<List, String> {
    match view.list(edge, None) {
        Ok(list) => list.item_count().map(|count| (None, Some(count))).ok_or_else(|| {
            format!("the loop needs a list, and `{path}` is {}; correct the path after `IN`", list.kind())
        }),
        Err(Absent::Unknown) => Ok((None, None)),
        Err(absent) => Err(format!("the loop has no list: {}; correct the path after `IN`", absent.explain(path))),
    }
}

/// Looks for the plural of the variable among the keys of the source's output, then in its `data`.
fn guessed_list(view: &View<'_>, edge: EdgeId, variable: &str) -> Option<Result<List, String>> {
    let names = list_keys(variable);
    let at_top = names.iter().filter(|name| matches!(name.as_str(), "results" | "data") || view.has_own_key(name));
    let places =
        at_top.map(|name| vec![name.clone()]).chain(names.iter().map(|name| vec!["data".into(), name.clone()]));
    places.into_iter().find_map(|keys| match view.list(edge, Some(&keys)) {
        Ok(list) => list.item_count().map(|count| Ok((Some(keys), Some(count)))),
        Err(Absent::Missing { .. }) => None,
        Err(Absent::Unknown) => Some(Ok((None, None))),
        Err(Absent::Refused(reason)) => Some(Err(reason)),
    })
}

fn list_keys(variable: &str) -> Vec<String> {
    let ies = variable.strip_suffix('y').map(|stem| format!("{stem}ies"));
    [Some(format!("{variable}s")), ies, Some(format!("{variable}es")), Some(variable.into())]
        .into_iter()
        .flatten()
        .collect()
}

fn for_each_error(graph: &Graph, running: &Loop) -> Option<String> {
    let ((index, error), failed) = (running.first_error.as_ref()?, running.failed);
    if running.has_too_many_failures(graph) {
        Some(format!("{failed} of the loop's items failed, more than `max_failures` allows; item {index}: {error}"))
    } else {
        (failed == running.count).then(|| format!("every item of the loop failed; item {index}: {error}"))
    }
}

fn goes_round_again(graph: &Graph, running: &Loop, until: &Condition) -> Result<bool, String> {
    if let Some((round, error)) = &running.first_error {
        return Err(format!("round {round} of the loop failed: {error}"));
    }
    let yielded = running.last_yield.clone().unwrap_or(Err(Absent::Unknown));
    let most = graph.loop_policy(running.edge).max_iterations;
    match yielded.and_then(|yielded| until.test(&StageOutput::plain(&yielded))) {
        Ok(true) | Err(Absent::Unknown) => Ok(false),
        Ok(false) if (running.count as usize) < most => Ok(true),
        Ok(false) => Err(format!(
            "`UNTIL` did not hold within {most} rounds; correct it or raise `policy.max_iterations`, \
             and retry with the fixed workflow"
        )),
        Err(absent) => Err(absent.into_reason()),
    }
}
