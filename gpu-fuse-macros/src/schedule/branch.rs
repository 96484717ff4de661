//! Puts the work that only one side of a choice on a scalar needs under an `if`.
//!
//! ```text
//! sweep { a = x[i];   t = tan(a);   y[i] = select(slow, t, a) }
//! ```
//! becomes
//! ```text
//! sweep { a = x[i];   var t = 0;   if slow { t = tan(a) }   y[i] = select(slow, t, a) }
//! ```
//! All threads agree on a scalar, so they take the same side. Whole tasks have had their guards since lowering.

use crate::loop_ir::{ExprId, Graph, Plan, Stmt, Variable};
use crate::ops::{Elementwise, LOAD};
use std::collections::{BTreeMap, HashMap, HashSet};

/// A side of a choice: its condition, and whether that holds there.
type Side = (ExprId, bool);

/// Work that costs less than this is quicker done than skipped.
const WORTH_A_BRANCH: usize = 2 * LOAD;

pub fn branch(plan: &mut Plan) {
    let graph = &plan.graph;
    if graph.ids().any(|id| as_choice(graph, id).is_some() && !graph.on_host(id)) {
        let mut brancher = Brancher { graph: &mut plan.graph, needs: HashMap::new() };
        plan.body = brancher.body(std::mem::take(&mut plan.body), &[], false);
    }
}

/// The operands of `id`, if it is a choice on a scalar.
fn as_choice(graph: &Graph, id: ExprId) -> Option<&[ExprId]> {
    graph[id].op.as_map(Elementwise::Select).filter(|operands| graph.depth(operands[0]) == 0)
}

struct Brancher<'a> {
    graph: &'a mut Graph,
    /// For each value that later statements use, the sides that all those uses are within, outermost first.
    needs: HashMap<ExprId, Vec<Side>>,
}

