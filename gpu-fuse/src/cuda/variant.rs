//! Chooses which version of a kernel a call needs: its tier, its index width, and how each sweep moves memory.
//! No size or value goes into the choice but through a threshold, so a function has few versions.

use super::style::Style;
use super::tuning::Tuning;
use super::{Function, Limits, batch, rows};
use crate::call::Frame;
use crate::call::plan::{Class, Holding, Role};

/// Every GPU's multiprocessor has this many registers, and room for at least this many threads.
const REGISTERS: u64 = 1 << 16;
const RESIDENT_THREADS: u64 = 1024;
/// No thread has more registers.
const THREAD_REGISTERS: u64 = 256;

/// How a reduction's scalar reaches its users.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Tier {
    /// There is none to pass on.
    Map,
    /// It stays within a row's team.
    Rows,
    /// There is one block.
    Block,
    /// The last block to arrive takes all the partial results.
    Finish,
    /// Every block does, after a grid barrier.
    Grid,
}

/// What a version gives up so as not to spill registers. Only compiling it shows whether it must.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Relief {
    None,
    /// A multiprocessor has half as many threads, each with twice the registers.
    FewerBlocks,
    /// It may have one block, and threads have small batches.
    SmallBatches,
}

impl Relief {
    pub(super) fn next(self) -> Option<Relief> {
        match self {
            Relief::None => Some(Relief::FewerBlocks),
            Relief::FewerBlocks => Some(Relief::SmallBatches),
            Relief::SmallBatches => None,
        }
    }
}

/// What holds for the whole kernel.
#[derive(Clone, Copy)]
pub(super) struct Variant {
    pub(super) tier: Tier,
    pub(super) threads: u64,
    /// The compiler leaves a multiprocessor registers for this many blocks. At 0 it decides for itself.
    pub(super) least_blocks: u64,
    pub(super) is_replicated: bool,
    pub(super) is_wide: bool,
}

impl Variant {
    /// Fills in `key`.
    pub(super) fn choose(frame: &Frame, key: &mut [u8], limits: &Limits, tuning: &Tuning, relief: Relief) -> Variant {
        let small =
            Tuning { row_elements: tuning.row_elements.min(16), batch_bytes: tuning.batch_bytes.min(32), ..*tuning };
        let (plan, tuning) = (frame.plan, if relief == Relief::SmallBatches { &small } else { tuning });
        key.fill(0);
        let (mut most, mut is_wide, mut replicable) = (0, false, None);
        for (index, class) in plan.classes.iter().enumerate() {
            style(frame, key, index, tuning).write(key, class);
            batch::learn_strides(frame, key, class);
            is_wide |= needs_wide_indices(frame, class);
            if class.is_replicable {
                replicable = replicable.max(Some(frame.count(class)));
            }
            if class.parent.is_none() || class.role == Role::Values {
                most = most.max(frame.count(class).saturating_mul(frame.weight(index)));
            }
        }

        let is_small = most <= tuning.block_elements;
        let (mut has_rows, mut splits, mut threads) = (false, false, tuning.map_threads);
        for (index, class) in plan.classes.iter().enumerate().filter(|(_, class)| class.role == Role::Rows) {
            let (taken, style) = (rows::choose(frame, key, index, tuning), Style::read(key, class));
            let blocks = frame.count(class).saturating_mul(style.lanes()).div_ceil(tuning.grid_threads);
            let leaves_room = blocks < limits.sms.into() && 2 * blocks <= u64::from(limits.sms) * tuning.grid_blocks;
            // A row goes to further blocks only once it has all of one.
            let is_long = taken == tuning.grid_threads && rows::trips(frame, key, index) >= tuning.split_trips;
            let is_split = limits.cooperative && !is_small && leaves_room && is_long;
            Style { is_split, ..style }.write(key, class);
            (has_rows, splits, threads) = (true, splits || is_split, threads.max(taken));
        }
        let is_replicated = !is_small && replicable.is_some_and(|count| count <= tuning.replicated_elements);
        let tier = match (plan.combines - usize::from(is_replicated), plan.barriers > 0 || splits) {
            (0, false) if has_rows => Tier::Rows,
            (0, false) => Tier::Map,
            _ if is_small => Tier::Block,
            (1, false) if plan.finishes => Tier::Finish,
            _ if limits.cooperative => Tier::Grid,
            _ => Tier::Block,
        };
        // Every block loads a table for itself, so that too is better with few large blocks.
        let held = |holding| plan.sites.iter().filter(|site| site.holding == holding).count();
        let is_free = matches!(tier, Tier::Map | Tier::Rows) && held(Holding::Table) == 0;
        let threads = if is_free { threads } else { tuning.grid_threads };
        let least_blocks = match tier {
            Tier::Map | Tier::Finish if !has_rows => 0,
            Tier::Map | Tier::Finish | Tier::Rows => RESIDENT_THREADS / threads,
            // Each held array takes a batch of registers. A solver that holds three or more, or a split row that holds
            // any, needs those more than it needs another block.
            Tier::Grid if held(Holding::Own) > if splits { 0 } else { 2 } => 1,
            Tier::Grid => tuning.grid_blocks.min(RESIDENT_THREADS / threads),
            Tier::Block => 1,
        };
        let least_blocks = match relief {
            Relief::None => least_blocks,
            Relief::FewerBlocks => (least_blocks / 2).max(1),
            Relief::SmallBatches => 1,
        };
        let [bits, least] = [threads.ilog2().into(), least_blocks].map(|it| it as u8);
        key[..5].copy_from_slice(&[tier as u8, bits, least, is_replicated.into(), is_wide.into()]);
        Variant { tier, threads, least_blocks, is_replicated, is_wide }
    }

    /// Whether `function`, which is this version compiled, ran out of registers. Local memory alone does not show
    /// that, since `sin` and its like have some.
    pub(super) fn spills(self, function: Function) -> bool {
        let limit = (REGISTERS / (self.threads * self.least_blocks.max(1))).min(THREAD_REGISTERS);
        // Registers are handed out in eights.
        function.local > 0 && u64::from(function.registers.next_multiple_of(8)) >= limit
    }
}

/// The style of class `index`. That of rows and their passes is only begun, since they are chosen together.
fn style(frame: &Frame, key: &mut [u8], index: usize, tuning: &Tuning) -> Style {
    let class = &frame.plan.classes[index];
    let plain = Style { rank: frame.extents(class).len() as u8, vector: 1, unroll: 1, ..Style::default() };
    let outer = class.parent.map_or(class, |parent| &frame.plan.classes[parent]);
    match class.role {
        Role::Flat => batch::flat(frame, key, index, plain, tuning),
        Role::Prefix | Role::Values if outer.role == Role::Prefix => batch::scan(frame, key, index, outer, plain),
        Role::Values => Style { unroll: 4, ..plain },
        Role::Rows | Role::Inner | Role::Segments | Role::Prefix | Role::Serial => plain,
    }
}

/// Whether an index or an offset within one sweep may not fit 32 bits, with room for the last trip to overshoot.
fn needs_wide_indices(frame: &Frame, class: &Class) -> bool {
    let extents = frame.extents(class).iter().enumerate();
    let span = |first| {
        extents.clone().fold(0u64, |sum, (axis, &extent)| {
            sum.saturating_add(frame.stride(first, axis).unsigned_abs().saturating_mul(extent))
        })
    };
    frame.count(class) > 1 << 30 || class.uses.iter().any(|it| span(it.strides) >= 1 << 31)
}
