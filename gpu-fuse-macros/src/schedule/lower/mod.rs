//! Takes the array IR to the loop IR. Each array becomes a scalar expression of its index, and is inlined into its
//! users. That stops at what must be in memory or known to all threads: writes, commits, stored arrays and totals. Each
//! of those becomes a task.
//!
//! ```text
//! y = x - x.max_keepdim(1) + sum(b)
//! ```
//! becomes
//! ```text
//! t0 over [b.0]:             s = Sum of b[i]
//! t1 over [x.0] over [x.1]:  y[i, j] = x[i, j] - (Max of x[i, j] over [x.1]) + s
//! ```
//! The maximum varies with the rows alone. So its task sweeps rows outside and columns inside, and the maximum is a
//! fold within it, once for each row.
//!
//! Inlining puts work off until its user runs, and repeats it as often as its user does. So two more things are stored
//! here: what a write would destroy by then (`timeline.rs`), and what a broadcast would repeat (`repeats.rs`).

mod collectives;
mod conditions;
mod elements;
mod memory;
mod point;
mod repeats;
mod rows;
mod timeline;
mod writes;

use crate::array_ir::{self, NodeId, Program, Step, StorageId, StorageKind};
use crate::loop_ir::{BufferId, ExprId, Graph, Interface, Op, RegionCode, Task, TaskId, Tasks, VariableId, Work};
use crate::passes::{Costs, Policy, Sizes};
use crate::types::Ty;
use conditions::Conditions;
use elements::Element;
use index_vec::{IndexVec, index_vec};
use point::Point;
use rows::Rows;
use std::collections::{BTreeMap, HashMap};
use timeline::{Home, Time, Timeline};

pub fn lower(program: &Program, policy: Policy) -> Tasks {
    let mut graph = Graph::new();
    let host = copy_host_values(program, &mut graph);
    let (registers, halves) = declare_variables(program, &mut graph);
    graph.status = program.status.map(|storage| registers[&storage]);
    let out = Tasks {
        graph,
        interface: interface(program, &host),
        tasks: IndexVec::new(),
        regions: index_vec![RegionCode::default(); program.regions.len()],
        body: Vec::new(),
    };
    let costs = Costs::of(program);
    let mut lowering = Lowering {
        program,
        policy,
        sizes: Sizes::of(program),
        rows: Rows::of(program, &costs, policy),
        costs,
        conditions: Conditions::of(program),
        timeline: Timeline::of(program),
        out,
        turns: IndexVec::new(),
        host,
        registers,
        halves,
        buffers: HashMap::new(),
        scratch: HashMap::new(),
        elements: HashMap::new(),
        scalar_tasks: HashMap::new(),
    };
    program.regions.indices().for_each(|region| lowering.region(region));
    let body = Step::map_conditions(&program.body, &mut |condition| lowering.scalar(condition));
    let mut tasks: Vec<_> = lowering.turns.into_iter().zip(lowering.out.tasks).collect();
    tasks.sort_by_key(|&(turn, _)| turn);
    Tasks { body, tasks: tasks.into_iter().map(|(_, task)| task).collect(), ..lowering.out }
}

struct Lowering<'p> {
    program: &'p Program,
    policy: Policy,
    sizes: Sizes,
    costs: Costs,
    rows: Rows,
    conditions: Conditions,
    timeline: Timeline,
    out: Tasks,
    /// When each task runs. One that writes comes after the others of its time, which may read what it overwrites.
    turns: IndexVec<TaskId, (Time, bool)>,
    /// What each host value has become.
    host: HostValues,
    /// The variable of each scalar storage that stays in a register.
    registers: BTreeMap<StorageId, VariableId>,
    /// For each double buffer, the variable that says which half is the current one.
    halves: BTreeMap<StorageId, VariableId>,
    /// The buffer of each storage that has needed one, and of each array that has been stored.
    buffers: HashMap<StorageId, BufferId>,
    scratch: HashMap<NodeId, Vec<Home>>,
    /// The elements that have been lowered so far.
    elements: HashMap<Point, HashMap<NodeId, Element>>,
    /// The task of each total and each single load.
    scalar_tasks: HashMap<ExprId, TaskId>,
}

/// For each node, its expression if it is a host value.
struct HostValues(IndexVec<NodeId, Option<ExprId>>);

impl HostValues {
    fn get(&self, id: NodeId) -> ExprId {
        self.0[id].expect("it is a host value")
    }

