//! Where values live between tasks: in the caller's arrays, in scratch buffers, or in variables.

use super::Lowering;
use super::elements::Element;
use super::point::{Coordinate, Point};
use super::repeats::Storing;
use super::timeline::{Clash, Home, Time};
use crate::array_ir::{NodeId, Op as Array, RegionId, StorageId, StorageKind};
use crate::dag::find_or_push;
use crate::loop_ir::{
    Affine, Buffer, BufferId, Expr, ExprId, Graph, Load, Memory, Op, Stmt, Store, Subscript, Term, VariableId, Work,
};
use crate::ops::{Elementwise, LOAD, Prim};
use crate::types::Ty;

impl Lowering<'_> {
    pub(super) fn new_buffer(&mut self, name: &str, ty: Ty, shape: Vec<ExprId>, memory: Memory) -> BufferId {
        self.out.graph.buffers.push(Buffer::new(name, ty, shape, memory, self.out.graph.buffers.next_idx()))
    }

    /// The load that names an element of what `home` holds, in `region`, where `condition` holds.
    pub(super) fn place(
        &mut self,
        home: Home,
        coordinates: &[Coordinate],
        region: RegionId,
        condition: Option<ExprId>,
    ) -> ExprId {
        let half = home.half.map(|half| Coordinate::at(half, &self.out.graph));
        let mut coordinates: Vec<_> = half.into_iter().chain(coordinates.iter().cloned()).collect();
        if let Some(start) = self.out.graph.buffers[home.buffer].offsets {
            coordinates[0] = self.offset_in_list(home.buffer, start, &coordinates[0]);
        }
        let indices = coordinates.iter().map(|it| it.affine.clone()).collect();
        let subscript = find_or_push(&mut self.out.graph.subscripts, Subscript { buffer: home.buffer, indices });
        let shape = &self.out.graph.buffers[home.buffer].shape;
        let doubtful = coordinates.iter().zip(shape).filter(|&(it, &extent)| !self.is_always_within(it, extent));
        let in_range = self.guard(&Vec::from_iter(doubtful.map(|(it, _)| it.clone())));
        let guard = self.out.graph.calculate(Prim::And, in_range, condition.unwrap_or(Graph::TRUE));
        let op = Op::Load(Load {
            subscript,
            computed: coordinates.iter().filter_map(|it| it.computed).collect(),
            guard: Some(guard).filter(|&guard| guard != Graph::TRUE),
            version: if home.since.region == region { home.since.writes } else { 0 },
        });
        self.out.graph.add(Expr { op, ty: self.out.graph.buffers[home.buffer].ty, region })
    }

    /// Whether a coordinate needs no guard, as it is the index of a sweep over just this `extent`.
    fn is_always_within(&self, coordinate: &Coordinate, extent: ExprId) -> bool {
        let [Term { index, .. }] = coordinate.affine.terms[..] else { return false };
        coordinate.affine == Affine::along(index) && self.out.graph.spaces[index.space][index.axis] == extent
    }

    /// Where an array of a list lies, as an index along the first axis of its buffer.
    fn offset_in_list(&mut self, buffer: BufferId, start: ExprId, position: &Coordinate) -> Coordinate {
        let (index, table) = (self.index(position), self.out.interface.table.expect("a list is in the table"));
        let graph = &mut self.out.graph;
        let index = graph.calculate(Prim::Min, index, graph.buffers[buffer].shape[0]);
        let operands = vec![table, graph.calculate(Prim::Add, index, start)];
        let offset = graph.pure(Op::Map(Elementwise::Apply(Prim::Entry), operands), Ty::Usize);
        Coordinate { guard: position.guard, ..Coordinate::at(offset, graph) }
    }

    /// An element that no sweep moves is read once, by a task of its own.
    fn read_if_single(&mut self, load: ExprId, at: &Point) {
        if self.out.graph.depth(load) == 0 {
            self.add_scalar_task(load, &Point::scalar(at.time), None, Work::Read(load));
        }
    }

    /// The row-major position of an element in an array of `shape`. It touches no memory, so it needs no guard.
    pub(super) fn load_position(&mut self, shape: &[ExprId], coordinates: &[Coordinate]) -> ExprId {
        let known = self.out.graph.buffers.position(|it| it.memory == Memory::Positions && it.shape == shape);
        let buffer =
            known.unwrap_or_else(|| self.new_buffer("positions", Ty::Usize, shape.to_vec(), Memory::Positions));
        let unguarded: Vec<_> = coordinates.iter().map(|it| Coordinate { guard: Graph::TRUE, ..it.clone() }).collect();
        self.place(Home::lasting(buffer), &unguarded, RegionId::ENTRY, None)
    }

    /// Reads `id` from scratch memory, where a task puts it as early as it can.
    pub(super) fn stored(&mut self, id: NodeId, at: &Point, storing: Storing) -> ExprId {
        let node = self.node(id);
        // If it is not needed, the memory holds nothing that may be read.
        let condition = self.condition(id);
        let buffer = self.scratch_of(id, at.time).unwrap_or_else(|| {
            let buffer =
                self.new_buffer(&self.program.noun(id), node.ty, self.capacities(&node.shape), Memory::Scratch);
            if let Storing::Oversize(oversize) = storing {
                self.out.graph.buffers[buffer].oversize = Some(oversize);
            }
            let home = self.lasting_homes(id, at.time).into_iter().next();
            let time = home.map_or_else(|| self.time(id), |home| home.since);
            let (points, mut stores) = (self.everywhere(id, &node.shape, time), Vec::new());
            for all in &points {
                let value = self.load_from_home(id, all).unwrap_or_else(|| self.inlined(id, all)).id;
                stores.push(Store {
                    place: self.place(Home::lasting(buffer), &all.coordinates, time.region, condition),
                    value,
                });
            }
            let guard = self.guard_of_task(id, time.region);
            self.out.graph.buffers[buffer].outlasts_turns = self.program.invariant.contains_key(&id);
            self.add_task(&points[0], guard, Work::Stores(stores));
            self.scratch.entry(id).or_default().push(Home { buffer, half: None, since: time });
            buffer
        });
        let load = self.place(Home::lasting(buffer), &at.coordinates, at.time.region, condition);
        self.read_if_single(load, at);
        load
    }

    /// The scratch buffer that `id` has been stored in by `time`, if any.
    pub(super) fn scratch_of(&self, id: NodeId, time: Time) -> Option<BufferId> {
        self.scratch.get(&id)?.iter().find(|home| self.is_past(home.since, time)).map(|home| home.buffer)
    }

    /// The homes that `id` is read from. One that is cheap to compute is not read back from where it was committed.
    fn lasting_homes(&mut self, id: NodeId, time: Time) -> Vec<Home> {
        let is_loaded =
            matches!(self.node(id).op, Array::State(_) | Array::Update { .. }) || self.costs.is_in_memory(id);
        let is_worth_it = !matches!(self.node(id).op, Array::View { .. }) && self.costs.arithmetic(id) > LOAD;
        let mut homes =
            if is_loaded || is_worth_it || !self.costs.is_cheap(id) { self.homes(id, time) } else { Vec::new() };
        // The caller's array has rounded what the body keeps as `f32`.
        if self.node(id).ty.may_round() && !homes.is_empty() && !self.program.is_rounded(&self.program.graph, id) {
            homes.retain(|home| self.out.graph.buffers[home.buffer].memory.is_unrounded());
        }
        homes
    }

    /// Reads `id` from a storage that it has been in, if there is one: from the first in which it still is.
    pub(super) fn load_from_home(&mut self, id: NodeId, at: &Point) -> Option<Element> {
        let mut clashing = None;
        for home in self.lasting_homes(id, at.time) {
            let load = self.place(home, &at.coordinates, at.time.region, None);
            let Some(until) = self.right_until(load, home, at.time, at.is_writing) else {
                self.read_if_single(load, at);
                return Some(load.into());
            };
            clashing.get_or_insert(Element {
                id: load,
                clash: Some(Clash { until, rank: self.program.graph.real_rank(id) }),
            });
        }
        clashing
    }

    /// What a variable holds as `region` begins.
    pub(super) fn read(&mut self, variable: VariableId, region: RegionId) -> ExprId {
        let graph = &mut self.out.graph;
        let id = graph.add(Expr { op: Op::Variable(variable), ty: graph.variables[variable].ty, region });
        let opening = &mut self.out.regions[region].opening;
        if !opening.iter().any(|stmt| matches!(stmt, Stmt::Read { id: known, .. } if *known == id)) {
            opening.push(Stmt::Read { id, variable });
        }
        id
    }

    /// If `storage` is a double buffer, the half that its state in `region` is in, or 0 if it has no state yet.
    pub(super) fn state_half(&mut self, storage: StorageId, region: RegionId) -> Option<ExprId> {
        let (&variable, state) = (self.halves.get(&storage)?, self.program.regions[region].states.get(&storage));
        Some(state.map_or(Graph::ZERO, |&state| self.read(variable, self.node(state).region)))
    }

    pub(super) fn buffer_of(&mut self, storage: StorageId) -> BufferId {
        let (program, owner) = (self.program, self.program.owner(storage));
        if let Some(&buffer) = self.buffers.get(&owner) {
            return buffer;
        }
        let storage = &program.storages[owner];
        let mut shape = self.capacities(&storage.shape);
        let variable = program.noun_of_variable(owner);
        let (name, memory) = match storage.kind {
            StorageKind::ReadOnly(operand) | StorageKind::Writable(operand) => {
                let is_writable = storage.kind == StorageKind::Writable(operand);
                (program.params.get(operand).map_or("a result", |name| name), Memory::Operand { operand, is_writable })
            }
            StorageKind::Result(result) => ("a host result", Memory::Result(result)),
            StorageKind::Variable { .. } if storage.double_buffer.is_some() => {
                shape.insert(0, self.out.graph.integer(2, Ty::Usize));
                (&variable[..], Memory::DoubleBuffer)
            }
            StorageKind::Variable { .. } => (&variable[..], Memory::Scratch),
            StorageKind::Status | StorageKind::Log(_) => unreachable!("it is reported, not stored"),
        };
        let buffer = self.new_buffer(name, storage.ty, shape, memory);
        if let Memory::Operand { operand, .. } = memory {
            self.out.graph.buffers[buffer].offsets = program.lists.get(&operand).map(|&start| self.host.get(start));
        }
        *self.buffers.entry(owner).or_insert(buffer)
    }
}
