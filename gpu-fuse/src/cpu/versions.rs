//! Chooses the version of a nest: which of its sweeps has the lanes, if any.
//!
//! For the sums of a matrix's rows, depth 1 vectorises along each row, and depth 0 across many rows at once. The first
//! suits long rows, and the second short rows and columns. Plain loops, with no lanes, suit what is too small to repay
//! the set-up of a block. This estimates what each version would cost beyond vectorised arithmetic, following the
//! costliest child at every level. The unit is the cost of one load, about a quarter of a cycle.

use super::hints::LINE;
use super::order::{TRANSPOSED_IN_PATCHES, WIDE_ROW};
use super::row_tiles::{MOST_TERMS, ROWS, WIDTH};
use super::sweep::{FEW_ROWS, FEWEST_STREAMS, PARALLEL_WORK};
use super::terms::STEPS;
use crate::contract::MAX_LANES;
use crate::kernel::Arguments;
use crate::kernel::plan::{Domain, Memory, Use};

/// The version that has no lanes. The others are numbered by the depth of the sweep that has them.
pub const PLAIN: usize = usize::MAX;

/// What it costs to set up a block, and a plain loop's piece. What follows an inner sweep also waits for its result.
const BLOCK: f32 = 160.0;
const PIECE: f32 = 24.0;
const INNER_PIECE: f32 = 40.0;
/// What a block costs from its first load to its last result, if nothing overlaps it: and if other rows do.
const LONE_BLOCK: f32 = 600.0;
const ROW_BLOCK: f32 = 400.0;
/// The share of a plain loop's cost that groups have beyond that of blocks.
const GROUPED: f32 = 0.3;
/// What it costs to copy a lane that is strided in memory. Small strides become shuffles, which cost half.
const STRIDED: f32 = 3.0;
const SHUFFLED: u64 = 4;
/// And if it is copied with its neighbours along a row.
const TRANSPOSED: f32 = 2.4;
/// What such a lane costs if it misses the first cache.
const MISS: f32 = 12.0;
/// Lanes that are a multiple of so many bytes apart share a few sets of that cache, and evict each other between turns.
const CONFLICTING_BYTES: u64 = 512;
/// What a turn of a plain loop waits for the one before.
const TURN: f32 = 20.0;
/// What it costs to begin copying an operand of a block, and to go on to each further row. That is more where each term
/// of a sweep within has a copy of its own.
const COPY: f32 = 200.0;
const COPIED_ROW: f32 = 20.0;
const NESTED_ROW: f32 = 66.0;
/// And what each byte of such a row costs.
const COPIED_BYTE: f32 = 0.09;
/// What it costs to combine the accumulators of a lane that goes along its row, and what each term then saves.
const TREE: f32 = 52.0;
const SHARED_LOADS: f32 = 0.25;
/// What a byte costs that comes again from beyond the first cache, and from memory; and the bytes that those begin at.
const REREAD: [(u64, f32); 2] = [(32 << 10, 0.25), (8 << 20, 1.0)];
/// A tile is set up once for about so many terms.
const TERMS_OF_A_TILE: f32 = 4.0;
/// About so many rows of a strip use one panel.
const ROWS_OF_A_STRIP: u64 = 16;
/// Unoptimised, plain loops are so many times slower again than loops over slices.
const PLAIN_HANDICAP: f32 = if cfg!(unoptimised) { 4.0 } else { 1.0 };

/// What a version does with the sweeps within its lanes.
#[derive(Clone, Copy, PartialEq)]
pub enum Tiles {
    None,
    /// Some are tiles.
    Across,
    /// Those may also go along rows.
    EitherWay,
}

/// The cheapest version of the nest whose outermost sweep is that of domain `index`. `tiles` has those of each depth.
pub fn choose_version(arguments: &Arguments, index: usize, tiles: &[Tiles], has_plain: bool) -> usize {
    let nest = Nest::new(arguments, index);
    let (version, cost) = nest.cheapest_with_lanes(index, tiles);
    if has_plain && nest.all_plain(index, false) < cost { PLAIN } else { version }
}

/// The choice for a nest whose extents move: plain loops while its rows are short, and lanes once they are long.
#[derive(Clone, Copy)]
pub struct MovingChoice {
    longest_plain: u64,
    with_lanes: usize,
}

impl MovingChoice {
    /// As for [`choose_version`]. If it `has_groups`, the innermost plain loops take those.
    pub fn new(arguments: &Arguments, index: usize, tiles: &[Tiles], has_groups: bool) -> Self {
        let nest = Nest::new(arguments, index);
        let (with_lanes, cost) = nest.cheapest_with_lanes(index, tiles);
        let is_flat = index == nest.innermost;
        // What plain loops lose for each element of the outermost sweep, beside what lanes pay once for each of its rows.
        let loss = match is_flat {
            true => {
                PLAIN_HANDICAP * nest.plain_element(index, has_groups)
                    - nest.copies(index, Tiles::None) / nest.total(index)
            }
            false => (nest.all_plain(index, has_groups) - cost) / nest.total(index),
        };
        let set_up = match arguments.extents(&arguments.plan.domains[index]) {
            [_] => LONE_BLOCK,
            _ => ROW_BLOCK,
        };
        MovingChoice { longest_plain: if loss > 0.0 { (set_up / loss) as u64 } else { u64::MAX }, with_lanes }
    }

