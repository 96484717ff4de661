//! Chooses how a row is shared out: the size of its team, and each thread's batches.
//!
//! A team pays for its merges once for each row, so it has as few threads as can have the whole row in registers.
//! With the default tuning, summing rows of 1024 aligned `f32` takes packs of 4 and batches of up to 8 packs. So
//! 32 threads have a row in one batch each: the row is *short*, and is loaded once for all its passes.
//!
//! A row is *long* if even a whole block would need more than one batch each. A thread then has some *whole* batches,
//! and a partial one called the *rest*. A row that is not aligned can be *peeled*: the few elements at either end, its
//! *edge*, go singly, and the others in aligned packs. `header/rows.cuh` has the code.
//!
//! A row's length counts only as the power of two that it rounds up to, and as whether it is aligned. That keeps the
//! variants few.

use super::abi::{Mode, WARP};
use super::batch::{self, BatchedAccess, HEAVY, batched_accesses};
use super::key::DomainConfig;
use super::tuning::Tuning;
use crate::kernel::Arguments;
use crate::kernel::plan::Memory;

/// A team reads at least this many neighbouring bytes at once, if its row has them. It is a cache line.
const LINE: u64 = 128;
/// A row is peeled only if it has more whole packs than this, since its edge costs about as much as one.
const WORTH_PEELING: u64 = 16;

/// Chooses the configs of the domain `rows` and of the passes over its rows. Returns the fewest threads for a block.
pub(super) fn choose(arguments: &Arguments, key: &mut [u8], rows: usize, tuning: &Tuning) -> u64 {
    let (domain, is_across) = (&arguments.plan.domains[rows], is_across(arguments, rows));
    // Each pass asks for a team that suits its largest batch, and the largest team wins. When columns are reduced, up
    // to a warp's worth of teams stand side by side in a block, which leaves each fewer threads.
    let teams = if is_across { arguments.count(domain).min(WARP).next_power_of_two() } else { 1 };
    let wanted = arguments.plan.children(rows).map(|(inner, _)| choose_batch(arguments, key, inner, is_across, tuning));
    let team = wanted.fold(1, u64::max).min(tuning.grid_threads / teams);
    DomainConfig { team_bits: team.ilog2() as u8, is_across, ..DomainConfig::read(key, domain) }.write(key, domain);

    // Now that the team is known, each pass is short or long, and its batch shrinks to what a thread really has.
    for (index, inner) in arguments.plan.children(rows) {
        let config = DomainConfig::read(key, inner);
        let (vector, most) = (u64::from(config.vector), u64::from(config.unroll));
        let packs = arguments.count(inner).next_power_of_two().div_ceil(vector * team);
        let is_long =
            packs > if is_scalar_stream(arguments, index, vector) { most.min(tuning.scalar_unroll) } else { most };
        // A long row gets half the batch: its code is there twice, for whole batches and for the rest, and both take
        // registers at once.
        let elements = tuning.row_elements / 2;
        let unroll = if is_long { (elements / vector).clamp(1, most.min(tuning.unroll(vector))) } else { packs };
        let group = if has_own_loads(arguments, index) { unroll } else { 1 };
        DomainConfig { unroll: unroll as u8, group: group as u8, is_long, ..config }.write(key, inner);
    }
    team * teams
}

/// How many whole batches each thread has in the longest of a row's long passes, if one block takes the row.
pub(super) fn trips(arguments: &Arguments, key: &[u8], rows: usize) -> u64 {
    let team = DomainConfig::read(key, &arguments.plan.domains[rows]).team_size();
    let passes =
        arguments.plan.children(rows).map(|(_, inner)| (arguments.count(inner), DomainConfig::read(key, inner)));
    passes
        .filter(|(_, config)| config.is_long)
        .map(|(count, config)| count / (team * config.batch()))
        .max()
        .unwrap_or(0)
}

/// How many whole batches each of `team` threads takes in a pass of the domain `inner`. What remains is the rest,
/// which is at most one more batch for each.
pub(super) fn whole_batches(arguments: &Arguments, inner: usize, config: DomainConfig, team: u64) -> u64 {
    let packs = arguments.count(&arguments.plan.domains[inner]) / u64::from(config.vector);
    // Counting one pack fewer moves an exact last batch into the rest. A peeled row needs that, as it may really have
    // one pack fewer. A held row gains by it, as the rest is held in registers and not in shared memory.
    let spares_one = config.is_peeled || holds(arguments, inner);
    packs.saturating_sub(spares_one.into()) / team / u64::from(config.unroll)
}

/// For a peeled domain: how far its first row begins past an aligned element, and how much more each next one does.
pub(super) fn misalignment(arguments: &Arguments, inner: usize, config: DomainConfig) -> Option<[u64; 2]> {
    config.is_peeled.then(|| common_misalignment(arguments, inner, config.vector.into()))?
}

/// Whether memory is more contiguous from one row to the next than along a row, as when columns are reduced.
fn is_across(arguments: &Arguments, rows: usize) -> bool {
    let domain = &arguments.plan.domains[rows];
    let along: usize = arguments.plan.children(rows).map(|(_, inner)| arguments.strided_accesses(inner, 0)).sum();
    arguments.count(domain) > 1 && arguments.strided_accesses(domain, 0) < along
}

/// Whether elements have loads that cannot start before the pass: gathers, or those of a loop for each element.
/// Those overlap only if a thread works on all of its packs at once.
fn has_own_loads(arguments: &Arguments, inner: usize) -> bool {
    let mut accesses = arguments.plan.domains[inner].uses.iter().map(|it| &arguments.plan.accesses[it.access]);
    arguments.plan.children(inner).next().is_some()
        || accesses.any(|access| !access.is_batched && !matches!(access.memory, Memory::Positions(_)))
}

