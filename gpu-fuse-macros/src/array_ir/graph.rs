//! The operations of the array IR, and the graph of them.
//!
//! An array is a function of its index, so a view is only a map from one index to another, and copies nothing.
//!
//! An extent is a host value, or else it *moves*, as that of `x[..i]` does if `i` is on the device. It is then
//! `at_most(length, capacity)`, of which the host knows the capacity. Memory and launches are sized by that.

use super::{Axes, InputId, NodeId, OperandId, RegionId, StorageId};
use crate::contract::{self, MAX_RANK};
use crate::dag::{Dag, HasOperands};
use crate::ops::{Elementwise, Folded, Literal, Prim, Reducer};
use crate::types::Ty;
use index_vec::IndexVec;
use std::ops::Deref;

/// The longest axis that is unrolled, and the most elements that such axes of one array have together.
const MAX_SMALL_EXTENT: i128 = 9;
pub const MAX_UNROLLED: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Literal(Literal),
    /// The extent of an axis from `_keepdim` or `insert_axis`. It is 1, and unlike a literal 1 it broadcasts.
    Unit,
    Input(InputId),
    /// The length of an axis of an array parameter.
    Extent {
        param: OperandId,
        axis: usize,
    },
    /// Each operand is a scalar, or has the node's shape.
    Map(Elementwise, Vec<NodeId>),
    /// What a storage holds when the node's region begins.
    State(StorageId),
    /// The variable of a `for`. It is `value`, which is known to lie between `low` and `high`. That holds only behind
    /// the loop's test, so the node never leaves its region.
    Counter {
        value: NodeId,
        low: NodeId,
        high: NodeId,
        is_inclusive: bool,
    },
    /// 0, 1, 2 and so on, in row-major order.
    Position,
    /// An array that updates go on to replace all of, part by part.
    Blank,
    /// There is one pick for each axis of `source`.
    View {
        source: NodeId,
        picks: Vec<Pick>,
    },
    /// `old`, with `new` in place of the elements that a view with these picks would show.
    Update {
        old: NodeId,
        new: NodeId,
        picks: Vec<Pick>,
    },
    /// Combines the elements along `axes`, which the result does not have.
    Reduce {
        reducer: Reducer,
        source: NodeId,
        axes: Axes,
    },
    Collective(Collective),
}

/// An operation whose elements cannot be computed one at a time, because threads must work on them together.
/// Its result is always stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collective {
    /// Each element is the reduction of the values up to and including it along `axis`.
    Scan { reducer: Reducer, values: NodeId, axis: usize },
    /// Element `i` is the sum of `values[offsets[i]..offsets[i + 1]]`.
    SegmentSum { values: NodeId, offsets: NodeId },
    /// Along the last axis. `kind` is one of the three sorts.
    Sort { kind: contract::Collective, values: NodeId },
    /// For each key, how many elements of the vector `sorted` are below it.
    Search { sorted: NodeId, keys: NodeId },
    /// The values in row-major order, and then zeros if there are too few.
    Reshape { values: NodeId },
    /// Multiplies the matrices along the last two axes. The factors agree in the axes before those.
    Product { a: NodeId, b: NodeId },
    /// `old`, as rows of its last `whole` axes, with each row of `values` put in the row that its target names. A
    /// target that is out of range is passed over. Without a reducer, the last value for an element replaces it.
    /// `targets` has the shape of `values` if `whole` is 0, and is a vector otherwise. If it `rounds`, the elements
    /// that it changes are rounded to its type.
    Scatter { old: NodeId, values: NodeId, targets: NodeId, whole: usize, reducer: Option<Reducer>, rounds: bool },
}

impl Collective {
    fn operands_mut(&mut self) -> Vec<&mut NodeId> {
        match self {
            Collective::Scan { values, .. } | Collective::Sort { values, .. } | Collective::Reshape { values } => {
                vec![values]
            }
            Collective::SegmentSum { values: a, offsets: b }
            | Collective::Search { keys: a, sorted: b }
            | Collective::Product { a, b } => vec![a, b],
            Collective::Scatter { old, values, targets, .. } => vec![old, values, targets],
        }
    }

