//! Graph to plan: decides what runs where, in which order, and with which barriers.
//!
//! `dot(a, b) * c + d` becomes
//! ```text
//! sweep i { r += a[i] * b[i] }   combine r   sweep i { out[i] = r * c[i] + d[i] }
//! ```

mod barriers;
mod commit;
mod describe;
mod doubling;
mod interchange;
mod layout;
mod lower;
mod memory;
mod nest;
mod passes;
mod rows;
mod schedule;
mod spill;

pub use describe::describe;
pub use layout::{Holding, Layout, Site, layout};
pub use lower::enrol;

use crate::graph::{Graph, Id, Op};
use crate::program::{Jump, Program};
use crate::types::Ty;

pub fn plan(program: &Program) -> Plan {
    let mut kept = spill::spills(program);
    // Only a schedule shows which reductions it would compute twice. Those are kept in memory, in the next one.
    let (lowered, schedules) = loop {
        let lowered = lower::lower(program, &kept);
        let schedules = schedule::schedule(&lowered, program.regions.len());
        let known = kept.len();
        kept.extend(schedule::repeated(&lowered, &schedules));
        if kept.len() == known {
            break (lowered, schedules);
        }
    };
    let mut plan = nest::nest(lowered, &schedules);
    barriers::place(&mut plan);
    interchange::interchange(&mut plan);
    plan
}

pub struct Plan {
    pub code: Code,
    pub classes: Vec<Class>,
    pub body: Vec<Stmt>,
    /// The first `Combine` orders no memory, so each block may as well compute its reductions alone.
    pub may_replicate: bool,
}

/// Scalar expressions over loop indices, and the tables that they refer to.
pub struct Code {
    pub graph: Graph,
    pub buffers: Vec<Buffer>,
    pub accesses: Vec<Access>,
    /// The extents of index spaces, outermost axis first.
    pub spaces: Vec<Vec<Id>>,
    /// For each node, the indices that it varies with.
    indices: Vec<Indices>,
}

#[derive(Clone)]
pub struct Buffer {
    pub name: String,
    pub ty: Ty,
    pub shape: Vec<Id>,
    pub memory: Memory,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    Operand(usize),
    Result(usize),
    /// Holds values unrounded. A doubled one has a first axis of two sides, which take turns.
    Scratch {
        doubled: bool,
    },
    /// None: an element's value is its offset.
    Positions,
}

/// One axis of a sweep. Sweeps over one space at one depth have the same indices, so they share expressions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Var {
    pub depth: usize,
    pub space: usize,
    pub axis: usize,
}

/// The index `offset + scale * by`, where the host knows `offset` and `scale`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim {
    pub by: By,
    pub scale: Id,
    pub offset: Id,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum By {
    Nothing,
    Var(Var),
    /// The load's next operand.
    Operand,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub buffer: usize,
    pub dims: Vec<Dim>,
}

/// Sweeps of one class give each element to the same thread.
#[derive(Clone, Copy, PartialEq)]
pub struct Class {
    pub space: usize,
    pub parent: Option<usize>,
    pub role: Role,
}

/// Named as in the runtime.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Elements, shared out over all threads.
    Flat,
    /// Rows, shared out over teams of threads.
    Rows,
    /// The elements of a row, shared out over its team.
    Inner,
    /// The results of a `segment_sum` or a `cumsum`.
    Segments,
    Prefix,
    /// The values that those sum.
    Values,
    /// A loop within one thread.
    Serial,
}

impl Role {
    /// Whether a GPU's thread takes several of the sweep's elements at once.
    pub fn is_batched(self) -> bool {
        matches!(self, Role::Flat | Role::Inner | Role::Prefix | Role::Values)
    }
}

