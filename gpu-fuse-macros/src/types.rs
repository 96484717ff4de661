//! Element types, and the inference that gives them to literals and leaves.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    F32,
    F64,
    F16,
    Bf16,
    I32,
    I64,
    U8,
    U32,
    U64,
    Usize,
    Bool,
    /// A type that only rustc knows: a parameter of the function, or the type of a leaf that met no other.
    Generic(usize),
    /// Not inferred yet. None is left once a body is traced.
    Var(usize),
    /// A leaf that is not used as a number.
    Opaque,
}

const NAMES: [(Ty, &str); 11] = [
    (Ty::F32, "f32"),
    (Ty::F64, "f64"),
    (Ty::F16, "f16"),
    (Ty::Bf16, "bf16"),
    (Ty::I32, "i32"),
    (Ty::I64, "i64"),
    (Ty::U8, "u8"),
    (Ty::U32, "u32"),
    (Ty::U64, "u64"),
    (Ty::Usize, "usize"),
    (Ty::Bool, "bool"),
];

impl Ty {
    pub const LIST: &str = "f32, f64, f16, bf16, i32, i64, u8, u32, u64, usize and bool";

    pub fn named(name: &str) -> Option<Ty> {
        NAMES.iter().find(|(_, own)| *own == name).map(|(ty, _)| *ty)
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

    pub fn holds(self, value: i128) -> bool {
        match self {
            Ty::I32 => i32::try_from(value).is_ok(),
            Ty::I64 => i64::try_from(value).is_ok(),
            Ty::U8 => u8::try_from(value).is_ok(),
            Ty::U32 => u32::try_from(value).is_ok(),
            Ty::U64 | Ty::Usize => u64::try_from(value).is_ok(),
            _ => (i64::MIN.into()..=u64::MAX.into()).contains(&value),
        }
    }
}

/// The name that both back ends know the type by.
impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ty::Generic(index) => write!(f, "T{index}"),
            _ => f.write_str(NAMES.iter().find(|(ty, _)| ty == self).map_or("_", |(_, name)| name)),
        }
    }
}

/// A set of types: any union of the floats, the integers and `bool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(u8);

impl Kind {
    pub const FLOAT: Kind = Kind(1);
    pub const INTEGER: Kind = Kind(2);
    pub const NUMBER: Kind = Kind(3);
    pub const BOOL: Kind = Kind(4);
    pub const BITS: Kind = Kind(6);
    pub const ANY: Kind = Kind(7);

    fn meet(self, other: Kind) -> Option<Kind> {
        Some(Kind(self.0 & other.0)).filter(|kind| kind.0 != 0)
    }

    pub fn overlaps(self, other: Kind) -> bool {
        self.meet(other).is_some()
    }

    /// The runtime's trait for operations on this kind.
    pub fn trait_name(self) -> &'static str {
        match self {
            Kind::FLOAT => "Real",
            Kind::INTEGER => "Integer",
            Kind::NUMBER => "Number",
            Kind::BOOL | Kind::BITS => "Bits",
            _ => "Value",
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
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
    /// The function's type parameter, or `None` for the type of a leaf.
    pub name: Option<String>,
    pub kind: Kind,
}

#[derive(Clone, Copy)]
enum Slot {
    Same(Ty),
    /// `foreign` if Rust code has a say in it, so that no default may be assumed.
    Open {
        kind: Kind,
        foreign: bool,
    },
}

#[derive(Default)]
pub struct Inference {
    slots: Vec<Slot>,
    pub generics: Vec<Generic>,
}

impl Inference {
    pub fn fresh(&mut self, kind: Kind) -> Ty {
        self.slots.push(Slot::Open { kind, foreign: false });
        Ty::Var(self.slots.len() - 1)
    }

    pub fn find(&self, mut ty: Ty) -> Ty {
        while let Ty::Var(index) = ty
            && let Slot::Same(next) = self.slots[index]
        {
            ty = next;
        }
        ty
    }

