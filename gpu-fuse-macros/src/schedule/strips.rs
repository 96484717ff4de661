//! Keeps an array that is larger than any of the call's a *strip* of rows at a time, where its rows never meet.
//!
//! ```text
//! sweep i, j { s[i, j] = dot(q[i], k[j]) }   sweep i { out[i] = dot(softmax(s[i]), v) }
//! ```
//! becomes
//! ```text
//! loop { sweep i, j { s[i, j] = dot(q[first + i], k[j]) }   sweep i { out[first + i] = .. }   first += rows }
//! ```
//! All strips have as many rows, so the last may repeat a few of the one before. That is why the sweeps must not update
//! anything in place, nor add to a total.

use crate::array_ir::{Jump, LoopId, RegionId};
use crate::contract::{Collective, DomainKind};
use crate::dag::find_or_push;
use crate::loop_ir::{
    BufferId, Domain, Expr, ExprId, Graph, LoopIndex, Op, Plan, SpaceId, Stmt, Sweep, Turns, has_loop,
};
use crate::ops::Prim;
use crate::types::Ty;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;

pub fn store_in_strips(plan: &mut Plan) {
    let (next_label, body) = (plan.unused_label(), take(&mut plan.body));
    let touches = oversize_touches(&plan.graph, &body);
    plan.body = if touches.is_empty() { body } else { Stripper { plan, touches, next_label }.body(body) };
}

/// How often `body` touches each oversize buffer.
fn oversize_touches(graph: &Graph, body: &[Stmt]) -> BTreeMap<BufferId, usize> {
    let mut counts = BTreeMap::new();
    let buffers = graph.touches(body).map(|touch| graph.buffer_id(touch.id));
    buffers.filter(|&it| graph.buffers[it].oversize.is_some()).for_each(|it| *counts.entry(it).or_default() += 1);
    counts
}

/// Whether one of two statements writes what the other touches.
fn conflict(graph: &Graph, a: &Stmt, b: &Stmt) -> bool {
    let touches = |stmt| graph.touches(std::slice::from_ref(stmt));
    touches(a).any(|a| touches(b).any(|b| (a.writes || b.writes) && graph.may_overlap(a.id, b.id, Turns::Same)))
}

struct Stripper<'a> {
    plan: &'a mut Plan,
    /// Those of the whole kernel.
    touches: BTreeMap<BufferId, usize>,
    next_label: LoopId,
}

