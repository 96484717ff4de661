//! Puts a barrier wherever a thread may read what another has written, or write what another may still read or write,
//! unless a `Combine` stands in between already.
//!
//! ```text
//! sweep { t[i] = y[i] }   sweep { y[i + 1] = t[i] }
//! ```
//! becomes
//! ```text
//! sweep { t[i] = y[i] }   barrier   sweep { y[i + 1] = t[i] }
//! ```
//! The barrier is for `y`. `t` needs none, as one thread writes and reads each of its elements.
//!
//! The pass goes forwards through the code with the set of *pending* touches: all since the last barrier, on any path.
//! A statement that clashes with one of those gets a barrier before it.

use crate::array_ir::{Jump, LoopId};
use crate::contract::{Collective, DomainKind};
use crate::loop_ir::{DomainId, ExprId, Memory, Plan, Stmt, Turns, has_loop, walk};
use std::collections::BTreeSet;
use std::mem::take;

pub fn place_barriers(plan: &mut Plan) {
    for domain in replicable_domains(plan) {
        plan.domains[domain].is_replicable = true;
    }
    plan.body = Placer::new(plan).body(plan.body.clone(), &mut Flow::entry());
}

/// Whether `stmts` need a barrier among themselves.
pub fn needs_barrier(plan: &Plan, stmts: &[Stmt]) -> bool {
    barriers_within(plan, stmts) > 0
}

/// How many barriers the plan would be given.
pub fn count_barriers(plan: &Plan) -> usize {
    barriers_within(plan, &plan.body)
}

fn barriers_within(plan: &Plan, stmts: &[Stmt]) -> usize {
    let mut placer = Placer::new(plan);
    placer.body(stmts.to_vec(), &mut Flow::entry());
    placer.placed
}

/// The domains of the sweeps before the first `Combine`, if that orders no memory and they do nothing but feed it.
fn replicable_domains(plan: &Plan) -> Vec<DomainId> {
    let Some(first) = plan.body.iter().position(|stmt| matches!(stmt, Stmt::Combine(_))) else { return Vec::new() };
    let (before, after) = (&plan.body[..first], &plan.body[first + 1..]);
    let sweeps_of =
        |domain| walk(&plan.body).filter(|(stmt, _)| stmt.as_sweep().is_some_and(|it| it.domain == domain)).count();
    let only_reduces = |stmt: &Stmt| match stmt.as_sweep() {
        Some(sweep) => {
            let stores = plan.graph.touches(&sweep.body).any(|touch| touch.writes);
            plan.kind(sweep.domain) == DomainKind::Flat && sweeps_of(sweep.domain) == 1 && !stores
        }
        None => stmt.bodies().is_empty(),
    };
    let domains = before.iter().filter_map(Stmt::as_sweep).map(|sweep| sweep.domain);
    if before.iter().all(only_reduces) && !needs_barrier(plan, &[before, after].concat()) {
        domains.collect()
    } else {
        Vec::new()
    }
}

/// A touch of memory that another might race with.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Hazard {
    /// The load, the place of the store, or the lent array.
    id: ExprId,
    domain: Option<DomainId>,
    writes: bool,
    /// Only the one thread that runs scalar code does it. Outside sweeps, that one does every store.
    is_solo: bool,
    /// A loop may have begun a new turn since, so the indices that it computed may have changed.
    is_stale: bool,
}

type Hazards = BTreeSet<Hazard>;

/// The state at one point of the code. The default is that just after a barrier, or where no path leads.
#[derive(Clone, Default)]
struct Flow {
    pending: Hazards,
    /// Some path leads here from the start of the innermost loop's body, and passes no barrier.
    sees_loop_start: bool,
}

impl Flow {
    fn entry() -> Flow {
        Flow { pending: Hazards::new(), sees_loop_start: true }
    }

    fn join(&mut self, other: &Flow) {
        self.pending.extend(&other.pending);
        self.sees_loop_start |= other.sees_loop_start;
    }
}

/// Places the barriers of the kernel's body, or of one loop's.
struct Placer<'a> {
    plan: &'a Plan,
    placed: usize,
    /// What the body touches before its first barrier.
    exposed: Hazards,
    /// The jumps so far, each with the state in which it leaves.
    jumps: Vec<(Jump, Flow)>,
}

impl<'a> Placer<'a> {
    fn new(plan: &'a Plan) -> Self {
        Placer { plan, placed: 0, exposed: Hazards::new(), jumps: Vec::new() }
    }

