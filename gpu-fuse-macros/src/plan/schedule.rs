//! Orders each region's tasks into levels, and fuses those of a level that sweep one space into a phase.
//!
//! A level ends where its reductions are combined. Each task takes the first level that it can, so reductions
//! that do not depend on each other share a sweep and a barrier.

use super::Code;
use super::lower::{Lowered, Task, Work};
use crate::graph::{Id, Op};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Within a level, phases run in the order that they stand in.
pub type Schedule = Vec<Phase>;

pub struct Phase {
    pub level: usize,
    /// The outermost space, or `None` for single elements.
    pub space: Option<usize>,
    pub form: Form,
    pub tasks: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// Loads of single elements, which come first in their level.
    Reads,
    Flat,
    Rows,
    /// The sweep is that of this `segment_sum` or `cumsum`.
    Running(Id),
}

impl Form {
    fn with(self, other: Form) -> Option<Form> {
        match (self, other) {
            (Form::Flat, form) | (form, Form::Flat) => Some(form),
            _ => (self == other).then_some(self),
        }
    }
}

/// What some expressions need.
pub struct Needs {
    /// The accesses that they make within sweeps.
    pub reads: Vec<usize>,
    /// The results of other tasks.
    pub results: Vec<Id>,
    /// Their inner sweeps.
    folds: Vec<Id>,
}

impl Needs {
    pub fn of(code: &Code, roots: impl IntoIterator<Item = Id>) -> Needs {
        let is_result =
            |id: Id| matches!(code.graph[id].op, Op::Load { .. } | Op::Fold { .. }) && code.indices(id).depth() == 0;
        let nodes = code.graph.reachable(roots, |id| !is_result(id) && !code.graph.on_host(id));
        let (results, own): (Vec<_>, Vec<_>) = nodes.into_iter().partition(|&id| is_result(id));
        let is_fold = |id: &Id| matches!(code.graph[*id].op, Op::Fold { .. } | Op::Segment { .. } | Op::Prefix { .. });
        Needs {
            reads: own.iter().filter_map(|&id| code.access_of(id)).collect(),
            results,
            folds: own.into_iter().filter(is_fold).collect(),
        }
    }

    pub fn of_task(code: &Code, task: &Task) -> Needs {
        match task.work {
            Work::Total(id) | Work::Read(id) => {
                let mut needs = Needs::of(code, code.graph[id].args.iter().copied());
                needs.reads.extend(code.access_of(id));
                needs
            }
            Work::Store { place, value, .. } => Needs::of(code, code.graph[place].args.iter().copied().chain([value])),
        }
    }
}

pub fn schedule(lowered: &Lowered, regions: usize) -> Vec<Schedule> {
    let mut tasks = vec![Vec::new(); regions];
    lowered.tasks.iter().enumerate().for_each(|(index, task)| tasks[task.region].push(index));
    tasks.into_iter().map(|tasks| Scheduler { lowered, phases: Vec::new(), placed: Vec::new() }.run(tasks)).collect()
}

struct Scheduler<'a> {
    lowered: &'a Lowered,
    phases: Vec<Phase>,
    /// The tasks so far, each with its needs and its phase.
    placed: Vec<(usize, Needs, usize)>,
}

/// How soon a task can follow one that it depends on.
#[derive(Clone, Copy, PartialEq)]
enum Soonest {
    SamePhase,
    SameLevel,
    NextLevel,
}

