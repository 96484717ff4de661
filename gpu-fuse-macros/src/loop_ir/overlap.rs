//! The dependence test: whether two loads or stores can touch one element, and whether one thread then does both.

use super::{Affine, BufferId, ExprId, Graph, Stmt, Subscript};
use crate::linear::Linear;
use crate::ops::{Elementwise, Prim};

/// How much two touches have in common besides the host's values.
#[derive(Clone, Copy, PartialEq)]
pub enum Turns {
    /// No loop has begun a new turn between them, so a scalar that both use has one value.
    Same,
    Different,
}

type Sum = Linear<ExprId>;

impl Graph {
    fn subscript_of(&self, touch: ExprId) -> &Subscript {
        &self.subscripts[self[touch].op.subscript().expect("it reads memory")]
    }

    /// The buffer that a load, the place of a store or a collective's offsets are in.
    pub fn buffer_id(&self, touch: ExprId) -> BufferId {
        self.subscript_of(touch).buffer
    }

    pub fn may_overlap(&self, a: ExprId, b: ExprId, turns: Turns) -> bool {
        let [first, second] = [a, b].map(|touch| self.buffer_id(touch));
        if first != second {
            return self.buffers[first].slot == self.buffers[second].slot;
        }
        let are_apart = |(a, b): (Option<[Sum; 2]>, Option<[Sum; 2]>)| {
            let (Some([a_low, a_high]), Some([b_low, b_high])) = (a, b) else { return false };
            let is_before =
                |high: &Sum, low: &Sum| (low.clone() - high.clone()).as_constant().is_some_and(|gap| gap > 0);
            // This tells the halves `h` and `1 - h` of a double buffer apart.
            let gap = a_low.clone() - b_low.clone();
            let is_odd = gap.constant % 2 != 0 && gap.factors.values().all(|factor| factor % 2 == 0);
            is_before(&a_high, &b_low) || is_before(&b_high, &a_low) || is_odd && a_low == a_high && b_low == b_high
        };
        a == b || !self.ranges(a, turns).zip(self.ranges(b, turns)).any(are_apart)
    }

    /// Whether any element that a store and another touch both reach is reached at the same loop indices by both. One
    /// thread then does both, as in `x[i] += 1` and unlike `x[i] = x[i + 1]`.
    pub fn is_aligned(&self, store: ExprId, other: ExprId) -> bool {
        let (store, other) = (self.subscript_of(store), self.subscript_of(other));
        let agree = |(a, b): (&Affine, &Affine)| a == b && !a.is_computed || a.term.is_none() && b.term.is_none();
        store.buffer == other.buffer
            && store.loop_indices().next().is_some()
            && store.indices.iter().zip(&other.indices).all(agree)
    }

    /// Whether each element that `body` writes is touched at only one index along `axis` of its outermost sweeps.
    pub fn are_rows_apart(&self, body: &[Stmt], axis: usize) -> bool {
        let touches: Vec<_> = self.touches(body).collect();
        let along = |index: &Affine| {
            let is_along = index.term.is_some_and(|it| (it.depth, it.axis) == (0, axis)) && !index.is_computed;
            is_along.then_some((index.scale, index.offset))
        };
        touches.iter().filter(|touch| touch.writes).all(|store| {
            let others = || touches.iter().filter(|it| self.may_overlap(store.id, it.id, Turns::Different));
            let mut own =
                self.subscript_of(store.id).indices.iter().map(along).enumerate().filter(|(_, it)| it.is_some());
            own.any(|(position, own)| others().all(|it| along(&self.subscript_of(it.id).indices[position]) == own))
        })
    }

    /// For each axis, the least and the greatest index that a touch reaches, if those are known.
    fn ranges(&self, touch: ExprId, turns: Turns) -> impl Iterator<Item = Option<[Sum; 2]>> {
        let mut computed = self[touch].op.as_load().into_iter().flat_map(|load| &load.computed);
        self.subscript_of(touch).indices.iter().map(move |index| {
            let mut low = self.as_sum(index.offset, 0);
            if index.is_computed {
                let value = computed.next().filter(|&&value| turns == Turns::Same && self.depth(value) == 0)?;
                low = low + self.as_sum(*value, 0);
            }
            let Some(term) = index.term else { return Some([low.clone(), low]) };
            let last = self.length(self.spaces[term.space][term.axis]) - Sum::constant(1);
            (index.scale == Graph::ONE).then(|| [low.clone(), low + last])
        })
    }

    /// The extent of a sweep that is not empty. A slice's is then simply its end less its start.
    fn length(&self, extent: ExprId) -> Sum {
        let operands = |id: ExprId, prim| self[id].op.as_map(Elementwise::Apply(prim));
        if let Some(&[end, clipped]) = operands(extent, Prim::Sub)
            && let Some(&[start, limit]) = operands(clipped, Prim::Min)
            && limit == end
        {
            return self.as_sum(end, 0) - self.as_sum(start, 0);
        }
        self.as_sum(extent, 0)
    }

    fn as_sum(&self, id: ExprId, level: usize) -> Sum {
        /// Values share operands, so following them all could take exponential time.
        const MOST_LEVELS: usize = 6;
        match (self.as_integer(id), self[id].op.as_prim(), self.operands(id)) {
            (Some(value), ..) if Sum::literal(value).is_modest() => Sum::literal(value),
            (_, Some(Prim::Add), &[a, b]) if level < MOST_LEVELS => {
                self.as_sum(a, level + 1) + self.as_sum(b, level + 1)
            }
            (_, Some(Prim::Sub), &[a, b]) if level < MOST_LEVELS => {
                self.as_sum(a, level + 1) - self.as_sum(b, level + 1)
            }
            _ => Sum::unknown(id),
        }
    }
}
