//! Orders each region's tasks into levels, and fuses the tasks of a level that sweep one space into a phase.
//!
//! A task that needs another to have *ended* goes in a later level. Each takes the first level that it can, so
//! reductions that do not depend on each other share a sweep, and then a barrier.
//!
//! ```text
//! t0: m = Sum of a[i]     t1: d = Deviation of a[i]     t2: y[i] = (a[i] - m / n) / sqrt(d / n)
//! ```
//! becomes
//! ```text
//! level 0 { t0, t1 }   level 1 { t2 }
//! ```

use super::needs::Needs;
use crate::loop_ir::{Graph, Phase, PhaseKind, Task, TaskId, Tasks, Work};
use index_vec::IndexVec;
use std::collections::BTreeMap;

pub fn fuse(tasks: &mut Tasks) {
    let Tasks { graph, tasks, regions, .. } = tasks;
    for (region, code) in regions.iter_mut_enumerated() {
        let mut scheduler = Scheduler { graph, tasks, phases: IndexVec::new(), placed: Vec::new() };
        // Stores in place come after everything that reads the old values. Those of one turn and one space may read
        // each other's buffers, as in a swap, so they must share a phase.
        let mut overwrites = BTreeMap::<_, Vec<_>>::new();
        for (id, task) in tasks.iter_enumerated().filter(|(_, task)| task.region == region) {
            match task.work {
                Work::Overwrite { turn, .. } => overwrites.entry((turn, task.nest.first())).or_default().push(id),
                Work::Read(_) | Work::Total(_) | Work::Fill { .. } => scheduler.place(&[id]),
            }
        }
        overwrites.into_values().for_each(|group| scheduler.place(&group));
        code.phases = scheduler.phases.raw;
        code.phases.sort_by_key(|phase| (phase.level, phase.kind != PhaseKind::Reads));
    }
}

crate::dag::ids! {
    PhaseId "phase{}";
}

struct Scheduler<'a> {
    graph: &'a Graph,
    tasks: &'a IndexVec<TaskId, Task>,
    phases: IndexVec<PhaseId, Phase>,
    /// The tasks so far, each with its needs and its phase.
    placed: Vec<(TaskId, Needs, PhaseId)>,
}

/// How soon a task can follow one that it depends on.
#[derive(Clone, Copy, PartialEq)]
enum Soonest {
    /// In the same sweep, since each of its elements depends only on that element of the other.
    SamePhase,
    /// In any sweep of the level, since the other is a load that comes before them all.
    SameLevel,
    NextLevel,
}

impl Scheduler<'_> {
    /// Puts tasks of one space in one phase, as early as those before them allow.
    fn place(&mut self, group: &[TaskId]) {
        let (graph, tasks) = (self.graph, self.tasks);
        let group: Vec<_> = group.iter().map(|&id| (id, Needs::of_task(graph, &tasks[id]))).collect();
        let kinds = group.iter().map(|(id, needs)| kind(graph, &tasks[*id], needs));
        let kind = kinds.reduce(|a, b| merged(a, b).expect("a collective is placed alone")).expect("there is a task");
        let space = tasks[group[0].0].nest.first().copied();

        let mut after = Vec::new();
        for (id, needs) in &group {
            for (earlier, its_needs, phase) in &self.placed {
                let soonest = soonest(graph, (&tasks[*earlier], its_needs), (&tasks[*id], needs));
                after.extend(soonest.map(|soonest| (*phase, soonest)));
            }
        }
        let first_level = |&(phase, soonest): &(PhaseId, Soonest)| {
            self.phases[phase].level + usize::from(soonest == Soonest::NextLevel)
        };
        let level = after.iter().map(first_level).max().unwrap_or(0);

        // Phases of a level run in order, so a task that follows others element by element joins the last of theirs.
        // If it cannot, it begins a new phase, after them all.
        let is_partner = |&&(phase, soonest): &&(PhaseId, Soonest)| {
            soonest == Soonest::SamePhase && self.phases[phase].level == level
        };
        let found = match after.iter().filter(is_partner).map(|&(phase, _)| phase).max() {
            Some(phase) => merged(self.phases[phase].kind, kind).map(|kind| (phase, kind)),
            None => {
                self.phases.position(|it| (it.level, it.space, it.kind) == (level, space, kind)).map(|it| (it, kind))
            }
        };
        let (phase, kind) =
            found.unwrap_or_else(|| (self.phases.push(Phase { level, space, kind, tasks: Vec::new() }), kind));
        self.phases[phase].kind = kind;
        self.phases[phase].tasks.extend(group.iter().map(|(id, _)| id));
        self.placed.extend(group.into_iter().map(|(id, needs)| (id, needs, phase)));
    }
}

/// The kind of phase that a task needs.
fn kind(graph: &Graph, task: &Task, needs: &Needs) -> PhaseKind {
    match needs.folds.last() {
        _ if matches!(task.work, Work::Read(_)) => PhaseKind::Reads,
        Some(&outermost) if graph[outermost].op.as_collective().is_some() => PhaseKind::Collective(outermost),
        None if task.nest.len() < 2 => PhaseKind::Flat,
        Some(_) | None => PhaseKind::Rows,
    }
}

/// The kind of a phase that has tasks of both kinds, if there can be one. Flat work fits into any sweep of its space.
fn merged(a: PhaseKind, b: PhaseKind) -> Option<PhaseKind> {
    if a == PhaseKind::Flat { Some(b) } else { (b == PhaseKind::Flat || a == b).then_some(a) }
}

/// How soon `later` can follow `earlier`, if it must follow it at all.
fn soonest(graph: &Graph, (earlier, its_needs): (&Task, &Needs), (later, needs): (&Task, &Needs)) -> Option<Soonest> {
    let subscript = |place| graph.load(place).subscript;
    // Equal subscripts do not always mean equal spaces: the offsets of segments are read over one that is not the
    // task's.
    let is_same_space = earlier.nest.first() == later.nest.first();
    let if_elementwise = |is_so: bool| if is_so && is_same_space { Soonest::SamePhase } else { Soonest::NextLevel };
    let mut found = Vec::new();

    // `later` uses what `earlier` makes.
    match earlier.work {
        Work::Read(id) => found.extend(needs.results.contains(&id).then_some(Soonest::SameLevel)),
        Work::Total(id) => found.extend(needs.results.contains(&id).then_some(Soonest::NextLevel)),
        Work::Fill { place, .. } => {
            let reads = needs.reads.iter().filter(|&&read| graph.may_overlap(subscript(place), read));
            found.extend(reads.map(|&read| if_elementwise(read == subscript(place))));
        }
        // Only later regions read what is stored in place.
        Work::Overwrite { .. } => {}
    }

    // `later` overwrites what `earlier` reads, or what it writes in an earlier turn.
    if let Work::Overwrite { place, turn, .. } = later.work {
        let (store, is_single) = (subscript(place), matches!(earlier.work, Work::Read(_)));
        let reads = its_needs.reads.iter().filter(|&&read| graph.may_overlap(store, read));
        found.extend(
            reads.map(
                |&read| if is_single { Soonest::SameLevel } else { if_elementwise(graph.is_aligned(store, read)) },
            ),
        );
        let is_before = !matches!(earlier.work, Work::Overwrite { turn: own, .. } if own >= turn);
        if earlier.work.as_store().is_some_and(|(own, _)| is_before && graph.may_overlap(store, subscript(own))) {
            found.push(Soonest::NextLevel);
        }
    }
    found.into_iter().max_by_key(|&soonest| soonest == Soonest::NextLevel)
}
