//! A function in the array IR: a graph of pure values, and the control flow that stores them.
//!
//! An assignment in straight-line code only gives a name to a new value. Memory changes where paths join and when the
//! function ends: there a region *commits* its variables to their storages, all at once. The region after the join
//! reads them back as `State` nodes. Commits and states play the part that block arguments have in other IRs.

use super::{ExportId, Graph, LoopId, NodeId, Op, OperandId, Pick, RegionId, ResultId, StorageId};
use crate::contract::Problem;
use crate::types::{Generics, Ty};
use index_vec::IndexVec;
use std::collections::{BTreeMap, BTreeSet};

pub struct Program {
    pub name: String,
    pub graph: Graph,
    pub generics: Generics,
    /// The names of the array parameters.
    pub params: IndexVec<OperandId, String>,
    pub storages: IndexVec<StorageId, Storage>,
    pub regions: IndexVec<RegionId, Region>,
    pub body: Vec<Step<NodeId>>,
    pub checks: Vec<Check<NodeId>>,
    pub exports: IndexVec<ExportId, NodeId>,
    /// Extents that the checks prove equal. `simplify` makes each pair one node, and empties the list.
    pub equal: Vec<(NodeId, NodeId)>,
    /// The arrays that are computed once into scratch memory. Any other is computed where it is used.
    pub stored: BTreeSet<NodeId>,
}

/// Something that holds a value from one region to another, or beyond the call.
pub struct Storage {
    pub ty: Ty,
    pub shape: Vec<NodeId>,
    pub kind: StorageKind,
    pub double_buffer: Option<DoubleBuffer>,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum StorageKind {
    /// A `&` array parameter.
    ReadOnly(OperandId),
    /// A `&mut` array parameter, or an array that is returned.
    Writable(OperandId),
    Result(ResultId),
    /// Where a fault is reported.
    Status,
    /// A variable that a loop or a branch assigns. If it is a `&mut` parameter, `param` is that one's storage.
    Variable {
        param: Option<StorageId>,
    },
}

/// A storage with two halves. A step of a loop reads one half and writes the other, and then they swap.
#[derive(PartialEq)]
pub struct DoubleBuffer {
    /// The only part that steps replace, if they all replace the same. Otherwise each step writes the whole array.
    pub window: Option<Window>,
}

/// The part of an array that a view shows, or that an update replaces.
#[derive(Clone, PartialEq)]
pub struct Window {
    pub shape: Vec<NodeId>,
    pub picks: Vec<Pick>,
}

/// A stretch of straight-line code: a basic block.
#[derive(Default)]
pub struct Region {
    /// The last region that always runs before this one and whose values it can see.
    pub parent: Option<RegionId>,
    /// It begins a side of an `if`.
    pub is_conditional: bool,
    /// How many loops it is in.
    pub loop_depth: usize,
    /// For each storage, the `State` node that it holds here.
    pub states: BTreeMap<StorageId, NodeId>,
    pub commits: Vec<Commit>,
}

impl RegionId {
    /// The region that the function begins with.
    pub const ENTRY: RegionId = RegionId::from_usize_unchecked(0);
}

#[derive(Clone, Copy)]
pub struct Commit {
    pub storage: StorageId,
    pub value: NodeId,
    /// The region whose `State` this becomes, or `None` at the end of the function.
    pub join: Option<RegionId>,
    /// It writes the idle half of a double buffer, and swaps the halves.
    pub swaps: bool,
}

/// Structured control flow over regions. `Id` is the type of a condition, in either IR.
pub enum Step<Id> {
    Region(RegionId),
    If {
        condition: Id,
        sides: [Vec<Step<Id>>; 2],
    },
    /// Runs until a jump leaves it.
    Loop {
        label: LoopId,
        body: Vec<Step<Id>>,
    },
    Jump(Jump),
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Jump {
    Break(LoopId),
    Continue(LoopId),
}

/// A condition on host values for which a call is refused before anything runs.
pub struct Check<Id> {
    pub fails: Id,
    pub problem: Problem,
    /// Each `{}` stands for one of `values`.
    pub message: String,
    pub values: Vec<Id>,
}

impl Program {
    /// Every commit, with its region.
    pub fn commits(&self) -> impl Iterator<Item = (RegionId, &Commit)> {
        self.regions.iter_enumerated().flat_map(|(id, region)| region.commits.iter().map(move |commit| (id, commit)))
    }

    /// The condition of every `if`.
    pub fn conditions(&self) -> Vec<NodeId> {
        let mut conditions = Vec::new();
        Step::map_conditions(&self.body, &mut |condition| conditions.push(condition));
        conditions
    }

    /// The updates that lead from `state` to `value`, first to last, if nothing else lies between them.
    pub fn updates(&self, state: Option<NodeId>, mut value: NodeId) -> Option<Vec<(NodeId, Window)>> {
        let mut updates = Vec::new();
        while let Op::Update { old, new, picks } = &self.graph[value].op {
            updates.push((*new, Window { shape: self.graph[*new].shape.clone(), picks: picks.clone() }));
            value = *old;
        }
        updates.reverse();
        (Some(value) == state).then_some(updates)
    }
}

impl<Id: Copy> Step<Id> {
    /// The same steps, with each condition replaced.
    pub fn map_conditions<New>(steps: &[Step<Id>], replace: &mut impl FnMut(Id) -> New) -> Vec<Step<New>> {
        let step = |step: &Step<Id>| match step {
            Step::Region(region) => Step::Region(*region),
            Step::If { condition, sides } => Step::If {
                condition: replace(*condition),
                sides: sides.each_ref().map(|side| Step::map_conditions(side, replace)),
            },
            Step::Loop { label, body } => Step::Loop { label: *label, body: Step::map_conditions(body, replace) },
            Step::Jump(jump) => Step::Jump(*jump),
        };
        steps.iter().map(step).collect()
    }
}

impl Jump {
    pub fn label(self) -> LoopId {
        let (Jump::Break(label) | Jump::Continue(label)) = self;
        label
    }

    /// The keyword in Rust and in CUDA.
    pub fn keyword(self) -> &'static str {
        match self {
            Jump::Break(_) => "break",
            Jump::Continue(_) => "continue",
        }
    }
}

impl<Id: Copy> Check<Id> {
    pub fn map<New>(&self, replace: impl Fn(Id) -> New) -> Check<New> {
        let values = self.values.iter().map(|&value| replace(value)).collect();
        Check { fails: replace(self.fails), problem: self.problem, message: self.message.clone(), values }
    }

    /// The condition, and the values that the message shows.
    pub fn operands(&self) -> impl Iterator<Item = Id> {
        self.values.iter().copied().chain([self.fails])
    }
}
