//! Chooses how a row is shared out: the size of its team, and each thread's batches. The header's `rows.cuh` has the
//! terms.
//!
//! A team pays for its merges once for each row, so it has as few threads as can have the whole row in registers.
//! A row's length counts only as the power of two that it rounds up to, and as whether it is aligned.

use super::batch::{self, HEAVY, Moved, moved};
use super::style::{Mode, Style};
use super::tuning::Tuning;
use crate::call::Frame;
use crate::call::plan::{Holding, Memory};

/// A team reads at least this many neighbouring bytes at once, if its row has them. It is a cache line.
const LINE: u64 = 128;
/// A row is peeled only if it has more whole accesses than this, since its edge costs about as much as one.
const WORTH_PEELING: u64 = 16;

/// Chooses the styles of the class `rows` and of the passes over its rows. Returns the fewest threads for a block.
pub(super) fn choose(frame: &Frame, key: &mut [u8], rows: usize, tuning: &Tuning) -> u64 {
    let (class, is_across) = (&frame.plan.classes[rows], is_across(frame, rows));
    // Across rows, a warp's worth of teams stand side by side.
    let teams = if is_across { frame.count(class).min(32).next_power_of_two() } else { 1 };
    let wanted = frame.plan.children(rows).map(|(inner, _)| choose_batch(frame, key, inner, is_across, tuning));
    let lanes = wanted.fold(1, u64::max).min(tuning.grid_threads / teams);
    Style { team_bits: lanes.ilog2() as u8, is_across, ..Style::read(key, class) }.write(key, class);

    for (index, inner) in frame.plan.children(rows) {
        let style = Style::read(key, inner);
        let (vector, most) = (u64::from(style.vector), u64::from(style.unroll));
        let accesses = frame.count(inner).next_power_of_two().div_ceil(vector * lanes);
        let is_long = accesses > if streams(frame, index, vector) { most.min(tuning.scalar_unroll) } else { most };
        // A long row has its code twice, and its whole batches need registers beside the rest.
        let elements = tuning.row_elements / 2;
        let unroll = if is_long { (elements / vector).clamp(1, most.min(tuning.unroll(vector))) } else { accesses };
        let group = if has_own_loads(frame, index) { unroll } else { 1 };
        Style { unroll: unroll as u8, group: group as u8, is_long, ..style }.write(key, inner);
    }
    lanes * teams
}

/// How many whole batches each lane has in the longest of a row's long passes, if one block takes the row.
pub(super) fn trips(frame: &Frame, key: &[u8], rows: usize) -> u64 {
    let lanes = Style::read(key, &frame.plan.classes[rows]).lanes();
    let passes = frame.plan.children(rows).map(|(_, inner)| (frame.count(inner), Style::read(key, inner)));
    passes.filter(|(_, style)| style.is_long).map(|(count, style)| count / (lanes * style.batch())).max().unwrap_or(0)
}

/// How many whole batches each of `lanes` threads takes in a pass of the class `inner`. That leaves each at most one.
pub(super) fn whole_batches(frame: &Frame, inner: usize, style: Style, lanes: u64) -> u64 {
    let accesses = frame.count(&frame.plan.classes[inner]) / u64::from(style.vector);
    // A peeled row may have one access fewer. And what is held needs no shared memory if it is left to the rest.
    let spares_one = style.is_peeled || holds(frame, inner);
    accesses.saturating_sub(spares_one.into()) / lanes / u64::from(style.unroll)
}

/// For a peeled class: how far its first row begins past an aligned element, and how much more each next one does.
pub(super) fn misalignment(frame: &Frame, inner: usize, style: Style) -> Option<[u64; 2]> {
    style.is_peeled.then(|| common_misalignment(frame, inner, style.vector.into()))?
}

fn is_across(frame: &Frame, rows: usize) -> bool {
    let class = &frame.plan.classes[rows];
    let along: usize = frame.plan.children(rows).map(|(_, inner)| frame.leaps(inner, 0)).sum();
    frame.count(class) > 1 && frame.leaps(class, 0) < along
}

/// Whether elements have loads that cannot start before the pass: gathers, or those of a loop for each element.
/// Those overlap only if a thread works on all of its accesses at once.
fn has_own_loads(frame: &Frame, inner: usize) -> bool {
    let mut sites = frame.plan.classes[inner].uses.iter().map(|it| &frame.plan.sites[it.site as usize]);
    frame.plan.children(inner).next().is_some()
        || sites.any(|site| !site.is_batched && !matches!(site.memory, Memory::Positions(_)))
}

/// Whether a class takes single elements, and holds none. It then does better with whole batches than with a large
/// rest, in which each element has a branch.
fn streams(frame: &Frame, inner: usize, vector: u64) -> bool {
    vector == 1 && !holds(frame, inner)
}

