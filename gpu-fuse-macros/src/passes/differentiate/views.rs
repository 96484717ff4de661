//! The derivatives of views and of assignments to parts of arrays. Each moves the adjoint back to where the elements
//! came from.

use super::Rewriter;
use super::adjoints::{Adjoint, Term};
use crate::array_ir::{Axes, Collective, Graph, NodeId, Op, Pick, Selection, Window};
use crate::contract::MAX_RANK;
use crate::ops::{Prim, Reducer};
use crate::types::Ty;

/// Whether `pick` takes a slice with a step of 1, or a single index.
fn is_plain(graph: &Graph, pick: Pick) -> bool {
    match pick {
        Pick::Along { axis, start, .. } => pick == Pick::slice(axis, start, Graph::ONE),
        Pick::Sum { .. } => false,
        Pick::At { index, .. } => graph.rank(index) == 0,
    }
}

/// Whether no two of `picks` follow one axis, as those of a diagonal do.
fn are_apart(picks: &[Pick]) -> bool {
    let axes = || picks.iter().flat_map(|pick| pick.followed().iter());
    axes().collect::<Axes>().len() == axes().count()
}

impl Rewriter<'_> {
    fn picks_of(&self, id: NodeId) -> Vec<Pick> {
        let (Op::View { picks, .. } | Op::Update { picks, .. }) = self.operation(id) else {
            unreachable!("it has some")
        };
        picks
    }

    pub(super) fn reverse_view(&mut self, id: NodeId, source: NodeId) {
        let picks = self.picks_of(id);
        if are_apart(&picks) && picks.iter().all(|&pick| is_plain(self.ir.graph(), pick)) {
            for Term { adjoint, picks: inner } in self.terms.remove(&id).expect("it has terms") {
                let picks = picks.iter().map(|&outer| self.within(outer, &inner)).collect();
                self.add_term(source, Term { adjoint, picks });
            }
            return;
        }
        let (adjoint, shape) = (self.total(id).expect("it has terms"), self.shape_of(source));
        match self.inverse(&adjoint, &picks, &shape) {
            Some(inverse) => self.add(source, inverse),
            None => {
                let (window, are_apart) = (self.ir.shape(adjoint.value), are_apart(&picks));
                let as_gather = |(pick, extent)| self.as_gather(pick, extent, &window, are_apart);
                let picks = picks.into_iter().zip(shape).map(as_gather).collect();
                self.add_term(source, Term { adjoint, picks });
            }
        }
    }

    /// Where a part of a view lies along one axis of the view's source.
    fn within(&mut self, outer: Pick, inner: &[Pick]) -> Pick {
        let Pick::Along { axis, start: first, .. } = outer else { return outer };
        match inner[axis] {
            Pick::Along { axis, start, step, .. } => {
                Pick::slice(axis, self.ir.calculate(Prim::Add, first, start), step)
            }
            Pick::Sum { .. } => unreachable!("no term has one"),
            Pick::At { index, in_range } => Pick::At { index: self.ir.calculate(Prim::Add, index, first), in_range },
        }
    }

    /// A pick from an axis of `extent`, in a form that a scatter can take.
    fn as_gather(&mut self, pick: Pick, extent: NodeId, window: &[NodeId], are_apart: bool) -> Pick {
        if matches!(pick, Pick::At { .. }) || are_apart && is_plain(self.ir.graph(), pick) {
            return pick;
        }
        let positions = self.ir.arange(extent);
        Pick::At { index: self.ir.view(positions, window.to_vec(), vec![pick]), in_range: Graph::TRUE }
    }

    /// The adjoint of a view's source, of `shape`, if that needs no scatter.
    fn inverse(&mut self, adjoint: &Adjoint, picks: &[Pick], shape: &[NodeId]) -> Option<Adjoint> {
        let (graph, value) = (self.ir.graph(), adjoint.value);
        let odd = picks.iter().position(|&pick| !is_plain(graph, pick)).filter(|_| are_apart(picks))?;
        match picks[odd] {
            Pick::Along { .. } => {}
            Pick::Sum { may_repeat: true, .. } => {
                return self.overlap_windows(value, odd, shape).map(|it| adjoint.with(it));
            }
            Pick::Sum { may_repeat: false, .. } => {
                let reshape = Op::Collective(Collective::Reshape { values: value });
                return Some(adjoint.with(self.ir.node(reshape, self.ir.ty(value), shape.to_vec())));
            }
            Pick::At { index, .. } => {
                let ahead = as_roll(graph, index, odd).filter(|_| graph[value].shape == shape)?;
                return Some(adjoint.with(self.ir.roll(value, odd, ahead)));
            }
        }
        let whole = |&pick: &Pick| if let Pick::Along { axis, .. } = pick { Pick::whole(axis) } else { pick };
        let in_order = Term { adjoint: adjoint.clone(), picks: picks.iter().map(whole).collect() };
        let mut adjoint = self.without_repeats(in_order, shape).adjoint;
        for (axis, (&pick, &extent)) in picks.iter().zip(shape).enumerate() {
            if let Pick::Along { step, may_repeat, .. } = pick {
                adjoint = self.undo_step(adjoint, axis, step, may_repeat, extent);
            }
        }
        Some(adjoint)
    }

    /// The adjoint of an array whose `axis` has `extent`, and was flipped, stepped through or stretched.
    fn undo_step(&mut self, adjoint: Adjoint, axis: usize, step: NodeId, may_repeat: bool, extent: NodeId) -> Adjoint {
        let (value, mut shape) = (adjoint.value, self.ir.shape(adjoint.value));
        let own = std::mem::replace(&mut shape[axis], extent);
        if self.ir.graph().as_integer(step) == Some(u64::MAX.into()) {
            return adjoint.with(self.ir.flip(value, axis));
        }
        if step != Graph::ONE && !may_repeat {
            let (positions, zero) = (self.positions(&shape, axis), self.ir.zero_like(value));
            let [index, rest] = [Prim::Div, Prim::Rem].map(|prim| self.ir.unchecked(prim, &[positions, step]));
            let is_taken = self.ir.unchecked(Prim::Eq, &[rest, Graph::ZERO]);
            let taken = self.ir.view_along(value, shape, axis, Pick::At { index, in_range: Graph::TRUE });
            return adjoint.with(self.ir.select(is_taken, taken, zero)).with_gaps();
        }
        if own == extent {
            return adjoint;
        }
        let resized = self.ir.resized(value, axis, extent);
        if !may_repeat {
            return adjoint.with(resized);
        }
        let sums = self.ir.reduce(Reducer::Sum, value, Axes::only(axis));
        let (sums, is_stretched) = (self.ir.insert_axis(sums, axis), self.ir.calculate(Prim::Eq, step, Graph::ZERO));
        adjoint.with(self.ir.select(is_stretched, sums, resized))
    }

    /// For each element of an array of `shape`, the sum of what the windows along `axis` have in its place.
    fn overlap_windows(&mut self, windows: NodeId, axis: usize, shape: &[NodeId]) -> Option<NodeId> {
        let (rank, width) = (shape.len(), *self.ir.shape(windows).get(shape.len())?);
        let at_least_one = self.ir.calculate(Prim::Max, width, Graph::ONE);
        let (margin, zero) = (self.ir.calculate(Prim::Sub, at_least_one, Graph::ONE), self.ir.zero_like(windows));
        // Element `i` is place `k` of window `i - k`.
        let padded = self.ir.pad(windows, axis, [margin; 2], zero);
        let (backwards, mut steps) = (self.ir.flip(padded, rank), [Graph::ZERO; MAX_RANK]);
        (steps[axis], steps[rank]) = (Graph::ONE, Graph::ONE);
        let terms =
            self.ir.view_along(backwards, [shape, &[width]].concat(), axis, Pick::Sum { steps, may_repeat: true });
        Some(self.ir.reduce(Reducer::Sum, terms, Axes::only(rank)))
    }

    /// The index along `axis` of each element of an array of `shape`.
    pub(super) fn positions(&mut self, shape: &[NodeId], axis: usize) -> NodeId {
        let positions = self.ir.node(Op::Position, Ty::Usize, vec![shape[axis]]);
        self.ir.view(positions, shape.to_vec(), vec![Pick::whole(axis)])
    }

    pub(super) fn reverse_update(&mut self, id: NodeId, old: NodeId, new: NodeId) {
        let adjoint = self.total(id).expect("it has terms");
        let (window, shape) = (Window { shape: self.shape_of(new), picks: self.picks_of(id) }, self.shape_of(id));
        let part = Selection::from(window.clone());
        let value = self.ir.read(adjoint.value, &part);
        self.add(new, adjoint.with(value));
        if is_join(&self.old.graph, id) {
            return self.add(old, adjoint);
        }
        let rest = if self.is_nearly_all(&window.shape, &window.picks, &shape) {
            let (is_replaced, zero) = (self.locate(&window, &shape).1, self.ir.zero_like(value));
            self.ir.select(is_replaced, zero, adjoint.value)
        } else {
            let zeros = self.zeros(new);
            self.ir.replace(adjoint.value, &part, zeros)
        };
        self.add(old, adjoint.with(rest).with_gaps());
    }
}

