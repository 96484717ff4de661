//! Lets checks of one condition share their work, although each has a code of its own.
//!
//! ```text
//! x[indices] * y[indices]
//! ```
//! checks the indices once if `x` and `y` are as long, and reports a bad one at `x`.

use super::Rebuilt;
use crate::array_ir::NodeId;
use crate::contract::fault;
use crate::ops::Prim;

impl Rebuilt<'_> {
    /// `maximum(maximum(status, a), b)` as `maximum(status, maximum(a, b))`, if the host can work out the second.
    pub(super) fn join_host_codes(&mut self, operands: &[NodeId]) -> Option<NodeId> {
        let &[earlier, b] = operands else { return None };
        let &[status, a] = self.graph[earlier].op.as_apply(Prim::Maximum)? else { return None };
        (self.graph.on_host(a) && self.graph.on_host(b) && !self.graph.on_host(status)).then(|| {
            let both = self.apply(Prim::Maximum, &[a, b]);
            self.apply(Prim::Maximum, &[status, both])
        })
    }

    /// A choice between a site's code and none, with the code of an earlier site that has the same condition.
    pub(super) fn share_site(&mut self, operands: &[NodeId]) -> Option<NodeId> {
        let &[fails, code, none] = operands else { return None };
        let (own, detail) = match self.graph[code].op.as_apply(Prim::Or) {
            Some(&[own, detail]) => (own, Some(detail)),
            _ => (code, None),
        };
        // Only an empty axis makes every index fail alike. Showing which would keep the check within its loop.
        if self.graph.on_host(fails) && !self.graph.on_host(code) && detail.is_some() && self.graph.on_host(own) {
            return Some(self.select(fails, own, none));
        }
        let (program, graph) = (self.program, &self.graph);
        let site = |code: NodeId| {
            program.sites.get(((graph.as_integer(code)? >> fault::DETAIL_BITS) as usize).checked_sub(1)?)
        };
        let later = site(own).filter(|site| !site.is_chosen && graph.as_integer(none) == Some(0))?;
        let first = *self.first_sites.entry(fails).or_insert(own);
        site(first).filter(|earlier| first != own && earlier.message == later.message)?;
        let code = detail.map_or(first, |detail| self.apply(Prim::Or, &[first, detail]));
        Some(self.select(fails, code, none))
    }
}
