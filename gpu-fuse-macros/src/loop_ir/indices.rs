//! The indices of loops, and which of them a value varies with.

use super::SpaceId;
use crate::contract::MAX_RANK;
use std::ops::BitOr;

/// The index along one axis of a sweep. The outermost sweep has depth 0.
///
/// It does not say which sweep. So two sweeps over one space at one depth have the same indices, and an expression
/// that both need is one expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoopIndex {
    pub depth: usize,
    pub space: SpaceId,
    pub axis: usize,
}

/// The loop indices that a value varies with: a byte for each depth, and in it a bit for each axis.
///
/// The last bit of a byte is no axis. It says that the value must stay inside the sweep at that depth, although it
/// may use none of its indices.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct IndexSet(u64);

const _: () = assert!(MAX_RANK < 8);

impl IndexSet {
    /// How deep sweeps may nest.
    pub const MAX_DEPTH: usize = 7;
    const STAYS_INSIDE: u64 = 0x8080_8080_8080_8080;

    pub fn only(depth: usize, axis: usize) -> IndexSet {
        IndexSet(1 << (8 * depth + axis))
    }

    /// What is left once the sweep at `depth` has ended. Its result stays inside all the sweeps round it, because its
    /// own indices are numbered by that depth.
    pub fn outside(self, depth: usize) -> IndexSet {
        IndexSet((self.0 | IndexSet::STAYS_INSIDE) & ((1 << (8 * depth)) - 1))
    }

    /// How many sweeps must be round the value.
    pub fn depth(self) -> usize {
        (u64::BITS - self.0.leading_zeros()).div_ceil(8) as usize
    }

    /// Whether the value varies within the sweep at `depth`.
    pub fn has_depth(self, depth: usize) -> bool {
        self.0 >> (8 * depth) & 0xff != 0
    }
}

impl BitOr for IndexSet {
    type Output = IndexSet;

    fn bitor(self, other: IndexSet) -> IndexSet {
        IndexSet(self.0 | other.0)
    }
}

impl From<LoopIndex> for IndexSet {
    fn from(index: LoopIndex) -> IndexSet {
        IndexSet::only(index.depth, index.axis)
    }
}

impl FromIterator<IndexSet> for IndexSet {
    fn from_iter<I: IntoIterator<Item = IndexSet>>(sets: I) -> IndexSet {
        sets.into_iter().fold(IndexSet::default(), IndexSet::bitor)
    }
}
