//! Prints the version of a nest that has no lanes: plain loops, which take one element or one group at a time.

use super::sweeps::pairs;
use super::{Printer, declaration};
use crate::backend::accumulator;
use crate::backend::cpu::outline::{Groups, Plain, Step};
use crate::loop_ir::{ExprId, Stmt, walk};
use crate::text::put;
use std::collections::BTreeSet;

impl Printer<'_> {
    /// An outermost sweep, as an expression for its accumulators.
    pub(super) fn plain_nest(&mut self, plain: &Plain, is_in_loop: bool) {
        let (folds, domain) = (&plain.sweep.folds, plain.sweep.domain);
        let (types, names) = (pairs(folds, |it| accumulator(self.at.graph, it)), pairs(folds, |it| format!("__r{it}")));
        let closure = format!("{}move |__span, __words, {names}|", if is_in_loop { "#[inline(always)] " } else { "" });
        put!(self, open "Span::sweep_plainly::<{types}, _>(__d{domain}, __words, {closure} {{");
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
        let takes_groups = groups.as_ref().map(|groups| self.takes_groups(groups));
        // Short pieces bound the rounding error of their partial results.
        let most = match &takes_groups {
            _ if fed.is_empty() => "!0".into(),
            Some(test) => format!("if {test} {{ GROUP * STEPS }} else {{ STEPS }}"),
            None => "STEPS".into(),
        };
        put!(self, open "while let Some((mut __at{depth}, __end)) = Pieces::advance(&mut __pieces, {most}) {{");
        fed.iter().for_each(|fold| put!(self, "let mut __q{fold} = zero();"));
        groups.iter().zip(&takes_groups).for_each(|(groups, test)| self.groups(groups, test));
        put!(self, open "while __at{depth}[0] < __end {{");
        self.body(body);
        self.at = outer;
        put!(self, "Pieces::skip(&mut __at{depth}, 1);");
        put!(self, close "}}");
        fed.iter().for_each(|fold| put!(self, "Reducer::settle(__r{fold}, __q{fold});"));
        put!(self, close "}}");
    }

    /// The stride of a load or a place along the rows of the innermost open sweep.
    fn row_stride(&self, id: ExprId) -> String {
        let slot = self.at.access(id).1.sweep_slot(self.at.path.len() - 1);
        format!("Cursor::stride({}, {slot})", self.first_element(id, 0))
    }

    /// The test that the strides are as the groups expect, and that all their guards hold.
    fn takes_groups(&mut self, groups: &Groups) -> String {
        let touched =
            || groups.loads.iter().copied().chain(groups.stores.iter().map(|&(place, step, _)| (place, step)));
        let is_followed =
            |id| self.at.graph.subscripts[self.at.graph.load(id).subscript].follows(self.at.path.len() - 1);
        let expected = touched().filter(|&(id, _)| is_followed(id)).filter_map(|(id, step)| match step {
            Step::None => Some(format!("{} == 0 &&", self.row_stride(id))),
            Step::One => Some(format!("{} == 1 &&", self.row_stride(id))),
            Step::Stride => None,
        });
        let name = format!("__g{}", self.choices.len());
        self.choices.push(format!("let {name} = {} true;", expected.collect::<String>()));
        self.grouped.push(name.clone());
        touched().fold(name, |test, (id, _)| format!("{test} && {}", self.guard(id)))
    }

    /// Takes groups from the current piece. A reduction leaves the last element, which an earlier turn of a loop has often
    /// just stored: a vector could load that only once the store had reached the cache.
    fn groups(&mut self, Groups { loads, maps, stores, feeds }: &Groups, test: &str) {
        let (graph, at) = (self.at.graph, format!("__at{}[0]", self.at.path.len() - 1));
        let stride = |printer: &Self, id, step| match step {
            Step::None => "0".into(),
            Step::One => "1".into(),
            Step::Stride => printer.row_stride(id),
        };
        let is_left = format!("{at} + GROUP {} __end", if feeds.is_empty() { "<=" } else { "<" });
        put!(self, open "if {is_left} && {test} {{");
        for &(fold, _) in feeds {
            put!(self, "let mut __h{fold} = [<{} as Monoid>::identity(); GROUP];", accumulator(graph, fold));
        }
        put!(self, open "while {is_left} {{");
        self.count(&format!("GROUP * {}", loads.len() + maps.len() + stores.len() + feeds.len()));
        for &(id, step) in loads {
            put!(self, "let __h{id} = Cursor::get_group({}, {});", self.cursor(id).0, stride(self, id, step));
        }
        (0..stores.len()).for_each(|index| put!(self, "let mut __n{index} = [zero(); GROUP];"));
        put!(self, open "let mut __k = 0; while __k < GROUP {{");
        loads.iter().for_each(|(id, _)| put!(self, "let __v{id} = __h{id}[__k];"));
        put!(self, "{}", declaration(&maps.iter().map(|&id| (format!("__v{id}"), self.ty(id))).collect()));
        maps.iter().for_each(|&id| put!(self, "__v{id} = {};", self.expression(id)));
        stores.iter().enumerate().for_each(|(index, it)| put!(self, "__n{index}[__k] = {};", self.value(it.2)));
        for &(fold, value) in feeds {
            let (monoid, value) = (accumulator(graph, fold), self.value(value));
            put!(self, "__h{fold}[__k] = <{monoid} as Monoid>::combine(__h{fold}[__k], {value});");
        }
        put!(self, "__k += 1;");
        put!(self, close "}}");
        for (index, &(place, step, _)) in stores.iter().enumerate() {
            put!(self, "Cursor::put_group({}, {}, __n{index});", self.cursor(place).0, stride(self, place, step));
        }
        put!(self, "Pieces::skip(&mut __at{}, GROUP);", self.at.path.len() - 1);
        put!(self, close "}}");
        for &(fold, _) in feeds {
            let joined = format!("join_group::<{}>(__h{fold})", accumulator(graph, fold));
            put!(self, "Reducer::gather(__r{fold}, &mut __q{fold}, {joined}, 0);");
        }
        put!(self, close "}}");
    }
}
