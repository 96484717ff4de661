//! The little language in which the tables of operations give their derivatives.
//!
//! ```text
//! Div   [recip(Y), -(X * recip(Y) * recip(Y))]
//! ```
//! has the derivative of `x / y` by each operand. Formulas multiply by reciprocals, which they can share.

use crate::ops::{Prim, Reducer};

#[derive(Clone, PartialEq)]
pub enum Formula {
    Operand(usize),
    /// The operation's own result. That of a reduction stands at each element that went into it.
    Output,
    /// It has the type of what it meets.
    Number(f64),
    Apply(Prim, Vec<Formula>),
    /// A condition, and two sides. A side that is 0 adds exactly zero to a gradient, even beside an infinity.
    Choice(Box<[Formula; 3]>),
    /// An integer, in the type of the result.
    Float(Box<Formula>),
    /// In a reduction: another one over the same axes.
    Over(Reducer, Box<Formula>),
    /// In a reduction: how many elements go into each result.
    Count,
    /// In a minimum or a maximum: whether the element is that.
    IsExtreme,
}

pub const X: Formula = Formula::Operand(0);
pub const Y: Formula = Formula::Operand(1);
pub const Z: Formula = Formula::Operand(2);
pub const OUT: Formula = Formula::Output;

impl Formula {
    pub fn is_zero(&self) -> bool {
        *self == Formula::Number(0.0)
    }
}

impl From<f64> for Formula {
    fn from(number: f64) -> Formula {
        Formula::Number(number)
    }
}

macro_rules! operators {
    ($($prim:ident $method:ident),*) => {$(
        impl<T: Into<Formula>> std::ops::$prim<T> for Formula {
            type Output = Formula;

            fn $method(self, other: T) -> Formula {
                Formula::Apply(Prim::$prim, vec![self, other.into()])
            }
        }

        impl std::ops::$prim<Formula> for f64 {
            type Output = Formula;

            fn $method(self, other: Formula) -> Formula {
                Formula::Apply(Prim::$prim, vec![self.into(), other])
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl std::ops::Neg for Formula {
    type Output = Formula;

    fn neg(self) -> Formula {
        Formula::Apply(Prim::Neg, vec![self])
    }
}

macro_rules! functions {
    ($($prim:ident $name:ident($($operand:ident),*);)*) => {$(
        pub fn $name($($operand: impl Into<Formula>),*) -> Formula {
            Formula::Apply(Prim::$prim, vec![$($operand.into()),*])
        }
    )*};
}

functions! {
    Eq eq(x, y);
    Lt lt(x, y);
    Hypot hypot(x, y);
    Max max(x, y);
    Powf powf(x, y);
    Powi powi(x, y);
    Cos cos(x);
    Cosh cosh(x);
    Exp exp(x);
    Ln ln(x);
    Recip recip(x);
    Round round(x);
    Rsqrt rsqrt(x);
    Signum signum(x);
    Sin sin(x);
    Sinh sinh(x);
    StopGradient constant(x);
}

pub fn choice(condition: Formula, a: impl Into<Formula>, b: impl Into<Formula>) -> Formula {
    Formula::Choice(Box::new([condition, a.into(), b.into()]))
}

pub fn float(integer: Formula) -> Formula {
    Formula::Float(Box::new(integer))
}

pub fn over(reducer: Reducer, terms: Formula) -> Formula {
    Formula::Over(reducer, Box::new(terms))
}

/// `formula`, but 0 where `value` is 0.
pub fn unless_zero(value: Formula, formula: Formula) -> Formula {
    choice(eq(value, 0.0), 0.0, formula)
}

/// The share of a minimum or a maximum that goes to the operand `own`.
pub fn share(own: Formula, other: Formula) -> Formula {
    choice(eq(own, OUT), choice(eq(other, OUT), 0.5, 1.0), 0.0)
}

/// `value / (x² + y²)`, in a form that does not overflow. It is 0 at the origin.
pub fn over_square_radius(value: Formula) -> Formula {
    unless_zero(hypot(X, Y), value / hypot(X, Y) / hypot(X, Y))
}

/// The share of `min(max(x, y), z)` that goes to the operand at `position`.
pub fn clamped(position: usize) -> Formula {
    let below = |a: Formula, b: Formula, [all, half]: [Formula; 2]| {
        choice(lt(a.clone(), b.clone()), all, choice(eq(a, b), half, 0.0))
    };
    let kept = [1.0, 0.5].map(|share: f64| below(max(X, Y), Z, [share.into(), (0.5 * share).into()]));
    match position {
        0 => below(Y, X, kept),
        1 => below(X, Y, kept),
        _ => below(Z, max(X, Y), [1.0.into(), 0.5.into()]),
    }
}

/// The share of each element in the minimum or the maximum of many.
pub fn share_of_extreme() -> Formula {
    choice(Formula::IsExtreme, recip(over(Reducer::Sum, choice(Formula::IsExtreme, 1.0, 0.0))), 0.0)
}

/// The product of the other elements. Zeros are left out of it and counted, so that nothing is divided by one.
pub fn product_of_others() -> Formula {
    let of_zeros = |own: Formula| {
        let term = choice(eq(X, 0.0), own, 0.0);
        over(Reducer::Sum, term.clone()) - term
    };
    let (factor, zeros) = (choice(eq(X, 0.0), 1.0, X), of_zeros(1.0.into()));
    let rest = over(Reducer::Prod, factor.clone()) / factor;
    // One other zero stays a factor, as a second derivative needs it.
    rest * choice(eq(zeros.clone(), 0.0), 1.0, choice(eq(zeros, 1.0), of_zeros(X), 0.0))
}
