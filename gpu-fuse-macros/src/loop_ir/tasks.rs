//! The first form of a kernel's code: what must be stored and reduced, before that is put into loops.

use super::{ExprId, Graph, Interface, SpaceId, Stmt, TaskId};
use crate::array_ir::{RegionId, Step};
use index_vec::IndexVec;

pub struct Tasks {
    pub graph: Graph,
    pub interface: Interface,
    /// Those of one region stand in an order that they could run in.
    pub tasks: IndexVec<TaskId, Task>,
    pub regions: IndexVec<RegionId, RegionCode>,
    pub body: Vec<Step<ExprId>>,
}

/// Work whose result other tasks, or the caller, need from memory or from all threads.
pub struct Task {
    pub region: RegionId,
    /// The spaces that it sweeps, outermost first: none for one element, one for a flat sweep, and two for rows.
    pub nest: Vec<SpaceId>,
    /// It runs only if this scalar holds. A total that does not run keeps its last value.
    pub guard: Option<ExprId>,
    pub work: Work,
}

#[derive(Clone)]
pub enum Work {
    /// A load of one element, which all threads then have.
    Read(ExprId),
    /// A fold at depth 0.
    Total(ExprId),
    /// All their values are computed before any is stored. An unrolled axis gives one for each of its elements.
    Stores(Vec<Store>),
}

#[derive(Clone, Copy)]
pub struct Store {
    /// The load that would read the value back.
    pub place: ExprId,
    pub value: ExprId,
}

impl Work {
    pub fn stores(&self) -> &[Store] {
        if let Work::Stores(stores) = self { stores } else { &[] }
    }
}

/// What a region runs, in order.
#[derive(Clone, Default)]
pub struct RegionCode {
    /// Reads of variables.
    pub opening: Vec<Stmt>,
    /// The region's tasks, once `fuse` has grouped them. They are sorted by level.
    pub phases: Vec<Phase>,
    /// Assignments to variables, and the report of a fault.
    pub closing: Vec<Stmt>,
}

/// Tasks that share one sweep.
#[derive(Clone)]
pub struct Phase {
    /// A phase needs no sweep of its own level to have ended. The totals of a level are combined together, after it.
    pub level: usize,
    /// The outermost space, or `None` for single elements.
    pub space: Option<SpaceId>,
    pub kind: PhaseKind,
    pub guard: Option<ExprId>,
    pub tasks: Vec<TaskId>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PhaseKind {
    /// Loads of single elements, which come first in their level.
    Reads,
    Flat,
    /// Some task has a sweep within the outermost one.
    Rows,
    /// The sweep is that of this collective.
    Collective(ExprId),
}
