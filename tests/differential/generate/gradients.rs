//! `value_and_grad` of a closure, which holds any statements that have a gradient.

use super::Generator;
use crate::ast::{Expr, Gradient, Stmt, Type};
use std::mem::take;

impl Generator {
    pub(super) fn gradient(&mut self, _: usize) -> Option<Vec<Stmt>> {
        let ty = self.types[0];
        let mut types = vec![Type::new(ty, &[])];
        while types[0].shape.is_empty() {
            types[0] = self.any_type().holding(ty);
        }
        types.extend(self.random.percent(40).then(|| self.any_type().holding(ty)));
        let variables = Vec::from_iter(types.iter().map(|of| {
            let depth = self.random.pick(&[0, 0, 1]);
            (self.name("a"), self.expr(of, depth))
        }));

        // The closure leaves no loop that is outside it.
        let (outer, closures, loops) = (self.locals.clone(), self.closures.len(), take(&mut self.loops));
        self.in_gradient = true;
        let mut body = Vec::new();
        for ((name, _), of) in variables.iter().zip(&types) {
            self.declare(name, of.clone(), false, None);
            if self.random.percent(70) {
                let copy = self.name("v");
                self.declare(&copy, of.clone(), true, None);
                body.push(Stmt::Let { mutable: true, bindings: vec![(copy, Expr::Name(name.clone()))] });
            }
        }
        let count = body.len().min(1) + self.random.below(3);
        body.extend(self.statements(count, 2));
        let result = self.total(outer.len());
        self.in_gradient = false;
        self.closures.truncate(closures);
        (self.locals, self.loops) = (outer, loops);

        let value = self.name("v");
        self.declare(&value, Type::new(ty, &[]), false, None);
        variables.iter().zip(types).for_each(|((name, _), of)| self.declare(name, of, false, None));
        Some(vec![Stmt::Gradient(Gradient { value, variables, body, result })])
    }

    /// A scalar that depends on the variables, and on each of the locals from `first` on that nothing has read.
    fn total(&mut self, first: usize) -> Expr {
        let scalar = Type::new(self.types[0], &[]);
        let mut total = self.expr(&scalar, 2);
        let locals = self.locals[first..].to_vec();
        for local in locals {
            if local.of.ty.is_float() && (local.mutable || !local.used || local.name.starts_with('a')) {
                self.target = Some(local.name.clone());
                let depth = self.random.pick(&[0, 1, 2]);
                let term = Expr::call("*", [Expr::Name(local.name), self.expr(&local.of, depth)]);
                self.target = None;
                let term = if local.of.shape.is_empty() { term } else { Expr::call("sum", [term]) };
                let sum = Expr::call("+", [total, Expr::Typed(scalar.clone(), Box::new(term.cast(scalar.ty)))]);
                total = Expr::Typed(scalar.clone(), Box::new(sum));
            }
        }
        total
    }
}
