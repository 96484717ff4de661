//! Slices, elements and gathers, to read and to replace.

use super::Builder;
use crate::array_ir::{Graph, NodeId, Op, Pick, Window};
use crate::contract::Problem;
use crate::ops::Prim;
use crate::types::Ty;

/// An index or the end of a slice, as an integer of any type.
#[derive(Clone, Copy)]
pub struct Bound {
    pub value: NodeId,
    pub from_end: bool,
}

/// The part of an array that an index names.
pub struct Selection {
    window: Window,
    /// The faults that it causes if it is chosen. Each has the window's shape, or is a scalar.
    poisons: Vec<NodeId>,
}

/// A selection that is being made, one axis of the array after another.
pub struct Selector {
    extents: Vec<NodeId>,
    selection: Selection,
    /// The axis that an array indexes, and the first of the window's axes that are that array's.
    gather: Option<(usize, usize)>,
    earlier_poison: usize,
}

impl Selection {
    /// Whether an array of indices picks its elements.
    pub fn gathers(&self, graph: &Graph) -> bool {
        self.window.picks.iter().any(|pick| matches!(*pick, Pick::At { index, .. } if graph.rank(index) > 0))
    }
}

impl Selector {
    pub fn gathers(&self) -> bool {
        self.gather.is_some()
    }

    /// The rank of the selection, if the axes that are left are taken whole.
    pub fn rank(&self) -> usize {
        let Window { shape, picks } = &self.selection.window;
        shape.len() + self.extents.len() - picks.len()
    }

    /// The extent of the axis whose turn it is.
    fn extent(&self) -> NodeId {
        self.extents[self.selection.window.picks.len()]
    }

    fn push_slice(&mut self, start: NodeId, length: NodeId) {
        let Window { shape, picks } = &mut self.selection.window;
        picks.push(Pick::slice(shape.len(), start, Graph::ONE));
        shape.push(length);
    }
}

impl Builder {
    /// An integer as a `usize`, which is also what one of an undecided type becomes.
    pub(super) fn index(&mut self, id: NodeId) -> NodeId {
        self.types.unify(self.ty(id), Ty::Usize);
        self.cast(id, Ty::Usize)
    }

    /// The same for a host value that describes an array: an extent, a bound or a step.
    pub(super) fn host_index(&mut self, id: NodeId) -> NodeId {
        self.defer_poison(id);
        self.index(id)
    }

    pub fn begin_selection(&mut self, base: NodeId) -> Selector {
        let selection = Selection { window: Window { shape: Vec::new(), picks: Vec::new() }, poisons: Vec::new() };
        Selector { extents: self.shape(base), selection, gather: None, earlier_poison: self.deferred_mark() }
    }

    /// The offset in the next axis that a host value stands for, as the start or the end of a slice. The host checks
    /// it.
    pub fn slice_bound(&mut self, selector: &Selector, bound: Bound, is_inclusive: bool) -> NodeId {
        let (written, extent) = (self.host_index(bound.value), selector.extent());
        let offset = if bound.from_end { self.calculate(Prim::Sub, extent, written) } else { written };
        let fails = match is_inclusive {
            true => self.calculate(Prim::Ge, offset, extent),
            false => self.calculate(Prim::Gt, written, extent),
        };
        let sign = if bound.from_end { "-" } else { "" };
        let message = format!("the slice bound {sign}{{}} is out of range for extent {{}}");
        self.check(fails, Problem::OutOfBounds, message, &[written, extent]);
        if is_inclusive { self.calculate(Prim::Add, offset, Graph::ONE) } else { offset }
    }

    /// Takes a slice of the next axis, between results of [`Builder::slice_bound`].
    pub fn select_slice(&mut self, selector: &mut Selector, start: Option<NodeId>, end: Option<NodeId>) {
        let (start, end) = (start.unwrap_or(Graph::ZERO), end.unwrap_or(selector.extent()));
        // A slice that starts after its end is empty.
        let is_ordered = start == Graph::ZERO || end == selector.extent();
        let clipped = if is_ordered { start } else { self.calculate(Prim::Min, start, end) };
        selector.push_slice(start, self.calculate(Prim::Sub, end, clipped));
    }

