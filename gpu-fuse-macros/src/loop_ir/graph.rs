//! The operations of the loop IR, and the graph of them. Every expression is a scalar.

use super::{Buffer, BufferId, ExprId, IndexSet, OriginId, SpaceId, Subscript, SubscriptId, VariableId};
use crate::array_ir::{InputId, NodeId, OperandId, RegionId};
use crate::contract;
use crate::dag::{Dag, HasOperands};
use crate::ops::{Elementwise, Folded, Literal, Prim, Reducer};
use crate::types::Ty;
use index_vec::IndexVec;
use std::collections::HashMap;
use std::ops::Deref;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Literal(Literal),
    Input(InputId),
    Extent {
        param: OperandId,
        axis: usize,
    },
    /// How many elements of an oversize array the call's device keeps at a time.
    Strip,
    Map(Elementwise, Vec<ExprId>),
    /// What a variable holds when the expression's region begins. A `Stmt::Read` gives it its value.
    Variable(VariableId),
    Load(Load),
    /// An array that a collective indexes for itself. It stands in the sweep over that one's values.
    Lent(Load),
    Fold(Fold),
    Collective(Collective),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Load {
    pub subscript: SubscriptId,
    /// The values of the subscript's computed terms, in order. A collective chooses any that are missing at the end.
    pub computed: Vec<ExprId>,
    /// Where this is false, the index may be out of range. A load then gives zero, and a store does nothing.
    pub guard: Option<ExprId>,
    /// Which of its region's writes has given the buffer what it holds, counting from 1, or 0 for none. It keeps the
    /// loads before a write apart from those after.
    pub version: usize,
}

/// A reduction of `value` over a sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fold {
    pub reducer: Reducer,
    pub value: ExprId,
    /// The value's position, for a reducer that finds one.
    pub position: Option<ExprId>,
    /// The sweep's depth and space. At depth 0 the fold is a *total*, to which every thread contributes.
    pub depth: usize,
    pub space: SpaceId,
    /// The inner space of a total that is swept as rows. It counts even if the value does not vary along it.
    pub columns: Option<SpaceId>,
    pub origin: OriginId,
}

/// The elements of the array IR that a fold computes.
#[derive(Clone, PartialEq)]
pub struct Origin {
    pub node: NodeId,
    /// The indices that no sweep moves.
    pub fixed: Vec<Option<ExprId>>,
    /// They are needed only where this scalar holds.
    pub condition: Option<ExprId>,
}

/// The array that an expression is an element of, for `explain`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label {
    pub node: NodeId,
    pub noun: String,
    /// The indices that no sweep moves.
    pub fixed: Vec<Option<ExprId>>,
}

/// An element of a collective's result. Its index is that of the outermost sweep, and `value` is computed in a sweep
/// over `space` within that. `collectives.rs` says how it runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Collective {
    pub kind: contract::Collective,
    /// What a scan or a scatter combines its values by.
    pub reducer: Option<Reducer>,
    /// A scatter rounds what it stores to its type.
    pub rounds: bool,
    pub value: ExprId,
    /// The row that a scatter puts the value in, unless it is lent those.
    pub position: Option<ExprId>,
    pub space: SpaceId,
    /// Its workspace comes first.
    pub lent: Vec<ExprId>,
    pub measures: Vec<ExprId>,
}

impl Op {
    /// Calls `visit` on each operand, in order.
    pub fn visit_operands(&mut self, visit: impl FnMut(&mut ExprId)) {
        match self {
            Op::Literal(_) | Op::Input(_) | Op::Extent { .. } | Op::Strip | Op::Variable(_) => {}
            Op::Map(_, operands) => operands.iter_mut().for_each(visit),
            Op::Load(load) | Op::Lent(load) => load.computed.iter_mut().chain(&mut load.guard).for_each(visit),
            Op::Fold(Fold { value, position, .. }) => [value].into_iter().chain(position).for_each(visit),
            Op::Collective(Collective { value, position, lent, measures, .. }) => {
                [value].into_iter().chain(position).chain(lent).chain(measures).for_each(visit)
            }
        }
    }

    /// The memory that the operation itself reads.
    pub fn subscript(&self) -> Option<SubscriptId> {
        if let Op::Load(load) | Op::Lent(load) = self { Some(load.subscript) } else { None }
    }

    /// The depth and the space of the sweep that computes it, if it takes one.
    pub fn sweep(&self) -> Option<(usize, SpaceId)> {
        match self {
            Op::Fold(fold) => Some((fold.depth, fold.space)),
            Op::Collective(collective) => Some((1, collective.space)),
            Op::Literal(_)
            | Op::Input(_)
            | Op::Extent { .. }
            | Op::Strip
            | Op::Map(..)
            | Op::Variable(_)
            | Op::Load(_)
            | Op::Lent(_) => None,
        }
    }

