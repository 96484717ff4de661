//! The first form of a kernel's code: what must be stored and reduced, before that is put into loops.

use super::{ExprId, Graph, Interface, SpaceId, Stmt, TaskId};
use crate::array_ir::{NodeId, RegionId, Step};
use index_vec::IndexVec;
use std::collections::HashMap;

pub struct Tasks {
    pub graph: Graph,
    pub interface: Interface,
    /// Those of one region stand in an order that they could run in.
    pub tasks: IndexVec<TaskId, Task>,
    pub regions: IndexVec<RegionId, RegionCode>,
    pub body: Vec<Step<ExprId>>,
    /// For each fold within a task, the array that it is an element of, if that is small enough to be stored instead.
    pub origins: HashMap<ExprId, NodeId>,
}

/// Work whose result other tasks, or the caller, need from memory or from all threads.
pub struct Task {
    pub region: RegionId,
    /// The spaces that it sweeps, outermost first: none for one element, one for a flat sweep, and two for rows.
    pub nest: Vec<SpaceId>,
    pub work: Work,
}

#[derive(Clone, Copy)]
pub enum Work {
    /// A load of one element, which all threads then have.
    Read(ExprId),
    /// A fold at depth 0.
    Total(ExprId),
    /// A store to memory that holds nothing which is still needed.
    Fill { place: ExprId, value: ExprId },
    /// A store over values that the region may read. If several go to one buffer, later turns overwrite earlier ones.
    Overwrite { place: ExprId, value: ExprId, turn: usize },
}

impl Work {
    /// The place and the value, if it is a store.
    pub fn as_store(self) -> Option<(ExprId, ExprId)> {
        match self {
            Work::Fill { place, value } | Work::Overwrite { place, value, .. } => Some((place, value)),
            Work::Read(_) | Work::Total(_) => None,
        }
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
