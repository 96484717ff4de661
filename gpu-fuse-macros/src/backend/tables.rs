//! Prints the static description of a plan, from which the runtime fills in a launch. The runtime's `call/plan.rs` has
//! the types.

use super::computed;
use super::cuda::entry;
use crate::array_ir::{Print, Site};
use crate::dag::{find_or_push, ids};
use crate::loop_ir::{AccessId, Buffer, BufferId, DomainId, ExprId, Layout, Memory, Plan, describe, walk};
use crate::ops::Reducer;
use crate::text::list;
use crate::types::{Kind, Ty};
use index_vec::IndexVec;

ids! {
    /// A host value that the tables refer to.
    ValueId "value{}";
}

pub struct Tables {
    /// The Rust item `static __FUNCTION`.
    pub text: String,
    /// The host values that a call passes to the runtime: the kernel's scalars, and then those that the text refers to
    /// by position. It refers to no scalar, so those can change without the launch being worked out again.
    pub values: Vec<ExprId>,
}

/// `source` is the CUDA kernel.
pub fn tables(plan: &Plan, layout: &Layout, source: &str) -> Tables {
    let Plan { graph, interface, .. } = plan;
    let mut printer = Printer { plan, layout, scratch: plan.scratch_buffers(), values: IndexVec::new() };
    let domains = list(plan.domains.indices().map(|domain| printer.domain(domain)));
    let accesses = list(plan.accesses.indices().map(|access| printer.access(access)));
    let scratch = list(plan.scratch_buffers().into_iter().map(|id| {
        let buffer = &graph.buffers[id];
        let (size, shape) = (size_in(buffer), printer.values(&buffer.shape));
        let slot = printer.scratch.iter().position(|&other| graph.buffers[other].slot == buffer.slot);
        let oversize = buffer.oversize.filter(|it| !it.is_needed).map_or("None".into(), |oversize| {
            format!("Some(Oversize {{ repeats: {:?} }})", oversize.repeats.map(|repeats| printer.value(repeats)))
        });
        let copy = if let Memory::Copy { operand, turns } = buffer.memory {
            format!("Some(CopyOf {{ operand: {operand}, turns: {} }})", printer.value(turns))
        } else {
            "None".into()
        };
        let order = if buffer.memory == Memory::Workspace {
            workspace(plan, id)
        } else if buffer.memory == Memory::DoubleBuffer {
            "Doubled".into()
        } else {
            if buffer.is_by_columns { "ByColumns" } else { "ByRows" }.into()
        };
        format!(
            "ScratchArray {{ size: {size}, shape: {shape}, order: Order::{order}, slot: {}, oversize: {oversize}, \
             copy: {copy}, has_row_loops: {} }}",
            slot.expect("it shares its own"),
            buffer.has_row_loops
        )
    }));
    let sites = list(plan.live_sites().into_iter().map(|(number, Site { problem, message, place, extent, .. })| {
        let extent = extent.map(|extent| printer.value(extent));
        format!(
            "Site {{ number: {number}, problem: Problem::{problem:?}, message: {message:?}, \
             place: {place:?}, extent: {extent:?} }}"
        )
    }));
    let prints = list(interface.prints.iter().map(|Print { label, rank, is_complex }| {
        format!("Print {{ label: {label:?}, rank: {rank}, is_complex: {is_complex} }}")
    }));
    let counts = plan.counts();
    let text = format!(
        "pub(super) static __FUNCTION: FusedFunction = FusedFunction::new(Plan {{ name: {:?}, params: &{:?}, \
         description: {:?}, entry: {:?}, source: {source:?}, domains: &[{domains}], accesses: &[{accesses}], \
         scratch: &[{scratch}], results: &[{}], scalars: {}, combines: {}, barriers: {}, folds: {}, finishes: {}, \
         can_fault: {}, sites: &[{sites}], prints: &[{prints}], draws: {}, table: {:?}, is_long: {} }});",
        interface.name,
        interface.params.iter().map(|(name, _)| name).collect::<Vec<_>>(),
        describe(plan),
        entry(plan),
        list(interface.results.iter().map(|&ty| stored_size(ty))),
        layout.scalars.len(),
        counts.combines,
        counts.barriers,
        counts.most_folds,
        plan.finishing_combine().is_some(),
        interface.can_fault,
        interface.draws,
        layout.table,
        plan.is_long(),
    );
    Tables { text, values: [&layout.scalars[..], &printer.values.raw].concat() }
}

/// The order of a collective's workspace, which has all that its size follows from.
fn workspace(plan: &Plan, buffer: BufferId) -> String {
    let graph = &plan.graph;
    let is_lent = |&id: &ExprId| {
        graph[id].op.as_collective().is_some_and(|it| it.lent.first().is_some_and(|&it| graph.buffer_id(it) == buffer))
    };
    let sweeps = walk(&plan.body).filter_map(|(stmt, _)| stmt.as_sweep());
    let mut owners = sweeps
        .filter_map(|sweep| Some((sweep.domain, graph.collective(sweep.folds.first().copied().filter(is_lent)?))));
    let (values, collective) = owners.next().expect("it is lent to one");
    let ty = graph[collective.value].ty;
    let adds_floats = collective.reducer == Some(Reducer::Sum) && ty.kind(&plan.interface.generics) != Kind::INTEGER;
    format!("Workspace(Workspace {{ values: {values}, size: {}, adds_floats: {adds_floats} }})", computed_size(ty))
}

