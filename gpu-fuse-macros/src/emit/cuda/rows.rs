//! Prints a CUDA sweep over rows, and its passes over each row. The header's `rows.cuh` says how a row is shared out.

use super::Printer;
use crate::emit::put;
use crate::graph::Id;
use crate::plan::{Holding, Stmt, Sweep};
use std::collections::{BTreeMap, BTreeSet};

/// What the passes over the current row have declared so far.
#[derive(Default)]
pub(super) struct Row {
    /// For each class, how many passes a long row has made.
    passes: BTreeMap<usize, usize>,
    held: BTreeSet<usize>,
    /// The values that have been stored in `kept{id}`.
    kept: BTreeSet<Id>,
    /// The copy that each load of the open pass reads, if its site has no holding.
    pub(super) fetched: BTreeMap<Id, String>,
}

impl Printer<'_> {
    pub(super) fn rows(&mut self, sweep: &Sweep) {
        self.begin_totals(sweep);
        for (index, site) in self.layout.sites.iter().enumerate() {
            let (Some(Holding::Table), Some(class)) = (site.holding, site.class) else { continue };
            if self.plan.classes[class].parent == Some(sweep.class) {
                let (element, slot) = (self.element(index), site.slots[1]);
                let arguments = format!("C{class}(), p.room{index}, p.s{class}, p.a{index}.skip<{slot}>()");
                put!(self, "const Table<{element}> held{index}({arguments});");
            }
        }
        self.iterate(sweep, "Rows", "");
        self.row = Row::default();
    }

    pub(super) fn pass(&mut self, sweep: &Sweep) {
        let (class, reuse) = (sweep.class, &self.layout.reuse[sweep.class]);
        if !self.row.passes.contains_key(&class) {
            put!(self, "const Row{} row{class}(p.s{class}, at0);", self.kind(class));
            reuse.kept.iter().for_each(|&id| put!(self, "Kept<{}, C{class}> kept{id};", self.ty(id)));
        }
        let earlier = *self.row.passes.entry(class).or_default();
        self.start_loads(sweep);

        if let Some((sum, max)) = sweep.folds.first().and_then(|sum| reuse.shifted_sums.get_key_value(sum)) {
            // A long row has had this sum with its maximum.
            put!(self, "{} v{sum} = m{max}.result();", self.ty(*sum));
            put!(self, "if (C{class}::IS_SHORT) {{");
            self.reduce_row(sweep, false);
            put!(self, "v{sum} = m{sum}.result();");
            return put!(self, "}}");
        }
        self.reduce_row(sweep, earlier % 2 == 1);
        self.row.passes.insert(class, earlier + 1);
        for &fold in &sweep.folds {
            let value =
                if self.is_shift(class, fold) { format!("greatest(m{fold})") } else { format!("m{fold}.result()") };
            self.define(fold, &value);
        }
    }

    /// Whether `fold` is a maximum by which a later pass shifts a sum of exponentials.
    fn is_shift(&self, class: usize, fold: Id) -> bool {
        self.layout.reuse[class].shifted_sums.values().any(|&max| max == fold)
    }

    /// Starts the loads of a pass, but for those that an earlier one holds.
    fn start_loads(&mut self, sweep: &Sweep) {
        let class = sweep.class;
        self.path.push(class);
        self.row.fetched.clear();
        for stmt in &sweep.body {
            let &Stmt::Let(id) = stmt else { continue };
            if self.plan.code.access_of(id).is_none() || self.fuses(stmt) {
                continue;
            }
            let (site, cursor, slot) = self.cursor(id);
            let (name, rest) = match self.layout.sites[site].holding {
                Some(Holding::Copy) if self.row.held.insert(site) => (format!("held{site}"), format!("p.room{site}")),
                Some(_) => continue,
                None => {
                    let name = format!("fetched{}", self.fresh());
                    self.row.fetched.insert(id, name.clone());
                    (name, format!("Room(), {}", self.guard(id).unwrap_or("true".into())))
                }
            };
            put!(self, "const auto {name} = row{class}.copy<M{site}, {slot}>({cursor}, {rest});");
        }
        self.path.pop();
    }

    /// Prints a pass, and merges its folds over the team.
    fn reduce_row(&mut self, sweep: &Sweep, backwards: bool) {
        let class = sweep.class;
        for &fold in &sweep.folds {
            let reducer = if self.is_shift(class, fold) {
                format!("Shift<C{class}, {}>", self.ty(fold))
            } else {
                self.reducer(fold)
            };
            put!(self, "RowReducer<C{class}, {reducer}> r{fold};");
        }
        self.within(class, &format!("PASS(C{class}, row{class}, {backwards}, {{"), &sweep.body, "})");
        if !sweep.folds.is_empty() {
            let states = self.partials(&sweep.folds);
            put!(self, "grid.combine(at0.team, {states});");
        }
    }

    pub(super) fn is_kept(&self, id: Id) -> bool {
        self.path.last().is_some_and(|&class| self.layout.reuse[class].kept.contains(&id))
    }

    /// `value`, which computes `id`, so changed that a short row computes it only once.
    pub(super) fn keeping(&mut self, id: Id, value: &str) -> String {
        let (class, place) = (self.path[1], format!("at1.of(kept{id}, k)"));
        if self.row.kept.insert(id) {
            format!("C{class}::IS_SHORT ? {place} = {value} : {value}")
        } else {
            format!("C{class}::IS_SHORT ? {place} : {value}")
        }
    }
}
