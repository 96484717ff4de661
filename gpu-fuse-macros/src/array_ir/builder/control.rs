//! Branches and loops.
//!
//! A variable that one of them assigns gets a storage. Each path commits the variable's value to it before a join, and
//! the code after the join reads it back. The builder does that for the status of faults by itself.
//!
//! ```text
//! let total = ir.variable(zero, None);
//! let open = ir.begin_loop(&[(total, zero)]);
//! let before = ir.resume(open.head, &[total])[0];
//! ...
//! ir.jump(&open, Jump::Continue(open.label), &[(total, after)]);
//! let exit = ir.end_loop(open);
//! let last = ir.resume(exit, &[total])[0];
//! ```

use super::Builder;
use crate::array_ir::{Commit, Graph, Jump, LoopId, NodeId, Op, Region, RegionId, Step, StorageId, StorageKind};
use crate::contract::Problem;
use crate::ops::{Literal, Prim};
use crate::types::Ty;
use std::mem::{replace, take};

/// Where new nodes and steps go.
pub(super) struct Cursor {
    pub region: RegionId,
    /// The steps so far of the innermost open body: the function's, a loop's or a side's.
    pub steps: Vec<Step<NodeId>>,
    /// The steps so far of the bodies round it.
    outer: Vec<Vec<Step<NodeId>>>,
    loop_depth: usize,
    next_loop: LoopId,
    /// No jump has ended the current path.
    pub is_reachable: bool,
}

impl Cursor {
    pub fn at_entry() -> Cursor {
        let (region, next_loop) = (RegionId::ENTRY, 0.into());
        Cursor {
            region,
            steps: vec![Step::Region(region)],
            outer: Vec::new(),
            loop_depth: 0,
            next_loop,
            is_reachable: true,
        }
    }

    fn open_body(&mut self) {
        self.outer.push(take(&mut self.steps));
    }

    fn close_body(&mut self) -> Vec<Step<NodeId>> {
        replace(&mut self.steps, self.outer.pop().expect("a body is open"))
    }
}

/// What to go back to after a side of a branch.
pub struct OpenSide {
    region: RegionId,
    status: NodeId,
}

#[derive(Clone, Copy)]
pub struct OpenLoop {
    pub label: LoopId,
    /// The regions that `continue` and `break` lead to.
    pub head: RegionId,
    pub exit: RegionId,
}

/// What a `for` counts: `first + t * step` for `t` from 0 to `last`, in wrapping `usize` arithmetic, and then as `ty`.
/// Unless `any`, it counts nothing.
#[derive(Clone, Copy)]
pub struct Progression {
    first: NodeId,
    step: NodeId,
    last: NodeId,
    any: NodeId,
    ty: Ty,
    /// The written start and end, and whether the end is inclusive.
    range: Option<(NodeId, NodeId, bool)>,
}

impl Builder {
    pub fn is_reachable(&self) -> bool {
        self.cursor.is_reachable
    }

    /// Whether the current code is in no loop, branch or choice.
    pub fn always_runs_once(&self) -> bool {
        self.cursor.outer.is_empty() && !self.is_in_choice()
    }

    /// A storage for a variable with the type and shape of `like`. `param` is the `&mut` parameter that it is, if any.
    pub fn variable(&mut self, like: NodeId, param: Option<StorageId>) -> StorageId {
        self.storage(self.ty(like), self.shape(like), StorageKind::Variable { shares: param })
    }

    /// A storage for a variable that is no parameter.
    pub fn new_variable(&mut self, ty: Ty, shape: Vec<NodeId>) -> StorageId {
        self.storage(ty, shape, StorageKind::Variable { shares: None })
    }

    /// Notes what the user calls `id`, unless it has a name already, or is only another variable's value.
    pub fn name(&mut self, id: NodeId, name: &str) {
        if self.rank(id) > 0 && !matches!(self.graph()[id].op, Op::State(_)) {
            self.program.names.entry(id).or_insert_with(|| name.into());
        }
    }