    /// What computes it, where its result has `rank`.
    pub fn kind(self, rank: usize) -> contract::Collective {
        match self {
            Collective::Scan { .. } if rank == 1 => contract::Collective::VectorScan,
            Collective::Scan { .. } => contract::Collective::Scan,
            Collective::SegmentSum { .. } => contract::Collective::Segments,
            Collective::Sort { kind, .. } => kind,
            Collective::Search { .. } => contract::Collective::Search,
            Collective::Reshape { .. } => contract::Collective::Reshape,
            Collective::Product { .. } => contract::Collective::Product,
            Collective::Scatter { whole: 0, .. } => contract::Collective::Scatter,
            Collective::Scatter { .. } => contract::Collective::ScatterRows,
        }
    }
}

/// How a view finds its index along one axis of its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pick {
    /// It is `start + step * i`, where `i` is the index along this axis of the view. The host knows `step`. If
    /// `may_repeat`, that may be 0, and the view may then be larger than its source. Unless the scalar `in_range`
    /// holds, the view gives zero.
    Along { axis: usize, start: NodeId, step: NodeId, may_repeat: bool, in_range: NodeId },
    /// It is the sum of the view's indices, each times its step, which the host knows. If `may_repeat`, the view may
    /// show an element many times.
    Sum { steps: [NodeId; MAX_RANK], may_repeat: bool },
    /// It is `index`. Where `in_range` is false the view gives zero. Each is a scalar, or has the view's shape.
    At { index: NodeId, in_range: NodeId },
}

/// Which elements of an operand go into one element of the result.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// The one at the same index, or the only one.
    InPlace,
    /// One at another index.
    Moved,
    Many,
}

impl Pick {
    /// The only element of an axis of extent 1.
    pub const FIRST: Pick = Pick::At { index: Graph::ZERO, in_range: Graph::TRUE };

    /// All of the source's axis, which becomes `axis` of the view.
    pub fn whole(axis: usize) -> Pick {
        Pick::slice(axis, Graph::ZERO, Graph::ONE)
    }

    pub fn slice(axis: usize, start: NodeId, step: NodeId) -> Pick {
        Pick::Along { axis, start, step, may_repeat: false, in_range: Graph::TRUE }
    }

    /// Where this is false, the view gives zero.
    pub fn in_range(self) -> NodeId {
        match self {
            Pick::Along { in_range, .. } | Pick::At { in_range, .. } => in_range,
            Pick::Sum { .. } => Graph::TRUE,
        }
    }

    /// The axes of the view that it moves along by steps.
    pub fn followed(self) -> Axes {
        match self {
            Pick::Along { axis, .. } => Axes::only(axis),
            Pick::Sum { steps, .. } => (0..MAX_RANK).filter(|&axis| steps[axis] != Graph::ZERO).collect(),
            Pick::At { .. } => Axes::NONE,
        }
    }

    fn operands_mut(&mut self) -> Vec<&mut NodeId> {
        match self {
            Pick::Along { start, step, in_range, .. } => vec![start, step, in_range],
            Pick::Sum { steps, .. } => steps.iter_mut().collect(),
            Pick::At { index, in_range } => vec![index, in_range],
        }
    }
}