    fn body(&mut self, body: Vec<Stmt>, flow: &mut Flow) -> Vec<Stmt> {
        let mut out = Vec::new();
        for mut stmt in body {
            match &mut stmt {
                Stmt::Combine(totals) if self.plan.are_replicable(totals) => {}
                Stmt::Combine(_) | Stmt::Agree(_) | Stmt::Barrier => *flow = Flow::default(),
                Stmt::Jump(jump) => self.jumps.push((*jump, take(flow))),
                Stmt::If { sides: [first, second], .. } => {
                    let mut other = flow.clone();
                    *first = self.body(take(first), flow);
                    *second = self.body(take(second), &mut other);
                    flow.join(&other);
                }
                Stmt::Loop { label, body } => self.repeat(*label, body, flow, &mut out),
                Stmt::Sweep(sweep)
                    if self.plan.kind(sweep.domain).as_collective().is_some_and(Collective::is_scatter) =>
                {
                    // A scatter clears its workspace, and then has a barrier before it touches anything else.
                    let (hazards, graph) = (self.hazards(&stmt), &self.plan.graph);
                    let is_workspace = |it: &&Hazard| graph.buffers[graph.buffer_id(it.id)].memory == Memory::Workspace;
                    self.admit(&hazards.iter().filter(is_workspace).copied().collect(), flow, &mut out);
                    *flow = Flow { pending: hazards, sees_loop_start: false };
                }
                // Its own barrier may be within each block, and so orders only what it stores.
                Stmt::Sweep(sweep) if self.plan.fills_per_block(sweep) => {
                    let hazards = self.hazards(&stmt);
                    self.admit(&hazards, flow, &mut out);
                    flow.pending.extend(hazards.into_iter().filter(|hazard| !hazard.writes));
                }
                Stmt::Let(_) | Stmt::Store { .. } | Stmt::Sweep(_) | Stmt::Solo(_) => {
                    let hazards = self.hazards(&stmt);
                    self.admit(&hazards, flow, &mut out);
                    flow.pending.extend(hazards);
                }
                Stmt::Read { .. } | Stmt::Declare { .. } | Stmt::Assign { .. } | Stmt::Feed { .. } => {}
                Stmt::TeamBarrier | Stmt::Check(_) | Stmt::Report(_) | Stmt::Log(..) => {}
            }
            out.push(stmt);
        }
        out
    }

    /// Makes it safe to go on to `hazards`.
    fn admit(&mut self, hazards: &Hazards, flow: &mut Flow, out: &mut Vec<Stmt>) {
        if self.clash(&flow.pending, hazards) {
            out.push(Stmt::Barrier);
            self.placed += 1;
            *flow = Flow::default();
        }
        self.exposed.extend(hazards.iter().filter(|_| flow.sees_loop_start));
    }

    /// A loop's body is done once, as if nothing came before it. Two things can come before it: the end of the last
    /// turn, and the code before the loop. If the first clashes with what the body exposes, a barrier goes at the top
    /// of the body. If only the second does, it goes before the loop, and is paid for once.
    fn repeat(&mut self, label: LoopId, body: &mut Vec<Stmt>, flow: &mut Flow, out: &mut Vec<Stmt>) {
        let mut inner = Placer::new(self.plan);
        *body = inner.body(take(body), &mut Flow::entry());
        self.placed += inner.placed;
        let (back, exits): (Vec<_>, Vec<_>) =
            inner.jumps.into_iter().partition(|(jump, _)| *jump == Jump::Continue(label));
        let from_last_turn = back.iter().flat_map(|(_, flow)| stale(&flow.pending)).collect();

        // The state at the top of the body.
        let mut head = Flow::default();
        if self.clash(&from_last_turn, &inner.exposed) {
            body.insert(0, Stmt::Barrier);
            self.placed += 1;
        } else {
            flow.pending = stale(&flow.pending);
            self.admit(&stale(&inner.exposed), flow, out);
            head.pending = from_last_turn;
            head.join(flow);
        }

        // A jump that leaves before any barrier also takes along all that was pending at the top.
        *flow = Flow::default();
        for (jump, mut exit) in exits {
            if take(&mut exit.sees_loop_start) {
                exit.join(&head);
            }
            if jump.label() == label { flow.join(&exit) } else { self.jumps.push((jump, exit)) }
        }
    }

    /// Whether two threads may touch one element, and one of them write it.
    fn clash(&self, earlier: &Hazards, later: &Hazards) -> bool {
        let graph = &self.plan.graph;
        let clash = |a: &Hazard, b: &Hazard| {
            let turns = if a.is_stale || b.is_stale { Turns::Different } else { Turns::Same };
            let is_same_thread = || match a.domain {
                _ if a.domain != b.domain => false,
                Some(domain) => self.plan.kind(domain) == DomainKind::Flat && graph.is_aligned(a.id, b.id, turns),
                None => a.is_solo && b.is_solo,
            };
            (a.writes || b.writes) && graph.may_overlap(a.id, b.id, turns) && !is_same_thread()
        };
        earlier.iter().any(|a| later.iter().any(|b| clash(a, b)))
    }

    fn hazards(&self, stmt: &Stmt) -> Hazards {
        let graph = &self.plan.graph;
        let is_solo = matches!(stmt, Stmt::Solo(_) | Stmt::Store { .. });
        // A loop within the statement may compute other indices on each turn.
        let is_stale = has_loop(std::slice::from_ref(stmt));
        let hazard = |(stmt, domain): (&Stmt, _)| {
            let touch = stmt.touch(graph).filter(|touch| graph.is_memory(touch.subscript))?;
            Some(Hazard { id: touch.id, domain, writes: touch.writes, is_solo, is_stale })
        };
        stmt.walk().filter_map(hazard).collect()
    }
}

fn stale(hazards: &Hazards) -> Hazards {
    hazards.iter().map(|&hazard| Hazard { is_stale: true, ..hazard }).collect()
}
