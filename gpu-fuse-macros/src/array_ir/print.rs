//! Prints a program of the array IR.
//!
//! `x.0` is the first extent of the parameter `x`, and `f32[x.0]` a vector of that length. Literals, extents and inputs
//! stand where they are used. Nodes that nothing needs are left out.

use super::{Collective, Commit, DoubleBuffer, NodeId, Op, Pick, Program, RegionId, Step, StorageKind, Write};
use crate::text::{Text, list, put};
use crate::types::Ty;
use std::collections::BTreeSet;
use std::fmt;

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer = Printer { program: self, live: live_nodes(self), out: Text::default() };
        printer.storages();
        printer.host();
        printer.steps(&self.body);
        f.write_str(&printer.out.finish())
    }
}

fn live_nodes(program: &Program) -> BTreeSet<NodeId> {
    let graph = &program.graph;
    let values = program.live_nodes();
    let extents = values.iter().map(|&id| &graph[id].shape).chain(program.storages.iter().map(|it| &it.shape));
    let host = program.checks.iter().flat_map(|check| check.operands()).chain(program.exports.iter().copied());
    graph.reachable(extents.flatten().copied().chain(host), |_| true).into_iter().chain(values).collect()
}

struct Printer<'a> {
    program: &'a Program,
    live: BTreeSet<NodeId>,
    out: Text,
}

