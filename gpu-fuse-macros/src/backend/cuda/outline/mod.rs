//! The GPU's choices: which statements share a loop over the batch, which loads come from a copy on chip, and which
//! way each sweep goes.

mod rows;
mod sweeps;

use crate::array_ir::{Jump, LoopId};
use crate::backend::collective::{Call, only_lends};
use crate::backend::lanes::{Group, Nesting, group};
use crate::contract::DomainKind;
use crate::loop_ir::{AccessId, DomainId, ExprId, Plan, Stmt, Sweep, walk};
use crate::ops::{Elementwise, Form, Literal, Prim};
use crate::types::Ty;
use std::collections::BTreeSet;

pub enum Item<'a> {
    /// A statement that has no body and leaves nothing to choose.
    Simple(&'a Stmt),
    /// A value that is the same for the whole batch, or within an `Each` the value of one lane.
    Let {
        id: ExprId,
        reuse: Option<Reuse>,
    },
    /// A loop over the lanes. Its `outputs` are arrays that outlive it, and its `locals` are scalars.
    Each {
        outputs: BTreeSet<ExprId>,
        locals: BTreeSet<ExprId>,
        body: Vec<Item<'a>>,
    },
    /// A division of the whole batch by one value, whose reciprocal the lanes can share.
    Divide(ExprId),
    /// Random numbers for the whole batch, in which neighbours share their work.
    Draw(ExprId),
    LoadBatch {
        id: ExprId,
        copy: Option<Held>,
    },
    StoreBatch {
        place: ExprId,
        value: ExprId,
        copy: Option<Held>,
    },
    /// If it `finishes` the kernel, only the last block to arrive goes on.
    Combine {
        folds: &'a [ExprId],
        finishes: bool,
    },
    /// In a loop, it must be a combine once in many turns.
    Check {
        folds: &'a [ExprId],
        is_in_loop: bool,
    },
    Solo(Vec<Item<'a>>),
    If {
        condition: ExprId,
        sides: [Vec<Item<'a>>; 2],
    },
    /// It has a label if a jump comes to it from a loop within it.
    Loop {
        label: Option<Label>,
        body: Vec<Item<'a>>,
    },
    /// It has a label unless its loop is the innermost.
    Jump {
        jump: Jump,
        label: Option<Label>,
    },
    /// `filled` are the accesses whose copies on chip are complete after it.
    Flat {
        sweep: &'a Sweep,
        is_backwards: bool,
        filled: BTreeSet<AccessId>,
        body: Vec<Item<'a>>,
    },
    /// `tables` are the accesses that every row shares, each with its domain. Only a team's leader needs the values
    /// `for_leader`.
    Rows {
        sweep: &'a Sweep,
        for_leader: BTreeSet<ExprId>,
        tables: Vec<(AccessId, DomainId)>,
        body: Vec<Item<'a>>,
    },
    RowPass(RowPass<'a>),
    /// A sweep over a collective's results. Offsets that `are_fixed` are shared out among the blocks only once, however
    /// often a loop comes here.
    Collective {
        call: Call<'a>,
        are_fixed: bool,
        values: Vec<Item<'a>>,
        results: Vec<Item<'a>>,
    },
    /// Within a scan of a vector, the place where the results arrive.
    Results(ExprId),
    Serial {
        sweep: &'a Sweep,
        body: Vec<Item<'a>>,
    },
}

/// One sweep over the elements of a row.
pub struct RowPass<'a> {
    pub sweep: &'a Sweep,
    /// No earlier pass over this row has its domain.
    pub is_first: bool,
    pub is_backwards: bool,
    /// The loads that start before the pass does, and the copy that each fills.
    pub fetches: Vec<(ExprId, Held)>,
    /// Its one fold is a sum of exponentials that a long row has taken already, along with this maximum.
    pub taken_with: Option<ExprId>,
    pub body: Vec<Item<'a>>,
}

/// A copy on chip of elements in memory.
#[derive(Clone, Copy)]
pub enum Held {
    /// The one that all the sweeps of this access share.
    Access(AccessId),
    /// One that lasts for a single pass over a row. Each has a number of its own.
    Fetched(usize),
}

/// What a short row does with a value that several of its passes need. A long row computes it each time.
#[derive(Clone, Copy)]
pub enum Reuse {
    First,
    Again,
}

/// The number of a C++ label. The plan's labels will not do, as it may have several copies of one loop.
#[derive(Clone, Copy)]
pub struct Label(pub usize);

pub fn outline(plan: &Plan) -> Vec<Item<'_>> {
    Outliner::default().body(&Nesting::outermost(plan), &plan.body)
}

#[derive(Default)]
struct Outliner {
    /// The loops round the statement, outermost first.
    loops: Vec<(LoopId, Option<Label>)>,
    row: rows::Row,
    /// How many of each have been outlined.
    combines: usize,
    labels: usize,
    fetches: usize,
}

impl Outliner {
    fn body<'a>(&mut self, at: &Nesting<'a>, body: &'a [Stmt]) -> Vec<Item<'a>> {
        // A result that comes by itself is a parameter.
        let gives_one = |stmt: &Stmt| {
            at.lanes.is_none() && stmt.as_sweep().is_some_and(|it| at.plan.kind(it.domain) == DomainKind::Values)
        };
        let body = body.iter().filter(|stmt| !only_lends(at, stmt) && !gives_one(stmt));
        if at.lanes.is_none() {
            return body.map(|stmt| self.stmt(at, stmt)).collect();
        }
        let item = |group| match group {
            Group::Whole(&Stmt::Let(id)) if divides_batch(at, id) => Item::Divide(id),
            Group::Whole(&Stmt::Let(id)) if draws_batch(at, id) => Item::Draw(id),
            Group::Whole(&Stmt::Let(id)) if at.varies(id) => Item::LoadBatch { id, copy: self.row.source(at, id) },
            Group::Whole(&Stmt::Store { place, value }) => {
                // Nothing reads a row's copy after the pass that stores.
                let (id, access) = at.access(place);
                let is_held = access.on_chip.is_some() && at.path.len() == 1;
                Item::StoreBatch { place, value, copy: is_held.then_some(Held::Access(id)) }
            }
            Group::Whole(stmt) => self.stmt(at, stmt),
            Group::Loop(each) => Item::Each {
                body: each.stmts.iter().map(|stmt| self.stmt(at, stmt)).collect(),
                locals: &each.defined - &each.outputs,
                outputs: each.outputs,
            },
        };
        group(at.graph, body, |stmt| is_per_lane(at, stmt)).into_iter().map(item).collect()
    }

    fn stmt<'a>(&mut self, at: &Nesting<'a>, stmt: &'a Stmt) -> Item<'a> {
        match stmt {
            &Stmt::Let(id) => Item::Let { id, reuse: is_reused(at, id).then(|| self.row.reuse(id)) },
            Stmt::Sweep(sweep) => self.sweep(at, sweep),
            Stmt::Combine(folds) => {
                self.combines += 1;
                let finishes = at.plan.finishing_combine().is_some_and(|last| std::ptr::eq(last, &folds[..]));
                Item::Combine { folds, finishes }
            }
            Stmt::Check(folds) => Item::Check { folds, is_in_loop: !self.loops.is_empty() },
            Stmt::Solo(body) => Item::Solo(self.body(at, body)),
            Stmt::If { condition, sides } => {
                // What a side declares or computes for its row is not there after it.
                let side = |side: &'a Vec<Stmt>| {
                    let (before, items) = (self.row.clone(), self.body(at, side));
                    self.row = before;
                    items
                };
                Item::If { condition: *condition, sides: sides.each_ref().map(side) }
            }
            Stmt::Loop { label, body } => self.repeat(at, *label, body),
            &Stmt::Jump(jump) => {
                let (_, outer) = self.loops.split_last().expect("a jump is in its loop");
                let label = outer.iter().rfind(|(id, _)| *id == jump.label()).and_then(|(_, label)| *label);
                Item::Jump { jump, label }
            }
            Stmt::Read { .. } | Stmt::Declare { .. } | Stmt::Assign { .. } | Stmt::Store { .. } => Item::Simple(stmt),
            Stmt::Feed { .. }
            | Stmt::Agree(_)
            | Stmt::Barrier
            | Stmt::TeamBarrier
            | Stmt::Report(_)
            | Stmt::Log(..) => Item::Simple(stmt),
        }
    }

    fn repeat<'a>(&mut self, at: &Nesting<'a>, id: LoopId, body: &'a [Stmt]) -> Item<'a> {
        let inner_loops = walk(body).filter(|(stmt, _)| matches!(stmt, Stmt::Loop { .. }));
        let mut within_those = inner_loops.flat_map(|(stmt, _)| stmt.walk());
        let label = within_those.any(|(stmt, _)| matches!(stmt, Stmt::Jump(jump) if jump.label() == id)).then(|| {
            self.labels += 1;
            Label(self.labels)
        });
        self.loops.push((id, label));
        let (before, body) = (self.row.clone(), self.body(at, body));
        self.row = before;
        self.loops.pop();
        Item::Loop { label, body }
    }
}

