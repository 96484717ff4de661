//! The second form of a kernel's code, which the back ends print: a tree of statements, and its arguments.

use super::{AccessId, DomainId, ExprId, Graph, LoopIndex, SpaceId, Stmt, SubscriptId, Sweep, Touch, walk};
use crate::array_ir::{Check, ExportId, LoopId, OperandId, Print, PrintId, ResultId, Site};
use crate::contract::{AccessWords, DomainKind, DomainWords, OnChip, fault};
use crate::types::{Generics, Ty};
use index_vec::IndexVec;
use std::collections::{BTreeMap, BTreeSet};

pub struct Plan {
    pub graph: Graph,
    pub interface: Interface,
    /// Parents stand before their children.
    pub domains: IndexVec<DomainId, Domain>,
    pub body: Vec<Stmt>,
    /// The arrays that are in scratch memory, in a user's words. Empty until `reuse_scratch`.
    pub stored: Vec<String>,
    /// Empty until `find_accesses`, after which the body does not change.
    pub accesses: IndexVec<AccessId, Access>,
}

/// What the function that callers see must do round the kernel. All its expressions are host values.
pub struct Interface {
    pub name: String,
    pub generics: Generics,
    /// The name and the element type of each array parameter.
    pub params: IndexVec<OperandId, (String, Ty)>,
    /// The element type and the shape of each array that it returns.
    pub outputs: Vec<(Ty, Vec<ExprId>)>,
    pub results: IndexVec<ResultId, Ty>,
    pub checks: Vec<Check<ExprId>>,
    pub exports: IndexVec<ExportId, ExprId>,
    pub can_fault: bool,
    pub sites: Vec<Site<ExprId>>,
    pub prints: IndexVec<PrintId, Print>,
    /// The address of the argument table.
    pub table: Option<ExprId>,
    pub draws: bool,
    /// The kernel is only for the calls in which this holds. Another takes the rest.
    pub suits: Option<ExprId>,
}

/// A space, and a way of dealing its elements out to threads. All sweeps of one domain give each element to the same
/// thread, so one can read what an earlier one stored at the same index without a barrier.
#[derive(PartialEq)]
pub struct Domain {
    pub space: SpaceId,
    /// The domain of the sweep directly round its sweeps.
    pub parent: Option<DomainId>,
    pub kind: DomainKind,
    /// Its one sweep only feeds a `Combine` that nothing relies on as a barrier, or only fills a buffer that
    /// `is_per_block`. So each block of a GPU may do the whole sweep by itself, and wait for no other.
    pub is_replicable: bool,
    /// Costly values that several of its passes over a row need, and that a short row keeps in registers.
    pub reused: BTreeSet<ExprId>,
    /// Leads from a `sum(exp(x - m))` that has a row pass to itself to `m`, which is `max(x)`.
    pub shifted_sums: BTreeMap<ExprId, ExprId>,
}

impl Domain {
    pub fn new(space: SpaceId, parent: Option<DomainId>, kind: DomainKind) -> Domain {
        Domain { space, parent, kind, is_replicable: false, reused: BTreeSet::new(), shifted_sums: BTreeMap::new() }
    }
}

/// All the loads and stores that have one subscript and are in the sweeps of one domain. The kernel is passed an
/// address for it, and a stride for each index.
pub struct Access {
    pub subscript: SubscriptId,
    /// `None` if it does not vary within any sweep.
    pub domain: Option<DomainId>,
    /// How many axes each sweep round it has, outermost sweep first.
    pub ranks: Vec<usize>,
    pub computed_indices: usize,
    pub reads: bool,
    pub writes: bool,
    /// Some statement moves a GPU thread's whole batch of elements through it, as opposed to each by itself.
    pub is_batched: bool,
    /// No load or store of it has a guard or a computed index, or stands under an `if` within its sweep.
    pub is_plain: bool,
    /// How many sweeps use it. One in a loop counts twice.
    pub sweeps: usize,
    pub on_chip: Option<OnChip>,
}

/// The strides of an access stand in numbered slots, in the order that the contract gives.
impl Access {
    /// The first slot of the sweep at `depth`, which is that of its innermost axis.
    pub fn sweep_slot(&self, depth: usize) -> usize {
        self.ranks[..depth].iter().sum()
    }

    pub fn slot(&self, index: LoopIndex) -> usize {
        self.sweep_slot(index.depth + 1) - 1 - index.axis
    }

    /// The slots of the computed indices.
    pub fn computed_slots(&self) -> std::ops::Range<usize> {
        let first = self.sweep_slot(self.ranks.len());
        first..first + self.computed_indices
    }
}

/// Where everything is among the kernel's arguments.
pub struct Layout {
    pub domains: IndexVec<DomainId, DomainWords>,
    pub accesses: IndexVec<AccessId, AccessWords>,
    /// The host values that the kernel reads, which are its last words.
    pub scalars: Vec<ExprId>,
    pub words: usize,
    /// The word of the scalar that is the argument table's address, if the kernel reads that.
    pub table: Option<usize>,
}