impl Printer<'_> {
    fn storages(&mut self) {
        let program = self.program;
        for (id, storage) in program.storages.iter_enumerated() {
            let kind = match storage.kind {
                StorageKind::ReadOnly(operand) => format!("&{}", program.params[operand]),
                StorageKind::Writable(operand) => {
                    program.params.get(operand).map_or("returned array".into(), |name| format!("&mut {name}"))
                }
                StorageKind::Result(_) => "returned number".into(),
                StorageKind::Status => "status".into(),
                StorageKind::Log(print) => format!("{print:?}"),
                StorageKind::Variable { shares: None } => "variable".into(),
                StorageKind::Variable { shares: Some(shared) } => format!("variable in {shared:?}"),
            };
            let halves = match &storage.double_buffer {
                None => String::new(),
                Some(DoubleBuffer { window: None }) => ", double buffer".into(),
                Some(DoubleBuffer { window: Some(window) }) => format!(", double buffer{}", self.picks(&window.picks)),
            };
            put!(self, "{id:?}: {} = {kind}{halves}", self.ty(storage.ty, &storage.shape));
        }
    }

    fn host(&mut self) {
        let program = self.program;
        self.nodes(|id| program.graph.on_host(id));
        for (export, &value) in program.exports.iter_enumerated() {
            put!(self, "{export:?} = {}", self.operand(value));
        }
        for check in &program.checks {
            put!(self, "refuse if {}: {:?}", self.operand(check.fails), check.problem);
        }
        for &(a, b) in &program.equal {
            put!(self, "assume {} == {}", self.operand(a), self.operand(b));
        }
    }

    fn steps(&mut self, steps: &[Step<NodeId>]) {
        for step in steps {
            match step {
                Step::Region(region) => self.region(*region),
                Step::If { condition, sides: [taken, other] } => {
                    put!(self, open "if {} {{", self.operand(*condition));
                    self.steps(taken);
                    if !other.is_empty() {
                        put!(self, reopen "}} else {{");
                        self.steps(other);
                    }
                    put!(self, close "}}");
                }
                Step::Loop { label, body } => {
                    put!(self, open "{label:?}: loop {{");
                    self.steps(body);
                    put!(self, close "}}");
                }
                Step::Jump(jump) => put!(self, "{} {:?}", jump.keyword(), jump.label()),
            }
        }
    }

    fn region(&mut self, region: RegionId) {
        let graph = &self.program.graph;
        put!(self, "{region:?}{}:", if self.program.swept_by_rows.contains(&region) { ", by rows" } else { "" });
        self.nodes(|id| !graph.on_host(id) && graph[id].region == region);
        for &Write { storage, value, swaps } in &self.program.regions[region].writes {
            put!(self, "write {storage:?} = {value:?}{}", if swaps { ", swap" } else { "" });
        }
        for &Commit { storage, value, join } in &self.program.regions[region].commits {
            let join = join.map_or(String::new(), |join| format!(" for {join:?}"));
            put!(self, "commit {storage:?} = {}{join}", self.operand(value));
        }
    }

    fn nodes(&mut self, wanted: impl Fn(NodeId) -> bool) {
        let ids: Vec<_> = self.live.iter().copied().filter(|&id| wanted(id) && !self.stands_inline(id)).collect();
        for id in ids {
            let (node, stored) =
                (&self.program.graph[id], if self.program.stored.contains(&id) { ", stored" } else { "" });
            let once =
                self.program.invariant.get(&id).map_or(String::new(), |region| format!(", once after {region:?}"));
            put!(self, "{id:?}: {} = {}{stored}{once}", self.ty(node.ty, &node.shape), self.operation(id));
        }
    }

    fn stands_inline(&self, id: NodeId) -> bool {
        self.program.graph.on_host(id) && self.program.graph.operands(id).is_empty()
    }

    fn operand(&self, id: NodeId) -> String {
        if self.stands_inline(id) { self.operation(id) } else { format!("{id:?}") }
    }

    fn operands(&self, ids: &[NodeId]) -> String {
        list(ids.iter().map(|&id| self.operand(id)))
    }

    fn ty(&self, ty: Ty, shape: &[NodeId]) -> String {
        if shape.is_empty() { ty.to_string() } else { format!("{ty}[{}]", self.operands(shape)) }
    }

    fn operation(&self, id: NodeId) -> String {
        let node = &self.program.graph[id];
        match &node.op {
            Op::Literal(literal) => literal.show(node.ty),
            Op::Unit => "unit".into(),
            Op::Input(input) => format!("{input:?}"),
            Op::Extent { param, axis } => format!("{}.{axis}", self.program.params[*param]),
            Op::Map(operation, operands) => format!("{operation}({})", self.operands(operands)),
            Op::State(storage) => format!("state {storage:?}"),
            &Op::Counter { value, low, high, is_inclusive } => {
                let [value, low, high] = [value, low, high].map(|id| self.operand(id));
                format!("{value} in {low}..{}{high}", if is_inclusive { "=" } else { "" })
            }
            Op::Position => "position".into(),
            Op::View { source, picks } => format!("view {}{}", self.operand(*source), self.picks(picks)),
            Op::Update { old, new, picks } => {
                format!("update {}{} with {}", self.operand(*old), self.picks(picks), self.operand(*new))
            }
            Op::Reduce { reducer, source, axes } => format!("reduce {reducer:?} {source:?} over {axes:?}"),
            Op::Blank => "blank".into(),
            Op::Collective(collective) => {
                let name = collective.kind(node.shape.len()).row().name;
                let how = if let Collective::Scan { reducer, axis, .. } = collective {
                    format!(" by {reducer:?} along {axis}")
                } else if let Collective::Scatter { reducer, whole, rounds, .. } = *collective {
                    let by = reducer.map_or(String::new(), |reducer| format!(" by {reducer:?}"));
                    format!("{by}, {whole} axes whole{}", if rounds { ", rounded" } else { "" })
                } else {
                    String::new()
                };
                format!("{name}({}){how}", self.operands(self.program.graph.operands(id)))
            }
        }
    }

    /// The index into a view's source. `i0`, `i1` and so on are the view's own indices.
    fn picks(&self, picks: &[Pick]) -> String {
        let unless = |id: NodeId, neutral: i128, word: &str| match self.program.graph.as_integer(id) {
            Some(value) if value == neutral => String::new(),
            Some(_) | None => format!(" {word} {}", self.operand(id)),
        };
        let pick = |pick: &Pick| match *pick {
            Pick::Along { axis, start, step, in_range, .. } => {
                format!("i{axis}{}{}{}", unless(step, 1, "*"), unless(start, 0, "+"), unless(in_range, 1, "if"))
            }
            Pick::Sum { steps, .. } => {
                Vec::from_iter(pick.followed().iter().map(|axis| format!("i{axis}{}", unless(steps[axis], 1, "*"))))
                    .join(" + ")
            }
            Pick::At { index, in_range } => format!("{}{}", self.operand(index), unless(in_range, 1, "if")),
        };
        format!("[{}]", list(picks.iter().map(pick)))
    }
}