    fn all(&self, ids: &[NodeId]) -> Vec<ExprId> {
        ids.iter().map(|&id| self.get(id)).collect()
    }
}

fn copy_host_values(program: &Program, graph: &mut Graph) -> HostValues {
    use array_ir::Op as Array;
    let mut host = HostValues(IndexVec::new());
    for id in program.graph.ids() {
        let node = &program.graph[id];
        let op = match node.op {
            Array::Literal(ref literal) => Some(Op::Literal(literal.clone())),
            Array::Unit => Some(graph[Graph::ONE].op.clone()),
            Array::Input(input) => Some(Op::Input(input)),
            Array::Extent { param, axis } => Some(Op::Extent { param, axis }),
            Array::Map(operation, ref operands) => {
                program.graph.on_host(id).then(|| Op::Map(operation, host.all(operands)))
            }
            Array::State(_) | Array::Position | Array::Blank | Array::View { .. } | Array::Update { .. } => None,
            Array::Counter { .. } | Array::Reduce { .. } | Array::Collective(_) => None,
        };
        host.0.push(op.map(|op| graph.pure(op, node.ty)));
    }
    host
}

/// The variables for scalar storages, and those for the halves of double buffers.
fn declare_variables(
    program: &Program,
    graph: &mut Graph,
) -> (BTreeMap<StorageId, VariableId>, BTreeMap<StorageId, VariableId>) {
    let mut declare = |id: StorageId, ty: Ty| (id, graph.scalar_variable(ty));
    let variables =
        || program.storages.iter_enumerated().filter(|(_, it)| matches!(it.kind, StorageKind::Variable { .. }));
    let registers = variables().filter(|(_, it)| it.shape.is_empty()).map(|(id, it)| declare(id, it.ty)).collect();
    (
        registers,
        variables().filter(|(_, it)| it.double_buffer.is_some()).map(|(id, _)| declare(id, Ty::Usize)).collect(),
    )
}

fn interface(program: &Program, host: &HostValues) -> Interface {
    let mut interface = Interface {
        name: program.name.clone(),
        generics: program.generics.clone(),
        params: IndexVec::new(),
        outputs: Vec::new(),
        results: IndexVec::new(),
        checks: program.checks.iter().map(|check| check.map(|id| host.get(id))).collect(),
        exports: program.exports.iter().map(|&id| host.get(id)).collect(),
        suits: None,
        can_fault: program.commits().any(|(_, commit)| program.storages[commit.storage].kind == StorageKind::Status),
        sites: program.sites.iter().map(|site| site.map(|id| host.get(id))).collect(),
        prints: program.prints.clone(),
        table: program.table.map(|id| host.get(id)),
        draws: program.draws,
    };
    for storage in &program.storages {
        match storage.kind {
            StorageKind::ReadOnly(operand) | StorageKind::Writable(operand) => match program.params.get(operand) {
                Some(name) => _ = interface.params.push((name.clone(), storage.ty)),
                None => interface.outputs.push((storage.ty, host.all(&storage.shape))),
            },
            StorageKind::Result(_) => _ = interface.results.push(storage.ty),
            StorageKind::Status | StorageKind::Log(_) | StorageKind::Variable { .. } => {}
        }
    }
    interface
}

impl<'p> Lowering<'p> {
    fn node(&self, id: NodeId) -> &'p array_ir::Node {
        &self.program.graph[id]
    }

    /// The most that each of `extents` can be.
    fn capacities(&self, extents: &[NodeId]) -> Vec<ExprId> {
        extents
            .iter()
            .map(|&extent| self.host.get(self.program.graph.capacity(extent).expect("it is an extent")))
            .collect()
    }

    fn add_task(&mut self, at: &Point, guard: Option<ExprId>, work: Work) -> TaskId {
        self.turns.push((at.time, at.is_writing && matches!(work, Work::Stores(_))));
        self.out.tasks.push(Task { region: at.time.region, nest: at.nest.clone(), guard, work })
    }

    /// Adds the task that computes the scalar `id`. If it has one already, that runs early enough for both.
    fn add_scalar_task(&mut self, id: ExprId, at: &Point, guard: Option<ExprId>, work: Work) {
        let task = self.scalar_tasks.get(&id).copied().unwrap_or_else(|| self.add_task(at, guard, work));
        self.scalar_tasks.insert(id, task);
        self.turns[task].0 = self.turns[task].0.min(at.time);
    }
}