#[derive(Clone)]
pub enum Stmt {
    /// Computes a node whose operands are at hand.
    Let(Id),
    /// Gives a node the value that a variable has now.
    Read {
        id: Id,
        variable: usize,
    },
    Declare {
        variable: usize,
        ty: Ty,
        start: Start,
    },
    Assign {
        variable: usize,
        value: Id,
    },
    /// `place` is the load that would read it back.
    Store {
        place: Id,
        value: Id,
    },
    /// Adds a value, and perhaps its position, to a reduction.
    Feed {
        fold: Id,
        args: Vec<Id>,
    },
    Sweep(Sweep),
    /// Brings the results of outermost reductions to every thread. It is a barrier too.
    Combine(Vec<Id>),
    Barrier,
    /// A barrier for one row's team.
    TeamBarrier,
    If {
        condition: Id,
        sides: [Vec<Stmt>; 2],
    },
    Loop {
        label: usize,
        body: Vec<Stmt>,
    },
    Jump(Jump),
    /// Reports a fault, unless the value is zero.
    Report(Id),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    Zero,
    CopyOf(usize),
    /// It has a value for each element of the sweep.
    Lanes,
}

#[derive(Clone)]
pub struct Sweep {
    pub class: usize,
    /// The reductions that it computes. Those of an inner sweep have their values when it ends.
    pub folds: Vec<Id>,
    pub body: Vec<Stmt>,
}

/// A set of loop indices: a byte for each depth, and in it a bit for each axis.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Indices(u64);

impl Indices {
    pub const MAX_DEPTH: usize = 7;
    /// An axis that no sweep has. It ties the result of an inner sweep to the sweeps round that one.
    const TIES: u64 = 0x8080_8080_8080_8080;

    fn of(var: Var) -> Indices {
        Indices(1 << (8 * var.depth + var.axis))
    }

    fn and(self, other: Indices) -> Indices {
        Indices(self.0 | other.0)
    }

    /// What is left outside a sweep at `depth`.
    fn outside(self, depth: usize) -> Indices {
        Indices((self.0 | Indices::TIES) & ((1 << (8 * depth)) - 1))
    }

    /// How many sweeps must be round a value that varies with these.
    pub fn depth(self) -> usize {
        (64 - self.0.leading_zeros() as usize).div_ceil(8)
    }

    pub fn has_depth(self, depth: usize) -> bool {
        self.0 >> (8 * depth) & 0xff != 0
    }

    fn count(self) -> usize {
        (self.0 & !Indices::TIES).count_ones() as usize
    }
}

impl Code {
    pub fn indices(&self, id: Id) -> Indices {
        self.indices.get(id.0).copied().unwrap_or_default()
    }

    /// Adds a scalar node. Loads of different regions stay apart, as memory may change in between.
    fn add(&mut self, op: Op, args: Vec<Id>, ty: Ty, region: usize) -> Id {
        let operands = args.iter().fold(Indices::default(), |all, &arg| all.and(self.indices(arg)));
        let indices = match op {
            Op::Load { access, .. } => self.accesses[access].vars().map(Indices::of).fold(operands, Indices::and),
            Op::Fold { depth, .. } => operands.outside(depth),
            Op::Segment { .. } | Op::Prefix { .. } => Indices(1),
            _ => operands,
        };
        let id = self.graph.intern(crate::graph::Node { op, args, ty, shape: Vec::new(), region });
        self.indices.resize(self.graph.ids().len(), Indices::default());
        self.indices[id.0] = indices;
        id
    }

    /// The same node under another name.
    fn copy(&mut self, id: Id) -> Id {
        let node = self.graph[id].clone();
        self.add(node.op, node.args, node.ty, usize::MAX - self.graph.ids().len())
    }

    /// The access that a node reads, if any.
    pub fn access_of(&self, id: Id) -> Option<usize> {
        match self.graph[id].op {
            Op::Load { access, .. } | Op::Segment { offsets: access, .. } => Some(access),
            _ => None,
        }
    }

    pub fn buffer_of(&self, access: usize) -> &Buffer {
        &self.buffers[self.accesses[access].buffer]
    }

    /// A load's computed indices, and its guard.
    pub fn operands_of(&self, load: Id) -> (&[Id], Option<Id>) {
        match (&self.graph[load].op, &self.graph[load].args[..]) {
            (Op::Load { guarded: true, .. }, [indices @ .., guard]) => (indices, Some(*guard)),
            (_, indices) => (indices, None),
        }
    }

