//! Prints all that NVRTC compiles: the header, what a variant has chosen, and the function's own kernel.

use super::abi::{Mode, check_struct, definitions, layout_checks};
use super::key::{DomainConfig, Stride};
use super::variant::{KernelConfig, PER_BLOCK_BYTES, Tier};
use crate::contract::{Collective, DomainKind};
use crate::kernel::Arguments;
use std::collections::BTreeSet;
use std::fmt::Write;

const HEADER: &str = concat!(
    include_str!("header/primitives.cuh"),
    include_str!("header/threads.cuh"),
    include_str!("header/numbers.cuh"),
    include_str!("header/complex.cuh"),
    include_str!("header/reducers.cuh"),
    include_str!("header/division.cuh"),
    include_str!("header/grid.cuh"),
    include_str!("header/access.cuh"),
    include_str!("header/flat.cuh"),
    include_str!("header/rows.cuh"),
    include_str!("header/collective.cuh"),
);

/// The part of the header that has a collective. NVRTC is spared those that a kernel does not use.
fn header_of(collective: Collective) -> &'static str {
    match collective {
        Collective::Segments => include_str!("header/segments.cuh"),
        Collective::VectorScan | Collective::Scan => include_str!("header/scan.cuh"),
        Collective::Sort | Collective::ArgSort | Collective::TopK | Collective::Search => {
            include_str!("header/sort.cuh")
        }
        Collective::Product => include_str!("header/product.cuh"),
        Collective::Scatter | Collective::ScatterRows => include_str!("header/scatter.cuh"),
        Collective::Reshape => "",
    }
}

pub(super) fn source(arguments: &Arguments, key: &[u8], kernel_config: KernelConfig) -> String {
    let (plan, KernelConfig { tier, threads, least_blocks, is_replicated, is_wide }) = (arguments.plan, kernel_config);
    let mut text = String::new();
    macro_rules! put {
        ($($line:tt)*) => { writeln!(text, $($line)*).expect("a string takes anything") };
    }

    put!("namespace gf {{\nconstexpr unsigned BLOCK = {threads}, LEAST_BLOCKS = {least_blocks};");
    let (one_block, finish) = (tier == Tier::Block, tier == Tier::Finish);
    put!("constexpr bool ONE_BLOCK = {one_block}, FINISH = {finish}, REPLICATED = {is_replicated}, WIDE = {is_wide};");
    put!("constexpr bool LONG_KERNEL = {};", plan.is_long);
    let collectives: BTreeSet<_> =
        plan.domains.iter().filter_map(|it| it.kind.as_collective()).map(header_of).collect();
    let random = if plan.draws { include_str!("header/random.cuh") } else { "" };
    put!("{}\n{HEADER}{}{random}\n{}", definitions(), String::from_iter(collectives), layout_checks());
    put!("// The function `{}`, in the {tier:?} tier.", plan.entry);
    for (index, ty) in arguments.types.iter().enumerate() {
        put!("using T{index} = {};", ty.name);
    }
    for (index, domain) in plan.domains.iter().enumerate() {
        put!("using D{index} = {};", domain_type(domain.kind, DomainConfig::read(key, domain), threads));
    }
    for (index, access) in plan.accesses.iter().enumerate().filter(|(_, access)| access.is_batched) {
        put!("constexpr Mode M{index} = Mode::{:?};", Mode::read(key, access));
    }

    put!("{}{}DEVICE Arguments specialise(Arguments p) {{", plan.source, check_arguments(arguments));
    for (index, access) in plan.accesses.iter().enumerate() {
        if is_replicated && access.is_per_block {
            let own = format!("p.common.partials + 2 * p.common.half + u64(blockIdx.x) * {PER_BLOCK_BYTES}");
            put!("  p.a{index}.base = reinterpret_cast<decltype(p.a{index}.base)>({own});");
        }
        for slot in 0..access.words.slots {
            match Stride::read(key, access.words.stride(slot)) {
                Stride::Unknown => {}
                Stride::One => put!("  p.a{index}.stride[{slot}] = 1;"),
                Stride::SameAs(twin) => put!("  p.a{index}.stride[{slot}] = p.a{twin}.stride[{slot}];"),
            }
        }
    }
    put!("  return p;\n}}\n}}  // namespace gf");
    text
}

/// An assertion that the struct which the compiler has printed agrees with the tables that the host fills it in by.
fn check_arguments(arguments: &Arguments) -> String {
    let domains = arguments.plan.domains.iter().enumerate().map(|(index, it)| (format!("d{index}"), it.words.first));
    let mut fields: Vec<_> = domains.collect();
    for (index, access) in arguments.plan.accesses.iter().enumerate() {
        fields.push((format!("a{index}"), access.words.first));
        fields.extend(access.words.has_room.then(|| (format!("room{index}"), access.words.room())));
    }
    check_struct("Arguments", &fields, arguments.words.len())
}

fn domain_type(kind: DomainKind, config: DomainConfig, threads: u64) -> String {
    let DomainConfig { rank, vector, unroll, group, is_peeled, .. } = config;
    let order = match config {
        DomainConfig { is_tiled: true, .. } => "TILES",
        DomainConfig { is_split: true, .. } => "SPLIT",
        _ => "PLAIN",
    };
    match kind {
        DomainKind::Rows => {
            let step = if config.is_across { threads / config.team_size() } else { 1 };
            format!("RowsDomain<{rank}, {:#x}, {order}>", (config.team_size() - 1) * step)
        }
        DomainKind::Inner => {
            let length = if config.is_long { "LONG" } else { "SHORT" };
            format!("InnerDomain<{rank}, {vector}, {unroll}, {group}, {length}, {is_peeled}>")
        }
        _ => format!("Domain<{rank}, {vector}, {unroll}, {order}>"),
    }
}
