//! Prints the GPU's sweep over rows, and its passes over each row.

use super::Printer;
use crate::backend::accumulator;
use crate::backend::cuda::outline::{Held, Item, RowPass};
use crate::loop_ir::{AccessId, DomainId, ExprId, Sweep};
use crate::text::put;

impl Printer<'_> {
    pub(super) fn rows(&mut self, sweep: &Sweep, tables: &[(AccessId, DomainId)], body: &[Item]) {
        self.begin_totals(sweep);
        for &(id, domain) in tables {
            let slot = self.at.plan.accesses[id].sweep_slot(1);
            let arguments = format!("D{domain}(), p.room{id}, p.d{domain}, p.a{id}.skip<{slot}>()");
            put!(self, "const Table<{}> held{id}({arguments});", self.element(id));
        }
        self.iterate(sweep, "Rows", "", body);
    }

    pub(super) fn row_pass(&mut self, pass: &RowPass) {
        let (domain, folds) = (pass.sweep.domain, &pass.sweep.folds);
        if pass.is_first {
            let words = self.words(pass.sweep);
            put!(self, "const Row{} row{domain}({words}, at0);", self.iterator_arguments(domain));
            for &id in &self.at.plan.domains[domain].reused {
                put!(self, "Reused<{}, D{domain}> reused{id};", self.ty(id));
            }
        }
        self.inside(domain, |printer| pass.fetches.iter().for_each(|&(load, copy)| printer.fetch(domain, load, copy)));
        if let Some(max) = pass.taken_with {
            let sum = folds[0];
            put!(self, "{} v{sum} = m{max}.result();", self.ty(sum));
            put!(self, open "if (D{domain}::IS_SHORT) {{");
            self.reduce_row(pass);
            put!(self, "v{sum} = m{sum}.result();");
            return put!(self, close "}}");
        }
        self.reduce_row(pass);
        for &fold in folds {
            let value =
                if self.is_shift(domain, fold) { format!("greatest(m{fold})") } else { format!("m{fold}.result()") };
            self.define(fold, &value);
        }
    }

    /// Whether `fold` is a maximum by which a later pass shifts a sum of exponentials.
    fn is_shift(&self, domain: DomainId, fold: ExprId) -> bool {
        self.at.plan.domains[domain].shifted_sums.values().any(|&max| max == fold)
    }

    fn fetch(&mut self, domain: DomainId, load: ExprId, copy: Held) {
        let rest = match copy {
            Held::Access(id) => format!("p.room{id}"),
            Held::Fetched(_) => format!("Room(), {}", self.guard(load).unwrap_or("true".into())),
        };
        put!(self, "const auto {} = row{domain}.copy{}({}, {rest});", copy.name(), self.mode(load), self.cursor(load));
    }

    /// Prints a pass, and merges its folds over the team.
    fn reduce_row(&mut self, pass: &RowPass) {
        let (domain, folds) = (pass.sweep.domain, &pass.sweep.folds);
        for &fold in folds {
            let is_shift = self.is_shift(domain, fold);
            let ty = if is_shift {
                format!("Shift<D{domain}, {}>", self.ty(fold))
            } else {
                accumulator(self.at.graph, fold)
            };
            put!(self, "RowReducer<D{domain}, {ty}> r{fold};");
        }
        self.between(domain, &format!("PASS(D{domain}, row{domain}, {}, {{", pass.is_backwards), &pass.body, "})");
        if !folds.is_empty() {
            let states = self.partials(folds);
            put!(self, "grid.combine(at0.team, {states});");
        }
    }
}
