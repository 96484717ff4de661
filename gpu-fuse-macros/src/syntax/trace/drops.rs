//! When the value of a host expression is dropped. That matters for a guard, as in
//! `let a = { let state = lock.lock().unwrap(); state.rate };`.
//!
//! A block, a statement and an inlined call each drop the locals that they have made and do not hand on. A value that
//! is given to an inner variable or to a parameter *moves* to a new local there, so that it is dropped with that.
//!
//! But the macro does not know which types are `Copy`, and the language lets even the others be used again after they
//! were given away. So a move is a guess. If its source turns out to be needed, the function is traced again without
//! it.

use super::scope::Value;
use super::{At, Tracer};
use crate::syntax::host::{LocalId, Statement};
use crate::syntax::signature::Passed;
use std::collections::BTreeSet;
use syn::Result;

/// Counts the places that could move a value, which are the same each time that a function is traced.
pub type MoveId = usize;

impl<'a> Tracer<'a> {
    /// `value`, as the variable or the parameter has it that takes it. Only a local that `is_outside` their block has
    /// to move.
    pub(super) fn moved(&mut self, mut value: Value<'a>, is_outside: impl Fn(LocalId) -> bool, at: At) -> Value<'a> {
        value.each_part(&mut |part| {
            let Value::Host(local) = part else { return };
            let (id, known) = (self.moves, &self.locals[*local]);
            self.moves += 1;
            let is_owned = known.may_drop && known.ty.is_none() && known.passed() == Passed::ByValue;
            if is_owned && is_outside(*local) && !self.learned.cancelled.contains(&id) {
                let source = *local;
                *local = self.copy(source, at);
                self.locals[source].moved_by = Some(id);
            }
        });
        value
    }

    /// Notes that host code needs the value of `local`, and so of whatever that borrows from.
    pub(super) fn note_use(&mut self, local: LocalId) {
        let needed = self.locals[local].lenders.iter().chain([&local]);
        self.learned.cancelled.extend(needed.filter_map(|&local| self.locals[local].moved_by));
    }

    /// Traces a block, a statement or a call, at whose end Rust drops what it made and did not hand on.
    pub(super) fn dropping_locals(&mut self, body: impl FnOnce(&mut Self) -> Result<Value<'a>>) -> Result<Value<'a>> {
        let (first_statement, first_local, outer_variables) =
            (self.host.body.len(), self.locals.next_idx(), self.variables.len());
        let value = body(self)?;
        let own: Vec<_> = self
            .locals
            .indices()
            .skip(first_local.index())
            .filter(|&local| self.locals[local].frame == self.frame)
            .collect();
        if !own.iter().any(|&local| self.locals[local].may_drop) {
            return Ok(value);
        }
        let visible =
            self.scope.names.iter().map(|name| name.variable).chain(self.variables.indices().take(outer_variables));
        let live = self.reachable_locals(visible.map(|id| &self.variables[id].value).chain([&value]));
        let (escaping, dropped): (Vec<_>, Vec<_>) = own.into_iter().partition(|local| live.contains(local));
        // Only a `let` keeps a borrowed temporary alive, and a local that escapes from a block is assigned.
        let can_escape = escaping.iter().all(|&local| self.locals[local].borrows.is_none());
        if can_escape && dropped.iter().any(|&local| self.locals[local].may_drop) {
            let body = self.host.body.split_off(first_statement);
            self.host.body.push(Statement::Block { escaping, body });
            dropped.into_iter().for_each(|local| self.locals[local].may_drop = false);
        }
        Ok(value)
    }

    /// The locals in `values`, and those that their closures can name.
    fn reachable_locals<'v>(&'v self, values: impl Iterator<Item = &'v Value<'a>>) -> BTreeSet<LocalId> {
        let (mut found, mut seen) = (BTreeSet::new(), BTreeSet::new());
        let mut pending: Vec<_> = values.flat_map(Value::parts).collect();
        while let Some(part) = pending.pop() {
            match part {
                Value::Host(local) => _ = found.insert(local),
                Value::Closure(closure) => {
                    found.extend(closure.scope.moved_fields.iter().map(|moved| moved.copy));
                    let captured = closure.scope.names.iter().filter(|name| seen.insert(name.variable));
                    pending.extend(captured.flat_map(|name| self.variables[name.variable].value.parts()));
                }
                other => found.extend(other.origin().map(|origin| origin.root)),
            }
        }
        found
    }
}
