//! A function in the array IR: a graph of pure values, and the control flow that stores them.
//!
//! An assignment in straight-line code only gives a name to a new value. Memory changes where paths join and when the
//! function ends: there a region *commits* its variables to their storages, all at once. The region after the join
//! reads them back as `State` nodes. Commits and states play the part that block arguments have in other IRs.

use super::{Collective, ExportId, Graph, LoopId, NodeId, Op, OperandId, Pick, PrintId, RegionId, ResultId, StorageId};
use crate::contract::Problem;
use crate::ops::Elementwise;
use crate::types::{Generics, Ty};
use index_vec::IndexVec;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone)]
pub struct Program {
    pub name: String,
    pub graph: Graph,
    pub generics: Generics,
    /// The names of the array parameters.
    pub params: IndexVec<OperandId, String>,
    pub storages: IndexVec<StorageId, Storage>,
    pub regions: IndexVec<RegionId, Region>,
    pub body: Vec<Step<NodeId>>,
    pub checks: Vec<Check<NodeId>>,
    pub exports: IndexVec<ExportId, NodeId>,
    /// Extents that the checks prove equal. `simplify` makes each pair one node, and empties the list.
    pub equal: Vec<(NodeId, NodeId)>,
    /// The arrays that are computed once into scratch memory. Any other is computed where it is used.
    pub stored: BTreeSet<NodeId>,
    /// The nodes that a loop never changes, but that stay under an `if` in it, each with the region before that loop.
    /// Such a node is computed when it is first needed, and then kept until that region runs again.
    pub invariant: BTreeMap<NodeId, RegionId>,
    /// The regions of the loops that are to run within each row. Their outermost sweeps have one axis.
    pub swept_by_rows: BTreeSet<RegionId>,
    /// What the user calls some arrays, for `explain`.
    pub names: BTreeMap<NodeId, String>,
    /// The variable that carries the status through loops and branches.
    pub status: Option<StorageId>,
    /// The places that can fault, in the order of their codes.
    pub sites: Vec<Site<NodeId>>,
    pub prints: IndexVec<PrintId, Print>,
    /// The address of the *argument table*: the words after a kernel's other arguments, which it indexes as it runs.
    pub table: Option<NodeId>,
    /// The parameters whose first axis counts the arrays of a list. Those lie anywhere, so the table has each one's
    /// offset, from the position that is given here.
    pub lists: BTreeMap<OperandId, NodeId>,
    /// It draws random numbers.
    pub draws: bool,
}

/// A place in the source that can fault.
#[derive(Clone, PartialEq)]
pub struct Site<Id> {
    pub problem: Problem,
    /// Each `{}` stands for a number. There are at most two.
    pub message: String,
    /// The file and the line.
    pub place: String,
    /// The second number, if the host knows it.
    pub extent: Option<Id>,
    /// It is on a side of a choice, so it need not count wherever its condition holds.
    pub is_chosen: bool,
}

/// A `dbg!`. Its kernel logs the extents, and then the first elements.
#[derive(Clone)]
pub struct Print {
    /// The place and the expression.
    pub label: String,
    pub rank: usize,
    pub is_complex: bool,
}