fn size_in(buffer: &Buffer) -> String {
    if buffer.memory.is_unrounded() { computed_size(buffer.ty) } else { stored_size(buffer.ty) }
}

fn stored_size(ty: Ty) -> String {
    if let Ty::Generic(generic) = ty { format!("Size::Of({generic})") } else { format!("Size::of::<{ty}>()") }
}

fn computed_size(ty: Ty) -> String {
    match (ty.real(), ty.is_complex()) {
        (Ty::Generic(generic), true) => format!("Size::Pair({generic})"),
        (Ty::Generic(generic), false) => format!("Size::Computed({generic})"),
        _ => format!("Size::of::<{}>()", computed(ty)),
    }
}

struct Printer<'a> {
    plan: &'a Plan,
    layout: &'a Layout,
    scratch: Vec<BufferId>,
    values: IndexVec<ValueId, ExprId>,
}

impl Printer<'_> {
    fn value(&mut self, id: ExprId) -> usize {
        self.layout.scalars.len() + find_or_push(&mut self.values, id).index()
    }

    fn values(&mut self, ids: &[ExprId]) -> String {
        format!("&[{}]", list(ids.iter().map(|&id| self.value(id))))
    }

    fn domain(&mut self, id: DomainId) -> String {
        let (plan, domain) = (self.plan, &self.plan.domains[id]);
        let depth = plan.path(domain.parent).len();
        let within = plan.accesses.iter_enumerated().filter(|(_, access)| plan.path(access.domain).contains(&id));
        let uses = list(within.map(|(id, access)| {
            format!("Use {{ access: {id}, strides: {} }}", self.layout.accesses[id].stride(access.sweep_slot(depth)))
        }));
        let extents = &plan.graph.spaces[domain.space];
        let moving = extents.iter().fold(0, |bits, &extent| bits << 1 | u8::from(!plan.graph.on_host(extent)));
        let kind = domain
            .kind
            .as_collective()
            .map_or(format!("{:?}", domain.kind), |it| format!("Results(Collective::{it:?})"));
        format!(
            "Domain {{ kind: DomainKind::{kind}, parent: {:?}, extents: {}, moving: {moving}, words: {:?}, \
             uses: &[{uses}], cost: {}, plain_cost: {}, has_loop: {}, reused: &[{}], is_replicable: {} }}",
            domain.parent.map(DomainId::index),
            self.values(&Vec::from_iter(extents.iter().map(|&extent| plan.graph.capacity(extent)))),
            self.layout.domains[id],
            plan.cost(id),
            plan.plain_cost(id),
            plan.has_loop(id),
            list(plan.kept_per_element(id).into_iter().map(|id| computed_size(plan.graph[id].ty))),
            domain.is_replicable,
        )
    }

    fn access(&mut self, id: AccessId) -> String {
        let (graph, access, words) = (&self.plan.graph, &self.plan.accesses[id], self.layout.accesses[id]);
        let (subscript, buffer) = (&graph.subscripts[access.subscript], graph.buffer_of(access.subscript));
        let (memory, size) = match buffer.memory {
            Memory::Operand { operand, .. } => (format!("Operand({operand})"), stored_size(buffer.ty)),
            Memory::Result(result) => (format!("Result({result})"), stored_size(buffer.ty)),
            Memory::Scratch | Memory::DoubleBuffer | Memory::Copy { .. } | Memory::Workspace => {
                let position = self.scratch.iter().position(|&scratch| scratch == subscript.buffer);
                (format!("Scratch({})", position.expect("it has an access")), size_in(buffer))
            }
            Memory::Positions => (format!("Positions({})", self.values(&buffer.shape)), stored_size(Ty::U8)),
        };
        let mut computed = access.computed_slots();
        let dims = list(subscript.indices.iter().map(|index| {
            let terms = list(
                index
                    .terms
                    .iter()
                    .map(|it| format!("({}, {})", words.stride(access.slot(it.index)), self.value(it.scale))),
            );
            let computed = index.is_computed.then(|| computed.next()).flatten().map(|slot| words.stride(slot));
            format!("Dim {{ offset: {}, terms: &[{terms}], computed: {computed:?} }}", self.value(index.offset))
        }));
        format!(
            "Access {{ memory: Memory::{memory}, size: {size}, domain: {:?}, words: {words:?}, dims: &[{dims}], \
             is_batched: {}, reads: {}, is_per_block: {}, on_chip: {} }}",
            access.domain.map(DomainId::index),
            access.is_batched && graph.is_memory(access.subscript),
            access.reads,
            buffer.is_per_block,
            access.on_chip.map_or("None".into(), |how| format!("Some(OnChip::{how:?})")),
        )
    }
}
