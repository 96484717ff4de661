//! The plan in a user's words, for `explain`.

use super::{ExprId, IndexSet, Label, Memory, Plan, Stmt, Sweep, Touch, walk};
use crate::contract::DomainKind;
use crate::text::list;
use std::collections::BTreeMap;

pub fn describe(plan: &Plan) -> String {
    let notes = [("stored", plan.stored.clone()), ("recomputed", recomputed(plan))]
        .into_iter()
        .filter(|(_, nouns)| !nouns.is_empty());
    let notes: Vec<_> = notes.map(|(title, nouns)| format!("{title}: {}", nouns.join("; "))).collect();
    [notes, lines(plan, &plan.body)].concat().join("\n")
}

/// The arrays whose elements are computed more than once.
fn recomputed(plan: &Plan) -> Vec<String> {
    let (graph, mut places) = (&plan.graph, BTreeMap::<&Label, (usize, bool)>::new());
    for (stmt, innermost) in walk(&plan.body).filter(|(stmt, _)| matches!(stmt, Stmt::Let(_) | Stmt::Sweep(_))) {
        // A collective's results share its values.
        let path = plan.path(innermost);
        let shares = path.iter().any(|&domain| plan.kind(domain) == DomainKind::Values);
        let axes = path
            .iter()
            .enumerate()
            .skip(shares.into())
            .flat_map(|(depth, &it)| (0..plan.rank(it)).map(move |axis| IndexSet::only(depth, axis)));
        let all: IndexSet = axes.collect();
        for (id, label) in stmt.defined().iter().filter_map(|&id| Some((id, graph.labels.get(&id)?))) {
            let (count, is_broadcast) = places.entry(label).or_default();
            *count += 1;
            *is_broadcast |= graph.indices(id) | all != graph.indices(id);
        }
    }
    let note = |(label, (count, is_broadcast)): (&Label, (usize, bool))| match (count, is_broadcast) {
        (_, true) => Some(format!("{}, wherever it is broadcast", label.noun)),
        (2.., _) => Some(format!("{}, in {count} places", label.noun)),
        _ => None,
    };
    let mut notes: Vec<_> = places.into_iter().filter_map(note).collect();
    notes.dedup();
    notes
}

fn lines(plan: &Plan, body: &[Stmt]) -> Vec<String> {
    body.iter().flat_map(|stmt| stmt_lines(plan, stmt)).collect()
}

fn stmt_lines(plan: &Plan, stmt: &Stmt) -> Vec<String> {
    let titled = |title: &str, body: &[Stmt]| -> Vec<String> {
        [title.into()].into_iter().chain(lines(plan, body).iter().map(|line| format!("  {line}"))).collect()
    };
    match stmt {
        Stmt::Sweep(sweep) => titled(&sweep_line(plan, sweep), &sweep.body),
        Stmt::Combine(totals) => vec![format!("combine: {}", nouns(plan, totals))],
        Stmt::Agree(_) => vec!["agree on faults".into()],
        Stmt::Check(_) => vec!["report faults".into()],
        Stmt::Solo(body) => titled("on one thread", body),
        Stmt::Barrier => vec!["barrier".into()],
        Stmt::Loop { body, .. } => titled("loop", body),
        Stmt::If { sides: [taken, other], .. } => {
            let sides = [titled("if a scalar says so", taken), titled("if it does not", other)];
            sides.into_iter().filter(|lines| lines.len() > 1).flatten().collect()
        }
        Stmt::Let(_) | Stmt::Store { .. } => {
            let is_single = |it: &Touch| plan.graph.depth(it.id) == 0 && !plan.graph.is_chosen_by_collective(it.id);
            let single = stmt.touch(&plan.graph).filter(is_single);
            Vec::from_iter(single.map(|touch| {
                let buffer = touched(plan, std::slice::from_ref(stmt), touch.writes);
                format!("{} one element of {buffer}", if touch.writes { "write" } else { "read" })
            }))
        }
        Stmt::Read { .. } | Stmt::Declare { .. } | Stmt::Assign { .. } | Stmt::Feed { .. } => Vec::new(),
        Stmt::TeamBarrier | Stmt::Jump(_) | Stmt::Report(_) | Stmt::Log(..) => Vec::new(),
    }
}

fn sweep_line(plan: &Plan, sweep: &Sweep) -> String {
    let title = match plan.kind(sweep.domain) {
        DomainKind::Flat => "sweep",
        DomainKind::Rows => "for each row",
        DomainKind::Inner => "pass",
        DomainKind::Results(collective) => collective.row().noun,
        DomainKind::Values => "stream",
        DomainKind::Serial => "for each element, pass",
    };
    let parts = [
        ("read", touched(plan, &sweep.body, false)),
        ("reduce", nouns(plan, &sweep.folds)),
        ("write", touched(plan, &sweep.body, true)),
    ];
    let parts: Vec<_> =
        parts.iter().filter(|(_, list)| !list.is_empty()).map(|(verb, list)| format!("{verb} {list}")).collect();
    if parts.is_empty() { title.into() } else { format!("{title}: {}", parts.join("; ")) }
}

/// The names of the buffers that the statements themselves write, or read.
fn touched(plan: &Plan, body: &[Stmt], writes: bool) -> String {
    let (graph, mut names) = (&plan.graph, Vec::new());
    for touch in body.iter().filter_map(|stmt| stmt.touch(graph)) {
        // Scratch arrays take turns in one buffer, so the list at the top names them.
        let name = match graph.buffer_of(touch.subscript) {
            buffer if buffer.memory == Memory::DoubleBuffer => "alternating scratch",
            buffer if buffer.memory.is_scratch() => "scratch",
            buffer => &buffer.name,
        };
        if touch.writes == writes && graph.is_memory(touch.subscript) && !names.contains(&name) {
            names.push(name);
        }
    }
    list(names)
}

fn nouns(plan: &Plan, folds: &[ExprId]) -> String {
    let reducer =
        |id: ExprId| plan.graph[id].op.as_fold().map(|it| it.reducer).or_else(|| plan.graph.collective(id).reducer);
    list(folds.iter().filter_map(|&id| Some(reducer(id)?.row().noun)))
}