impl Stripper<'_> {
    fn body(&mut self, body: Vec<Stmt>) -> Vec<Stmt> {
        let (mut out, mut rest) = (Vec::new(), &body[..]);
        while let Some(stmt) = rest.first() {
            // The shortest stretch from here that has all the touches of its oversize buffers.
            let is_closed = |&end: &usize| {
                oversize_touches(&self.plan.graph, &rest[..end]).iter().all(|(it, n)| self.touches[it] == *n)
            };
            let is_start = stmt.as_sweep().is_some() && !oversize_touches(&self.plan.graph, &rest[..1]).is_empty();
            let end = (1..=rest.len()).take_while(|_| is_start).find(is_closed);
            if let Some((end, stripped)) = end.and_then(|end| Some((end, self.strip(&rest[..end])?))) {
                out.extend(stripped);
                rest = &rest[end..];
                continue;
            }
            let mut stmt = stmt.clone();
            if stmt.as_sweep().is_none() {
                stmt.bodies_mut().iter_mut().for_each(|body| *body = self.body(take(body)));
            }
            out.push(stmt);
            rest = &rest[1..];
        }
        out
    }

    /// The sweeps that must go strip by strip, and the other statements, which can all come before them.
    fn divide(&self, stmts: &[Stmt]) -> Option<(Vec<Stmt>, Vec<Stmt>)> {
        let (plan, graph, mut sweeps, mut others) = (&*self.plan, &self.plan.graph, Vec::new(), Vec::new());
        for stmt in stmts {
            let is_tied = !oversize_touches(graph, std::slice::from_ref(stmt)).is_empty()
                || sweeps.iter().any(|it| conflict(graph, it, stmt));
            if !is_tied && matches!(stmt, Stmt::Let(_) | Stmt::Sweep(_) | Stmt::Combine(_)) {
                others.push(stmt.clone());
                continue;
            }
            let is_plain = |it: &&Sweep| {
                let kinds = [DomainKind::Flat, DomainKind::Rows, DomainKind::Results(Collective::Product)];
                it.folds.is_empty() && kinds.contains(&plan.kind(it.domain))
            };
            stmt.as_sweep().filter(is_plain).filter(|it| !has_loop(&it.body))?;
            sweeps.push(stmt.clone());
        }
        // A row that is done again must find what it found before.
        let spoils = |reader: &Stmt, writer: &Stmt| {
            let mut stores = graph.touches(std::slice::from_ref(writer)).filter(|it| it.writes);
            stores.any(|store| {
                graph
                    .touches(std::slice::from_ref(reader))
                    .any(|it| !it.writes && graph.may_overlap(store.id, it.id, Turns::Same))
            })
        };
        let can_repeat = (0..sweeps.len()).all(|k| !sweeps[k..].iter().any(|writer| spoils(&sweeps[k], writer)));
        (can_repeat && graph.are_rows_apart(&sweeps, 0)).then_some((sweeps, others))
    }

    fn strip(&mut self, stmts: &[Stmt]) -> Option<Vec<Stmt>> {
        let (sweeps, mut out) = self.divide(stmts)?;
        let Plan { graph, domains, .. } = &mut *self.plan;
        let spaces: BTreeSet<_> = sweeps.iter().filter_map(Stmt::as_sweep).map(|it| domains[it.domain].space).collect();
        let count = graph.spaces[*spaces.first()?][0];
        // The axis of each oversize buffer that the rows are along.
        let mut axes = BTreeMap::new();
        for touch in graph.touches(&sweeps) {
            let (subscript, buffer) = (&graph.subscripts[touch.subscript], graph.buffer_of(touch.subscript));
            let along: Vec<_> = subscript
                .indices
                .iter()
                .enumerate()
                .filter(|(_, it)| it.terms.iter().any(|term| is_row(term.index)))
                .collect();
            if along.iter().any(|(_, index)| index.is_computed || index.terms.len() > 1) {
                return None;
            }
            if buffer.oversize.is_some() {
                let &[(axis, index)] = &along[..] else { return None };
                let is_whole =
                    (index.terms[0].scale, index.offset, buffer.shape[axis]) == (Graph::ONE, Graph::ZERO, count);
                axes.insert(subscript.buffer, Some(axis).filter(|_| is_whole)?);
            }
        }
        if !graph.on_host(count) || spaces.iter().any(|&space| graph.spaces[space][0] != count) {
            return None;
        }

        let rows = rows_of_a_strip(graph, &axes, count);
        axes.iter().for_each(|(&buffer, &axis)| {
            graph.buffers[buffer].shape[axis] = rows;
            graph.buffers[buffer].name += " (a strip of rows at a time)";
        });
        let mut shorten = |space: SpaceId| {
            let extents = [&[rows], &graph.spaces[space][1..]].concat();
            (space, find_or_push(&mut graph.spaces, extents))
        };
        let spaces: BTreeMap<_, _> = spaces.into_iter().map(&mut shorten).collect();
        let (variable, label) = (graph.scalar_variable(Ty::Usize), self.next_label);
        self.next_label += 1;
        let first = graph.add(Expr { op: Op::Variable(variable), ty: Ty::Usize, region: RegionId::ENTRY });
        let mut shifter = Shifter { graph, spaces, first, offsets: BTreeSet::new(), known: HashMap::new() };
        let mut sweeps: Vec<_> = sweeps.iter().map(|stmt| shifter.stmt(stmt)).collect();
        for stmt in &mut sweeps {
            let Stmt::Sweep(Sweep { domain, .. }) = stmt else { continue };
            let space = shifter.spaces[&domains[*domain].space];
            match domains[*domain].kind == DomainKind::Flat {
                true => *domain = find_or_push(domains, Domain::new(space, None, DomainKind::Flat)),
                false => domains[*domain].space = space,
            }
        }

        let offsets = shifter.offsets.into_iter().filter(|&offset| offset != first).map(Stmt::Let);
        let (end, last) = (graph.calculate(Prim::Add, first, rows), graph.calculate(Prim::Sub, count, rows));
        let (is_done, next) = (graph.calculate(Prim::Ge, end, count), graph.calculate(Prim::Min, end, last));
        let exit = Stmt::If { condition: is_done, sides: [vec![Stmt::Jump(Jump::Break(label))], Vec::new()] };
        let step = [Stmt::Let(end), Stmt::Let(is_done), exit, Stmt::Let(next), Stmt::Assign { variable, value: next }];
        let body = [Stmt::Read { id: first, variable }].into_iter().chain(offsets).chain(sweeps).chain(step);
        let body = body.chain([Stmt::Jump(Jump::Continue(label))]).collect();
        out.extend([
            Stmt::Declare { variable, copy_of: None },
            Stmt::Assign { variable, value: Graph::ZERO },
            Stmt::Loop { label, body },
        ]);
        Some(out)
    }
}

