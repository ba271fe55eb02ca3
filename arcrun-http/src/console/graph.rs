//! Draws a workflow as SVG, with or without where each node stands.

use std::collections::HashSet;
use std::fmt::Write;

use arcrun_core::StepStatus;
use arcrun_core::internal::{Sketch, Timeline};
use maud::{Markup, html};
use unicode_width::UnicodeWidthChar;

use super::graph_layout::{Layout, lay_out};
use super::parts::number;
use super::query::Query;

/// A larger graph could not be read anyway.
const MOST_NODES: usize = 150;
const NODE_HEIGHT: f64 = 46.0;
const MARGIN: f64 = 16.0;
/// How wide the part of a gap is in which an edge changes its height. Its label stands on the rest.
const CURVE: f64 = 36.0;
/// About how wide a letter of a node's name is, and one of an edge's label.
const LETTERS: [f64; 2] = [7.3, 6.2];
const LONGEST_NAME: usize = 22;
const LONGEST_LABEL: usize = 18;

/// What is known of a node: how many of its steps have each status, and the address that it leads to.
type Standing = (Vec<(StepStatus, u64)>, Option<String>);

pub(super) fn of_workflow(sketch: &Sketch) -> Markup {
    draw(sketch, |_| Standing::default())
}

pub(super) fn of_execution(timeline: &Timeline, query: &Query) -> Markup {
    let sketch = timeline.plan.sketch();
    draw(&sketch, |node| {
        let (name, counts) = (&sketch.nodes[node].0, &timeline.nodes[node]);
        let rows = timeline
            .top
            .rows
            .iter()
            .flat_map(|row| [row].into_iter().chain(row.items.iter().flat_map(|items| &items.rows)));
        let first = rows.map(|row| &row.path).find(|path| path.split('[').next() == Some(name));
        (counts.clone(), first.map(|path| query.without(&["of"]).with("step", path).to("execution") + "#steps"))
    })
}

/// With how many letters wide it is. A Chinese character counts as two.
fn fitted(text: &str, most: usize) -> (String, usize) {
    let (mut shown, mut width) = (String::new(), 0);
    for letter in text.chars() {
        if width >= most {
            return (shown + "…", width + 1);
        }
        width += letter.width().unwrap_or(0);
        shown.push(letter);
    }
    (shown, width)
}

