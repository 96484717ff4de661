//! Lays out the words that a launch passes, and chooses what a GPU may hold on chip.
//!
//! The runtime's `frame.rs` fills the words in, and both back ends read them.

use super::passes::{Reuse, reuse};
use super::{By, Memory, Plan, Role, Stmt};
use crate::graph::{Id, Op};
use std::collections::BTreeSet;

/// Words that every kernel gets.
const COMMON_WORDS: usize = 5;
/// Words before a class's extents.
const CLASS_WORDS: usize = 4;
/// More would crowd out the registers that a sweep computes in.
const MOST_HELD: usize = 6;

pub struct Layout {
    /// Where each class's words begin.
    pub classes: Vec<usize>,
    pub sites: Vec<Site>,
    /// For each class, what its passes over a row share.
    pub reuse: Vec<Reuse>,
    /// The host values that the kernel reads, in the last words.
    pub arguments: Vec<Id>,
    pub words: usize,
}

/// An access within a class. Its words are an address, a stride for each axis of the sweeps round it, outermost
/// sweep first, and a stride for each computed index.
pub struct Site {
    pub access: usize,
    pub class: Option<usize>,
    pub word: usize,
    /// Where the strides of each sweep begin, then those of computed indices, then where they end.
    pub slots: Vec<usize>,
    /// Some statement moves a GPU's whole batch of elements through it, as opposed to each by itself.
    pub is_batched: bool,
    pub holding: Option<Holding>,
    /// Every use is unconditional, and has no computed index.
    is_plain: bool,
    writes: bool,
    pub reads: bool,
    /// How many sweeps use it. One in a loop counts twice.
    sweeps: usize,
}

/// How a site's elements stay on chip. Such a site has one more word, which says where and how many.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Holding {
    /// Each thread keeps its own, and writes through.
    Copy,
    /// Each thread keeps its own, and nothing else looks at the buffer.
    Only,
    /// Every row reads the same, so a block keeps one copy.
    Table,
}

impl Layout {
    /// The site of `id`, a load or a `segment_sum`, in the sweeps of `path`.
    pub fn site(&self, plan: &Plan, id: Id, path: &[usize]) -> usize {
        let (access, class) = key(plan, id, path.last().copied());
        self.sites.iter().position(|site| (site.access, site.class) == (access, class)).expect("every touch has a site")
    }
}

fn key(plan: &Plan, id: Id, class: Option<usize>) -> (usize, Option<usize>) {
    (plan.code.access_of(id).expect("it touches memory"), class.filter(|_| plan.code.indices(id).depth() > 0))
}

pub fn layout(plan: &Plan) -> Layout {
    let mut sites = Vec::new();
    find_sites(plan, &plan.body, 1, &mut sites);
    hold(plan, &mut sites);

    let mut words = COMMON_WORDS;
    let mut take = |count: usize| {
        words += count;
        words - count
    };
    let classes = (0..plan.classes.len()).map(|class| take(CLASS_WORDS + 2 * plan.rank(class))).collect();
    for site in &mut sites {
        site.word = take(1 + site.strides().max(1) + usize::from(site.holding.is_some()));
    }
    let (graph, mut arguments) = (&plan.code.graph, BTreeSet::new());
    Stmt::walk(&plan.body, None, &mut |stmt, _| arguments.extend(stmt.operands(graph)));
    arguments.retain(|&id| graph.on_host(id) && !matches!(graph[id].op, Op::Literal(_) | Op::Unit));
    Layout {
        classes,
        sites,
        reuse: reuse(plan),
        words: words + arguments.len(),
        arguments: arguments.into_iter().collect(),
    }
}

impl Site {
    pub fn strides(&self) -> usize {
        self.slots[self.slots.len() - 1]
    }

    fn new(plan: &Plan, access: usize, class: Option<usize>) -> Site {
        let computed = plan.code.accesses[access].dims.iter().filter(|dim| dim.by == By::Operand).count();
        let mut slots = vec![0];
        for count in plan.path(class).into_iter().map(|class| plan.rank(class)).chain([computed]) {
            slots.push(slots[slots.len() - 1] + count);
        }
        Site {
            access,
            class,
            word: 0,
            slots,
            is_batched: false,
            holding: None,
            is_plain: true,
            writes: false,
            reads: false,
            sweeps: 0,
        }
    }
}

fn find_sites(plan: &Plan, body: &[Stmt], weight: usize, sites: &mut Vec<Site>) {
    for stmt in body {
        match stmt {
            Stmt::Loop { body, .. } => find_sites(plan, body, 2, sites),
            Stmt::If { sides, .. } => sides.iter().for_each(|side| find_sites(plan, side, weight, sites)),
            _ => {
                let mut counted = BTreeSet::new();
                Stmt::walk(std::slice::from_ref(stmt), None, &mut |stmt, class| {
                    if matches!(stmt, Stmt::Sweep(_)) {
                        counted.clear();
                    }
                    let Some((id, writes)) = stmt.touch(&plan.code) else { return };
                    let (access, class) = key(plan, id, class);
                    let known = sites.iter().position(|site| (site.access, site.class) == (access, class));
                    let index = known.unwrap_or_else(|| {
                        sites.push(Site::new(plan, access, class));
                        sites.len() - 1
                    });
                    let (site, path, args) = (&mut sites[index], plan.path(class), &plan.code.graph[id].args);
                    let lanes = path.iter().rposition(|&class| plan.classes[class].role.is_batched());
                    site.is_batched |=
                        lanes.is_some_and(|depth| args.iter().all(|&arg| !plan.code.indices(arg).has_depth(depth)));
                    site.is_plain &= args.is_empty();
                    (site.writes, site.reads) = (site.writes || writes, site.reads || !writes);
                    // A row's elements are held only until its team moves on.
                    site.sweeps += usize::from(counted.insert(index)) * if path.len() == 1 { weight } else { 1 };
                });
            }
        }
    }
}

fn hold(plan: &Plan, sites: &mut [Site]) {
    let (code, mut held) = (&plan.code, vec![0; plan.classes.len()]);
    let mut order: Vec<_> = (0..sites.len()).collect();
    order.sort_by_key(|&index| std::cmp::Reverse((sites[index].writes, sites[index].sweeps)));
    for index in order {
        let (site, access) = (&sites[index], &code.accesses[sites[index].access]);
        let memory = code.buffer_of(site.access).memory;
        let Some(class) = site.class.filter(|_| site.is_plain && site.reads && memory != Memory::Positions) else {
            continue;
        };
        let mut others = sites
            .iter()
            .enumerate()
            .filter(|(other, it)| *other != index && code.accesses[it.access].buffer == access.buffer);
        let is_reused = site.sweeps > 1 && held[class] < MOST_HELD;
        let holding = match plan.classes[class].role {
            Role::Flat if is_reused && others.clone().count() == 0 && matches!(memory, Memory::Scratch { .. }) => {
                Holding::Only
            }
            Role::Flat if is_reused && others.all(|(_, other)| !other.writes) => Holding::Copy,
            Role::Inner if access.vars().all(|var| var.depth == 1) => Holding::Table,
            Role::Inner if is_reused => Holding::Copy,
            _ => continue,
        };
        held[class] += usize::from(holding != Holding::Table);
        sites[index].holding = Some(holding);
    }
}
