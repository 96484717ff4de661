//! Turns assignments to parts of arrays into writes to memory, so that each costs what it assigns.
//!
//! ```text
//! b[1..-1] = step(a);   a[1..-1] = step(b)
//! ```
//! writes the first slice to `b`'s own memory, from which the second step then loads.
//!
//! An update goes to the storage that it will be committed to, or else to the one that the old array is in, or else to
//! scratch memory. Any of these is right: lowering sees what a write destroys, and saves the part that is still needed.
//!
//! An update that gets no write is *lazy*. Each read of it chooses between the new part and the old array, and it
//! reaches memory only when it is committed. That suits a small change that is tried and may be dropped. A scatter
//! is never lazy.

use super::{Policy, Sizes};
use crate::array_ir::{NodeId, Op, Program, RegionId, Storage, StorageId, StorageKind, Write};
use index_vec::IndexVec;
use std::collections::{BTreeMap, BTreeSet};

pub fn write_in_place(program: &mut Program, policy: Policy) {
    share_returned_arrays(program);
    let updates: Vec<_> = program.live_nodes().into_iter().filter(|&id| program.graph[id].op.old().is_some()).collect();
    if updates.is_empty() {
        return;
    }
    let (sizes, users) = (Sizes::of(program), program.users());
    let [unread, uncopied, patches] = Default::default();
    let mut placer = Placer { program, users, homes: BTreeMap::new(), unread, uncopied, patches };
    updates.iter().rev().for_each(|&id| placer.classify(id));
    for id in updates {
        if placer.program.graph[id].op.is_scatter() || sizes.may_store(&placer.program.graph[id].shape) {
            placer.place(id, policy);
        }
    }
    for (value, storage) in placer.homes {
        program.regions[program.graph[value].region].writes.push(Write { storage, value, swaps: false });
    }
}

/// Lets a variable that is assigned in parts and then returned live in the array that it is returned as. One that is
/// only replaced whole does better in scratch memory, which a GPU need never store.
fn share_returned_arrays(program: &mut Program) {
    let is_returned = |storage: StorageId| matches!(program.storages[storage].kind, StorageKind::Writable(operand) if program.params.get(operand).is_none());
    let variable = |value: NodeId| {
        let Op::State(storage) = program.graph[program.history(value).last()?].op else { return None };
        // A variable of a half type is kept as `f32`.
        let is_updated = |value: NodeId| program.graph[value].op.old().is_some();
        let is_in_parts =
            is_updated(value) || program.commits().any(|(_, it)| it.storage == storage && is_updated(it.value));
        Some(storage).filter(|_| is_in_parts && !program.graph[value].ty.may_round())
    };
    let returned = program.commits().filter(|(_, commit)| is_returned(commit.storage));
    let pairs: Vec<_> = returned.filter_map(|(_, commit)| Some((variable(commit.value)?, commit.storage))).collect();
    for (variable, returned) in pairs {
        if let StorageKind::Variable { shares } = &mut program.storages[variable].kind {
            shares.get_or_insert(returned);
        }
    }
}

struct Placer<'a> {
    program: &'a mut Program,
    users: IndexVec<NodeId, Vec<NodeId>>,
    /// The storage of each node that is written.
    homes: BTreeMap<NodeId, StorageId>,
    /// The updates that nothing reads, nor their own updates, before they are committed.
    unread: BTreeSet<NodeId>,
    /// Those of them that go on to one storage only, so that they are not even read to be copied.
    uncopied: BTreeSet<NodeId>,
    /// The updates of an element or a row, say, of which only such parts are then read or updated.
    patches: BTreeSet<NodeId>,
}

