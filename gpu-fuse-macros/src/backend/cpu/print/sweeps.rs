//! Prints the CPU's sweeps, and their accumulators.

use super::Printer;
use crate::backend::cpu::outline::{Block, Column, Item, Plain, Shared, Tile, Tiles, lanes_per_block};
use crate::backend::{accumulator, balanced};
use crate::loop_ir::{ExprId, Sweep, walk};
use crate::text::{list, put};
use std::collections::BTreeSet;

/// A tree of pairs, which is how the runtime takes any number of accumulators.
pub(super) fn pairs(folds: &[ExprId], item: impl Fn(ExprId) -> String) -> String {
    let items: Vec<_> = folds.iter().map(|&fold| item(fold)).collect();
    if items.is_empty() { "()".into() } else { balanced(&items, &|first, second| format!("({first}, {second})")) }
}

impl Printer<'_> {
    pub(super) fn nest(&mut self, sweep: &Sweep, versions: &[Shared], plain: Option<&Plain>, is_in_loop: bool) {
        let (domain, last, names) = (sweep.domain, versions.len() - 1, pairs(&sweep.folds, |it| format!("__r{it}")));
        let tiles = list(versions.iter().map(|version| format!("Tiles::{:?}", version.tiles)));
        let (slot, moves) = (self.choices.len(), plain.is_some() && !sweep.lengths.is_empty());
        self.put_extents(sweep);
        let chosen = if moves { format!("MovingChoice::of(__c{slot}, __e{domain}[0])") } else { format!("__c{slot}") };
        put!(self, open "let {names} = match {chosen} {{");
        if let Some(plain) = plain {
            put!(self, open "PLAIN => {{");
            self.put_span(sweep);
            self.plain_nest(plain, is_in_loop);
            put!(self, close "}}");
        }
        let (grouped, options) = (std::mem::take(&mut self.grouped), format!("__arguments, {domain}, &[{tiles}]"));
        let choice = match plain {
            None if last == 0 => "0".into(),
            _ if moves && grouped.is_empty() => format!("MovingChoice::new({options}, false)"),
            _ if moves => format!("MovingChoice::new({options}, {})", grouped.join(" && ")),
            _ => format!("choose_version({options}, {})", plain.is_some()),
        };
        self.choices.push(format!("let __c{slot} = {choice};"));
        for (depth, version) in versions.iter().enumerate() {
            put!(self, open "{} => {{", if depth == last { "_".into() } else { depth.to_string() });
            (self.buffers, self.may_go_along) = (0, version.tiles == Tiles::EitherWay);
            self.put_span(sweep);
            self.shared(version);
            put!(self, "const B: usize = {};", lanes_per_block(self.buffers));
            put!(self, "__sums");
            put!(self, close "}}");
        }
        put!(self, close "}};");
    }

    /// Gives a sweep whose extents move its extents and its span.
    pub(super) fn resize(&mut self, sweep: &Sweep) {
        self.put_extents(sweep);
        self.put_span(sweep);
    }

    /// Each version has a span of its own, so that a plain loop's can stay in registers.
    fn put_span(&mut self, Sweep { domain, lengths, .. }: &Sweep) {
        if !lengths.is_empty() {
            put!(self, "let __d{domain} = Span::resized(&__u{domain}, &__e{domain});");
        }
    }

    /// Gives a sweep its extents if they move, and returns whether they do.
    pub(super) fn put_extents(&mut self, sweep: &Sweep) -> bool {
        let (domain, graph, words) = (sweep.domain, self.at.graph, self.layout.domains[sweep.domain]);
        if !sweep.lengths.is_empty() {
            let extents = graph.spaces[self.at.plan.domains[domain].space].iter().rev();
            let lengths = list(extents.map(|&it| if graph.on_host(it) { "0".into() } else { self.value(it) }));
            put!(
                self,
                "let __e{domain} = moved_extents(__words, {}, {}, [{lengths}]);",
                words.extent(0),
                words.origin(0)
            );
        }
        !sweep.lengths.is_empty()
    }

    pub(super) fn inner(&mut self, shared: &Shared) {
        self.resize(shared.sweep);
        self.shared(shared);
        put!(self, "let {} = __sums;", pairs(&shared.fed, |fold| format!("__s{fold}")));
        for &fold in &shared.fed {
            if shared.sweep.folds.contains(&fold) {
                self.define(fold, &format!("Reducer::finish(__s{fold})"));
            } else {
                put!(self, "Reducer::merge(__r{fold}, __s{fold});");
            }
        }
    }

    /// Leaves `__sums`: fresh accumulators for the folds that the sweep feeds.
    fn shared(&mut self, shared: &Shared) {
        let Shared { sweep, fed, block, reused, body, .. } = shared;
        let (domain, has_lanes) = (sweep.domain, *block != Block::One);
        let (types, names) = (pairs(fed, |it| accumulator(self.at.graph, it)), pairs(fed, |it| format!("__r{it}")));
        let span = if *block == Block::Tiled {
            let tiled = walk(&sweep.body).filter_map(|(stmt, _)| stmt.as_sweep());
            let along: BTreeSet<_> = tiled.map(|terms| self.goes_along_rows(domain, terms.domain)).collect();
            let along = Vec::from_iter(along).join(" || ");
            let span = format!("Span::for_tiles(&__d{domain}, {along})");
            match body.iter().find_map(|it| if let Item::Tiled(tile) = it { Some(tile) } else { None }) {
                Some(Tile { may_be_tall: true, sweep: terms, .. }) => {
                    let (name, terms) = (format!("__t{domain}_{}", terms.domain), terms.domain);
                    self.choices.push(format!("let {name} = Tall::new(__arguments, {domain}, {terms}, {along});"));
                    format!("Tall::lanes({name}, {span})")
                }
                _ => span,
            }
        } else {
            format!("__d{domain}")
        };
        put!(self, open "let __sums = Span::sweep::<{types}>(&{span}, {has_lanes}, &|__span, {names}| {{");
        self.blocks("__span", sweep, *block, |printer| {
            reused.iter().for_each(|&id| put!(printer, "let __m{id} = Reused::<{}>::UNINIT;", printer.ty(id)));
            printer.body(body);
        });
        put!(self, close "}});");
    }

    /// The loop over the blocks of `span`, whose body `print` prints.
    pub(super) fn blocks(&mut self, span: &str, sweep: &Sweep, block: Block, print: impl FnOnce(&mut Self)) {
        let (most, advance) = match block {
            Block::One => ("1".into(), "advance"),
            Block::Full => ("B".into(), "advance"),
            Block::Prefetched => (format!("Span::prefetched_lanes(&__d{}, B)", sweep.domain), "advance"),
            Block::Nested | Block::Tiled => {
                (format!("Span::nested_lanes(__arguments, {}, B)", sweep.domain), "advance")
            }
            Block::Folded => ("B".into(), "advance_folded"),
        };
        put!(self, "let mut __blocks = Blocks::<{}>::new({span}, {most});", self.at.plan.rank(sweep.domain));
        let (before, known) = (self.out.mark(), self.lasting.len());
        put!(self, open "while let Some(__at{}) = Blocks::{advance}(&mut __blocks) {{", self.at.path.len());
        let inner = self.at.enter(sweep.domain, block != Block::One);
        let outer = std::mem::replace(&mut self.at, inner);
        print(self);
        self.at = outer;
        put!(self, close "}}");
        if block != Block::One {
            self.out.insert(before, &self.lasting.split_off(known).join(" "));
        }
    }

    /// Declares `__r{fold}`, with an accumulator for each lane.
    pub(super) fn lane_reducer(&mut self, fold: ExprId) {
        let room = format!("LaneBuffer::take(&mut __l{fold}, {}.len)", self.block());
        self.bind(format!("__l{fold}"), "_", &format!("LaneBuffer::<{}, B>::UNINIT", accumulator(self.at.graph, fold)));
        self.bind(format!("__r{fold}"), "_", &format!("LaneReducer::new({room})"));
    }

    pub(super) fn per_lane(&mut self, sweep: &Sweep, columns: &[Column], body: &[Item]) {
        self.resize(sweep);
        sweep.folds.iter().for_each(|&fold| self.lane_reducer(fold));
        let outer = std::mem::replace(&mut self.columns, columns.to_vec());
        self.blocks(&format!("&__d{}", sweep.domain), sweep, Block::One, |printer| printer.body(body));
        self.columns = outer;
        for &fold in &sweep.folds {
            self.output(fold, None);
            put!(self, "LaneReducer::finish(&__r{fold}, __o{fold});");
            put!(self, "let __v{fold} = filled(__o{fold});");
        }
    }

    pub(super) fn feed(&mut self, id: ExprId, value: ExprId, position: Option<ExprId>) {
        let one_position = position.map_or("0".into(), |position| self.value(position));
        let Some(lanes) = self.at.lanes else {
            let (method, partial) =
                if self.is_plain { ("gather", format!(" &mut __q{id},")) } else { ("push", String::new()) };
            return put!(self, "Reducer::{method}(__r{id},{partial} {}, {one_position});", self.value(value));
        };
        let values = self.spread(value);
        match self.at.graph[id].op.as_fold() {
            Some(fold) if fold.depth > lanes => {
                put!(self, "LaneReducer::push(&mut __r{id}, {values}, {one_position});")
            }
            Some(_) => put!(
                self,
                "Reducer::extend(__r{id}, {values}, {});",
                position.map_or("&[]".into(), |it| self.spread(it))
            ),
            None => put!(self, "__take({values}, {});", position.map_or("&[]".into(), |it| self.spread(it))),
        }
    }
}