    /// Takes one element of the next axis, or one for each of an array of indices. Only one axis can have an array.
    pub fn select_index(&mut self, selector: &mut Selector, bound: Bound) {
        let (written, extent) = (self.index(bound.value), selector.extent());
        let index = if bound.from_end { self.unchecked(Prim::Sub, &[extent, written]) } else { written };
        // Within a choice each element faults by itself, so each needs its own check.
        let run = self.as_run(index).filter(|_| !self.is_in_choice());
        let (fails, shown) = match run {
            Some(first) => self.check_run(first, self.graph()[index].shape[0], extent),
            None => (self.unchecked(Prim::Ge, &[index, extent]), written),
        };
        let message = format!("index {}{{}} is out of range for extent {{}}", if bound.from_end { "-" } else { "" });
        let Selection { window, poisons } = &mut selector.selection;
        poisons.extend(self.poison_of(index));
        poisons.extend(self.fault_if(fails, Problem::OutOfBounds, message, &[shown, extent]));
        let in_range = match run {
            _ if self.host_decides(fails) => Graph::TRUE,
            Some(_) => self.unchecked(Prim::Not, &[fails]),
            None => self.unchecked(Prim::Lt, &[index, extent]),
        };
        if self.rank(index) > 0 {
            selector.gather = Some((window.picks.len(), window.shape.len()));
        }
        window.shape.extend(self.shape(index));
        window.picks.push(Pick::At { index, in_range });
    }

    /// The first of `indices`, if they count up by one, as `arange(n) + k` does.
    fn as_run(&mut self, indices: NodeId) -> Option<NodeId> {
        let op = self.graph()[indices].op.clone();
        let is_scalar = |id: NodeId| self.rank(id) == 0;
        let (prim, run, shift) = match (op.as_apply(Prim::Add), op.as_apply(Prim::Sub)) {
            _ if op == Op::Position => return Some(Graph::ZERO),
            (Some(&[shift, run]), _) | (Some(&[run, shift]), _) if is_scalar(shift) => (Prim::Add, run, shift),
            (_, Some(&[run, shift])) if is_scalar(shift) => (Prim::Sub, run, shift),
            _ => return None,
        };
        let first = self.as_run(run)?;
        Some(self.unchecked(prim, &[first, shift]))
    }

    /// Whether any of `count` indices from `first` on is out of range, and the first that would be.
    fn check_run(&mut self, first: NodeId, count: NodeId, extent: NodeId) -> (NodeId, NodeId) {
        let beyond = self.unchecked(Prim::Max, &[first, extent]);
        let room = self.unchecked(Prim::Sub, &[beyond, first]);
        (self.unchecked(Prim::Gt, &[count, room]), beyond)
    }

    /// Takes the axes that are left whole.
    pub fn end_selection(&mut self, mut selector: Selector) -> Selection {
        while selector.selection.window.picks.len() < selector.extents.len() {
            selector.push_slice(Graph::ZERO, selector.extent());
        }
        let Selection { window, poisons } = &mut selector.selection;
        poisons.extend(self.take_deferred(selector.earlier_poison));
        // Only now is the window's shape known, which an array of indices must have.
        if let Some((axis, first)) = selector.gather
            && let Pick::At { index, in_range } = &mut window.picks[axis]
        {
            let picks: Vec<_> = (first..first + self.rank(*index)).map(Pick::whole).collect();
            for id in [index, in_range].into_iter().chain(poisons) {
                if self.rank(*id) > 0 {
                    *id = self.view(*id, window.shape.clone(), picks.clone());
                }
            }
        }
        selector.selection
    }

    pub fn read(&mut self, base: NodeId, selection: &Selection) -> NodeId {
        let id = self.view(base, selection.window.shape.clone(), selection.window.picks.clone());
        selection.poisons.iter().for_each(|&poison| self.add_poison(id, Some(poison)));
        id
    }

    /// `old`, with `new` in the selected part, whose shape it has. The selection does not gather.
    pub fn replace(&mut self, old: NodeId, selection: &Selection, new: NodeId) -> NodeId {
        let id =
            self.node(Op::Update { old, new, picks: selection.window.picks.clone() }, self.ty(old), self.shape(old));
        self.spread_poison(id);
        selection.poisons.iter().for_each(|&poison| self.add_poison(id, Some(poison)));
        id
    }
}
