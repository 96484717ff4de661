//! Lists whose length only a call knows.
//!
//! What all the elements of a list have in one field is a *column*. A column of arrays is one parameter with a further
//! first axis. A column of numbers is in the argument table, where a kernel looks it up.

use super::Builder;
use crate::array_ir::{Bound, Graph, NodeId, Op, OperandId, StorageId};
use crate::contract::Problem;
use crate::ops::{Elementwise, Prim};
use crate::types::Ty;
use std::collections::BTreeSet;

/// A column in the argument table. Both are host values.
#[derive(Clone, Copy)]
pub struct Column {
    pub start: NodeId,
    pub length: NodeId,
}

impl Builder {
    /// Says which input is the address of the argument table.
    pub fn set_table(&mut self, address: NodeId) {
        self.program.table = Some(address);
    }

    /// The next array parameter, as [`Builder::param`] gives it, for the arrays of a list. `offsets` says where they
    /// are.
    pub fn list_param(
        &mut self,
        offsets: Column,
        name: &str,
        ty: Ty,
        rank: usize,
        is_mutable: bool,
    ) -> (StorageId, NodeId) {
        self.program.lists.insert(self.program.params.next_idx(), offsets.start);
        self.param_after(&[offsets.length], name, ty, rank, is_mutable)
    }

    /// The numbers of `column` at `indices`. The table has a word to spare, so any index is safe.
    pub fn entry(&mut self, column: Column, indices: NodeId, ty: Ty) -> NodeId {
        let table = self.program.table.expect("a column is in the table");
        let indices = self.unchecked(Prim::Min, &[indices, column.length]);
        let positions = self.unchecked(Prim::Add, &[indices, column.start]);
        self.map(Elementwise::Apply(Prim::Entry), &[table, positions], ty)
    }

    /// Checks a scalar index into a list of `length`, and returns it with whether it is in range.
    pub fn list_index(&mut self, bound: Bound, length: NodeId) -> (NodeId, NodeId) {
        let written = self.index(bound.value);
        let index = if bound.from_end { self.unchecked(Prim::Sub, &[length, written]) } else { written };
        let fails = self.unchecked(Prim::Ge, &[index, length]);
        let message = format!("index {}{{}} is out of range for a list of {{}}", if bound.from_end { "-" } else { "" });
        let poison = self.fault_if(fails, Problem::OutOfBounds, message, &[written, length]);
        let in_range = if self.host_decides(fails) { Graph::TRUE } else { self.unchecked(Prim::Lt, &[index, length]) };
        // The index may be shared, and only this use of it is spoiled.
        let index = self.unchecked(Prim::Add, &[index, Graph::ZERO]);
        self.add_poison(index, poison);
        (index, in_range)
    }

    /// Gives `id` the poison of the `index` that it was picked by.
    pub fn picked_by(&mut self, id: NodeId, index: NodeId) {
        let poison = self.poison_of(index);
        self.add_poison(id, poison);
    }

    /// The position of an element of a list within a list, among all the elements of those.
    pub fn nested_index(&mut self, outer: NodeId, length: NodeId, inner: NodeId) -> NodeId {
        let before = self.calculate(Prim::Mul, outer, length);
        self.calculate(Prim::Add, before, inner)
    }

    /// The arrays of an empty list have no extents. For each such axis, this finds a literal, or an extent of another
    /// array, that the checks demand it to equal.
    pub fn demanded_extents(&self) -> Vec<(OperandId, usize, NodeId)> {
        let (graph, lists) = (self.graph(), &self.program.lists);
        let demanded = |id: NodeId| {
            let (mut equal, mut known) = (BTreeSet::from([id]), 0);
            while std::mem::replace(&mut known, equal.len()) < equal.len() {
                for &(a, b) in &self.program.equal {
                    if equal.contains(&a) || equal.contains(&b) {
                        equal.extend([a, b]);
                    }
                }
            }
            let is_known = |&other: &NodeId| {
                graph.as_integer(other).is_some()
                    || matches!(graph[other].op, Op::Extent { param, .. } if !lists.contains_key(&param))
            };
            equal.into_iter().find(is_known)
        };
        let of_list = |id: NodeId| {
            let Op::Extent { param, axis } = graph[id].op else { return None };
            lists.contains_key(&param).then(|| Some((param, axis, demanded(id)?)))?
        };
        graph.ids().filter_map(of_list).collect()
    }
}
