//! Moves a loop whose elements never meet inside its sweep, so that its arrays become registers. The sweeps just
//! before and after the loop join in, if they can.
//!
//! ```text
//! sweep { z[i] = 0 }   loop { sweep { z[i] = z[i]² + c[i] } }   sweep { out[i] = z[i] }
//! ```
//! becomes
//! ```text
//! sweep { z = 0;   c = c[i];   loop { z = z² + c }   out[i] = z }
//! ```

use crate::contract::DomainKind;
use crate::loop_ir::{BufferId, DomainId, ExprId, Graph, Plan, Stmt, Sweep, Touch, Variable, VariableId, walk};
use index_vec::{IndexVec, index_vec};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::mem::take;

pub fn interchange(plan: &mut Plan) {
    let body = take(&mut plan.body);
    let touches = count_touches(&plan.graph, &body);
    plan.body = Interchange { plan, touches }.body(body, false);
}

fn buffer(graph: &Graph, touch: Touch) -> BufferId {
    graph.subscripts[touch.subscript].buffer
}

/// How many statements of `body` touch each buffer.
fn count_touches(graph: &Graph, body: &[Stmt]) -> IndexVec<BufferId, usize> {
    let mut counts = index_vec![0; graph.buffers.len()];
    graph.touches(body).for_each(|touch| counts[buffer(graph, touch)] += 1);
    counts
}

struct Interchange<'a> {
    plan: &'a mut Plan,
    /// How many statements of the whole kernel touch each buffer.
    touches: IndexVec<BufferId, usize>,
}

/// Statements in a row that can become one sweep.
struct Run {
    domain: DomainId,
    /// For each buffer that they write, a store to it. All their touches of the buffer have its subscript.
    written: BTreeMap<BufferId, Touch>,
}

impl Interchange<'_> {
    fn body(&mut self, mut body: Vec<Stmt>, is_in_loop: bool) -> Vec<Stmt> {
        let mut next = 0;
        while next < body.len() {
            let (mut start, mut end) = (next, next + 1);
            next += 1;
            if matches!(body[start], Stmt::Loop { .. }) && self.as_run(&body[start..end]).is_some() {
                while start > 0 && self.as_run(&body[start - 1..end]).is_some() {
                    start -= 1;
                }
                while end < body.len() && self.as_run(&body[start..=end]).is_some() {
                    end += 1;
                }
                let run = self.as_run(&body[start..end]).expect("it was just tried");
                // The sweep works on copies of the scalar variables, and a thread with no element never runs it. So the
                // scalar code runs again by itself, for what follows.
                let sweep = self.merge(&run, &body[start..end], is_in_loop);
                let merged: Vec<_> = [sweep].into_iter().chain(without_sweeps(&body[start..end])).collect();
                next = start + merged.len();
                body.splice(start..end, merged);
            } else if let Stmt::Loop { body: inner, .. } = &mut body[start] {
                *inner = self.body(take(inner), true);
            } else if let Stmt::If { sides, .. } = &mut body[start] {
                sides.iter_mut().for_each(|side| *side = self.body(take(side), is_in_loop));
            }
        }
        body
    }

    /// Statements are a run if their sweeps are all of one flat domain, no thread waits for another, no jump leaves
    /// them, and each element of what they write is touched only at its own index.
    fn as_run(&self, stmts: &[Stmt]) -> Option<Run> {
        let (graph, mut domains, mut labels) = (&self.plan.graph, BTreeSet::new(), Vec::new());
        let fits = |(stmt, within): (&Stmt, Option<DomainId>)| match stmt {
            Stmt::Sweep(sweep) => {
                domains.insert(sweep.domain);
                self.plan.kind(sweep.domain) == DomainKind::Flat && sweep.folds.is_empty()
            }
            Stmt::Loop { label, .. } => {
                labels.push(*label);
                true
            }
            Stmt::Jump(jump) => labels.contains(&jump.label()),
            Stmt::Store { .. } => within.is_some(),
            Stmt::Let(_) | Stmt::Read { .. } | Stmt::Assign { .. } | Stmt::If { .. } => true,
            Stmt::Declare { .. } | Stmt::Feed { .. } | Stmt::Report(_) => false,
            Stmt::Combine(_) | Stmt::Barrier | Stmt::TeamBarrier => false,
        };
        if !walk(stmts).all(fits) || domains.len() != 1 {
            return None;
        }
        let written: BTreeMap<_, _> =
            graph.touches(stmts).filter(|it| it.writes).map(|it| (buffer(graph, it), it)).collect();
        let is_own = |touch: Touch| {
            let store = written.get(&buffer(graph, touch));
            store.is_none_or(|store| store.subscript == touch.subscript && graph.operands(touch.id).is_empty())
        };
        domains.pop_first().filter(|_| graph.touches(stmts).all(is_own)).map(|domain| Run { domain, written })
    }

    /// The one sweep that does what `stmts` do.
    fn merge(&mut self, run: &Run, stmts: &[Stmt], is_in_loop: bool) -> Stmt {
        let graph = &mut self.plan.graph;
        let (mut before, mut after) = (Vec::new(), Vec::new());
        let mut copies = BTreeMap::new();
        for (stmt, _) in walk(stmts) {
            if let Stmt::Assign { variable: outer, .. } = *stmt {
                copies.entry(outer).or_insert_with(|| {
                    let variable = graph.variables.push(graph.variables[outer]);
                    before.push(Stmt::Declare { variable, copy_of: Some(outer) });
                    variable
                });
            }
        }

        let (own_touches, mut registers) = (count_touches(graph, stmts), BTreeMap::new());
        for (&buffer, &Touch { id: place, .. }) in &run.written {
            let variable = graph.variables.push(Variable { ty: graph[place].ty, indices: graph.indices(place) });
            registers.insert(buffer, variable);
            before.push(Stmt::Declare { variable, copy_of: None });
            // The element's first and last values are not the one that `place` names, so they need names of their own.
            let [first, last] = [place; 2].map(|id| graph.duplicate(id));
            let reads_old_value = !begins_with_store(graph, stmts, buffer);
            if reads_old_value {
                before.extend([Stmt::Let(first), Stmt::Assign { variable, value: first }]);
            }
            // Scratch memory is written only if something will read it: other code, or this run on a later turn.
            let is_read_later = own_touches[buffer] < self.touches[buffer] || is_in_loop && reads_old_value;
            if !graph.buffers[buffer].memory.is_scratch() || is_read_later {
                after.extend([Stmt::Read { id: last, variable }, Stmt::Store { place, value: last }]);
            }
        }
        let mut flattener = Flattener { graph, registers, copies, before, hoisted: HashSet::new() };
        let flat = flattener.body(stmts, &mut HashSet::new());
        Stmt::Sweep(Sweep { domain: run.domain, folds: Vec::new(), body: [flattener.before, flat, after].concat() })
    }
}