    /// Whether every extent of `id` is known where the paths that lead to `join` part.
    pub fn is_shaped_before(&self, id: NodeId, join: RegionId) -> bool {
        let is_known = |&extent: &NodeId| self.program.dominators(join).any(|it| it == self.graph()[extent].region);
        self.graph()[id].shape.iter().all(|extent| self.on_host(*extent) || is_known(extent))
    }

    pub fn storage_shape(&self, storage: StorageId) -> &[NodeId] {
        &self.program.storages[storage].shape
    }

    /// A region that follows the current one.
    fn new_region(&mut self, is_conditional: bool, loop_depth: usize) -> RegionId {
        let (parent, regions) = (self.cursor.region, &mut self.program.regions);
        let states = regions[parent].states.clone();
        regions.push(Region { parent: Some(parent), is_conditional, loop_depth, states, ..Region::default() })
    }

    /// A region where paths that start from the current one will meet.
    pub fn new_join(&mut self) -> RegionId {
        if self.faults.is_carried && self.program.status.is_none() {
            self.program.status = Some(self.variable(self.faults.status, None));
        }
        self.new_region(false, self.cursor.loop_depth)
    }

    /// Passes values, which have their storages' shapes, on to `join`.
    pub fn commit(&mut self, join: RegionId, values: &[(StorageId, NodeId)]) {
        let status = self.program.status.map(|storage| (storage, self.faults.status));
        let commit = |(storage, value)| Commit { storage, value, join: Some(join) };
        self.program.regions[self.cursor.region].commits.extend(values.iter().copied().chain(status).map(commit));
    }

    /// Goes on in `join`, and returns the values that were committed to `storages` on the way there.
    pub fn resume(&mut self, join: RegionId, storages: &[StorageId]) -> Vec<NodeId> {
        self.enter(join);
        let values = storages.iter().map(|&storage| self.state(storage)).collect();
        if let Some(storage) = self.program.status {
            self.faults.status = self.state(storage);
        }
        values
    }

    /// Notes that no path leads to the current region, as after an `if` whose sides both jump.
    pub fn mark_unreachable(&mut self) {
        self.cursor.is_reachable = false;
    }

    /// Begins a side of a branch. It must end with a commit or a jump.
    pub fn begin_side(&mut self) -> OpenSide {
        let open = OpenSide { region: self.cursor.region, status: self.faults.status };
        self.cursor.open_body();
        let side = self.new_region(true, self.cursor.loop_depth);
        self.enter(side);
        open
    }

    pub fn end_side(&mut self, open: OpenSide) -> Vec<Step<NodeId>> {
        (self.cursor.region, self.faults.status) = (open.region, open.status);
        self.cursor.close_body()
    }

    /// Adds an `if`. The caller then resumes where its sides join.
    pub fn branch(&mut self, condition: NodeId, sides: [Vec<Step<NodeId>>; 2]) {
        self.cursor.steps.push(Step::If { condition, sides });
    }

    /// Adds an `if` whose only side ends in a jump. No paths join after it, so nothing is committed, and the code
    /// before and after a test for convergence can share sweeps and barriers.
    pub fn exit_if(&mut self, condition: NodeId, side: Vec<Step<NodeId>>) {
        self.branch(condition, [side, Vec::new()]);
        let next = self.new_region(false, self.cursor.loop_depth);
        self.enter(next);
    }

    /// Begins a loop whose variables start with `values`. The caller then resumes at its head.
    pub fn begin_loop(&mut self, values: &[(StorageId, NodeId)]) -> OpenLoop {
        self.cursor.loop_depth += 1;
        let (label, head) = (self.cursor.next_loop, self.new_join());
        let exit = self.new_region(false, self.cursor.loop_depth - 1);
        self.cursor.next_loop += 1;
        self.commit(head, values);
        self.cursor.open_body();
        OpenLoop { label, head, exit }
    }