fn draw(sketch: &Sketch, standing: impl Fn(usize) -> Standing) -> Markup {
    if sketch.nodes.len() > MOST_NODES {
        return html! { p.padded.muted { "With " (number(sketch.nodes.len())) " nodes, it is too large to draw. " code { "arcrun graph" } " prints it." } };
    }
    let ends: Vec<_> = sketch.edges.iter().map(|edge| (edge.source, edge.target)).collect();
    let Layout { slots, routes } = lay_out(sketch.nodes.len(), &ends, [NODE_HEIGHT + 18.0, 26.0]);
    let nodes: Vec<_> = sketch
        .nodes
        .iter()
        .enumerate()
        .map(|(id, (name, component))| {
            let (counts, address) = standing(id);
            let below = match &counts[..] {
                [] | [(_, 1)] => component.clone(),
                [(status, count), ..] if counts.len() > 1 => format!(
                    "{} of {} {status}",
                    number(*count),
                    number(counts.iter().map(|(_, count)| count).sum::<u64>())
                ),
                [(status, count), ..] => format!("{} {status}", number(*count)),
            };
            (
                fitted(name, LONGEST_NAME),
                fitted(&below, LONGEST_NAME + 4),
                counts.first().map(|(status, _)| *status),
                address,
            )
        })
        .collect();
    // Of the edges between two nodes, the first has the labels of all.
    let labels: Vec<_> = ends
        .iter()
        .enumerate()
        .map(|(place, pair)| {
            let alike = sketch.edges.iter().filter(|edge| (edge.source, edge.target) == *pair && edge.kind != "plain");
            let whole =
                Vec::from_iter(alike.map(|edge| &*edge.label).filter(|_| !ends[..place].contains(pair))).join(", ");
            (fitted(&whole, LONGEST_LABEL), whole)
        })
        .collect();
    let layers = slots.iter().map(|slot| slot.layer + 1).max().unwrap_or(0);
    let (mut widths, mut gaps) = (vec![0.0_f64; layers], vec![CURVE + 6.0; layers]);
    for (slot, ((_, name), (_, below), ..)) in slots.iter().zip(&nodes) {
        widths[slot.layer] =
            widths[slot.layer].max(*name as f64 * LETTERS[0] + 50.0).max(*below as f64 * LETTERS[1] + 46.0);
    }
    for (route, ((_, letters), _)) in routes.iter().zip(&labels) {
        let layer = slots[route[0]].layer;
        gaps[layer] = gaps[layer].max(*letters as f64 * LETTERS[1] + CURVE + 14.0);
    }
    let left = |layer: usize| MARGIN + widths[..layer].iter().chain(&gaps[..layer]).sum::<f64>();
    let right = |layer: usize| left(layer) + widths[layer];
    let middle = |slot: usize| MARGIN / 2.0 + slots[slot].y;
    // Edges that leave one node part at once. A lone edge curves last, since it may meet others there.
    let curves_first = |slot: usize| slots[slot].after.len() > 1;
    let (mut drawn, mut labelled) = (HashSet::new(), HashSet::new());
    let mut line = |route: &[usize], kind| {
        let mut path = String::new();
        // Where edges share their bends, one line is enough.
        for pair in route.windows(2).take_while(|pair| drawn.insert((pair[0], pair[1], kind))) {
            let (from, to) = (right(slots[pair[0]].layer), left(slots[pair[1]].layer));
            let start = if curves_first(pair[0]) { from } else { to - CURVE - 6.0 };
            let (bend, [y1, y2]) = (start + CURVE / 2.0, [pair[0], pair[1]].map(middle));
            let end = if pair[1] < nodes.len() { to - 2.0 } else { right(slots[pair[1]].layer) };
            let curve = format!("C{bend:.0} {y1:.0} {bend:.0} {y2:.0} {:.0} {y2:.0}", start + CURVE);
            let _ = write!(path, "M{from:.0} {y1:.0}H{start:.0}{curve}H{end:.0}");
        }
        path
    };
    let (width, height) = (
        right(layers.saturating_sub(1)) + MARGIN,
        (0..slots.len()).map(middle).fold(0.0, f64::max) + NODE_HEIGHT / 2.0 + MARGIN,
    );
    html! {
            div.graph tabindex="0" role="group" aria-label="The graph" {
                svg width=(format!("{width:.0}")) height=(format!("{height:.0}")) {
                    @for (edge, route) in sketch.edges.iter().zip(&routes) { path class={ "edge " (edge.kind) } d=(line(route, edge.kind)) {} }
                    @for target in ends.iter().map(|(_, target)| *target).collect::<std::collections::BTreeSet<_>>() {
                        path.arrow d=(format!("M{:.0} {:.0}l-7-4v8z", left(slots[target].layer), middle(target))) {}
                    }
                    @for (route, ((label, _), whole)) in routes.iter().zip(&labels).filter(|(_, (_, whole))| !whole.is_empty()) {
                        @let (layer, beside) = (slots[route[0]].layer, route[usize::from(curves_first(route[0]))]);
                        @let x = right(layer) + (gaps[layer] - 6.0 + if beside == route[0] { 6.0 - CURVE } else { CURVE - 6.0 }) / 2.0;
                        @let y = middle(beside) + if labelled.insert((layer, beside)) { -6.0 } else { 13.0 };
                        text.label x=(format!("{x:.0}")) y=(format!("{y:.0}")) { title { (whole) } (label) }
    }
                    @for (id, ((name, _), (below, _), status, address)) in nodes.iter().enumerate() {
                        @let (layer, status) = (slots[id].layer, status.map_or("idle".into(), |status| status.to_string()));
                        a class={ "node " (status) } href=[address] data-node=(sketch.nodes[id].0) {
                            g transform=(format!("translate({:.0} {:.0})", left(layer), middle(id) - NODE_HEIGHT / 2.0)) {
                                title { (sketch.nodes[id].0) " (" (sketch.nodes[id].1) ")" @if status != "idle" { ": " (status) } }
                                rect width=(format!("{:.0}", widths[layer])) height=(NODE_HEIGHT) rx="8" {}
                                use.icon href={ "#i-" (status) } x="11" y="15" width="16" height="16" {}
                                text x="35" y="20" { (name) }
                                text.below x="35" y="35" { (below) }
                            }
                        }
                    }
                }
            }
        }
}
