//! The types of elements.

use crate::dag::ids;
use index_vec::IndexVec;
use std::fmt;

ids! {
    /// A type that only rustc knows.
    GenericId "T{}";
    /// A type that is not inferred yet.
    UnknownId "?{}";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    Complex(Part),
    /// The code of a fault. It is a `u64` to the back ends.
    Fault,
    Generic(GenericId),
    /// Only a builder has these. None is left in a finished program.
    Unknown(UnknownId),
}

/// The type of a complex number's parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    F32,
    F64,
    F16,
    Bf16,
    Generic(GenericId),
    Unknown(UnknownId),
}

const NAMES: [(Ty, &str); 14] = [
    (Ty::F32, "f32"),
    (Ty::F64, "f64"),
    (Ty::F16, "f16"),
    (Ty::Bf16, "bf16"),
    (Ty::I8, "i8"),
    (Ty::I16, "i16"),
    (Ty::I32, "i32"),
    (Ty::I64, "i64"),
    (Ty::U8, "u8"),
    (Ty::U16, "u16"),
    (Ty::U32, "u32"),
    (Ty::U64, "u64"),
    (Ty::Usize, "usize"),
    (Ty::Bool, "bool"),
];

impl Ty {
    pub const LIST: &str = "f32, f64, f16, bf16, i8, i16, i32, i64, u8, u16, u32, u64, usize, bool and Complex<_>";

    pub fn named(name: &str) -> Option<Ty> {
        NAMES.iter().find(|(_, own)| *own == name).map(|(ty, _)| *ty)
    }

    /// The complex type whose parts have this type, which is a float.
    pub fn complex(self) -> Ty {
        Ty::Complex(match self {
            Ty::F32 => Part::F32,
            Ty::F64 => Part::F64,
            Ty::F16 => Part::F16,
            Ty::Bf16 => Part::Bf16,
            Ty::Generic(generic) => Part::Generic(generic),
            Ty::Unknown(unknown) => Part::Unknown(unknown),
            _ => unreachable!("the parts of a complex number are floats"),
        })
    }

    /// The type of its parts if it is complex, and otherwise itself.
    pub fn real(self) -> Ty {
        let Ty::Complex(part) = self else { return self };
        match part {
            Part::F32 => Ty::F32,
            Part::F64 => Ty::F64,
            Part::F16 => Ty::F16,
            Part::Bf16 => Ty::Bf16,
            Part::Generic(generic) => Ty::Generic(generic),
            Part::Unknown(unknown) => Ty::Unknown(unknown),
        }
    }

    pub fn is_complex(self) -> bool {
        matches!(self, Ty::Complex(_))
    }

    /// Whether a host value of this type is widened to 32 bits, unless it meets an array of the type.
    pub fn is_narrow(self) -> bool {
        matches!(self, Ty::I8 | Ty::I16 | Ty::U16)
    }

    /// The type of arithmetic on it, where that is known here.
    pub fn computed(self) -> Ty {
        if matches!(self, Ty::F16 | Ty::Bf16) { Ty::F32 } else { self }
    }

    /// Whether storing a value of this type may round it.
    pub fn may_round(self) -> bool {
        matches!(self, Ty::F16 | Ty::Bf16 | Ty::Generic(_))
    }