/// Whether the first thing that `stmts` do with `wanted`, on every path, is to overwrite it.
fn begins_with_store(graph: &Graph, stmts: &[Stmt], wanted: BufferId) -> bool {
    let touches = |stmt| graph.touches(std::slice::from_ref(stmt)).filter(move |&touch| buffer(graph, touch) == wanted);
    let first = stmts.iter().find(|stmt| touches(stmt).next().is_some());
    first.is_some_and(|stmt| stmt.as_sweep().is_some() && touches(stmt).all(|touch| touch.writes))
}

fn without_sweeps(stmts: &[Stmt]) -> Vec<Stmt> {
    let mut scalar: Vec<_> = stmts.iter().filter(|stmt| stmt.as_sweep().is_none()).cloned().collect();
    for stmt in &mut scalar {
        if let Stmt::If { sides, .. } = stmt {
            *sides = sides.each_ref().map(|side| without_sweeps(side));
        } else if let Stmt::Loop { body, .. } = stmt {
            *body = without_sweeps(body);
        }
    }
    scalar
}

/// Rewrites a run as the code for one element.
struct Flattener<'a> {
    graph: &'a Graph,
    /// The variable that stands in for each buffer that is written, and for each scalar variable that is assigned.
    registers: BTreeMap<BufferId, VariableId>,
    copies: BTreeMap<VariableId, VariableId>,
    /// What comes before the run. Loads of buffers that it does not write move there, out of its loops.
    before: Vec<Stmt>,
    hoisted: HashSet<ExprId>,
}

impl Flattener<'_> {
    /// `computed` has the values that are in scope. Sweeps that were apart may each compute the same one.
    fn body(&mut self, stmts: &[Stmt], computed: &mut HashSet<ExprId>) -> Vec<Stmt> {
        let mut out = Vec::new();
        for stmt in stmts {
            let touch = stmt.touch(self.graph);
            let register = touch.and_then(|touch| self.registers.get(&buffer(self.graph, touch))).copied();
            let own = |variable: VariableId| self.copies.get(&variable).copied().unwrap_or(variable);
            match *stmt {
                Stmt::Sweep(ref sweep) => out.extend(self.body(&sweep.body, computed)),
                Stmt::Let(id) if !computed.insert(id) => {}
                Stmt::Let(id) => match register {
                    Some(variable) => out.push(Stmt::Read { id, variable }),
                    None if touch.is_some() && self.graph.operands(id).is_empty() => {
                        self.before.extend(self.hoisted.insert(id).then_some(Stmt::Let(id)));
                    }
                    None => out.push(Stmt::Let(id)),
                },
                Stmt::Store { value, .. } => {
                    out.push(Stmt::Assign { variable: register.expect("it is written"), value })
                }
                Stmt::Read { id, variable } => out.push(Stmt::Read { id, variable: own(variable) }),
                Stmt::Assign { variable, value } => out.push(Stmt::Assign { variable: own(variable), value }),
                Stmt::If { condition, ref sides } => {
                    let sides = sides.each_ref().map(|side| self.body(side, &mut computed.clone()));
                    out.push(Stmt::If { condition, sides });
                }
                Stmt::Loop { label, ref body } => {
                    out.push(Stmt::Loop { label, body: self.body(body, &mut computed.clone()) })
                }
                Stmt::Jump(jump) => out.push(Stmt::Jump(jump)),
                Stmt::Declare { .. } | Stmt::Feed { .. } | Stmt::Report(_) => unreachable!("no run has it"),
                Stmt::Combine(_) | Stmt::Barrier | Stmt::TeamBarrier => unreachable!("no run has it"),
            }
        }
        out
    }
}
