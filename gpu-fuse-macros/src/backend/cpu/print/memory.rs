//! Prints the CPU's loads and stores.

use super::Printer;
use crate::backend::cpu::outline::{Column, Method, Roll, Test};
use crate::backend::element;
use crate::loop_ir::ExprId;
use crate::text::{list, put};

impl Printer<'_> {
    /// The access of `id`, moved along every index that is the same for all lanes, and the slot of the lanes' stride.
    pub(super) fn cursor(&self, id: ExprId) -> (String, usize) {
        let stepped = self.stepped.get(&id).map(|first| format!("__i{first}"));
        let cursor = stepped.unwrap_or_else(|| self.cursor_within(id, self.at.path.len()));
        (cursor, self.at.lane_slot(self.at.access(id).1))
    }

    /// That cursor, at the first element of all but the outermost `sweeps`.
    pub(super) fn cursor_within(&self, id: ExprId, sweeps: usize) -> String {
        let mut cursor = self.first_element(id);
        for (depth, slot) in self.at.outer_slots(self.at.access(id).1).into_iter().filter(|it| it.0 < sweeps) {
            cursor = format!("Cursor::{}({cursor}, {slot}, __at{depth})", if self.is_plain { "index" } else { "at" });
        }
        self.shifted(cursor, id)
    }

    /// The access of `id` for a collective, whose strides begin at `slot`.
    pub(super) fn lent(&self, id: ExprId, slot: usize) -> String {
        format!("Cursor::skip({}, {slot})", self.shifted(self.first_element(id), id))
    }

    pub(super) fn first_element(&self, id: ExprId) -> String {
        let (at, (access_id, access)) = (&self.at, self.at.access(id));
        let ty = if at.graph.is_memory(access.subscript) {
            element(at.graph.buffer_of(access.subscript))
        } else {
            "u8".into()
        };
        let words = self.layout.accesses[access_id];
        format!("Cursor::<{ty}>::new(__words, {}, {})", words.address(), words.stride(0))
    }

    /// `cursor`, moved by those computed indices of `id` that are the same for all lanes.
    fn shifted(&self, cursor: String, id: ExprId) -> String {
        let indices = self.at.computed_indices(id).into_iter().filter(|&(_, index)| !self.at.varies(index));
        let cursor = indices
            .fold(cursor, |cursor, (slot, index)| format!("Cursor::by({cursor}, {slot}, {})", self.value(index)));
        let is_list = self.at.graph.buffer_of(self.at.graph.load(id).subscript).offsets.is_some();
        if is_list { format!("Cursor::in_another_array({cursor})") } else { cursor }
    }

    /// The start of a call of a cursor's `method` on the current block, up to the arguments that differ between them.
    pub(super) fn on_block(&mut self, method: &str, id: ExprId, writes: bool) -> String {
        let ((cursor, slot), block, depth) = (self.cursor(id), self.block(), self.at.path.len() - 1);
        // An update names its place by the load of the old value.
        let is_same = |other: ExprId| other == id || method == "update" && self.at.graph.is_same_place(other, id);
        let Some(&Column { touch, may_be_kept }) =
            self.columns.iter().find(|it| it.touch.writes == writes && is_same(it.touch.id))
        else {
            return format!("{method}({cursor}, {slot}, {block}");
        };
        let (panel, along) = (self.panel(touch.id, writes), self.at.access(id).1.sweep_slot(depth));
        format!("{method}_column({cursor}, ({panel}, Turn::new({along}, __at{depth}, {may_be_kept})), {slot}, {block}")
    }

    pub(super) fn guard(&self, id: ExprId) -> String {
        self.at.graph.load(id).guard.map_or("true".into(), |guard| self.value(guard))
    }

    pub(super) fn load_one(&mut self, id: ExprId) {
        let (cursor, _) = self.cursor(id);
        if self.at.graph.is_memory(self.at.graph.load(id).subscript) {
            put!(self, "let __v{id} = Cursor::get({cursor}, {});", self.guard(id));
        } else {
            put!(self, "let __v{id} = Cursor::position({cursor});");
        }
    }

    pub(super) fn load_block(&mut self, id: ExprId, method: &Method) {
        let guard = self.at.graph.load(id).guard.filter(|_| !matches!(method, Method::Lookup { .. }));
        let (mask, buffer) =
            (guard.filter(|&it| self.at.varies(it)).map(|it| self.value(it)), self.buffer(&self.ty(id)));
        let ((cursor, slot), block, indices) = (self.cursor(id), self.block(), self.at.computed_indices(id));
        let call = match (method, &mask) {
            (Method::Lookup { keys, extent }, _) => {
                let rest = format!("{}, __v{keys}, {}, {buffer}", indices[0].0, self.value(*extent));
                if self.at.follows_lanes(self.at.access(id).1) {
                    format!("look_up_in_rows({cursor}, ({slot}, {block}), {rest})")
                } else {
                    format!("look_up({cursor}, {rest})")
                }
            }
            (Method::Gather { may_be_borrowed }, mask) => {
                let slot = self.at.follows_lanes(self.at.access(id).1).then_some(slot);
                let varying = indices.into_iter().filter(|&(_, index)| self.at.varies(index));
                let indices = list(varying.map(|(slot, index)| format!("({slot}, __v{index})")));
                format!(
                    "gather({cursor}, {slot:?}, {block}, &[{indices}], ({}, {may_be_borrowed}), {buffer})",
                    mask.as_deref().unwrap_or("&[]")
                )
            }
            (Method::Rolled { rolls, may_be_borrowed }, _) => {
                let rolls = list(rolls.iter().map(|&Roll { slot, positions, ahead, extent }| {
                    let ((cursor, own), ahead, extent) =
                        (self.cursor(positions), self.value(ahead), self.value(extent));
                    format!("Roll {{ slot: {slot}, positions: ({cursor}, {own}), ahead: {ahead}, extent: {extent} }}")
                }));
                format!("read_rolled({cursor}, {slot}, {block}, &[{rolls}], {may_be_borrowed}, {buffer})")
            }
            (Method::Positions, _) => format!("positions({cursor}, {slot}, {block}, {buffer})"),
            (Method::Strided { may_be_borrowed }, Some(mask)) => {
                format!("read_where({cursor}, {slot}, {block}, {mask}, {may_be_borrowed}, {buffer})")
            }
            (Method::Strided { may_be_borrowed }, None) => {
                format!("{}, {may_be_borrowed}, {buffer})", self.on_block("read", id, false))
            }
        };
        match guard.filter(|_| mask.is_none()).map(|guard| self.value(guard)) {
            Some(guard) => {
                put!(self, "let __v{id} = if {guard} {{ Cursor::{call} }} else {{ filled(zeros({buffer})) }};")
            }
            None => put!(self, "let __v{id} = Cursor::{call};"),
        }
    }

    pub(super) fn mask(&mut self, id: ExprId, tests: &[Test]) {
        let tests = list(tests.iter().map(|&Test { positions, bound, is_equality }| {
            let ((cursor, slot), bound) = (self.cursor(positions), self.value(bound));
            let (first, count) = if is_equality { (&bound[..], "1") } else { ("0", &bound[..]) };
            format!("Stretch {{ positions: ({cursor}, {slot}), first: {first}, count: {count} }}")
        }));
        let (block, buffer) = (self.block(), self.buffer("bool"));
        put!(self, "let __v{id} = mask([{tests}], {block}, {buffer});");
    }

    pub(super) fn store(&mut self, place: ExprId, value: ExprId) {
        let store = match self.at.lanes {
            Some(_) => format!("Cursor::{}, {});", self.on_block("write", place, true), self.spread(value)),
            None => format!("Cursor::put({}, {});", self.cursor(place).0, self.value(value)),
        };
        put!(self, "if {} {{ {store} }}", self.guard(place));
    }
}
