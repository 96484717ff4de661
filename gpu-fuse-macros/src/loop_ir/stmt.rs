//! The statements of the loop IR.
//!
//! Outside all sweeps, every thread runs every statement and has the same values. A sweep deals its elements out to
//! the threads.

use super::{DomainId, ExprId, Graph, Memory, SubscriptId, VariableId};
use crate::array_ir::{Jump, LoopId, PrintId};

#[derive(Clone)]
pub enum Stmt {
    /// Computes an expression whose operands have been computed.
    Let(ExprId),
    /// Gives an expression the value that a variable has now.
    Read {
        id: ExprId,
        variable: VariableId,
    },
    /// Brings a variable into scope, with the value of another, or else with any value of its type.
    Declare {
        variable: VariableId,
        copy_of: Option<VariableId>,
    },
    Assign {
        variable: VariableId,
        value: ExprId,
    },
    /// `place` is the load that would read the value back. A scatter chooses the indices of its place, and stores there
    /// by itself.
    Store {
        place: ExprId,
        value: ExprId,
    },
    /// Adds a value to a fold or a collective of a sweep round it.
    Feed {
        fold: ExprId,
        value: ExprId,
        position: Option<ExprId>,
    },
    Sweep(Sweep),
    /// Merges the threads' shares of some totals, and gives every thread the results. It is a barrier too.
    Combine(Vec<ExprId>),
    /// A `Combine` of fault codes that is no barrier. On a GPU each thread reports its own, and the totals may say that
    /// there is none. In a loop they tell the truth once in many turns.
    Check(Vec<ExprId>),
    /// Every thread learns the worst fault that checks have reported, and puts it in this variable, which has the
    /// status. It is a barrier too.
    Agree(VariableId),
    /// Every thread waits for all the others, and then sees what they have stored.
    Barrier,
    /// The same for the threads that share one row. In a flat sweep that is one thread, so it only keeps later loads
    /// after earlier stores.
    TeamBarrier,
    If {
        condition: ExprId,
        sides: [Vec<Stmt>; 2],
    },
    /// Runs until a jump leaves it.
    Loop {
        label: LoopId,
        body: Vec<Stmt>,
    },
    Jump(Jump),
    /// Scalar code that only one thread runs. The others do not see what it assigns.
    Solo(Vec<Stmt>),
    /// Reports the fault that has this code, unless the code is zero.
    Report(ExprId),
    /// Logs the scalars of a `dbg!`.
    Log(PrintId, Vec<ExprId>),
}

/// A parallel loop over the elements of a space.
#[derive(Clone)]
pub struct Sweep {
    pub domain: DomainId,
    /// The folds, or the one collective, that it computes. Those of an inner sweep have their values when it ends.
    /// Those of an outermost sweep have them after a `Combine`.
    pub folds: Vec<ExprId>,
    /// The extents of its space that move.
    pub lengths: Vec<ExprId>,
    pub body: Vec<Stmt>,
}

/// A read or a write of a buffer.
#[derive(Clone, Copy, PartialEq)]
pub struct Touch {
    /// The load, the place of the store, or the lent array.
    pub id: ExprId,
    pub subscript: SubscriptId,
    pub writes: bool,
}

impl Stmt {
    /// The bodies directly within it.
    pub fn bodies(&self) -> &[Vec<Stmt>] {
        match self {
            Stmt::Sweep(Sweep { body, .. }) | Stmt::Loop { body, .. } | Stmt::Solo(body) => std::slice::from_ref(body),
            Stmt::If { sides, .. } => sides,
            Stmt::Let(_) | Stmt::Read { .. } | Stmt::Declare { .. } | Stmt::Assign { .. } | Stmt::Store { .. } => &[],
            Stmt::Feed { .. }
            | Stmt::Combine(_)
            | Stmt::Check(_)
            | Stmt::Agree(_)
            | Stmt::Barrier
            | Stmt::TeamBarrier => &[],
            Stmt::Jump(_) | Stmt::Report(_) | Stmt::Log(..) => &[],
        }
    }

    pub fn bodies_mut(&mut self) -> &mut [Vec<Stmt>] {
        match self {
            Stmt::Sweep(Sweep { body, .. }) | Stmt::Loop { body, .. } | Stmt::Solo(body) => std::slice::from_mut(body),
            Stmt::If { sides, .. } => sides,
            Stmt::Let(_) | Stmt::Read { .. } | Stmt::Declare { .. } | Stmt::Assign { .. } | Stmt::Store { .. } => {
                &mut []
            }
            Stmt::Feed { .. }
            | Stmt::Combine(_)
            | Stmt::Check(_)
            | Stmt::Agree(_)
            | Stmt::Barrier
            | Stmt::TeamBarrier => &mut [],
            Stmt::Jump(_) | Stmt::Report(_) | Stmt::Log(..) => &mut [],
        }
    }

