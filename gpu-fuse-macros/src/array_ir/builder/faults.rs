//! What can go wrong at run time.
//!
//! Every operation is total: a bad index reads zero, and a division by zero gives zero. Whether that *happened* is a
//! value like any other: an array of fault codes, with 0 for none. Its maximum goes into one scalar, the *status*. All
//! threads agree on a scalar, so after a fault they leave a loop together.
//!
//! A *choice*, such as `if i < n { x[i] } else { 0.0 }`, computes both sides, but only the chosen one may fault. So
//! within a side the codes do not go into the status. They stay with the value that they spoil, as its *poison*, and
//! follow it through each operation: a view of a value has the same view of its poison, and a sum has the maximum. The
//! choice then selects between its sides' poisons as it does between their values, and reports what is left.

use super::Builder;
use crate::array_ir::{Axes, Check, Graph, NodeId, Op, StorageKind};
use crate::contract::Problem;
use crate::ops::{Elementwise, Prim, Reducer};
use crate::types::Ty;
use std::collections::HashMap;

pub(super) struct Faults {
    /// The code of the worst fault so far.
    pub status: NodeId,
    /// Whether loops and branches carry the status.
    pub is_carried: bool,
    /// Something has gone into the status.
    can_happen: bool,
    /// How many sides of choices are open.
    open_sides: usize,
    /// The poison of each value that has some. It is a scalar, or broadcasts to the value's shape.
    poison: HashMap<NodeId, NodeId>,
    /// The poison of bounds, extents and shifts, on its way to the array that they describe.
    deferred: Vec<NodeId>,
    /// For each moving extent, whether a bad bound has left it meaningless.
    pub spoiled: HashMap<NodeId, NodeId>,
}

impl Faults {
    pub fn new(graph: &mut Graph, is_carried: bool) -> Faults {
        let (status, poison) = (graph.integer(0, Ty::Fault), HashMap::new());
        Faults {
            status,
            is_carried,
            can_happen: false,
            open_sides: 0,
            poison,
            deferred: Vec::new(),
            spoiled: HashMap::new(),
        }
    }
}

impl Builder {
    /// Whether the program has both faults and control flow, and was begun without carrying the one through the other.
    pub fn must_carry_faults(&self) -> bool {
        self.faults.can_happen && !self.faults.is_carried && self.program.regions.len() > 1
    }

    pub(super) fn report_faults(&mut self) {
        if self.faults.can_happen {
            let storage = self.storage(Ty::Fault, Vec::new(), StorageKind::Status);
            self.store_at_end(storage, self.faults.status);
        }
    }

    /// Has the host refuse the call if `fails`, whatever path the kernel would take.
    pub(super) fn check(&mut self, fails: NodeId, problem: Problem, message: String, values: &[NodeId]) {
        self.program.checks.push(Check { fails, problem, message, values: values.to_vec(), place: self.place.clone() });
    }

    /// As [`Builder::check`] where the host knows `fails`. Otherwise it is a fault, whose poison is deferred.
    pub(super) fn require(&mut self, fails: NodeId, problem: Problem, message: String, values: &[NodeId]) {
        if self.on_host(fails) {
            return self.check(fails, problem, message, values);
        }
        let poison = self.fault_if(fails, problem, message, values);
        self.faults.deferred.extend(poison);
    }

    /// Whether the host can tell that the call is certain to fail where `fails` holds.
    pub(super) fn host_decides(&self, fails: NodeId) -> bool {
        self.on_host(fails) && self.always_runs_once()
    }

    /// Reports `problem` if `fails` holds anywhere: by a check on the host if it can be, and else by the status.
    /// Within a choice it returns poison instead, for the caller to add to its result.
    pub(super) fn fault_if(
        &mut self,
        fails: NodeId,
        problem: Problem,
        message: String,
        values: &[NodeId],
    ) -> Option<NodeId> {
        if self.host_decides(fails) {
            self.check(fails, problem, message, values);
            return None;
        }
        let (code, none) = (self.fault_code(problem, message, values), self.integer(0, Ty::Fault));
        let codes = self.select_codes(fails, code, none);
        if self.is_in_choice() {
            return Some(codes);
        }
        self.raise(codes);
        None
    }

    /// Faults unless the scalar `holds`. It is in no choice.
    pub fn assert(&mut self, holds: NodeId, text: &str) {
        let fails = self.unchecked(Prim::Not, &[holds]);
        self.fault_if(fails, Problem::Assertion, text.into(), &[]);
    }

    /// Selects between fault codes, which have no poison of their own.
    fn select_codes(&mut self, condition: NodeId, a: NodeId, b: NodeId) -> NodeId {
        let codes = self.select(condition, a, b);
        self.faults.poison.remove(&codes);
        codes
    }

    fn raise(&mut self, codes: NodeId) {
        let worst = self.worst(codes);
        self.faults.status = self.unchecked(Prim::Maximum, &[self.faults.status, worst]);
        self.faults.can_happen = true;
    }

    pub(super) fn worst(&mut self, codes: NodeId) -> NodeId {
        match self.rank(codes) {
            0 => codes,
            rank => self.reduce(Reducer::Max, codes, Axes::all(rank)),
        }
    }

