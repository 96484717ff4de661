//! Where values live between tasks: in the caller's arrays, in scratch buffers, or in scalar variables.

use super::lower::{Lowering, Point, Task, Term, Work, enrol};
use super::{Access, Buffer, Memory, Stmt};
use crate::graph::{Graph, Id, Op};
use crate::ops::Prim;
use crate::program::Role;
use crate::types::Ty;

impl Lowering<'_> {
    pub fn buffer(&mut self, name: &str, ty: Ty, shape: &[Id], memory: Memory) -> usize {
        self.out.code.buffers.push(Buffer { name: name.into(), ty, shape: shape.to_vec(), memory });
        self.out.code.buffers.len() - 1
    }

    /// The node that names an element of a buffer.
    pub fn place(&mut self, buffer: usize, terms: &[Term], region: usize) -> Id {
        let access =
            enrol(&mut self.out.code.accesses, Access { buffer, dims: terms.iter().map(|term| term.dim).collect() });
        let guard = terms.iter().fold(Graph::TRUE, |all, term| self.calculate(Prim::And, all, term.guard));
        let guarded = guard != Graph::TRUE;
        let args = terms.iter().filter_map(|term| term.operand).chain(guarded.then_some(guard)).collect();
        self.out.code.add(Op::Load { access, guarded }, args, self.out.code.buffers[buffer].ty, region)
    }

    fn load(&mut self, buffer: usize, terms: &[Term], region: usize) -> Id {
        let load = self.place(buffer, terms, region);
        if self.out.code.indices(load).depth() == 0 {
            self.uniform_task(load, Task { region, nest: Vec::new(), work: Work::Read(load) });
        }
        load
    }

    /// Reads `id` from scratch memory, where a task of its own region puts it.
    pub fn stored(&mut self, id: Id, at: &Point) -> Id {
        let node = self.node(id);
        let buffer = self.scratch.get(&id).copied().unwrap_or_else(|| {
            let buffer = self.buffer("scratch", node.ty, &node.shape, Memory::Scratch { doubled: false });
            let own = self.everywhere(id, &node.shape, node.region);
            let (value, place) = (self.memoised(id, &own), self.place(buffer, &own.terms, node.region));
            self.out.tasks.push(Task {
                region: node.region,
                nest: own.nest,
                work: Work::Store { place, value, turn: None },
            });
            *self.scratch.entry(id).or_insert(buffer)
        });
        self.load(buffer, &at.terms, at.region)
    }

    pub fn state(&mut self, id: Id, storage: usize, at: &Point) -> Id {
        if self.is_register(storage) {
            return self.read(storage, self.node(id).region, self.node(id).ty);
        }
        if self.current(storage, at.region) != Some(id) {
            // The buffer has been overwritten since, so a copy is made while it is still there.
            return self.stored(id, at);
        }
        let side = self.doubled.contains_key(&storage).then(|| self.side(storage, id));
        let (buffer, terms) =
            (self.home(storage), side.into_iter().chain(at.terms.iter().copied()).collect::<Vec<_>>());
        self.load(buffer, &terms, at.region)
    }

    pub fn is_register(&self, storage: usize) -> bool {
        let storage = &self.program.storages[storage];
        storage.shape.is_empty() && matches!(storage.role, Role::Variable { .. })
    }

    /// What a scalar variable holds as `region` begins.
    fn read(&mut self, variable: usize, region: usize, ty: Ty) -> Id {
        let id = self.out.code.add(Op::State(variable), Vec::new(), ty, region);
        if !self.out.openings[region].iter().any(|stmt| matches!(stmt, Stmt::Read { id: known, .. } if *known == id)) {
            self.out.openings[region].push(Stmt::Read { id, variable });
        }
        id
    }

    /// The variable that says which side of a doubled storage is the current one.
    pub fn side_variable(&self, storage: usize) -> usize {
        self.program.storages.len() + storage
    }

    /// The side that `state` is on.
    pub fn side(&mut self, storage: usize, state: Id) -> Term {
        Term::computed(self.read(self.side_variable(storage), self.node(state).region, Ty::Usize))
    }

    /// The storage whose buffer `storage` uses: a `&mut` parameter is updated in place where it can be.
    fn owner(&self, storage: usize) -> usize {
        match self.program.storages[storage].role {
            Role::Variable { param: Some(param) }
                if !self.is_register(storage) && !self.doubled.contains_key(&storage) =>
            {
                param
            }
            _ => storage,
        }
    }

    /// The `State` that the buffer of `storage` holds in `region`.
    pub fn current(&self, storage: usize, region: usize) -> Option<Id> {
        let mut states = self.program.regions[region].states.iter().rev();
        states.find(|&(&other, _)| self.owner(other) == self.owner(storage)).map(|(_, &state)| state)
    }

    pub fn home(&mut self, storage: usize) -> usize {
        let owner = self.owner(storage);
        self.homes.get(&owner).copied().unwrap_or_else(|| {
            let (storage, doubled) = (&self.program.storages[owner], self.doubled.contains_key(&owner));
            let (name, memory) = match storage.role {
                Role::Operand(index) => {
                    (self.program.params.get(index).map_or("a result", |name| name), Memory::Operand(index))
                }
                Role::Result(index) => ("a host result", Memory::Result(index)),
                _ => (if doubled { "alternating scratch" } else { "scratch" }, Memory::Scratch { doubled }),
            };
            let sides = doubled.then(|| self.out.code.graph.integer(2, Ty::Usize));
            let shape: Vec<_> = sides.into_iter().chain(storage.shape.iter().copied()).collect();
            let buffer = self.buffer(name, storage.ty, &shape, memory);
            *self.homes.entry(owner).or_insert(buffer)
        })
    }
}
