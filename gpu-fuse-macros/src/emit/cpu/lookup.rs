//! `x[columns]`, the heart of a sparse product. Its indices are widened and checked as they are used, which spares two
//! passes over the lanes.

use super::Printer;
use crate::graph::{Id, Op};
use crate::ops::Prim;
use crate::plan::Stmt;
use std::collections::BTreeSet;

/// A load at `keys` as `usize`, where that is less than `extent`.
pub struct Lookup {
    pub keys: Id,
    pub extent: Id,
}

impl Printer<'_> {
    pub(super) fn lookup(&self, load: Id) -> Option<Lookup> {
        let code = &self.plan.code;
        let Op::Load { access, .. } = code.graph[load].op else { return None };
        let (&[index], Some(guard)) = code.operands_of(load) else { return None };
        let (&Op::Cast, &[keys]) = (&code.graph[index].op, &code.graph[index].args[..]) else { return None };
        let (&Op::Apply(Prim::Lt), &[checked, extent]) = (&code.graph[guard].op, &code.graph[guard].args[..]) else {
            return None;
        };
        // Keys that come from memory, and are not updated there, are a slice however the loops are fused.
        let is_loaded = matches!(code.graph[keys].op, Op::Load { .. }) && self.touches.contains(&(keys, false));
        let is_slice = self.is_lanes(keys) && is_loaded && !self.is_stored(keys);
        let is_affine = code.accesses[access].vars().any(|var| Some(var.depth) == self.lanes);
        (checked == index && is_slice && !is_affine && !self.is_lanes(extent)).then_some(Lookup { keys, extent })
    }

    /// `body` without the indices and guards that only lookups need.
    pub(super) fn trimmed(&self, body: &[Stmt]) -> Vec<Stmt> {
        let graph = &self.plan.code.graph;
        let is_lookup = |stmt: &Stmt| matches!(*stmt, Stmt::Let(id) if self.lookup(id).is_some());
        let spare: Vec<_> = body.iter().filter(|stmt| is_lookup(stmt)).flat_map(|stmt| stmt.operands(graph)).collect();
        let (mut kept, mut needed) = (Vec::new(), BTreeSet::new());
        for stmt in body.iter().rev() {
            if matches!(stmt, Stmt::Let(id) if spare.contains(id) && !needed.contains(id)) {
                continue;
            }
            if !is_lookup(stmt) {
                Stmt::walk(std::slice::from_ref(stmt), None, &mut |stmt, _| needed.extend(stmt.operands(graph)));
            }
            kept.push(stmt.clone());
        }
        kept.reverse();
        kept
    }
}