impl Brancher<'_> {
    /// All of `body` is within the sides `outer`.
    fn body(&mut self, body: Vec<Stmt>, outer: &[Side], is_in_sweep: bool) -> Vec<Stmt> {
        let mut marked = Vec::new();
        for mut stmt in body.into_iter().rev() {
            let needs = stmt.defined().iter().filter_map(|id| self.needs.remove(id));
            let needs = needs.reduce(|a, b| common(a, &b)).filter(|_| self.may_move(&stmt, is_in_sweep));
            let sides = needs.filter(|sides| sides.starts_with(outer)).unwrap_or_else(|| outer.to_vec());
            let is_in_sweep = is_in_sweep || stmt.as_sweep().is_some();
            stmt.bodies_mut().iter_mut().for_each(|body| *body = self.body(std::mem::take(body), &sides, is_in_sweep));
            let condition = stmt.as_let().and_then(|id| as_choice(self.graph, id)).map(|operands| operands[0]);
            for (position, operand) in stmt.operands(self.graph).into_iter().enumerate() {
                let side = condition.filter(|_| position > 0).map(|condition| (condition, position == 1));
                let within: Vec<_> = sides.iter().copied().chain(side).collect();
                let known = self.needs.remove(&operand);
                self.needs.insert(operand, known.map_or(within.clone(), |known| common(known, &within)));
            }
            marked.push((stmt, sides[outer.len()..].to_vec()));
        }
        marked.reverse();
        self.gather(marked, &HashSet::new(), &HashSet::new())
    }

    /// Whether a statement only computes its values. Outside sweeps, memory may change before it is needed.
    fn may_move(&self, stmt: &Stmt, is_in_sweep: bool) -> bool {
        let own: Vec<_> = stmt.walk().filter_map(|(stmt, _)| stmt.as_sweep()).flat_map(|sweep| &sweep.folds).collect();
        let has_effect = |(within, _): (&Stmt, _)| {
            matches!(within, Stmt::Store { .. } | Stmt::Loop { .. })
                || matches!(within, Stmt::Feed { fold, .. } if !own.contains(&fold))
        };
        match (stmt.as_let(), stmt.as_sweep()) {
            (Some(id), _) => is_in_sweep || self.graph[id].op.as_load().is_none(),
            (_, Some(sweep)) => {
                is_in_sweep
                    && self.graph[sweep.folds.first().copied().unwrap_or(Graph::ZERO)].op.as_fold().is_some()
                    && !stmt.walk().any(has_effect)
            }
            _ => false,
        }
    }

    /// Holds the statements of each side back until another needs them, and then writes them together.
    /// `used_after` has the values that are used after all of `marked`, and `defined_after` those that are defined then.
    fn gather(
        &mut self,
        marked: Vec<(Stmt, Vec<Side>)>,
        used_after: &HashSet<ExprId>,
        defined_after: &HashSet<ExprId>,
    ) -> Vec<Stmt> {
        if marked.iter().all(|(_, sides)| sides.is_empty()) {
            return marked.into_iter().map(|(stmt, _)| stmt).collect();
        }
        // The last position at which each value is used, and the values that are yet to be defined.
        let uses = marked.iter().enumerate().flat_map(|(at, (stmt, _))| self.graph.uses(stmt).map(move |id| (id, at)));
        let last_uses: HashMap<_, _> = uses.chain(used_after.iter().map(|&id| (id, usize::MAX))).collect();
        let within = marked.iter().flat_map(|(stmt, _)| stmt.walk()).flat_map(|(stmt, _)| stmt.defined());
        let mut to_come: HashSet<_> = within.chain(defined_after).copied().collect();

        let (mut out, mut held) = (Vec::new(), BTreeMap::<Side, Vec<(Stmt, Vec<Side>)>>::new());
        let end = marked.len();
        for (position, next) in marked.into_iter().map(Some).chain([None]).enumerate() {
            if let Some((stmt, sides @ [_, ..])) = next.as_ref().map(|(stmt, sides)| (stmt, &sides[..])) {
                held.entry(sides[0]).or_default().push((stmt.clone(), sides[1..].to_vec()));
                continue;
            }
            let stmt = next.map(|(stmt, _)| stmt);
            let used: HashSet<_> = stmt.iter().flat_map(|stmt| self.graph.uses(stmt)).collect();
            // A load must not be put off past a store.
            let writes = stmt.iter().any(|it| self.graph.touches(std::slice::from_ref(it)).any(|touch| touch.writes));
            let is_due = |group: &[(Stmt, Vec<Side>)]| {
                position == end
                    || writes
                    || group.iter().flat_map(|(stmt, _)| stmt.defined()).any(|id| used.contains(id))
            };
            for side in held.iter().filter(|(_, group)| is_due(group)).map(|(&side, _)| side).collect::<Vec<_>>() {
                let group = held.remove(&side).expect("it is held");
                let values = group.iter().flat_map(|(stmt, _)| stmt.defined()).copied();
                let escaping: HashSet<_> =
                    values.filter(|id| last_uses.get(id).is_some_and(|&at| at >= position)).collect();
                group.iter().flat_map(|(stmt, _)| stmt.defined()).for_each(|id| _ = to_come.remove(id));
                let is_known = !to_come.contains(&side.0);
                let body = self.gather(group, &escaping, &to_come);
                out.extend(if is_known && self.cost(&body) >= WORTH_A_BRANCH {
                    self.under(side, body, escaping)
                } else {
                    body
                });
            }
            stmt.iter().flat_map(Stmt::defined).for_each(|id| _ = to_come.remove(id));
            out.extend(stmt);
        }
        out
    }

    fn cost(&self, body: &[Stmt]) -> usize {
        let cost = |stmt: &Stmt| match stmt.as_let().map(|id| &self.graph[id].op) {
            Some(op) if op.as_load().is_some() => WORTH_A_BRANCH,
            Some(op) => op.as_prim().map_or(1, |prim| prim.cost()),
            None => WORTH_A_BRANCH,
        };
        body.iter().map(cost).sum()
    }

    /// `body` under an `if`, from which the `escaping` values come out through variables.
    fn under(&mut self, (condition, holds): Side, mut body: Vec<Stmt>, escaping: HashSet<ExprId>) -> Vec<Stmt> {
        let (mut before, mut after, mut escaping) = (Vec::new(), Vec::new(), Vec::from_iter(escaping));
        escaping.sort();
        for id in escaping {
            let own = Variable { ty: self.graph[id].ty, indices: self.graph.indices(id) };
            let variable = self.graph.variables.push(own);
            before.push(Stmt::Declare { variable, copy_of: None });
            body.push(Stmt::Assign { variable, value: id });
            after.push(Stmt::Read { id, variable });
        }
        before.push(Stmt::If { condition, sides: if holds { [body, Vec::new()] } else { [Vec::new(), body] } });
        [before, after].concat()
    }
}

/// The sides that two uses are both within.
fn common(mut a: Vec<Side>, b: &[Side]) -> Vec<Side> {
    a.truncate(a.iter().zip(b).take_while(|(a, b)| a == b).count());
    a
}
