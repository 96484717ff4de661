//! The reference for `value_and_grad`: the function runs once more for each element of a variable, with a slope of one
//! in that element. Of large variables only some elements are tried, and the others are unknown.

use super::{Binding, Machine, Scope};
use crate::ast::{Expr, Gradient, Stmt};
use crate::dual::{self, Slope};
use crate::number::Num;
use crate::tensor::Tensor;
use std::rc::Rc;

/// About how many steps go to the slopes of one variable.
const BUDGET: usize = 150_000;
/// What a gradient may cost, as a multiple of its function's work.
const COST: usize = 4;

impl<'a> Machine<'a> {
    pub(super) fn gradient(&mut self, Gradient { value, variables, body, result }: &'a Gradient) -> Option<()> {
        let points: Vec<Tensor> = variables.iter().map(|(_, point)| self.value(point)).collect::<Option<_>>()?;
        let bound = |points: Vec<Tensor>| -> Scope<'a> {
            variables.iter().zip(points).map(|((name, _), x)| (name.clone(), Binding::Local(x))).collect()
        };
        let (budget, work, before) = (self.budget, self.work, self.scope.clone());
        let total = self.run([before.clone(), bound(points.clone())].concat(), body, result)?;
        // What the function assigns to the variables around it is assigned once.
        let after = self.scope[..before.len()].to_vec();
        let (steps, left, work) = (budget - self.budget, self.budget, work + COST * (self.work - work));
        let mut gradients = Vec::new();
        for (k, point) in points.iter().enumerate() {
            let (len, mut data) = (point.data.len(), vec![Num::Unknown; point.data.len()]);
            let tries = (BUDGET / steps).max(2).min(len);
            for at in (0..tries).map(|i| i * (len - 1) / (tries - 1).max(1)) {
                let mut moved = points.clone();
                Rc::make_mut(&mut moved[k].data)[at] = Slope::ONE.beside(point.data[at]);
                self.budget = BUDGET + steps;
                let total = self.run([before.clone(), bound(moved)].concat(), body, result);
                if let (Some(total), Num::Real(..)) = (total, point.data[at]) {
                    data[at] = dual::derivative(total.data[0]);
                }
            }
            gradients.push(Tensor { data: Rc::new(data), on_device: false, ..point.clone() });
        }
        (self.budget, self.work) = (left, work + points.iter().map(|x| x.data.len()).sum::<usize>());
        self.spend(BUDGET.min(steps * points[0].data.len()) / 8)?;
        self.scope = [after, bound(gradients), vec![(value.clone(), Binding::Local(total))]].concat();
        Some(())
    }

    fn run(&mut self, scope: Scope<'a>, body: &'a [Stmt], result: &Expr) -> Option<Tensor> {
        self.scope = scope;
        self.statements(body).and_then(|_| self.value(result))
    }
}
