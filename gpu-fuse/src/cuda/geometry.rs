//! Shapes the launch of a chosen version: how many blocks, how each sweep is dealt out to them, and what stays in
//! shared memory. These are arguments, so they cost no compilation.

use super::rows;
use super::style::Style;
use super::tuning::Tuning;
use super::variant::{Tier, Variant};
use super::{Function, LaunchShape, Limits};
use crate::call::Frame;
use crate::call::plan::{Class, Holding, Role, Site};

/// The bytes of a reduction's state, and of what a warp passes on to the next. As in the header.
const SLOT_BYTES: u64 = 32;
const CARRY_BYTES: u64 = 16;
/// More would only start and end sooner, and might overflow a narrow index.
const MAX_BLOCKS: u64 = 1 << 17;
/// The word that has the size of each half of the slots.
const HALF_WORD: usize = 2;

pub(super) struct Geometry<'a> {
    pub(super) variant: Variant,
    pub(super) key: &'a [u8],
    pub(super) function: Function,
    pub(super) limits: &'a Limits,
    pub(super) tuning: &'a Tuning,
}

impl Geometry<'_> {
    /// Fills in the GPU's words for at most `most` blocks. Returns the launch, and the bytes of slots that it needs.
    pub(super) fn shape(&self, frame: &mut Frame, most: u64) -> (LaunchShape, usize) {
        let (Variant { tier, threads, is_replicated, .. }, sms) = (self.variant, u64::from(self.limits.sms));
        let holds = frame.plan.sites.iter().any(|site| site.holding != Holding::None);
        let resident = u64::from(self.function.blocks_per_sm).max(1);
        // Each block adds to the cost of a grid barrier, and loads the tables once more.
        let has_table = frame.plan.sites.iter().any(|site| site.holding == Holding::Table);
        let per_sm = if tier == Tier::Grid || has_table { resident.min(self.tuning.grid_blocks) } else { resident };
        let cap = |per_sm: u64| match tier {
            Tier::Block => 1,
            // Blocks that keep nothing, and repeat nothing, may as well come and go.
            Tier::Map | Tier::Rows if !holds && !is_replicated => MAX_BLOCKS,
            _ => per_sm * sms,
        };
        let wanted = frame
            .plan
            .classes
            .iter()
            .enumerate()
            .map(|(index, class)| self.wanted(frame, index, class))
            .fold(1, u64::max)
            .min(most);

        // Fewer blocks have more shared memory each. If even one is too small, the most blocks do best.
        let mut fitting = (1..=per_sm).rev().map(|per_sm| wanted.min(cap(per_sm)));
        let mut blocks = wanted.min(cap(per_sm));
        if holds {
            let fits = |&blocks: &u64| {
                self.deal(frame, blocks);
                frame.plan.sites.iter().map(|site| self.need(frame, site).0).sum::<u64>() <= self.budget(blocks)
            };
            blocks = fitting.find(fits).unwrap_or(blocks);
        }
        let split_teams = self.deal(frame, blocks);
        let shared = if holds { self.give_rooms(frame, self.budget(blocks)) } else { 0 };

        let slots = match tier {
            Tier::Finish | Tier::Grid => {
                (frame.plan.folds as u64 * split_teams.unwrap_or(1) * SLOT_BYTES).max((threads / 32 + 1) * CARRY_BYTES)
                    * blocks
            }
            _ => 0,
        };
        frame.words[HALF_WORD] = slots;
        let waits =
            frame.plan.combines > usize::from(is_replicated) || frame.plan.barriers > 0 || split_teams.is_some();
        let cooperative = tier == Tier::Grid && blocks > 1 && waits;
        (
            LaunchShape { blocks: blocks as u32, threads: threads as u32, shared: shared as u32, cooperative },
            2 * slots as usize,
        )
    }

    /// How many blocks a class has work for.
    fn wanted(&self, frame: &Frame, index: usize, class: &Class) -> u64 {
        let (count, style, threads) = (frame.count(class), Style::read(self.key, class), self.variant.threads);
        match class.role {
            Role::Flat if class.is_replicable && self.variant.is_replicated => 1,
            Role::Flat if style.is_tiled => self.tiles(frame, class),
            // A small array is spread over the chip before any thread takes a whole batch.
            Role::Flat => shares(count, threads * style.batch())
                .max(shares(count, threads * u64::from(style.vector)).min(self.limits.sms.into())),
            Role::Rows => shares(count, threads / style.lanes()).saturating_mul(self.most_parts(frame, index)),
            Role::Segments => shares(count, threads),
            Role::Prefix | Role::Values => shares(count, threads * style.batch()),
            Role::Inner | Role::Serial => 1,
        }
    }

    /// The most blocks that a row of the class `index` has work for.
    fn most_parts(&self, frame: &Frame, index: usize) -> u64 {
        let is_split = Style::read(self.key, &frame.plan.classes[index]).is_split;
        if is_split { rows::trips(frame, self.key, index).max(1) } else { 1 }
    }

    fn tiles(&self, frame: &Frame, class: &Class) -> u64 {
        let (extents, height) =
            (frame.extents(class), self.variant.threads / 32 * Style::read(self.key, class).batch());
        if frame.count(class) == 0 {
            0
        } else {
            shares(extents[0], 32) * shares(extents[1], height) * extents[2..].iter().product::<u64>()
        }
    }

    /// Fills in each class's trips, parts and reciprocals. If it splits rows, it returns the most teams in a block.
    fn deal(&self, frame: &mut Frame, blocks: u64) -> Option<u64> {
        let (threads, mut split_teams) = (self.variant.threads, None);
        for (index, class) in frame.plan.classes.iter().enumerate() {
            let (count, style) = (frame.count(class), Style::read(self.key, class));
            let blocks = if class.is_replicable && self.variant.is_replicated { 1 } else { blocks };
            frame.words[trips_word(class)] = match (class.role, class.parent) {
                (Role::Flat, _) if style.is_tiled => self.tiles(frame, class).div_ceil(blocks),
                (Role::Flat, _) => shares(count, threads * style.batch()).div_ceil(blocks),
                (Role::Rows, _) => {
                    let teams = threads / style.lanes();
                    let groups = shares(count, teams).max(1);
                    let parts = (blocks / groups).clamp(1, self.most_parts(frame, index));
                    frame.words[sharing_word(class)] = parts;
                    split_teams = split_teams.max((parts > 1).then_some(teams));
                    groups.div_ceil(blocks / parts)
                }
                (Role::Inner, Some(parent)) => {
                    let (rows, peel) = (&frame.plan.classes[parent], rows::misalignment(frame, index, style));
                    let lanes = Style::read(self.key, rows).lanes() * frame.words[sharing_word(rows)];
                    frame.words[sharing_word(class)] = peel.map_or(0, |[first, step]| first | step << 32);
                    rows::whole_batches(frame, index, style, lanes)
                }
                _ => 0,
            };
            for axis in 1..frame.extents(class).len() {
                let extent = class.extents_word() + axis - 1;
                frame.words[extent + class.extents.len()] = u64::MAX / frame.words[extent].max(2) + 1;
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
        each.min(shared_per_block.into()).saturating_sub(u64::from(self.function.static_shared).next_multiple_of(16))
    }

    /// The bytes that would hold all of a site, and the step in which a part can be held.
    fn need(&self, frame: &Frame, site: &Site) -> (u64, u64) {
        let Some(class) = site.class.map(|class| &frame.plan.classes[class]) else { return (0, 1) };
        let size = site.size.bytes(frame.types) as u64;
        let (steps, step) = match site.holding {
            Holding::None => (0, 1),
            Holding::Table => (1, frame.count(class).saturating_mul(size).clamp(1, 1 << 32).next_multiple_of(16)),
            // Registers have a flat sweep's first trip. Of a row they have the rest, which is not among its trips.
            Holding::Own => (
                frame.words[trips_word(class)].min(1 << 31).saturating_sub((class.role == Role::Flat).into()),
                self.variant.threads * Style::read(self.key, class).batch() * size,
            ),
        };
        (steps * step, step)
    }

    /// Fills in where each site is held, and how many steps of it. Returns the bytes used.
    fn give_rooms(&self, frame: &mut Frame, budget: u64) -> u64 {
        let mut used = 0;
        // A table is no use to a row that is not held itself.
        for holding in [Holding::Own, Holding::Table] {
            for site in frame.plan.sites.iter().filter(|site| site.holding == holding) {
                let (need, step) = self.need(frame, site);
                let steps = if need / self.tuning.holding_ratio > budget { 0 } else { need.min(budget - used) / step };
                frame.words[usize::from(site.word + 1 + site.strides)] = used | steps << 32;
                used += steps * step;
            }
        }
        used
    }
}

/// The word that says how many batches, or rows, each thread of a class takes.
fn trips_word(class: &Class) -> usize {
    usize::from(class.word) + 1
}

/// For rows, the word that has the number of blocks to a row. For a peeled pass, it has the misalignment.
fn sharing_word(class: &Class) -> usize {
    usize::from(class.word) + 2
}

/// `count / each`, rounded up, where `each` is a power of two.
#[inline]
fn shares(count: u64, each: u64) -> u64 {
    (count + each - 1) >> each.trailing_zeros()
}
