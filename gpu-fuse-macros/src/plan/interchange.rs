//! Moves a loop whose elements never meet inside its sweep, so that its arrays become registers.
//!
//! ```text
//! sweep { z[i] = 0 }  loop { sweep { z[i] = z[i]² + c[i] } }  sweep { out[i] = z[i] }
//! sweep { z = 0;  c = c[i];  loop { z = z² + c }  out[i] = z }
//! ```

use super::{Code, Memory, Plan, Role, Start, Stmt, Sweep};
use crate::graph::Id;
use std::collections::{BTreeMap, BTreeSet, HashSet};

pub fn interchange(plan: &mut Plan) {
    let body = std::mem::take(&mut plan.body);
    let mut variables = 0;
    Stmt::walk(&body, None, &mut |stmt, _| {
        if let Stmt::Declare { variable, .. } = stmt {
            variables = variables.max(variable + 1);
        }
    });
    let touches = count_touches(&plan.code, &body);
    plan.body = Interchange { plan, touches, variables }.body(body, false);
}

fn count_touches(code: &Code, body: &[Stmt]) -> Vec<usize> {
    let mut counts = vec![0; code.buffers.len()];
    Stmt::walk(body, None, &mut |stmt, _| {
        if let Some(access) = stmt.touch(code).and_then(|(id, _)| code.access_of(id)) {
            counts[code.accesses[access].buffer] += 1;
        }
    });
    counts
}

struct Interchange<'a> {
    plan: &'a mut Plan,
    /// How many statements touch each buffer.
    touches: Vec<usize>,
    variables: usize,
}

/// Statements that can become one sweep.
struct Run {
    class: usize,
    /// For each buffer that they write, the one place where they touch it.
    written: BTreeMap<usize, Id>,
}

impl Interchange<'_> {
    fn body(&mut self, mut body: Vec<Stmt>, in_loop: bool) -> Vec<Stmt> {
        let mut next = 0;
        while next < body.len() {
            let (mut start, mut end) = (next, next + 1);
            next += 1;
            if matches!(body[start], Stmt::Loop { .. }) && self.run(&body[start..end]).is_some() {
                while start > 0 && self.run(&body[start - 1..end]).is_some() {
                    start -= 1;
                }
                while end < body.len() && self.run(&body[start..=end]).is_some() {
                    end += 1;
                }
                let run = self.run(&body[start..end]).expect("it was just tried");
                // The scalars go round again by themselves, for the code that follows.
                let fused: Vec<_> = [self.fuse(&run, &body[start..end], in_loop)]
                    .into_iter()
                    .chain(scalar_part(&body[start..end]))
                    .collect();
                next = start + fused.len();
                body.splice(start..end, fused);
            } else if let Stmt::Loop { body: inner, .. } = &mut body[start] {
                *inner = self.body(std::mem::take(inner), true);
            } else if let Stmt::If { sides, .. } = &mut body[start] {
                sides.iter_mut().for_each(|side| *side = self.body(std::mem::take(side), in_loop));
            }
        }
        body
    }

    fn run(&self, stmts: &[Stmt]) -> Option<Run> {
        let Plan { code, classes, .. } = &*self.plan;
        let (mut swept, mut labels, mut touches, mut fits) = (BTreeSet::new(), Vec::new(), Vec::new(), true);
        Stmt::walk(stmts, None, &mut |stmt, class| {
            touches.extend(stmt.touch(code));
            match stmt {
                Stmt::Sweep(sweep) => {
                    swept.insert(sweep.class);
                    fits &= classes[sweep.class].role == Role::Flat && sweep.folds.is_empty();
                }
                Stmt::Loop { label, .. } => labels.push(*label),
                Stmt::Jump(jump) => fits &= labels.contains(&jump.label),
                Stmt::Store { .. } => fits &= class.is_some(),
                Stmt::Let(_) | Stmt::Read { .. } | Stmt::Assign { .. } | Stmt::If { .. } => {}
                _ => fits = false,
            }
        });
        let buffer = |id: Id| code.access_of(id).map(|access| code.accesses[access].buffer);
        let written: BTreeMap<_, _> =
            touches.iter().filter(|(_, writes)| *writes).filter_map(|&(id, _)| Some((buffer(id)?, id))).collect();
        let is_own = |&(id, _): &(Id, bool)| {
            let place = buffer(id).and_then(|buffer| written.get(&buffer));
            place.is_none_or(|&place| code.access_of(place) == code.access_of(id) && code.graph[id].args.is_empty())
        };
        let class = swept.pop_first().filter(|_| fits && swept.is_empty() && touches.iter().all(is_own))?;
        Some(Run { class, written })
    }

    fn fuse(&mut self, run: &Run, stmts: &[Stmt], in_loop: bool) -> Stmt {
        // The first and the last value of each buffer need names of their own.
        let copies: BTreeMap<_, _> = run
            .written
            .iter()
            .map(|(&buffer, &place)| (buffer, [place; 2].map(|id| self.plan.code.copy(id))))
            .collect();
        let code = &self.plan.code;
        let mut fresh = || {
            self.variables += 1;
            self.variables - 1
        };
        let mut inliner = Inliner {
            code,
            lanes: BTreeMap::new(),
            scalars: BTreeMap::new(),
            before: Vec::new(),
            hoisted: HashSet::new(),
        };
        Stmt::walk(stmts, None, &mut |stmt, _| {
            if let Stmt::Assign { variable: outer, value } = *stmt {
                inliner.scalars.entry(outer).or_insert_with(|| {
                    let variable = fresh();
                    inliner.before.push(Stmt::Declare {
                        variable,
                        ty: code.graph[value].ty,
                        start: Start::CopyOf(outer),
                    });
                    variable
                });
            }
        });
        let (own_touches, mut after) = (count_touches(code, stmts), Vec::new());
        for (&buffer, &place) in &run.written {
            let (variable, [first, last]) = (fresh(), copies[&buffer]);
            inliner.lanes.insert(buffer, variable);
            inliner.before.push(Stmt::Declare { variable, ty: code.graph[place].ty, start: Start::Lanes });
            let is_set = begins_with_store(code, stmts, buffer);
            if !is_set {
                inliner.before.push(Stmt::Let(first));
                inliner.before.push(Stmt::Assign { variable, value: first });
            }
            let is_scratch = matches!(code.buffers[buffer].memory, Memory::Scratch { .. });
            if !is_scratch || own_touches[buffer] < self.touches[buffer] || in_loop && !is_set {
                after.extend([Stmt::Read { id: last, variable }, Stmt::Store { place, value: last }]);
            }
        }
        let inlined = inliner.body(stmts, &mut HashSet::new());
        Stmt::Sweep(Sweep { class: run.class, folds: Vec::new(), body: [inliner.before, inlined, after].concat() })
    }
}

