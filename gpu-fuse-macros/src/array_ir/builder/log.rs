//! `dbg!`, which has a kernel log a few scalars.

use super::Builder;
use crate::array_ir::{Graph, NodeId, Pick, Print, StorageKind};
use crate::contract::SHOWN_ELEMENTS;
use crate::ops::Prim;
use crate::types::Ty;

impl Builder {
    /// Logs the extents of `x` and its first elements, each time that the current region runs.
    pub fn log(&mut self, x: NodeId, label: String) {
        let (shape, is_complex) = (self.shape(x), self.ty(x).is_complex());
        let print = self.program.prints.push(Print { label, rank: shape.len(), is_complex });
        let mut values = shape.clone();
        for position in 0..if shape.is_empty() { 1 } else { SHOWN_ELEMENTS } {
            let element = self.at_position(x, position);
            if is_complex { values.extend(self.parts(element)) } else { values.push(element) }
        }
        for value in values {
            let storage = self.storage(self.ty(value), Vec::new(), StorageKind::Log(print));
            self.store_at_end(storage, value);
        }
    }

    /// The element of `x` at a row-major `position`, or any value if there is none.
    fn at_position(&mut self, x: NodeId, position: usize) -> NodeId {
        let (mut rest, mut picks) = (self.integer(position as i128, Ty::Usize), Vec::new());
        for extent in self.shape(x).into_iter().rev() {
            let index = self.unchecked(Prim::Rem, &[rest, extent]);
            picks.insert(0, Pick::At { index, in_range: self.unchecked(Prim::Ne, &[extent, Graph::ZERO]) });
            rest = self.unchecked(Prim::Div, &[rest, extent]);
        }
        if picks.is_empty() { x } else { self.view(x, Vec::new(), picks) }
    }
}
