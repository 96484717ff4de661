//! Shapes the launch of a chosen variant: how many blocks, how each sweep is dealt out to them, and what stays in
//! shared memory. These are arguments, so they cost no compilation.

use super::abi::{CARRY_BYTES, PACK_BYTES, STATE_BYTES, WARP, halves};
use super::gpu::Limits;
use super::key::DomainConfig;
use super::module::{LaunchShape, LoadedKernel};
use super::tuning::Tuning;
use super::variant::{KernelConfig, PER_BLOCK_BYTES, Tier};
use super::{products, rows};
use crate::contract::{Collective, DomainKind, OnChip, common};
use crate::kernel::Arguments;
use crate::kernel::plan::{Access, Domain};

/// The most blocks in any grid. More would be no faster, and might overflow a 32-bit index.
const MAX_BLOCKS: u64 = 1 << 17;

/// What a launch's shape depends on, besides its arguments.
pub(super) struct Geometry<'a> {
    pub(super) kernel_config: KernelConfig,
    pub(super) key: &'a [u8],
    pub(super) kernel: LoadedKernel,
    pub(super) limits: &'a Limits,
    pub(super) tuning: &'a Tuning,
}

impl Geometry<'_> {
    /// Fills in the GPU's words for at most `most` blocks. Returns the launch, and the bytes of partials that it needs.
    pub(super) fn shape(&self, arguments: &mut Arguments, most: u64) -> (LaunchShape, usize) {
        let (KernelConfig { tier, threads, is_replicated, .. }, sms) = (self.kernel_config, u64::from(self.limits.sms));
        let holds = arguments.plan.accesses.iter().any(|access| access.on_chip.is_some());
        let moves = arguments.plan.domains.iter().any(|domain| domain.moving != 0);
        let resident = u64::from(self.kernel.blocks_per_sm).max(1);
        // Each block adds to the cost of a grid barrier, and loads the tables once more.
        let has_table = arguments.plan.accesses.iter().any(|access| access.is_table());
        let per_sm = if tier == Tier::Grid || has_table { resident.min(self.tuning.grid_blocks) } else { resident };
        let cap = |per_sm: u64| match tier {
            Tier::Block => 1,
            // Blocks that hold nothing and repeat no work cost little to start, so they need not all be resident.
            // But where an extent moves, most of them may find nothing to do.
            Tier::Map | Tier::Rows if !holds && !is_replicated && !moves => MAX_BLOCKS,
            _ => per_sm * sms,
        };
        let wanted = arguments
            .plan
            .domains
            .iter()
            .enumerate()
            .map(|(index, domain)| self.useful_blocks(arguments, index, domain))
            .fold(1, u64::max)
            .min(most);

        // The blocks on a multiprocessor divide its shared memory. Take the most blocks with which all that is to be
        // held fits. If it fits with no number of them, give up on that and take the most blocks.
        let mut fitting = (1..=per_sm).rev().map(|per_sm| wanted.min(cap(per_sm)));
        let mut blocks = wanted.min(cap(per_sm));
        if holds {
            let fits = |&blocks: &u64| {
                self.distribute(arguments, blocks);
                arguments.plan.accesses.iter().map(|access| self.room_needed(arguments, access).0).sum::<u64>()
                    <= self.budget(blocks)
            };
            blocks = fitting.find(fits).unwrap_or(blocks);
        }
        let split_teams = self.distribute(arguments, blocks);
        let shared = if holds { self.assign_rooms(arguments, self.budget(blocks)) } else { 0 };

        // Each half of the partials has, for each block, the states of a combine or the carries of a `segment_sum`.
        let partials = match tier {
            Tier::Finish | Tier::Grid => {
                (arguments.plan.folds as u64 * split_teams.unwrap_or(1) * STATE_BYTES)
                    .max((threads / WARP + 1) * CARRY_BYTES)
                    * blocks
            }
            _ => 0,
        };
        arguments.words[common::HALF] = partials;
        let has_own_vectors = is_replicated && arguments.plan.accesses.iter().any(|access| access.is_per_block);
        let own_vectors = if has_own_vectors { blocks * PER_BLOCK_BYTES } else { 0 };
        let waits = arguments.plan.combines > usize::from(is_replicated)
            || arguments.plan.barriers > 0
            || split_teams.is_some();
        let cooperative = tier == Tier::Grid && blocks > 1 && waits;
        (
            LaunchShape { blocks: blocks as u32, threads: threads as u32, shared: shared as u32, cooperative },
            (2 * partials + own_vectors) as usize,
        )
    }

    /// How many blocks a domain has work for.
    fn useful_blocks(&self, arguments: &Arguments, index: usize, domain: &Domain) -> u64 {
        let (count, config, threads) =
            (arguments.count(domain), DomainConfig::read(self.key, domain), self.kernel_config.threads);
        match domain.kind {
            DomainKind::Flat if domain.is_replicable && self.kernel_config.is_replicated => 1,
            DomainKind::Flat if config.is_tiled => self.tiles(arguments, domain),
            // A small array is spread over the chip before any thread takes a whole batch.
            DomainKind::Flat => div_ceil_pow2(count, threads * config.batch())
                .max(div_ceil_pow2(count, threads * u64::from(config.vector)).min(self.limits.sms.into())),
            DomainKind::Rows => {
                div_ceil_pow2(count, threads / config.team_size()).saturating_mul(self.most_parts(arguments, index))
            }
            DomainKind::Results(Collective::Product) => div_ceil_pow2(products::work(arguments, index), threads),
            DomainKind::Results(Collective::Segments) => div_ceil_pow2(count, threads),
            // The values decide.
            DomainKind::Results(_) => 1,
            DomainKind::Values => div_ceil_pow2(count, threads * config.batch()),
            DomainKind::Inner | DomainKind::Serial => 1,
        }
    }

    /// The most blocks that a row of the domain `index` has work for.
    fn most_parts(&self, arguments: &Arguments, index: usize) -> u64 {
        let is_split = DomainConfig::read(self.key, &arguments.plan.domains[index]).is_split;
        if is_split { rows::trips(arguments, self.key, index).max(1) } else { 1 }
    }

    /// How many tiles cover a transposing domain. A tile is a warp wide, and as high as a block's batches reach.
    fn tiles(&self, arguments: &Arguments, domain: &Domain) -> u64 {
        let (extents, height) = (
            arguments.extents(domain),
            self.kernel_config.threads / WARP * DomainConfig::read(self.key, domain).batch(),
        );
        if arguments.count(domain) == 0 {
            0
        } else {
            div_ceil_pow2(extents[0], WARP) * div_ceil_pow2(extents[1], height) * extents[2..].iter().product::<u64>()
        }
    }

    /// Divides each domain's elements between `blocks` blocks, and fills in its trips, parts and reciprocals. If that
    /// splits any rows between blocks, it returns the most teams in a block, each of which needs its own partials.
    fn distribute(&self, arguments: &mut Arguments, blocks: u64) -> Option<u64> {
        let (threads, mut split_teams) = (self.kernel_config.threads, None);
        for (index, domain) in arguments.plan.domains.iter().enumerate() {
            let (count, config) = (arguments.count(domain), DomainConfig::read(self.key, domain));
            let blocks = if domain.is_replicable && self.kernel_config.is_replicated { 1 } else { blocks };
            arguments.words[domain.words.trips()] = match (domain.kind, domain.parent) {
                (DomainKind::Flat, _) if config.is_tiled => self.tiles(arguments, domain).div_ceil(blocks),
                (DomainKind::Flat, _) => div_ceil_pow2(count, threads * config.batch()).div_ceil(blocks),
                (DomainKind::Rows, _) => {
                    // A block takes a group of rows at a time, one for each of its teams. If there are more blocks
                    // than groups, each group is split between `parts` of them.
                    let teams = threads / config.team_size();
                    let groups = div_ceil_pow2(count, teams).max(1);
                    let parts = (blocks / groups).clamp(1, self.most_parts(arguments, index));
                    arguments.words[domain.words.parts()] = parts;
                    split_teams = split_teams.max((parts > 1).then_some(teams));
                    groups.div_ceil(blocks / parts)
                }
                (DomainKind::Inner, Some(parent)) => {
                    let (rows, peel) = (&arguments.plan.domains[parent], rows::misalignment(arguments, index, config));
                    let team = DomainConfig::read(self.key, rows).team_size() * arguments.words[rows.words.parts()];
                    arguments.words[domain.words.misalignment()] = peel.map_or(0, |[first, step]| halves(first, step));
                    rows::whole_batches(arguments, index, config, team)
                }
                _ => 0,
            };
            // The outermost index is what is left over, so it needs no division. A kernel works out those of extents
            // that move.
            for axis in (0..arguments.extents(domain).len() - 1).filter(|_| domain.moving == 0) {
                let extent = arguments.words[domain.words.extent(axis)];
                arguments.words[domain.words.reciprocal(axis)] = u64::MAX / extent.max(1);
            }
        }
        split_teams
    }

    /// The dynamic shared memory that each of `blocks` blocks can have.
    fn budget(&self, blocks: u64) -> u64 {
        let Limits { sms, shared_per_sm, shared_per_block, reserved_shared, .. } = *self.limits;
        // The driver hands it out in steps of up to 256 bytes.
        let each =
            (u64::from(shared_per_sm) / blocks.div_ceil(sms.into()) / 256 * 256).saturating_sub(reserved_shared.into());
        each.min(shared_per_block.into())
            .saturating_sub(u64::from(self.kernel.static_shared).next_multiple_of(PACK_BYTES))
    }

    /// The bytes that would hold all of an access, and the step in which a part can be held.
    fn room_needed(&self, arguments: &Arguments, access: &Access) -> (u64, u64) {
        let Some(domain) = access.domain.map(|domain| &arguments.plan.domains[domain]) else { return (0, 1) };
        let size = access.size.bytes(arguments.types) as u64;
        let (steps, step) = match access.on_chip {
            None => (0, 1),
            Some(OnChip::Table) => {
                (1, arguments.count(domain).saturating_mul(size).clamp(1, 1 << 32).next_multiple_of(PACK_BYTES))
            }
            // A step is one trip's batches, for the whole block. A flat sweep holds its first trip in registers, so
            // that needs no room. A row holds its rest in registers, and its trips do not count the rest.
            Some(OnChip::Copy | OnChip::Only) => (
                arguments.words[domain.words.trips()]
                    .min(1 << 31)
                    .saturating_sub((domain.kind == DomainKind::Flat).into()),
                self.kernel_config.threads * DomainConfig::read(self.key, domain).batch() * size,
            ),
        };
        (steps * step, step)
    }

    /// Fills in where each access is held, and how many steps of it. Returns the bytes used.
    fn assign_rooms(&self, arguments: &mut Arguments, budget: u64) -> u64 {
        let mut used = 0;
        // The rows' own elements come first, and tables get what is left.
        for is_next in [Access::is_held_by_threads, Access::is_table] {
            for access in arguments.plan.accesses.iter().filter(|access| is_next(access)) {
                let (need, step) = self.room_needed(arguments, access);
                // If only a small part would fit, the memory does more good as L1 cache.
                let steps = if need / self.tuning.holding_ratio > budget { 0 } else { need.min(budget - used) / step };
                arguments.words[access.words.room()] = halves(used, steps);
                used += steps * step;
            }
        }
        used
    }
}

/// `count / each`, rounded up, where `each` is a power of two.
#[inline]
fn div_ceil_pow2(count: u64, each: u64) -> u64 {
    (count + each - 1) >> each.trailing_zeros()
}
