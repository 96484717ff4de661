//! Chooses how a thread moves a batch of elements: how wide its packs are, and how many it has in flight.

use super::abi::{Mode, PACK_BYTES, SCAN_BYTES};
use super::key::{DomainConfig, Stride};
use super::tuning::Tuning;
use crate::kernel::plan::{Access, Domain};
use crate::kernel::{Arguments, NARROW};

/// Up to this [`Domain::cost`], a sweep does little but copy memory.
pub(super) const LIGHT: usize = 4;
/// Up to this one, memory still limits its speed. Beyond it, arithmetic does.
pub(super) const HEAVY: usize = 24;

/// An access, as one domain moves batches through it.
#[derive(Clone, Copy)]
pub(super) struct BatchedAccess {
    pub(super) access: &'static Access,
    /// The word of its stride along the domain's innermost axis, and that stride.
    pub(super) word: usize,
    pub(super) stride: i64,
    /// The bytes of an element.
    pub(super) size: u64,
}

impl BatchedAccess {
    /// Whether every stride but those in the words `except` keeps a pack of `vector` elements aligned.
    pub(super) fn steps_evenly(self, arguments: &Arguments, vector: u64, except: &[usize]) -> bool {
        // `vector` is a power of two, so it divides all the strides if it divides their bitwise or.
        let words = (0..self.access.words.slots)
            .map(|slot| self.access.words.stride(slot))
            .filter(|word| !except.contains(word));
        words.fold(0, |bits, word| bits | arguments.words[word]) % vector == 0
    }

    /// How many elements its first one lies past an aligned pack of `vector`.
    pub(super) fn misalignment(self, arguments: &Arguments, vector: u64) -> u64 {
        arguments.words[self.access.words.address()] / self.size % vector
    }
}

/// The accesses through which domain `index` moves whole batches.
pub(super) fn batched_accesses<'a>(
    arguments: &'a Arguments,
    index: usize,
) -> impl Iterator<Item = BatchedAccess> + Clone + 'a {
    let domain = &arguments.plan.domains[index];
    let all = domain.uses.iter().map(|it| {
        let access = &arguments.plan.accesses[it.access];
        BatchedAccess {
            access,
            word: it.strides,
            stride: arguments.stride(it.strides, 0),
            size: access.size.bytes(arguments.types) as u64,
        }
    });
    // The terms of a scan have batches of their own.
    all.filter(move |it| {
        it.access.is_batched && (domain.kind.as_collective().is_none() || it.access.domain == Some(index))
    })
}

/// The most elements, up to `most`, that fit one pack in every access of domain `index`.
pub(super) fn widest(arguments: &Arguments, index: usize, most: u64) -> u64 {
    batched_accesses(arguments, index).map(|it| (PACK_BYTES / it.size).min(most)).min().unwrap_or(1)
}

/// Whether packs of `vector` elements are aligned in every access, and none crosses from one axis to the next.
pub(super) fn is_aligned(arguments: &Arguments, index: usize, vector: u64) -> bool {
    let domain = &arguments.plan.domains[index];
    let extents = arguments.extents(domain);
    let is_dense =
        |it: BatchedAccess| it.steps_evenly(arguments, vector, &[it.word]) && it.misalignment(arguments, vector) == 0;
    (extents.len() == 1 || extents[0].is_multiple_of(vector) && !arguments.row_moves(domain))
        && batched_accesses(arguments, index).all(|it| it.stride == 0 || it.stride == 1 && is_dense(it))
}

/// Gives the accesses of domain `index` their modes, for aligned packs of `vector` elements.
pub(super) fn set_modes(arguments: &Arguments, key: &mut [u8], index: usize, vector: u64) {
    for it in batched_accesses(arguments, index) {
        if it.stride == 1 && vector > 1 { Mode::Vector } else { Mode::Single }.write(key, it.access);
    }
}

