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
use crate::loop_ir::{ExprId, Graph, Phase, PhaseKind, Store, Task, TaskId, Tasks, Turns, Work};
use index_vec::IndexVec;

pub fn fuse(tasks: &mut Tasks) {
    let Tasks { graph, tasks, regions, .. } = tasks;
    for (region, code) in regions.iter_mut_enumerated() {
        let mut scheduler = Scheduler { graph, tasks, phases: IndexVec::new(), placed: Vec::new() };
        tasks.indices().filter(|&id| tasks[id].region == region).for_each(|id| scheduler.place(id));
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
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Soonest {
    /// In any sweep of the level, since the other is a load that comes before them all.
    SameLevel,
    /// In the same sweep, since each of its elements depends only on that element of the other.
    SamePhase,
    NextLevel,
}

impl Scheduler<'_> {
    /// Puts a task in a phase, as early as those before it allow.
    fn place(&mut self, id: TaskId) {
        let (graph, task) = (self.graph, &self.tasks[id]);
        let needs = Needs::of_task(graph, task);
        let (kind, space, guard) = (kind(graph, task, &needs), task.nest.first().copied(), task.guard);
        let follows = |(earlier, its_needs, phase): &(TaskId, Needs, PhaseId)| {
            Some((*phase, soonest(graph, (&self.tasks[*earlier], its_needs), (task, &needs))?))
        };
        let after: Vec<_> = self.placed.iter().filter_map(follows).collect();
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
                let is_alike = |it: &Phase| (it.level, it.space, it.kind, it.guard) == (level, space, kind, guard);
                self.phases.position(is_alike).map(|phase| (phase, kind))
            }
        };
        let (phase, kind) =
            found.unwrap_or_else(|| (self.phases.push(Phase { level, space, kind, guard, tasks: Vec::new() }), kind));
        self.phases[phase].kind = kind;
        self.phases[phase].tasks.push(id);
        self.placed.push((id, needs, phase));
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
    let overlaps = |a: ExprId, b: ExprId| graph.may_overlap(a, b, Turns::Same);
    let may_share =
        !later.nest.is_empty() && earlier.nest.first() == later.nest.first() && earlier.guard == later.guard;
    let if_elementwise = |is_so: bool| if is_so && may_share { Soonest::SamePhase } else { Soonest::NextLevel };
    let is_same_element = |a: ExprId, b: ExprId| graph.is_same_place(a, b) && !graph.is_chosen_by_collective(a);
    let mut found = Vec::new();

    // `later` uses what `earlier` makes.
    match earlier.work {
        Work::Read(id) => found.extend(needs.results.contains(&id).then_some(Soonest::SameLevel)),
        Work::Total(id) => found.extend(needs.results.contains(&id).then_some(Soonest::NextLevel)),
        Work::Stores(_) => {}
    }
    for &Store { place, .. } in earlier.work.stores() {
        // Within a phase, the value takes the place of its load. In another pass over a row it would be computed again.
        let is_in_one_pass = |read: ExprId| {
            let folded = || Needs::of(graph, needs.folds.iter().copied()).reads;
            earlier.nest.len() == 1 || earlier.nest == later.nest && !folded().contains(&read)
        };
        let is_forwarded = |read: ExprId| graph[read].op.as_load().is_some() && is_same_element(place, read);
        let reads = needs.reads.iter().filter(|&&read| overlaps(place, read));
        found.extend(reads.map(|&read| if_elementwise(is_forwarded(read) && is_in_one_pass(read))));
    }

    // `later` overwrites what `earlier` reads or writes.
    for &Store { place, .. } in later.work.stores() {
        let after_read = |&read: &ExprId| match earlier.work {
            Work::Read(_) => Soonest::SameLevel,
            Work::Total(_) | Work::Stores(_) => if_elementwise(graph.is_aligned(place, read, Turns::Same)),
        };
        found.extend(its_needs.reads.iter().filter(|&&read| overlaps(place, read)).map(after_read));
        let overwritten = earlier.work.stores().iter().filter(|own| overlaps(place, own.place));
        found.extend(overwritten.map(|own| if_elementwise(is_same_element(place, own.place))));
    }
    found.into_iter().max()
}
