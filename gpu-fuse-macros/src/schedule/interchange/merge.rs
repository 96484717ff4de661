//! Rewrites a run of statements as the code for one element, or for one row.

use super::{Interchange, Reads, Run};
use crate::contract::DomainKind;
use crate::dag::find_or_push;
use crate::loop_ir::{Domain, DomainId, ExprId, Graph, Plan, Stmt, Sweep, Turns, Variable, VariableId, walk};
use std::collections::{BTreeMap, HashSet};

impl Interchange<'_> {
    /// The one sweep that does what `stmts` do.
    pub(super) fn merge(&mut self, run: &Run, stmts: &[Stmt], is_in_loop: bool) -> Stmt {
        let (graph, own) = (&mut self.plan.graph, Domain::new(run.space, None, run.kind));
        let domain = if run.kind == DomainKind::Flat {
            find_or_push(&mut self.plan.domains, own)
        } else {
            self.plan.domains.push(own)
        };
        let (mut before, mut after, mut copies) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (stmt, _) in walk(stmts) {
            if let Stmt::Assign { variable: outer, .. } = *stmt {
                copies.entry(outer).or_insert_with(|| {
                    let variable = graph.variables.push(graph.variables[outer]);
                    before.push(Stmt::Declare { variable, copy_of: Some(outer) });
                    variable
                });
            }
        }

        let (own_reads, mut registers) = (Reads::of(graph, stmts).buffers, Vec::new());
        for &place in &run.places {
            let variable = graph.variables.push(Variable { ty: graph[place].ty, indices: graph.indices(place) });
            registers.push((place, variable));
            before.push(Stmt::Declare { variable, copy_of: None });
            // The element's first and last values are not the one that `place` names, so they need names of their own.
            let ([first, last], buffer) = ([place; 2].map(|id| graph.duplicate(id)), graph.buffer_id(place));
            let reads_old_value = !begins_with_store(graph, stmts, place);
            if reads_old_value {
                before.extend([Stmt::Let(first), Stmt::Assign { variable, value: first }]);
            }
            // Scratch memory is written only if something will read it: other code, or this run on a later turn.
            let is_read_later =
                own_reads.get(&buffer) < self.reads.buffers.get(&buffer) || is_in_loop && reads_old_value;
            if !graph.buffers[buffer].memory.is_scratch() || is_read_later {
                after.extend([Stmt::Read { id: last, variable }, Stmt::Store { place, value: last }]);
            }
        }
        let stores = graph.touches(stmts).filter(|touch| touch.writes).map(|touch| touch.id);
        let stored = stores.filter(|&id| !run.places.iter().any(|&place| graph.is_same_place(id, place))).collect();
        let mut flattener =
            Flattener { plan: self.plan, domain, registers, stored, copies, before, hoisted: HashSet::new() };
        let flat = flattener.body(stmts, &mut HashSet::new());
        Stmt::Sweep(Sweep {
            domain,
            folds: Vec::new(),
            lengths: Vec::new(),
            body: [flattener.before, flat, after].concat(),
        })
    }
}

/// Whether the first thing that `stmts` do with `place`, on every path, is to overwrite it.
fn begins_with_store(graph: &Graph, stmts: &[Stmt], place: ExprId) -> bool {
    let touches =
        |stmt| graph.touches(std::slice::from_ref(stmt)).filter(move |touch| graph.is_same_place(touch.id, place));
    let first = stmts.iter().find(|stmt| touches(stmt).next().is_some());
    first.is_some_and(|stmt| stmt.as_sweep().is_some() && touches(stmt).all(|touch| touch.writes))
}

struct Flattener<'a> {
    plan: &'a mut Plan,
    /// That of the new sweep.
    domain: DomainId,
    /// The variable that stands in for each place that is written, and for each scalar variable that is assigned.
    registers: Vec<(ExprId, VariableId)>,
    copies: BTreeMap<VariableId, VariableId>,
    /// The places of the stores that stay in memory.
    stored: Vec<ExprId>,
    /// What comes before the run. A flat sweep's loads of what it does not write move there, out of its loops.
    before: Vec<Stmt>,
    hoisted: HashSet<ExprId>,
}

impl Flattener<'_> {
    /// `computed` has the values that are in scope. Sweeps that were apart may each compute the same one.
    fn body(&mut self, stmts: &[Stmt], computed: &mut HashSet<ExprId>) -> Vec<Stmt> {
        let (mut out, has_rows) = (Vec::new(), self.plan.kind(self.domain) == DomainKind::Rows);
        for stmt in stmts {
            let (graph, touch) = (&self.plan.graph, stmt.touch(&self.plan.graph));
            let register =
                touch.and_then(|it| self.registers.iter().find(|(place, _)| graph.is_same_place(*place, it.id)));
            let own = |variable: VariableId| self.copies.get(&variable).copied().unwrap_or(variable);
            match (stmt, register.map(|&(_, variable)| variable)) {
                (Stmt::Sweep(sweep), _) if self.plan.domains[sweep.domain].parent.is_some() => {
                    out.push(self.adopted(stmt, self.domain))
                }
                (Stmt::Sweep(sweep), _) => {
                    let was_flat = self.plan.kind(sweep.domain) == DomainKind::Flat;
                    let mut body = self.body(&sweep.body, computed);
                    // All of a row's team now reads what one thread did, and must have done so before that is
                    // overwritten.
                    if let Some(first) =
                        body.iter().position(|stmt| has_rows && was_flat && matches!(stmt, Stmt::Store { .. }))
                    {
                        body.insert(first, Stmt::TeamBarrier);
                    }
                    let stores = body.iter().any(|stmt| matches!(stmt, Stmt::Store { .. }));
                    out.extend(body.into_iter().chain((has_rows || stores).then_some(Stmt::TeamBarrier)));
                }
                (&Stmt::Let(id), _) if !computed.insert(id) => {}
                (&Stmt::Let(id), Some(variable)) => out.push(Stmt::Read { id, variable }),
                (&Stmt::Let(id), None) if !has_rows && touch.is_some() && self.is_invariant(id) => {
                    self.before.extend(self.hoisted.insert(id).then_some(Stmt::Let(id)));
                }
                (&Stmt::Store { value, .. }, Some(variable)) => out.push(Stmt::Assign { variable, value }),
                (&Stmt::Read { id, variable }, _) => out.push(Stmt::Read { id, variable: own(variable) }),
                (&Stmt::Assign { variable, value }, _) => out.push(Stmt::Assign { variable: own(variable), value }),
                _ => {
                    let mut stmt = stmt.clone();
                    stmt.bodies_mut().iter_mut().for_each(|body| *body = self.body(body, &mut computed.clone()));
                    out.push(stmt);
                }
            }
        }
        out
    }

    fn is_invariant(&self, load: ExprId) -> bool {
        let graph = &self.plan.graph;
        graph.operands(load).iter().all(|&guard| graph.on_host(guard))
            && !self.stored.iter().any(|&place| graph.may_overlap(load, place, Turns::Different))
    }

    /// `stmt`, with its sweeps in domains under `parent`.
    fn adopted(&mut self, stmt: &Stmt, parent: DomainId) -> Stmt {
        let Stmt::Sweep(sweep) = stmt else { return stmt.clone() };
        let Domain { space, kind, .. } = self.plan.domains[sweep.domain];
        let domain = find_or_push(&mut self.plan.domains, Domain::new(space, Some(parent), kind));
        let body = sweep.body.iter().map(|stmt| self.adopted(stmt, domain)).collect();
        Stmt::Sweep(Sweep { domain, body, ..sweep.clone() })
    }
}
