//! The plan in words, for `explain`.

use super::{Memory, Plan, Role, Stmt, Sweep};
use crate::graph::{Id, Op};
use crate::ops::Reducer;

pub fn describe(plan: &Plan) -> String {
    let mut lines = Vec::new();
    lines_of(plan, &plan.body, 0, &mut lines);
    lines.join("\n")
}

fn lines_of(plan: &Plan, body: &[Stmt], depth: usize, lines: &mut Vec<String>) {
    for stmt in body {
        let line = match stmt {
            Stmt::Sweep(sweep) => sweep_line(plan, sweep),
            Stmt::Combine(folds) => format!("combine: {}", names(plan, folds)),
            Stmt::Barrier => "barrier".into(),
            Stmt::Loop { .. } => "loop".into(),
            Stmt::If { sides, .. } => {
                for (side, title) in sides.iter().zip(["if a scalar says so", "if it does not"]) {
                    let start = lines.len();
                    lines_of(plan, side, depth + 1, lines);
                    if lines.len() > start {
                        lines.insert(start, format!("{}{title}", "  ".repeat(depth)));
                    }
                }
                continue;
            }
            _ => match stmt.touch(&plan.code).filter(|&(id, _)| plan.code.indices(id).depth() == 0) {
                Some((_, writes)) => format!(
                    "{} one element of {}",
                    if writes { "write" } else { "read" },
                    touched(plan, [stmt], writes)
                ),
                None => continue,
            },
        };
        lines.push(format!("{}{line}", "  ".repeat(depth)));
        stmt.bodies().iter().for_each(|body| lines_of(plan, body, depth + 1, lines));
    }
}

fn sweep_line(plan: &Plan, sweep: &Sweep) -> String {
    let title = match plan.classes[sweep.class].role {
        Role::Flat => "sweep",
        Role::Rows => "for each row",
        Role::Inner => "pass",
        Role::Segments => "for each segment",
        Role::Prefix => "for each running sum",
        Role::Values => "stream",
        Role::Serial => "for each element, pass",
    };
    let parts = [
        ("read", touched(plan, &sweep.body, false)),
        ("reduce", names(plan, &sweep.folds)),
        ("write", touched(plan, &sweep.body, true)),
    ];
    let parts: Vec<_> =
        parts.iter().filter(|(_, list)| !list.is_empty()).map(|(verb, list)| format!("{verb} {list}")).collect();
    if parts.is_empty() { title.into() } else { format!("{title}: {}", parts.join("; ")) }
}

fn touched<'a>(plan: &Plan, body: impl IntoIterator<Item = &'a Stmt>, writes: bool) -> String {
    let mut names = Vec::new();
    for (id, _) in body.into_iter().filter_map(|stmt| stmt.touch(&plan.code)).filter(|touch| touch.1 == writes) {
        let buffer = plan.code.access_of(id).map(|access| plan.code.buffer_of(access));
        if let Some(buffer) =
            buffer.filter(|buffer| buffer.memory != Memory::Positions && !names.contains(&&*buffer.name))
        {
            names.push(&buffer.name);
        }
    }
    names.join(", ")
}

fn names(plan: &Plan, folds: &[Id]) -> String {
    let name = |&fold: &Id| match plan.code.graph[fold].op {
        Op::Fold { reducer: Reducer::SumExp, .. } => "sum of exponentials".into(),
        Op::Fold { reducer, .. } => format!("{reducer:?}").to_lowercase(),
        _ => "sum".into(),
    };
    folds.iter().map(name).collect::<Vec<String>>().join(", ")
}
