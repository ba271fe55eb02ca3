//! Gives each node its component, parameters and policy from `config`.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::flow::place_of_node;
use super::keys::has_kind;
use super::{Components, commands, limit, parameters, policy};
use crate::base::text;
use crate::component::{Binding, Contract};
use crate::model::Format;
use crate::plan::{Action, Graph, NodeId, Relation};
use crate::yaml::{Findings, Place};

const INPUT_NAMES: [&str; 4] = ["input", "trigger", "webhook", "start"];
const OUTPUT_NAMES: [&str; 4] = ["output", "result", "end", "done"];

pub(super) fn configure(
    graph: &mut Graph,
    config: Option<&Map<String, Value>>,
    components: Components<'_>,
    unattended: bool,
    findings: &mut Findings,
) {
    for name in config.into_iter().flat_map(Map::keys).filter(|name| !graph.by_name.contains_key(name.as_str())) {
        let names = graph.nodes.iter().map(|node| &*node.name);
        let fix = match findings.can_afford_suggestions().then(|| text::closest(name, names)).flatten() {
            Some(meant) => format!("write `{meant}`, as `flow` does"),
            None => "add an edge to it in `flow`, or remove it".into(),
        };
        let message = format!("`config` has `{name}`, which `flow` never names");
        findings.error("unused_config", Place::top("config").join(name).key(), message, fix);
    }
    let no_entry = Map::new();
    for id in 0..graph.nodes.len() {
        let name = graph.nodes[id].name.clone();
        let written = config.and_then(|config| config.get(&*name)).filter(|entry| !entry.is_null());
        let place = Place::top("config").join(&name);
        if written
            .is_some_and(|entry| !has_kind(entry, "a mapping", place.clone(), &format!("node `{name}`"), findings))
        {
            continue;
        }
        let entry = written.and_then(Value::as_object);
        let whole = || if entry.is_some() { place.clone().key() } else { place_of_node(graph, id) };
        let site = Site { name: &name, entry: entry.unwrap_or(&no_entry), whole: whole(), place: &place };

        graph.nodes[id].action = action(graph, id, &site, components, findings);
        let policy = policy::with_defaults(site.entry.get("policy"), graph.nodes[id].binding());
        graph.nodes[id].policy = policy::read(graph, id, policy.as_deref(), &site, findings);
        let (written, own_key) =
            (policy.as_ref().and_then(|policy| policy.get("limit")), || format!("{}/{name}", graph.name));
        let limit = written.map(|written| limit::of_steps(written, own_key(), &site, findings));
        (graph.has_limits, graph.nodes[id].limit) = (graph.has_limits || limit.is_some(), limit);
        if graph.nodes[id].policy.interval.is_some() || graph.nodes[id].limit.is_some() {
            graph.format = graph.format.max(Format::SECOND);
        }
        graph.nodes[id].parameters.shape = parameters::read(&graph.nodes[id].action, &site, components, findings);
        limit::warn_if_idle(&graph.nodes[id], &site, findings);
        commands::read(graph, id, &site, findings);
        if let Action::Call { written, .. } = &graph.nodes[id].action
            && let Some(contract) = components.contract(written)
        {
            graph.format = graph.format.max(contract.format(site.entry));
        }
        if unattended && graph.nodes[id].asks() {
            let message = format!("node `{name}` asks a question, and nobody can answer in an unattended run");
            let fix = "remove the node and pass its answer as input, or do not run unattended";
            findings.error("question_unattended", site.whole, message, fix);
        }
    }
}

/// A node's entry in `config`, and where to point at it.
pub(super) struct Site<'a> {
    pub name: &'a str,
    pub entry: &'a Map<String, Value>,
    pub place: &'a Place,
    /// The entry's key, or the node's first mention if it has no entry.
    pub whole: Place,
}

fn action(
    graph: &mut Graph,
    id: NodeId,
    site: &Site<'_>,
    components: Components<'_>,
    findings: &mut Findings,
) -> Action {
    let (name, node) = (site.name, &graph.nodes[id]);
    let is_subflow = node.incoming.iter().any(|&edge| matches!(graph.edges[edge].relation, Relation::Subflow));
    let place = site.place.join("component");
    let (written, place) = match site.entry.get("component") {
        None if is_subflow => return Action::Subflow,
        None if node.incoming.is_empty() && INPUT_NAMES.contains(&name) => return Action::Input,
        None if node.incoming.iter().any(|&edge| graph.edges[edge].relation.tool().is_none())
            && node.undoes.is_none()
            && OUTPUT_NAMES.contains(&name) =>
        {
            return Action::PassOn;
        }
        None => (name, site.whole.clone()),
        Some(_) if is_subflow => {
            let message =
                format!("`{name}` is the target of `CALLS_SUBFLOW`, so it names a workflow and has no component");
            findings.error("invalid_parameter", place.key(), message, "remove `component`, or write `ON_SUCCESS`");
            return Action::Unknown;
        }
        Some(Value::String(written)) if written.contains("{{") => {
            let message =
                format!("the `component` of `{name}` holds a template, and a component is fixed before the run");
            findings.error(
                "invalid_parameter",
                place.word(written),
                message,
                "for a URL with values in it, use `http_request`",
            );
            return Action::Unknown;
        }
        Some(Value::String(written)) => (written.as_str(), place.word(written)),
        Some(other) => {
            has_kind(other, "text", place, &format!("the `component` of `{name}`"), findings);
            return Action::Unknown;
        }
    };
    if let Some((written, binding)) = bind(graph, written, components) {
        if matches!(components, Components::Registered(registry) if !registry.allows_binding(&written, &binding)) {
            let message =
                format!("node `{name}` uses `{written}`, which is not on the operator's list of allowed components");
            findings.error(
                "component_not_allowed",
                place,
                message,
                "use another, or have it added to `allow_components`",
            );
        }
        return Action::Call { written, binding };
    }
    let known = match components {
        Components::Registered(registry) => registry.contracts(),
        Components::Stored(_) => Vec::new(),
    };
    let meant = text::closest(written, known.iter().map(|contract| contract.id()));
    let (message, fix) = if site.entry.contains_key("component") {
        let fix = text::suggest(written, known.iter().map(|contract| contract.id()));
        (format!("node `{name}` uses `{written}`, and there is no such component"), fix)
    } else {
        let fix = format!("give it one in `config`: `{name}: {{component: {}}}`", meant.unwrap_or("…"));
        (format!("node `{name}` has no `component`, and none is called `{name}`"), fix)
    };
    findings.error("unknown_component", place, message, fix);
    Action::Unknown
}

fn bind(graph: &mut Graph, written: &str, components: Components<'_>) -> Option<(Arc<str>, Arc<Binding>)> {
    if !graph.bindings.contains_key(written) {
        let binding = match components {
            Components::Registered(registry) => registry.contract(written).map(Contract::binding)?.into(),
            Components::Stored(bindings) => bindings.get(written)?.clone(),
        };
        graph.bindings.insert(written.into(), binding);
    }
    graph.bindings.get_key_value(written).map(|(written, binding)| (written.clone(), binding.clone()))
}