    /// Whether two accesses may touch one element, while no doubled buffer changes sides.
    pub fn overlap(&self, a: usize, b: usize) -> bool {
        let is_doubled = self.buffer_of(a).memory == Memory::Scratch { doubled: true };
        let (a, b) = (&self.accesses[a], &self.accesses[b]);
        let opposite = || a.dims[0].by == By::Operand && b.dims[0].by == By::Operand && a.dims[0] != b.dims[0];
        a.buffer == b.buffer && !(is_doubled && opposite())
    }

    /// Whether any element that a store and another access both touch has the same loop indices in both.
    fn aligned(&self, store: usize, other: usize) -> bool {
        let is_free = |dim: &Dim| !matches!(dim.by, By::Var(_));
        let (store, other) = (&self.accesses[store], &self.accesses[other]);
        store.vars().next().is_some()
            && store.dims.iter().zip(&other.dims).all(|(a, b)| a == b || is_free(a) && is_free(b))
    }
}

impl Access {
    pub fn vars(&self) -> impl Iterator<Item = Var> {
        self.dims.iter().filter_map(|dim| if let By::Var(var) = dim.by { Some(var) } else { None })
    }
}

impl Plan {
    /// `class` and the classes round it, outermost first.
    pub fn path(&self, class: Option<usize>) -> Vec<usize> {
        let mut path: Vec<_> = std::iter::successors(class, |&class| self.classes[class].parent).collect();
        path.reverse();
        path
    }

    pub fn rank(&self, class: usize) -> usize {
        self.code.spaces[self.classes[class].space].len()
    }

    /// Whether only scalars follow `stmt`, an outermost one, so that one block can finish alone.
    pub fn finishes(&self, stmt: &Stmt) -> bool {
        let is_scalar = |stmt: &Stmt| stmt.bodies().is_empty() && !matches!(stmt, Stmt::Combine(_) | Stmt::Barrier);
        self.body.iter().rfind(|stmt| !is_scalar(stmt)).is_some_and(|last| std::ptr::eq(last, stmt))
    }

    pub fn is_in_loop(&self, stmt: &Stmt) -> bool {
        let mut found = false;
        Stmt::walk(&self.body, None, &mut |outer, _| {
            if let Stmt::Loop { body, .. } = outer {
                Stmt::walk(body, None, &mut |inner, _| found |= std::ptr::eq(inner, stmt));
            }
        });
        found
    }
}

impl Stmt {
    /// The bodies directly within it.
    pub fn bodies(&self) -> &[Vec<Stmt>] {
        match self {
            Stmt::Sweep(Sweep { body, .. }) | Stmt::Loop { body, .. } => std::slice::from_ref(body),
            Stmt::If { sides, .. } => sides,
            _ => &[],
        }
    }

    /// Calls `visit` on every statement in `body`, with the class of the sweep directly round it.
    pub fn walk<'a>(body: &'a [Stmt], class: Option<usize>, visit: &mut impl FnMut(&'a Stmt, Option<usize>)) {
        for stmt in body {
            visit(stmt, class);
            let inner = if let Stmt::Sweep(sweep) = stmt { Some(sweep.class) } else { class };
            stmt.bodies().iter().for_each(|body| Stmt::walk(body, inner, visit));
        }
    }

    /// The values that the statement itself reads.
    pub fn operands(&self, graph: &Graph) -> Vec<Id> {
        match self {
            Stmt::Let(id) => graph[*id].args.clone(),
            Stmt::Store { place, value } => graph[*place].args.iter().chain([value]).copied().collect(),
            Stmt::Feed { args, .. } => args.clone(),
            Stmt::Assign { value, .. } | Stmt::If { condition: value, .. } | Stmt::Report(value) => vec![*value],
            _ => Vec::new(),
        }
    }

    /// The node through which the statement itself touches memory, and whether it writes. For a sweep, that is only
    /// the offsets of its segments, and nothing in its body.
    pub fn touch(&self, code: &Code) -> Option<(Id, bool)> {
        match *self {
            Stmt::Let(id) => Some((id, false)),
            Stmt::Sweep(Sweep { ref folds, .. }) => Some((*folds.first()?, false)),
            Stmt::Store { place, .. } => Some((place, true)),
            _ => None,
        }
        .filter(|&(id, _)| code.access_of(id).is_some())
    }
}
