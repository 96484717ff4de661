//! Complex arithmetic. The evaluator has only real numbers, so each value comes with expressions for its two parts.

use super::Generator;
use super::arrays::plain;
use crate::ast::{Expr, Type};
use crate::number::Ty;
use crate::tensor::spliced;

struct Complex {
    written: Expr,
    parts: [Expr; 2],
}

fn both(op: &str, a: &Expr, b: &Expr) -> Expr {
    Expr::call(op, [a.clone(), b.clone()])
}

impl Generator {
    /// A real array that is taken from a complex one.
    pub(super) fn complex(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        plain(of)
            .filter(|shape| !shape.is_empty() && matches!(of.ty, Ty::F32 | Ty::F64) && !self.program.differentiates)?;
        let Complex { written, parts: [re, im] } = self.complex_value(of, depth + 1);
        let name = self.random.word("re re im im norm_sqr abs arg");
        let meaning = match name {
            "re" => re.clone(),
            "im" => im.clone(),
            "norm_sqr" => both("+", &both("*", &re, &re), &both("*", &im, &im)),
            "abs" => both("hypot", &re, &im),
            _ => both("atan2", &im, &re),
        };
        // A fault in the part that is not taken may be reported too.
        let (parts, first) = (Expr::List(vec![meaning, re, im]), crate::ast::Pick::At(Expr::int(0)));
        let meaning = Expr::call("stack", [parts, Expr::int(0)]).index(vec![first]);
        Some(Expr::Alike(Box::new([Expr::call(name, [written]), meaning])))
    }

    fn complex_value(&mut self, of: &Type, depth: usize) -> Complex {
        if depth == 0 || self.random.percent(20) {
            let parts = [(); 2].map(|()| self.expr(of, 0));
            return Complex { written: Expr::call("Complex::new", parts.clone()), parts };
        }
        let form = self.random.below(8);
        let (k, extent) = (self.random.below(of.shape.len()), self.any_extent());
        let is_reduced = form == 0 && of.shape.len() < 3;
        let from = if is_reduced { of.shaped(&spliced(&of.shape, k, 0, &[extent])) } else { of.clone() };
        let Complex { written, parts: [a, b] } = self.complex_value(&from, depth - 1);
        let on_each = |name: &str, with: &Expr| Complex {
            written: both(name, &written, with),
            parts: [both(name, &a, with), both(name, &b, with)],
        };
        match form {
            _ if is_reduced => on_each("sum_axis", &Expr::int(k as i64)),
            0 | 1 => on_each(self.random.word("flip cumsum_axis"), &Expr::int(k as i64)),
            2 => on_each(self.random.word("* /"), &self.expr(of, 0)),
            3 => Complex { written: Expr::call("conj", [written]), parts: [a, Expr::call("neg", [b])] },
            _ => {
                let Complex { written: other, parts: [c, d] } = self.complex_value(of, depth - 1);
                if form == 4 {
                    let mask = self.expr(&of.holding(Ty::Bool), 0);
                    let choose = |yes, no| Expr::If(Box::new([mask.clone(), yes, no]));
                    return Complex { written: choose(written, other), parts: [choose(a, c), choose(b, d)] };
                }
                let op = self.random.word("+ - * *");
                let parts = match op {
                    "*" => [
                        both("-", &both("*", &a, &c), &both("*", &b, &d)),
                        both("+", &both("*", &a, &d), &both("*", &b, &c)),
                    ],
                    _ => [both(op, &a, &c), both(op, &b, &d)],
                };
                Complex { written: both(op, &written, &other), parts }
            }
        }
    }
}
