//! The private functions of a `#[fuse] mod`. A helper is written when a call first needs it, and may be called again.

use super::Generator;
use crate::ast::{Expr, Extent, Function, HelperCall, Output, Pick, Role, Stmt, Type};
use crate::number::Ty;
use std::mem::{replace, take};

const MOST_HELPERS: usize = 4;

impl Generator {
    pub(super) fn helper_call(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let known = self.known_helper(|helper| !helper.outputs.is_empty());
        let helper = known.or_else(|| {
            let mut of = of.clone();
            of.shape.retain(|extent| *extent != Extent::Unit);
            self.new_helper(|this| {
                // The call may stand in a choice between elements, where there can be no branch or loop.
                let count = this.random.below(3);
                this.function.body = this.statements(count, 0);
                let (value, to_host) =
                    (this.expr(&of, 2), of.shape.is_empty() && !Ty::NARROW.contains(&of.ty) && this.random.percent(50));
                this.function.outputs.push(Output { value, of, to_host });
            })
        })?;
        let (call, returns) = (self.call_of(&helper, depth.min(1)), &helper.outputs[0].of);
        let result = self.adapt(Expr::Helper(call), returns, &of.shape)?;
        Some(self.convert(result, returns.ty, of.ty))
    }

    /// Lends a variable, or a slice of it, to a helper.
    pub(super) fn update(&mut self, depth: usize) -> Option<Vec<Stmt>> {
        let variable = self.any_mutable().filter(|variable| !variable.of.shape.contains(&Extent::Unit))?;
        let (mut part, mut picks): (Type, Vec<Pick>) = (variable.of, Vec::new());
        if self.random.percent(30) {
            for extent in &mut part.shape {
                let whole = replace(extent, extent.plus(-self.random.between(0, 1)).unwrap_or(*extent));
                picks.push(self.range(whole, *extent)?);
            }
        }
        // With no depth left this may be in a helper that must have no control flow, and a known one may have some.
        let fits = |helper: &Function| depth > 0 && helper.outputs.is_empty() && helper.params[0].of == part;
        let helper = self.known_helper(fits).or_else(|| {
            self.new_helper(|this| {
                this.parameter(&part, Role::Mutable);
                this.function.body = this.block(if depth == 0 { 1 } else { 2 });
            })
        })?;
        Some(vec![Stmt::Update { name: variable.name, picks, call: self.call_of(&helper, 1) }])
    }

    fn known_helper(&mut self, fits: impl Fn(&Function) -> bool) -> Option<Function> {
        let known = self.random.pick_any(self.program.helpers.iter().filter(|helper| fits(helper)));
        known.filter(|_| self.random.percent(50)).cloned()
    }

    /// `write` sees nothing of the function that needs the helper.
    fn new_helper(&mut self, write: impl FnOnce(&mut Self)) -> Option<Function> {
        if self.program.helpers.len() + self.open_helpers >= MOST_HELPERS {
            return None;
        }
        let helper = Function { name: self.name("g"), generic: self.helpers_generic, ..Function::default() };
        let caller = replace(&mut self.function, helper);
        let scope = (take(&mut self.locals), take(&mut self.closures), take(&mut self.loops));
        let position = (take(&mut self.target), take(&mut self.in_closure));
        self.open_helpers += 1;
        write(self);
        self.open_helpers -= 1;
        (self.locals, self.closures, self.loops) = scope;
        (self.target, self.in_closure) = position;
        self.program.helpers.push(replace(&mut self.function, caller));
        self.program.helpers.last().cloned()
    }

    fn call_of(&mut self, helper: &Function, depth: usize) -> HelperCall {
        let args = helper.params.iter().filter_map(|param| match param.role {
            Role::Mutable => None,
            Role::Input | Role::Host => Some(self.expr(&param.of, depth)),
            Role::Indices(_) | Role::Offsets(_) => Some(self.parameter(&param.of, param.role)),
        });
        let args = args.collect();
        let is_inferred = |ty| helper.params.iter().any(|param| param.of.ty == ty);
        let turbofish = helper.generic.filter(|&ty| !is_inferred(ty) || self.random.percent(30));
        HelperCall { name: helper.name.clone(), is_method: self.random.percent(40), turbofish, args }
    }
}
