//! Chooses which variant of a kernel a call needs: its tier, its index width, and how each sweep moves memory.
//! No size or value goes into the choice but through a threshold, so a function has few variants.

use super::gpu::Limits;
use super::key::DomainConfig;
use super::module::LoadedKernel;
use super::parameters::are_words_uploaded;
use super::tuning::Tuning;
use super::{batch, products, rows};
use crate::contract::{Collective, DomainKind, common};
use crate::kernel::Arguments;
use crate::kernel::plan::{Access, Domain};

/// Every GPU's multiprocessor has this many registers, and room for at least this many threads.
const REGISTERS: u64 = 1 << 16;
const RESIDENT_THREADS: u64 = 1024;
/// No thread has more registers.
const THREAD_REGISTERS: u64 = 256;

/// The room that each block has for a scratch vector of its own. Those follow the partials.
pub(super) const PER_BLOCK_BYTES: u64 = 1 << 14;

/// A large GPU sweeps this many elements in a few trips, even one at a time.
const BRIEF: u64 = 1 << 19;

/// How the result of a reduction reaches the threads that use it. The later tiers cost more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Tier {
    /// No result passes between threads.
    Map,
    /// It stays within a row's team.
    Rows,
    /// The kernel has one block, so shared memory and block barriers are enough.
    Block,
    /// Only scalars follow, so the last block to arrive merges the partial results, and none waits.
    Finish,
    /// Every block merges the partial results, after a grid barrier. That needs a cooperative launch.
    Grid,
}

/// What a variant gives up so as not to spill registers. Only compiling it shows whether it must.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SpillFallback {
    None,
    /// A multiprocessor has half as many threads, each with twice the registers.
    FewerBlocks,
    /// It may have one block, and threads have small batches.
    SmallBatches,
}

impl SpillFallback {
    pub(super) fn next(self) -> Option<SpillFallback> {
        match self {
            SpillFallback::None => Some(SpillFallback::FewerBlocks),
            SpillFallback::FewerBlocks => Some(SpillFallback::SmallBatches),
            SpillFallback::SmallBatches => None,
        }
    }
}

/// What a variant has compiled in about the whole kernel.
#[derive(Clone, Copy)]
pub(super) struct KernelConfig {
    pub(super) tier: Tier,
    /// The threads of a block.
    pub(super) threads: u64,
    /// NVRTC limits each thread's registers so that this many blocks fit a multiprocessor. At 0 it decides for itself.
    pub(super) least_blocks: u64,
    /// Every block does the replicable sweeps for itself, as they are small, and so the grid need not wait after them.
    pub(super) is_replicated: bool,
    /// Indices have 64 bits, not 32.
    pub(super) is_wide: bool,
}

