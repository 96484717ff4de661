//! Prints the loads and stores of a CUDA kernel.

use super::Printer;
use crate::emit::{computed, list, put};
use crate::graph::Id;
use crate::plan::{Holding, Memory, Role};
use std::collections::BTreeSet;

impl Printer<'_> {
    /// The type of a site's elements in memory.
    pub(super) fn element(&self, site: usize) -> String {
        let buffer = self.plan.code.buffer_of(self.layout.sites[site].access);
        if matches!(buffer.memory, Memory::Scratch { .. }) { computed(buffer.ty) } else { buffer.ty.to_string() }
    }

    /// Declares what holds the sites of flat sweeps, which lasts for the whole kernel.
    pub(super) fn hold_flat_sites(&mut self) {
        for (index, site) in self.layout.sites.iter().enumerate() {
            let (Some(holding), Some(class)) = (site.holding, site.class) else { continue };
            if self.plan.classes[class].role == Role::Flat {
                let (element, is_only) = (self.element(index), holding == Holding::Only);
                put!(self, "Held<{element}, C{class}, {is_only}> held{index}(p.room{index});");
            }
        }
    }

    /// The condition on which a load or a store happens.
    pub(super) fn guard(&self, id: Id) -> Option<String> {
        self.plan.code.operands_of(id).1.map(|guard| self.value(guard))
    }

    /// The site of `id`, its access moved along every index but that of the lanes, and the lanes' first stride.
    pub(super) fn cursor(&self, id: Id) -> (usize, String, usize) {
        let index = self.layout.site(self.plan, id, &self.path);
        let (site, code) = (&self.layout.sites[index], &self.plan.code);
        let depths: BTreeSet<_> = code.accesses[site.access]
            .vars()
            .map(|var| var.depth)
            .filter(|&depth| Some(depth) != self.lanes())
            .collect();
        let along = depths.into_iter().map(|depth| format!(".at<{}>(at{depth})", site.slots[depth]));
        let first = site.slots[site.slots.len() - 2];
        let by =
            code.operands_of(id).0.iter().enumerate().map(|(k, &by)| format!(".by<{}>({})", first + k, self.value(by)));
        let lanes = self.lanes().filter(|_| site.class.is_some()).map_or(0, |depth| site.slots[depth]);
        (index, format!("p.a{index}{}", along.chain(by).collect::<String>()), lanes)
    }

    /// The template arguments of a batch's `load` or `store`, and the arguments that follow the values.
    fn batched(&self, id: Id, is_load: bool) -> (String, String) {
        let (index, cursor, slot) = self.cursor(id);
        let site = &self.layout.sites[index];
        // Nothing reads a row's copy after the pass that stores.
        let is_held = site.holding.is_some() && (is_load || self.path.len() == 1);
        let copy =
            if is_held { Some(format!("held{index}")) } else { self.row.fetched.get(&id).filter(|_| is_load).cloned() };
        (format!("<M{index}, {slot}>"), list([cursor].into_iter().chain(copy)))
    }

    pub(super) fn load(&mut self, id: Id) {
        let (code, guard) = (&self.plan.code, self.guard(id));
        let (_, mut cursor, slot) = self.cursor(id);
        let mut live = None;
        match self.lanes().filter(|_| self.is_lanes(id)) {
            Some(depth) if self.inside.is_none() => {
                let (mode, from) = self.batched(id, true);
                put!(self, "{} v{id}[{}]{};", self.ty(id), self.batch(), if guard.is_some() { " = {}" } else { "" });
                return put!(
                    self,
                    "{}at{depth}.load{mode}(v{id}, {from});",
                    guard.map_or(String::new(), |it| format!("if ({it}) "))
                );
            }
            Some(depth) => {
                (cursor, live) =
                    (format!("at{depth}.element<{slot}>({cursor}, k)"), Some(format!("at{depth}.live[k]")))
            }
            None if self.lanes().is_none() && code.indices(id).depth() > 0 => live = Some("at0.live".into()),
            None => {}
        }
        if code.buffer_of(code.access_of(id).expect("a load")).memory == Memory::Positions {
            return self.define(id, &format!("{cursor}.base"));
        }
        let conditions: Vec<_> = live.into_iter().chain(guard).collect();
        self.define(id, &format!("{cursor}.get({})", conditions.join(" && ")));
    }

    pub(super) fn store(&mut self, place: Id, value: Id) {
        let guard = self.guard(place);
        if let Some(depth) = self.lanes() {
            let ((mode, to), guard) =
                (self.batched(place, false), guard.map_or(String::new(), |guard| format!("if ({guard}) ")));
            return put!(self, "{guard}at{depth}.store{mode}({}, {to});", self.spread(value));
        }
        let leader = if self.path.is_empty() { "grid.leader" } else { "at0.leader" };
        let conditions: Vec<_> = [leader.into()].into_iter().chain(guard).collect();
        put!(self, "if ({}) {}.put({});", conditions.join(" && "), self.cursor(place).1, self.value(value));
    }
}
