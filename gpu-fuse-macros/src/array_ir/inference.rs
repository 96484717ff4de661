//! Type inference by unification, which gives types to literals and to the numbers that host expressions compute.

use crate::types::{Generic, Generics, Kind, Ty, UnknownId};
use index_vec::IndexVec;

#[derive(Clone, Copy)]
enum Slot {
    Same(Ty),
    Open(Open),
}

/// What is known of a type that is not decided.
#[derive(Clone, Copy)]
struct Open {
    kind: Kind,
    /// Ordinary Rust makes or takes a value of the type, so rustc decides it and no default may be assumed.
    meets_rust: bool,
}

#[derive(Default)]
pub struct Inference {
    slots: IndexVec<UnknownId, Slot>,
    pub generics: Generics,
}

impl Inference {
    pub fn fresh(&mut self, kind: Kind) -> Ty {
        Ty::Unknown(self.slots.push(Slot::Open(Open { kind, meets_rust: false })))
    }

    /// The type that `ty` has been unified with.
    pub fn find(&self, mut ty: Ty) -> Ty {
        while let Ty::Unknown(unknown) = ty
            && let Slot::Same(next) = self.slots[unknown]
        {
            ty = next;
        }
        if ty.is_complex() { self.find(ty.real()).complex() } else { ty }
    }

    fn open(&self, ty: Ty) -> Option<(UnknownId, Open)> {
        let Ty::Unknown(unknown) = self.find(ty) else { return None };
        let Slot::Open(open) = self.slots[unknown] else { return None };
        Some((unknown, open))
    }

    pub fn is_open(&self, ty: Ty) -> bool {
        self.open(ty).is_some()
    }

    pub fn kind(&self, ty: Ty) -> Kind {
        self.open(ty).map_or_else(|| self.find(ty).kind(&self.generics), |(_, open)| open.kind)
    }

    /// Notes that ordinary Rust makes or takes a value of `ty`.
    pub fn meet_rust(&mut self, ty: Ty) {
        if let Some((unknown, open)) = self.open(ty) {
            self.slots[unknown] = Slot::Open(Open { meets_rust: true, ..open });
        }
    }

    /// Narrows `ty` to `kind`, if it can be.
    pub fn require(&mut self, ty: Ty, kind: Kind) -> bool {
        let wanted = if kind == Kind::COMPLEX { self.fresh(Kind::FLOAT).complex() } else { self.fresh(kind) };
        self.unify(wanted, ty)
    }

    /// Makes the two types one, if they can be.
    pub fn unify(&mut self, a: Ty, b: Ty) -> bool {
        let (a, b) = (self.find(a), self.find(b));
        let Some(kind) = self.kind(a).meet(self.kind(b)) else { return false };
        match (self.open(a), self.open(b)) {
            _ if a == b => {}
            _ if a.is_complex() && b.is_complex() => return self.unify(a.real(), b.real()),
            (Some((from, one)), Some((to, other))) => {
                self.slots[from] = Slot::Same(b);
                self.slots[to] = Slot::Open(Open { kind, meets_rust: one.meets_rust || other.meets_rust });
            }
            (Some((unknown, _)), None) if kind == self.kind(b) => self.slots[unknown] = Slot::Same(b),
            (None, Some((unknown, _))) if kind == self.kind(a) => self.slots[unknown] = Slot::Same(a),
            _ => return false,
        }
        true
    }

    /// The final type. Where nothing decided it, that is a new generic type if rustc can, or else Rust's default.
    pub fn settle(&mut self, ty: Ty) -> Ty {
        if let Some((unknown, Open { kind, meets_rust })) = self.open(self.find(ty).real()) {
            let kind = kind.meet(Kind::ANY).expect("a type that must be complex is known to be");
            self.slots[unknown] = Slot::Same(match kind {
                Kind::BOOL => Ty::Bool,
                _ if meets_rust => Ty::Generic(self.generics.push(Generic { name: None, kind })),
                _ if kind.overlaps(Kind::FLOAT) => Ty::F64,
                _ => Ty::I32,
            });
        }
        self.find(ty)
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
    fn only_rustc_settles_the_type_of_a_host_expression() {
        let mut types = Inference::default();
        let [alone, literal, host] = [Kind::INTEGER, Kind::INTEGER, Kind::ANY].map(|kind| types.fresh(kind));
        types.meet_rust(host);
        assert!(types.unify(host, literal));
        assert_eq!(types.settle(alone), Ty::I32);
        assert_eq!(types.settle(literal), Ty::Generic(0.into()));
        assert_eq!(types.generics[0].kind, Kind::INTEGER);
    }
}