impl Scheduler<'_> {
    fn run(mut self, tasks: Vec<usize>) -> Schedule {
        // Stores in place come after everything that reads the old values. Those of one turn and space may read
        // each other's buffers, so they go together.
        let mut in_place: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for index in tasks {
            match &self.lowered.tasks[index] {
                Task { work: Work::Store { turn: Some(turn), .. }, nest, .. } => {
                    in_place.entry((*turn, nest.first())).or_default().push(index)
                }
                _ => self.place(&[index]),
            }
        }
        in_place.into_values().for_each(|group| self.place(&group));
        self.phases.sort_by_key(|phase| (phase.level, phase.form != Form::Reads));
        self.phases
    }

    fn place(&mut self, group: &[usize]) {
        let Lowered { code, tasks, .. } = self.lowered;
        let needs: Vec<_> = group.iter().map(|&index| Needs::of_task(code, &tasks[index])).collect();
        let forms = group.iter().zip(&needs).map(|(&index, needs)| form(code, &tasks[index], needs));
        let form = forms.reduce(|a, b| a.with(b).expect("only tasks of their own are running sums")).expect("a task");
        let mut after = Vec::new();
        for (&index, needs) in group.iter().zip(&needs) {
            for (earlier, its_needs, phase) in &self.placed {
                after.extend(
                    soonest(code, (&tasks[*earlier], its_needs), (&tasks[index], needs))
                        .map(|soonest| (*phase, soonest)),
                );
            }
        }

        let first_level = |&(phase, soonest): &(usize, Soonest)| {
            self.phases[phase].level + usize::from(soonest == Soonest::NextLevel)
        };
        let (level, space) = (after.iter().map(first_level).max().unwrap_or(0), tasks[group[0]].nest.first().copied());
        let partner = after
            .iter()
            .filter(|(phase, soonest)| *soonest == Soonest::SamePhase && self.phases[*phase].level == level);
        let found = match partner.map(|(phase, _)| *phase).max() {
            Some(phase) => self.phases[phase].form.with(form).map(|form| (phase, form)),
            None => self
                .phases
                .iter()
                .position(|it| (it.level, it.space, it.form) == (level, space, form))
                .map(|phase| (phase, form)),
        };
        let (phase, form) = found.unwrap_or_else(|| {
            self.phases.push(Phase { level, space, form, tasks: Vec::new() });
            (self.phases.len() - 1, form)
        });
        self.phases[phase].form = form;
        self.phases[phase].tasks.extend(group);
        self.placed.extend(group.iter().zip(needs).map(|(&index, needs)| (index, needs, phase)));
    }
}

fn form(code: &Code, task: &Task, needs: &Needs) -> Form {
    match needs.folds.last() {
        _ if matches!(task.work, Work::Read(_)) => Form::Reads,
        Some(&id) if !matches!(code.graph[id].op, Op::Fold { .. }) => Form::Running(id),
        None if task.nest.len() < 2 => Form::Flat,
        _ => Form::Rows,
    }
}

/// How soon `later` can follow `earlier`, if it must follow it at all.
fn soonest(code: &Code, (earlier, its_needs): (&Task, &Needs), (later, needs): (&Task, &Needs)) -> Option<Soonest> {
    let written = |task: &Task| match task.work {
        Work::Store { place, turn, .. } => code.access_of(place).map(|access| (access, turn)),
        _ => None,
    };
    // The offsets of segments are read through an access of another space than their task's.
    let same_space = earlier.nest.first() == later.nest.first();
    let verdict = |shares: bool| if shares && same_space { Soonest::SamePhase } else { Soonest::NextLevel };
    let mut found = Vec::new();
    match earlier.work {
        Work::Read(id) if needs.results.contains(&id) => found.push(Soonest::SameLevel),
        Work::Total(id) if needs.results.contains(&id) => found.push(Soonest::NextLevel),
        _ => {}
    }
    if let Some((store, None)) = written(earlier) {
        found.extend(needs.reads.iter().filter(|&&read| code.overlap(store, read)).map(|&read| verdict(read == store)));
    }
    if let Some((store, Some(turn))) = written(later) {
        let overwritten = its_needs.reads.iter().filter(|&&read| code.overlap(store, read));
        found.extend(overwritten.map(|&read| match earlier.work {
            Work::Read(_) => Soonest::SameLevel,
            _ => verdict(code.aligned(store, read)),
        }));
        let is_overwritten =
            written(earlier).is_some_and(|(own, own_turn)| code.overlap(store, own) && own_turn < Some(turn));
        found.extend(is_overwritten.then_some(Soonest::NextLevel));
    }
    found.into_iter().max_by_key(|&soonest| soonest == Soonest::NextLevel)
}

/// The reductions along an axis that the schedules compute more than once, and that could be stored instead.
pub fn repeated(lowered: &Lowered, schedules: &[Schedule]) -> Vec<Id> {
    let mut counts = HashMap::new();
    for phase in schedules.iter().flatten() {
        let folds = phase.tasks.iter().flat_map(|&task| Needs::of_task(&lowered.code, &lowered.tasks[task]).folds);
        for fold in folds.collect::<BTreeSet<_>>() {
            lowered.origins.get(&fold).into_iter().for_each(|&origin| *counts.entry(origin).or_insert(0) += 1);
        }
    }
    counts.into_iter().filter(|&(_, count)| count > 1).map(|(origin, _)| origin).collect()
}
