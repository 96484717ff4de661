//! Expressions that work element by element.

use super::Generator;
use crate::ast::{Expr, Extent, Type};
use crate::elementwise::divides;
use crate::number::{Num, Ty};

const EXACT: &str = "neg abs signum floor ceil round round_ties_even trunc fract recip sqrt";
const APPROXIMATE: &str = "rsqrt cbrt exp exp2 exp_m1 ln log2 log10 ln_1p sin cos tan asin acos atan sinh cosh tanh \
                           asinh acosh atanh erf erfc sigmoid";

impl Generator {
    /// A shape that broadcasts to `of`.
    pub(super) fn narrowed(&mut self, of: &Type) -> Type {
        let dropped = if self.random.percent(65) { 0 } else { self.random.below(of.shape.len() + 1) };
        let chance = if of.shape.len() > 1 { 15 } else { 2 };
        let shape =
            of.shape[dropped..].iter().map(|&extent| if self.random.percent(chance) { Extent::Unit } else { extent });
        Type { ty: of.ty, shape: shape.collect() }
    }

    /// A literal that follows an operand of the same type.
    pub(super) fn literal(&mut self, ty: Ty) -> Expr {
        if let Some(constant) = self.host_constant(ty) {
            return constant;
        }
        let value = match self.random.below(12) {
            0 if ty.is_float() => Num::exactly(self.random.pick(&[0.5, -0.25, -0.0, 1.5])),
            1 if ty.is_float() && !ty.is_half() => Num::exactly(self.random.pick(&[0.1, 1e10, -1e-3])),
            2 if ty.is_float() && self.random.percent(40) => {
                return Expr::Literal(
                    ty,
                    Num::exactly(self.random.pick(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY])),
                );
            }
            0 if !ty.is_float() => Num::Int(self.random.pick(&<[i128; 2]>::from(ty.limits()))),
            _ => ty.number(self.random.between(if ty.is_signed() { -2 } else { 0 }, 4)),
        };
        if self.random.percent(25) { Expr::Literal(ty, value) } else { Expr::Bare(ty, value) }
    }

    pub(super) fn operand(&mut self, of: &Type, depth: usize) -> Expr {
        let narrow = self.narrowed(of);
        if self.random.percent(20) { self.literal(of.ty) } else { self.expr(&narrow, depth) }
    }

    /// Two operands that broadcast to `of`.
    fn pair(&mut self, of: &Type, depth: usize) -> [Expr; 2] {
        if let [outer @ .., last] = &of.shape[..]
            && !outer.is_empty()
            && self.random.percent(12)
        {
            let column = of.shaped(&[outer, &[Extent::Unit]].concat());
            return [self.expr(&column, depth), self.expr(&of.shaped(&[*last]), depth)];
        }
        match [self.expr(of, depth), self.operand(of, depth)] {
            [a, Expr::Bare(ty, value)] if self.random.percent(30) => [Expr::Literal(ty, value), a],
            [a, b @ Expr::Typed(..)] if self.random.percent(50) => [b, a],
            pair => pair,
        }
    }

    pub(super) fn operator(&mut self, ty: Ty) -> &'static str {
        self.random.word(match ty {
            Ty::Bool => "& | ^",
            _ if ty.is_float() => "+ + + + + + - - - - * * * * / %",
            _ => "+ + + + + - - - * * * / % & | ^ ^ << >>",
        })
    }

    /// Keeps most integer divisors from being zero, since a fault hides every other result.
    pub(super) fn right_side(&mut self, op: &str, ty: Ty, value: Expr) -> Expr {
        if let ("<<" | ">>", Expr::Bare(ty, count @ Num::Int(whole))) = (op, &value)
            && i32::try_from(*whole).is_err()
        {
            // As in Rust, a bare count is an `i32`.
            return Expr::Literal(*ty, *count);
        }
        let risky = divides(op) && !ty.is_float();
        let keep = !risky || (matches!(value, Expr::Typed(..)) && self.random.percent(15));
        if keep { value } else { Expr::call("|", [value, Expr::Literal(ty, Num::Int(1))]) }
    }

    fn binary(&mut self, op: &str, of: &Type, depth: usize) -> Expr {
        let [a, b] = self.pair(of, depth);
        let b = self.right_side(op, of.ty, b);
        self.call(op, [a, b])
    }

    pub(super) fn arithmetic(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let (op, ty) = match of.ty {
            Ty::Bool if self.random.percent(70) => (self.random.word("< <= > >= == !="), self.any_number()),
            Ty::Bool => (self.random.word("& | ^ && || == !="), Ty::Bool),
            ty => (self.operator(ty), ty),
        };
        Some(self.binary(op, &of.holding(ty), depth))
    }

    pub(super) fn function(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let (ty, mut operand) = (of.ty, of.clone());
        let bare = |ty: Ty, value| Expr::Bare(ty, ty.number(value));
        let (op, rest) = match self.random.below(10) {
            0..3 if ty == Ty::Bool => {
                operand.ty = Some(self.any_ty()).filter(|ty| ty.is_float())?;
                (self.random.word("is_nan is_finite is_infinite"), vec![])
            }
            _ if ty == Ty::Bool => ("!", vec![]),
            0 | 1 => {
                let op = self.random.word("min max minimum maximum min max rem_euclid div_euclid");
                return Some(self.binary(op, of, depth));
            }
            2 => ("clamp", vec![bare(ty, self.random.between(0, 2)), bare(ty, self.random.between(2, 5))]),
            3 if ty.is_float() => ("powi", vec![bare(Ty::I32, self.random.between(-2, 3))]),
            3 => ("pow", vec![bare(Ty::U32, self.random.between(0, 5))]),
            4 if ty.is_float() => ("mul_add", vec![self.operand(of, depth), self.operand(of, depth)]),
            5 if ty.is_float() && self.random.percent(40) => (
                "powf",
                vec![Expr::Bare(
                    ty,
                    Num::exactly(self.random.pick(&[2.0, 3.0, 4.0, 0.5, -0.5, -1.0, -2.0, 1.0, 0.0, 1.5])),
                )],
            ),
            5 if ty.is_float() => (self.random.word("copysign powf hypot atan2"), vec![self.operand(of, depth)]),
            6 | 7 if ty.is_float() => (self.random.word(APPROXIMATE), vec![]),
            _ if ty.is_float() => (self.random.word(EXACT), vec![]),
            _ => (self.random.word(if ty.is_signed() { "neg abs signum !" } else { "!" }), vec![]),
        };
        let args = [vec![self.expr(&operand, depth)], rest].concat();
        Some(self.call(op, args))
    }

    /// An operation on the bits of an integer or of an `f32`. With only host values it would be ordinary Rust.
    pub(super) fn bits(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let (ty, is_integer) = (of.ty, !of.ty.is_float() && of.ty != Ty::Bool);
        let (op, from, to) = match self.random.below(4) {
            _ if of.shape.is_empty() || self.function.generic == Some(Ty::F32) => return None,
            0 | 1 if is_integer => (self.random.word("wrapping_add wrapping_sub wrapping_mul wrapping_neg"), ty, ty),
            2 if is_integer => (self.random.word("rotate_left rotate_right"), ty, ty),
            _ if is_integer => (self.random.word("count_ones leading_zeros trailing_zeros"), ty, Ty::U32),
            0 | 1 => ("to_bits", Ty::F32, Ty::U32),
            _ => ("f32::from_bits", Ty::U32, Ty::F32),
        };
        let mut args = vec![self.expr(&of.holding(from), depth)];
        match op {
            "wrapping_add" | "wrapping_sub" | "wrapping_mul" => args.push(self.operand(of, depth)),
            "rotate_left" | "rotate_right" => args.push(self.expr(&of.holding(Ty::U32), depth)),
            _ => {}
        }
        let result = if op.contains("::") { Expr::call(op, args) } else { Expr::Method(op.into(), args) };
        Some(self.convert(result, to, ty))
    }

    pub(super) fn convert(&mut self, x: Expr, from: Ty, to: Ty) -> Expr {
        match (from, to) {
            _ if from == to => x,
            (_, Ty::Bool) => Expr::call(self.random.word("> <= !="), [x, Expr::Bare(from, from.number(1))]),
            (Ty::Bool, _) if to.is_float() => x.cast(Ty::U8).cast(to),
            _ => x.cast(to),
        }
    }

    pub(super) fn conversion(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let all = [&Ty::FLOATS[..], &Ty::INTEGERS, &Ty::NARROW, &[Ty::Bool]].concat();
        let from = if self.random.percent(50) { self.any_ty() } else { self.random.pick(&all) };
        let x = self.expr(&of.holding(from), depth);
        Some(if from == of.ty && from != Ty::Bool { x.cast(from) } else { self.convert(x, from, of.ty) })
    }

    pub(super) fn choice(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        if Ty::INTEGERS.contains(&of.ty) && self.random.percent(25) {
            let (divisor, zero) = (self.expr(of, depth.min(1)), Expr::Bare(of.ty, Num::Int(0)));
            let quotient = Expr::call(self.random.word("/ %"), [self.expr(of, depth), divisor.clone()]);
            return Some(Expr::If(Box::new([Expr::call("!=", [divisor, zero]), quotient, self.operand(of, 0)])));
        }
        let mask = self.narrowed(&of.holding(Ty::Bool));
        let mask = self.expr(&mask, depth.max(1));
        let [yes, no] = self.pair(of, depth);
        Some(Expr::If(Box::new([mask, yes, no])))
    }

    pub(super) fn closure_call(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let closure = self.random.pick_any(&self.closures)?.clone();
        let args: Vec<Expr> = closure.params.iter().map(|param| self.expr(param, depth.min(1))).collect();
        let result = self.adapt(Expr::call(&closure.name, args), &closure.returns, &of.shape)?;
        Some(self.convert(result, closure.returns.ty, of.ty))
    }
}
