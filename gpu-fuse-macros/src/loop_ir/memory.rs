//! Arrays in memory, and the subscripts that pick their elements.

use super::{BufferId, ExprId, Graph, LoopIndex, SubscriptId};
use crate::array_ir::{OperandId, ResultId};
use crate::types::Ty;

/// An array in memory.
#[derive(Clone)]
pub struct Buffer {
    /// What `explain` calls it.
    pub name: String,
    pub ty: Ty,
    /// Host values.
    pub shape: Vec<ExprId>,
    pub memory: Memory,
    /// Scratch buffers that are never in use at once take turns in one piece of memory. This is the first of those.
    pub slot: BufferId,
    /// Why it is larger than any of the call's arrays, if it is.
    pub oversize: Option<Oversize>,
    /// One turn of a loop writes it, and later turns read that.
    pub outlasts_turns: bool,
    /// It is scratch memory whose last axis has the greatest stride.
    pub is_by_columns: bool,
    /// It is a scratch matrix, each of whose rows runs a loop of its own. The CPU may store it by columns.
    pub has_row_loops: bool,
    /// It is a scratch vector of which each of a GPU's blocks may have its own.
    pub is_per_block: bool,
    /// Its first axis counts the arrays of a list, whose offsets are in the argument table from this position on.
    pub offsets: Option<ExprId>,
}

impl Buffer {
    /// The buffer that is to be `id`.
    pub fn new(name: &str, ty: Ty, shape: Vec<ExprId>, memory: Memory, id: BufferId) -> Buffer {
        Buffer {
            name: name.into(),
            ty,
            shape,
            memory,
            slot: id,
            oversize: None,
            outlasts_turns: false,
            is_by_columns: false,
            has_row_loops: false,
            is_per_block: false,
            offsets: None,
        }
    }

    /// Whether a call may find it not worth its memory, and take a plan that does without.
    pub fn is_optional(&self) -> bool {
        self.oversize.is_some_and(|it| !it.is_needed) || matches!(self.memory, Memory::Copy { .. })
    }
}

#[derive(Clone, Copy)]
pub struct Oversize {
    /// How often each element would be computed if it were not stored, where the host knows that.
    pub repeats: Option<ExprId>,
    /// No plan can do without it.
    pub is_needed: bool,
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
    /// Scratch memory that stands in for an operand, and has its type. A loop of so many `turns` takes its columns.
    Copy { operand: OperandId, turns: ExprId },
    /// Scratch memory for one collective's own use. It is a vector of one element, which the runtime sizes. So its
    /// stride is its size.
    Workspace,
    /// No memory at all. "Loading" an element gives its row-major position, which is the address that a real array of
    /// bytes at address 0 would have. So `arange` and `argmax` get their indices from the code that computes addresses.
    Positions,
}

impl Memory {
    pub fn is_scratch(self) -> bool {
        matches!(self, Memory::Scratch | Memory::DoubleBuffer | Memory::Copy { .. } | Memory::Workspace)
    }

    /// Whether it holds values in the type that they are computed in.
    pub fn is_unrounded(self) -> bool {
        matches!(self, Memory::Scratch | Memory::DoubleBuffer)
    }
}

/// A buffer, and an index for each of its axes, as in `m[2 * i + 1, j]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subscript {
    pub buffer: BufferId,
    pub indices: Vec<Affine>,
}

/// The index that is `offset`, plus its terms, plus perhaps a value that the kernel computes. The host folds the
/// offset and the scales into an address and strides.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Affine {
    pub terms: Vec<Term>,
    pub offset: ExprId,
    /// A load lists the computed values in order.
    pub is_computed: bool,
}

/// A loop's index times a host value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub index: LoopIndex,
    pub scale: ExprId,
}

impl Affine {
    pub fn fixed(offset: ExprId) -> Affine {
        Affine { terms: Vec::new(), offset, is_computed: false }
    }

    pub fn along(index: LoopIndex) -> Affine {
        Affine { terms: vec![Term { index, scale: Graph::ONE }], ..Affine::fixed(Graph::ZERO) }
    }

    /// Whether no sweep moves it by steps.
    pub fn is_still(&self) -> bool {
        self.terms.is_empty()
    }
}

impl Subscript {
    pub fn loop_indices(&self) -> impl Iterator<Item = LoopIndex> {
        self.indices.iter().flat_map(|index| &index.terms).map(|term| term.index)
    }

    /// Whether it moves with an index of the sweep at `depth`.
    pub fn follows(&self, depth: usize) -> bool {
        self.loop_indices().any(|index| index.depth == depth)
    }

    pub fn computed_indices(&self) -> usize {
        self.indices.iter().filter(|index| index.is_computed).count()
    }
}

impl Graph {
    pub fn buffer_of(&self, subscript: SubscriptId) -> &Buffer {
        &self.buffers[self.subscripts[subscript].buffer]
    }

    /// Whether a lent array or the place of a store leaves some computed indices to a collective.
    pub fn is_chosen_by_collective(&self, touch: ExprId) -> bool {
        let load = self.load(touch);
        load.computed.len() < self.subscripts[load.subscript].computed_indices()
    }

    /// Whether the subscript is into real memory.
    pub fn is_memory(&self, subscript: SubscriptId) -> bool {
        self.buffer_of(subscript).memory != Memory::Positions
    }
}
