//! Prints a collective: a closure that computes its values, one that uses its results, and the call that gets both.

use super::Printer;
use super::sweeps::pairs;
use crate::backend::accumulator;
use crate::backend::cpu::outline::{Collected, lanes_per_block};
use crate::text::{list, put};

impl Printer<'_> {
    pub(super) fn collective(&mut self, Collected { call, values, results }: &Collected) {
        let (folds, [outer, inner]) = (&call.results.folds, [call.results, call.values].map(|sweep| sweep.domain));
        let (types, names) = (pairs(folds, |it| accumulator(self.at.graph, it)), pairs(folds, |it| format!("__r{it}")));
        put!(self, open "let {names} = {{");
        (self.buffers, self.may_go_along) = (0, false);
        self.resize(call.results);
        self.resize(call.values);

        let within = self.at.enter(outer, false);
        let outside = std::mem::replace(&mut self.at, within.clone());
        put!(self, open "let __compute = |__span: &Span, __take: &mut Take<'_, {}>| {{", self.ty(call.collective.value));
        self.blocks("__span", call.values, values.0, |printer| printer.body(&values.1));
        put!(self, close "}};");
        self.at = within.enter(inner, false);
        let arrays = call.arrays(&outside).into_iter().map(|(id, slot)| self.lent(id, slot));
        let arguments = list(arrays.chain(call.collective.measures.iter().map(|&id| self.value(id))));
        self.at = outside;

        put!(self, open "let __use = |__span: &Span, __next: &mut Next<'_, {}>, {names}: &mut {types}| {{", self.ty(call.id));
        self.blocks("__span", call.results, results.0, |printer| printer.body(&results.1));
        put!(self, close "}};");
        put!(self, "const B: usize = {};", lanes_per_block(self.buffers));
        let function = format!("{}::<{}>", call.collective.kind.row().name, list(call.types(&self.at)));
        let function = function.trim_end_matches("::<>");
        put!(self, "collect((__d{outer}, &__use), (__d{inner}, &__compute), |__job| {function}(__job, {arguments}))");
        put!(self, close "}};");
    }
}
