//! An adjoint as a sum of terms, one for each use of its value.
//!
//! A term of a slice is not padded with zeros, and one of a broadcast is not summed, until the total is needed. So
//! `m[i][j]` adds to one element, however many views lie between.

use super::Rewriter;
use crate::array_ir::{Axes, Graph, NodeId, Pick, Selection, Window};
use crate::ops::{Prim, Reducer};

#[derive(Clone)]
pub struct Adjoint {
    pub value: NodeId,
    /// It is zero but on these sides of choices on scalars, outermost first. Each is a condition, and whether that
    /// holds. Applying them as late as can be leaves all the work of a side to the calls that take it.
    pub sides: Vec<(NodeId, bool)>,
    /// Some of its zeros may stand for elements that nothing uses. Those must stay zero, even times NaN.
    pub has_gaps: bool,
}

/// The adjoint of a view with these picks, which are slices, single indices or gathers.
#[derive(Clone)]
pub struct Term {
    pub adjoint: Adjoint,
    pub picks: Vec<Pick>,
}

impl Adjoint {
    pub fn dense(value: NodeId) -> Adjoint {
        Adjoint { value, sides: Vec::new(), has_gaps: false }
    }

    /// Another value, on the same sides.
    pub fn with(&self, value: NodeId) -> Adjoint {
        Adjoint { value, ..self.clone() }
    }

    pub fn with_gaps(self) -> Adjoint {
        Adjoint { has_gaps: true, ..self }
    }
}

impl Term {
    pub fn gathers(&self, graph: &Graph) -> bool {
        self.picks.iter().any(|pick| matches!(*pick, Pick::At { index, .. } if graph.rank(index) > 0))
    }

    /// The axes along which its view repeats elements.
    pub fn repeated(&self, graph: &Graph) -> Axes {
        let followed = self.picks.iter().flat_map(|pick| pick.followed().iter()).collect();
        Axes::all(graph.rank(self.adjoint.value)).without(followed)
    }
}

