//! Joins the sweeps of a loop's body that go over the same rows, so that only each row's team waits between them.
//!
//! ```text
//! sweep h, t { s[h, t] = Sum of q[h, k] * keys[h, t, k] }   sweep h { sweep k { y[h, k] = Sum of s[h, t] * v[h, t, k] } }
//! ```
//! becomes
//! ```text
//! sweep h { sweep t { s[h, t] = … }   team barrier   sweep k { y[h, k] = … } }
//! ```
//! It does so only where an extent moves, as such sweeps are often too short to be worth a barrier. One of them must go
//! by rows already, with as much work in a row as any other would have, so that no row's team gets much more to do.

use super::{Interchange, Reads, Run};
use crate::array_ir::{Jump, LoopId};
use crate::contract::DomainKind;
use crate::dag::find_or_push;
use crate::loop_ir::{Domain, DomainId, ExprId, IndexSet, LoopIndex, Op, Plan, SpaceId, Stmt, Sweep, has_loop, walk};
use crate::schedule::barriers::needs_barrier;
use std::collections::{BTreeSet, HashMap};
use std::mem::take;

pub fn join_rows(plan: &mut Plan) {
    let (mut next_label, body) = (plan.unused_label(), take(&mut plan.body));
    plan.body = joined(plan, body, false, &mut next_label);
}

fn joined(plan: &mut Plan, mut body: Vec<Stmt>, is_in_loop: bool, next_label: &mut LoopId) -> Vec<Stmt> {
    let mut start = 0;
    while start < body.len() {
        if body[start].as_sweep().is_none() {
            let is_in_loop = is_in_loop || matches!(body[start], Stmt::Loop { .. });
            body[start].bodies_mut().iter_mut().for_each(|it| *it = joined(plan, take(it), is_in_loop, next_label));
        } else if let Some(end) = (start + 2..=body.len())
            .take_while(|&end| is_in_loop && share_rows(plan, &body[start..end]))
            .filter(|&end| gains(plan, &body[start..end]))
            .last()
        {
            let (sweeps, mut scalar): (Vec<_>, Vec<_>) = body.drain(start..end).partition(|it| it.as_sweep().is_some());
            scalar.push(join(plan, &sweeps, *next_label));
            *next_label += 1;
            let count = scalar.len();
            body.splice(start..start, scalar);
            start += count - 1;
        }
        start += 1;
    }
    body
}

fn extents<'p>(plan: &'p Plan, sweep: &Sweep) -> &'p [ExprId] {
    &plan.graph.spaces[plan.domains[sweep.domain].space]
}

fn sweeps(stmts: &[Stmt]) -> impl Iterator<Item = &Sweep> {
    walk(stmts).filter_map(|(stmt, _)| stmt.as_sweep())
}

/// Whether `stmts` are sweeps whose rows never meet, with only arithmetic between them.
fn share_rows(plan: &Plan, stmts: &[Stmt]) -> bool {
    let (graph, rows) = (&plan.graph, extents(plan, stmts[0].as_sweep().expect("it begins with one"))[0]);
    let fits = |stmt: &Stmt| {
        let Some(sweep) = stmt.as_sweep() else { return stmt.as_let().is_some() && stmt.touch(graph).is_none() };
        // An inner sweep will be one deeper, and must still be needed for each element round it.
        let can_deepen = |inner: &Sweep| {
            let is_whole = |&fold: &ExprId| graph.indices(fold).outside(1) != IndexSet::only(0, 0);
            !inner.folds.is_empty() && inner.folds.iter().all(is_whole) && sweeps(&inner.body).next().is_none()
        };
        matches!(plan.kind(sweep.domain), DomainKind::Flat | DomainKind::Rows)
            && extents(plan, sweep)[0] == rows
            && sweep.folds.is_empty()
            && !has_loop(&sweep.body)
            && (extents(plan, sweep).len() == 1 || sweeps(&sweep.body).all(can_deepen))
    };
    let mut folds = BTreeSet::new();
    graph.on_host(rows)
        && stmts.iter().all(fits)
        && sweeps(stmts).flat_map(|sweep| &sweep.folds).all(|fold| folds.insert(fold))
        && graph.touches(stmts).all(|touch| graph.buffer_of(touch.subscript).oversize.is_none())
        && graph.are_rows_apart(stmts, 0)
}

fn gains(plan: &Plan, stmts: &[Stmt]) -> bool {
    let all_extents =
        |stmt: &Stmt| BTreeSet::from_iter(sweeps(std::slice::from_ref(stmt)).flat_map(|it| extents(plan, it)));
    let by_rows = stmts.iter().filter(|it| it.as_sweep().is_some_and(|sweep| extents(plan, sweep).len() == 1));
    let covers_all = |widest: BTreeSet<_>| stmts.iter().all(|stmt| all_extents(stmt).is_subset(&widest));
    sweeps(stmts).any(|sweep| plan.moves(sweep.domain))
        && by_rows.map(all_extents).any(covers_all)
        && stmts[stmts.len() - 1].as_sweep().is_some()
        && needs_barrier(plan, stmts)
}

