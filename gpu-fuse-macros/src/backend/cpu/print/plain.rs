//! Prints the version of a nest that has no lanes: plain loops, which take one element at a time.

use super::Printer;
use super::sweeps::pairs;
use crate::backend::accumulator;
use crate::backend::cpu::outline::Item;
use crate::loop_ir::{Stmt, Sweep, walk};
use crate::text::put;
use std::collections::BTreeSet;

impl Printer<'_> {
    /// An outermost sweep, as an expression for its accumulators.
    pub(super) fn plain_nest(&mut self, sweep: &Sweep, body: &[Item], is_in_loop: bool) {
        let (folds, domain) = (&sweep.folds, sweep.domain);
        let (types, names) = (pairs(folds, |it| accumulator(self.at.graph, it)), pairs(folds, |it| format!("__r{it}")));
        let closure = format!("{}move |__span, __words, {names}|", if is_in_loop { "#[inline(always)] " } else { "" });
        put!(self, open "Span::sweep_plainly::<{types}, _>(__d{domain}, __words, {closure} {{");
        self.is_plain = true;
        self.pieces(sweep, body);
        self.is_plain = false;
        put!(self, close "}})");
    }

    /// An inner sweep.
    pub(super) fn plain(&mut self, sweep: &Sweep, body: &[Item]) {
        for &fold in &sweep.folds {
            put!(self, "let __r{fold} = &mut <{} as Reducer>::new();", accumulator(self.at.graph, fold));
        }
        self.pieces(sweep, body);
        sweep.folds.iter().for_each(|&fold| self.define(fold, &format!("Reducer::finish(*__r{fold})")));
    }

    fn pieces(&mut self, sweep: &Sweep, body: &[Item]) {
        let (depth, rank, words) =
            (self.at.path.len(), self.at.plan.rank(sweep.domain), self.layout.domains[sweep.domain]);
        let all = match self.put_extents(sweep) {
            true => format!("Pieces::of(__e{})", sweep.domain),
            false => format!("Pieces::<{rank}>::all(__words, {}, {})", words.count(), words.extent(0)),
        };
        put!(self, "let mut __pieces = {};", if depth == 0 { format!("Pieces::within({all}, __span)") } else { all });

        let own = walk(&sweep.body).filter(|(_, inner)| inner.is_none());
        let fed: BTreeSet<_> =
            own.filter_map(|(stmt, _)| if let Stmt::Feed { fold, .. } = stmt { Some(*fold) } else { None }).collect();
        // Short pieces bound the rounding error of their partial results.
        let most = if fed.is_empty() { "!0" } else { "STEPS" };
        put!(self, open "while let Some((mut __at{depth}, __end)) = Pieces::advance(&mut __pieces, {most}) {{");
        fed.iter().for_each(|fold| put!(self, "let mut __q{fold} = zero();"));
        put!(self, open "while __at{depth}[0] < __end {{");
        let inner = self.at.enter(sweep.domain, false);
        let outer = std::mem::replace(&mut self.at, inner);
        self.body(body);
        self.at = outer;
        put!(self, "Pieces::step(&mut __at{depth});");
        put!(self, close "}}");
        fed.iter().for_each(|fold| put!(self, "Reducer::settle(__r{fold}, __q{fold});"));
        put!(self, close "}}");
    }
}