    /// The values that the statement itself reads, and not those that its bodies do.
    pub fn operands(&self, graph: &Graph) -> Vec<ExprId> {
        match *self {
            Stmt::Let(id) => graph.operands(id).to_vec(),
            Stmt::Store { place, value } => graph.operands(place).iter().copied().chain([value]).collect(),
            Stmt::Feed { fold, value, position } => {
                let given =
                    graph[fold].op.as_collective().into_iter().flat_map(|it| it.lent.iter().chain(&it.measures));
                [value].into_iter().chain(position).chain(given.copied()).collect()
            }
            Stmt::Sweep(ref sweep) => sweep.lengths.clone(),
            Stmt::Log(_, ref values) => values.clone(),
            Stmt::Assign { value, .. } | Stmt::If { condition: value, .. } | Stmt::Report(value) => vec![value],
            Stmt::Read { .. } | Stmt::Declare { .. } | Stmt::Combine(_) | Stmt::Check(_) | Stmt::Agree(_) => Vec::new(),
            Stmt::Barrier | Stmt::TeamBarrier | Stmt::Loop { .. } | Stmt::Jump(_) | Stmt::Solo(_) => Vec::new(),
        }
    }

    /// The values that it gives to the statements after it.
    pub fn defined(&self) -> &[ExprId] {
        match self {
            Stmt::Let(id) | Stmt::Read { id, .. } => std::slice::from_ref(id),
            Stmt::Combine(folds) | Stmt::Check(folds) | Stmt::Sweep(Sweep { folds, .. }) => folds,
            Stmt::Declare { .. } | Stmt::Assign { .. } | Stmt::Store { .. } | Stmt::Feed { .. } => &[],
            Stmt::Barrier
            | Stmt::TeamBarrier
            | Stmt::If { .. }
            | Stmt::Loop { .. }
            | Stmt::Jump(_)
            | Stmt::Solo(_)
            | Stmt::Agree(_)
            | Stmt::Report(_)
            | Stmt::Log(..) => &[],
        }
    }

    /// How the statement itself touches a buffer.
    pub fn touch(&self, graph: &Graph) -> Option<Touch> {
        let (id, writes) = match *self {
            Stmt::Let(id) => (id, graph.buffer_of(graph[id].op.subscript()?).memory == Memory::Workspace),
            Stmt::Store { place, .. } => (place, true),
            Stmt::Read { .. } | Stmt::Declare { .. } | Stmt::Assign { .. } | Stmt::Feed { .. } => return None,
            Stmt::Combine(_)
            | Stmt::Check(_)
            | Stmt::Agree(_)
            | Stmt::Barrier
            | Stmt::TeamBarrier
            | Stmt::Report(_)
            | Stmt::Log(..) => return None,
            Stmt::Sweep(_) | Stmt::If { .. } | Stmt::Loop { .. } | Stmt::Jump(_) | Stmt::Solo(_) => return None,
        };
        Some(Touch { id, subscript: graph[id].op.subscript()?, writes })
    }

    /// The variable that it reads or assigns.
    pub fn variable(&self) -> Option<VariableId> {
        if let Stmt::Read { variable, .. } | Stmt::Assign { variable, .. } = *self { Some(variable) } else { None }
    }

    pub fn as_let(&self) -> Option<ExprId> {
        if let Stmt::Let(id) = self { Some(*id) } else { None }
    }

    pub fn as_sweep(&self) -> Option<&Sweep> {
        if let Stmt::Sweep(sweep) = self { Some(sweep) } else { None }
    }

    /// The statement and all within it, as [`walk`] gives them.
    pub fn walk(&self) -> impl Iterator<Item = (&Stmt, Option<DomainId>)> {
        walk(std::slice::from_ref(self))
    }
}

/// Every statement of `body` at any depth, each before those within it. With each comes the domain of the innermost
/// sweep round it, if that sweep is in `body`.
pub fn walk(body: &[Stmt]) -> impl Iterator<Item = (&Stmt, Option<DomainId>)> {
    fn collect<'a>(body: &'a [Stmt], domain: Option<DomainId>, all: &mut Vec<(&'a Stmt, Option<DomainId>)>) {
        for stmt in body {
            all.push((stmt, domain));
            for body in stmt.bodies() {
                collect(body, stmt.as_sweep().map(|sweep| sweep.domain).or(domain), all);
            }
        }
    }
    let mut all = Vec::new();
    collect(body, None, &mut all);
    all.into_iter()
}

pub fn has_loop(body: &[Stmt]) -> bool {
    walk(body).any(|(stmt, _)| matches!(stmt, Stmt::Loop { .. }))
}

/// Whether a jump leaves `body`.
pub fn escapes(body: &[Stmt]) -> bool {
    let mut labels = Vec::new();
    walk(body).any(|(stmt, _)| {
        labels.extend(if let Stmt::Loop { label, .. } = stmt { Some(*label) } else { None });
        matches!(stmt, Stmt::Jump(jump) if !labels.contains(&jump.label()))
    })
}

impl Graph {
    /// Every touch of a buffer in `body`, at any depth.
    pub fn touches(&self, body: &[Stmt]) -> impl Iterator<Item = Touch> {
        walk(body).filter_map(|(stmt, _)| stmt.touch(self))
    }

    /// Every value that `stmt` reads, at any depth.
    pub fn uses(&self, stmt: &Stmt) -> impl Iterator<Item = ExprId> {
        stmt.walk().flat_map(|(stmt, _)| stmt.operands(self))
    }
}