/// Notes in `key` what the kernel may assume about the strides along `domain`, to save arithmetic on addresses: which
/// are 1, and which equal those of an earlier access, its *twin*.
pub(super) fn specialise_strides(arguments: &Arguments, key: &mut [u8], domain: &Domain) {
    let rank = arguments.extents(domain).len();
    for (position, it) in domain.uses.iter().enumerate() {
        let slot = |access: usize, word: usize| word - arguments.plan.accesses[access].words.stride(0);
        let twin = domain.uses[..position].iter().find(|earlier| {
            slot(earlier.access, earlier.strides) == slot(it.access, it.strides)
                && earlier.access <= Stride::LAST_ACCESS
                && (0..rank).all(|axis| arguments.stride(earlier.strides, axis) == arguments.stride(it.strides, axis))
        });
        // On one axis a batch has but one address for each access, so there is little to share.
        if let Some(twin) = twin.filter(|_| rank > 1) {
            (0..rank).for_each(|axis| Stride::SameAs(twin.access as u8).write(key, it.strides + axis));
        }
        if arguments.stride(it.strides, 0) == 1 {
            Stride::One.write(key, it.strides);
        }
    }
}

/// The config of a flat domain, and the modes of its accesses.
pub(super) fn flat(
    arguments: &Arguments,
    key: &mut [u8],
    index: usize,
    plain: DomainConfig,
    tuning: &Tuning,
) -> DomainConfig {
    let (domain, accesses) = (&arguments.plan.domains[index], batched_accesses(arguments, index));
    // The most elements in a batch. Each takes a register whatever its size, and an unrolled copy of the code, so
    // costly ones come in small batches.
    let elements = match domain.cost {
        _ if arguments.plan.children(index).next().is_some() => 4,
        ..=LIGHT if accesses.clone().all(|it| it.access.on_chip.is_none()) => 16,
        ..=HEAVY => 8,
        _ => 4,
    };
    let vector = aligned_vector(arguments, key, index, elements);

    // An access that is strided along the first axis but contiguous along the second goes through a tile, unless
    // one element fills a pack.
    let is_transposed = |it: &BatchedAccess| {
        it.stride.unsigned_abs() > 1 && arguments.stride(it.word, 1).unsigned_abs() == 1 && it.size < PACK_BYTES
    };
    let may_tile =
        matches!(arguments.extents(domain), [across, down, ..] if *across.min(down) >= NARROW) && domain.moving == 0;
    let mut is_tiled = false;
    for it in accesses.clone().filter(|it| may_tile && is_transposed(it)) {
        Mode::Transposed.write(key, it.access);
        is_tiled = true;
    }

    // As many packs as keep the bytes in flight, over all the arrays, within the tuning's budget.
    let bytes: u64 = accesses.map(|it| it.size).sum();
    let fitting = tuning.batch_bytes / (vector * bytes).next_power_of_two();
    let unroll = if is_tiled { 4 } else { fitting.min(elements / vector).clamp(1, tuning.unroll(vector)) };
    DomainConfig { vector: vector as u8, unroll: unroll as u8, is_tiled, ..plain }
}

/// The config of a scan's results or terms, and the modes of their accesses. `results` is the domain of the former.
pub(super) fn scan(
    arguments: &Arguments,
    key: &mut [u8],
    index: usize,
    results: &Domain,
    plain: DomainConfig,
) -> DomainConfig {
    // Sums narrower than a register get no larger batches, as each element takes a copy of the code.
    let elements = SCAN_BYTES / results.reused.iter().map(|sum| sum.bytes(arguments.types) as u64).fold(4, u64::max);
    let vector = aligned_vector(arguments, key, index, elements);
    DomainConfig { vector: vector as u8, unroll: (elements / vector) as u8, ..plain }
}

/// The widest pack, up to `most` elements, if it is aligned, or else 1. Sets the accesses' modes for it.
fn aligned_vector(arguments: &Arguments, key: &mut [u8], index: usize, most: u64) -> u64 {
    let vector =
        Some(widest(arguments, index, most)).filter(|&vector| is_aligned(arguments, index, vector)).unwrap_or(1);
    set_modes(arguments, key, index, vector);
    vector
}