/// Whether a statement within a batch runs for one lane after another.
fn is_per_lane(at: &Nesting, stmt: &Stmt) -> bool {
    let Some(id) = stmt.as_let() else { return at.touches_lane_variable(stmt) };
    let is_memory = at.graph[id].op.as_load().is_some_and(|load| at.graph.is_memory(load.subscript));
    let is_batch_load = is_memory && !at.graph.operands(id).iter().any(|&operand| at.varies(operand));
    at.varies(id) && !is_batch_load && !divides_batch(at, id) && !draws_batch(at, id)
}

fn is_reused(at: &Nesting, id: ExprId) -> bool {
    at.path.last().is_some_and(|&domain| at.plan.domains[domain].reused.contains(&id))
}

/// Whether `id` is a draw whose lanes differ only in their positions.
fn draws_batch(at: &Nesting, id: ExprId) -> bool {
    let is_draw = at.graph[id].op.as_prim().is_some_and(|prim| prim.row().form == Form::Draw);
    let varies = || at.graph.operands(id).iter().map(|&operand| at.varies(operand));
    is_draw && varies().eq([true, false, false]) && !is_reused(at, id)
}

/// Whether `id` may be a float division of all the lanes by one value.
fn divides_batch(at: &Nesting, id: ExprId) -> bool {
    let expr = &at.graph[id];
    let Some(&[dividend, divisor]) = expr.op.as_map(Elementwise::Apply(Prim::Div)) else { return false };
    // NVRTC turns a division by a power of two into a product.
    let is_power_of_two = matches!(at.graph.as_literal(divisor),
        Some(literal @ Literal::Float(_)) if literal.floats().1.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1);
    let may_be_float = expr.ty.is_float() || matches!(expr.ty, Ty::Generic(_));
    may_be_float && at.varies(dividend) && !at.varies(divisor) && !is_power_of_two && !is_reused(at, id)
}
