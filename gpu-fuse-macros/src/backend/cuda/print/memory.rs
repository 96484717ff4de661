//! Prints the GPU's loads and stores.

use super::Printer;
use crate::backend::cuda::outline::Held;
use crate::backend::element;
use crate::loop_ir::{AccessId, ExprId};
use crate::text::{list, put};

impl Held {
    pub(super) fn name(self) -> String {
        match self {
            Held::Access(id) => format!("held{id}"),
            Held::Fetched(number) => format!("fetched{number}"),
        }
    }
}

impl Printer<'_> {
    /// The type of an access's elements in memory.
    pub(super) fn element(&self, access: AccessId) -> String {
        element(self.at.graph.buffer_of(self.at.plan.accesses[access].subscript))
    }

    /// The condition on which a load or a store happens.
    pub(super) fn guard(&self, id: ExprId) -> Option<String> {
        self.at.graph.load(id).guard.map(|guard| self.value(guard))
    }

    /// The access of `id`, moved along every index but that of the lanes.
    pub(super) fn cursor(&self, id: ExprId) -> String {
        let (access_id, access) = self.at.access(id);
        let along = self.at.outer_slots(access).into_iter().map(|(depth, slot)| format!(".at<{slot}>(at{depth})"));
        format!("p.a{access_id}{}{}", along.collect::<String>(), self.shifts(id))
    }

    /// The access of `id` for a collective, whose strides begin at `slot`.
    pub(super) fn lent(&self, id: ExprId, slot: usize) -> String {
        format!("p.a{}{}.skip<{slot}>()", self.at.access(id).0, self.shifts(id))
    }

    fn shifts(&self, id: ExprId) -> String {
        self.at.computed_indices(id).into_iter().map(|(slot, it)| format!(".by<{slot}>({})", self.value(it))).collect()
    }

    /// The template arguments with which a batch goes through the access of `id`.
    pub(super) fn mode(&self, id: ExprId) -> String {
        let (access_id, access) = self.at.access(id);
        format!("<M{access_id}, {}>", self.at.lane_slot(access))
    }

    /// Prints a call of the batch's `load` or `store`.
    fn transfer(&mut self, method: &str, id: ExprId, values: String, copy: Option<Held>) {
        let arguments = list([values, self.cursor(id)].into_iter().chain(copy.map(Held::name)));
        let guard = self.guard(id).map_or(String::new(), |guard| format!("if ({guard}) "));
        put!(self, "{guard}{}.{method}{}({arguments});", self.batch(), self.mode(id));
    }

    pub(super) fn load_batch(&mut self, id: ExprId, copy: Option<Held>) {
        let zeroed = if self.guard(id).is_some() { " = {}" } else { "" };
        put!(self, "{} v{id}[{}.N]{zeroed};", self.ty(id), self.batch());
        self.transfer("load", id, format!("v{id}"), copy);
    }

    pub(super) fn store_batch(&mut self, place: ExprId, value: ExprId, copy: Option<Held>) {
        self.transfer("store", place, self.spread(value), copy);
    }

    /// The value of a load of one element. A thread that is past the end of its sweep is not *live*, and loads nothing.
    pub(super) fn load_one(&self, id: ExprId) -> String {
        let (access, cursor) = (self.at.access(id).1, self.cursor(id));
        let (cursor, live) = if self.at.varies(id) {
            let (batch, slot) = (self.batch(), self.at.lane_slot(access));
            (format!("{batch}.element<{slot}>({cursor}, k)"), Some(format!("{batch}.live[k]")))
        } else {
            let who = if self.for_leader.contains(&id) { "at0.leader" } else { "at0.live" };
            (cursor, (self.at.lanes.is_none() && self.at.graph.depth(id) > 0).then(|| who.into()))
        };
        if !self.at.graph.is_memory(access.subscript) {
            return format!("{cursor}.base");
        }
        format!("{cursor}.get({})", live.into_iter().chain(self.guard(id)).collect::<Vec<_>>().join(" && "))
    }

    /// All the threads of the grid, or of a row's team, have the same value. Their leader stores it.
    pub(super) fn store_one(&mut self, place: ExprId, value: ExprId) {
        let leader = if self.at.path.is_empty() { "grid.leader" } else { "at0.leader" };
        let conditions: Vec<_> = [leader.into()].into_iter().chain(self.guard(place)).collect();
        put!(self, "if ({}) {}.put({});", conditions.join(" && "), self.cursor(place), self.value(value));
    }
}
