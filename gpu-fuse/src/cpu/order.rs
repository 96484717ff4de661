//! The order in which blocks go through a sweep that has several axes, which follows from its extents and strides.

use crate::contract::DomainKind;
use crate::kernel::Arguments;
use crate::kernel::plan::{Domain, Memory, Use};

/// Rows that are at least this long are worth going through in strips or patches.
pub(super) const WIDE_ROW: u64 = 16;
/// Rows are never packed into blocks if they are this long, or if that would copy so many bytes for each.
pub(super) const LONG_ROW: u64 = 48;
const COPIED_BY_ROW: u64 = 800;
/// The rows of a patch. A column of it is then at least a cache line of a transposed array.
pub(super) const PATCH_ROWS: usize = 16;
/// A smaller transpose stays in the first cache.
pub(super) const TRANSPOSED_IN_PATCHES: u64 = 1 << 13;

/// The order in which blocks go through a sweep.
#[derive(Clone, Copy)]
pub(super) enum Order {
    /// One row after another. A block stops at the end of its row, so that it can use the row where it lies.
    Rows,
    /// The same, but rows are so short that a block has several, which are copied.
    Packed,
    /// As `Rows`, where each lane streams through memory of its own. So a chunk needs only a few.
    Streams,
    /// The same part of several rows, and then the next part. Tiles then find what does not change from row to row in
    /// their panels, or in the cache.
    Strips,
    /// The same, but a block has that part of all those rows. It is for transposes.
    Patches,
}

impl Order {
    /// The most rows that are gone through together.
    pub(super) fn band(self) -> usize {
        match self {
            Order::Rows | Order::Packed | Order::Streams => 1,
            Order::Strips => 64,
            Order::Patches => 8 * PATCH_ROWS,
        }
    }
}

impl Arguments<'_> {
    /// The order for a sweep that has several axes.
    #[inline(never)]
    pub(super) fn order(&self, domain: &Domain) -> Order {
        if self.count(domain) >= TRANSPOSED_IN_PATCHES && self.transposes(domain) {
            Order::Patches
        } else if self.packs_rows(domain) {
            Order::Packed
        } else {
            Order::Rows
        }
    }

    /// Whether a block is to span several rows. The more accesses that would copy, the shorter the rows must be.
    pub(super) fn packs_rows(&self, domain: &Domain) -> bool {
        let &[row, _, ..] = self.extents(domain) else { return false };
        // Positions, rolls and gathers pass through a buffer in any case.
        let is_in_place = |it: &&Use| {
            let access = &self.plan.accesses[it.access];
            let is_looked_up = access.dims.last().is_some_and(|dim| dim.computed.is_some() && dim.terms.is_empty());
            !matches!(access.memory, Memory::Positions(_)) && !is_looked_up
        };
        let bytes = || self.gapped(domain).filter(is_in_place).map(|it| self.size(it) as u64).sum::<u64>();
        row < WIDE_ROW || row < LONG_ROW && row * bytes() < COPIED_BY_ROW
    }

    /// The accesses of a sweep with several axes that do not go straight on from one row to the next.
    pub(super) fn gapped(&self, domain: &Domain) -> impl Iterator<Item = &'static Use> {
        let row = self.extents(domain)[0] as i64;
        domain.uses.iter().filter(move |it| self.stride(it.strides, 1) != self.stride(it.strides, 0).wrapping_mul(row))
    }

    /// Whether a flat sweep goes down the columns of some array, and its second axis along the rows.
    fn transposes(&self, domain: &Domain) -> bool {
        let is_transposed =
            |it: &Use| self.stride(it.strides, 1) == 1 && self.stride(it.strides, 0).unsigned_abs() >= WIDE_ROW;
        let is_wide = self.extents(domain)[..2].iter().all(|&extent| extent >= WIDE_ROW);
        domain.kind == DomainKind::Flat && is_wide && domain.uses.iter().any(is_transposed)
    }
}
