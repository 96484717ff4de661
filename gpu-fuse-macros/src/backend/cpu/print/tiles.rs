//! Prints the CPU's tiles. In their loops, `__j` counts the terms and `__k` the lanes.

use super::sweeps::pairs;
use super::{Printer, declaration, lane};
use crate::backend::accumulator;
use crate::backend::cpu::outline::{Operand, Tile};
use crate::loop_ir::{DomainId, ExprId};
use crate::text::{list, put};
use std::collections::BTreeMap;

impl Tile<'_> {
    fn folds(&self) -> Vec<ExprId> {
        self.feeds.iter().map(|&(fold, _)| fold).collect()
    }
}

impl Printer<'_> {
    /// A sweep with lanes round it.
    pub(super) fn tiled(&mut self, tile: &Tile) {
        let (domain, folds) = (tile.sweep.domain, tile.folds());
        self.resize(tile.sweep);
        folds.iter().for_each(|&fold| self.output(fold, None));
        if tile.may_be_tall {
            self.tall(tile);
        } else {
            self.all_tiles(tile, &format!("&__d{domain}"));
        }
        tile.sweep.folds.iter().for_each(|fold| put!(self, "let __v{fold} = filled(__o{fold});"));
    }

    /// Prints the tiles as a closure, which threads may call for some terms each, with outputs and panels of their own.
    fn tall(&mut self, tile: &Tile) {
        let (nest, terms, folds, count) = (self.at.path[0], tile.sweep.domain, tile.folds(), tile.loads.len());
        self.lasting.push(format!("let mut __p{nest} = [Panel::EMPTY; {count}];"));
        let types = pairs(&folds, |fold| accumulator(self.at.graph, fold));
        let results = format!("(__at0.len, {})", pairs(&folds, |fold| format!("&raw mut *__o{fold}")));
        let closure =
            format!("#[inline(always)] move |__span, {}, __panels|", pairs(&folds, |fold| format!("__o{fold}")));
        put!(self, open "Tall::reduce::<{types}, {count}>(__t{nest}_{terms}, &__d{terms}, {results}, &mut __p{nest}, {closure} {{");
        folds.iter().for_each(|fold| put!(self, "let __o{fold} = &mut *__o{fold};"));
        self.scope(|printer| printer.all_tiles(tile, "__span"));
        put!(self, close "}});");
    }

    /// Fills the `__o` of the sweep's own folds with the reduction of `span`. If one tile has all of the sweep's terms,
    /// then that has the results.
    fn all_tiles(&mut self, tile: &Tile, span: &str) {
        let (domain, depth) = (tile.sweep.domain, self.at.path.len());
        let along = self.goes_along_rows(self.at.path[self.at.lanes.expect("there are lanes")], domain);
        // It may also feed totals of all the rows.
        let (own, totals): (Vec<_>, Vec<_>) = tile.folds().into_iter().partition(|it| tile.sweep.folds.contains(it));
        own.iter().for_each(|&fold| self.lane_reducer(fold));
        put!(
            self,
            "let (mut __blocks, mut __is_whole) = (Blocks::<{}>::new({span}, Way::most_terms({along}, {})), false);",
            self.at.plan.rank(domain),
            tile.unroll
        );
        put!(self, open "while let Some(__at{depth}) = Blocks::advance_in_row(&mut __blocks) {{");
        let inner = self.at.enter(domain, false);
        let outer = std::mem::replace(&mut self.at, inner);
        self.tile(tile, false, &along);
        self.at = outer;
        put!(self, "__is_whole = __at{depth}.len == Span::count(&__d{domain});");
        self.extend(&totals);
        let pushes = own.iter().map(|fold| format!("LaneReducer::push(&mut __r{fold}, filled(__o{fold}), 0);"));
        put!(self, "if !__is_whole {{ {} }}", pushes.collect::<String>());
        put!(self, close "}}");
        own.iter().for_each(|fold| put!(self, "if !__is_whole {{ LaneReducer::finish(&__r{fold}, __o{fold}); }}"));
    }

    /// The name of the choice whether the tiles of the domain `terms` go along rows, where `lanes` has the lanes.
    pub(super) fn goes_along_rows(&mut self, lanes: DomainId, terms: DomainId) -> String {
        if !self.may_go_along || self.at.plan.domains.iter().any(|domain| domain.parent == Some(terms)) {
            return "false".into();
        }
        let name = format!("__a{lanes}_{terms}");
        let choice = format!("let {name} = goes_along_rows(__arguments, {lanes}, {terms});");
        if !self.choices.contains(&choice) {
            self.choices.push(choice);
        }
        name
    }

    /// The body of a sweep whose blocks are folded.
    pub(super) fn folded(&mut self, tile: &Tile) {
        tile.folds().into_iter().for_each(|fold| self.output(fold, None));
        self.tile(tile, true, "false");
        self.extend(&tile.folds());
    }

    /// Gives each of `folds` the partial results of all the lanes.
    fn extend(&mut self, folds: &[ExprId]) {
        folds.iter().for_each(|fold| put!(self, "Reducer::extend(__r{fold}, filled(__o{fold}), &[]);"));
    }

    /// Fills each fold's `__o` with the reduction of the terms of the innermost open sweep's block.
    fn tile(&mut self, tile: &Tile, is_folded: bool, along_rows: &str) {
        let (graph, block, depth) = (self.at.graph, self.block(), self.at.path.len() - 1);
        let (terms, gap) = if is_folded {
            (format!("{block}.terms"), format!("{block}.gap"))
        } else {
            (format!("__at{depth}.len"), "1".into())
        };
        self.count(&format!("{} * {terms}", tile.sweep.body.len()));
        let broadcasts = tile
            .loads
            .iter()
            .filter(|(_, it)| !is_folded && matches!(it, Operand::Lanes { may_be_broadcast: true, .. }));
        let tests: Vec<_> = broadcasts
            .map(|&(id, _)| self.cursor(id))
            .map(|(cursor, slot)| format!("Cursor::is_broadcast({cursor}, {slot}, {block})"))
            .collect();
        put!(
            self,
            "let __shape = ({block}.len, {terms}, Way::of({along_rows}, {terms}, {}));",
            if tests.is_empty() { "false".into() } else { tests.join(" && ") }
        );

        let (mut params, mut lines) = (BTreeMap::from([("__shape".into(), "(usize, usize, Way)".into())]), Vec::new());
        for (index, &(id, operand)) in tile.loads.iter().enumerate() {
            let panel = |printer: &mut Self| match tile.may_be_tall {
                true => format!("&mut __panels[{index}]"),
                false => printer.panel(id, false),
            };
            let ((cursor, slot), guard, term_slot) =
                (self.cursor(id), self.guard(id), self.at.access(id).1.sweep_slot(depth));
            let along = format!("Along {{ slot: {term_slot}, gap: {gap}, count: {terms} }}");
            let (terms, get) = match operand {
                Operand::Position => {
                    put!(self, "let __v{id} = (Cursor::position({cursor}), Cursor::stride({cursor}, {term_slot}));");
                    params.insert(format!("__v{id}"), "(usize, usize)".into());
                    lines.push(format!(
                        "let __v{id} = Number::add(__v{id}.0, Number::mul(Way::term(__way, __j), __v{id}.1));"
                    ));
                    continue;
                }
                Operand::Uniform => (
                    format!("uniform({}, {cursor}, {along}, {guard})", panel(self)),
                    format!("get_uniform(__v{id}, __way, __j)"),
                ),
                Operand::Lanes { may_be_broadcast, may_be_kept } => {
                    let (panel, may_be_kept) = (panel(self), may_be_kept && !is_folded);
                    let operand = format!("({cursor}, {slot}, {block}), {along}, {guard}, __shape.2, {may_be_kept}");
                    let lanes = format!("lanes::<{may_be_broadcast}, _, _>({panel}, {operand})");
                    (lanes, format!("get::<{may_be_broadcast}>(__v{id}, __way, __j, __k)"))
                }
            };
            put!(self, "let __v{id} = Panel::{terms};");
            params.insert(format!("__v{id}"), format!("Terms<{}>", self.ty(id)));
            lines.push(format!("let __v{id} = Terms::{get};"));
        }
        let operands =
            tile.maps.iter().flat_map(|&id| graph.operands(id)).chain(tile.feeds.iter().map(|(_, value)| value));
        for &id in operands.filter(|&&id| graph.depth(id) <= depth && graph.as_literal(id).is_none()) {
            let ty = self.ty(id);
            if params
                .insert(format!("__v{id}"), if self.at.varies(id) { format!("&[{ty}]") } else { ty.clone() })
                .is_none()
                && self.at.varies(id)
            {
                lines.push(format!("let __v{id} = {};", lane(&format!("__v{id}"), &ty)));
            }
        }
        lines.push(declaration(&tile.maps.iter().map(|&id| (format!("__v{id}"), self.ty(id))).collect()));
        lines.extend(tile.maps.iter().map(|&id| format!("__v{id} = {};", self.expression(id))));

        let folds = tile.folds();
        params
            .extend(folds.iter().map(|&fold| (format!("__o{fold}"), format!("&mut [MaybeUninit<{}>]", self.ty(fold)))));
        let (types, outputs) =
            (pairs(&folds, |fold| accumulator(graph, fold)), pairs(&folds, |fold| format!("&raw mut *__o{fold}")));
        let values = pairs(&tile.feeds.iter().map(|&(_, value)| value).collect::<Vec<_>>(), |value| self.value(value));
        let function = if is_folded {
            "fold_terms::<".into()
        } else {
            format!("reduce_terms::<{}, {}, {}, ", tile.unroll, !tests.is_empty(), self.may_go_along)
        };
        let term = format!("#[inline(always)] |__way, __j, __k| {{ {} {values} }}", lines.join(" "));
        self.versions(&params, &format!("{function}{types}>({})", list(["__shape", &outputs, &term])));
    }

    /// Declares the panel of a load, or of a place that is `written`, and returns a reference to it. It lasts from
    /// block to block, and the sweeps of one domain share it.
    pub(super) fn panel(&mut self, id: ExprId, written: bool) -> String {
        let name = format!("__{}{id}_{}", if written { 'w' } else { 'p' }, self.at.access(id).0);
        let declaration = format!("let mut {name} = Panel::EMPTY;");
        if !self.lasting.contains(&declaration) {
            self.lasting.push(declaration);
        }
        format!("&mut {name}")
    }
}
