//! The dependence test: whether two loads or stores can touch one element, and whether one thread then does both.

use super::{Affine, BufferId, ExprId, Graph, Memory, Stmt, Subscript};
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

    /// The buffer that a load, the place of a store or a lent array is in.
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
    pub fn is_aligned(&self, store: ExprId, other: ExprId, turns: Turns) -> bool {
        let agree = |((a, shift), (b, other_shift)): ((&Affine, _), (&Affine, _))| {
            let is_one_shift = shift == other_shift && self.is_steady(shift, turns);
            // A sweep whose extents have moved deals its elements out anew.
            let is_dealt_alike = turns == Turns::Same || a.terms.iter().all(|term| !self.moves(term.index.space));
            a == b && (!a.is_computed || is_one_shift) && is_dealt_alike || a.is_still() && b.is_still()
        };
        self.buffer_id(store) == self.buffer_id(other)
            && self.subscript_of(store).loop_indices().next().is_some()
            && self.indices_of(store).zip(self.indices_of(other)).all(agree)
    }

    /// Whether each element that `body` writes is touched at only one index along `axis` of its outermost sweeps.
    pub fn are_rows_apart(&self, body: &[Stmt], axis: usize) -> bool {
        let touches: Vec<_> =
            self.touches(body).filter(|it| self.buffer_of(it.subscript).memory != Memory::Workspace).collect();
        let along = |index: &Affine| match index.terms[..] {
            [term] if (term.index.depth, term.index.axis) == (0, axis) && !index.is_computed => {
                Some((term.scale, index.offset))
            }
            _ => None,
        };
        touches.iter().filter(|touch| touch.writes).all(|store| {
            let others = || touches.iter().filter(|it| self.may_overlap(store.id, it.id, Turns::Different));
            let mut own =
                self.subscript_of(store.id).indices.iter().map(along).enumerate().filter(|(_, it)| it.is_some());
            own.any(|(position, own)| others().all(|it| along(&self.subscript_of(it.id).indices[position]) == own))
        })
    }

    /// The index along each axis of a touch, with its computed part if that is known.
    fn indices_of(&self, touch: ExprId) -> impl Iterator<Item = (&Affine, Option<ExprId>)> {
        let mut computed = self.load(touch).computed.iter().copied();
        let indices = self.subscript_of(touch).indices.iter();
        indices.map(move |index| (index, index.is_computed.then(|| computed.next()).flatten()))
    }

    /// Whether a computed index is one scalar for both of two touches.
    fn is_steady(&self, computed: Option<ExprId>, turns: Turns) -> bool {
        computed.is_some_and(|value| turns == Turns::Same && self.depth(value) == 0)
    }

    /// For each axis, the least and the greatest index that a touch reaches, if those are known.
    fn ranges(&self, touch: ExprId, turns: Turns) -> impl Iterator<Item = Option<[Sum; 2]>> {
        self.indices_of(touch).map(move |(index, computed)| {
            let mut low = self.as_sum(index.offset, 0);
            if index.is_computed {
                low = low + self.as_sum(computed.filter(|_| self.is_steady(computed, turns))?, 0);
            }
            let mut high = low.clone();
            for term in &index.terms {
                let mut extent = self.spaces[term.index.space][term.index.axis];
                if turns == Turns::Different {
                    extent = self.capacity(extent);
                }
                high = (term.scale == Graph::ONE).then(|| high + self.length(extent) - Sum::constant(1))?;
            }
            Some([low, high])
        })
    }

    /// The extent of a sweep that is not empty. A slice's is then simply its end less its start.
    fn length(&self, extent: ExprId) -> Sum {
        let operands = |id: ExprId, prim| self[id].op.as_map(Elementwise::Apply(prim));
        if let Some(&[length, _]) = operands(extent, Prim::AtMost) {
            return self.length(length);
        }
        if let Some(&[_, Graph::ZERO, length]) = self[extent].op.as_map(Elementwise::Select) {
            return self.length(length);
        }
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