/// Something that holds a value from one region to another, or beyond the call.
#[derive(Clone)]
pub struct Storage {
    pub ty: Ty,
    pub shape: Vec<NodeId>,
    pub kind: StorageKind,
    pub double_buffer: Option<DoubleBuffer>,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum StorageKind {
    /// A `&` array parameter.
    ReadOnly(OperandId),
    /// A `&mut` array parameter, or an array that is returned.
    Writable(OperandId),
    Result(ResultId),
    /// Where a fault is reported.
    Status,
    /// One of the numbers that a `dbg!` logs, which are in the order of their storages.
    Log(PrintId),
    /// A variable that a loop or a branch assigns, or an array that is assigned in parts. It may live in the memory of
    /// the `&mut` parameter that it is, or of the array that it is returned as, whose storage it then `shares`.
    Variable {
        shares: Option<StorageId>,
    },
}

/// A storage with two halves. A step of a loop reads one half and writes the other, and then they swap.
#[derive(Clone, PartialEq)]
pub struct DoubleBuffer {
    /// The part that each step replaces, unless that is the whole array. The halves are equal outside it.
    pub window: Option<Window>,
}

/// The part of an array that a view shows, or that an update replaces.
#[derive(Clone, PartialEq)]
pub struct Window {
    pub shape: Vec<NodeId>,
    pub picks: Vec<Pick>,
}

/// A stretch of straight-line code: a basic block.
#[derive(Clone, Default)]
pub struct Region {
    /// The last region that always runs before this one and whose values it can see.
    pub parent: Option<RegionId>,
    /// It begins a side of an `if`.
    pub is_conditional: bool,
    /// How many loops it is in.
    pub loop_depth: usize,
    /// For each storage, the `State` node that it holds here.
    pub states: BTreeMap<StorageId, NodeId>,
    /// In order of their values. They all come before the commits.
    pub writes: Vec<Write>,
    pub commits: Vec<Commit>,
}

/// A store in the middle of a region. Whatever reads `value` afterwards loads it from the storage.
#[derive(Clone, Copy)]
pub struct Write {
    pub storage: StorageId,
    pub value: NodeId,
    /// It goes to the other half of a double buffer than the array that it replaces is in.
    pub swaps: bool,
}

impl RegionId {
    /// The region that the function begins with.
    pub const ENTRY: RegionId = RegionId::from_usize_unchecked(0);
}

#[derive(Clone, Copy)]
pub struct Commit {
    pub storage: StorageId,
    pub value: NodeId,
    /// The region whose `State` this becomes, or `None` at the end of the function.
    pub join: Option<RegionId>,
}

/// Structured control flow over regions. `Id` is the type of a condition, in either IR.
#[derive(Clone)]
pub enum Step<Id> {
    Region(RegionId),
    If {
        condition: Id,
        sides: [Vec<Step<Id>>; 2],
    },
    /// Runs until a jump leaves it.
    Loop {
        label: LoopId,
        body: Vec<Step<Id>>,
    },
    Jump(Jump),
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Jump {
    Break(LoopId),
    Continue(LoopId),
}

/// A condition on host values for which a call is refused before anything runs.
#[derive(Clone)]
pub struct Check<Id> {
    pub fails: Id,
    pub problem: Problem,
    /// Each `{}` stands for one of `values`.
    pub message: String,
    pub values: Vec<Id>,
    /// The file and the line.
    pub place: String,
}

impl Program {
    /// Whether all the elements of `id` are values of its own type, which may be narrower than the one it is computed
    /// in. `graph` is the program's, or one that is to replace that.
    pub fn is_rounded(&self, graph: &Graph, id: NodeId) -> bool {
        let (mut sources, mut seen) = (vec![id], BTreeSet::new());
        while let Some(id) = sources.pop() {
            match graph[id].op {
                _ if !seen.insert(id) => {}
                Op::Map(Elementwise::Round, _) | Op::Blank => {}
                Op::State(storage) if self.storages[storage].kind != (StorageKind::Variable { shares: None }) => {}
                Op::Map(Elementwise::Select, ref operands) => sources.extend(&operands[1..]),
                Op::View { source, .. }
                | Op::Collective(
                    Collective::Reshape { values: source } | Collective::Scatter { old: source, rounds: true, .. },
                ) => sources.push(source),
                Op::Update { old, new, .. } => sources.extend([old, new]),
                Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::Position | Op::State(_) => {
                    return false;
                }
                Op::Map(..) | Op::Counter { .. } | Op::Reduce { .. } | Op::Collective(_) => return false,
            }
        }
        true
    }

    /// Replaces the host values that the tables name, for a pass that builds a new graph.
    pub fn renew_host_values(&mut self, renew: impl Fn(NodeId) -> NodeId) {
        let pairs = self.equal.iter_mut().flat_map(|(a, b)| [a, b]);
        let others = self.exports.iter_mut().chain(&mut self.table).chain(self.lists.values_mut());
        pairs.chain(others).for_each(|id| *id = renew(*id));
        self.sites = self.sites.iter().map(|site| site.map(&renew)).collect();
        self.checks = self.checks.iter().map(|check| check.map(&renew)).collect();
    }

