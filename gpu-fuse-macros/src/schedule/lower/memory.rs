//! Where values live between tasks: in the caller's arrays, in scratch buffers, or in variables.

use super::Lowering;
use super::point::{Coordinate, Point};
use crate::array_ir::{NodeId, RegionId, StorageId, StorageKind};
use crate::dag::find_or_push;
use crate::loop_ir::{
    Buffer, BufferId, Expr, ExprId, Graph, Load, Memory, Op, Stmt, Subscript, Task, VariableId, Work,
};
use crate::types::Ty;

impl Lowering<'_> {
    fn new_buffer(&mut self, name: &str, ty: Ty, shape: Vec<ExprId>, memory: Memory) -> BufferId {
        self.out.graph.buffers.push(Buffer { name: name.into(), ty, shape, memory })
    }

    /// The load that names an element of a buffer.
    pub(super) fn place(&mut self, buffer: BufferId, coordinates: &[Coordinate], region: RegionId) -> ExprId {
        let indices = coordinates.iter().map(|it| it.affine).collect();
        let subscript = find_or_push(&mut self.out.graph.subscripts, Subscript { buffer, indices });
        let guard = Some(self.guard(coordinates)).filter(|&guard| guard != Graph::TRUE);
        let op =
            Op::Load(Load { subscript, computed: coordinates.iter().filter_map(|it| it.computed).collect(), guard });
        self.out.graph.add(Expr { op, ty: self.out.graph.buffers[buffer].ty, region })
    }

    /// Reads an element. One that no sweep moves is read once, by a task of its own.
    fn load(&mut self, buffer: BufferId, coordinates: &[Coordinate], region: RegionId) -> ExprId {
        let load = self.place(buffer, coordinates, region);
        if self.out.graph.depth(load) == 0 {
            self.add_scalar_task(load, Task { region, nest: Vec::new(), work: Work::Read(load) });
        }
        load
    }

    /// The row-major position of an element in an array of `shape`. It touches no memory, so it needs no guard.
    pub(super) fn load_position(&mut self, shape: &[ExprId], coordinates: &[Coordinate]) -> ExprId {
        let known = self.out.graph.buffers.position(|it| it.memory == Memory::Positions && it.shape == shape);
        let buffer =
            known.unwrap_or_else(|| self.new_buffer("positions", Ty::Usize, shape.to_vec(), Memory::Positions));
        let unguarded: Vec<_> = coordinates.iter().map(|&it| Coordinate { guard: Graph::TRUE, ..it }).collect();
        self.place(buffer, &unguarded, RegionId::ENTRY)
    }

    /// Reads `id` from scratch memory, where a task of its own region puts it.
    pub(super) fn stored(&mut self, id: NodeId, at: &Point) -> ExprId {
        let node = self.node(id);
        let buffer = self.scratch.get(&id).copied().unwrap_or_else(|| {
            let buffer = self.new_buffer("scratch", node.ty, self.host.all(&node.shape), Memory::Scratch);
            let all = self.everywhere(id, &node.shape, node.region);
            let (value, place) = (self.inlined(id, &all), self.place(buffer, &all.coordinates, node.region));
            self.out.tasks.push(Task { region: node.region, nest: all.nest, work: Work::Fill { place, value } });
            *self.scratch.entry(id).or_insert(buffer)
        });
        self.load(buffer, &at.coordinates, at.region)
    }

    /// An element of the `State` node `id`.
    pub(super) fn state(&mut self, id: NodeId, storage: StorageId, at: &Point) -> ExprId {
        if let Some(&variable) = self.registers.get(&storage) {
            return self.read(variable, self.node(id).region);
        }
        if self.current_state(storage, at.region) != Some(id) {
            // The buffer has been overwritten since, so a copy is made while the value is still there.
            return self.stored(id, at);
        }
        let half = self.halves.contains_key(&storage).then(|| self.half(storage, id));
        let coordinates: Vec<_> = half.into_iter().chain(at.coordinates.iter().copied()).collect();
        let buffer = self.buffer_of(storage);
        self.load(buffer, &coordinates, at.region)
    }

    /// What a variable holds as `region` begins.
    fn read(&mut self, variable: VariableId, region: RegionId) -> ExprId {
        let graph = &mut self.out.graph;
        let id = graph.add(Expr { op: Op::Variable(variable), ty: graph.variables[variable].ty, region });
        let opening = &mut self.out.regions[region].opening;
        if !opening.iter().any(|stmt| matches!(stmt, Stmt::Read { id: known, .. } if *known == id)) {
            opening.push(Stmt::Read { id, variable });
        }
        id
    }

    /// The half of a double buffer that `state` is in.
    pub(super) fn half(&mut self, storage: StorageId, state: NodeId) -> Coordinate {
        Coordinate::computed(self.read(self.halves[&storage], self.node(state).region))
    }

    /// The storage whose buffer `storage` uses. A `&mut` parameter that a loop assigns is updated in the caller's
    /// array, unless it is in a register or needs two halves.
    fn owner(&self, storage: StorageId) -> StorageId {
        let StorageKind::Variable { param: Some(param) } = self.program.storages[storage].kind else { return storage };
        if self.registers.contains_key(&storage) || self.halves.contains_key(&storage) { storage } else { param }
    }

    /// The `State` that the buffer of `storage` holds in `region`. Of storages that share a buffer, the one that was
    /// made last has written it last.
    pub(super) fn current_state(&self, storage: StorageId, region: RegionId) -> Option<NodeId> {
        let mut states = self.program.regions[region].states.iter().rev();
        states.find(|&(&other, _)| self.owner(other) == self.owner(storage)).map(|(_, &state)| state)
    }

    pub(super) fn buffer_of(&mut self, storage: StorageId) -> BufferId {
        let (program, owner) = (self.program, self.owner(storage));
        if let Some(&buffer) = self.buffers.get(&owner) {
            return buffer;
        }
        let storage = &program.storages[owner];
        let mut shape = self.host.all(&storage.shape);
        let (name, memory) = match storage.kind {
            StorageKind::ReadOnly(operand) | StorageKind::Writable(operand) => {
                let is_writable = storage.kind == StorageKind::Writable(operand);
                (program.params.get(operand).map_or("a result", |name| name), Memory::Operand { operand, is_writable })
            }
            StorageKind::Result(result) => ("a host result", Memory::Result(result)),
            StorageKind::Variable { .. } if storage.double_buffer.is_some() => {
                shape.insert(0, self.out.graph.integer(2, Ty::Usize));
                ("alternating scratch", Memory::DoubleBuffer)
            }
            StorageKind::Variable { .. } => ("scratch", Memory::Scratch),
            StorageKind::Status => unreachable!("the status is reported, not stored"),
        };
        let buffer = self.new_buffer(name, storage.ty, shape, memory);
        *self.buffers.entry(owner).or_insert(buffer)
    }
}
