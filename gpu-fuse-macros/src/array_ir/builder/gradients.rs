//! The markers by which a program asks for gradients. The pass `differentiate` works those out.

use super::Builder;
use crate::array_ir::NodeId;
use crate::ops::Prim;

impl Builder {
    /// `x`, as a variable to differentiate by. Other uses of `x` stay constants.
    pub fn vary(&mut self, x: NodeId) -> NodeId {
        self.unchecked(Prim::Variable, &[x])
    }

    /// The gradient of the real scalar `output` by each of `variables`.
    pub fn gradients(&mut self, output: NodeId, variables: &[NodeId]) -> Vec<NodeId> {
        // A node of its own tells these gradients from any others of the same value.
        let (output, status) = (self.vary(output), self.faults.status);
        variables.iter().map(|&variable| self.unchecked(Prim::Gradient, &[variable, output, status])).collect()
    }

    /// A square root whose derivative at 0 is 0, as that of a norm is.
    pub(super) fn root_with_kink(&mut self, square: NodeId) -> NodeId {
        let (root, zero) = (self.unchecked(Prim::Sqrt, &[square]), self.zero_like(square));
        let is_zero = self.unchecked(Prim::Eq, &[square, zero]);
        let guarded = self.select(is_zero, zero, root);
        self.unchecked(Prim::Surrogate, &[root, guarded])
    }
}