impl Rewriter<'_> {
    /// Adds to the adjoint of the old node `id`. If that is a scalar, `adjoint` may have any shape.
    pub(super) fn add(&mut self, id: NodeId, adjoint: Adjoint) {
        self.add_term(id, Term { adjoint, picks: (0..self.old.graph.rank(id)).map(Pick::whole).collect() });
    }

    pub(super) fn add_term(&mut self, id: NodeId, term: Term) {
        if !self.activity.has(id) {
            return;
        }
        // Terms that are to be summed stay apart, so that each sum can join the sweep that computes its values.
        let (graph, terms) = (self.ir.graph(), self.terms.entry(id).or_default());
        let is_alike = |other: &&mut Term| {
            (&other.picks, &other.adjoint.sides) == (&term.picks, &term.adjoint.sides)
                && graph[other.adjoint.value].shape == graph[term.adjoint.value].shape
                && (term.repeated(graph).is_empty() || term.gathers(graph))
        };
        match terms.iter_mut().find(is_alike) {
            Some(Term { adjoint, .. }) => {
                adjoint.value = self.ir.unchecked(Prim::Add, &[adjoint.value, term.adjoint.value]);
                adjoint.has_gaps &= term.adjoint.has_gaps;
            }
            None => terms.push(term),
        }
    }

    /// Takes the sum of the terms of `id`, if it has any.
    pub(super) fn total(&mut self, id: NodeId) -> Option<Adjoint> {
        let (terms, shape) = (self.terms.remove(&id)?, self.shape_of(id));
        let terms = self.join_mirror_images(terms);
        let mut sides = terms[0].adjoint.sides.clone();
        for Term { adjoint, .. } in &terms {
            sides.truncate(sides.iter().zip(&adjoint.sides).take_while(|(a, b)| a == b).count());
        }
        let (mut sum, mut has_gaps, mut parts) = (None, true, Vec::new());
        for term in terms {
            let Term { adjoint, picks } = self.without_repeats(term, &shape);
            let adjoint = self.with_sides_applied(adjoint, sides.len());
            if picks.iter().copied().eq((0..shape.len()).map(Pick::whole)) && self.ir.shape(adjoint.value) == shape {
                sum = Some(sum.map_or(adjoint.value, |sum| self.ir.unchecked(Prim::Add, &[sum, adjoint.value])));
                has_gaps &= adjoint.has_gaps;
            } else {
                parts.push(Term { adjoint, picks });
            }
        }
        let [padded, parts] = self.split_parts(sum, parts, &shape);
        for term in padded {
            let value = self.padded(&term, &shape);
            sum = Some(sum.map_or(value, |sum| self.ir.unchecked(Prim::Add, &[sum, value])));
        }
        let sum = sum.unwrap_or_else(|| self.zeros(id));
        let value = parts.into_iter().fold(sum, |sum, part| self.add_part(sum, part));
        Some(Adjoint { value, sides, has_gaps })
    }

    pub(super) fn total_or_zero(&mut self, id: NodeId) -> NodeId {
        match self.total(id) {
            Some(adjoint) => self.with_sides_applied(adjoint, 0).value,
            None => self.zeros(id),
        }
    }

    /// Zeros in the type and the shape of an old node.
    pub(super) fn zeros(&mut self, id: NodeId) -> NodeId {
        let zero = self.ir.integer(0, self.old.graph[id].ty);
        self.ir.broadcast(zero, &self.shape_of(id))
    }

    /// `adjoint` with only so many of its sides, and with zeros in place of the others.
    pub(super) fn with_sides_applied(&mut self, mut adjoint: Adjoint, kept: usize) -> Adjoint {
        for (condition, holds) in adjoint.sides.split_off(kept).into_iter().rev() {
            let (value, zero) = (adjoint.value, self.ir.zero_like(adjoint.value));
            let [a, b] = if holds { [value, zero] } else { [zero, value] };
            adjoint = adjoint.with(self.ir.select(condition, a, b)).with_gaps();
        }
        adjoint
    }

    /// The same term of an array of `shape`, summed along the axes that its view repeats, and with the others in the
    /// array's order.
    pub(super) fn without_repeats(&mut self, term: Term, shape: &[NodeId]) -> Term {
        if term.gathers(self.ir.graph()) {
            return term;
        }
        let (repeated, window) = (term.repeated(self.ir.graph()), self.ir.shape(term.adjoint.value));
        let summed: Axes = repeated.iter().filter(|&axis| window[axis] != Graph::UNIT).collect();
        let mut value = term.adjoint.value;
        if !summed.is_empty() {
            value = self.ir.reduce(Reducer::Sum, value, summed);
        }
        // Where each axis of the window has gone.
        let (mut moves, mut extents, mut picks) = (vec![Pick::FIRST; window.len()], Vec::new(), Vec::new());
        for (&pick, &extent) in term.picks.iter().zip(shape) {
            let place = extents.len();
            picks.push(if let Pick::Along { axis, start, step, .. } = pick {
                moves[axis] = Pick::whole(place);
                extents.push(window[axis]);
                Pick::slice(place, start, step)
            } else if pick == Pick::FIRST && extent == Graph::UNIT {
                extents.push(extent);
                Pick::whole(place)
            } else {
                pick
            });
        }
        let moves: Vec<_> = Axes::all(window.len()).without(summed).iter().map(|axis| moves[axis]).collect();
        if self.ir.shape(value) != extents || !moves.iter().copied().eq((0..extents.len()).map(Pick::whole)) {
            value = self.ir.view(value, extents, moves);
        }
        Term { adjoint: term.adjoint.with(value), picks }
    }

    /// `sum`, with a term that has no repeats added to its part.
    pub(super) fn add_part(&mut self, sum: NodeId, term: Term) -> NodeId {
        let (gathers, Term { adjoint: Adjoint { value, .. }, picks }) = (term.gathers(self.ir.graph()), term);
        let part = Selection::from(Window { shape: self.ir.shape(value), picks });
        if gathers {
            return self.ir.scatter(sum, &part, value, Some(Reducer::Sum));
        }
        let new = if self.as_float(sum) == Some(0.0) {
            value
        } else {
            let before = self.ir.read(sum, &part);
            self.ir.unchecked(Prim::Add, &[before, value])
        };
        self.ir.replace(sum, &part, new)
    }
}
