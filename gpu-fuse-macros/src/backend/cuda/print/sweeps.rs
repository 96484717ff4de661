//! Prints the GPU's sweeps, and the reductions that they compute.

use super::Printer;
use crate::backend::cuda::enter;
use crate::backend::cuda::outline::Item;
use crate::backend::{accumulator, balanced, halves};
use crate::contract::Collective;
use crate::loop_ir::{AccessId, DomainId, ExprId, Sweep};
use crate::text::{list, put};
use std::collections::BTreeSet;

/// The template argument that says whether each block works alone. The runtime defines `REPLICATED` for each launch.
fn alone(may_be_replicated: bool) -> &'static str {
    if may_be_replicated { "REPLICATED" } else { "false" }
}

impl Printer<'_> {
    /// The template arguments of a domain's iterator.
    pub(super) fn iterator_arguments(&self, domain: DomainId) -> String {
        format!("<D{domain}, {}>", self.at.plan.rank(domain))
    }

    /// The name of the words of a sweep's domain. If its extents move, this declares a copy that has them.
    pub(super) fn words(&mut self, sweep: &Sweep) -> String {
        let (domain, graph) = (sweep.domain, self.at.graph);
        if sweep.lengths.is_empty() {
            return format!("p.d{domain}");
        }
        self.states += 1;
        let extents = graph.spaces[self.at.plan.domains[domain].space].iter().rev();
        let lengths = list(extents.map(|&it| if graph.on_host(it) { "0".into() } else { self.value(it) }));
        put!(self, "const auto words{} = moved<D{domain}>(p.d{domain}, {{{lengths}}});", self.states);
        format!("words{}", self.states)
    }

    /// Calls `print` as if within a sweep of `domain`.
    pub(super) fn inside(&mut self, domain: DomainId, print: impl FnOnce(&mut Self)) {
        let inner = enter(&self.at, domain);
        let outer = std::mem::replace(&mut self.at, inner);
        print(self);
        self.at = outer;
    }

    /// Prints the body of a sweep of `domain`, between the lines `open` and `close`.
    pub(super) fn between(&mut self, domain: DomainId, open: &str, body: &[Item], close: &str) {
        self.out.open(open);
        self.inside(domain, |printer| printer.body(body));
        self.out.close(close);
    }

    /// Prints a sweep as a loop over an iterator of the type `name`.
    pub(super) fn iterate(&mut self, sweep: &Sweep, name: &str, arguments: &str, body: &[Item]) {
        let (domain, depth, words) = (sweep.domain, self.at.path.len(), self.words(sweep));
        let iterator = format!("{name}{} at{depth}({words}{arguments})", self.iterator_arguments(domain));
        let rolled = if self.is_long { "ROLLED " } else { "" };
        self.between(domain, &format!("{rolled}for ({iterator}; at{depth}.next();) {{"), body, "}");
    }

    /// Declares the accumulators of an outermost sweep.
    pub(super) fn begin_totals(&mut self, sweep: &Sweep) {
        sweep.folds.iter().for_each(|&fold| put!(self, "{} r{fold};", accumulator(self.at.graph, fold)));
    }

    /// Declares one state that has every fold's partial state, for threads to merge, and returns its name. Each
    /// fold's part of it is called `m{fold}`.
    pub(super) fn partials(&mut self, folds: &[ExprId]) -> String {
        if let [fold] = folds {
            put!(self, "auto m{fold} = r{fold}.partial();");
            return format!("m{fold}");
        }
        self.states += 1;
        let name = format!("states{}", self.states);
        let parts: Vec<_> = folds.iter().map(|fold| format!("r{fold}.partial()")).collect();
        put!(self, "auto {name} = {};", balanced(&parts, &|first, second| format!("join({first}, {second})")));
        self.name_parts(&name, "m", folds);
        name
    }

    /// Names each fold's part of a `state`, by a `letter` and its number.
    pub(super) fn name_parts(&mut self, state: &str, letter: &str, folds: &[ExprId]) {
        if let [fold] = folds {
            return put!(self, "const auto& {letter}{fold} = {state};");
        }
        let (first, second) = halves(folds);
        self.name_parts(&format!("{state}.first"), letter, first);
        self.name_parts(&format!("{state}.second"), letter, second);
    }

    pub(super) fn combine(&mut self, folds: &[ExprId], finishes: bool) {
        let (states, alone) = (self.partials(folds), alone(self.at.plan.are_replicable(folds)));
        if finishes {
            put!(self, "if (!grid.finish<{alone}>({states})) return;");
        } else {
            put!(self, "grid.combine(grid.team<{alone}>(), {states});");
        }
        folds.iter().for_each(|&fold| self.define(fold, &format!("m{fold}.result()")));
    }

    /// `operands` are the value, and perhaps its position.
    pub(super) fn feed(&mut self, id: ExprId, operands: &[ExprId]) {
        let values = |printer: &Self| list(operands.iter().map(|&operand| printer.value(operand)));
        let Some(lanes) = self.at.lanes else { return put!(self, "if (at0.leader) push(r{id}, {});", values(self)) };
        let batches = list(operands.iter().map(|&operand| self.spread(operand)));
        match self.at.graph[id].op.as_fold() {
            // The fold of a serial sweep has an accumulator for each lane.
            Some(fold) if fold.depth > lanes => {
                self.locals = Some(BTreeSet::new());
                put!(self, "EACH(k, at{lanes}.N) push(r{id}[k], {});", values(self));
                self.locals = None;
            }
            Some(_) => put!(self, "r{id}.add(at{lanes}.live, {batches});"),
            None if self.at.graph.collective(id).kind == Collective::VectorScan => {
                put!(self, "scan.put_values(at1, {batches});")
            }
            None => put!(self, "at1.feed({batches});"),
        }
    }

    pub(super) fn flat(&mut self, sweep: &Sweep, is_backwards: bool, filled: &BTreeSet<AccessId>, body: &[Item]) {
        self.begin_totals(sweep);
        let alone = alone(self.at.plan.domains[sweep.domain].is_replicable);
        self.iterate(sweep, "Flat", &format!(", grid.team<{alone}>(), {is_backwards}"), body);
        filled.iter().for_each(|access| put!(self, "held{access}.is_full = true;"));
    }

    pub(super) fn serial(&mut self, sweep: &Sweep, body: &[Item]) {
        let batch = self.batch();
        sweep.folds.iter().for_each(|&fold| put!(self, "{} r{fold}[{batch}.N];", accumulator(self.at.graph, fold)));
        self.iterate(sweep, "Serial", "", body);
        for &fold in &sweep.folds {
            self.declare_batch(fold);
            put!(self, "EACH(k, {batch}.N) v{fold}[k] = r{fold}[k].result();");
        }
    }
}