    fn open(&self, ty: Ty) -> Option<(usize, Kind, bool)> {
        let Ty::Var(index) = self.find(ty) else { return None };
        let Slot::Open { kind, foreign } = self.slots[index] else { return None };
        Some((index, kind, foreign))
    }

    pub fn is_open(&self, ty: Ty) -> bool {
        self.open(ty).is_some()
    }

    pub fn kind(&self, ty: Ty) -> Kind {
        match self.find(ty) {
            Ty::Var(_) => self.open(ty).map_or(Kind::ANY, |(_, kind, _)| kind),
            Ty::Generic(index) => self.generics[index].kind,
            Ty::Bool => Kind::BOOL,
            ty if ty.is_float() => Kind::FLOAT,
            _ => Kind::INTEGER,
        }
    }

    pub fn mark_foreign(&mut self, ty: Ty) {
        if let Some((index, kind, _)) = self.open(ty) {
            self.slots[index] = Slot::Open { kind, foreign: true };
        }
    }

    /// Narrows `ty` to `kind`, if it can be.
    pub fn require(&mut self, ty: Ty, kind: Kind) -> bool {
        let wanted = self.fresh(kind);
        self.unify(wanted, ty)
    }

    /// Makes the two types one, if they can be.
    pub fn unify(&mut self, a: Ty, b: Ty) -> bool {
        let (a, b) = (self.find(a), self.find(b));
        let Some(kind) = self.kind(a).meet(self.kind(b)) else { return false };
        match (self.open(a), self.open(b)) {
            _ if a == b => {}
            (Some((from, _, one)), Some((to, _, other))) => {
                self.slots[from] = Slot::Same(b);
                self.slots[to] = Slot::Open { kind, foreign: one || other };
            }
            (Some((index, ..)), None) if kind == self.kind(b) => self.slots[index] = Slot::Same(b),
            (None, Some((index, ..))) if kind == self.kind(a) => self.slots[index] = Slot::Same(a),
            _ => return false,
        }
        true
    }

    /// The final type: Rust's default where nothing decided it.
    pub fn settle(&mut self, ty: Ty) -> Ty {
        if let Some((index, kind, foreign)) = self.open(ty) {
            self.slots[index] = Slot::Same(match kind {
                Kind::BOOL => Ty::Bool,
                _ if foreign => {
                    self.generics.push(Generic { name: None, kind });
                    Ty::Generic(self.generics.len() - 1)
                }
                _ if kind.overlaps(Kind::FLOAT) => Ty::F64,
                _ => Ty::I32,
            });
        }
        self.find(ty)
    }

    /// The type as an error message names it.
    pub fn describe(&self, ty: Ty) -> String {
        match self.find(ty) {
            Ty::Var(_) => self.kind(ty).noun().into(),
            Ty::Generic(index) => format!("`{}`", self.generics[index].name.as_deref().unwrap_or("_")),
            ty => format!("`{ty}`"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_literal_takes_the_type_it_meets() {
        let mut types = Inference::default();
        let (a, b) = (types.fresh(Kind::FLOAT), types.fresh(Kind::ANY));
        assert!(types.unify(a, b));
        assert!(!types.unify(b, Ty::I32));
        assert!(types.unify(b, Ty::F32));
        assert_eq!(types.settle(a), Ty::F32);
        assert!(!types.unify(a, Ty::F64));
    }

    #[test]
    fn only_rustc_settles_the_type_of_a_leaf() {
        let mut types = Inference::default();
        let [alone, literal, leaf] = [Kind::INTEGER, Kind::INTEGER, Kind::ANY].map(|kind| types.fresh(kind));
        types.mark_foreign(leaf);
        assert!(types.unify(leaf, literal));
        assert_eq!(types.settle(alone), Ty::I32);
        assert_eq!(types.settle(literal), Ty::Generic(0));
        assert_eq!(types.generics[0].kind, Kind::INTEGER);
    }
}
