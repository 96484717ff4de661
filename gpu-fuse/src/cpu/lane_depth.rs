//! Chooses which sweep of a nest has the lanes.
//!
//! For the sums of a matrix's rows, depth 1 vectorises along each row, and depth 0 across many rows at once. The first
//! suits long rows, and the second short rows and columns. The compiler has printed the nest for each depth. This
//! estimates what an element of the innermost sweep would cost at each, following the costliest child at every level.

use super::sweep::WIDE_ROW;
use super::tiles::STEPS;
use crate::contract::MAX_LANES;
use crate::kernel::Arguments;
use crate::kernel::plan::{Domain, Memory, Use};

/// In loads: what a block costs besides its lanes, and what it costs to copy a lane that is strided in memory.
const BLOCK: f32 = 160.0;
const STRIDED: f32 = 3.0;
/// A tile is set up once for about so many terms.
const TERMS_OF_A_TILE: f32 = 4.0;
/// About so many rows of a strip use one panel.
const ROWS_OF_A_STRIP: u64 = 16;

/// The cheapest depth for the nest whose outermost sweep is that of domain `index`. `has_tiles` has a flag for each.
pub fn lane_depth(arguments: &Arguments, index: usize, has_tiles: &[bool]) -> usize {
    let plan = arguments.plan;
    let costliest = |&index: &usize| plan.children(index).max_by_key(|(_, it)| arguments.work(it)).map(|(it, _)| it);
    let path = |index| std::iter::successors(Some(index), costliest);
    let total = |index: usize| arguments.words[plan.domains[index].words.total()].max(1) as f32;
    let innermost = path(index).last().unwrap_or(index);

    let cost = |(index, &has_tiles): (usize, &bool)| {
        let domain = &plan.domains[index];
        // A block's fixed cost is paid again for each row, so it is shared by one row's lanes at most.
        let run = arguments.extents(domain)[0].clamp(1, MAX_LANES as u64);
        let block = BLOCK / run as f32 / if has_tiles && run >= WIDE_ROW { TERMS_OF_A_TILE } else { 1.0 };
        let is_copied = |it: &&Use| {
            arguments.stride(it.strides, 0).unsigned_abs() > 1
                && !matches!(plan.accesses[it.access].memory, Memory::Positions(_))
        };
        let copies = domain.uses.iter().filter(is_copied).map(|it| {
            let own = plan.accesses[it.access].domain.unwrap_or(index);
            let uses = if has_tiles && own != index { uses_of_panel(arguments, it, domain, own) } else { 1 };
            total(own) / uses as f32
        });
        block + STRIDED * copies.sum::<f32>() / total(innermost)
    };
    let costs = path(index).zip(has_tiles).map(cost).enumerate();
    costs.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(depth, _)| depth)
}

/// How many tiles use each panel of an access, which is in the domain `own`, if `lanes` has the lanes.
fn uses_of_panel(arguments: &Arguments, access: &Use, lanes: &Domain, own: usize) -> u64 {
    let (plan, terms) = (arguments.plan, &arguments.plan.domains[own]);
    // A panel holds one tile's terms, which are at most these.
    if arguments.count(terms) > 8 * STEPS as u64 {
        return 1;
    }
    let between = terms.parent.map(|parent| &plan.domains[parent]).filter(|&it| !std::ptr::eq(it, lanes));
    let stands_still = |domain: &&Domain| {
        domain.uses.iter().any(|it| it.access == access.access && arguments.stride(it.strides, 0) == 0)
    };
    match (between, arguments.extents(lanes)) {
        (Some(_), _) => between.filter(stands_still).map_or(1, |domain| arguments.count(domain)),
        (None, &[_, rows, ..]) if arguments.stride(access.strides, 1) == 0 => rows.min(ROWS_OF_A_STRIP),
        (None, _) => 1,
    }
    .max(1)
}
