//! Checks the types and ranks of operands, and says how to mend a mistake.

use super::scope::Value;
use super::{At, Tracer, error};
use crate::array_ir::NodeId;
use crate::contract::MAX_RANK;
use crate::ops::{Prim, Typing};
use crate::types::{Generics, Kind, Ty};
use std::fmt::{self, Display};
use syn::Result;

/// What needs an operand, as a message names it.
#[derive(Clone, Copy)]
pub enum Subject<'s> {
    Prim(Prim),
    /// The exponent of a power, or the count of a shift.
    CountOf(Prim),
    /// A function or a keyword.
    Named(&'s dyn Display),
    /// Such as "an index".
    Noun(&'s str),
}

impl Display for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Subject::Prim(prim) => write!(f, "`{}`", prim.spelling()),
            Subject::CountOf(prim) => write!(f, "the second operand of `{}`", prim.spelling()),
            Subject::Named(name) => write!(f, "`{name}`"),
            Subject::Noun(noun) => f.write_str(noun),
        }
    }
}

/// How messages name an array of a rank.
pub fn rank_noun(rank: usize) -> String {
    ["a scalar", "a vector", "a matrix"]
        .get(rank)
        .map_or_else(|| format!("an array of rank {rank}"), |&noun| noun.into())
}

/// How users write the type, if they can.
fn type_name(ty: Ty, generics: &Generics) -> Option<String> {
    match ty {
        Ty::Unknown(_) => None,
        Ty::Generic(generic) => generics[generic].name.clone(),
        Ty::Complex(_) => type_name(ty.real(), generics).map(|part| format!("Complex<{part}>")),
        _ => Some(ty.to_string()),
    }
}

/// How messages name a type that is of `kind`.
pub fn describe(ty: Ty, kind: Kind, generics: &Generics) -> String {
    type_name(ty, generics).map_or(kind.noun().into(), |name| format!("`{name}`"))
}

pub fn check_rank(rank: usize, at: At) -> Result<()> {
    if rank > MAX_RANK {
        return error(at, format!("this makes an array of rank {rank}, and the most is {MAX_RANK}"));
    }
    Ok(())
}

impl<'a> Tracer<'a> {
    pub(super) fn kind(&self, id: NodeId) -> Kind {
        self.ir.types.kind(self.ir.ty(id))
    }

    fn describe(&self, ty: Ty) -> String {
        describe(self.ir.types.find(ty), self.ir.types.kind(ty), &self.ir.types.generics)
    }

    pub(super) fn expect_type(&mut self, id: NodeId, ty: Ty, what: &str, at: At) -> Result<()> {
        if self.ir.types.unify(self.ir.ty(id), ty) {
            return Ok(());
        }
        let (wanted, found) = (self.describe(ty), self.describe(self.ir.ty(id)));
        error(at, format!("{what} needs {wanted}, but this is {found}; {}", self.conversion(id, ty, "it")))
    }

    pub(super) fn expect_kind(&mut self, id: NodeId, kind: Kind, subject: Subject, at: At) -> Result<()> {
        if self.ir.types.require(self.ir.ty(id), kind) {
            return Ok(());
        }
        self.is_doubtful |= kind == Kind::COMPLEX;
        let cure = match (kind.meet(Kind::ANY).unwrap_or(kind), self.kind(id), subject) {
            (Kind::COMPLEX, ..) => "make one with `Complex::new(re, im)`",
            (_, Kind::COMPLEX, _) => "take `z.re`, `z.im` or `abs(z)`",
            (Kind::ANY, Kind::STORABLE, _) => "bound the type by `Element`",
            (_, Kind::ANY | Kind::STORABLE, _) => "bound the type by `Float`",
            (_, Kind::FLOAT, Subject::Prim(Prim::Xor)) => "for a power, write `x.powi(2)` or `x.powf(y)`",
            (_, Kind::FLOAT, Subject::CountOf(Prim::Powi)) => "use `powf`",
            (Kind::BOOL, ..) => "compare it, as in `x > 0.0` or `n != 0`",
            (Kind::NUMBER, Kind::BOOL, _) => "cast it with `as`, or count with `count_true`",
            (Kind::FLOAT, ..) => "cast it, as in `x as f32`",
            _ => "cast it, as in `x as i32`",
        };
        let wanted = if kind == Kind::ANY { "a real value" } else { kind.noun() };
        error(at, format!("{subject} needs {wanted}, but this is {}; {cure}", self.describe(self.ir.ty(id))))
    }

    pub(super) fn expect_rank(&self, id: NodeId, rank: usize, name: &dyn Display, at: At) -> Result<()> {
        let found = self.ir.rank(id);
        if found == rank {
            return Ok(());
        }
        let cure =
            if found < rank { "add an axis with `insert_axis`" } else { "index it, as in `m[[i, ..]]`, or reduce it" };
        error(at, format!("`{name}` needs {}, but this is {}; {cure}", rank_noun(rank), rank_noun(found)))
    }