/// Whether the first thing that `stmts` do with `buffer`, on every path, is to overwrite it.
fn begins_with_store(code: &Code, stmts: &[Stmt], buffer: usize) -> bool {
    let first = stmts.iter().find(|stmt| count_touches(code, std::slice::from_ref(stmt))[buffer] > 0);
    let Some(Stmt::Sweep(sweep)) = first else { return false };
    let mut touches = sweep.body.iter().filter(|stmt| count_touches(code, std::slice::from_ref(stmt))[buffer] > 0);
    touches.all(|stmt| matches!(stmt, Stmt::Store { .. }))
}

fn scalar_part(stmts: &[Stmt]) -> Vec<Stmt> {
    let part = |stmt: &Stmt| match stmt {
        Stmt::Sweep(_) => None,
        Stmt::If { condition, sides } => {
            Some(Stmt::If { condition: *condition, sides: sides.each_ref().map(|it| scalar_part(it)) })
        }
        Stmt::Loop { label, body } => Some(Stmt::Loop { label: *label, body: scalar_part(body) }),
        _ => Some(stmt.clone()),
    };
    stmts.iter().filter_map(part).collect()
}

struct Inliner<'a> {
    code: &'a Code,
    /// The variable that stands in for each written buffer, and for each assigned scalar.
    lanes: BTreeMap<usize, usize>,
    scalars: BTreeMap<usize, usize>,
    before: Vec<Stmt>,
    hoisted: HashSet<Id>,
}

impl Inliner<'_> {
    fn body(&mut self, stmts: &[Stmt], at_hand: &mut HashSet<Id>) -> Vec<Stmt> {
        let mut out = Vec::new();
        for stmt in stmts {
            let access = stmt.touch(self.code).and_then(|(id, _)| self.code.access_of(id));
            let lane = access.and_then(|access| self.lanes.get(&self.code.accesses[access].buffer)).copied();
            let own = |variable: usize| self.scalars.get(&variable).copied().unwrap_or(variable);
            match (stmt, lane) {
                (Stmt::Sweep(sweep), _) => out.extend(self.body(&sweep.body, at_hand)),
                (&Stmt::Let(id), _) if !at_hand.insert(id) => {}
                (&Stmt::Let(id), Some(variable)) => out.push(Stmt::Read { id, variable }),
                (&Stmt::Let(id), None) if access.is_some() && self.code.graph[id].args.is_empty() => {
                    self.before.extend(self.hoisted.insert(id).then_some(Stmt::Let(id)));
                }
                (&Stmt::Store { value, .. }, Some(variable)) => out.push(Stmt::Assign { variable, value }),
                (&Stmt::Read { id, variable }, _) => out.push(Stmt::Read { id, variable: own(variable) }),
                (&Stmt::Assign { variable, value }, _) => out.push(Stmt::Assign { variable: own(variable), value }),
                (Stmt::If { condition, sides }, _) => {
                    out.push(Stmt::If {
                        condition: *condition,
                        sides: sides.each_ref().map(|it| self.body(it, &mut at_hand.clone())),
                    });
                }
                (Stmt::Loop { label, body }, _) => {
                    out.push(Stmt::Loop { label: *label, body: self.body(body, &mut at_hand.clone()) })
                }
                _ => out.push(stmt.clone()),
            }
        }
        out
    }
}