impl Op {
    /// Calls `visit` on each operand, in order, with how it is read. A pass that only follows operands works through
    /// this, and so needs no change for a new operation.
    pub fn visit_operands(&mut self, mut visit: impl FnMut(&mut NodeId, Reading)) {
        match self {
            Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::State(_) => {}
            Op::Position | Op::Blank => {}
            Op::Map(_, operands) => operands.iter_mut().for_each(|operand| visit(operand, Reading::InPlace)),
            Op::Counter { value, low, high, .. } => {
                [value, low, high].into_iter().for_each(|operand| visit(operand, Reading::InPlace))
            }
            Op::View { source, picks } => {
                visit(source, Reading::Moved);
                picks.iter_mut().flat_map(Pick::operands_mut).for_each(|operand| visit(operand, Reading::InPlace));
            }
            Op::Update { old, new, picks } => {
                visit(old, Reading::InPlace);
                visit(new, Reading::Moved);
                picks.iter_mut().flat_map(Pick::operands_mut).for_each(|operand| visit(operand, Reading::InPlace));
            }
            Op::Reduce { source, .. } => visit(source, Reading::Many),
            Op::Collective(collective) => {
                collective.operands_mut().into_iter().for_each(|operand| visit(operand, Reading::Many))
            }
        }
    }

    /// The array that it is a changed copy of, if it is an update or a scatter.
    pub fn old(&self) -> Option<NodeId> {
        if let Op::Update { old, .. } | Op::Collective(Collective::Scatter { old, .. }) = *self {
            Some(old)
        } else {
            None
        }
    }

    pub fn is_scatter(&self) -> bool {
        matches!(self, Op::Collective(Collective::Scatter { .. }))
    }

    /// The operands, if this applies `prim`.
    pub fn as_apply(&self, prim: Prim) -> Option<&[NodeId]> {
        let Op::Map(Elementwise::Apply(own), operands) = self else { return None };
        (*own == prim).then_some(operands)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub ty: Ty,
    /// The extents. After `simplify`, those known to be equal are one node.
    pub shape: Vec<NodeId>,
    /// Where it is computed. That of a host value means nothing, since the host computes it before the launch.
    pub region: RegionId,
}

impl HasOperands<NodeId> for Node {
    fn operands(&self) -> Vec<NodeId> {
        let mut operands = Vec::new();
        self.op.clone().visit_operands(|operand, _| operands.push(*operand));
        operands
    }
}

#[derive(Clone)]
pub struct Graph {
    dag: Dag<NodeId, Node>,
    on_host: IndexVec<NodeId, bool>,
}

impl Graph {
    pub const ZERO: NodeId = NodeId::from_usize_unchecked(0);
    pub const ONE: NodeId = NodeId::from_usize_unchecked(1);
    pub const UNIT: NodeId = NodeId::from_usize_unchecked(2);
    pub const TRUE: NodeId = NodeId::from_usize_unchecked(3);

    pub fn new() -> Graph {
        let mut graph = Graph { dag: Dag::new(), on_host: IndexVec::new() };
        graph.integer(0, Ty::Usize);
        graph.integer(1, Ty::Usize);
        graph.host_value(Op::Unit, Ty::Usize);
        graph.integer(1, Ty::Bool);
        graph
    }

    /// Adds a node that stays apart from any equal one.
    pub fn push(&mut self, node: Node) -> NodeId {
        let id = self.dag.push(node);
        self.note(id);
        id
    }

    /// Adds a node, unless an equal one has been interned.
    pub fn intern(&mut self, node: Node) -> NodeId {
        let id = self.dag.intern(node);
        if id == self.on_host.next_idx() {
            self.note(id);
        }
        id
    }

    fn note(&mut self, id: NodeId) {
        self.on_host.push(self.is_host_value(&self.dag[id]));
        self.dag.add_operands(id, self.own_extents(&self.dag[id]));
    }

    /// The moving extents of a node that does not just take its shape from an operand. They are its last operands.
    pub fn own_extents(&self, node: &Node) -> Vec<NodeId> {
        let inherits = matches!(node.op, Op::Map(..) | Op::Update { .. } | Op::Reduce { .. });
        node.shape.iter().copied().filter(|&extent| !inherits && !self.on_host(extent)).collect()
    }

    /// The operands, each with how it is read.
    pub fn readings(&self, id: NodeId) -> Vec<(NodeId, Reading)> {
        let mut readings = Vec::new();
        self[id].op.clone().visit_operands(|operand, reading| readings.push((*operand, reading)));
        readings.extend(self.own_extents(&self[id]).into_iter().map(|extent| (extent, Reading::InPlace)));
        readings
    }