impl KernelConfig {
    /// Chooses the variant for a call, and spells all of it in `key`.
    pub(super) fn choose(
        arguments: &Arguments,
        key: &mut [u8],
        limits: &Limits,
        tuning: &Tuning,
        fallback: SpillFallback,
    ) -> KernelConfig {
        let small =
            Tuning { row_elements: tuning.row_elements.min(16), batch_bytes: tuning.batch_bytes.min(32), ..*tuning };
        let (plan, tuning) = (arguments.plan, if fallback == SpillFallback::SmallBatches { &small } else { tuning });
        // The barriers of a long kernel take more time than brief sweeps do, so their code may as well be short.
        let elements = |(index, domain)| arguments.count(domain).saturating_mul(arguments.weight(index));
        let is_brief = plan.is_long && plan.domains.iter().enumerate().all(|it| elements(it) <= BRIEF);
        let brief = Tuning { row_elements: tuning.row_elements.min(4), ..*tuning };
        let tuning = if is_brief { &brief } else { tuning };
        key.fill(0);

        // Each domain's batches. `most` is the work of the largest nest, and `replicable` the elements of the largest
        // sweep that every block could do for itself.
        let (mut most, mut is_wide, mut replicable) = (0, false, None);
        for (index, domain) in plan.domains.iter().enumerate() {
            domain_config(arguments, key, index, tuning, is_brief).write(key, domain);
            batch::specialise_strides(arguments, key, domain);
            is_wide |= needs_wide_indices(arguments, domain);
            if domain.is_replicable {
                replicable = replicable.max(Some(arguments.count(domain)));
            }
            most = most.max(match domain.kind {
                DomainKind::Results(Collective::Product) => products::work(arguments, index),
                // A scatter visits only the elements that it changes.
                DomainKind::Results(collective) if collective.is_scatter() => 0,
                DomainKind::Inner | DomainKind::Serial => 0,
                DomainKind::Flat | DomainKind::Rows | DomainKind::Results(_) | DomainKind::Values => {
                    elements((index, domain))
                }
            });
        }

        // Each domain of rows gets its teams. A row is split between blocks only if it is long, and there are so few
        // rows that a block for each would leave multiprocessors idle.
        let is_small = most <= tuning.block_elements;
        let (mut has_rows, mut splits, mut threads) = (false, false, tuning.map_threads);
        for (index, domain) in plan.domains.iter().enumerate().filter(|(_, domain)| domain.kind == DomainKind::Rows) {
            let (team_threads, config) = (rows::choose(arguments, key, index, tuning), DomainConfig::read(key, domain));
            let blocks = arguments.count(domain).saturating_mul(config.team_size()).div_ceil(tuning.grid_threads);
            let leaves_room = blocks < limits.sms.into() && 2 * blocks <= u64::from(limits.sms) * tuning.grid_blocks;
            // A team spans blocks only once it fills one.
            let is_long =
                team_threads == tuning.grid_threads && rows::trips(arguments, key, index) >= tuning.split_trips;
            let is_split = limits.cooperative && !is_small && leaves_room && is_long;
            DomainConfig { is_split, ..config }.write(key, domain);
            (has_rows, splits, threads) = (true, splits || is_split, threads.max(team_threads));
        }

        // The tier is the cheapest that serves the combines and barriers that are left. Without cooperative launches,
        // blocks cannot wait for each other, so one block does everything.
        let per_block = plan.accesses.iter().filter(|access| access.is_per_block);
        let widest = per_block.map(|access| access.size.bytes(arguments.types) as u64).max().unwrap_or(0);
        // A block finds its own buffers by changing its copy of the arguments, and has no copy of uploaded ones.
        let is_replicated = !is_small
            && !are_words_uploaded(arguments)
            && replicable.is_some_and(|count| count <= tuning.replicated_elements && count * widest <= PER_BLOCK_BYTES);
        let tier = match (plan.combines.saturating_sub(is_replicated.into()), plan.barriers > 0 || splits) {
            (0, false) if has_rows => Tier::Rows,
            (0, false) => Tier::Map,
            _ if is_small => Tier::Block,
            (1, false) if plan.finishes => Tier::Finish,
            _ if limits.cooperative => Tier::Grid,
            _ => Tier::Block,
        };

        // Blocks that wait for each other are better few and large. So are blocks that each load a table.
        let held = plan.accesses.iter().filter(|access| access.is_held_by_threads()).count();
        let are_independent = matches!(tier, Tier::Map | Tier::Rows) && !plan.accesses.iter().any(Access::is_table);
        let threads = if are_independent { threads } else { tuning.grid_threads };
        let least_blocks = match tier {
            Tier::Map | Tier::Finish if !has_rows => 0,
            Tier::Map | Tier::Finish | Tier::Rows => RESIDENT_THREADS / threads,
            // Each held array takes a batch of registers. A kernel that holds three or more, as a solver does, or any
            // in a split row, gains more from registers than from a second block on the multiprocessor.
            Tier::Grid if held > if splits { 0 } else { 2 } => 1,
            Tier::Grid if plan.domains.iter().any(|it| products::is_tiled(key, it)) => 1,
            Tier::Grid => tuning.grid_blocks.min(RESIDENT_THREADS / threads),
            Tier::Block => 1,
        };
        let least_blocks = match fallback {
            SpillFallback::None => least_blocks,
            SpillFallback::FewerBlocks => (least_blocks / 2).max(1),
            SpillFallback::SmallBatches => 1,
        };

        let [bits, least] = [threads.ilog2().into(), least_blocks].map(|it| it as u8);
        let bytes: [u8; common::END] = [tier as u8, bits, least, is_replicated.into(), is_wide.into()];
        key[..common::END].copy_from_slice(&bytes);
        KernelConfig { tier, threads, least_blocks, is_replicated, is_wide }
    }

    /// Whether `kernel`, which is this variant compiled, ran out of registers. Local memory alone does not show
    /// that, since `sin` and its like have some.
    pub(super) fn spills(self, kernel: LoadedKernel) -> bool {
        let limit = (REGISTERS / (self.threads * self.least_blocks.max(1))).min(THREAD_REGISTERS);
        // Registers are handed out in eights.
        kernel.local > 0 && u64::from(kernel.registers.next_multiple_of(8)) >= limit
    }
}

/// The config of domain `index`. That of rows and their passes is only begun, since they are chosen together.
fn domain_config(arguments: &Arguments, key: &mut [u8], index: usize, tuning: &Tuning, is_brief: bool) -> DomainConfig {
    let domain = &arguments.plan.domains[index];
    let plain =
        DomainConfig { rank: arguments.extents(domain).len() as u8, vector: 1, unroll: 1, ..DomainConfig::default() };
    let outer = domain.parent.map_or(domain, |parent| &arguments.plan.domains[parent]);
    match domain.kind {
        DomainKind::Flat if is_brief => {
            batch::set_modes(arguments, key, index, 1);
            plain
        }
        DomainKind::Flat => batch::flat(arguments, key, index, plain, tuning),
        _ if outer.kind == DomainKind::Results(Collective::VectorScan) => {
            batch::scan(arguments, key, index, outer, plain)
        }
        DomainKind::Results(Collective::Product) => {
            DomainConfig { unroll: products::columns(arguments, index), ..plain }
        }
        DomainKind::Values => {
            // A thread of a sort begins with its batch as a run, and a longer one spares a merge.
            let sorts =
                matches!(outer.kind, DomainKind::Results(Collective::Sort | Collective::ArgSort | Collective::TopK));
            let is_light = domain.cost <= batch::HEAVY && arguments.plan.children(index).next().is_none();
            DomainConfig { unroll: if sorts && is_light { 8 } else { 4 }, ..plain }
        }
        DomainKind::Rows | DomainKind::Inner | DomainKind::Results(_) | DomainKind::Serial => plain,
    }
}

/// Whether an index or an offset within one sweep may not fit 32 bits, with room for the last trip to overshoot.
fn needs_wide_indices(arguments: &Arguments, domain: &Domain) -> bool {
    let extents = arguments.extents(domain).iter().enumerate();
    let span = |first| {
        extents.clone().fold(0u64, |sum, (axis, &extent)| {
            sum.saturating_add(arguments.stride(first, axis).unsigned_abs().saturating_mul(extent))
        })
    };
    arguments.count(domain) > 1 << 30 || domain.uses.iter().any(|it| span(it.strides) >= 1 << 31)
}
