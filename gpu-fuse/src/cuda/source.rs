//! Prints all that NVRTC compiles: the header, what a version has chosen, and the function's own kernel.

use super::style::{Mode, Stride, Style};
use super::variant::{Tier, Variant};
use crate::call::Frame;
use crate::call::plan::Role;
use std::fmt::Write;

const HEADER: &str = concat!(
    include_str!("header/primitives.cuh"),
    include_str!("header/threads.cuh"),
    include_str!("header/numbers.cuh"),
    include_str!("header/reducers.cuh"),
    include_str!("header/division.cuh"),
    include_str!("header/grid.cuh"),
    include_str!("header/access.cuh"),
    include_str!("header/flat.cuh"),
    include_str!("header/rows.cuh"),
    include_str!("header/segments.cuh"),
    include_str!("header/scan.cuh"),
);

pub(super) fn source(frame: &Frame, key: &[u8], variant: Variant) -> String {
    let (plan, Variant { tier, threads, least_blocks, is_replicated, is_wide }) = (frame.plan, variant);
    let mut text = String::new();
    macro_rules! put {
        ($($line:tt)*) => { writeln!(text, $($line)*).expect("a string takes anything") };
    }

    put!("namespace gf {{\nconstexpr unsigned BLOCK = {threads}, LEAST_BLOCKS = {least_blocks};");
    let (one_block, finish) = (tier == Tier::Block, tier == Tier::Finish);
    put!("constexpr bool ONE_BLOCK = {one_block}, FINISH = {finish}, REPLICATED = {is_replicated}, WIDE = {is_wide};");
    put!("\n{HEADER}\n// The function `{}`, in the {tier:?} tier.", plan.entry);
    for (index, ty) in frame.types.iter().enumerate() {
        put!("using T{index} = {};", ty.name);
    }
    for (index, class) in plan.classes.iter().enumerate() {
        put!("using C{index} = {};", class_type(class.role, Style::read(key, class), threads));
    }
    for (index, site) in plan.sites.iter().enumerate().filter(|(_, site)| site.is_batched) {
        put!("constexpr Mode M{index} = Mode::{:?};", Mode::read(key, site));
    }

    put!("{}DEVICE Params specialise(Params p) {{", plan.source);
    for (index, site) in plan.sites.iter().enumerate() {
        for slot in 0..site.strides {
            match Stride::read(key, site.word + 1 + slot) {
                Stride::Unknown => {}
                Stride::One => put!("  p.a{index}.stride[{slot}] = 1;"),
                Stride::SameAs(twin) => put!("  p.a{index}.stride[{slot}] = p.a{twin}.stride[{slot}];"),
            }
        }
    }
    put!("  return p;\n}}\n}}  // namespace gf");
    text
}

fn class_type(role: Role, style: Style, threads: u64) -> String {
    let Style { rank, vector, unroll, group, is_peeled, .. } = style;
    let order = match style {
        Style { is_tiled: true, .. } => "TILES",
        Style { is_split: true, .. } => "SPLIT",
        _ => "PLAIN",
    };
    match role {
        Role::Rows => {
            let step = if style.is_across { threads / style.lanes() } else { 1 };
            format!("RowsClass<{rank}, {:#x}, {order}>", (style.lanes() - 1) * step)
        }
        Role::Inner => {
            let length = if style.is_long { "LONG" } else { "SHORT" };
            format!("InnerClass<{rank}, {vector}, {unroll}, {group}, {length}, {is_peeled}>")
        }
        _ => format!("Class<{rank}, {vector}, {unroll}, {order}>"),
    }
}
