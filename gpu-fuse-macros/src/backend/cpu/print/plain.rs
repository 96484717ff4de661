//! Prints the version of a nest that has no lanes: plain loops, which take one element or one group at a time.

use super::Printer;
use super::sweeps::pairs;
use crate::backend::accumulator;
use crate::backend::cpu::outline::{Item, Plain};
use crate::loop_ir::{Stmt, walk};
use crate::text::put;
use std::collections::BTreeSet;

impl Printer<'_> {
    /// An outermost sweep, as an expression for its accumulators.
    pub(super) fn plain_nest(&mut self, plain: &Plain, is_in_loop: bool) {
        let (folds, domain) = (&plain.sweep.folds, plain.sweep.domain);
        let (types, names) = (pairs(folds, |it| accumulator(self.at.graph, it)), pairs(folds, |it| format!("__r{it}")));
        let has_groups = |item: &Item| matches!(item, Item::Plain(Plain { groups: Some(_), .. }));
        let is_wide = plain.groups.is_some() && self.at.plan.rank(domain) > 1 || plain.body.iter().any(has_groups);
        let inline = if is_in_loop || is_wide { "#[inline(always)] " } else { "" };
        let (method, closure) =
            (if is_wide { "widely" } else { "plainly" }, format!("move |__span, __words, {names}|"));
        put!(self, open "Span::sweep_{method}::<{types}, _>(__d{domain}, __words, {inline}{closure} {{");
        self.is_plain = true;
        self.pieces(plain);
        self.is_plain = false;
        put!(self, close "}})");
    }

    /// An inner sweep.
    pub(super) fn plain(&mut self, plain: &Plain) {
        let sweep = plain.sweep;
        for &fold in &sweep.folds {
            put!(self, "let __r{fold} = &mut <{} as Reducer>::new();", accumulator(self.at.graph, fold));
        }
        self.pieces(plain);
        sweep.folds.iter().for_each(|&fold| self.define(fold, &format!("Reducer::finish(*__r{fold})")));
    }

    fn pieces(&mut self, Plain { sweep, groups, body }: &Plain) {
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
        let inner = self.at.enter(sweep.domain, false);
        let outer = std::mem::replace(&mut self.at, inner);
        let cursors = groups.as_ref().map_or(Vec::new(), |groups| self.begin_cursors(groups));
        let takes_groups = groups.as_ref().map(|groups| self.takes_groups(groups, &cursors));
        // Short pieces bound the rounding error of their partial results.
        let most = match &takes_groups {
            _ if fed.is_empty() => "!0".into(),
            Some(test) => format!("if {test} {{ GROUP * STEPS }} else {{ STEPS }}"),
            None => "STEPS".into(),
        };
        put!(self, open "while let Some((mut __at{depth}, __end)) = Pieces::advance(&mut __pieces, {most}) {{");
        fed.iter().for_each(|fold| put!(self, "let mut __q{fold} = zero();"));
        self.seek_cursors(&cursors);
        groups.iter().zip(&takes_groups).for_each(|(groups, test)| self.groups(groups, &cursors, test));
        put!(self, open "while __at{depth}[0] < __end {{");
        self.body(body);
        self.step_cursors(&cursors);
        self.stepped.clear();
        self.at = outer;
        put!(self, "Pieces::step(&mut __at{depth});");
        put!(self, close "}}");
        fed.iter().for_each(|fold| put!(self, "Reducer::settle(__r{fold}, __q{fold});"));
        put!(self, close "}}");
    }
}
