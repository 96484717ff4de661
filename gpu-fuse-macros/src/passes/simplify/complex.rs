//! Turns arithmetic on complex numbers into arithmetic on their parts.
//!
//! ```text
//! sum(z * w)      becomes   complex(sum(a * c - b * d), sum(a * d + b * c)),   where a = re(z), b = im(z), …
//! ```
//! What only moves elements stays complex, so the two parts are loaded and stored together. So does `prod`.

use super::Rebuilt;
use crate::array_ir::{Collective, NodeId, Op};
use crate::ops::{Elementwise, Literal, Prim, Reducer};
use crate::types::Ty;

/// A number's parts. A real one has no imaginary part, which unlike a zero cannot turn an infinity into NaN.
type Parts = (NodeId, Option<NodeId>);

impl Rebuilt<'_> {
    /// An elementwise node in terms of real ones, if it has a complex operand or result.
    pub(super) fn split_map(&mut self, operation: Elementwise, operands: &[NodeId], ty: Ty) -> Option<NodeId> {
        if !ty.is_complex() && !operands.iter().any(|&id| self.graph[id].ty.is_complex()) {
            return None;
        }
        let prim = match (operation, operands) {
            (Elementwise::Apply(prim), _) => prim,
            (Elementwise::Select, &[condition, a, b]) => {
                if let Some(update) = self.choose_within_updates(condition, a, b) {
                    return Some(update);
                }
                self.known_parts(a).or(self.known_parts(b))?;
                let ([a, b], [c, d]) = (self.both_parts(a), self.both_parts(b));
                let parts = [self.select(condition, a, c), self.select(condition, b, d)];
                return Some(self.apply(Prim::Complex, &parts));
            }
            (Elementwise::Select | Elementwise::Cast | Elementwise::Round, _) => {
                let (re, im) = self.parts(operands[0]);
                let mut cast = |part| self.map(Elementwise::Cast, &[part], ty.real());
                let parts = (cast(re), im.map(cast));
                return Some(self.join(parts));
            }
        };
        if [Prim::Complex, Prim::ComplexPow].contains(&prim) {
            return None;
        }
        if [Prim::Re, Prim::Im].contains(&prim) {
            return Some(self.known_parts(operands[0])?[usize::from(prim == Prim::Im)]);
        }
        Some(match *operands {
            [z] => self.unary(prim, z),
            [z, exponent] if prim == Prim::Powi => self.complex_power(z, exponent),
            [a, b] => self.binary(prim, a, b),
            _ => unreachable!("no complex operation has more operands"),
        })
    }

    /// The same for any other node, where that is the same operation on each part.
    pub(super) fn split_array(&mut self, op: &Op, ty: Ty, shape: &[NodeId]) -> Option<NodeId> {
        let linear: Vec<NodeId> = match *op {
            Op::Reduce { reducer: Reducer::Norm, source, axes } if self.graph[source].ty.is_complex() => {
                let norms = self
                    .shaped_parts(source)
                    .map(|source| self.node(Op::Reduce { reducer: Reducer::Norm, source, axes }, ty, shape.to_vec()));
                return Some(self.apply(Prim::Hypot, &norms));
            }
            _ if !ty.is_complex() => return None,
            Op::Collective(Collective::Product { a, b }) => {
                let [a, b] = [a, b].map(|id| match self.graph[id].ty.is_complex() {
                    true => self.shaped_parts(id).map(Some),
                    false => [Some(id), None],
                });
                let product = |this: &mut Self, a, b| {
                    this.node(Op::Collective(Collective::Product { a, b }), ty.real(), shape.to_vec())
                };
                let parts = self.multiply((a[0]?, a[1]), (b[0]?, b[1]), product);
                return Some(self.join(parts));
            }
            Op::View { source, ref picks } if !picks.is_empty() && self.known_parts(source).is_some() => vec![source],
            Op::Reduce { reducer: Reducer::Sum, source: values, .. }
            | Op::Collective(Collective::Scan { values, .. } | Collective::SegmentSum { values, .. }) => vec![values],
            Op::Collective(Collective::Scatter { old, values, reducer: Some(_), .. }) => vec![old, values],
            Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::Map(..) | Op::State(_) => return None,
            Op::Counter { .. } | Op::Position | Op::Blank | Op::View { .. } | Op::Update { .. } => return None,
            Op::Reduce { .. } | Op::Collective(_) => return None,
        };
        let parts = [0, 1].map(|part| {
            let mut op = op.clone();
            op.visit_operands(|operand, _| {
                if linear.contains(operand) {
                    *operand = self.shaped_parts(*operand)[part];
                }
            });
            self.node(op, ty.real(), shape.to_vec())
        });
        let joined = self.apply(Prim::Complex, &parts);
        Some(self.broadcast(joined, shape))
    }

    /// The parts of `z`, if it is made of them and not loaded.
    fn known_parts(&mut self, z: NodeId) -> Option<[NodeId; 2]> {
        if let Some(value) = self.graph.as_integer(z) {
            return Some([value, 0].map(|part| self.graph.integer(part, self.graph[z].ty.real())));
        }
        self.graph[z].op.as_apply(Prim::Complex)?.try_into().ok()
    }

    fn parts(&mut self, z: NodeId) -> Parts {
        if !self.graph[z].ty.is_complex() {
            return (z, None);
        }
        let [re, im] = self.known_parts(z).unwrap_or_else(|| [Prim::Re, Prim::Im].map(|prim| self.apply(prim, &[z])));
        (re, Some(im))
    }

    fn both_parts(&mut self, z: NodeId) -> [NodeId; 2] {
        let (re, im) = self.parts(z);
        [re, im.unwrap_or_else(|| self.constant("0.0", re))]
    }

    /// Either part may be a scalar where `z` is an array. These have its shape.
    fn shaped_parts(&mut self, z: NodeId) -> [NodeId; 2] {
        let shape = self.graph[z].shape.clone();
        self.both_parts(z).map(|part| self.broadcast(part, &shape))
    }

    fn join(&mut self, (re, im): Parts) -> NodeId {
        let im = im.unwrap_or_else(|| self.constant("0.0", re));
        self.apply(Prim::Complex, &[re, im])
    }

    fn constant(&mut self, digits: &str, like: NodeId) -> NodeId {
        self.graph.host_value(Op::Literal(Literal::Float(digits.into())), self.graph[like].ty)
    }

    fn binary(&mut self, prim: Prim, x: NodeId, y: NodeId) -> NodeId {
        if prim.comparison().is_some() {
            let ([a, b], [c, d]) = (self.both_parts(x), self.both_parts(y));
            let tests = [self.apply(prim, &[a, c]), self.apply(prim, &[b, d])];
            return self.apply(if prim == Prim::Eq { Prim::And } else { Prim::Or }, &tests);
        }
        let (x, y) = (self.parts(x), self.parts(y));
        let parts = if prim == Prim::Mul {
            self.multiply(x, y, |this, a, b| this.apply(Prim::Mul, &[a, b]))
        } else if prim == Prim::Div {
            self.divide(x, y)
        } else {
            (self.apply(prim, &[x.0, y.0]), self.add(prim, x.1, y.1))
        };
        self.join(parts)
    }

    /// The sum or the difference of two terms, of which either may be missing.
    fn add(&mut self, prim: Prim, a: Option<NodeId>, b: Option<NodeId>) -> Option<NodeId> {
        match (a, b) {
            (Some(a), Some(b)) => Some(self.apply(prim, &[a, b])),
            (None, Some(b)) if prim == Prim::Sub => Some(self.apply(Prim::Neg, &[b])),
            _ => a.or(b),
        }
    }

    fn multiply(&mut self, (a, b): Parts, (c, d): Parts, times: impl Fn(&mut Self, NodeId, NodeId) -> NodeId) -> Parts {
        let [ac, bd, ad, bc] =
            [(Some(a), Some(c)), (b, d), (Some(a), d), (b, Some(c))].map(|(x, y)| Some(times(self, x?, y?)));
        (self.add(Prim::Sub, ac, bd).expect("both have real parts"), self.add(Prim::Add, ad, bc))
    }

    /// Smith's method: the divisor is scaled by its larger part, so that no square leaves the range.
    fn divide(&mut self, (a, b): Parts, (c, d): Parts) -> Parts {
        let Some(d) = d else { return (self.apply(Prim::Div, &[a, c]), b.map(|b| self.apply(Prim::Div, &[b, c]))) };
        let sizes = [c, d].map(|part| self.apply(Prim::Abs, &[part]));
        let is_flat = self.apply(Prim::Ge, &sizes);
        let (large, small) = (self.select(is_flat, c, d), self.select(is_flat, d, c));
        // Zero over zero would spoil the infinity that dividing by zero gives.
        let (zero, one) = (self.constant("0.0", c), self.constant("1.0", c));
        let is_zero = self.apply(Prim::Eq, &[large, zero]);
        let safe = self.select(is_zero, one, large);
        let ratio = self.apply(Prim::Div, &[small, safe]);
        // Both sides of a large divisor's quotient are halved, so that their sums stay in range too.
        let (size, half) = (self.apply(Prim::Abs, &[large]), self.constant("0.5", c));
        let is_large = self.apply(Prim::Gt, &[size, one]);
        let unit = self.select(is_large, half, one);
        let ratio = self.apply(Prim::Mul, &[ratio, unit]);
        let terms = [[large, unit], [small, ratio]].map(|factors| self.apply(Prim::Mul, &factors));
        let scale = self.apply(Prim::Add, &terms);
        let (re, im) = (self.select(is_flat, unit, ratio), self.select(is_flat, ratio, unit));
        let conjugate = (re, Some(self.apply(Prim::Neg, &[im])));
        let product = self.multiply((a, b), conjugate, |this, a, b| this.apply(Prim::Mul, &[a, b]));
        self.divide(product, (scale, None))
    }

    fn unary(&mut self, prim: Prim, z: NodeId) -> NodeId {
        let [a, b] = self.both_parts(z);
        #[allow(clippy::wildcard_enum_match_arm)] // The table of operations says which take a complex number.
        let parts = match prim {
            Prim::Abs => return self.apply(Prim::Hypot, &[a, b]),
            Prim::Arg => return self.apply(Prim::Atan2, &[b, a]),
            Prim::NormSqr => {
                let squares = [a, b].map(|part| self.apply(Prim::Mul, &[part, part]));
                return self.apply(Prim::Add, &squares);
            }
            Prim::Recip => {
                let one = self.constant("1.0", a);
                return self.binary(Prim::Div, one, z);
            }
            Prim::Neg => [a, b].map(|part| self.apply(Prim::Neg, &[part])),
            Prim::Conj => [a, self.apply(Prim::Neg, &[b])],
            Prim::Exp => self.exponential(a, b),
            Prim::Sqrt => self.square_root(a, b),
            Prim::Ln => [self.log_modulus(a, b), self.apply(Prim::Atan2, &[b, a])],
            _ => unreachable!("no other operation takes a complex number"),
        };
        self.apply(Prim::Complex, &parts)
    }

    fn exponential(&mut self, a: NodeId, b: NodeId) -> [NodeId; 2] {
        let (size, zero) = (self.apply(Prim::Exp, &[a]), self.constant("0.0", a));
        let [re, im] = [Prim::Cos, Prim::Sin].map(|prim| {
            let turned = self.apply(prim, &[b]);
            self.apply(Prim::Mul, &[size, turned])
        });
        // That of a real number is real, even if it overflows.
        let is_real = self.apply(Prim::Eq, &[b, zero]);
        [re, self.select(is_real, b, im)]
    }

    /// The modulus of large parts may be out of range, so those are halved first.
    fn log_modulus(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let [zero, half, one, two, large] = ["0.0", "0.5", "1.0", "2.0", "1e30"].map(|digits| self.constant(digits, a));
        let ln_2 = self.apply(Prim::Ln, &[two]);
        let sizes = [a, b].map(|part| self.apply(Prim::Abs, &[part]));
        let largest = self.apply(Prim::Max, &sizes);
        let is_large = self.apply(Prim::Gt, &[largest, large]);
        let (scale, shift) = (self.select(is_large, half, one), self.select(is_large, ln_2, zero));
        let scaled = sizes.map(|size| self.apply(Prim::Mul, &[size, scale]));
        let modulus = self.apply(Prim::Hypot, &scaled);
        let logarithm = self.apply(Prim::Ln, &[modulus]);
        self.apply(Prim::Add, &[logarithm, shift])
    }

    /// The larger part of the root is `sqrt((|a| + |z|) / 2)`, in which nothing cancels. The other follows from it.
    fn square_root(&mut self, a: NodeId, b: NodeId) -> [NodeId; 2] {
        let [zero, one, two, quarter] = ["0.0", "1.0", "2.0", "0.25"].map(|digits| self.constant(digits, a));
        let [wide, high] = [a, b].map(|part| self.apply(Prim::Abs, &[part]));
        // Large parts are scaled down, so that their sum stays in range, and small ones up, so that they lose no
        // digits.
        let largest = self.apply(Prim::Max, &[wide, high]);
        let is_large = self.apply(Prim::Gt, &[largest, one]);
        let back = self.select(is_large, two, quarter);
        let square = self.apply(Prim::Mul, &[back, back]);
        let twice = self.apply(Prim::Add, &[square, square]);
        let scale = self.apply(Prim::Recip, &[twice]);
        let scaled = [wide, high].map(|part| self.apply(Prim::Mul, &[part, scale]));
        let size = self.apply(Prim::Hypot, &scaled);
        let sum = self.apply(Prim::Add, &[scaled[0], size]);
        let root = self.apply(Prim::Sqrt, &[sum]);
        let larger = self.apply(Prim::Mul, &[root, back]);

        let divisor = self.apply(Prim::Add, &[larger, larger]);
        let quotient = self.apply(Prim::Div, &[high, divisor]);
        let (is_zero, is_infinite) = (self.apply(Prim::Eq, &[larger, zero]), self.apply(Prim::IsInfinite, &[high]));
        let is_alike = self.apply(Prim::Or, &[is_zero, is_infinite]);
        let smaller = self.select(is_alike, larger, quotient);
        let is_left = self.apply(Prim::Lt, &[a, zero]);
        let im = self.select(is_left, larger, smaller);
        [self.select(is_left, smaller, larger), self.apply(Prim::Copysign, &[im, b])]
    }

    /// A literal power is squares and products. Any other is a loop of those, which the back ends have.
    fn complex_power(&mut self, z: NodeId, exponent: NodeId) -> NodeId {
        let Some(literal) = self.graph.as_integer(exponent) else {
            let (count, zero) = (self.apply(Prim::Abs, &[exponent]), self.graph.integer(0, Ty::I32));
            let count = self.map(Elementwise::Cast, &[count], Ty::U32);
            let (power, is_negative) =
                (self.apply(Prim::ComplexPow, &[z, count]), self.apply(Prim::Lt, &[exponent, zero]));
            let reciprocal = self.apply(Prim::Recip, &[power]);
            return self.select(is_negative, reciprocal, power);
        };
        let (mut square, mut power) = (z, None);
        for bit in 0..i128::BITS - literal.abs().leading_zeros() {
            if bit > 0 {
                square = self.apply(Prim::Mul, &[square, square]);
            }
            if literal.abs() >> bit & 1 == 1 {
                power = Some(power.map_or(square, |power| self.apply(Prim::Mul, &[power, square])));
            }
        }
        let power = power.unwrap_or_else(|| self.graph.integer(1, self.graph[z].ty));
        if literal < 0 { self.apply(Prim::Recip, &[power]) } else { power }
    }
}