    /// What to write to give `id`, which the message calls `it`, the type `ty`.
    fn conversion(&self, id: NodeId, ty: Ty, it: &str) -> String {
        let types = &self.ir.types;
        match (self.ir.graph().as_integer(id), types.kind(ty), type_name(types.find(ty), &types.generics)) {
            (Some(value), Kind::FLOAT, _) if types.is_open(self.ir.ty(id)) => format!("write `{value}.0`"),
            _ if self.ir.ty(id).is_complex() && !types.find(ty).is_complex() => {
                "take `z.re`, `z.im` or `abs(z)`".into()
            }
            (_, Kind::BOOL, _) => format!("compare {it}, as in `n != 0`"),
            (.., None) => "cast one with `as`".into(),
            (.., Some(name)) => format!("cast {it} with `as {name}`"),
        }
    }

    /// Makes the types of two operands one.
    pub(super) fn agree(&mut self, a: NodeId, b: NodeId, subject: Subject, at: At) -> Result<()> {
        let (first, second) = (self.ir.ty(a), self.ir.ty(b));
        if self.ir.types.unify(first, second) {
            return Ok(());
        }
        let is_first_odd = (self.ir.types.is_open(first) || first == Ty::Bool) && second != Ty::Bool;
        let cure = if is_first_odd {
            self.conversion(a, second, "the first")
        } else {
            self.conversion(b, first, "the second")
        };
        let or = match (subject, self.ir.graph().as_integer(b)) {
            // In NumPy, this is how an axis is given.
            (Subject::Prim(prim @ (Prim::Max | Prim::Min)), Some(axis)) => {
                format!(", or `{}_axis({axis})` to reduce an axis", prim.spelling())
            }
            _ => String::new(),
        };
        error(at, format!("{subject} cannot mix {} and {}; {cure}{or}", self.describe(first), self.describe(second)))
    }

    /// Checks that the sides of an `if` have the same parts and types, and returns them as numbers.
    pub(super) fn alike(&mut self, a: Value<'a>, b: Value<'a>, at: At) -> Result<[Value<'a>; 2]> {
        let is_array = |value: &Value| matches!(value, Value::Array(_));
        let sides = match is_array(&a) && matches!(b, Value::List(_)) || is_array(&b) && matches!(a, Value::List(_)) {
            true => [self.array_of(a, at)?, self.array_of(b, at)?].map(Value::Array),
            false => [self.numeric(a, at)?, self.numeric(b, at)?],
        };
        let [first, second] = sides.each_ref().map(Value::parts);
        if !first.iter().zip(&second).all(|(a, b)| is_array(a) && is_array(b) || a.is_same(b)) {
            return error(
                at,
                "only arrays and numbers can be chosen, and these sides differ in a list or in another host value",
            );
        }
        let [mut a, mut b] = sides.each_ref().map(Value::arrays);
        if a.len() != b.len() {
            return error(at, format!("`if` has {} values on one side and {} on the other", a.len(), b.len()));
        }
        for (a, b) in a.iter_mut().zip(&mut b) {
            let mut pair = [*a, *b];
            self.make_alike(&mut pair, Subject::Named(&"if"), at)?;
            [*a, *b] = pair;
        }
        let [first, second] = sides;
        Ok([first.with_arrays(a), second.with_arrays(b)])
    }

    /// Checks the operands of `prim`, and applies it.
    pub(super) fn apply(&mut self, prim: Prim, operands: &[NodeId], at: At) -> Result<NodeId> {
        if let Typing::Count(_) = prim.row().typing {
            self.expect_kind(operands[1], Kind::INTEGER, Subject::CountOf(prim), at)?;
        } else {
            let agree = if prim.operand_kind().overlaps(Kind::COMPLEX) { Self::mix } else { Self::agree };
            operands[1..].iter().try_for_each(|&other| agree(self, operands[0], other, Subject::Prim(prim), at))?;
        }
        // The type of a magnitude must be known at once.
        let is_real = prim == Prim::Abs && !self.ir.ty(operands[0]).is_complex();
        self.expect_kind(
            operands[0],
            if is_real { prim.row().kind } else { prim.operand_kind() },
            Subject::Prim(prim),
            at,
        )?;
        Ok(self.ir.apply(prim, operands))
    }

    /// Checks an integer that the host must know. `what` says what it is.
    pub(super) fn expect_host_integer(&mut self, id: NodeId, what: &str, cure: &str, at: At) -> Result<()> {
        if !self.ir.on_host(id) {
            self.demand_on_host(id);
            return error(at, format!("{what} must be known before the launch, but this is on the device; {cure}"));
        }
        self.expect_kind(id, Kind::INTEGER, Subject::Noun(what), at)
    }
}