    /// Every commit, with its region.
    pub fn commits(&self) -> impl Iterator<Item = (RegionId, &Commit)> {
        self.regions.iter_enumerated().flat_map(|(id, region)| region.commits.iter().map(move |commit| (id, commit)))
    }

    /// The condition of every `if`.
    pub fn conditions(&self) -> Vec<NodeId> {
        let mut conditions = Vec::new();
        Step::map_conditions(&self.body, &mut |condition| conditions.push(condition));
        conditions
    }

    /// Every write, with its region.
    pub fn writes(&self) -> impl Iterator<Item = (RegionId, &Write)> {
        self.regions.iter_enumerated().flat_map(|(id, region)| region.writes.iter().map(move |write| (id, write)))
    }

    /// The nodes that a commit or a condition needs, in order.
    pub fn live_nodes(&self) -> Vec<NodeId> {
        self.graph.reachable(self.commits().map(|(_, commit)| commit.value).chain(self.conditions()), |_| true)
    }

    /// For each node, the live nodes that have it as an operand.
    pub fn users(&self) -> IndexVec<NodeId, Vec<NodeId>> {
        let mut users: IndexVec<NodeId, Vec<NodeId>> = self.graph.ids().map(|_| Vec::new()).collect();
        for id in self.live_nodes() {
            for &operand in self.graph.operands(id) {
                if users[operand].last() != Some(&id) {
                    users[operand].push(id);
                }
            }
        }
        users
    }

    /// `region`, and then the regions that always run before it, last first.
    pub fn dominators(&self, region: RegionId) -> impl Iterator<Item = RegionId> {
        std::iter::successors(Some(region), |&region| self.regions[region].parent)
    }

    /// Whether `later` is `earlier`, or follows it in the same loop and under no further `if`.
    pub fn leads_straight(&self, earlier: RegionId, later: RegionId) -> bool {
        let is_straight =
            |region: &Region| !region.is_conditional && region.loop_depth == self.regions[earlier].loop_depth;
        self.dominators(later).find(|&region| region == earlier || !is_straight(&self.regions[region])) == Some(earlier)
    }

    /// How many of the loops round a node compute it on each turn.
    pub fn loop_depth(&self, id: NodeId) -> usize {
        self.regions[self.invariant.get(&id).copied().unwrap_or(self.graph[id].region)].loop_depth
    }

    /// The array that an update changes, and the part of it.
    pub fn as_update(&self, id: NodeId) -> Option<(NodeId, Window)> {
        let Op::Update { old, new, ref picks } = self.graph[id].op else { return None };
        Some((old, Window { shape: self.graph[new].shape.clone(), picks: picks.clone() }))
    }

    /// `value`, and then the arrays that it is a changed copy of, last first.
    pub fn history(&self, value: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(value), |&id| self.graph[id].op.old())
    }

    /// The computed arrays that a matrix product reads, through any slices of them. It needs them in memory.
    pub fn factors(&self) -> impl Iterator<Item = NodeId> {
        let graph = &self.graph;
        let source = |&id: &NodeId| {
            let Op::View { source, .. } = graph[id].op else { return None };
            Some(source).filter(|&source| graph.rank(source) > 0 && !graph.is_gather(id))
        };
        let products = graph.ids().filter(|&id| matches!(graph[id].op, Op::Collective(Collective::Product { .. })));
        let factors = products.flat_map(|id| &graph.operands(id)[..2]);
        let sources = factors.filter_map(move |&factor| std::iter::successors(Some(factor), source).last());
        sources.filter(|&id| !matches!(graph[id].op, Op::State(_)))
    }

