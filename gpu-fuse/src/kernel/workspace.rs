//! Sizes the memory that collectives have for their own use.
//!
//! A collective is told what it has got, and lays that out for itself. So these sizes bound what it does at once, and
//! it relies on only the least that each function here promises.

use super::arguments::Arguments;
use super::plan::Workspace;
use super::scratch::product;
use crate::contract::Collective;

/// A scatter to few targets has up to so many copies of its table, so that threads keep out of each other's way.
pub(crate) const MOST_COPIES: u64 = 32;
/// It has a further copy only for so many values to each slot, since every slot must be cleared and read.
pub(crate) const VALUES_FOR_A_SLOT: u64 = 8;
/// The elements that a sort or a CPU's product has in hand at once, unless one row has more.
const IN_HAND: u64 = 1 << 22;
/// A GPU cuts a product's terms into parts of at least so many.
const FEWEST_TERMS: u64 = 16;
/// A GPU has fewer threads than this, so no more partial results.
const PARTIAL_RESULTS: u64 = 1 << 19;

impl Arguments<'_> {
    /// `None` if the size overflows.
    pub(super) fn workspace_bytes(&self, workspace: Workspace, is_gpu: bool) -> Option<u64> {
        let inner = &self.plan.domains[workspace.values];
        let outer = &self.plan.domains[inner.parent?];
        let [results, values] = [outer, inner].map(|domain| product(self.values, domain.extents));
        let [columns, length] =
            [outer, inner].map(|domain| self.values[domain.extents[domain.extents.len() - 1] as usize]);
        let (results, values, size) = (results?, values?, workspace.size.bytes(self.types) as u64);
        let (count, each) = match outer.kind.as_collective()? {
            // At least a row, twice over: with a word for the place of each value, unless only the values are wanted.
            Collective::Sort => (values.min(length.max(IN_HAND)), 2 * size.max(4)),
            Collective::ArgSort | Collective::TopK => (values.min(length.max(IN_HAND)), 2 * (size.max(4) + 8)),
            Collective::Scatter | Collective::ScatterRows => {
                (slots(results, values), if workspace.adds_floats { 32 } else { 16 })
            }
            Collective::Scan if is_gpu => (values.min(PARTIAL_RESULTS), size),
            Collective::Product if is_gpu => {
                (results.saturating_mul(values / FEWEST_TERMS).min(4 * PARTIAL_RESULTS), size)
            }
            // At least a row of the results.
            Collective::Product => (results.saturating_mul(parts(results, values)).min(columns.max(IN_HAND)), size),
            Collective::Scan
            | Collective::VectorScan
            | Collective::Segments
            | Collective::Search
            | Collective::Reshape => (0, 0),
        };
        count.checked_mul(each)
    }
}

/// A scatter's table has a slot for each target. If those are many, it is a hash table with two for each value instead.
fn slots(targets: u64, values: u64) -> u64 {
    targets.saturating_mul(copies(targets, values)).min(2 * values)
}

/// A CPU cuts a product's terms into so many parts. That is for threads where the results are few, and for accuracy.
pub(crate) fn parts(results: u64, terms: u64) -> u64 {
    if results <= 1 << 14 { (terms >> 11).clamp(1, 64) } else { 1 }
}

pub(crate) fn copies(targets: u64, values: u64) -> u64 {
    (values / VALUES_FOR_A_SLOT / targets.max(1)).clamp(1, MOST_COPIES)
}