/// Whether a domain takes single elements, and holds none. It then does better with whole batches than with a large
/// rest, in which each element has a branch.
fn is_scalar_stream(arguments: &Arguments, inner: usize, vector: u64) -> bool {
    vector == 1 && !holds(arguments, inner)
}

/// Whether threads keep any of the domain's elements on chip between passes.
fn holds(arguments: &Arguments, inner: usize) -> bool {
    batched_accesses(arguments, inner).any(|it| it.access.is_held_by_threads())
}

/// Gives the domain `inner` its packs and the largest batch that suits it. Returns the team that it would like.
fn choose_batch(arguments: &Arguments, key: &mut [u8], inner: usize, is_across: bool, tuning: &Tuning) -> u64 {
    let domain = &arguments.plan.domains[inner];
    let (count, accesses) = (arguments.count(domain), batched_accesses(arguments, inner));
    // Each element of a batch takes a copy of the code, so costly ones come in small batches. A loop for each element
    // takes a reducer too.
    let elements = match domain.cost {
        _ if count <= tuning.short_row && !is_across => 4,
        _ if arguments.plan.children(inner).next().is_some() => 4,
        _ if has_own_loads(arguments, inner) => 8,
        cost if cost <= HEAVY / 2 => tuning.row_elements,
        ..=HEAVY => tuning.row_elements / 2,
        _ => 4,
    };
    let elements = elements.clamp(1, tuning.row_elements);

    // Packs are as wide as can be if the rows are aligned or can be peeled, and else single elements.
    let widest = if is_across { 1 } else { batch::widest(arguments, inner, elements) };
    let is_aligned =
        count.is_multiple_of(widest) && !arguments.row_moves(domain) && batch::is_aligned(arguments, inner, widest);
    let is_peeled = !is_aligned
        && domain.moving == 0
        && count > WORTH_PEELING * widest
        && common_misalignment(arguments, inner, widest).is_some();
    let vector = if is_aligned || is_peeled { widest } else { 1 };
    batch::set_modes(arguments, key, inner, vector);
    for it in accesses.clone().filter(|&it| is_peeled && it.stride == 1 && !moves_with_rows(arguments, it)) {
        Mode::Unaligned.write(key, it.access);
    }

    // What a pass loads stays in registers, and so does what passes share. Tables and stores take none for long.
    let loads = accesses.clone().filter(|it| it.access.reads && !it.access.is_table());
    // A pack of fewer bytes still takes a whole register.
    let loaded: u64 = loads.map(|it| (it.size * vector).max(4)).sum();
    let reused: u64 = domain.reused.iter().map(|size| size.bytes(arguments.types).max(4) as u64 * vector).sum();
    // Loads may take `batch_bytes` of a thread's registers, and half as much again together with what is reused.
    let fitting = (tuning.batch_bytes / loaded.max(1)).min(3 * tuning.batch_bytes / (2 * (loaded + reused)).max(1));
    // A short row has all its loads in flight in one batch, so it gets more of them than a flat sweep does.
    let most = tuning.unroll(vector) * if is_scalar_stream(arguments, inner, vector) { 4 } else { 2 };
    let unroll = 1 << fitting.min(elements / vector).clamp(1, most).ilog2();
    DomainConfig { vector: vector as u8, unroll: unroll as u8, is_peeled, ..DomainConfig::read(key, domain) }
        .write(key, domain);

    // The team has enough threads for each to take one batch, and more where the two rules below ask for it.
    let packs = count.next_power_of_two().div_ceil(vector);
    let pack_bytes = vector * accesses.map(|it| it.size).max().unwrap_or(4).max(4 / vector);
    // Enough threads to read a whole cache line at once, so long as each is left with 8 elements.
    let coalescing = if is_across { 1 } else { (LINE / pack_bytes).min(count.next_power_of_two() / 8).min(packs) };
    // The edge of a peeled row has an element for each of the first threads.
    (packs / unroll).max(coalescing).max(if is_peeled { 2 * vector } else { 1 })
}

/// The word of an access's stride from one row to the next, where rows have one axis. Those strides come first.
fn row_stride_word(it: BatchedAccess) -> usize {
    it.access.words.stride(0)
}

/// Whether each row has its own elements of the access. If not, it is broadcast, and all rows read the same ones.
fn moves_with_rows(arguments: &Arguments, it: BatchedAccess) -> bool {
    arguments.stride(row_stride_word(it), 0) != 0
}

/// The [`misalignment`] that all the accesses that move with the rows have in common, if they do. Only then does one
/// edge align them all. A broadcast access is ignored, and is loaded by single elements.
fn common_misalignment(arguments: &Arguments, inner: usize, vector: u64) -> Option<[u64; 2]> {
    let domain = &arguments.plan.domains[inner];
    let has_one_axis = |domain| arguments.extents(domain).len() == 1;
    if !has_one_axis(domain) || !has_one_axis(&arguments.plan.domains[domain.parent?]) {
        return None;
    }
    let of = |it: BatchedAccess| {
        let is_dense = it.stride == 1 && it.steps_evenly(arguments, vector, &[it.word, row_stride_word(it)]);
        is_dense.then(|| [it.misalignment(arguments, vector), arguments.words[row_stride_word(it)] % vector])
    };
    let is_unaligned = |it: BatchedAccess| it.stride == 1 && !moves_with_rows(arguments, it);
    let mut all = batched_accesses(arguments, inner).filter(|&it| it.stride != 0 && !is_unaligned(it)).map(of);
    let first = all.next()?;
    first.filter(|_| all.all(|other| other == first))
}
