//! The statements that work on lanes: fused loops, and calls of costly functions between them.

use super::Printer;
use crate::emit::lanes::{Fused, Item, group};
use crate::emit::{list, put};
use crate::graph::{Id, Op};
use crate::plan::{Role, Stmt};
use std::collections::{BTreeMap, BTreeSet};

/// The place that a value is stored to, if it can be computed there.
#[derive(PartialEq)]
pub enum Target {
    Written(Id),
    /// The loop that computes it is also all that loads from the place.
    Updated(Id),
}

pub type Targets = BTreeMap<Id, Target>;

impl Printer<'_> {
    pub(super) fn body(&mut self, body: &[Stmt]) {
        if self.lanes.is_none() {
            return body.iter().for_each(|stmt| self.stmt(stmt));
        }
        let body = &self.trimmed(body);
        let items = group(self.plan, body, |stmt| self.fuses(stmt));
        let (last, targets) = self.targets(&items);
        // What the nest never loads can be written at any time.
        let is_unread = |place: Id| !self.meets(place, false) && self.plan.code.graph[place].args.is_empty();
        let unread = body.iter().filter_map(|stmt| match *stmt {
            Stmt::Store { place, value } if is_unread(place) => Some((value, Target::Written(place))),
            _ => None,
        });
        let unread: Targets = unread.collect();
        for (position, item) in items.iter().enumerate() {
            let own = if Some(position) == last { &targets } else { &unread };
            if let Item::Whole(&Stmt::Let(id)) = *item {
                self.prefetch(id);
            }
            match *item {
                Item::Whole(&Stmt::Let(id)) if targets.values().any(|target| *target == Target::Updated(id)) => {}
                Item::Whole(&Stmt::Let(id)) if self.is_lanes(id) && self.plan.code.access_of(id).is_none() => {
                    self.costly(id, own)
                }
                Item::Whole(Stmt::Sweep(sweep)) if self.plan.classes[sweep.class].role == Role::Values => {
                    self.running(sweep, &unread)
                }
                Item::Whole(stmt) => self.stmt(stmt),
                Item::Loop(ref fused) => self.each(fused, own),
            }
        }
    }

    /// The last computation of a body, which can write straight to where its values are stored, as nothing reads
    /// after it.
    fn targets(&self, items: &[Item]) -> (Option<usize>, Targets) {
        let code = &self.plan.code;
        let last = items.iter().rposition(|item| !matches!(item, Item::Whole(Stmt::Store { .. } | Stmt::Feed { .. })));
        let fused = last.and_then(|last| if let Item::Loop(fused) = &items[last] { Some(fused) } else { None });

        let target = |item: &Item| {
            let Item::Whole(&Stmt::Store { place, value }) = *item else { return None };
            let mut users = items
                .iter()
                .enumerate()
                .filter(|(_, item)| item.uses(self.plan).contains(&place))
                .map(|(user, _)| user);
            // After a loop in registers, `place` names what that left, and not what is in memory.
            let is_loaded = items.iter().any(|item| matches!(*item, Item::Whole(&Stmt::Let(id)) if id == place));
            let is_updated = is_loaded
                && fused.is_some_and(|fused| fused.outputs.contains(&value))
                && users.next() == last
                && users.next().is_none();
            code.operands_of(place)
                .1
                .is_none()
                .then_some((value, if is_updated { Target::Updated(place) } else { Target::Written(place) }))
        };
        (last, items.iter().filter_map(target).collect())
    }

    fn fuses(&self, stmt: &Stmt) -> bool {
        let code = &self.plan.code;
        match *stmt {
            Stmt::Let(id) if self.is_lanes(id) => match code.graph[id].op {
                Op::Apply(prim) => !prim.is_costly(),
                Op::Load { .. } => false,
                _ => true,
            },
            Stmt::Read { variable, .. } | Stmt::Assign { variable, .. } => self.variables.contains(&variable),
            _ => false,
        }
    }

    /// Declares `__o{id}`, where the lanes of `id` are to be written.
    pub(super) fn output(&mut self, id: Id, targets: &Targets) {
        let buffer = self.buffer(&self.ty(id));
        let (method, (cursor, slot)) = match targets.get(&id) {
            Some(&Target::Written(place)) => ("target", self.cursor(place)),
            Some(&Target::Updated(place)) => ("update", self.cursor(place)),
            None => return put!(self, "let __o{id} = {buffer};"),
        };
        put!(self, "let __o{id} = {cursor}.{method}({slot}, {}, {buffer});", self.at());
    }

    fn costly(&mut self, id: Id, targets: &Targets) {
        let Op::Apply(prim) = self.plan.code.graph[id].op else { unreachable!("other lanes are fused") };
        let args: Vec<_> = self.plan.code.graph[id].args.iter().map(|&arg| self.spread(arg)).collect();
        self.output(id, targets);
        let compute = format!("Real::{}_block({}, __o{id})", prim.row().name, list(args));
        match self.remembered.get_mut(&id).map(|is_known| std::mem::replace(is_known, true)) {
            Some(is_known) => {
                put!(self, "let __v{id} = __m{id}.lanes(__at1, {is_known}, __o{id}, |__o{id}| {compute});")
            }
            None => put!(self, "{compute}; let __v{id} = filled(__o{id});"),
        }
    }

    /// A loop is a function of its own: parameters tell LLVM that slices do not alias, and it has SIMD versions.
    fn each(&mut self, fused: &Fused, targets: &Targets) {
        let (code, mut params, mut lines) = (&self.plan.code, BTreeMap::new(), Vec::new());
        let operands = fused.stmts.iter().flat_map(|stmt| stmt.operands(&code.graph));
        for id in operands.filter(|id| !fused.defined.contains(id) && !self.is_literal(*id)).collect::<BTreeSet<_>>() {
            if let Some((new, _)) = targets.iter().find(|(_, target)| **target == Target::Updated(id)) {
                lines.push(format!("let __v{id} = __o{new}.get_unchecked(__k).assume_init();"));
                continue;
            }
            params.insert(
                format!("__v{id}"),
                if self.is_lanes(id) { format!("&[{}]", self.ty(id)) } else { self.ty(id) },
            );
            lines.extend(self.is_lanes(id).then(|| format!("let __v{id} = *__v{id}.get_unchecked(__k);")));
        }
        for &stmt in &fused.stmts {
            if let Stmt::Read { variable, id } | Stmt::Assign { variable, value: id } = *stmt {
                params.insert(format!("__x{variable}"), format!("&mut [{}]", self.ty(id)));
            }
            lines.push(match *stmt {
                Stmt::Read { id, variable } => format!("let __v{id} = *__x{variable}.get_unchecked(__k);"),
                Stmt::Assign { variable, value } => {
                    format!("*__x{variable}.get_unchecked_mut(__k) = {};", self.value(value))
                }

                Stmt::Let(id) => format!("let __v{id}: {} = {};", self.ty(id), self.expression(id)),
                _ => unreachable!("nothing else fuses"),
            });
        }
        for &id in &fused.outputs {
            self.output(id, targets);
            params.insert(format!("__o{id}"), format!("&mut [MaybeUninit<{}>]", self.ty(id)));
            lines.push(format!("__o{id}.get_unchecked_mut(__k).write(__v{id});"));
        }
        let params = list(params.iter().map(|(name, ty)| format!("{name}: {ty}")));
        put!(
            self,
            "__fuse::each!([{}] [{}] ({params}) __k < {}.len => {{ {} }});",
            self.bounds,
            self.generics,
            self.at(),
            lines.join(" ")
        );
        fused.outputs.iter().for_each(|id| put!(self, "let __v{id} = filled(__o{id});"));
    }
}