    /// Begins a side of a choice.
    pub fn begin_choice_side(&mut self) {
        self.faults.open_sides += 1;
    }

    pub fn end_choice_side(&mut self) {
        self.faults.open_sides -= 1;
    }

    pub fn is_in_choice(&self) -> bool {
        self.faults.open_sides > 0
    }

    /// Chooses between the values of two sides, and reports the faults of the one chosen.
    pub fn choose(&mut self, condition: NodeId, a: NodeId, b: NodeId) -> NodeId {
        let [a, b] = self.with_chosen_extents(condition, [a, b]);
        let id = self.select(condition, a, b);
        if !self.is_in_choice()
            && let Some(poison) = self.faults.poison.remove(&id)
        {
            self.raise(poison);
        }
        id
    }

    /// `left && right` or `left || right`, for `Prim::And` or `Prim::Or`. `right` is the value of a side of a choice.
    pub fn short_circuit(&mut self, prim: Prim, left: NodeId, right: NodeId) -> NodeId {
        if !self.faults.poison.contains_key(&right) {
            return self.unchecked(prim, &[left, right]);
        }
        let no = self.integer(0, Ty::Bool);
        if prim == Prim::And { self.choose(left, right, no) } else { self.choose(left, Graph::TRUE, right) }
    }

    pub(super) fn add_poison(&mut self, id: NodeId, poison: Option<NodeId>) {
        let Some(mut poison) = poison else { return };
        if let Some(&earlier) = self.faults.poison.get(&id) {
            poison = self.unchecked(Prim::Maximum, &[earlier, poison]);
        }
        self.faults.poison.insert(id, poison);
    }

    /// The poison of `id`, in its shape.
    pub(super) fn poison_of(&mut self, id: NodeId) -> Option<NodeId> {
        let poison = *self.faults.poison.get(&id)?;
        Some(self.broadcast(poison, &self.shape(id)))
    }

    /// The poison of a view or a reduction of `id`, which `follow` makes from that of `id`. A scalar poison spoils the
    /// whole array and passes as it is, so that it counts even if the array has no elements.
    pub(super) fn poison_through(
        &mut self,
        id: NodeId,
        follow: impl FnOnce(&mut Self, NodeId) -> NodeId,
    ) -> Option<NodeId> {
        let whole = self.faults.poison.get(&id).copied().filter(|&poison| self.rank(poison) == 0);
        whole.or_else(|| self.poison_of(id).map(|poison| follow(self, poison)))
    }

    /// The poison of what `join` makes of `parts`, if it only moves their elements.
    pub(super) fn poison_of_parts(
        &mut self,
        parts: &[NodeId],
        join: impl FnOnce(&mut Self, &[NodeId]) -> NodeId,
    ) -> Option<NodeId> {
        if !parts.iter().any(|part| self.faults.poison.contains_key(part)) {
            return None;
        }
        let none = self.integer(0, Ty::Fault);
        let poison = |&part: &NodeId| self.poison_of(part).unwrap_or_else(|| self.broadcast(none, &self.shape(part)));
        let poisons: Vec<_> = parts.iter().map(poison).collect();
        Some(join(self, &poisons))
    }

    /// Gives an elementwise node the poison of its operands. A selection has only that of the operand that it takes.
    pub(super) fn inherit_poison(&mut self, id: NodeId) {
        if self.faults.poison.is_empty() {
            return;
        }
        let operands = self.graph().operands(id).to_vec();
        let mut poisons: Vec<_> = operands.iter().map(|operand| self.faults.poison.get(operand).copied()).collect();
        if let (Op::Map(Elementwise::Select, _), [_, a, b]) = (&self.graph()[id].op, &mut poisons[..])
            && a.or(*b).is_some()
        {
            let none = self.integer(0, Ty::Fault);
            *a = Some(self.select_codes(operands[0], a.unwrap_or(none), b.take().unwrap_or(none)));
        }
        poisons.into_iter().for_each(|poison| self.add_poison(id, poison));
    }

    /// Poisons all of `id` if any element of an operand is poisoned.
    pub(super) fn spread_poison(&mut self, id: NodeId) {
        for operand in self.graph().operands(id).to_vec() {
            let poison = self.faults.poison.get(&operand).copied().map(|poison| self.worst(poison));
            self.add_poison(id, poison);
        }
    }

    /// Sets the poison of a bound, an extent or a shift aside, for the array that it will describe.
    pub(super) fn defer_poison(&mut self, id: NodeId) {
        self.faults.deferred.extend(self.faults.poison.get(&id));
    }

    /// A mark to take before an operation's extents, bounds and shifts are made, for [`Builder::settle_deferred`].
    pub fn deferred_mark(&self) -> usize {
        self.faults.deferred.len()
    }

    pub(super) fn take_deferred(&mut self, mark: usize) -> Vec<NodeId> {
        self.faults.deferred.split_off(mark)
    }

    /// Gives `arrays` the poison that was set aside since `mark`.
    pub fn settle_deferred(&mut self, mark: usize, arrays: &[NodeId]) {
        for poison in self.take_deferred(mark) {
            // The constants that every graph has are shared by all their users.
            arrays.iter().filter(|&&array| array > Graph::TRUE).for_each(|&array| self.add_poison(array, Some(poison)));
        }
    }
}