    /// The most that an extent can be, if `id` is one.
    pub fn capacity(&self, id: NodeId) -> Option<NodeId> {
        if self.on_host(id) { Some(id) } else { self[id].op.as_apply(Prim::AtMost).map(|operands| operands[1]) }
    }

    /// Whether any of the extents moves.
    pub fn moves(&self, shape: &[NodeId]) -> bool {
        shape.iter().any(|&extent| !self.on_host(extent))
    }

    /// Whether the node is a scalar that is known before the launch.
    pub fn is_host_value(&self, node: &Node) -> bool {
        match &node.op {
            Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } => true,
            Op::Map(Elementwise::Apply(prim), _) if prim.stays_on_device() => false,
            Op::Map(_, operands) => operands.iter().all(|&operand| self.on_host(operand)),
            Op::State(_) | Op::Position | Op::Blank | Op::View { .. } | Op::Update { .. } => false,
            Op::Counter { .. } | Op::Reduce { .. } | Op::Collective(_) => false,
        }
    }

    pub fn on_host(&self, id: NodeId) -> bool {
        self.on_host.raw[id.index()]
    }

    pub fn rank(&self, id: NodeId) -> usize {
        self[id].shape.len()
    }

    /// The number of axes that do not just broadcast. Of two arrays, the one with fewer counts as far smaller.
    pub fn real_rank(&self, id: NodeId) -> usize {
        self[id].shape.iter().filter(|&&extent| extent != Graph::UNIT).count()
    }

    /// The length of an axis whose extent is a constant that is small enough for registers.
    pub fn as_small_extent(&self, extent: NodeId) -> Option<usize> {
        let length = self.as_integer(extent).filter(|length| (1..=MAX_SMALL_EXTENT).contains(length));
        length.filter(|_| extent != Graph::UNIT).map(|length| length as usize)
    }

    /// Whether the node is a view that picks its elements by an array of indices.
    pub fn is_gather(&self, id: NodeId) -> bool {
        let gathers = |pick: &Pick| matches!(*pick, Pick::At { index, .. } if self.rank(index) > 0);
        matches!(&self[id].op, Op::View { picks, .. } if picks.iter().any(gathers))
    }

    pub(super) fn set_type(&mut self, id: NodeId, ty: Ty) {
        self.dag[id].ty = ty;
    }

    /// Changes the value of a literal that has not been interned.
    pub(super) fn set_integer(&mut self, id: NodeId, value: i128) {
        self.dag[id].op = Op::Literal(Literal::Int(value));
    }

    pub fn as_integer(&self, id: NodeId) -> Option<i128> {
        if let Op::Literal(Literal::Int(value)) = self[id].op { Some(value) } else { (id == Graph::UNIT).then_some(1) }
    }

    pub fn host_value(&mut self, op: Op, ty: Ty) -> NodeId {
        self.intern(Node { op, ty, shape: Vec::new(), region: RegionId::ENTRY })
    }

    pub fn integer(&mut self, value: i128, ty: Ty) -> NodeId {
        self.host_value(Op::Literal(Literal::Int(value)), ty)
    }

    /// Wrapping arithmetic or logic on two host values, without the steps that change nothing.
    pub fn calculate(&mut self, prim: Prim, a: NodeId, b: NodeId) -> NodeId {
        let ty = if prim.comparison().is_some() { Ty::Bool } else { self[a].ty };
        match prim.fold((a, self.as_integer(a)), (b, self.as_integer(b))) {
            Some(Folded::Operand(operand)) => operand,
            Some(Folded::Integer(value)) => self.integer(value.into(), ty),
            None => self.host_value(Op::Map(Elementwise::Apply(prim), vec![a, b]), ty),
        }
    }
}

impl Deref for Graph {
    type Target = Dag<NodeId, Node>;

    fn deref(&self) -> &Self::Target {
        &self.dag
    }
}
