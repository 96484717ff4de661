//! Makes nodes: checks their types, and broadcasts their operands.

use super::scope::rank_noun;
use super::{At, Tracer, error};
use crate::graph::{Graph, Id, Literal, Node, Op, Pick, Picked};
use crate::ops::{Prim, Reducer, Typing};
use crate::program::Problem;
use crate::signature::MAX_RANK;
use crate::types::{Kind, Ty};
use syn::Result;

/// The only element of an axis of extent 1.
pub const FIRST: Picked = (Pick::At, Graph::ZERO, Graph::TRUE);

/// The whole of an axis, which becomes `axis` of the view.
pub fn along(axis: usize) -> Picked {
    (Pick::Along(axis), Graph::ZERO, Graph::ONE)
}

pub fn all_axes(rank: usize) -> u8 {
    (1 << rank) - 1
}

impl Tracer<'_> {
    pub(super) fn shape(&self, id: Id) -> Vec<Id> {
        self.graph[id].shape.clone()
    }

    pub(super) fn ty(&self, id: Id) -> Ty {
        self.types.find(self.graph[id].ty)
    }

    pub(super) fn node(&mut self, op: Op, args: Vec<Id>, ty: Ty, shape: Vec<Id>) -> Id {
        self.graph.push(Node { op, args, ty, shape, region: self.region })
    }

    pub(super) fn literal(&mut self, literal: Literal, ty: Ty) -> Id {
        self.node(Op::Literal(literal), Vec::new(), ty, Vec::new())
    }

    /// The integer `value` in the type of `like`.
    pub(super) fn constant(&mut self, value: i128, like: Id) -> Id {
        self.literal(Literal::Int(value), self.ty(like))
    }

    pub(super) fn expect_type(&mut self, id: Id, ty: Ty, what: &str, at: At) -> Result<()> {
        if self.types.unify(self.ty(id), ty) {
            return Ok(());
        }
        let (wanted, found) = (self.types.describe(ty), self.types.describe(self.ty(id)));
        error(at, format!("{what} needs {wanted}, but this is {found}; {}", self.conversion(id, ty)))
    }

    pub(super) fn expect_kind(&mut self, id: Id, kind: Kind, name: &str, at: At) -> Result<()> {
        if self.types.require(self.ty(id), kind) {
            return Ok(());
        }
        let cure = match (kind, self.types.kind(self.ty(id))) {
            (_, Kind::ANY) => "bound the type by `Float`",
            (Kind::BITS, Kind::FLOAT) if name == "`^`" => "for a power, write `x.powi(2)` or `x.powf(y)`",
            (Kind::INTEGER, Kind::FLOAT) if name.ends_with("`powi`") => "use `powf`",
            (Kind::BOOL, _) => "compare it, as in `x > 0.0` or `n != 0`",
            (Kind::NUMBER, Kind::BOOL) => "cast it with `as`, or count with `count_true`",
            (Kind::FLOAT, _) => "cast it, as in `x as f32`",
            _ => "cast it, as in `x as i32`",
        };
        error(at, format!("{name} needs {}, but this is {}; {cure}", kind.noun(), self.types.describe(self.ty(id))))
    }

    pub(super) fn expect_rank(&self, id: Id, rank: usize, name: &str, at: At) -> Result<()> {
        match self.graph.rank(id) {
            found if found == rank => Ok(()),
            found => {
                let cure = if found < rank {
                    "add an axis with `insert_axis`"
                } else {
                    "index it, as in `m[[i, ..]]`, or reduce it"
                };
                error(at, format!("`{name}` needs {}, but this is {}; {cure}", rank_noun(rank), rank_noun(found)))
            }
        }
    }

    /// What to write to give `id` the type `ty`.
    fn conversion(&self, id: Id, ty: Ty) -> String {
        match (self.graph.as_integer(id), self.types.kind(ty)) {
            (Some(value), Kind::FLOAT) if self.types.is_open(self.ty(id)) => format!("write `{value}.0`"),
            (_, Kind::BOOL) => "compare it, as in `n != 0`".into(),
            _ if self.types.is_open(ty) => "cast one with `as`".into(),
            _ => format!("cast it with `as {}", &self.types.describe(ty)[1..]),
        }
    }

    /// Makes the types of two operands of `name` one.
    pub(super) fn agree(&mut self, a: Id, b: Id, name: &str, at: At) -> Result<()> {
        if self.types.unify(self.ty(a), self.ty(b)) {
            return Ok(());
        }
        let is_loose = |id: Id| self.types.is_open(self.ty(id)) || self.ty(id) == Ty::Bool;
        let (side, odd, kept) = if is_loose(a) && self.ty(b) != Ty::Bool { ("first", a, b) } else { ("second", b, a) };
        let cure = self.conversion(odd, self.ty(kept)).replacen(" it", &format!(" the {side}"), 1);
        // In NumPy, this is how an axis is given.
        let axis = self.graph.as_integer(b).filter(|_| matches!(name, "`max`" | "`min`"));
        let or = axis
            .map_or(String::new(), |axis| format!(", or `{}_axis({axis})` to reduce an axis", name.trim_matches('`')));
        let [a, b] = [a, b].map(|id| self.types.describe(self.ty(id)));
        error(at, format!("{name} cannot mix {a} and {b}; {cure}{or}"))
    }

    /// Has the host check that two extents are equal. `context` says what needs that.
    pub(super) fn same_extent(&mut self, a: Id, b: Id, context: &str) {
        if a != b {
            let fails = self.graph.calculate(Prim::Ne, a, b);
            self.check(fails, Problem::ShapeMismatch, format!("{context}: extents {{}} and {{}} differ"), &[a, b]);
            if a != Graph::UNIT && b != Graph::UNIT {
                self.equal.push((a, b));
            }
        }
    }

    pub(super) fn view(&mut self, source: Id, shape: Vec<Id>, picks: &[Picked]) -> Id {
        let poison = self.carried_poison(source, |this, poison| this.view(poison, shape.clone(), picks));
        let args = [source].into_iter().chain(picks.iter().flat_map(|&(_, a, b)| [a, b])).collect();
        let id = self.node(Op::View(picks.iter().map(|pick| pick.0).collect()), args, self.ty(source), shape);
        self.taint(id, poison);
        id
    }

    pub(super) fn check_rank(&self, rank: usize, at: At) -> Result<()> {
        if rank > MAX_RANK {
            return error(at, format!("this makes an array of rank {rank}, and the most is {MAX_RANK}"));
        }
        Ok(())
    }

    /// Broadcasts to `shape`, which the extents are known to fit.
    pub(super) fn stretch(&mut self, id: Id, shape: &[Id]) -> Id {
        let own = self.shape(id);
        let added = shape.len() - own.len();
        let stretches = |axis: usize| own[axis] == Graph::UNIT && shape[added + axis] != Graph::UNIT;
        if added == 0 && !(0..own.len()).any(stretches) {
            return id;
        }
        let picks: Vec<_> =
            (0..own.len()).map(|axis| if stretches(axis) { FIRST } else { along(added + axis) }).collect();
        self.view(id, shape.to_vec(), &picks)
    }

    /// Broadcasts to `shape`, of no lower rank, and has the host check the extents.
    pub(super) fn fit(&mut self, id: Id, shape: &[Id], context: &str) -> Id {
        for (&wanted, own) in shape.iter().rev().zip(self.shape(id).into_iter().rev()) {
            if own != Graph::UNIT {
                self.same_extent(wanted, own, context);
            }
        }
        self.stretch(id, shape)
    }

    /// An elementwise node on `args`, broadcast against each other. Their types are already checked.
    pub(super) fn elementwise(&mut self, op: Op, args: &[Id], ty: Ty) -> Id {
        let mut shape = vec![Graph::UNIT; args.iter().map(|&arg| self.graph.rank(arg)).max().unwrap_or(0)];
        for &arg in args {
            let pairs = shape.iter_mut().rev().zip(self.graph[arg].shape.iter().rev());
            pairs.filter(|(extent, _)| **extent == Graph::UNIT).for_each(|(extent, &own)| *extent = own);
        }
        let context = format!("the operands of `{}`", if let Op::Apply(prim) = op { prim.spelling() } else { "if" });
        let fitted =
            args.iter().map(|&arg| if self.graph.rank(arg) == 0 { arg } else { self.fit(arg, &shape, &context) });
        let fitted: Vec<_> = fitted.collect();
        let id = self.node(op, fitted, ty, shape);
        self.inherit_poison(id);
        id
    }

    /// Applies `prim` to operands whose types are known to suit it.
    pub(super) fn op(&mut self, prim: Prim, args: &[Id]) -> Id {
        let ty = if prim.row().typing == Typing::Test { Ty::Bool } else { self.ty(args[0]) };
        self.elementwise(Op::Apply(prim), args, ty)
    }

    pub(super) fn select(&mut self, condition: Id, a: Id, b: Id) -> Id {
        self.elementwise(Op::Select, &[condition, a, b], self.ty(a))
    }

    /// Of two `usize`s, without overflow.
    pub(super) fn div_ceil(&mut self, a: Id, b: Id) -> Id {
        let (whole, rest) = (self.op(Prim::Div, &[a, b]), self.op(Prim::Rem, &[a, b]));
        let partial = self.op(Prim::Min, &[rest, Graph::ONE]);
        self.op(Prim::Add, &[whole, partial])
    }

    pub(super) fn cast(&mut self, id: Id, ty: Ty) -> Id {
        if self.ty(id) == ty { id } else { self.elementwise(Op::Cast, &[id], ty) }
    }

    /// What `id` is once it has been stored as `ty`.
    pub(super) fn round(&mut self, id: Id, ty: Ty) -> Id {
        if self.types.find(ty).may_round() || self.types.is_open(ty) {
            self.elementwise(Op::Round, &[id], ty)
        } else {
            self.cast(id, ty)
        }
    }

    /// Applies `prim` to operands that a user wrote.
    pub(super) fn apply(&mut self, prim: Prim, args: &[Id], at: At) -> Result<Id> {
        let (row, name) = (prim.row(), format!("`{}`", prim.spelling()));
        let mut args = args.to_vec();
        if let Typing::Count(ty) = row.typing {
            self.expect_kind(args[1], Kind::INTEGER, &format!("the second operand of {name}"), at)?;
            // A written count stays a literal, for the back ends to fold.
            args[1] = match self.graph.as_integer(args[1]).filter(|&count| ty.holds(count)) {
                Some(count) => self.graph.integer(count, ty),
                None => self.cast(args[1], ty),
            };
        } else {
            args[1..].iter().try_for_each(|&arg| self.agree(args[0], arg, &name, at))?;
        }
        self.expect_kind(args[0], row.kind, &name, at)?;
        let id = self.op(prim, &args);
        let may_be_integer = self.types.kind(self.ty(id)).overlaps(Kind::INTEGER);
        if prim.divides() && may_be_integer && self.graph.as_integer(args[1]).is_none_or(|divisor| divisor == 0) {
            let fails = self.op(Prim::IsIntegerZero, &args[1..]);
            let poison = self.risk(fails, Problem::DivisionByZero, format!("the divisor of {name} is zero"), &[]);
            self.taint(id, poison);
        }
        Ok(id)
    }

    pub(super) fn reduce(&mut self, reducer: Reducer, id: Id, axes: u8) -> Id {
        let poison = self.carried_poison(id, |this, poison| this.reduce(Reducer::Max, poison, axes));
        let kept = self.shape(id).into_iter().enumerate().filter(|(axis, _)| axes >> axis & 1 == 0);
        let ty = if reducer.finds_position() { Ty::Usize } else { self.ty(id) };
        let result = self.node(Op::Reduce(reducer, axes), vec![id], ty, kept.map(|(_, extent)| extent).collect());
        self.taint(result, poison);
        result
    }

    /// Reduces every axis, if there is any.
    pub(super) fn greatest(&mut self, id: Id) -> Id {
        match self.graph.rank(id) {
            0 => id,
            rank => self.reduce(Reducer::Max, id, all_axes(rank)),
        }
    }

    /// The number of elements along `axes`.
    pub(super) fn count(&mut self, id: Id, axes: u8) -> Id {
        let extents = self.shape(id).into_iter().enumerate().filter(|(axis, _)| axes >> axis & 1 == 1);
        extents.fold(Graph::ONE, |count, (_, extent)| self.graph.calculate(Prim::Mul, count, extent))
    }

    /// Adds an axis that stretches, before `axis`.
    pub(super) fn insert_axis(&mut self, id: Id, axis: usize) -> Id {
        let mut shape = self.shape(id);
        let picks: Vec<_> = (0..shape.len()).map(|own| along(own + usize::from(own >= axis))).collect();
        shape.insert(axis, Graph::UNIT);
        self.view(id, shape, &picks)
    }
}