    pub fn as_prim(&self) -> Option<Prim> {
        if let Op::Map(Elementwise::Apply(prim), _) = self { Some(*prim) } else { None }
    }

    /// The operands, if this is `operation`.
    pub fn as_map(&self, operation: Elementwise) -> Option<&[ExprId]> {
        let Op::Map(own, operands) = self else { return None };
        (*own == operation).then_some(operands)
    }

    pub fn as_load(&self) -> Option<&Load> {
        if let Op::Load(load) = self { Some(load) } else { None }
    }

    pub fn as_fold(&self) -> Option<Fold> {
        if let Op::Fold(fold) = self { Some(*fold) } else { None }
    }

    pub fn as_collective(&self) -> Option<&Collective> {
        if let Op::Collective(collective) = self { Some(collective) } else { None }
    }

    /// The value that a fold or a collective is fed, and its position.
    pub fn fed(&self) -> Option<(ExprId, Option<ExprId>)> {
        let of_collective = || self.as_collective().map(|collective| (collective.value, collective.position));
        self.as_fold().map(|fold| (fold.value, fold.position)).or_else(of_collective)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    pub op: Op,
    pub ty: Ty,
    /// When it reads memory or a variable. Those may change from one region to the next, so equal reads in different
    /// regions stay apart. An expression that depends only on its operands has the entry region.
    pub region: RegionId,
}

impl HasOperands<ExprId> for Expr {
    fn operands(&self) -> Vec<ExprId> {
        let mut operands = Vec::new();
        self.op.clone().visit_operands(|operand| operands.push(*operand));
        operands
    }
}

/// A register that statements assign.
#[derive(Clone, Copy)]
pub struct Variable {
    pub ty: Ty,
    /// The loop indices that it varies with. With none, all threads have the same value.
    pub indices: IndexSet,
}

/// What follows from an expression's operands.
#[derive(Clone, Copy)]
struct Facts {
    indices: IndexSet,
    on_host: bool,
}

/// The expressions, and the tables that they refer to.
pub struct Graph {
    dag: Dag<ExprId, Expr>,
    facts: Vec<Facts>,
    pub variables: IndexVec<VariableId, Variable>,
    pub buffers: IndexVec<BufferId, Buffer>,
    pub subscripts: IndexVec<SubscriptId, Subscript>,
    /// What sweeps run over: the extents, outermost axis first. Each is a host value, or moves.
    pub spaces: IndexVec<SpaceId, Vec<ExprId>>,
    pub origins: IndexVec<OriginId, Origin>,
    /// Those of reductions, costly functions, and what the user has named.
    pub labels: HashMap<ExprId, Label>,
    /// The variable that carries the status through loops and branches.
    pub status: Option<VariableId>,
}

impl Graph {
    pub const ZERO: ExprId = ExprId::from_usize_unchecked(0);
    pub const ONE: ExprId = ExprId::from_usize_unchecked(1);
    pub const TRUE: ExprId = ExprId::from_usize_unchecked(2);

    pub fn new() -> Graph {
        let (variables, buffers, subscripts, spaces, origins) = Default::default();
        let mut graph = Graph {
            dag: Dag::new(),
            facts: Vec::new(),
            variables,
            buffers,
            subscripts,
            spaces,
            origins,
            labels: HashMap::new(),
            status: None,
        };
        graph.integer(0, Ty::Usize);
        graph.integer(1, Ty::Usize);
        graph.integer(1, Ty::Bool);
        graph
    }

    /// Adds an expression, unless there is an equal one.
    pub fn add(&mut self, expr: Expr) -> ExprId {
        let id = self.dag.intern(expr);
        if id.index() == self.facts.len() {
            self.facts.push(self.derive_facts(id));
            let lengths = self[id].op.sweep().map(|(_, space)| self.lengths(space));
            self.dag.add_operands(id, lengths.into_iter().flatten());
        }
        id
    }

    /// Adds `expr` as what `old` has become.
    pub fn replace(&mut self, old: ExprId, expr: Expr) -> ExprId {
        let new = self.add(expr);
        self.labels.extend(self.labels.get(&old).cloned().map(|label| (new, label)));
        new
    }

    /// Adds an expression that depends only on its operands.
    pub fn pure(&mut self, op: Op, ty: Ty) -> ExprId {
        self.add(Expr { op, ty, region: RegionId::ENTRY })
    }

    /// A second name for the expression, for a read of the same place at another time.
    pub fn duplicate(&mut self, id: ExprId) -> ExprId {
        self.facts.push(self.facts[id.index()]);
        self.dag.push(self.dag[id].clone())
    }

