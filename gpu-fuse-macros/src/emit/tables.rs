//! Prints the static description of a plan, from which the runtime fills in a launch. Its `plan.rs` has the types.

use super::list;
use crate::graph::{Id, Op};
use crate::ops::Reducer;
use crate::plan::{By, Layout, Memory, Plan, Role, Site, Stmt, describe};
use crate::program::{self, Program};
use crate::types::Ty;

/// The text of the static, and the host values that it refers to by position. The kernel's arguments come first,
/// and it refers to none of those, so that they can change without the launch being worked out again.
pub fn tables(program: &Program, plan: &Plan, layout: &Layout, source: &str) -> (String, Vec<Id>) {
    let scratch = (0..plan.code.buffers.len()).filter(|&buffer| {
        let is_used = layout.sites.iter().any(|site| plan.code.accesses[site.access].buffer == buffer);
        is_used && matches!(plan.code.buffers[buffer].memory, Memory::Scratch { .. })
    });
    let mut tables = Tables { plan, layout, scratch: scratch.collect(), values: Vec::new() };
    let classes = list((0..plan.classes.len()).map(|class| tables.class(class)));
    let sites = list(layout.sites.iter().map(|site| tables.site(site)));
    let scratch = list(tables.scratch.clone().into_iter().map(|buffer| {
        let buffer = &plan.code.buffers[buffer];
        let doubled = buffer.memory == Memory::Scratch { doubled: true };
        format!(
            "Scratch {{ size: {}, shape: {}, doubled: {doubled} }}",
            size(buffer.ty, true),
            tables.values(&buffer.shape)
        )
    }));

    let (mut combines, mut barriers, mut folds) = (0, 0, 0);
    Stmt::walk(&plan.body, None, &mut |stmt, _| match stmt {
        Stmt::Combine(own) => (combines, folds) = (combines + 1, folds.max(own.len())),
        Stmt::Sweep(sweep) => {
            folds = folds.max(sweep.folds.len());
            barriers += usize::from(plan.classes[sweep.class].role == Role::Values);
        }
        Stmt::Barrier => barriers += 1,
        _ => {}
    });
    let finishes = plan.body.iter().any(|stmt| matches!(stmt, Stmt::Combine(_)) && plan.finishes(stmt));
    let results = program.storages.iter().filter(|storage| matches!(storage.role, program::Role::Result(_)));
    let text = format!(
        "static __PLAN: __fuse::Plan = {{ use __fuse::*; Plan {{ name: {:?}, params: &{:?}, description: {:?}, entry: {:?}, \
         source: {source:?}, classes: &[{classes}], sites: &[{sites}], scratch: &[{scratch}], results: &[{}], arguments: {}, \
         combines: {combines}, barriers: {barriers}, folds: {folds}, finishes: {finishes}, can_fault: {}, kernels: Kernels::new() }} }};",
        program.name,
        program.params,
        describe(plan),
        super::cuda::entry(program),
        list(results.map(|storage| size(storage.ty, false))),
        layout.arguments.len(),
        program.storages.iter().any(|storage| storage.role == program::Role::Status),
    );
    (text, [&layout.arguments[..], &tables.values].concat())
}

fn size(ty: Ty, computed: bool) -> String {
    match ty {
        Ty::Generic(index) => format!("Size::{}({index})", if computed { "Computed" } else { "Of" }),
        _ => format!("Size::of::<{}>()", if computed { ty.computed() } else { ty }),
    }
}

struct Tables<'a> {
    plan: &'a Plan,
    layout: &'a Layout,
    /// The buffers that need scratch memory.
    scratch: Vec<usize>,
    values: Vec<Id>,
}