    /// The array `id` in a user's words.
    pub fn noun(&self, id: NodeId) -> String {
        match (self.names.get(&id), &self.graph[id].op) {
            (Some(name), _) => format!("`{name}`"),
            (_, Op::Map(Elementwise::Apply(prim), _)) => format!("the result of `{}`", prim.spelling()),
            (_, Op::Reduce { reducer, .. }) => format!("a reduction ({})", reducer.row().noun),
            (_, Op::Collective(collective)) => collective.kind(self.graph.rank(id)).row().noun.into(),
            (_, Op::View { source, .. }) => format!("a part of {}", self.noun(*source)),
            (_, Op::State(storage)) => {
                let param = self.params.indices().find(|&it| {
                    [StorageKind::ReadOnly(it), StorageKind::Writable(it)]
                        .contains(&self.storages[self.owner(*storage)].kind)
                });
                param.map_or_else(|| self.noun_of_variable(*storage), |it| format!("`{}`", self.params[it]))
            }
            _ => "a temporary".into(),
        }
    }

    /// The variable that has `storage`, in a user's words.
    pub fn noun_of_variable(&self, storage: StorageId) -> String {
        let commits = self.commits().filter(|(_, it)| it.storage == storage).map(|(_, it)| it.value);
        let values = commits.chain(self.writes().filter(|(_, it)| it.storage == storage).map(|(_, it)| it.value));
        values.filter_map(|value| self.names.get(&value)).last().map_or("a variable".into(), |name| format!("`{name}`"))
    }

    /// Whether `storage` has the arrays of a list, of which a turn of a loop takes only one.
    pub fn is_list(&self, storage: StorageId) -> bool {
        let kind = &self.storages[self.owner(storage)].kind;
        matches!(kind, StorageKind::Writable(operand) if self.lists.contains_key(operand))
    }

    /// The storage whose memory `storage` uses. A variable has its own if it is in a register or needs two halves.
    pub fn owner(&self, storage: StorageId) -> StorageId {
        match &self.storages[storage] {
            Storage { kind: StorageKind::Variable { shares: Some(shared) }, shape, double_buffer: None, .. }
                if !shape.is_empty() =>
            {
                *shared
            }
            Storage { .. } => storage,
        }
    }
}

impl<Id: Copy> Step<Id> {
    /// The same steps, with each condition replaced.
    pub fn map_conditions<New>(steps: &[Step<Id>], replace: &mut impl FnMut(Id) -> New) -> Vec<Step<New>> {
        let step = |step: &Step<Id>| match step {
            Step::Region(region) => Step::Region(*region),
            Step::If { condition, sides } => Step::If {
                condition: replace(*condition),
                sides: sides.each_ref().map(|side| Step::map_conditions(side, replace)),
            },
            Step::Loop { label, body } => Step::Loop { label: *label, body: Step::map_conditions(body, replace) },
            Step::Jump(jump) => Step::Jump(*jump),
        };
        steps.iter().map(step).collect()
    }
}

impl Jump {
    pub fn label(self) -> LoopId {
        let (Jump::Break(label) | Jump::Continue(label)) = self;
        label
    }

    /// The keyword in Rust and in CUDA.
    pub fn keyword(self) -> &'static str {
        match self {
            Jump::Break(_) => "break",
            Jump::Continue(_) => "continue",
        }
    }
}

impl<Id: Copy> Site<Id> {
    pub fn map<New>(&self, replace: impl Fn(Id) -> New) -> Site<New> {
        let Site { problem, message, place, extent, is_chosen } = self.clone();
        Site { problem, message, place, extent: extent.map(replace), is_chosen }
    }
}

impl<Id: Copy> Check<Id> {
    pub fn map<New>(&self, replace: impl Fn(Id) -> New) -> Check<New> {
        let values = self.values.iter().map(|&value| replace(value)).collect();
        Check {
            fails: replace(self.fails),
            problem: self.problem,
            message: self.message.clone(),
            values,
            place: self.place.clone(),
        }
    }

    /// The condition, and the values that the message shows.
    pub fn operands(&self) -> impl Iterator<Item = Id> {
        self.values.iter().copied().chain([self.fails])
    }
}