/// The one sweep that does what `sweeps` do. The back ends expect a row to read what it has stored only in a loop, so
/// its body is one that takes a single turn.
fn join(plan: &mut Plan, sweeps: &[Stmt], label: LoopId) -> Stmt {
    let by_rows: Vec<_> = sweeps.iter().filter_map(Stmt::as_sweep).map(|sweep| by_rows(plan, sweep)).collect();
    let space = plan.domains[by_rows[0].as_sweep().expect("it is one").domain].space;
    let run = Run { space, kind: DomainKind::Rows, places: Vec::new() };
    let mut joined = Interchange { plan, reads: Reads::default() }.merge(&run, &by_rows, true);
    let body = &mut joined.bodies_mut()[0];
    body.push(Stmt::Jump(Jump::Break(label)));
    *body = vec![Stmt::Loop { label, body: take(body) }];
    joined
}

/// `sweep`, as one over its first axis with one over the others within it.
fn by_rows(plan: &mut Plan, sweep: &Sweep) -> Stmt {
    let all = extents(plan, sweep).to_vec();
    if all.len() == 1 {
        return Stmt::Sweep(sweep.clone());
    }
    let [rows, rest] = [&all[..1], &all[1..]].map(|extents| find_or_push(&mut plan.graph.spaces, extents.to_vec()));
    let outer = plan.domains.push(Domain::new(rows, None, DomainKind::Rows));
    let inner = plan.domains.push(Domain::new(rest, Some(outer), DomainKind::Inner));
    let mut deepener = Deepener { plan, rows, rest, inner, known: HashMap::new(), of_row: Vec::new() };
    let body = deepener.body(&sweep.body);
    let mut of_row = deepener.of_row;
    of_row.push(Stmt::Sweep(Sweep { domain: inner, folds: Vec::new(), lengths: sweep.lengths.clone(), body }));
    Stmt::Sweep(Sweep { domain: outer, folds: Vec::new(), lengths: Vec::new(), body: of_row })
}

/// Moves all of a sweep's indices but the first one level deeper.
struct Deepener<'a> {
    plan: &'a mut Plan,
    /// The spaces of the first axis and of the others, and the domain of those.
    rows: SpaceId,
    rest: SpaceId,
    inner: DomainId,
    known: HashMap<ExprId, ExprId>,
    /// The statements that vary only with the first index.
    of_row: Vec<Stmt>,
}

impl Deepener<'_> {
    fn body(&mut self, body: &[Stmt]) -> Vec<Stmt> {
        let mut out = Vec::new();
        for stmt in body {
            match *stmt {
                Stmt::Let(id) => {
                    let id = self.expr(id);
                    if self.plan.graph.depth(id) > 1 { &mut out } else { &mut self.of_row }.push(Stmt::Let(id));
                }
                Stmt::Store { place, value } => {
                    out.push(Stmt::Store { place: self.expr(place), value: self.expr(value) })
                }
                Stmt::Feed { fold, value, position } => {
                    let position = position.map(|position| self.expr(position));
                    out.push(Stmt::Feed { fold: self.expr(fold), value: self.expr(value), position });
                }
                Stmt::Sweep(ref sweep) => {
                    let own = Domain::new(self.plan.domains[sweep.domain].space, Some(self.inner), DomainKind::Serial);
                    let (domain, body) = (self.plan.domains.push(own), self.body(&sweep.body));
                    let folds = sweep.folds.iter().map(|&fold| self.expr(fold)).collect();
                    out.push(Stmt::Sweep(Sweep { domain, folds, lengths: sweep.lengths.clone(), body }));
                }
                // One thread now does what a team did.
                Stmt::TeamBarrier => {}
                Stmt::Read { .. }
                | Stmt::Declare { .. }
                | Stmt::Assign { .. }
                | Stmt::If { .. }
                | Stmt::Loop { .. }
                | Stmt::Jump(_)
                | Stmt::Combine(_)
                | Stmt::Check(_)
                | Stmt::Agree(_)
                | Stmt::Barrier
                | Stmt::Solo(_)
                | Stmt::Report(_)
                | Stmt::Log(..) => unreachable!("no sweep without a loop has it yet"),
            }
        }
        out
    }

    fn index(&self, index: LoopIndex) -> LoopIndex {
        match (index.depth, index.axis) {
            (0, 0) => LoopIndex { space: self.rows, ..index },
            (0, axis) => LoopIndex { depth: 1, space: self.rest, axis: axis - 1 },
            (depth, _) => LoopIndex { depth: depth + 1, ..index },
        }
    }

    fn expr(&mut self, id: ExprId) -> ExprId {
        if let Some(&known) = self.known.get(&id).or((self.plan.graph.depth(id) == 0).then_some(&id)) {
            return known;
        }
        let mut expr = self.plan.graph[id].clone();
        expr.op.visit_operands(|operand| *operand = self.expr(*operand));
        if let Op::Load(load) = &mut expr.op {
            let mut subscript = self.plan.graph.subscripts[load.subscript].clone();
            subscript
                .indices
                .iter_mut()
                .flat_map(|index| &mut index.terms)
                .for_each(|it| it.index = self.index(it.index));
            load.subscript = find_or_push(&mut self.plan.graph.subscripts, subscript);
        } else if let Op::Fold(fold) = &mut expr.op {
            fold.depth += 1;
        }
        let new = self.plan.graph.replace(id, expr);
        *self.known.entry(id).or_insert(new)
    }
}
