//! Both back ends run a sweep on many elements at once, its *lanes*. This gathers the statements that work lane
//! by lane into as few loops as it can, with loads before them and stores after.

use crate::graph::Id;
use crate::plan::{Plan, Start, Stmt};
use std::collections::{BTreeSet, HashMap};

pub enum Item<'a> {
    /// A statement on scalars, or on all the lanes together.
    Whole(&'a Stmt),
    Loop(Fused<'a>),
}

#[derive(Default)]
pub struct Fused<'a> {
    pub stmts: Vec<&'a Stmt>,
    /// The values that it computes and that later items read.
    pub outputs: BTreeSet<Id>,
    pub defined: BTreeSet<Id>,
}

impl Item<'_> {
    pub fn uses(&self, plan: &Plan) -> BTreeSet<Id> {
        match self {
            Item::Whole(stmt) => uses(plan, stmt),
            Item::Loop(fused) => fused.stmts.iter().flat_map(|stmt| uses(plan, stmt)).collect(),
        }
    }
}

/// The variables that have a value for each lane.
pub fn lane_variables(plan: &Plan) -> BTreeSet<usize> {
    let mut variables = BTreeSet::new();
    Stmt::walk(&plan.body, None, &mut |stmt, _| {
        if let Stmt::Declare { variable, start: Start::Lanes, .. } = stmt {
            variables.insert(*variable);
        }
    });
    variables
}

/// `fuses` says which statements the back end does lane by lane.
pub fn group<'a>(plan: &Plan, body: &'a [Stmt], fuses: impl Fn(&Stmt) -> bool) -> Vec<Item<'a>> {
    let (mut items, mut open, mut sinks) = (Vec::new(), Fused::default(), Vec::new());
    let close = |items: &mut Vec<_>, open: &mut Fused<'a>| {
        items.extend(Some(std::mem::take(open)).filter(|fused| !fused.stmts.is_empty()).map(Item::Loop));
    };
    for stmt in body {
        match stmt {
            _ if fuses(stmt) => {
                open.stmts.push(stmt);
                if let Stmt::Let(id) | Stmt::Read { id, .. } = stmt {
                    open.defined.insert(*id);
                }
            }
            Stmt::Store { .. } | Stmt::Feed { .. } => sinks.push(Item::Whole(stmt)),
            // What needs nothing from the open loop goes before it.
            Stmt::Let(_) | Stmt::Sweep(_) | Stmt::Read { .. } | Stmt::Declare { .. } | Stmt::Assign { .. } => {
                if !uses(plan, stmt).is_disjoint(&open.defined) {
                    close(&mut items, &mut open);
                }
                items.push(Item::Whole(stmt));
            }
            _ => {
                close(&mut items, &mut open);
                items.push(Item::Whole(stmt));
            }
        }
    }
    close(&mut items, &mut open);
    items.extend(sinks);

    let mut last_use = HashMap::new();
    for (position, item) in items.iter().enumerate() {
        last_use.extend(item.uses(plan).into_iter().map(|id| (id, position)));
    }
    for (position, item) in items.iter_mut().enumerate() {
        if let Item::Loop(fused) = item {
            fused.outputs = fused.defined.iter().copied().filter(|id| last_use.get(id) > Some(&position)).collect();
        }
    }
    items
}

/// The values that a statement reads, at any depth.
fn uses(plan: &Plan, stmt: &Stmt) -> BTreeSet<Id> {
    let mut used = BTreeSet::new();
    Stmt::walk(std::slice::from_ref(stmt), None, &mut |stmt, _| used.extend(stmt.operands(&plan.code.graph)));
    used
}