fn is_row(index: LoopIndex) -> bool {
    (index.depth, index.axis) == (0, 0)
}

/// As many rows as fill a strip of the widest buffer, evened out over the strips that `count` rows then take.
fn rows_of_a_strip(graph: &mut Graph, axes: &BTreeMap<BufferId, usize>, count: ExprId) -> ExprId {
    let mut widest = Graph::ONE;
    for (&buffer, &axis) in axes {
        let others = graph.buffers[buffer].shape.clone().into_iter().enumerate().filter(|&(other, _)| other != axis);
        let width = others.fold(Graph::ONE, |all, (_, extent)| graph.calculate(Prim::Mul, all, extent));
        widest = graph.calculate(Prim::Max, widest, width);
    }
    // `count` over a divisor that is made at least 1, rounded up.
    let share = |graph: &mut Graph, divisor: ExprId| {
        let divisor = graph.calculate(Prim::Max, divisor, Graph::ONE);
        let slack = graph.calculate(Prim::Sub, divisor, Graph::ONE);
        let padded = graph.calculate(Prim::Add, count, slack);
        graph.calculate(Prim::Div, padded, divisor)
    };
    let elements = graph.pure(Op::Strip, Ty::Usize);
    let most = graph.calculate(Prim::Div, elements, widest);
    let strips = share(graph, most);
    share(graph, strips)
}

/// Rewrites code for the strip that begins at the row `first`.
struct Shifter<'a> {
    graph: &'a mut Graph,
    spaces: BTreeMap<SpaceId, SpaceId>,
    first: ExprId,
    /// The multiples of `first` that it has added to indices.
    offsets: BTreeSet<ExprId>,
    known: HashMap<ExprId, ExprId>,
}

impl Shifter<'_> {
    fn stmt(&mut self, stmt: &Stmt) -> Stmt {
        match *stmt {
            Stmt::Let(id) => Stmt::Let(self.expr(id)),
            Stmt::Store { place, value } => Stmt::Store { place: self.expr(place), value: self.expr(value) },
            Stmt::Feed { fold, value, position } => Stmt::Feed {
                fold: self.expr(fold),
                value: self.expr(value),
                position: position.map(|it| self.expr(it)),
            },
            Stmt::Sweep(Sweep { domain, ref folds, ref lengths, ref body }) => {
                let folds = folds.iter().map(|&fold| self.expr(fold)).collect();
                let body = body.iter().map(|stmt| self.stmt(stmt)).collect();
                Stmt::Sweep(Sweep { domain, folds, lengths: lengths.clone(), body })
            }
            Stmt::TeamBarrier => Stmt::TeamBarrier,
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

    fn expr(&mut self, id: ExprId) -> ExprId {
        if let Some(&known) = self.known.get(&id).or((self.graph.depth(id) == 0).then_some(&id)) {
            return known;
        }
        let mut expr = self.graph[id].clone();
        expr.op.visit_operands(|operand| *operand = self.expr(*operand));
        if let Op::Load(load) | Op::Lent(load) = &mut expr.op {
            let (mut subscript, mut computed) =
                (self.graph.subscripts[load.subscript].clone(), take(&mut load.computed).into_iter());
            let is_strip = self.graph.buffers[subscript.buffer].oversize.is_some();
            for index in &mut subscript.indices {
                load.computed.extend(index.is_computed.then(|| computed.next()).flatten());
                for term in index.terms.iter_mut().filter(|term| term.index.depth == 0) {
                    term.index.space = self.spaces[&term.index.space];
                    if is_row(term.index) && !is_strip {
                        let offset = self.graph.calculate(Prim::Mul, self.first, term.scale);
                        self.offsets.insert(offset);
                        load.computed.push(offset);
                        index.is_computed = true;
                    }
                }
            }
            load.subscript = find_or_push(&mut self.graph.subscripts, subscript);
        }
        let new = self.graph.replace(id, expr);
        *self.known.entry(id).or_insert(new)
    }
}
