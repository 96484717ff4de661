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
    pub(super) window: Window,
    /// The faults that it causes if it is chosen. Each has the window's shape, or is a scalar.
    pub(super) poisons: Vec<NodeId>,
}

/// A selection that is being made, one axis of the array after another.
pub struct Selector {
    extents: Vec<NodeId>,
    parts: Vec<Part>,
    /// Each is a scalar, or has the shape of an array of indices.
    poisons: Vec<NodeId>,
    /// Whether a bound of the next slice is out of range, if only the device can tell.
    is_bad: Option<NodeId>,
    earlier_poison: usize,
}

/// What is taken of one axis.
#[derive(Clone, Copy)]
enum Part {
    Slice { start: NodeId, length: NodeId },
    Index { index: NodeId, in_range: NodeId },
}

impl From<Window> for Selection {
    fn from(window: Window) -> Selection {
        Selection { window, poisons: Vec::new() }
    }
}

impl Selection {
    /// Whether an array of indices picks its elements.
    pub fn gathers(&self, graph: &Graph) -> bool {
        self.window.picks.iter().any(|pick| matches!(*pick, Pick::At { index, .. } if graph.rank(index) > 0))
    }

    pub fn shape(&self) -> &[NodeId] {
        &self.window.shape
    }
}

impl Selector {
    /// The rank of the selection, if the axes that are left are taken whole.
    pub fn rank(&self, graph: &Graph) -> usize {
        let indices = self.indices().map(|(_, index)| graph.rank(index));
        self.extents.len() - self.indices().count() + indices.max().unwrap_or(0)
    }

    /// The extent of the axis whose turn it is.
    fn extent(&self) -> NodeId {
        self.extents[self.parts.len()]
    }

    /// Each index so far, after its axis.
    fn indices(&self) -> impl Iterator<Item = (usize, NodeId)> {
        let index = |(axis, part): (usize, &Part)| {
            if let Part::Index { index, .. } = *part { Some((axis, index)) } else { None }
        };
        self.parts.iter().enumerate().filter_map(index)
    }
}

impl Builder {
    /// An integer as a `usize`, which is also what one of an undecided type becomes.
    pub(super) fn index(&mut self, id: NodeId) -> NodeId {
        self.types.unify(self.ty(id), Ty::Usize);
        self.cast(id, Ty::Usize)
    }

    /// The same for a scalar that describes an array: an extent, a bound or a step.
    pub(super) fn host_index(&mut self, id: NodeId) -> NodeId {
        self.defer_poison(id);
        self.index(id)
    }

    pub fn begin_selection(&mut self, base: NodeId) -> Selector {
        let (extents, earlier_poison) = (self.shape(base), self.deferred_mark());
        Selector { extents, parts: Vec::new(), poisons: Vec::new(), is_bad: None, earlier_poison }
    }

    /// The offset in the next axis that a scalar stands for, as the start or the end of a slice. It is checked.
    pub fn slice_bound(&mut self, selector: &mut Selector, bound: Bound, is_inclusive: bool) -> NodeId {
        let (written, extent) = (self.host_index(bound.value), selector.extent());
        let offset = if bound.from_end { self.calculate(Prim::Sub, extent, written) } else { written };
        let fails = match is_inclusive {
            true => self.calculate(Prim::Ge, offset, extent),
            false => self.calculate(Prim::Gt, written, extent),
        };
        let sign = if bound.from_end { "-" } else { "" };
        let message = format!("the slice bound {sign}{{}} is out of range for extent {{}}");
        self.require(fails, Problem::OutOfBounds, message, &[written, extent]);
        if !self.on_host(fails) {
            selector.is_bad = Some(selector.is_bad.map_or(fails, |start| self.calculate(Prim::Or, start, fails)));
        }
        if is_inclusive { self.calculate(Prim::Add, offset, Graph::ONE) } else { offset }
    }

    /// Takes a slice of the next axis, between results of [`Builder::slice_bound`].
    pub fn select_slice(&mut self, selector: &mut Selector, start: Option<NodeId>, end: Option<NodeId>) {
        let (start, end) = (start.unwrap_or(Graph::ZERO), end.unwrap_or(selector.extent()));
        // A slice that starts after its end is empty.
        let is_ordered = start == Graph::ZERO || end == selector.extent();
        let clipped = if is_ordered { start } else { self.calculate(Prim::Min, start, end) };
        let mut length = self.calculate(Prim::Sub, end, clipped);
        // So is one with a bad bound, which therefore touches nothing.
        if let Some(is_bad) = selector.is_bad.take() {
            let capacity = self.capacity(if self.on_host(end) { end } else { selector.extent() });
            let safe = self.select(is_bad, Graph::ZERO, length);
            length = self.moving_extent(safe, capacity, &[selector.extent()]);
            self.spoil(length, is_bad);
        }
        selector.parts.push(Part::Slice { start, length });
    }