    /// Ends a loop, all of whose paths have jumped. The caller then resumes at the exit, which this returns.
    pub fn end_loop(&mut self, open: OpenLoop) -> RegionId {
        let body = self.cursor.close_body();
        self.cursor.steps.push(Step::Loop { label: open.label, body });
        self.cursor.loop_depth -= 1;
        open.exit
    }

    pub fn jump(&mut self, target: &OpenLoop, jump: Jump, values: &[(StorageId, NodeId)]) {
        let join = match jump {
            Jump::Break(_) => target.exit,
            Jump::Continue(_) => target.head,
        };
        self.commit(join, values);
        self.cursor.steps.push(Step::Jump(jump));
        self.cursor.is_reachable = false;
    }

    /// Whether nothing has faulted yet, if anything can. Every loop must test this first: after a fault its values
    /// are meaningless, and a condition on them might never hold.
    pub fn is_sound(&mut self) -> Option<NodeId> {
        self.faults.is_carried.then(|| {
            let none = self.integer(0, Ty::Fault);
            self.unchecked(Prim::Eq, &[self.faults.status, none])
        })
    }

    /// `start..`, `start..end` or `start..=end`, of integer scalars of one type.
    pub fn range(&mut self, start: NodeId, end: Option<NodeId>, is_inclusive: bool) -> Progression {
        let (first, step, ty) = (self.cast(start, Ty::Usize), Graph::ONE, self.ty(start));
        let Some(end) = end else {
            let last = self.literal(Literal::Int(u64::MAX.into()), Ty::Usize);
            return Progression { first, step, last, any: Graph::TRUE, ty, range: None };
        };
        let range = Some((start, end, is_inclusive));
        let any = self.unchecked(if is_inclusive { Prim::Le } else { Prim::Lt }, &[start, end]);
        let end = self.cast(end, Ty::Usize);
        let distance = self.unchecked(Prim::Sub, &[end, first]);
        let last = self.unchecked(Prim::Sub, &[distance, if is_inclusive { Graph::ZERO } else { Graph::ONE }]);
        Progression { first, step, last, any, ty, range }
    }

    pub fn reversed(&mut self, forwards: Progression) -> Progression {
        let distance = self.unchecked(Prim::Mul, &[forwards.last, forwards.step]);
        let first = self.unchecked(Prim::Add, &[forwards.first, distance]);
        Progression { first, step: self.unchecked(Prim::Neg, &[forwards.step]), ..forwards }
    }

    pub fn stepped_by(&mut self, all: Progression, by: NodeId) -> Progression {
        let by = self.index(by);
        if self.graph().as_integer(by).is_none_or(|by| by == 0) {
            let fails = self.unchecked(Prim::Eq, &[by, Graph::ZERO]);
            self.fault_if(fails, Problem::DivisionByZero, "the step of `step_by` is zero".into(), &[]);
        }
        let step = self.unchecked(Prim::Mul, &[all.step, by]);
        Progression { step, last: self.unchecked(Prim::Div, &[all.last, by]), ..all }
    }

    /// Whether `progression` has more than `taken` values.
    pub fn has_more(&mut self, progression: &Progression, taken: NodeId) -> NodeId {
        // A range of 2^64 values is cut short by one, which no loop lives to see.
        let beyond = self.unchecked(Prim::Add, &[progression.last, Graph::ONE]);
        let beyond = self.unchecked(Prim::Max, &[beyond, progression.last]);
        let count = self.select(progression.any, beyond, Graph::ZERO);
        self.unchecked(Prim::Lt, &[taken, count])
    }

    /// The value that follows the first `taken`.
    pub fn nth(&mut self, progression: &Progression, taken: NodeId) -> NodeId {
        let offset = self.unchecked(Prim::Mul, &[taken, progression.step]);
        let value = self.unchecked(Prim::Add, &[progression.first, offset]);
        let value = self.cast(value, progression.ty);
        let Some((low, high, is_inclusive)) = progression.range else { return value };
        self.node(Op::Counter { value, low, high, is_inclusive }, progression.ty, Vec::new())
    }
}
