//! Element types, and what the evaluator knows of one element.

use crate::dual::Slope;
use gpu_fuse::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ty {
    F32,
    F64,
    F16,
    Bf16,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    Usize,
    Bool,
}

/// Named as the variants of `gpu_fuse::Error`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    OutOfBounds,
    DivisionByZero,
    Empty,
    Assertion,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Num {
    /// An integer or a `bool`.
    Int(i128),
    /// The least and the greatest right answer, with -0 below +0. Both are NaN or neither is.
    Real(f64, f64),
    /// The same, for a value that depends on the element by which a derivative is taken.
    Dual([f64; 2], Slope),
    /// The language allows too many answers, as when a rounding error decides a comparison.
    Unknown,
    /// Computing this element faults.
    Fault(Fault),
}

impl Ty {
    pub const FLOATS: [Ty; 4] = [Ty::F32, Ty::F64, Ty::F16, Ty::Bf16];
    pub const INTEGERS: [Ty; 6] = [Ty::I32, Ty::I64, Ty::U8, Ty::U32, Ty::U64, Ty::Usize];
    /// A host value of one of these is widened, unless it meets an array.
    pub const NARROW: [Ty; 3] = [Ty::I8, Ty::I16, Ty::U16];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn is_float(self) -> bool {
        matches!(self, Ty::F32 | Ty::F64 | Ty::F16 | Ty::Bf16)
    }

    pub fn is_half(self) -> bool {
        matches!(self, Ty::F16 | Ty::Bf16)
    }

    pub fn is_signed(self) -> bool {
        self.is_float() || matches!(self, Ty::I8 | Ty::I16 | Ty::I32 | Ty::I64)
    }

    /// Of an integer type or `bool`.
    pub fn width(self) -> u32 {
        match self {
            Ty::Bool => 1,
            Ty::I8 | Ty::U8 => 8,
            Ty::I16 | Ty::U16 => 16,
            Ty::I32 | Ty::U32 => 32,
            _ => 64,
        }
    }

    pub fn limits(self) -> (i128, i128) {
        let count = 1i128 << self.width();
        if self.is_signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
    }

    pub fn wrap(self, value: i128) -> Num {
        let (least, most) = self.limits();
        Num::Int((value.wrapping_sub(least) & (most - least)) + least)
    }

    /// The epsilon, the least normal number and the greatest number of the type that arithmetic is done in.
    pub fn precision(self) -> (f64, f64, f64) {
        match self {
            Ty::F64 => (f64::EPSILON, f64::MIN_POSITIVE, f64::MAX),
            _ => (f32::EPSILON.into(), f32::MIN_POSITIVE.into(), f32::MAX.into()),
        }
    }

    /// Rounds to the type that arithmetic is done in.
    pub fn round(self, x: f64) -> f64 {
        if self == Ty::F64 { x } else { (x as f32).into() }
    }

    pub fn encode(self, value: Num) -> u64 {
        match (self, value) {
            (_, Num::Int(x)) => x as u64 & (u64::MAX >> (64 - self.width())),
            (Ty::F64, Num::Real(x, _)) => x.to_bits(),
            (Ty::F32, Num::Real(x, _)) => (x as f32).to_bits().into(),
            (Ty::F16, Num::Real(x, _)) => f16::from_f32(x as f32).to_bits().into(),
            (Ty::Bf16, Num::Real(x, _)) => bf16::from_f32(x as f32).to_bits().into(),
            _ => panic!("{value:?} is no {self:?}"),
        }
    }

    pub fn decode(self, bits: u64) -> Num {
        match self {
            Ty::F64 => Num::exactly(f64::from_bits(bits)),
            Ty::F32 => Num::exactly(f32::from_bits(bits as u32).into()),
            Ty::F16 => Num::exactly(f16::from_bits(bits as u16).into()),
            Ty::Bf16 => Num::exactly(bf16::from_bits(bits as u16).into()),
            _ => self.wrap(bits.into()),
        }
    }

    /// What memory holds after a store.
    pub fn stored(self, value: Num) -> Num {
        let Num::Real(low, high) = value else { return value };
        Num::spanning([low, high].into_iter().flat_map(|x| self.decode(self.encode(Num::exactly(x))).ends()))
    }

    /// A small whole number.
    pub fn number(self, value: i64) -> Num {
        if self.is_float() { Num::exactly(value as f64) } else { self.wrap(value.into()) }
    }

    /// Everything within `error` of a value.
    pub fn around(self, low: f64, high: f64, error: f64) -> Num {
        let error = if low == high && low.is_infinite() { 0.0 } else { error };
        Num::spanning([self.round(low - error), self.round(high + error)])
    }
}

impl Num {
    pub const EITHER_ZERO: Num = Num::Real(-0.0, 0.0);

    pub fn exactly(x: f64) -> Num {
        Num::Real(x, x)
    }

    pub fn truth(holds: bool) -> Num {
        Num::Int(holds.into())
    }

    /// The interval that holds all the values, if it is narrow enough to say anything.
    pub fn spanning(values: impl IntoIterator<Item = f64>) -> Num {
        let mut values = values.into_iter();
        let first = values.next().unwrap();
        let (mut low, mut high) = (first, first);
        for x in values {
            if x.is_nan() != first.is_nan() {
                return Num::Unknown;
            }
            (low, high) = (std::cmp::min_by(low, x, f64::total_cmp), std::cmp::max_by(high, x, f64::total_cmp));
        }
        let narrow = low == high || high - low <= 0.02 * low.abs().min(high.abs()).max(1.0);
        if narrow || first.is_nan() { Num::Real(low, high) } else { Num::Unknown }
    }

    /// Without its slope.
    pub fn value(self) -> Num {
        if let Num::Dual([low, high], _) = self { Num::Real(low, high) } else { self }
    }

    pub fn ends(self) -> [f64; 2] {
        let Num::Real(low, high) = self.value() else { panic!("{self:?} is no float") };
        [low, high]
    }

    /// Whether it is known, but for the sign of a zero.
    pub fn is_sharp(self) -> bool {
        match self.value() {
            Num::Real(low, high) => low == high || low.is_nan(),
            other => matches!(other, Num::Int(_)),
        }
    }

    pub fn is_nan(self) -> bool {
        matches!(self.value(), Num::Real(x, _) if x.is_nan())
    }

    /// What anything computed from these elements is, if one of them has no value.
    pub fn taint(elements: &[Num]) -> Option<Num> {
        let fault = elements.iter().find(|x| matches!(x, Num::Fault(_)));
        fault.or(elements.iter().find(|x| matches!(x, Num::Unknown))).copied()
    }

    pub fn admits(self, actual: Num) -> bool {
        match (self, actual) {
            (Num::Unknown, _) => true,
            (Num::Real(..), _) if self.is_nan() => actual.is_nan(),
            (Num::Real(low, high), Num::Real(x, _)) => low.total_cmp(&x).is_le() && x.total_cmp(&high).is_le(),
            _ => self == actual,
        }
    }
}