fn holds(frame: &Frame, inner: usize) -> bool {
    moved(frame, inner).any(|it| it.site.holding == Holding::Own)
}

/// Gives the class `inner` its accesses and the largest batch that suits it. Returns the lanes that it would like.
fn choose_batch(frame: &Frame, key: &mut [u8], inner: usize, is_across: bool, tuning: &Tuning) -> u64 {
    let class = &frame.plan.classes[inner];
    let (count, sites) = (frame.count(class), moved(frame, inner));
    // Each element of a batch takes a copy of the code, so costly ones come in small batches. A loop for each element
    // takes a reducer too.
    let elements = match class.cost {
        _ if count <= tuning.short_row && !is_across => 4,
        _ if frame.plan.children(inner).next().is_some() => 4,
        _ if has_own_loads(frame, inner) => 8,
        cost if cost <= HEAVY / 2 => tuning.row_elements,
        ..=HEAVY => tuning.row_elements / 2,
        _ => 4,
    };
    let elements = elements.clamp(1, tuning.row_elements);

    let widest = if is_across { 1 } else { batch::widest(frame, inner, elements) };
    let is_aligned = count.is_multiple_of(widest) && batch::is_aligned(frame, inner, widest);
    let is_peeled =
        !is_aligned && count > WORTH_PEELING * widest && common_misalignment(frame, inner, widest).is_some();
    let vector = if is_aligned || is_peeled { widest } else { 1 };
    batch::set_modes(frame, key, inner, vector);
    for it in sites.clone().filter(|&it| is_peeled && it.stride == 1 && !moves_with_rows(frame, it)) {
        Mode::Unaligned.write(key, it.site);
    }

    // What a pass loads stays in registers, and so does what passes share. Tables and stores take none for long.
    let loads = sites.clone().filter(|it| it.site.reads && it.site.holding != Holding::Table);
    // An access of fewer bytes still takes a whole register.
    let loaded: u64 = loads.map(|it| (it.size * vector).max(4)).sum();
    let kept: u64 = class.kept.iter().map(|size| size.bytes(frame.types).max(4) as u64 * vector).sum();
    // Loads may take `batch_bytes` of a thread's registers, and half as much again together with what is kept.
    let fitting = (tuning.batch_bytes / loaded.max(1)).min(3 * tuning.batch_bytes / (2 * (loaded + kept)).max(1));
    // A short row has all its loads in flight in one batch, so it gets more of them than a flat sweep does.
    let most = tuning.unroll(vector) * if streams(frame, inner, vector) { 4 } else { 2 };
    let unroll = 1 << fitting.min(elements / vector).clamp(1, most).ilog2();
    Style { vector: vector as u8, unroll: unroll as u8, is_peeled, ..Style::read(key, class) }.write(key, class);

    let accesses = count.next_power_of_two().div_ceil(vector);
    let access_bytes = vector * sites.map(|it| it.size).max().unwrap_or(4).max(4 / vector);
    // Enough lanes to read a whole line at once, so long as each is left with 8 elements.
    let coalescing = if is_across { 1 } else { (LINE / access_bytes).min(count.next_power_of_two() / 8).min(accesses) };
    // The edge of a peeled row has an element for each of the first lanes.
    (accesses / unroll).max(coalescing).max(if is_peeled { 2 * vector } else { 1 })
}

/// The word of a site's stride from one row to the next, where rows have one axis. Those strides come first.
fn row_stride_word(it: Moved) -> u16 {
    it.site.word + 1
}

fn moves_with_rows(frame: &Frame, it: Moved) -> bool {
    frame.stride(row_stride_word(it), 0) != 0
}

/// As [`misalignment`], if that is the same for all the sites that move with the rows. The others are not aligned.
fn common_misalignment(frame: &Frame, inner: usize, vector: u64) -> Option<[u64; 2]> {
    let class = &frame.plan.classes[inner];
    let has_one_axis = |class| frame.extents(class).len() == 1;
    if !has_one_axis(class) || !has_one_axis(&frame.plan.classes[class.parent?]) {
        return None;
    }
    let of = |it: Moved| {
        let is_dense = it.stride == 1 && it.steps_evenly(frame, vector, &[it.word, row_stride_word(it)]);
        is_dense.then(|| [it.misalignment(frame, vector), frame.words[row_stride_word(it) as usize] % vector])
    };
    let is_unaligned = |it: Moved| it.stride == 1 && !moves_with_rows(frame, it);
    let mut all = moved(frame, inner).filter(|&it| it.stride != 0 && !is_unaligned(it)).map(of);
    let first = all.next()?;
    first.filter(|_| all.all(|other| other == first))
}
