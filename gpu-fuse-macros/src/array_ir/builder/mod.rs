//! Makes programs, with no syntax.
//!
//! The builder broadcasts operands, adds the checks that the host must make, and keeps track of faults. It does not
//! check types or ranks: a caller that takes them from users does so first, and the verifier catches the rest.
//!
//! ```text
//! let mut ir = Builder::new("mean_square", false);
//! let x = ir.param("x", Ty::F32, 1, false).1;
//! let total = ir.matmul(x, x, "dot");
//! ir.return_number(total);
//! let program = ir.finish();
//! ```

mod arithmetic;
mod collectives;
mod control;
mod extents;
mod faults;
mod gradients;
mod indexing;
mod lists;
mod log;
mod random;
mod reductions;
mod shapes;
mod sites;
mod views;

pub use control::{OpenLoop, Progression};
pub use indexing::{Bound, Selection, Selector};
pub use lists::Column;

use super::inference::Inference;
use super::{Commit, ExportId, Graph, InputId, Node, NodeId, Op, OperandId, Program, Region, RegionId, ResultId};
use super::{Site, Step, Storage, StorageId, StorageKind};
use crate::ops::Literal;
use crate::types::Ty;
use index_vec::index_vec;

pub struct Builder {
    /// All but its `generics` and `body`, which are in `types` and `cursor` until the end.
    program: Program,
    pub types: Inference,
    /// The file and the line of the expression that is being built, for the messages of its faults.
    pub place: String,
    cursor: control::Cursor,
    faults: faults::Faults,
    /// Each place that can fault, in the order of the source, with the literal that is to be its code.
    sites: Vec<(Site<NodeId>, NodeId)>,
    draws: usize,
    /// The ids that the next returned array and the next returned number get.
    next_operand: OperandId,
    next_result: ResultId,
}

impl Builder {
    /// If `carries_faults`, every loop and branch passes the status of faults on, and loops end after one. That has a
    /// cost, so build without it first, and start again with it if [`Builder::must_carry_faults`].
    pub fn new(name: &str, carries_faults: bool) -> Builder {
        let mut graph = Graph::new();
        let faults = faults::Faults::new(&mut graph, carries_faults);
        let program = Program {
            name: name.into(),
            graph,
            generics: Default::default(),
            params: Default::default(),
            storages: Default::default(),
            regions: index_vec![Region::default()],
            body: Vec::new(),
            checks: Vec::new(),
            exports: Default::default(),
            equal: Vec::new(),
            stored: Default::default(),
            invariant: Default::default(),
            swept_by_rows: Default::default(),
            names: Default::default(),
            status: None,
            sites: Vec::new(),
            prints: Default::default(),
            table: None,
            lists: Default::default(),
            draws: false,
        };
        let cursor = control::Cursor::at_entry();
        let (types, place, sites, draws) = Default::default();
        Builder { program, types, place, cursor, faults, sites, draws, next_operand: 0.into(), next_result: 0.into() }
    }

    /// Begins a program that has the interface and the storages of `old`, and none of its values. Those still name the
    /// old graph's nodes, until the caller renews them.
    pub fn in_place_of(old: &Program) -> Builder {
        let mut builder = Builder::new(&old.name, false);
        let Program { graph, regions, names, status, .. } = builder.program;
        builder.types.generics.clone_from(&old.generics);
        Builder { program: Program { graph, regions, names, status, ..old.clone() }, ..builder }
    }

    pub fn program_mut(&mut self) -> &mut Program {
        &mut self.program
    }

    /// Gives every value its final type, and ends the program.
    pub fn finish(mut self) -> Program {
        self.report_faults();
        self.number_sites();
        let Builder { mut program, mut types, cursor, .. } = self;
        for id in program.graph.ids() {
            program.graph.set_type(id, types.settle(program.graph[id].ty));
        }
        for storage in &mut program.storages {
            storage.ty = types.settle(storage.ty);
        }
        Program { generics: types.generics, body: cursor.steps, ..program }
    }

    pub fn graph(&self) -> &Graph {
        &self.program.graph
    }

    pub fn shape(&self, id: NodeId) -> Vec<NodeId> {
        self.program.graph[id].shape.clone()
    }

    pub fn rank(&self, id: NodeId) -> usize {
        self.program.graph.rank(id)
    }

