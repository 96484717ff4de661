//! Prints the CPU's arithmetic on a block: loops over the lanes, and calls of costly functions between them.

use super::{Printer, declaration, lane, lane_mut};
use crate::backend::cpu::outline::{Reuse, Target, Targets};
use crate::backend::lanes::LaneLoop;
use crate::loop_ir::{ExprId, Stmt};
use crate::ops::{Elementwise, Form, Prim, PrimRow};
use crate::text::{list, put};
use std::collections::{BTreeMap, BTreeSet};

/// The operations whose result is one of their operands.
const CHOICES: &[Prim] = &[Prim::Min, Prim::Max, Prim::Minimum, Prim::Maximum, Prim::Clamp];

impl Printer<'_> {
    /// Declares `__o{id}`, where the lanes of `id` are to be written.
    pub(super) fn output(&mut self, id: ExprId, target: Option<Target>) {
        let buffer = self.buffer(&self.ty(id));
        let (method, place) = match target {
            Some(Target::Written(place)) => ("target", place),
            Some(Target::Updated(place)) => ("update", place),
            None => return self.bind(format!("__o{id}"), "_", &buffer),
        };
        let mut lanes = format!("Cursor::{}, {buffer})", self.on_block(method, place, true));
        if self.at.graph.load(place).guard.is_some() {
            lanes = format!("if {} {{ {lanes} }} else {{ zeros({buffer}) }}", self.guard(place));
        }
        self.bind(format!("__o{id}"), "_", &lanes);
    }

    pub(super) fn costly(&mut self, id: ExprId, target: Option<Target>, reuse: Option<Reuse>) {
        let graph = self.at.graph;
        let PrimRow { name, form, .. } = *graph[id].op.as_prim().expect("it is a costly function").row();
        // A draw takes one value for all the lanes as it is.
        let lanes = |&it: &ExprId| match form == Form::Draw && !self.at.varies(it) {
            true => format!("&[{}]", self.value(it)),
            false => self.spread(it),
        };
        let operands = list(graph.operands(id).iter().map(lanes));
        self.output(id, target);
        let compute = match form == Form::Draw {
            true => format!("{name}_block::<{}>({operands}, __o{id})", graph[id].ty),
            false => format!("Real::{name}_block({operands}, __o{id})"),
        };
        match reuse.map(|reuse| reuse == Reuse::Again) {
            Some(is_known) => {
                put!(self, "let __v{id} = Reused::lanes(&__m{id}, __at1, {is_known}, __o{id}, |__o{id}| {compute});")
            }
            None => put!(self, "{compute}; let __v{id} = filled(__o{id});"),
        }
    }

    pub(super) fn each(&mut self, each: &LaneLoop, masks: &[ExprId], targets: &Targets) {
        let (graph, mut params, mut lines) = (self.at.graph, BTreeMap::new(), Vec::new());
        let mut slices = String::new();
        let operands: BTreeSet<_> = each.stmts.iter().flat_map(|stmt| stmt.operands(graph)).collect();
        for &id in operands.difference(&each.defined).filter(|&&id| graph.as_literal(id).is_none()) {
            if let Some((new, _)) = targets.iter().find(|(_, target)| **target == Target::Updated(id)) {
                lines.push(format!("let __v{id} = {};", lane(&format!("__o{new}"), &self.ty(id))));
            } else if self.at.varies(id) {
                params.insert(format!("__v{id}"), format!("&[{}]", self.ty(id)));
                slices += &format!("let __v{id} = exactly(__v{id}, __len); ");
                lines.push(format!(
                    "let __v{id} = {}__v{id}[__k];",
                    if masks.contains(&id) { "__WHOLE || " } else { "" }
                ));
            } else {
                params.insert(format!("__v{id}"), self.ty(id));
            }
        }
        let computed = each.stmts.iter().filter_map(|stmt| stmt.as_let());
        lines.push(declaration(&computed.map(|id| (format!("__v{id}"), self.ty(id))).collect()));
        for &stmt in &each.stmts {
            if let Stmt::Read { variable, id } | Stmt::Assign { variable, value: id } = *stmt {
                params.insert(format!("__x{variable}"), format!("&mut [{}]", self.ty(id)));
            }
            lines.push(self.lane_statement(stmt));
        }
        for &id in &each.outputs {
            self.output(id, targets.get(&id).copied());
            params.insert(format!("__o{id}"), format!("&mut [MaybeUninit<{}>]", self.ty(id)));
            let value = if matches!(targets.get(&id), Some(Target::Updated(_))) {
                self.stored_back(id)
            } else {
                self.value(id)
            };
            lines.push(format!("{} = {value};", lane_mut(&format!("__o{id}"), &self.ty(id))));
        }
        put!(self, "let __len = {}.len;", self.block());
        params.insert("__len".into(), "usize".into());
        let body = lines.join(" ");
        let updated = each.outputs.iter().copied().filter(|id| matches!(targets.get(id), Some(Target::Updated(_))));
        let assigned = each
            .stmts
            .iter()
            .filter_map(|stmt| if let Stmt::Assign { value, .. } = stmt { Some(*value) } else { None });
        if updated.chain(assigned).any(|id| self.is_choice(id)) {
            put!(self, "let __zero = black_box(0);");
            params.insert("__zero".into(), "u64".into());
        }
        let code =
            format!("let (mut __k, __len) = (0, bounded(__len)); {slices}while __k < __len {{ {body} __k += 1; }}");
        if masks.is_empty() {
            self.versions(&params, &code);
        } else {
            let tests = Vec::from_iter(masks.iter().map(|id| format!("is_whole(__v{id})")));
            put!(self, open "if {} {{", tests.join(" && "));
            self.versions(&params, &format!("const __WHOLE: bool = true; {code}"));
            put!(self, reopen "}} else {{");
            self.versions(&params, &format!("const __WHOLE: bool = false; {code}"));
            put!(self, close "}}");
        }
        each.outputs.iter().for_each(|id| put!(self, "let __v{id} = filled(__o{id});"));
    }

    /// A loop is a function of its own: parameters tell LLVM that slices do not alias, and it has SIMD versions.
    pub(super) fn versions(&mut self, params: &BTreeMap<String, String>, body: &str) {
        let params = list(params.iter().map(|(name, ty)| format!("{name}: {ty}")));
        put!(self, "__fuse::versions!([{}] [{}] ({params}) {{ {body} }});", self.bounds, self.generics);
    }

    fn is_choice(&self, id: ExprId) -> bool {
        let op = &self.at.graph[id].op;
        op.as_map(Elementwise::Select).is_some() || op.as_prim().is_some_and(|prim| CHOICES.contains(&prim))
    }

    /// `id`, for a place whose old value it may be.
    fn stored_back(&self, id: ExprId) -> String {
        if self.is_choice(id) { format!("disguised({}, __zero)", self.value(id)) } else { self.value(id) }
    }

    fn lane_statement(&self, stmt: &Stmt) -> String {
        if let Stmt::Read { id, variable } = *stmt {
            format!("let __v{id} = {};", lane(&format!("__x{variable}"), &self.ty(id)))
        } else if let Stmt::Assign { variable, value } = *stmt {
            format!("{} = {};", lane_mut(&format!("__x{variable}"), &self.ty(value)), self.stored_back(value))
        } else {
            let id = stmt.as_let().expect("nothing else runs lane by lane");
            format!("__v{id} = {};", self.expression(id))
        }
    }
}
