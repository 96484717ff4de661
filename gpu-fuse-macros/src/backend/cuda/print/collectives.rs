//! Prints a collective: a lambda that computes its values, one that uses its results, and the call that gets both.

use super::Printer;
use crate::backend::collective::Call;
use crate::backend::cuda::outline::Item;
use crate::contract::Collective;
use crate::text::{list, put};

impl Printer<'_> {
    pub(super) fn collective(&mut self, call: &Call, are_fixed: bool, values: &[Item], results: &[Item]) {
        let [outer, inner] = [call.results, call.values].map(|sweep| sweep.domain);
        self.begin_totals(call.results);
        let words = self.words(call.results);
        if call.collective.kind == Collective::VectorScan {
            return self.scan(call, &words, values, results);
        }
        let words = list([words, self.words(call.values)]);
        let (value, result) = (self.ty(call.collective.value), self.ty(call.id));
        put!(self, open "{{");
        let open = format!("const auto compute = [&](Fed<{value}, D{inner}> at1) {{");
        self.inside(outer, |printer| printer.between(inner, &open, values, "return at1; };"));
        let open = format!("const auto use = [&](const Result<D{outer}::RANK>& at0, const {result} v{}) {{", call.id);
        self.between(outer, &open, results, "};");

        let mut arguments = vec![format!("make_job<{value}, D{outer}, D{inner}>(grid, {words}, compute, use)")];
        let (arrays, within) = (call.arrays(&self.at), self.at.enter(outer, false).enter(inner, false));
        let outside = std::mem::replace(&mut self.at, within);
        arguments.extend(arrays.into_iter().map(|(id, slot)| self.lent(id, slot)));
        self.at = outside;
        arguments.extend(call.collective.measures.iter().map(|&id| self.value(id)));
        arguments.extend((call.collective.kind == Collective::Segments).then(|| format!("share{outer}, {are_fixed}")));
        put!(self, "{}<{}>({});", call.collective.kind.row().name, list(call.types(&self.at)), list(arguments));
        put!(self, close "}}");
    }

    /// A scan of a vector moves whole packs, except at its end. So it needs each body for two types of batch, which a
    /// macro gives and a lambda cannot.
    fn scan(&mut self, call: &Call, words: &str, values: &[Item], results: &[Item]) {
        let (outer, inner, rule) = (call.results.domain, call.values.domain, list(call.types(&self.at)));
        put!(self, open "for (Scan<{rule}, D{outer}::N> scan(grid, {words}); scan.next();) {{");
        self.inside(outer, |printer| printer.between(inner, &format!("IN_CHUNK(D{inner}, at1, {{"), values, "})"));
        put!(self, "if (!scan.accumulate()) continue;");
        self.between(outer, &format!("IN_CHUNK(D{outer}, at0, {{"), results, "})");
        put!(self, close "}}");
    }
}