    /// The version for rows of this length.
    #[inline(always)]
    pub fn of(self, row: u64) -> usize {
        if row <= self.longest_plain { PLAIN } else { self.with_lanes }
    }
}

/// The domain `index`, and then the costliest child at each level.
fn path<'a>(arguments: &'a Arguments, index: usize) -> impl Iterator<Item = usize> + 'a {
    let children = |index: usize| arguments.plan.children(index);
    std::iter::successors(Some(index), move |&index| {
        children(index).max_by_key(|it| arguments.work(it.1)).map(|it| it.0)
    })
}

struct Nest<'a> {
    arguments: &'a Arguments<'a>,
    innermost: usize,
}

impl<'a> Nest<'a> {
    fn new(arguments: &'a Arguments<'a>, index: usize) -> Self {
        Nest { arguments, innermost: path(arguments, index).last().unwrap_or(index) }
    }

    /// That version of the nest that begins at domain `index`, and its cost.
    fn cheapest_with_lanes(&self, index: usize, tiles: &[Tiles]) -> (usize, f32) {
        let costs = path(self.arguments, index).zip(tiles).map(|(index, &tiles)| self.with_lanes(index, tiles));
        costs.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).expect("a nest has a version")
    }

    /// What its plain version costs.
    fn all_plain(&self, index: usize, has_groups: bool) -> f32 {
        let own = |index: usize| {
            let piece = if self.arguments.plan.domains[index].parent.is_some() { INNER_PIECE } else { PIECE };
            self.total(index) * (self.plain_element(index, has_groups) + piece / self.row(index))
        };
        PLAIN_HANDICAP * path(self.arguments, index).map(own).sum::<f32>()
    }

    /// How many elements the sweeps of a domain visit in all.
    fn total(&self, index: usize) -> f32 {
        self.arguments.words[self.arguments.plan.domains[index].words.total()].max(1) as f32
    }

    /// The length of a domain's rows.
    fn row(&self, index: usize) -> f32 {
        self.arguments.extents(&self.arguments.plan.domains[index])[0].max(1) as f32
    }

    /// Whether each turn of a loop within the sweep of domain `index` may take another element of `access`.
    fn moves_with_turns(&self, index: usize, access: &Use) -> bool {
        let plan = self.arguments.plan;
        plan.domains[index].has_loop && plan.accesses[access.access].dims.iter().any(|dim| dim.computed.is_some())
    }

    /// What an element of the sweep of domain `index` costs in a plain loop, without the sweeps within it.
    fn plain_element(&self, index: usize, has_groups: bool) -> f32 {
        let domain = &self.arguments.plan.domains[index];
        // Only blocks use all of a cache line of a large array that they cross.
        let is_crossed = |it: &&Use| self.arguments.stride(it.strides, 0).unsigned_abs() >= WIDE_ROW;
        let has_rows = domain.parent.is_some() || self.arguments.extents(domain).len() > 1;
        let is_large = index == self.innermost && has_rows && self.total(index) >= TRANSPOSED_IN_PATCHES as f32;
        let misses = if is_large { MISS * domain.uses.iter().filter(is_crossed).count() as f32 } else { 0.0 };
        // A turn waits for the one before, unless rows are so short that the processor overlaps their loops. And where
        // lanes follow each other but turns do not, each element's loop would go through all the memory again.
        let strides = || {
            let moving = domain.uses.iter().filter(|it| self.moves_with_turns(index, it));
            moving.map(|it| self.arguments.stride(it.strides, 0).unsigned_abs())
        };
        let wait = if domain.has_loop && !strides().any(|it| (2..2 * WIDE_ROW).contains(&it)) { TURN } else { 0.0 };
        let misses = misses + 2.0 * MISS * strides().filter(|&stride| stride == 1).count() as f32;
        let share = if has_groups && index == self.innermost { GROUPED } else { 1.0 };
        share * domain.plain_cost as f32 + misses + wait
    }

    /// What the nest costs if the sweep of domain `index` has the lanes.
    fn with_lanes(&self, index: usize, tiles: Tiles) -> f32 {
        let (arguments, total) = (self.arguments, self.total(self.innermost));
        if tiles == Tiles::EitherWay && goes_along_rows(arguments, index, self.innermost) {
            let rows = total / self.row(self.innermost).min(MOST_TERMS as f32);
            return rows * (TREE + 2.0 * BLOCK / self.row(index).min(MAX_LANES as f32)) - total * SHARED_LOADS;
        }
        // Even the smallest nest sets up a block for each sweep.
        let nested = if index == self.innermost { 0.0 } else { 2.0 * BLOCK };
        let saved = if tiles == Tiles::None { 0.0 } else { self.rereading(index) };
        nested + total * (self.set_up(index, tiles != Tiles::None) - saved) + self.copies(index, tiles)
    }

    /// What lanes across a table's columns save for each element. Any other version reads all of the table for each column.
    fn rereading(&self, index: usize) -> f32 {
        let (arguments, domains) = (self.arguments, self.arguments.plan.domains);
        let (lanes, terms) = (&domains[index], &domains[self.innermost]);
        let is_across =
            |access| lanes.uses.iter().any(|it| it.access == access && arguments.stride(it.strides, 0) == 1);
        let cost = |it: &Use| {
            let bytes = arguments.stride(it.strides, 0).unsigned_abs().saturating_mul(arguments.size(it) as u64);
            let level = REREAD.iter().rfind(|level| bytes.saturating_mul(arguments.count(terms)) >= level.0);
            level.map_or(0.0, |level| level.1 * bytes.min(LINE as u64) as f32)
        };
        terms.uses.iter().filter(|it| index != self.innermost && is_across(it.access)).map(cost).sum()
    }

    /// What it then costs to copy all the lanes that are strided.
    fn copies(&self, index: usize, tiles: Tiles) -> f32 {
        let uses = self.arguments.plan.domains[index].uses.iter();
        uses.map(|it| self.strided_copies(index, it, tiles != Tiles::None)).sum()
    }

    /// What the blocks of domain `index` cost for each element of the innermost sweep.
    fn set_up(&self, index: usize, has_tiles: bool) -> f32 {
        let (arguments, domain) = (self.arguments, &self.arguments.plan.domains[index]);
        let row = self.row(index).min(MAX_LANES as f32);
        let is_in_strips = has_tiles && row >= WIDE_ROW as f32;
        if arguments.packs_rows(domain) && !is_in_strips {
            let lanes = arguments.count(domain).clamp(1, MAX_LANES as u64) as f32;
            let each_row = if index == self.innermost { COPIED_ROW } else { NESTED_ROW };
            let copy = |it: &Use| COPY / lanes + each_row / row + COPIED_BYTE * arguments.size(it) as f32;
            return BLOCK / lanes + arguments.gapped(domain).map(copy).sum::<f32>();
        }
        let terms = match arguments.extents(domain) {
            [_] if has_tiles => (self.row(self.innermost) / 2.0).clamp(1.0, 2.0 * TERMS_OF_A_TILE),
            _ if is_in_strips => TERMS_OF_A_TILE,
            _ => 1.0,
        };
        // A block ends with its row, so only that row's lanes share its cost.
        BLOCK / row / terms
    }

    /// What it costs in all to copy the lanes of `access`, if they are strided where domain `index` has them.
    fn strided_copies(&self, index: usize, access: &Use, has_tiles: bool) -> f32 {
        let (arguments, plan) = (self.arguments, self.arguments.plan);
        let (domain, whole) = (&plan.domains[index], &plan.accesses[access.access]);
        let (stride, own) = (arguments.stride(access.strides, 0).unsigned_abs(), whole.domain.unwrap_or(index));
        let call = COPY / arguments.count(domain).clamp(1, MAX_LANES as u64) as f32;
        let each = if stride <= 1 || matches!(whole.memory, Memory::Positions(_)) {
            0.0
        } else if own != index {
            TRANSPOSED / if has_tiles { uses_of_panel(arguments, access, domain, own) as f32 } else { 1.0 }
        } else if !self.moves_with_turns(index, access) {
            call + if stride <= SHUFFLED { STRIDED / 2.0 } else { STRIDED }
        } else if stride.wrapping_mul(arguments.size(access) as u64) % CONFLICTING_BYTES == 0 {
            3.0 * MISS
        } else {
            // A turn tends to load twice and to store.
            call + 3.0 * STRIDED
        };
        each * self.total(own)
    }
}