impl Tables<'_> {
    fn value(&mut self, id: Id) -> usize {
        self.layout.arguments.len() + crate::plan::enrol(&mut self.values, id)
    }

    fn values(&mut self, ids: &[Id]) -> String {
        format!("&[{}]", list(ids.iter().map(|&id| self.value(id))))
    }

    fn class(&mut self, index: usize) -> String {
        let (plan, class) = (self.plan, self.plan.classes[index]);
        let depth = plan.path(Some(index)).len() - 1;
        let within = self.layout.sites.iter().enumerate().filter(|(_, site)| plan.path(site.class).contains(&index));
        let uses =
            list(within.map(|(index, site)| {
                format!("Use {{ site: {index}, strides: {} }}", site.word + 1 + site.slots[depth])
            }));

        let (mut cost, mut sweeps, mut kept) = (0, 0, self.layout.reuse[index].kept.clone());
        Stmt::walk(&plan.body, None, &mut |stmt, own| match stmt {
            Stmt::Sweep(sums) if own == Some(index) && class.role == Role::Prefix => kept.extend(&sums.folds),
            Stmt::Sweep(sweep) => sweeps += usize::from(sweep.class == index),
            _ if own == Some(index) => cost += self::cost(plan, stmt),
            _ => {}
        });
        let first_combine = plan.body.iter().take_while(|stmt| !matches!(stmt, Stmt::Combine(_)));
        let is_replicable =
            plan.may_replicate && { first_combine }.any(|stmt| matches!(stmt, Stmt::Sweep(it) if it.class == index));
        format!(
            "Class {{ role: Role::{:?}, parent: {:?}, extents: {}, word: {}, uses: &[{uses}], cost: {}, kept: &[{}], is_replicable: {is_replicable} }}",
            class.role,
            class.parent,
            self.values(&plan.code.spaces[class.space]),
            self.layout.classes[index],
            cost.div_ceil(4 * sweeps.max(1)).max(1),
            list(kept.iter().map(|&id| size(plan.code.graph[id].ty, true))),
        )
    }

    fn site(&mut self, site: &Site) -> String {
        let (plan, access) = (self.plan, &self.plan.code.accesses[site.access]);
        let buffer = &plan.code.buffers[access.buffer];
        let memory = match buffer.memory {
            Memory::Operand(index) => format!("Operand({index})"),
            Memory::Result(index) => format!("Result({index})"),
            Memory::Scratch { .. } => format!("Scratch({})", crate::plan::enrol(&mut self.scratch, access.buffer)),
            Memory::Positions => format!("Positions({})", self.values(&buffer.shape)),
        };
        let (path, mut computed) = (plan.path(site.class), site.slots[site.slots.len() - 2]..);
        let dims = list(access.dims.iter().map(|dim| {
            // A sweep's strides stand innermost first.
            let slot = match dim.by {
                By::Nothing => None,
                By::Var(var) => Some(site.slots[var.depth] + plan.rank(path[var.depth]) - 1 - var.axis),
                By::Operand => computed.next(),
            };
            let stride = slot.map(|slot| site.word + 1 + slot);
            format!(
                "Dim {{ offset: {}, scale: {}, stride: {stride:?} }}",
                self.value(dim.offset),
                self.value(dim.scale)
            )
        }));
        let size = match buffer.memory {
            Memory::Positions => size(Ty::U8, false),
            memory => size(buffer.ty, matches!(memory, Memory::Scratch { .. })),
        };
        format!(
            "Site {{ memory: Memory::{memory}, size: {size}, class: {:?}, word: {}, strides: {}, dims: &[{dims}], is_batched: {}, reads: {}, holding: Holding::{} }}",
            site.class,
            site.word,
            site.strides().max(1),
            site.is_batched && buffer.memory != Memory::Positions,
            site.reads,
            site.holding.map_or("None", |holding| if holding == crate::plan::Holding::Table { "Table" } else { "Own" }),
        )
    }
}

/// Roughly what a statement costs a CPU for each element, in quarters of a load.
fn cost(plan: &Plan, stmt: &Stmt) -> usize {
    match stmt {
        Stmt::Let(id) => match plan.code.graph[*id].op {
            Op::Apply(prim) if prim.is_costly() => 24,
            Op::Load { .. } => 4,
            _ => 1,
        },
        Stmt::Feed { fold, .. } => match plan.code.graph[*fold].op {
            Op::Fold { reducer: Reducer::SumExp, .. } => 24,
            Op::Fold { reducer: Reducer::Deviation | Reducer::ArgMin | Reducer::ArgMax, .. } => 12,
            _ => 4,
        },
        // How long it runs is unknown, and likely long.
        Stmt::Loop { .. } => 256,
        _ => 4,
    }
}
