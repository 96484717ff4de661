//! The rules for a tree of statements: above all, that everything is in scope where it is used.

use crate::array_ir::LoopId;
use crate::contract::{DomainKind, OnChip};
use crate::loop_ir::{DomainId, ExprId, Op, Plan, Stmt, Sweep, VariableId, walk};
use crate::types::Ty;
use crate::verdict::{Verdict, ensure};
use std::collections::BTreeSet;

impl Plan {
    /// The first rule that the plan breaks, if any.
    pub fn verify(&self) -> Verdict {
        super::graph_and_interface(&self.graph, &self.interface)?;
        for (id, domain) in self.domains.iter_enumerated() {
            ensure!(domain.parent.is_none_or(|parent| parent < id), "{id:?} stands before its parent");
            let parent = domain.parent.map(|parent| self.kind(parent));
            let fits = match domain.kind {
                DomainKind::Flat | DomainKind::Rows | DomainKind::Results(_) => parent.is_none(),
                DomainKind::Inner => parent == Some(DomainKind::Rows),
                DomainKind::Values => matches!(parent, Some(DomainKind::Results(_))),
                DomainKind::Serial => parent.is_some(),
            };
            ensure!(fits, "{id:?} is {:?}, which cannot be within {parent:?}", domain.kind);
        }
        for (id, access) in self.accesses.iter_enumerated() {
            ensure!(access.on_chip.is_none() || access.is_plain && access.reads, "{id:?} cannot be kept on chip");
            ensure!(access.on_chip != Some(OnChip::Table) || !access.writes, "{id:?} is a table, but is written");
        }
        Visible::default().body(self, &self.body)
    }
}

/// What a statement can use.
#[derive(Clone, Default)]
struct Visible {
    values: BTreeSet<ExprId>,
    variables: BTreeSet<VariableId>,
    /// The domains of the sweeps round it, outermost first, and the folds that those compute.
    path: Vec<DomainId>,
    open_folds: Vec<ExprId>,
    /// The totals that have been swept, and wait to be combined.
    uncombined: BTreeSet<ExprId>,
    loops: Vec<LoopId>,
}

impl Visible {
    fn body(mut self, plan: &Plan, body: &[Stmt]) -> Verdict {
        body.iter().try_for_each(|stmt| self.stmt(plan, stmt))
    }

