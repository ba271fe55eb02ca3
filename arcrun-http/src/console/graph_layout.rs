//! Places a graph from left to right, in layers.
//!
//! An edge that skips layers passes each through a *bend*. Edges to one node share their bends, so a handler that every
//! node points to adds one line, and not one for each.

use std::collections::HashMap;

const SWEEPS: usize = 3;

/// A node or a bend.
#[derive(Default, Clone)]
pub(super) struct Slot {
    pub layer: usize,
    /// Of its middle.
    pub y: f64,
    before: Vec<usize>,
    pub after: Vec<usize>,
}

pub(super) struct Layout {
    /// The nodes, and then the bends.
    pub slots: Vec<Slot>,
    /// For each edge, the slots that it passes, with both its ends.
    pub routes: Vec<Vec<usize>>,
}

/// `heights` are those of a node and of a bend, each with the gap around it. The graph must have no circle.
pub(super) fn lay_out(nodes: usize, edges: &[(usize, usize)], heights: [f64; 2]) -> Layout {
    let mut slots = vec![Slot::default(); nodes];
    for _ in 0..nodes {
        for &(source, target) in edges {
            slots[target].layer = slots[target].layer.max(slots[source].layer + 1).min(nodes);
        }
    }
    let mut bends = HashMap::new();
    let route = |&(source, target): &(usize, usize)| {
        let mut route = vec![source];
        for layer in slots[source].layer + 1..slots[target].layer {
            route.push(*bends.entry((target, layer)).or_insert_with(|| {
                slots.push(Slot { layer, ..Slot::default() });
                slots.len() - 1
            }));
        }
        route.push(target);
        for pair in route.windows(2) {
            if !slots[pair[0]].after.contains(&pair[1]) {
                slots[pair[0]].after.push(pair[1]);
                slots[pair[1]].before.push(pair[0]);
            }
        }
        route
    };
    let routes = edges.iter().map(route).collect();
    let mut layers = vec![Vec::new(); slots.iter().map(|slot| slot.layer + 1).max().unwrap_or(0)];
    slots.iter().enumerate().for_each(|(id, slot)| layers[slot.layer].push(id));
    let height = |id: usize| heights[usize::from(id >= nodes)];
    for sweep in 0..2 * SWEEPS + 1 {
        for position in 0..layers.len() {
            let layer = if sweep % 2 == 0 { position } else { layers.len() - 1 - position };
            place(&mut layers[layer], &mut slots, sweep % 2 == 0, height);
        }
    }
    let top = slots.iter().enumerate().map(|(id, slot)| slot.y - height(id) / 2.0).fold(f64::MAX, f64::min);
    slots.iter_mut().for_each(|slot| slot.y -= top);
    Layout { slots, routes }
}

/// Puts each slot as near to the middle of its neighbours on one side as the others of its layer allow.
fn place(layer: &mut [usize], slots: &mut [Slot], goes_right: bool, height: impl Fn(usize) -> f64) {
    let wanted = |id: &usize| match if goes_right { &slots[*id].before } else { &slots[*id].after } {
        none if none.is_empty() => slots[*id].y,
        neighbours => neighbours.iter().map(|other| slots[*other].y).sum::<f64>() / neighbours.len() as f64,
    };
    layer.sort_by(|a, b| wanted(a).total_cmp(&wanted(b)));
    // Slots that would overlap join into a block, which goes where its members want it on average.
    let mut blocks: Vec<(f64, f64, usize)> = Vec::new();
    for id in layer.iter() {
        let (mut top, mut size, mut count) = (wanted(id) - height(*id) / 2.0, height(*id), 1);
        while let Some((above, above_size, above_count)) =
            blocks.pop_if(|(above, above_size, _)| *above + *above_size > top)
        {
            top = (above * above_count as f64 + (top - above_size) * count as f64) / (above_count + count) as f64;
            (size, count) = (size + above_size, count + above_count);
        }
        blocks.push((top, size, count));
    }
    let mut members = layer.iter();
    for (mut top, _, count) in blocks {
        for id in members.by_ref().take(count) {
            (slots[*id].y, top) = (top + height(*id) / 2.0, top + height(*id));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_edge_goes_right_and_no_two_nodes_overlap() {
        let chain = (0..39).map(|node| (node, node + 1));
        let edges: Vec<_> = chain.chain((0..40).map(|node| (node, 40))).chain((41..50).map(|node| (3, node))).collect();
        let Layout { slots, routes } = lay_out(50, &edges, [60.0, 20.0]);
        assert!(
            routes
                .iter()
                .flat_map(|route| route.windows(2))
                .all(|pair| slots[pair[0]].layer + 1 == slots[pair[1]].layer)
        );
        assert_eq!(slots.len(), 50 + 39, "the edges to the handler share their bends");
        for (first, a) in slots[..50].iter().enumerate() {
            assert!(a.y > 29.9 && slots[..first].iter().all(|b| a.layer != b.layer || (a.y - b.y).abs() > 59.9));
        }
    }
}
