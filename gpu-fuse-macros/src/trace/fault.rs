//! What can go wrong at run time.
//!
//! Every operation is total: a bad index reads zero, and so does a division by it. Whether that *happened* is a
//! value like any other, reduced into one status that all threads agree on, so they leave a loop together.

use super::Tracer;
use super::scope::Value;
use crate::graph::{Id, Op};
use crate::ops::Prim;
use crate::program::{Check, Problem};
use crate::types::Ty;
use syn::Result;

/// The variable that holds the code of the worst fault so far.
pub const STATUS: usize = 0;

impl Tracer<'_> {
    pub(super) fn status(&self) -> Id {
        self.variables[STATUS].value.arrays()[0]
    }

    /// Has the host refuse the call if `fails`, whatever path the kernel would take.
    pub(super) fn check(&mut self, fails: Id, problem: Problem, message: String, values: &[Id]) {
        self.checks.push(Check { fails, problem, message, values: values.to_vec() });
    }

    /// Whether the host can tell that the call is certain to fail where `fails` holds.
    pub(super) fn host_decides(&self, fails: Id) -> bool {
        self.graph.on_host(fails) && self.branches == 0
    }

    /// Reports `problem` if `fails` holds anywhere. Within a choice that depends on what is chosen, so the caller
    /// gets poison to `taint` its result with.
    pub(super) fn risk(&mut self, fails: Id, problem: Problem, message: String, values: &[Id]) -> Option<Id> {
        if self.host_decides(fails) {
            self.check(fails, problem, message, values);
            return None;
        }
        let [code, none] = [problem as i128, 0].map(|code| self.graph.integer(code, Ty::U8));
        let poison = self.select(fails, code, none);
        self.poison.remove(&poison);
        if self.choices > 0 {
            return Some(poison);
        }
        self.raise(poison);
        None
    }

    fn raise(&mut self, poison: Id) {
        let worst = self.greatest(poison);
        self.variables[STATUS].value = Value::Array(self.op(Prim::Maximum, &[self.status(), worst]));
        self.can_fault = true;
    }

    pub(super) fn taint(&mut self, id: Id, poison: Option<Id>) {
        let Some(mut poison) = poison else { return };
        if let Some(&earlier) = self.poison.get(&id) {
            poison = self.op(Prim::Maximum, &[earlier, poison]);
        }
        self.poison.insert(id, poison);
    }

    /// The poison of `id`, in its shape.
    pub(super) fn poison_of(&mut self, id: Id) -> Option<Id> {
        let poison = *self.poison.get(&id)?;
        Some(self.stretch(poison, &self.shape(id)))
    }

    /// The poison of a view or a reduction of `id`. What taints all of it counts even if it has no elements.
    pub(super) fn carried_poison(&mut self, id: Id, carry: impl FnOnce(&mut Self, Id) -> Id) -> Option<Id> {
        let whole = self.poison.get(&id).copied().filter(|&poison| self.graph.rank(poison) == 0);
        whole.or_else(|| self.poison_of(id).map(|poison| carry(self, poison)))
    }

    /// Taints an elementwise node with the poison of the operands that it uses.
    pub(super) fn inherit_poison(&mut self, id: Id) {
        if self.poison.is_empty() {
            return;
        }
        let args = self.graph[id].args.clone();
        let mut poisons: Vec<_> = args.iter().map(|arg| self.poison.get(arg).copied()).collect();
        if let (Op::Select, [_, a, b]) = (&self.graph[id].op, &mut poisons[..])
            && a.or(*b).is_some()
        {
            let none = self.graph.integer(0, Ty::U8);
            let chosen = self.select(args[0], a.unwrap_or(none), b.take().unwrap_or(none));
            self.poison.remove(&chosen);
            *a = Some(chosen);
        }
        poisons.into_iter().for_each(|poison| self.taint(id, poison));
    }

    /// Taints all of `id` if any element of an operand is tainted.
    pub(super) fn spread_poison(&mut self, id: Id) {
        for arg in self.graph[id].args.clone() {
            let poison = self.poison.get(&arg).copied().map(|poison| self.greatest(poison));
            self.taint(id, poison);
        }
    }

    /// Traces a side of a choice.
    pub(super) fn side<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        (self.choices, self.branches) = (self.choices + 1, self.branches + 1);
        let value = body(self);
        (self.choices, self.branches) = (self.choices - 1, self.branches - 1);
        value
    }

    /// Chooses between two sides, and reports the faults of the one chosen.
    pub(super) fn choose(&mut self, condition: Id, a: Id, b: Id) -> Id {
        let id = self.select(condition, a, b);
        if self.choices == 0
            && let Some(poison) = self.poison.remove(&id)
        {
            self.raise(poison);
        }
        id
    }
}