/// Whether the tiles of the domain `terms` can go along rows, where the domain `lanes` has the lanes, and would gain by
/// it.
pub fn goes_along_rows(arguments: &Arguments, lanes: usize, terms: usize) -> bool {
    let (plan, own) = (arguments.plan, &arguments.plan.domains[terms]);
    let (lanes, row) = (&plan.domains[lanes], arguments.extents(own)[0]);
    // Threads share a few long rows better by cutting each.
    let is_few = arguments.count(lanes) < FEW_ROWS * FEWEST_STREAMS && arguments.work(own) >= PARALLEL_WORK;
    if row < WIDTH as u64 || arguments.extents(lanes)[0] < ROWS as u64 || is_few {
        return false;
    }
    let is_loaded = |it: &&Use| {
        let access = &plan.accesses[it.access];
        access.domain == Some(terms) && !matches!(access.memory, Memory::Positions(_))
    };
    let is_in_place =
        |it: &Use| arguments.stride(it.strides, 0) == 1 && !plan.accesses[it.access].size.widens(arguments.types);
    let strided = lanes.uses.iter().filter(is_loaded).filter(|it| arguments.stride(it.strides, 0).unsigned_abs() > 1);
    let packing: f32 = strided.map(|it| TRANSPOSED / uses_of_panel(arguments, it, lanes, terms) as f32).sum();
    TREE / (row as f32) < packing && own.uses.iter().filter(is_loaded).all(is_in_place)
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
