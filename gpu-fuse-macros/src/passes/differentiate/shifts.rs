//! Finds the maxima that only keep exponentials in range.
//!
//! ```text
//! let e = exp(x - max(x));   e / sum(e)
//! ```
//! is the same whatever is subtracted from `x`. So the maximum is a constant, and spares the way back two reductions.

use super::padding::counted_axis;
use crate::array_ir::{Axes, Graph, NodeId, Op, Pick};
use crate::ops::{Elementwise, Prim, Reducer};
use std::collections::BTreeMap;

/// What becomes of a value if `d` is added to each element of the maximum.
#[derive(Clone, PartialEq)]
struct Effect {
    /// The value is multiplied by `exp(times * d)` if it `scales`, and otherwise rises by `times * d`.
    scales: bool,
    times: i32,
    /// The axis of the value that each axis of the maximum has become.
    axes: Vec<usize>,
}

/// Whether `output` stays the same as `maximum` changes. `active` has the active operands of each active node.
pub fn is_only_a_shift(graph: &Graph, active: &BTreeMap<NodeId, Vec<NodeId>>, maximum: NodeId, output: NodeId) -> bool {
    let own = Effect { scales: false, times: 1, axes: (0..graph.rank(maximum)).collect() };
    // A value that is not listed has a derivative of zero by the maximum.
    let mut effects = BTreeMap::from([(maximum, own)]);
    for (&id, operands) in active.range(maximum + 1..) {
        if operands.iter().any(|operand| effects.contains_key(operand)) {
            match effect(graph, id, &effects) {
                Some(Effect { times: 0, .. }) => {}
                Some(effect) => _ = effects.insert(id, effect),
                None => return false,
            }
        }
    }
    // A loop hands values back to its head.
    let is_carried = active.iter().any(|(id, own)| own.iter().any(|it| it > id && effects.contains_key(it)));
    !effects.contains_key(&output) && !is_carried
}

/// The effect on `id`, if it is one of those that can be told.
fn effect(graph: &Graph, id: NodeId, effects: &BTreeMap<NodeId, Effect>) -> Option<Effect> {
    match graph[id].op {
        Op::Map(Elementwise::Apply(prim), ref operands) => {
            let [a, b] = [0, 1].map(|position| effects.get(operands.get(position)?));
            let own = a.or(b)?;
            let [x, y] = [a, b].map(|it| it.map_or(0, |it| it.times));
            let (scales, times) = match (prim, own.scales) {
                _ if b.is_some_and(|b| (b.scales, &b.axes) != (own.scales, &own.axes)) => return None,
                (Prim::Add, false) | (Prim::Mul, true) => (own.scales, x.checked_add(y)?),
                (Prim::Sub, false) | (Prim::Div, true) => (own.scales, x.checked_sub(y)?),
                (Prim::Neg, false) | (Prim::Recip, true) => (own.scales, x.checked_neg()?),
                (Prim::Add | Prim::Sub, true) if x == y => (true, x),
                (Prim::Exp, false) | (Prim::Ln, true) => (!own.scales, x),
                _ => return None,
            };
            Some(Effect { scales, times, axes: own.axes.clone() })
        }
        Op::View { source, ref picks } => {
            let follow = |&axis: &usize| match picks[axis] {
                Pick::Along { axis: new, .. } => Some(new).filter(|&new| picks[axis] == Pick::whole(new)),
                Pick::Sum { .. } => None,
                Pick::At { index, .. } => counted_axis(graph, index),
            };
            let own = effects.get(&source)?;
            Some(Effect { axes: own.axes.iter().map(follow).collect::<Option<_>>()?, ..*own })
        }
        Op::Reduce { reducer: Reducer::Sum, source, axes } => {
            let (own, left) =
                (effects.get(&source).filter(|it| it.scales)?, Axes::all(graph.rank(source)).without(axes));
            let follow = |&axis: &usize| left.iter().position(|it| it == axis);
            Some(Effect { axes: own.axes.iter().map(follow).collect::<Option<_>>()?, ..*own })
        }
        Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::Map(..) | Op::State(_) => None,
        Op::Counter { .. } | Op::Position | Op::Blank | Op::Update { .. } | Op::Reduce { .. } => None,
        Op::Collective(_) => None,
    }
}
