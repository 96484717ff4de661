//! Prints the plain loops that take groups. Their cursors step along a piece, first by groups and then by elements.

use super::{Printer, declaration};
use crate::backend::accumulator;
use crate::backend::cpu::outline::{Groups, Step};
use crate::loop_ir::ExprId;
use crate::text::put;
use std::collections::BTreeSet;

/// The cursor `__i{id}`, which all the loads and places of one element share with the first of them.
pub(super) struct Stepped {
    id: ExprId,
    step: Step,
    /// The slot of its first stride in the sweep, unless it stands still.
    slot: Option<usize>,
}

impl Printer<'_> {
    /// Finds the cursors at the first element of the innermost open sweep, and has its loads and stores use them.
    pub(super) fn begin_cursors(&mut self, groups: &Groups) -> Vec<Stepped> {
        let (graph, depth, mut cursors) = (self.at.graph, self.at.path.len() - 1, Vec::<Stepped>::new());
        for (id, step) in groups.touched() {
            let first = cursors.iter().map(|it| it.id).find(|&other| graph.is_same_place(other, id));
            if first.is_none() {
                let follows = graph.subscripts[graph.load(id).subscript].follows(depth);
                put!(self, "let __f{id} = {};", self.cursor_within(id, depth));
                cursors.push(Stepped { id, step, slot: follows.then(|| self.at.access(id).1.sweep_slot(depth)) });
            }
            self.stepped.insert(id, first.unwrap_or(id));
        }
        cursors
    }

    /// Moves them to the current piece.
    pub(super) fn seek_cursors(&mut self, cursors: &[Stepped]) {
        let depth = self.at.path.len() - 1;
        for &Stepped { id, slot, .. } in cursors {
            match slot {
                Some(slot) => put!(self, "let mut __i{id} = Cursor::index(__f{id}, {slot}, __at{depth});"),
                None => put!(self, "let __i{id} = __f{id};"),
            }
        }
    }

    /// Moves them on by one element.
    pub(super) fn step_cursors(&mut self, cursors: &[Stepped]) {
        for Stepped { id, slot, .. } in cursors {
            slot.iter().for_each(|slot| put!(self, "__i{id} = Cursor::by(__i{id}, {slot}, 1);"));
        }
    }

    /// The test that the strides are as the groups expect, and that all their guards hold.
    pub(super) fn takes_groups(&mut self, groups: &Groups, cursors: &[Stepped]) -> String {
        let expected = cursors.iter().filter(|it| it.step != Step::Stride).filter_map(|it| {
            Some(format!("Cursor::stride({}, {}) == {} && ", self.first_element(it.id), it.slot?, it.stride()))
        });
        let name = format!("__g{}", self.choices.len());
        self.choices.push(format!("let {name} = {}true;", expected.collect::<String>()));
        self.grouped.push(name.clone());
        let guards = BTreeSet::from_iter(groups.touched().filter_map(|(id, _)| self.at.graph.load(id).guard));
        guards.into_iter().fold(name, |test, guard| format!("{test} && {}", self.value(guard)))
    }

    /// Takes groups from the current piece. A reduction leaves the last element, which an earlier turn of a loop has
    /// often just stored: a vector could load that only once the store had reached the cache.
    pub(super) fn groups(&mut self, Groups { loads, maps, stores, feeds }: &Groups, cursors: &[Stepped], test: &str) {
        let (graph, depth) = (self.at.graph, self.at.path.len() - 1);
        let group = |printer: &Self, id: ExprId| {
            let cursor = cursors.iter().find(|it| it.id == printer.stepped[&id]).expect("each has a cursor");
            format!("__i{}, {}", cursor.id, cursor.stride())
        };
        put!(self, "let mut __groups = (__end - __at{depth}[0] - {}) / GROUP;", u8::from(!feeds.is_empty()));
        put!(self, open "if __groups != 0 && {test} {{");
        put!(self, "__at{depth}[0] += __groups * GROUP;");
        for &(fold, _) in feeds {
            put!(self, "let mut __h{fold} = [<{} as Monoid>::identity(); GROUP];", accumulator(graph, fold));
        }
        // What stands still is loaded once, as no store in the sweep can change it.
        let (still, moving): (Vec<_>, Vec<_>) = loads.iter().partition(|it| it.1 == Step::None);
        still.iter().for_each(|&(id, _)| put!(self, "let __v{id} = Cursor::get(__i{}, true);", self.stepped[&id]));
        put!(self, open "while __groups != 0 {{");
        self.count(&format!("GROUP * {}", loads.len() + maps.len() + stores.len() + feeds.len()));
        moving.iter().for_each(|&(id, _)| put!(self, "let __h{id} = Cursor::get_group({});", group(self, id)));
        (0..stores.len()).for_each(|index| put!(self, "let mut __n{index} = [zero(); GROUP];"));

        put!(self, open "let mut __k = 0; while __k < GROUP {{");
        moving.iter().for_each(|(id, _)| put!(self, "let __v{id} = __h{id}[__k];"));
        put!(self, "{}", declaration(&maps.iter().map(|&id| (format!("__v{id}"), self.ty(id))).collect()));
        maps.iter().for_each(|&id| put!(self, "__v{id} = {};", self.expression(id)));
        stores.iter().enumerate().for_each(|(index, it)| put!(self, "__n{index}[__k] = {};", self.value(it.2)));
        for &(fold, value) in feeds {
            let (monoid, value) = (accumulator(graph, fold), self.value(value));
            put!(self, "__h{fold}[__k] = <{monoid} as Monoid>::combine(__h{fold}[__k], {value});");
        }
        put!(self, "__k += 1;");
        put!(self, close "}}");

        for (index, &(place, ..)) in stores.iter().enumerate() {
            put!(self, "Cursor::put_group({}, __n{index});", group(self, place));
        }
        for cursor in cursors.iter().filter(|it| it.step != Step::None) {
            put!(self, "__i{0} = Cursor::next_group(__i{0}, {1});", cursor.id, cursor.stride());
        }
        put!(self, "count_down(&mut __groups);");
        put!(self, close "}}");
        for &(fold, _) in feeds {
            let joined = format!("join_group::<{}>(__h{fold})", accumulator(graph, fold));
            put!(self, "Reducer::gather(__r{fold}, &mut __q{fold}, {joined}, 0);");
        }
        put!(self, close "}}");
    }
}

impl Stepped {
    /// How far apart the elements of a group are.
    fn stride(&self) -> String {
        match (self.step, self.slot) {
            (Step::None, _) | (_, None) => "0".into(),
            (Step::One, _) => "1".into(),
            (Step::Stride, Some(slot)) => format!("Cursor::stride(__f{}, {slot})", self.id),
        }
    }
}
