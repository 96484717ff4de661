//! A traced function: a graph of pure values, and the control flow that stores them.
//!
//! Assignments in straight-line code only rename values. Memory changes where paths join and when the function
//! ends: there a region *commits* its variables to their storages, all at once.

use crate::graph::{Graph, Id};
use crate::types::{Generic, Ty};
use std::collections::BTreeMap;

#[derive(Clone)]
pub struct Program {
    pub name: String,
    pub graph: Graph,
    pub generics: Vec<Generic>,
    /// The names of the array parameters. Their storages come first.
    pub params: Vec<String>,
    pub storages: Vec<Storage>,
    pub regions: Vec<Region>,
    pub body: Vec<Step>,
    pub checks: Vec<Check>,
    /// Extents that the checks prove equal.
    pub equal: Vec<(Id, Id)>,
}

#[derive(Clone)]
pub struct Storage {
    pub ty: Ty,
    pub shape: Vec<Id>,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Role {
    /// An array parameter, or after those a returned array.
    Operand(usize),
    /// A returned host value.
    Result(usize),
    /// Where a fault is reported.
    Status,
    /// A variable that control flow assigns. If it is a `&mut` parameter, `param` is that one's storage.
    Variable { param: Option<usize> },
}

/// A stretch of straight-line code.
#[derive(Clone, Default)]
pub struct Region {
    /// The last region that always runs before this one and whose values it can see.
    pub parent: Option<usize>,
    /// It begins a side of an `if`.
    pub conditional: bool,
    /// How many loops it is in.
    pub loops: usize,
    /// For each storage, the `State` node that it holds here.
    pub states: BTreeMap<usize, Id>,
    pub commits: Vec<Commit>,
}

#[derive(Clone, Copy)]
pub struct Commit {
    pub storage: usize,
    pub value: Id,
    /// The region whose `State` this becomes, or `None` at the end of the function.
    pub join: Option<usize>,
}

#[derive(Clone)]
pub enum Step {
    Region(usize),
    If { condition: Id, sides: [Vec<Step>; 2] },
    Loop { label: usize, body: Vec<Step> },
    Jump(Jump),
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Jump {
    pub label: usize,
    /// `break`, not `continue`.
    pub leaves: bool,
}

/// A condition that the host refuses a call for.
#[derive(Clone)]
pub struct Check {
    pub fails: Id,
    pub problem: Problem,
    /// Each `{}` stands for one of `values`.
    pub message: String,
    pub values: Vec<Id>,
}

/// Named as in the runtime. Those that data can cause have the code that a kernel reports.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Problem {
    OutOfBounds = 1,
    DivisionByZero = 2,
    Empty = 3,
    BadOffsets = 4,
    ShapeMismatch,
    InvalidArgument,
}

impl Step {
    /// Calls `visit` on the condition of every `if` in `steps`.
    pub fn conditions(steps: &mut [Step], visit: &mut impl FnMut(&mut Id)) {
        for step in steps {
            match step {
                Step::If { condition, sides } => {
                    visit(condition);
                    sides.iter_mut().for_each(|side| Step::conditions(side, visit));
                }
                Step::Loop { body, .. } => Step::conditions(body, visit),
                Step::Region(_) | Step::Jump(_) => {}
            }
        }
    }
}
