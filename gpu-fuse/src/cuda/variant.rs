//! Chooses which version of a kernel a call needs: its tier, its index width, and how each sweep moves memory.
//! No size or value goes into the choice but through a threshold, so a function has few versions.
//!
//! The choice is a key of one byte for each word of the frame, from which the source's first lines are printed.

use super::Limits;
use super::tuning::Tuning;
use crate::call::plan::{Class, Holding, Role, Site};
use crate::call::{Frame, NARROW};
use std::fmt::Write;

const HEADER: &str = concat!(
    include_str!("header/primitives.cuh"),
    include_str!("header/numbers.cuh"),
    include_str!("header/reducers.cuh"),
    include_str!("header/grid.cuh"),
    include_str!("header/sweeps.cuh"),
    include_str!("header/running.cuh"),
);

/// The most that an element may cost in a sweep that only streams memory, and in one that memory still holds back.
const LIGHT: usize = 4;
const HEAVY: usize = 24;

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

/// How a batch of elements is moved. Named as in the header.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Single,
    Vector,
    Transposed,
}

/// What holds for the whole kernel.
#[derive(Clone, Copy)]
pub(super) struct Variant {
    pub(super) tier: Tier,
    pub(super) threads: u64,
    pub(super) is_replicated: bool,
    is_wide: bool,
}

/// How the sweeps of a class go. The defaults suit a class that takes one element at a time.
#[derive(Clone, Copy, Default)]
pub(super) struct Style {
    rank: u8,
    /// Elements in an access, and accesses in a batch.
    pub(super) vector: u8,
    pub(super) unroll: u8,
    /// Some operand is transposed, so blocks take tiles.
    pub(super) is_tiled: bool,
    /// Of rows: neighbours in memory are in different rows, so neighbouring threads are in different teams.
    pub(super) is_across: bool,
    /// Of rows: a team may span blocks.
    pub(super) is_split: bool,
}

impl Style {
    pub(super) fn batch(self) -> u64 {
        u64::from(self.vector) * u64::from(self.unroll)
    }

    #[inline]
    pub(super) fn read(key: &[u8], class: &Class) -> Style {
        let key = &key[class.word as usize..][..4];
        Style {
            rank: key[0],
            vector: key[1],
            unroll: key[2],
            is_tiled: key[3] & 1 != 0,
            is_across: key[3] & 2 != 0,
            is_split: key[3] & 4 != 0,
        }
    }

    fn write(self, key: &mut [u8], class: &Class) {
        let flags = u8::from(self.is_tiled) | u8::from(self.is_across) << 1 | u8::from(self.is_split) << 2;
        key[class.word as usize..][..4].copy_from_slice(&[self.rank, self.vector, self.unroll, flags]);
    }
}

/// The threads of a row's team within one block, and the most batches in a pass over the row.
pub(super) fn team(frame: &Frame, key: &[u8], rows: usize, threads: u64) -> (u64, u64) {
    let batches = |(_, inner)| frame.count(inner).div_ceil(Style::read(key, inner).batch());
    let (class, longest) = (&frame.plan.classes[rows], frame.plan.children(rows).map(batches).max().unwrap_or(1));
    // Across rows, a warp's worth of teams stand side by side.
    let teams = if Style::read(key, class).is_across { frame.count(class).min(32).next_power_of_two() } else { 1 };
    (longest.clamp(1, threads / teams).next_power_of_two(), longest)
}