    pub fn on_host(&self, id: NodeId) -> bool {
        self.program.graph.on_host(id)
    }

    /// The node's type, as far as it is inferred.
    pub fn ty(&self, id: NodeId) -> Ty {
        self.types.find(self.program.graph[id].ty)
    }

    /// Adds a node as it is, with no checks.
    pub fn node(&mut self, op: Op, ty: Ty, shape: Vec<NodeId>) -> NodeId {
        self.program.graph.push(Node { op, ty, shape, region: self.cursor.region })
    }

    pub fn literal(&mut self, literal: Literal, ty: Ty) -> NodeId {
        self.node(Op::Literal(literal), ty, Vec::new())
    }

    /// An integer literal of a type that is known.
    pub fn integer(&mut self, value: i128, ty: Ty) -> NodeId {
        self.program.graph.integer(value, ty)
    }

    /// Zero, in the type of `like`.
    pub fn zero_like(&mut self, like: NodeId) -> NodeId {
        self.literal(Literal::Int(0), self.ty(like))
    }

    /// The next array parameter: its storage, and its value on entry. Parameters come before all else.
    pub fn param(&mut self, name: &str, ty: Ty, rank: usize, is_mutable: bool) -> (StorageId, NodeId) {
        self.param_after(&[], name, ty, rank, is_mutable)
    }

    /// The same, where the extents `known` come before `rank` further axes.
    fn param_after(
        &mut self,
        known: &[NodeId],
        name: &str,
        ty: Ty,
        rank: usize,
        is_mutable: bool,
    ) -> (StorageId, NodeId) {
        let param = self.program.params.push(name.into());
        self.next_operand = self.program.params.next_idx();
        let extent = |axis| self.program.graph.host_value(Op::Extent { param, axis: known.len() + axis }, Ty::Usize);
        let shape = known.iter().copied().chain((0..rank).map(extent)).collect();
        let kind = if is_mutable { StorageKind::Writable(param) } else { StorageKind::ReadOnly(param) };
        let storage = self.storage(ty, shape, kind);
        (storage, self.state(storage))
    }

    /// A number that ordinary Rust provides.
    pub fn input(&mut self, input: InputId, ty: Ty) -> NodeId {
        self.types.meet_rust(ty);
        self.node(Op::Input(input), ty, Vec::new())
    }

    /// Lets ordinary Rust read a host value.
    pub fn export(&mut self, value: NodeId) -> ExportId {
        self.types.meet_rust(self.ty(value));
        self.program.exports.push(value)
    }

    pub fn return_array(&mut self, value: NodeId) {
        let storage = self.storage(self.ty(value), self.shape(value), StorageKind::Writable(self.next_operand));
        self.next_operand += 1;
        self.store_at_end(storage, value);
    }

    /// Returns a scalar to the host. A complex one is two results.
    pub fn return_number(&mut self, value: NodeId) {
        if self.ty(value).is_complex() {
            return self.parts(value).into_iter().for_each(|part| self.return_number(part));
        }
        let storage = self.storage(self.ty(value), Vec::new(), StorageKind::Result(self.next_result));
        self.next_result += 1;
        self.store_at_end(storage, value);
    }

    /// Leaves `value` in a storage that the caller sees. The current region must be the function's last.
    pub fn store_at_end(&mut self, storage: StorageId, value: NodeId) {
        self.program.regions[self.cursor.region].commits.push(Commit { storage, value, join: None });
    }

    fn storage(&mut self, ty: Ty, shape: Vec<NodeId>, kind: StorageKind) -> StorageId {
        self.program.storages.push(Storage { ty, shape, kind, double_buffer: None })
    }

    /// What `storage` holds from the start of the current region on.
    pub fn state(&mut self, storage: StorageId) -> NodeId {
        let Storage { ty, ref shape, .. } = self.program.storages[storage];
        let state = self.node(Op::State(storage), ty, shape.clone());
        self.program.regions[self.cursor.region].states.insert(storage, state);
        state
    }

    /// Goes on in `region`.
    fn enter(&mut self, region: RegionId) {
        (self.cursor.region, self.cursor.is_reachable) = (region, true);
        self.cursor.steps.push(Step::Region(region));
    }
}