    pub fn is_float(self) -> bool {
        matches!(self, Ty::F32 | Ty::F64 | Ty::F16 | Ty::Bf16)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Ty::U8 | Ty::U16 | Ty::U32 | Ty::U64 | Ty::Usize)
    }

    /// Whether an integer literal fits the type. For a type that is no known integer, whether it fits any.
    pub fn holds(self, value: i128) -> bool {
        match self {
            Ty::I8 => i8::try_from(value).is_ok(),
            Ty::I16 => i16::try_from(value).is_ok(),
            Ty::U16 => u16::try_from(value).is_ok(),
            Ty::I32 => i32::try_from(value).is_ok(),
            Ty::I64 => i64::try_from(value).is_ok(),
            Ty::U8 => u8::try_from(value).is_ok(),
            Ty::U32 => u32::try_from(value).is_ok(),
            Ty::U64 | Ty::Usize | Ty::Fault => u64::try_from(value).is_ok(),
            Ty::F32 | Ty::F64 | Ty::F16 | Ty::Bf16 | Ty::Bool | Ty::Complex(_) | Ty::Generic(_) | Ty::Unknown(_) => {
                (i64::MIN.into()..=u64::MAX.into()).contains(&value)
            }
        }
    }

    /// The generic type that it is, if only rustc can work that out.
    pub fn as_unnamed(self, generics: &Generics) -> Option<GenericId> {
        let Ty::Generic(generic) = self else { return None };
        generics[generic].name.is_none().then_some(generic)
    }

    pub fn kind(self, generics: &Generics) -> Kind {
        match self {
            Ty::F32 | Ty::F64 | Ty::F16 | Ty::Bf16 => Kind::FLOAT,
            Ty::I8 | Ty::I16 | Ty::I32 | Ty::I64 => Kind::INTEGER,
            Ty::U8 | Ty::U16 | Ty::U32 | Ty::U64 | Ty::Usize | Ty::Fault => Kind::INTEGER,
            Ty::Complex(_) => Kind::COMPLEX,
            Ty::Bool => Kind::BOOL,
            Ty::Generic(generic) => generics[generic].kind,
            Ty::Unknown(_) => Kind::ANY,
        }
    }
}

/// The name that both back ends know the type by.
impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ty::Generic(generic) => write!(f, "{generic:?}"),
            Ty::Complex(_) => write!(f, "Complex<{}>", self.real()),
            Ty::Fault => Ty::U64.fmt(f),
            _ => f.write_str(NAMES.iter().find(|(ty, _)| ty == self).map_or("_", |(_, name)| name)),
        }
    }
}

/// A set of types: any union of the floats, the integers, `bool` and the complex types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(u8);

impl Kind {
    pub const FLOAT: Kind = Kind(1);
    pub const INTEGER: Kind = Kind(2);
    pub const NUMBER: Kind = Kind(3);
    pub const BOOL: Kind = Kind(4);
    pub const BITS: Kind = Kind(6);
    /// Any type that has an order.
    pub const ANY: Kind = Kind(7);
    pub const COMPLEX: Kind = Kind(8);
    pub const STORABLE: Kind = Kind(15);

    pub fn or(self, other: Kind) -> Kind {
        Kind(self.0 | other.0)
    }

    /// The types that are in both sets, if there are any.
    pub fn meet(self, other: Kind) -> Option<Kind> {
        Some(Kind(self.0 & other.0)).filter(|kind| kind.0 != 0)
    }

    pub fn overlaps(self, other: Kind) -> bool {
        self.meet(other).is_some()
    }

    pub fn contains(self, other: Kind) -> bool {
        self.meet(other) == Some(other)
    }

    /// The runtime's trait for operations on this kind.
    pub fn trait_name(self) -> &'static str {
        match self {
            Kind::FLOAT => "Real",
            Kind::INTEGER => "Integer",
            Kind::NUMBER => "Number",
            Kind::BOOL | Kind::BITS => "Bits",
            Kind::COMPLEX => "Pair",
            _ => "Value",
        }
    }

    pub fn noun(self) -> &'static str {
        match self.meet(Kind::ANY).unwrap_or(self) {
            Kind::COMPLEX => "a complex number",
            Kind::FLOAT => "a float",
            Kind::INTEGER => "an integer",
            Kind::NUMBER => "a number",
            Kind::BOOL => "a `bool`",
            Kind::BITS => "an integer or a `bool`",
            _ => "a value",
        }
    }
}

/// What `Ty::Generic` stands for.
#[derive(Clone, Debug)]
pub struct Generic {
    /// The function's type parameter, or `None` for the type of a host expression that met no other type.
    pub name: Option<String>,
    pub kind: Kind,
}

pub type Generics = IndexVec<GenericId, Generic>;
