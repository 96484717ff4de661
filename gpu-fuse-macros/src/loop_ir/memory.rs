//! Arrays in memory, the subscripts that pick their elements, and when two of those can meet.

use super::{BufferId, ExprId, Graph, LoopIndex, SubscriptId};
use crate::array_ir::{OperandId, ResultId};
use crate::types::Ty;

/// An array in memory.
pub struct Buffer {
    /// What `explain` calls it.
    pub name: String,
    pub ty: Ty,
    /// Host values.
    pub shape: Vec<ExprId>,
    pub memory: Memory,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    /// An array of the caller's.
    Operand { operand: OperandId, is_writable: bool },
    /// A number that goes back to the host.
    Result(ResultId),
    /// Memory that lasts for one call. It holds values in the type that they are computed in, so nothing is rounded.
    Scratch,
    /// Scratch memory with one more axis, the first, which has two halves.
    DoubleBuffer,
    /// No memory at all. "Loading" an element gives its row-major position, which is the address that a real array of
    /// bytes at address 0 would have. So `arange` and `argmax` get their indices from the code that computes addresses.
    Positions,
}

impl Memory {
    pub fn is_scratch(self) -> bool {
        matches!(self, Memory::Scratch | Memory::DoubleBuffer)
    }
}

/// A buffer, and an index for each of its axes, as in `m[2 * i + 1, j]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subscript {
    pub buffer: BufferId,
    pub indices: Vec<Affine>,
}

/// The index `offset + scale * term`. The host knows `offset` and `scale`, and folds them into an address and a stride.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Affine {
    pub term: Term,
    pub scale: ExprId,
    pub offset: ExprId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    Zero,
    Loop(LoopIndex),
    /// A value that the kernel computes. A load lists these in order.
    Computed,
}

impl Affine {
    pub fn loop_index(&self) -> Option<LoopIndex> {
        match self.term {
            Term::Loop(index) => Some(index),
            Term::Zero | Term::Computed => None,
        }
    }
}

impl Subscript {
    pub fn loop_indices(&self) -> impl Iterator<Item = LoopIndex> {
        self.indices.iter().filter_map(Affine::loop_index)
    }

    /// Whether it moves with an index of the sweep at `depth`.
    pub fn follows(&self, depth: usize) -> bool {
        self.loop_indices().any(|index| index.depth == depth)
    }

    pub fn computed_indices(&self) -> usize {
        self.indices.iter().filter(|index| index.term == Term::Computed).count()
    }
}

impl Graph {
    pub fn buffer_of(&self, subscript: SubscriptId) -> &Buffer {
        &self.buffers[self.subscripts[subscript].buffer]
    }

    /// Whether the subscript is into real memory.
    pub fn is_memory(&self, subscript: SubscriptId) -> bool {
        self.buffer_of(subscript).memory != Memory::Positions
    }

    /// Whether two subscripts may touch one element, as long as no double buffer swaps its halves in between.
    pub fn may_overlap(&self, a: SubscriptId, b: SubscriptId) -> bool {
        let is_double = self.buffer_of(a).memory == Memory::DoubleBuffer;
        let (a, b) = (&self.subscripts[a], &self.subscripts[b]);
        // The only computed halves are `half` and `1 - half`.
        let are_opposite = || {
            let (a, b) = (a.indices[0], b.indices[0]);
            a.term == Term::Computed && b.term == Term::Computed && a != b
        };
        a.buffer == b.buffer && !(is_double && are_opposite())
    }

    /// Whether any element that a store and another subscript of its buffer both touch is touched at the same loop
    /// indices by both. One thread then does both, as in `x[i] += 1` and unlike `x[i] = x[i + 1]`.
    pub fn is_aligned(&self, store: SubscriptId, other: SubscriptId) -> bool {
        let (store, other) = (&self.subscripts[store], &self.subscripts[other]);
        let agree = |(a, b): (&Affine, &Affine)| a == b || a.loop_index().is_none() && b.loop_index().is_none();
        store.loop_indices().next().is_some() && store.indices.iter().zip(&other.indices).all(agree)
    }
}