    /// Takes one element of the next axis, or one for each of an array of indices.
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
        selector.poisons.extend(self.poison_of(index));
        selector.poisons.extend(self.fault_if(fails, Problem::OutOfBounds, message, &[shown, extent]));
        let in_range = match run {
            _ if self.host_decides(fails) => Graph::TRUE,
            Some(_) => self.unchecked(Prim::Not, &[fails]),
            None => self.unchecked(Prim::Lt, &[index, extent]),
        };
        selector.parts.push(Part::Index { index, in_range });
    }

    /// Element `index` along the first axis of `base`, where `in_range` says whether there is one.
    pub fn row(&self, base: NodeId, index: NodeId, in_range: NodeId) -> Selection {
        let shape = self.shape(base).split_off(1);
        let picks = [Pick::At { index, in_range }].into_iter().chain((0..shape.len()).map(Pick::whole)).collect();
        Window { shape, picks }.into()
    }

    /// The first of `indices`, if they count up by one, as `arange(n) + k` does.
    fn as_run(&mut self, indices: NodeId) -> Option<NodeId> {
        let op = self.graph()[indices].op.clone();
        let is_scalar = |id: NodeId| self.rank(id) == 0;
        let (prim, run, shift) = match (op.as_apply(Prim::Add), op.as_apply(Prim::Sub)) {
            _ if op == Op::Position && self.rank(indices) == 1 => return Some(Graph::ZERO),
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
    ///
    /// The arrays of indices broadcast together. Their axes stand where the first index does. But as in NumPy, they
    /// come first if there are several arrays, and a slice stands between two indices.
    pub fn end_selection(&mut self, mut selector: Selector) -> Selection {
        let rest = selector.extents[selector.parts.len()..].iter();
        selector.parts.extend(rest.map(|&length| Part::Slice { start: Graph::ZERO, length }));
        let arrays: Vec<_> = selector.indices().filter(|&(_, index)| self.rank(index) > 0).collect();
        let axes: Vec<_> = selector.indices().map(|(axis, _)| axis).collect();
        let are_apart = arrays.len() > 1 && axes.windows(2).any(|pair| pair[1] > pair[0] + 1);
        let before = &selector.parts[..arrays.first().filter(|_| !are_apart).map_or(0, |&(axis, _)| axis)];
        let first = before.iter().filter(|part| matches!(part, Part::Slice { .. })).count();

        let common = self.common_shape(arrays.iter().map(|&(_, index)| &self.graph()[index].shape[..]));
        let length = |part: &Part| if let Part::Slice { length, .. } = *part { Some(length) } else { None };
        let mut shape: Vec<_> = selector.parts.iter().filter_map(length).collect();
        shape.splice(first..first, common.iter().copied());
        let mut spread = |id: NodeId| {
            if self.rank(id) == 0 {
                return id;
            }
            let fitted = self.fit(id, &common, "the arrays of indices");
            self.view(fitted, shape.clone(), (first..first + common.len()).map(Pick::whole).collect())
        };
        let mut sliced = (0..first).chain(first + common.len()..);
        let pick = |part: &Part| match *part {
            Part::Slice { start, .. } => Pick::slice(sliced.next().expect("it has no end"), start, Graph::ONE),
            Part::Index { index, in_range } => Pick::At { index: spread(index), in_range: spread(in_range) },
        };
        let picks: Vec<_> = selector.parts.iter().map(pick).collect();
        let mut poisons: Vec<_> = selector.poisons.into_iter().map(spread).collect();
        poisons.extend(self.take_deferred(selector.earlier_poison));
        // Arrays of indices whose moving extents differ are poisoned as they are fitted.
        for pick in picks.iter().filter(|_| arrays.len() > 1) {
            poisons.extend(if let Pick::At { index, .. } = *pick { self.poison_of(index) } else { None });
        }
        Selection { window: Window { shape, picks }, poisons }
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