    fn stmt(&mut self, plan: &Plan, stmt: &Stmt) -> Verdict {
        let graph = &plan.graph;
        for operand in stmt.operands(graph) {
            ensure!(graph.on_host(operand) || self.values.contains(&operand), "{operand:?} is used, but not computed");
        }
        if let Some(touch) = stmt.touch(graph) {
            let has_access = plan.accesses.is_empty() || plan.find_access(touch, self.path.last().copied()).is_some();
            ensure!(has_access, "{:?} belongs to no access", touch.id);
        }
        match *stmt {
            Stmt::Let(id) => {
                match &graph[id].op {
                    Op::Map(..) => ensure!(!graph.on_host(id), "{id:?} is the host's to compute"),
                    Op::Load(_) | Op::Lent(_) => self.indices(plan, id)?,
                    Op::Literal(_)
                    | Op::Input(_)
                    | Op::Extent { .. }
                    | Op::Strip
                    | Op::Variable(_)
                    | Op::Fold(_)
                    | Op::Collective(_) => {
                        return Err(format!("a `Let` cannot compute {id:?}"));
                    }
                }
                self.values.insert(id);
            }
            Stmt::Read { id, variable } => {
                self.variable(plan, variable, id)?;
                self.values.insert(id);
            }
            Stmt::Declare { variable, copy_of } => {
                ensure!(copy_of.is_none_or(|other| self.variables.contains(&other)), "{variable:?} copies nothing");
                ensure!(graph.variables[variable].indices.depth() <= self.path.len(), "{variable:?} needs a sweep");
                ensure!(self.variables.insert(variable), "{variable:?} is declared twice");
            }
            Stmt::Assign { variable, value } => self.variable(plan, variable, value)?,
            Stmt::Store { place, value } => {
                super::store(graph, place, value).and_then(|()| self.indices(plan, place))?
            }
            Stmt::Feed { fold, value, .. } => {
                ensure!(self.open_folds.contains(&fold), "{fold:?} is fed outside its sweep");
                ensure!(graph[value].ty == graph[graph.operands(fold)[0]].ty, "{fold:?} is fed another type");
            }
            Stmt::Sweep(ref sweep) => self.sweep(plan, sweep)?,
            Stmt::Combine(ref totals) | Stmt::Check(ref totals) => {
                ensure!(self.path.is_empty(), "a combine is within a sweep");
                ensure!(totals.iter().all(|total| self.uncombined.remove(total)), "{totals:?} have not been swept");
                self.values.extend(totals);
            }
            Stmt::Barrier | Stmt::Agree(_) => ensure!(self.path.is_empty(), "a barrier is within a sweep"),
            Stmt::TeamBarrier => {
                ensure!(
                    matches!(self.path[..], [rows] if matches!(plan.kind(rows), DomainKind::Rows | DomainKind::Flat)),
                    "a team barrier has no row"
                );
            }
            Stmt::If { condition, ref sides } => {
                // Threads that took different sides would not meet at a barrier.
                ensure!(
                    graph[condition].ty == Ty::Bool && graph.depth(condition) == 0,
                    "{condition:?} is not one `bool`"
                );
                sides.iter().try_for_each(|side| self.clone().body(plan, side))?;
            }
            Stmt::Loop { label, ref body } => {
                Visible { loops: [&self.loops[..], &[label]].concat(), ..self.clone() }.body(plan, body)?;
            }
            Stmt::Solo(ref body) => {
                let waits = |(stmt, _): (&Stmt, _)| {
                    matches!(stmt, Stmt::Sweep(_) | Stmt::Combine(_) | Stmt::Check(_) | Stmt::Agree(_) | Stmt::Barrier)
                };
                ensure!(
                    self.path.is_empty() && !walk(body).any(waits),
                    "one thread cannot sweep, nor wait for the others"
                );
                Visible { loops: Vec::new(), ..self.clone() }.body(plan, body)?;
            }
            Stmt::Jump(jump) => ensure!(self.loops.contains(&jump.label()), "{jump:?} is outside its loop"),
            Stmt::Log(..) => ensure!(self.path.is_empty(), "a log is within a sweep"),
            Stmt::Report(status) => {
                ensure!(graph[status].ty == Ty::Fault && self.path.is_empty(), "{status:?} is no status")
            }
        }
        Ok(())
    }

    fn sweep(&mut self, plan: &Plan, sweep: &Sweep) -> Verdict {
        let Sweep { domain, ref folds, ref lengths, ref body } = *sweep;
        ensure!(*lengths == plan.graph.lengths(plan.domains[domain].space), "a sweep of {domain:?} has other extents");
        ensure!(plan.domains[domain].parent.as_ref() == self.path.last(), "{domain:?} is not within its parent");
        for &fold in folds {
            let here = (self.path.len(), plan.domains[domain].space);
            ensure!(plan.graph[fold].op.sweep() == Some(here), "{fold:?} is no fold over {domain:?}");
        }
        // No jump leaves a sweep.
        let mut inner = Visible { loops: Vec::new(), ..self.clone() };
        inner.path.push(domain);
        inner.open_folds.extend(folds);
        inner.body(plan, body)?;
        if self.path.is_empty() { &mut self.uncombined } else { &mut self.values }.extend(folds);
        Ok(())
    }

    /// Checks that the sweeps round a load or a store have the loop indices that it uses.
    fn indices(&self, plan: &Plan, load: ExprId) -> Verdict {
        for index in plan.graph.subscripts[plan.graph.load(load).subscript].loop_indices() {
            let space = self.path.get(index.depth).map(|&domain| plan.domains[domain].space);
            ensure!(space == Some(index.space), "{load:?} uses the index of a sweep that it is not in");
        }
        Ok(())
    }

    fn variable(&self, plan: &Plan, variable: VariableId, value: ExprId) -> Verdict {
        let own = plan.graph.variables[variable];
        ensure!(self.variables.contains(&variable), "{variable:?} is not declared");
        ensure!(own.ty == plan.graph[value].ty, "{variable:?} has another type than {value:?}");
        ensure!(own.indices | plan.graph.indices(value) == own.indices, "{value:?} varies, and {variable:?} does not");
        Ok(())
    }
}