impl Placer<'_> {
    /// Its own updates must have been classified.
    fn classify(&mut self, id: NodeId) {
        let (graph, users) = (&self.program.graph, &self.users[id]);
        let continues = |user: NodeId, class: &BTreeSet<NodeId>| {
            class.contains(&user) && matches!(graph[user].op, Op::Update { old, new, .. } if old == id && new != id)
        };
        let is_small = |part: NodeId| graph.real_rank(part) < graph.real_rank(id);
        let picks_little = |user: NodeId| matches!(graph[user].op, Op::View { .. }) && is_small(user);
        if users.iter().all(|&user| continues(user, &self.unread)) {
            self.unread.insert(id);
        }
        let commits = self.program.commits().filter(|(_, commit)| commit.value == id);
        let storages = BTreeSet::from_iter(commits.map(|(_, commit)| commit.storage));
        if users.len() + storages.len() <= 1 && users.iter().all(|&user| continues(user, &self.uncopied)) {
            self.uncopied.insert(id);
        }
        let is_patch = matches!(graph[id].op, Op::Update { new, .. } if is_small(new));
        if is_patch && users.iter().all(|&user| continues(user, &self.patches) || picks_little(user)) {
            self.patches.insert(id);
        }
    }

    fn place(&mut self, id: NodeId, policy: Policy) {
        let graph = &self.program.graph;
        let (Some(old), may_be_lazy) = (graph[id].op.old(), !graph[id].op.is_scatter()) else { return };
        let (home, is_kept) = (self.home(old), self.is_needed_after(old, id));
        let may_wait = may_be_lazy && (self.unread.contains(&id) || self.patches.contains(&id));
        if may_wait && (home.is_some() && is_kept || home.is_none() && self.program.as_update(old).is_some()) {
            return;
        }
        let storage = match self.destination(id, home).or_else(|| self.overwritable(id, old).filter(|_| !is_kept)) {
            Some(storage) => storage,
            None if may_wait && (self.unread.contains(&id) || home.is_some()) => return,
            None if may_be_lazy && policy == Policy::Compact => return,
            None => {
                let (ty, shape, kind) = (graph[id].ty, graph[id].shape.clone(), StorageKind::Variable { shares: None });
                self.program.storages.push(Storage { ty, shape, kind, double_buffer: None })
            }
        };
        // An array that is computed only to be updated is computed in the same place.
        let graph = &self.program.graph;
        let is_computed = matches!(graph[old].op, Op::Map(..) | Op::Reduce { .. }) && home.is_none();
        if is_computed && !is_kept && graph[old].region == graph[id].region {
            self.homes.insert(old, storage);
        }
        self.homes.insert(id, storage);
    }

    fn home(&self, id: NodeId) -> Option<StorageId> {
        if let Op::State(storage) = self.program.graph[id].op { Some(storage) } else { self.homes.get(&id).copied() }
    }

    /// Whether more than a slice of `old` seems to be needed after `update`. Ids follow the order of the source.
    fn is_needed_after(&self, old: NodeId, update: NodeId) -> bool {
        let graph = &self.program.graph;
        let is_late = |&user: &NodeId| match matches!(graph[user].op, Op::View { .. }) {
            true => graph.operands(user).iter().any(|&operand| operand > update),
            false => user > update,
        };
        self.users[old].iter().any(is_late) || self.later_commits(update).any(|(_, _, value)| value == old)
    }

    /// The region, storage and value of each commit that comes after `id`.
    fn later_commits(&self, id: NodeId) -> impl Iterator<Item = (RegionId, StorageId, NodeId)> {
        let (program, own) = (&*self.program, self.program.graph[id].region);
        let later = program.commits().filter(move |&(region, _)| program.dominators(region).any(|it| it == own));
        later.map(|(region, commit)| (region, commit.storage, commit.value))
    }

    /// A storage that `id`, or an update of it, is sure to be committed to. One in the memory of `home` is best.
    fn destination(&self, id: NodeId, home: Option<StorageId>) -> Option<StorageId> {
        let (program, own) = (&*self.program, self.program.graph[id].region);
        let is_sure = |&(region, storage, value): &(RegionId, StorageId, NodeId)| {
            let [before, then] = [own, region].map(|region| program.regions[region].states.get(&storage));
            program.history(value).any(|it| it == id) && program.leads_straight(own, region) && before == then
        };
        // The caller's array would round what a local keeps as `f32`, and later reads would see that.
        let was_read = if self.uncopied.contains(&id) { program.graph.operands(id)[0] } else { id };
        let is_exact = !program.graph[id].ty.may_round() || program.is_rounded(&program.graph, was_read);
        let storages = self.later_commits(id).filter(is_sure).map(|(_, storage, _)| storage);
        let storages = storages.filter(|&storage| is_exact || self.is_scratch(storage));
        storages.max_by_key(|&storage| home.map(|home| program.owner(home)) == Some(program.owner(storage)))
    }

    /// A storage in the memory that `old` is in, if `id` may overwrite that.
    fn overwritable(&self, id: NodeId, old: NodeId) -> Option<StorageId> {
        let (program, graph, home) = (&*self.program, &self.program.graph, self.home(old)?);
        // No path that goes round `id` may find it written. If a commit follows, every such path ends in a new state.
        if let Some((_, storage, _)) = self.later_commits(id).find(|it| program.owner(it.1) == program.owner(home)) {
            // The caller's array would round what a local keeps as `f32`.
            let is_exact = !graph[id].ty.may_round() || program.owner(storage) == storage && self.is_scratch(storage);
            let new = if let Op::Update { new, .. } = graph[id].op { new } else { id };
            return Some(storage).filter(|_| is_exact || program.is_rounded(&program.graph, new));
        }
        let is_private = program.commits().all(|(_, commit)| commit.storage != home) && self.homes.contains_key(&old);
        Some(home).filter(|_| is_private && program.leads_straight(graph[old].region, graph[id].region))
    }

    fn is_scratch(&self, storage: StorageId) -> bool {
        self.program.storages[storage].kind == StorageKind::Variable { shares: None }
    }
}