impl Layout {
    pub fn is_uploaded(&self) -> bool {
        crate::contract::is_uploaded(self.words, self.table.is_some())
    }
}

impl Plan {
    pub fn kind(&self, domain: DomainId) -> DomainKind {
        self.domains[domain].kind
    }

    pub fn rank(&self, domain: DomainId) -> usize {
        self.graph.spaces[self.domains[domain].space].len()
    }

    /// Whether an extent of the domain moves.
    pub fn moves(&self, domain: DomainId) -> bool {
        self.graph.moves(self.domains[domain].space)
    }

    /// `domain` and the domains round it, outermost first.
    pub fn path(&self, domain: Option<DomainId>) -> Vec<DomainId> {
        let mut path: Vec<_> = std::iter::successors(domain, |&domain| self.domains[domain].parent).collect();
        path.reverse();
        path
    }

    /// The domain that the access of `touch` has, where `innermost` is that of the sweep directly round it.
    pub fn domain_of(&self, touch: Touch, innermost: Option<DomainId>) -> Option<DomainId> {
        innermost.filter(|_| self.graph.depth(touch.id) > 0)
    }

    /// The access that `touch` belongs to, where `innermost` is the domain of the sweep directly round it.
    pub fn find_access(&self, touch: Touch, innermost: Option<DomainId>) -> Option<AccessId> {
        // Buffers that have been merged leave equal subscripts with different ids.
        let key = (self.domain_of(touch, innermost), &self.graph.subscripts[touch.subscript]);
        self.accesses.position(|access| (access.domain, &self.graph.subscripts[access.subscript]) == key)
    }

    /// The access of a load, of the place of a store or of a lent array, within the sweeps of `path`.
    pub fn access_of(&self, id: ExprId, path: &[DomainId]) -> AccessId {
        let touch = Touch { id, subscript: self.graph[id].op.subscript().expect("it reads memory"), writes: false };
        self.find_access(touch, path.last().copied()).expect("every touch has an access")
    }

    /// The host values whose types only rustc can work out.
    pub fn unnamed_host_values(&self) -> Vec<ExprId> {
        let graph = &self.graph;
        graph
            .ids()
            .filter(|&id| graph.on_host(id) && graph[id].ty.as_unnamed(&self.interface.generics).is_some())
            .collect()
    }

    /// The sites whose checks have not been proved, each with its number.
    pub fn live_sites(&self) -> Vec<(usize, &Site<ExprId>)> {
        let graph = &self.graph;
        let used = walk(&self.body).flat_map(|(stmt, _)| stmt.operands(graph));
        let is_code = |id: &ExprId| graph[*id].ty == Ty::Fault;
        let codes = graph.reachable(used.filter(is_code), |id| is_code(&id)).into_iter().filter(is_code);
        let numbers: BTreeSet<_> =
            codes.filter_map(|id| Some((graph.as_integer(id)? >> fault::DETAIL_BITS) as usize)).collect();
        (1..).zip(&self.interface.sites).filter(|(number, _)| numbers.contains(number)).collect()
    }

    /// Whether the sweeps that feed `totals` are replicable.
    pub fn are_replicable(&self, totals: &[ExprId]) -> bool {
        let mut sweeps = walk(&self.body).filter_map(|(stmt, _)| stmt.as_sweep());
        sweeps.any(|sweep| self.domains[sweep.domain].is_replicable && sweep.folds.iter().any(|it| totals.contains(it)))
    }

    /// Whether `sweep` fills a buffer that `is_per_block`. It then ends with a barrier of its own.
    pub fn fills_per_block(&self, sweep: &Sweep) -> bool {
        self.domains[sweep.domain].is_replicable && sweep.folds.is_empty()
    }

    /// A label that is above those of all its loops.
    pub fn unused_label(&self) -> LoopId {
        let after = |(stmt, _): (&Stmt, _)| if let Stmt::Loop { label, .. } = stmt { Some(*label + 1) } else { None };
        walk(&self.body).filter_map(after).max().unwrap_or(LoopId::new(0))
    }

    /// The last `Combine`, if only scalar code follows it. One block can then finish the kernel alone.
    pub fn finishing_combine(&self) -> Option<&[ExprId]> {
        let is_scalar = |stmt: &&Stmt| {
            matches!(stmt, Stmt::Solo(_))
                || stmt.bodies().is_empty()
                    && !matches!(stmt, Stmt::Combine(_) | Stmt::Check(_) | Stmt::Agree(_) | Stmt::Barrier)
        };
        let Stmt::Combine(totals) = self.body.iter().rfind(|stmt| !is_scalar(stmt))? else { return None };
        Some(totals)
    }
}
