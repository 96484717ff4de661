//! Puts a barrier wherever a thread may read what another has written, or overwrite what another may still read,
//! and no `Combine` stands in between already.

use super::{Code, Memory, Plan, Role, Stmt};
use crate::program::Jump;
use std::collections::BTreeSet;

pub fn place(plan: &mut Plan) {
    let mut trial = plan.body.clone();
    if let Some(first) = trial.iter().position(|stmt| matches!(stmt, Stmt::Combine(_))) {
        trial.remove(first);
        let mut pass = Pass::new(plan);
        pass.body(trial, &mut Flow::entry());
        plan.may_replicate = pass.placed == 0 && is_replicable(plan, &plan.body[..first]);
    }
    let body = std::mem::take(&mut plan.body);
    plan.body = Pass::new(plan).body(body, &mut Flow::entry());
}

/// Whether the sweeps of `prelude` only reduce, and share their classes with no others.
fn is_replicable(plan: &Plan, prelude: &[Stmt]) -> bool {
    let mut sweeps = vec![0; plan.classes.len()];
    Stmt::walk(&plan.body, None, &mut |stmt, _| {
        if let Stmt::Sweep(sweep) = stmt {
            sweeps[sweep.class] += 1;
        }
    });
    prelude.iter().all(|stmt| match stmt {
        Stmt::Sweep(sweep) => {
            let stores = sweep.body.iter().any(|stmt| matches!(stmt, Stmt::Store { .. }));
            plan.classes[sweep.class].role == Role::Flat && sweeps[sweep.class] == 1 && !stores
        }
        _ => stmt.bodies().is_empty(),
    })
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Touch {
    access: usize,
    class: Option<usize>,
    writes: bool,
    /// A variable has been assigned since, so a doubled buffer may have changed sides.
    is_old: bool,
}

/// The state at one point of the code.
#[derive(Clone, Default)]
struct Flow {
    /// What may have been touched since the last barrier.
    pending: BTreeSet<Touch>,
    /// The point can be reached from the start of the innermost loop without a barrier.
    is_open: bool,
}

impl Flow {
    fn entry() -> Flow {
        Flow { pending: BTreeSet::new(), is_open: true }
    }

    fn join(&mut self, other: &Flow) {
        self.pending.extend(&other.pending);
        self.is_open |= other.is_open;
    }
}

struct Pass<'a> {
    plan: &'a Plan,
    placed: usize,
    /// What the innermost loop touches before its first barrier, and the jumps in it so far.
    exposed: BTreeSet<Touch>,
    jumps: Vec<(Jump, Flow)>,
}

impl<'a> Pass<'a> {
    fn new(plan: &'a Plan) -> Self {
        Pass { plan, placed: 0, exposed: BTreeSet::new(), jumps: Vec::new() }
    }

    fn body(&mut self, body: Vec<Stmt>, flow: &mut Flow) -> Vec<Stmt> {
        let mut out = Vec::new();
        for mut stmt in body {
            match &mut stmt {
                Stmt::Combine(_) => *flow = Flow::default(),
                Stmt::Assign { .. } => flow.pending = aged(&flow.pending),
                Stmt::Jump(jump) => self.jumps.push((*jump, std::mem::take(flow))),
                Stmt::If { sides: [first, second], .. } => {
                    let mut other = flow.clone();
                    *first = self.body(std::mem::take(first), flow);
                    *second = self.body(std::mem::take(second), &mut other);
                    flow.join(&other);
                }
                Stmt::Loop { label, body } => self.repeat(*label, body, flow, &mut out),
                _ => {
                    let touches = touches(&self.plan.code, &stmt);
                    self.admit(&touches, flow, &mut out);
                    flow.pending.extend(touches);
                }
            }
            out.push(stmt);
        }
        out
    }

    /// Makes it safe to go on to `touches`.
    fn admit(&mut self, touches: &BTreeSet<Touch>, flow: &mut Flow, out: &mut Vec<Stmt>) {
        if self.clash(&flow.pending, touches) {
            out.push(Stmt::Barrier);
            self.placed += 1;
            *flow = Flow::default();
        }
        self.exposed.extend(touches.iter().filter(|_| flow.is_open));
    }

    /// The body is done once, as if nothing came before it. What it exposes is then checked against its own back
    /// edges, and against the code before the loop, whose barrier so stays outside.
    fn repeat(&mut self, label: usize, body: &mut Vec<Stmt>, flow: &mut Flow, out: &mut Vec<Stmt>) {
        let mut inner = Pass::new(self.plan);
        *body = inner.body(std::mem::take(body), &mut Flow::entry());
        self.placed += inner.placed;
        let (back, exits): (Vec<_>, Vec<_>) =
            inner.jumps.into_iter().partition(|(jump, _)| *jump == Jump { label, leaves: false });
        let carried = back.iter().flat_map(|(_, flow)| aged(&flow.pending)).collect();
        let mut head = Flow::default();
        if self.clash(&carried, &inner.exposed) {
            body.insert(0, Stmt::Barrier);
            self.placed += 1;
        } else {
            flow.pending = aged(&flow.pending);
            self.admit(&aged(&inner.exposed), flow, out);
            head = Flow { pending: carried, is_open: false };
            head.join(flow);
        }
        *flow = Flow::default();
        for (jump, mut exit) in exits {
            if std::mem::take(&mut exit.is_open) {
                exit.join(&head);
            }
            if jump.label == label { flow.join(&exit) } else { self.jumps.push((jump, exit)) }
        }
    }

    fn clash(&self, earlier: &BTreeSet<Touch>, later: &BTreeSet<Touch>) -> bool {
        let Plan { code, classes, .. } = self.plan;
        let clash = |a: &Touch, b: &Touch| {
            let same_buffer = code.accesses[a.access].buffer == code.accesses[b.access].buffer;
            let meet = if a.is_old || b.is_old { same_buffer } else { code.overlap(a.access, b.access) };
            let same_thread = || match a.class {
                _ if a.class != b.class => false,
                Some(class) => classes[class].role == Role::Flat && code.aligned(a.access, b.access),
                None => a.writes && b.writes,
            };
            (a.writes || b.writes) && meet && !same_thread()
        };
        earlier.iter().any(|a| later.iter().any(|b| clash(a, b)))
    }
}

fn aged(touches: &BTreeSet<Touch>) -> BTreeSet<Touch> {
    touches.iter().map(|&touch| Touch { is_old: true, ..touch }).collect()
}

fn touches(code: &Code, stmt: &Stmt) -> BTreeSet<Touch> {
    let mut touches = BTreeSet::new();
    Stmt::walk(std::slice::from_ref(stmt), None, &mut |stmt, class| {
        let touch = stmt
            .touch(code)
            .and_then(|(id, writes)| Some(Touch { access: code.access_of(id)?, class, writes, is_old: false }));
        touches.extend(touch.filter(|touch| code.buffer_of(touch.access).memory != Memory::Positions));
    });
    touches
}