/// Whether `id` is a blank, or its parts each begin where the one before ends, so that none replaces another.
fn is_join(graph: &Graph, id: NodeId) -> bool {
    let Op::Update { old, ref picks, .. } = graph[id].op else { return graph[id].op == Op::Blank };
    let Op::Update { new: part, picks: ref earlier, .. } = graph[old].op else { return graph[old].op == Op::Blank };
    let follows = |(&pick, &earlier): (&Pick, &Pick)| {
        let (Pick::Along { start, .. }, Pick::Along { axis, start: first, .. }) = (pick, earlier) else { return false };
        let length = graph[part].shape[axis];
        (first, length) == (Graph::ZERO, start) || graph[start].op.as_apply(Prim::Add) == Some(&[first, length])
    };
    // Parts that follow along different axes could come round to the first.
    let axis = |picks: &[Pick]| picks.iter().enumerate().position(|(axis, &pick)| pick != Pick::whole(axis));
    let is_straight = axis(earlier).is_none_or(|own| Some(own) == axis(picks));
    is_straight && axis(picks).is_some_and(|axis| follows((&picks[axis], &earlier[axis]))) && is_join(graph, old)
}

/// How far ahead each element comes from, if `index` is that of a roll along `axis`.
fn as_roll(graph: &Graph, index: NodeId, axis: usize) -> Option<NodeId> {
    let Op::View { source, ref picks } = graph[index].op else { return None };
    let &[moved, _] = graph[source].op.as_apply(Prim::Wrap)? else { return None };
    graph[moved].op.as_apply(Prim::Add).filter(|_| *picks == [Pick::whole(axis)]).map(|operands| operands[1])
}