impl Variant {
    /// Fills in `key`, which is zeroed.
    pub(super) fn choose(frame: &Frame, key: &mut [u8], limits: &Limits, tuning: &Tuning) -> Variant {
        let plan = frame.plan;
        let (mut most, mut is_wide, mut replicable, mut has_rows) = (0, false, None, false);
        for (index, class) in plan.classes.iter().enumerate() {
            let (count, rank) = (frame.count(class), frame.extents(class).len() as u8);
            let plain = Style { rank, vector: 1, unroll: 1, ..Style::default() };
            let style = match class.role {
                Role::Flat | Role::Inner => batched(frame, key, index, plain, tuning),
                Role::Values => Style { unroll: 4, ..plain },
                Role::Rows => Style { is_across: is_across(frame, index), ..plain },
                Role::Segments | Role::Prefix | Role::Serial => plain,
            };
            style.write(key, class);
            is_wide |= needs_wide_indices(frame, class);
            has_rows |= class.role == Role::Rows;
            if class.is_replicable {
                replicable = replicable.max(Some(count));
            }
            if class.parent.is_none() || class.role == Role::Values {
                most = most.max(count.saturating_mul(frame.weight(index)));
            }
        }

        let (is_small, mut splits, mut threads) = (most <= tuning.block_elements, false, tuning.map_threads);
        for (index, class) in plan.classes.iter().enumerate().filter(|(_, class)| class.role == Role::Rows) {
            let (lanes, batches) = team(frame, key, index, tuning.grid_threads);
            let blocks = frame.count(class).saturating_mul(lanes).div_ceil(tuning.grid_threads);
            let is_split =
                limits.cooperative && !is_small && blocks < limits.sms.into() && batches / lanes >= tuning.split_trips;
            Style { is_split, ..Style::read(key, class) }.write(key, class);
            (splits, threads) = (splits || is_split, threads.max(lanes));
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
        let has_table = has_rows && plan.sites.iter().any(|site| site.holding == Holding::Table);
        let threads = if matches!(tier, Tier::Map | Tier::Rows) && !has_table { threads } else { tuning.grid_threads };
        key[..4].copy_from_slice(&[tier as u8, threads.ilog2() as u8, is_replicated.into(), is_wide.into()]);
        Variant { tier, threads, is_replicated, is_wide }
    }

    /// All that NVRTC compiles.
    pub(super) fn source(self, frame: &Frame, key: &[u8]) -> String {
        let (plan, Variant { tier, threads, is_replicated, is_wide }) = (frame.plan, self);
        let styles = || plan.classes.iter().map(|class| Style::read(key, class));
        let mut text = format!(
            "namespace gf {{\nconstexpr unsigned BLOCK = {threads};\nconstexpr bool ONE_BLOCK = {}, FINISH = {}, GRID = {}, REPLICATED = {is_replicated};\n\
             constexpr bool WIDE = {is_wide}, ANY_ACROSS = {};\n\n{HEADER}\n// The function `{}`, in the {tier:?} tier.\n",
            tier == Tier::Block,
            tier == Tier::Finish,
            tier == Tier::Grid,
            styles().any(|style| style.is_across),
            plan.entry,
        );
        let mut line = |line: std::fmt::Arguments| writeln!(text, "{line}").expect("a string takes anything");
        frame.types.iter().enumerate().for_each(|(index, ty)| line(format_args!("using T{index} = {};", ty.name)));
        for (index, style) in styles().enumerate() {
            let order = match style {
                Style { is_tiled: true, .. } => "TILES",
                Style { is_split: true, .. } => "SPLIT",
                _ => "PLAIN",
            };
            line(format_args!("using C{index} = Class<{}, {}, {}, {order}>;", style.rank, style.vector, style.unroll));
        }
        for (index, site) in plan.sites.iter().enumerate().filter(|(_, site)| site.is_batched) {
            let mode = [Mode::Single, Mode::Vector, Mode::Transposed][key[site.word as usize] as usize];
            line(format_args!("constexpr Mode M{index} = Mode::{mode:?};"));
        }
        text + plan.source + "}  // namespace gf\n"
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

fn is_across(frame: &Frame, rows: usize) -> bool {
    let class = &frame.plan.classes[rows];
    let along: usize = frame.plan.children(rows).map(|(_, inner)| frame.leaps(inner, 0)).sum();
    frame.count(class) > 1 && frame.leaps(class, 0) < along
}

/// The style of a class whose threads take batches, and the modes of its sites.
fn batched(frame: &Frame, key: &mut [u8], index: usize, plain: Style, tuning: &Tuning) -> Style {
    let (class, extents) = (&frame.plan.classes[index], frame.extents(&frame.plan.classes[index]));
    let sites = || {
        class
            .uses
            .iter()
            .map(|it| (&frame.plan.sites[it.site as usize], it.strides))
            .filter(|(site, _)| site.is_batched)
    };
    let size = |site: &Site| site.size.bytes(frame.types) as u64;
    let (widest, bytes) =
        sites().fold((1, 0), |(widest, bytes), (site, _)| (size(site).max(widest), bytes + size(site)));

    let is_short = class.role == Role::Inner && frame.count(class) <= tuning.short_row;
    // Each element takes a register whatever its size, and a copy of the code.
    let elements = match class.cost {
        _ if is_short || frame.plan.children(index).next().is_some() => 4,
        ..=LIGHT if sites().all(|(site, _)| site.holding == Holding::None) => 16,
        ..=HEAVY => 8,
        _ => 4,
    };
    let vector = if bytes == 0 { 1 } else { elements.min(16 >> widest.ilog2()) };
    let is_aligned = |site: &Site, own: u16| {
        let others = (site.word + 1..=site.word + site.strides).filter(|&word| word != own);
        let bits = others.fold(0, |bits, word| bits | frame.words[word as usize]);
        bits & (vector - 1) == 0 && frame.words[site.word as usize] & (vector * size(site) - 1) == 0
    };
    let is_across = class.parent.is_some_and(|rows| Style::read(key, &frame.plan.classes[rows]).is_across);
    let is_whole = !is_across && (extents.len() == 1 || extents[0] & (vector - 1) == 0);
    let suits =
        |(site, own): (&Site, u16)| frame.stride(own, 0) == 0 || frame.stride(own, 0) == 1 && is_aligned(site, own);
    let vector = if is_whole && sites().all(suits) { vector } else { 1 };

    let is_transposed = |own: u16| frame.stride(own, 0).unsigned_abs() > 1 && frame.stride(own, 1).unsigned_abs() == 1;
    let may_tile = class.role == Role::Flat && matches!(extents, [across, down, ..] if *across.min(down) >= NARROW);
    let is_tiled = may_tile && sites().any(|(_, own)| is_transposed(own));
    for (site, own) in sites() {
        key[site.word as usize] = match frame.stride(own, 0) {
            1 if vector > 1 => Mode::Vector,
            _ if is_tiled && is_transposed(own) => Mode::Transposed,
            _ => Mode::Single,
        } as u8;
    }

    let most = if vector > 1 { tuning.vector_unroll } else { tuning.scalar_unroll };
    let fitting = tuning.batch_bytes >> (vector * bytes).max(1).next_power_of_two().ilog2();
    let unroll = if is_tiled { 4 } else { fitting.min(elements >> vector.ilog2()).clamp(1, most) };
    Style { vector: vector as u8, unroll: unroll as u8, is_tiled, ..plain }
}
