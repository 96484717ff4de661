//! Both back ends run a sweep on several elements at once, its *lanes*. This says which values differ from lane to
//! lane, and gathers the statements that compute those into as few loops over the lanes as it can.

use crate::loop_ir::{Access, AccessId, DomainId, ExprId, Graph, Plan, Stmt, VariableId};
use std::collections::{BTreeSet, HashMap};

/// The sweeps round a statement.
#[derive(Clone)]
pub struct Nesting<'a> {
    pub plan: &'a Plan,
    pub graph: &'a Graph,
    /// Their domains, outermost first.
    pub path: Vec<DomainId>,
    /// The depth of the one that has the lanes.
    pub lanes: Option<usize>,
}

impl<'a> Nesting<'a> {
    pub fn outermost(plan: &'a Plan) -> Self {
        Nesting { plan, graph: &plan.graph, path: Vec::new(), lanes: None }
    }

    /// The nesting within a further sweep.
    pub fn enter(&self, domain: DomainId, takes_lanes: bool) -> Self {
        let lanes = if takes_lanes { Some(self.path.len()) } else { self.lanes };
        Nesting { path: [&self.path[..], &[domain]].concat(), lanes, ..*self }
    }

    /// Whether `id` has a value of its own in each lane.
    pub fn varies(&self, id: ExprId) -> bool {
        self.lanes.is_some_and(|depth| self.graph.indices(id).has_depth(depth))
    }

    /// The access of a load, of the place of a store, or of a lent array.
    pub fn access(&self, id: ExprId) -> (AccessId, &'a Access) {
        let access = self.plan.access_of(id, &self.path);
        (access, &self.plan.accesses[access])
    }

    /// Whether the subscript of `access` moves with the sweep that has the lanes.
    pub fn follows_lanes(&self, access: &Access) -> bool {
        self.lanes.is_some_and(|depth| self.graph.subscripts[access.subscript].follows(depth))
    }

    /// The depths of the other sweeps that it moves with, each with the slot of its first stride.
    pub fn outer_slots(&self, access: &Access) -> Vec<(usize, usize)> {
        let subscript = &self.graph.subscripts[access.subscript];
        let depths = (0..self.path.len()).filter(|&depth| subscript.follows(depth) && Some(depth) != self.lanes);
        depths.map(|depth| (depth, access.sweep_slot(depth))).collect()
    }

    /// The slot of the first stride along the lanes.
    pub fn lane_slot(&self, access: &Access) -> usize {
        self.lanes.filter(|_| access.domain.is_some()).map_or(0, |depth| access.sweep_slot(depth))
    }

    /// The computed indices of a load, each after the slot of its stride.
    pub fn computed_indices(&self, id: ExprId) -> Vec<(usize, ExprId)> {
        self.access(id).1.computed_slots().zip(self.graph.load(id).computed.iter().copied()).collect()
    }

    /// Whether `stmt` reads or assigns a variable that has a value for each lane.
    pub fn touches_lane_variable(&self, stmt: &Stmt) -> bool {
        matches!(*stmt, Stmt::Read { variable, .. } | Stmt::Assign { variable, .. }
            if self.is_per_lane(variable))
    }

    /// Whether `variable` has a value of its own in each lane.
    pub fn is_per_lane(&self, variable: VariableId) -> bool {
        self.lanes.is_some_and(|depth| self.graph.variables[variable].indices.has_depth(depth))
    }
}

pub enum Group<'a> {
    /// A statement on scalars, or on all the lanes together.
    Whole(&'a Stmt),
    Loop(LaneLoop<'a>),
}

/// Statements that run for one lane after another.
#[derive(Default)]
pub struct LaneLoop<'a> {
    pub stmts: Vec<&'a Stmt>,
    pub defined: BTreeSet<ExprId>,
    /// Those of `defined` that later groups read.
    pub outputs: BTreeSet<ExprId>,
}

impl Group<'_> {
    pub fn uses(&self, graph: &Graph) -> BTreeSet<ExprId> {
        match self {
            Group::Whole(stmt) => graph.uses(stmt).collect(),
            Group::Loop(each) => each.stmts.iter().flat_map(|stmt| graph.uses(stmt)).collect(),
        }
    }
}

/// Puts the statements that `is_per_lane` accepts into loops. To keep a loop unbroken, a statement that needs nothing
/// from it goes before it, and stores and feeds wait for the next barrier, branch or loop, or for the end.
pub fn group<'a>(
    graph: &Graph,
    body: impl IntoIterator<Item = &'a Stmt>,
    is_per_lane: impl Fn(&Stmt) -> bool,
) -> Vec<Group<'a>> {
    let (mut groups, mut open, mut sinks) = (Vec::new(), LaneLoop::default(), Vec::new());
    for stmt in body {
        if is_per_lane(stmt) {
            open.stmts.push(stmt);
            if let Stmt::Let(id) | Stmt::Read { id, .. } = stmt {
                open.defined.insert(*id);
            }
            continue;
        }
        let ends_loop = match stmt {
            Stmt::Store { .. } | Stmt::Feed { .. } => {
                sinks.push(Group::Whole(stmt));
                continue;
            }
            Stmt::Let(_) | Stmt::Sweep(_) | Stmt::Read { .. } | Stmt::Declare { .. } | Stmt::Assign { .. } => {
                graph.uses(stmt).any(|id| open.defined.contains(&id))
            }
            Stmt::Combine(_)
            | Stmt::Check(_)
            | Stmt::Agree(_)
            | Stmt::Barrier
            | Stmt::TeamBarrier
            | Stmt::Report(_)
            | Stmt::Log(..) => true,
            Stmt::If { .. } | Stmt::Loop { .. } | Stmt::Jump(_) | Stmt::Solo(_) => true,
        };
        if ends_loop && !open.stmts.is_empty() {
            groups.push(Group::Loop(std::mem::take(&mut open)));
        }
        if matches!(stmt, Stmt::TeamBarrier | Stmt::If { .. } | Stmt::Loop { .. } | Stmt::Jump(_)) {
            groups.append(&mut sinks);
        }
        groups.push(Group::Whole(stmt));
    }
    if !open.stmts.is_empty() {
        groups.push(Group::Loop(open));
    }
    groups.extend(sinks);
    find_outputs(graph, &mut groups);
    groups
}

fn find_outputs(graph: &Graph, groups: &mut [Group]) {
    let mut last_use = HashMap::new();
    for (position, group) in groups.iter().enumerate() {
        last_use.extend(group.uses(graph).into_iter().map(|id| (id, position)));
    }
    for (position, group) in groups.iter_mut().enumerate() {
        if let Group::Loop(each) = group {
            each.outputs = each.defined.iter().copied().filter(|id| last_use.get(id) > Some(&position)).collect();
        }
    }
}