    fn derive_facts(&self, id: ExprId) -> Facts {
        let operands = self.operands(id);
        let inherited: IndexSet = operands.iter().map(|&operand| self.indices(operand)).collect();
        let (indices, on_host) = match &self[id].op {
            Op::Literal(_) | Op::Input(_) | Op::Extent { .. } | Op::Strip => (inherited, true),
            Op::Map(Elementwise::Apply(prim), _) if prim.stays_on_device() => (inherited, false),
            // A complex number does not fit the word that a host value has.
            Op::Map(..) => {
                (inherited, !self[id].ty.is_complex() && operands.iter().all(|&operand| self.on_host(operand)))
            }
            Op::Variable(variable) => (self.variables[*variable].indices, false),
            Op::Load(load) => {
                (inherited | self.subscripts[load.subscript].loop_indices().map(IndexSet::from).collect(), false)
            }
            Op::Lent(_) => (IndexSet::only(0, 0) | IndexSet::only(1, 0), false),
            Op::Fold(fold) => (inherited.outside(fold.depth), false),
            Op::Collective(_) => (IndexSet::only(0, 0), false),
        };
        Facts { indices, on_host }
    }

    /// The loop indices that the expression varies with.
    pub fn indices(&self, id: ExprId) -> IndexSet {
        self.facts[id.index()].indices
    }

    /// How many sweeps must be round the expression.
    pub fn depth(&self, id: ExprId) -> usize {
        self.indices(id).depth()
    }

    /// Whether it is known before the launch. The kernel then gets it as an argument, unless it is a literal.
    pub fn on_host(&self, id: ExprId) -> bool {
        self.facts[id.index()].on_host
    }

    pub fn as_literal(&self, id: ExprId) -> Option<&Literal> {
        if let Op::Literal(literal) = &self[id].op { Some(literal) } else { None }
    }

    pub fn as_integer(&self, id: ExprId) -> Option<i128> {
        if let Op::Literal(Literal::Int(value)) = self[id].op { Some(value) } else { None }
    }

    /// The extents of `space` that move. They are operands of whatever sweeps it.
    pub fn lengths(&self, space: SpaceId) -> Vec<ExprId> {
        self.spaces[space].iter().copied().filter(|&extent| !self.on_host(extent)).collect()
    }

    pub fn moves(&self, space: SpaceId) -> bool {
        self.spaces[space].iter().any(|&extent| !self.on_host(extent))
    }

    /// The most that an extent can be, which the host knows.
    pub fn capacity(&self, extent: ExprId) -> ExprId {
        let moving = self[extent].op.as_map(Elementwise::Apply(Prim::AtMost)).filter(|_| !self.on_host(extent));
        moving.map_or(extent, |operands| operands[1])
    }

    /// The load that `id` is known to be, as the place of a store is, or the array that it lends.
    pub fn load(&self, id: ExprId) -> &Load {
        let (Op::Load(load) | Op::Lent(load)) = &self[id].op else { unreachable!("it is a load") };
        load
    }

    /// Whether two loads name the same element, if perhaps at different times.
    pub fn is_same_place(&self, a: ExprId, b: ExprId) -> bool {
        let (a, b) = (self.load(a), self.load(b));
        (a.subscript, &a.computed, a.guard) == (b.subscript, &b.computed, b.guard)
    }

    /// The collective that `id` is known to be.
    pub fn collective(&self, id: ExprId) -> &Collective {
        self[id].op.as_collective().expect("it is a collective")
    }

    pub fn integer(&mut self, value: i128, ty: Ty) -> ExprId {
        self.pure(Op::Literal(Literal::Int(value)), ty)
    }

    pub fn not(&mut self, condition: ExprId) -> ExprId {
        match self[condition].op.as_map(Elementwise::Apply(Prim::Not)) {
            Some(operands) => operands[0],
            None => self.pure(Op::Map(Elementwise::Apply(Prim::Not), vec![condition]), Ty::Bool),
        }
    }

    /// A new variable that all threads agree on.
    pub fn scalar_variable(&mut self, ty: Ty) -> VariableId {
        self.variables.push(Variable { ty, indices: IndexSet::default() })
    }

    /// Wrapping arithmetic on indices or logic on guards, without the steps that change nothing.
    pub fn calculate(&mut self, prim: Prim, a: ExprId, b: ExprId) -> ExprId {
        let ty = if prim.comparison().is_some() { Ty::Bool } else { self[a].ty };
        match prim.fold((a, self.as_integer(a)), (b, self.as_integer(b))) {
            Some(Folded::Operand(operand)) => operand,
            Some(Folded::Integer(value)) => self.integer(value.into(), ty),
            None => self.pure(Op::Map(Elementwise::Apply(prim), vec![a, b]), ty),
        }
    }
}

impl Deref for Graph {
    type Target = Dag<ExprId, Expr>;

    fn deref(&self) -> &Self::Target {
        &self.dag
    }
}
