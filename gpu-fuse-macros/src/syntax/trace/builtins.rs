//! Calls of the language's named functions: checks their arguments, and has the builder apply them.

use super::scope::Value;
use super::typing::{Subject, check_rank, rank_noun};
use super::{Tracer, error};
use crate::array_ir::{Axes, NodeId};
use crate::ops::{Literal, Prim, Reducer, Reduction};
use crate::syntax::builtins::{Builtin, Function, Over};
use crate::syntax::signature::{STRUCT_ADVICE, element, not_an_element};
use crate::syntax::tree::{integer_literal, referent, unwrap};
use crate::text::list;
use crate::types::{Kind, Ty};
use proc_macro2::Ident;
use syn::spanned::Spanned;
use syn::{AngleBracketedGenericArguments, Expr, GenericArgument, Result};

impl<'a> Tracer<'a> {
    pub(super) fn builtin(
        &mut self,
        builtin: Builtin,
        name: &Ident,
        types: Option<&AngleBracketedGenericArguments>,
        args: &[&'a Expr],
    ) -> Result<Value<'a>> {
        if args.len() != builtin.params().len() {
            let is_total = matches!(
                builtin,
                Builtin::Reduction(_, Over::All)
                    | Builtin::Scan(_, Over::All)
                    | Builtin::Function(Function::Sort | Function::Argsort)
            );
            let along = if is_total { format!(", or `x.{name}_axis(k)` for one axis") } else { String::new() };
            return error(
                name,
                format!("wrong number of arguments; write `{name}({})`{along}", list(builtin.params())),
            );
        }
        let mark = self.ir.deferred_mark();
        let value = match builtin {
            Builtin::Elementwise(prim) => Value::Array(self.elementwise(prim, name, args)?),
            Builtin::Reduction(reduction, over) => Value::Array(self.reduction(reduction, over, name, args)?),
            Builtin::Scan(reducer, _) => Value::Array(self.running(reducer, name, args)?),
            Builtin::Function(function) => self.function(function, name, args)?,
        };
        self.ir.settle_deferred(mark, &value.arrays());
        let Value::Array(id) = value else { return Ok(value) };
        self.apply_type_argument(id, types, name).map(|()| value)
    }

    /// Gives `id` the type in `name::<T>`, if one is written.
    pub(super) fn apply_type_argument(
        &mut self,
        id: NodeId,
        types: Option<&AngleBracketedGenericArguments>,
        name: &Ident,
    ) -> Result<()> {
        let Some(GenericArgument::Type(written)) = types.and_then(|types| types.args.first()) else { return Ok(()) };
        let ty = element(written, &self.scope.types.elements).ok_or_else(|| not_an_element(written.span()))?;
        self.expect_type(id, ty, "the type argument", name)
    }

    /// An operation that wraps on integers anyway.
    fn wrapping(&mut self, prim: Prim, name: &Ident, args: &[&'a Expr]) -> Result<NodeId> {
        let id = self.elementwise(prim, name, args)?;
        self.unwidened.push(id);
        self.expect_kind(id, Kind::INTEGER, Subject::Named(name), args[0]).map(|()| id)
    }

    /// The number of elements of an array or of a list.
    fn len(&mut self, expr: &'a Expr) -> Result<NodeId> {
        match self.borrowed(expr)?.0 {
            Value::Aggregate(list) if list.record().is_none() => Ok(list
                .lengths
                .map_or_else(|| self.ir.integer(list.parts.len() as i128, Ty::Usize), |[length, _]| length)),
            Value::List(parts) => Ok(self.ir.integer(parts.len() as i128, Ty::Usize)),
            value => self.array_of(value, expr).map(|x| self.ir.count(x, Axes::all(self.ir.rank(x)))),
        }
    }

    fn elementwise(&mut self, prim: Prim, name: &Ident, args: &[&'a Expr]) -> Result<NodeId> {
        let operands = args.iter().map(|arg| self.array(arg)).collect::<Result<Vec<_>>>()?;
        let counts_bits =
            [Prim::RotateLeft, Prim::RotateRight, Prim::CountOnes, Prim::LeadingZeros, Prim::TrailingZeros];
        self.unwidened.extend(operands.first().filter(|_| counts_bits.contains(&prim)));
        // `pow` of a float is `powi` or `powf`, by its exponent.
        let prim = match operands.iter().map(|&operand| self.kind(operand)).collect::<Vec<_>>()[..] {
            [Kind::FLOAT | Kind::COMPLEX, Kind::INTEGER] if prim == Prim::Pow => Prim::Powi,
            [Kind::FLOAT, _] | [_, Kind::FLOAT] if prim == Prim::Pow => Prim::Powf,
            _ => prim,
        };
        self.apply(prim, &operands, name)
    }

    fn reduction(&mut self, reduction: &Reduction, over: Over, name: &Ident, args: &[&'a Expr]) -> Result<NodeId> {
        let x = self.array(args[0])?;
        let is_complex = self.ir.ty(x).is_complex();
        // That of one complex number is its magnitude, as in Rust.
        if reduction.reducer == Reducer::Norm && over == Over::All && is_complex && self.ir.rank(x) == 0 {
            return Ok(self.ir.apply(Prim::Abs, &[x]));
        }
        self.expect_axis(x, args[0], name)?;
        let is_real = reduction.reducer == Reducer::Norm && !is_complex;
        self.expect_kind(
            x,
            if is_real { reduction.kind } else { reduction.operand_kind() },
            Subject::Named(name),
            args[0],
        )?;
        let rank = self.ir.rank(x);
        let axes = args.get(1).map_or(Ok(Axes::all(rank)), |written| axes(written, rank))?;
        let result = self.ir.reduction(reduction, &name.to_string(), x, axes);
        let kept = axes.iter().filter(|_| over == Over::KeptAxis);
        Ok(kept.fold(result, |result, axis| self.ir.insert_axis(result, axis)))
    }

    #[warn(clippy::wildcard_enum_match_arm)]
    fn function(&mut self, function: Function, name: &Ident, args: &[&'a Expr]) -> Result<Value<'a>> {
        Ok(Value::Array(match function {
            Function::Dot => self.dot(name, args)?,
            Function::Outer => {
                let [a, b] = self.factors(name, args)?;
                self.expect_rank(a, 1, name, args[0])?;
                self.expect_rank(b, 1, name, args[1])?;
                self.ir.outer(a, b)
            }
            Function::Trace => {
                let diagonal = self.diagonal(name, args[0])?;
                self.expect_kind(diagonal, Prim::Add.operand_kind(), Subject::Named(name), args[0])?;
                self.ir.reduce(Reducer::Sum, diagonal, Axes::all(1))
            }
            Function::Diag => self.diagonal(name, args[0])?,
            Function::Transpose => {
                let m = self.non_scalar(args[0], name)?;
                self.expect_rank(m, 2, name, args[0])?;
                self.ir.permute(m, &[1, 0])
            }
            Function::Permute => {
                let x = self.non_scalar(args[0], name)?;
                self.ir.permute(x, &permutation(args[1], self.ir.rank(x))?)
            }
            Function::InsertAxis => {
                let x = self.array(args[0])?;
                check_rank(self.ir.rank(x) + 1, name)?;
                self.ir.insert_axis(x, axis(args[1], self.ir.rank(x) + 1)?)
            }
            Function::Flip => self.array_and_axis(name, args).map(|(x, axis)| self.ir.flip(x, axis))?,
            Function::RollAxis => self.roll_axis(name, args)?,
            Function::StepAxis => self.step_axis(name, args)?,
            Function::BroadcastTo => self.broadcast_to(args)?,
            Function::Arange => self.written_extent(args[0]).map(|extent| self.ir.arange(extent))?,
            Function::Zeros => {
                let (shape, ty) = (self.written_shape(args[0])?, self.ir.types.fresh(Kind::STORABLE));
                let zero = self.ir.literal(Literal::Int(0), ty);
                self.ir.broadcast(zero, &shape)
            }
            Function::Full => {
                let (shape, value) = (self.written_shape(args[0])?, self.array(args[1])?);
                self.expect_rank(value, 0, name, args[1])?;
                self.ir.broadcast(value, &shape)
            }
            Function::ZerosLike => {
                let x = self.array(args[0])?;
                let zero = self.ir.zero_like(x);
                self.ir.broadcast(zero, &self.ir.shape(x))
            }
            Function::SegmentSum => {
                let (values, offsets) = (self.summands(name, args[0])?, self.array(args[1])?);
                self.expect_rank(offsets, 1, name, args[1])?;
                self.expect_kind(offsets, Kind::INTEGER, Subject::Noun("an offset"), args[1])?;
                self.ir.segment_sum(values, offsets)
            }
            Function::Matmul => self.factors(name, args).map(|[a, b]| self.ir.matmul(a, b, "matmul"))?,
            Function::Reshape => self.reshape(args)?,
            Function::Flatten => self.array(args[0]).map(|x| self.ir.flatten(x))?,
            Function::Concat | Function::Stack => self.join(function == Function::Stack, name, args)?,
            Function::PadAxis => self.pad_axis(name, args)?,
            Function::WindowsAxis => self.windows_axis(name, args)?,
            Function::Tril => self.triangle(Prim::Le, name, args)?,
            Function::Triu => self.triangle(Prim::Ge, name, args)?,
            Function::Eye => {
                let (extent, ty) = (self.written_extent(args[0])?, self.ir.types.fresh(Kind::NUMBER));
                self.ir.identity(extent, ty)
            }
            Function::Linspace => self.linspace(name, args)?,
            Function::ScatterMax => self.scatter(Reducer::Max, name, args)?,
            Function::ScatterMin => self.scatter(Reducer::Min, name, args)?,
            Function::Bincount => self.bincount(name, args)?,
            Function::Sort | Function::SortAxis => self.sort(false, name, args)?,
            Function::Argsort | Function::ArgsortAxis => self.sort(true, name, args)?,
            Function::TopK => return self.top_k(name, args),
            Function::Searchsorted => self.searchsorted(name, args)?,
            Function::WrappingAdd => self.wrapping(Prim::Add, name, args)?,
            Function::WrappingSub => self.wrapping(Prim::Sub, name, args)?,
            Function::WrappingMul => self.wrapping(Prim::Mul, name, args)?,
            Function::WrappingNeg => {
                let x = self.array(args[0])?;
                self.expect_kind(x, Kind::INTEGER, Subject::Named(name), args[0])?;
                self.unwidened.push(x);
                let zero = self.ir.zero_like(x);
                self.ir.apply(Prim::Sub, &[zero, x])
            }
            Function::ToBits => self.array(args[0]).and_then(|x| self.bits_of(x, args[0]))?,
            Function::SinCos => {
                let x = self.array(args[0])?;
                self.expect_kind(x, Kind::FLOAT, Subject::Named(name), args[0])?;
                return Ok(Value::Tuple(
                    [Prim::Sin, Prim::Cos].map(|prim| Value::Array(self.ir.apply(prim, &[x]))).into(),
                ));
            }
            Function::Grad | Function::ValueAndGrad | Function::Vjp => return self.gradient(function, name, args),
            Function::StopGradient => return self.stop_gradient(args[0]),
            Function::Len => self.len(args[0])?,
            Function::IsEmpty => self.len(args[0]).map(|length| self.ir.is_zero(length))?,
            Function::Shape => {
                let x = self.array(args[0])?;
                return Ok(Value::List(self.ir.shape(x).into_iter().map(Value::Array).collect()));
            }
        }))
    }

    /// An argument that must have an axis.
    pub(super) fn non_scalar(&mut self, expr: &'a Expr, name: &Ident) -> Result<NodeId> {
        let id = self.array(expr)?;
        self.expect_axis(id, expr, name)
    }

    fn expect_axis(&self, id: NodeId, expr: &Expr, name: &Ident) -> Result<NodeId> {
        match self.ir.rank(id) {
            0 if self.ir.on_host(id) => {
                let advice =
                    if let Expr::Field(_) = referent(expr) { format!("; {STRUCT_ADVICE}") } else { String::new() };
                error(expr, format!("`{name}` needs an array, but this is a host value{advice}"))
            }
            0 => error(expr, format!("`{name}` needs an array, but this is a scalar")),
            _ => Ok(id),
        }
    }

    pub(super) fn array_and_axis(&mut self, name: &Ident, args: &[&'a Expr]) -> Result<(NodeId, usize)> {
        let x = self.non_scalar(args[0], name)?;
        Ok((x, axis(args[1], self.ir.rank(x))?))
    }

    /// The two arrays of a product.
    fn factors(&mut self, name: &Ident, args: &[&'a Expr]) -> Result<[NodeId; 2]> {
        let [a, b] = [self.non_scalar(args[0], name)?, self.non_scalar(args[1], name)?];
        self.mix(a, b, Subject::Named(name), name)?;
        self.expect_kind(a, Prim::Mul.operand_kind(), Subject::Named(name), args[0])?;
        Ok([a, b])
    }

    fn dot(&mut self, name: &Ident, args: &[&'a Expr]) -> Result<NodeId> {
        let [a, b] = self.factors(name, args)?;
        match (self.ir.rank(a), self.ir.rank(b)) {
            (1 | 2, 1 | 2) => Ok(self.ir.matmul(a, b, "dot")),
            (a, b) => {
                let found = rank_noun(a.max(b));
                error(
                    name,
                    format!("`dot` needs vectors or matrices, but one is {found}; `matmul` takes stacks of matrices"),
                )
            }
        }
    }

    fn diagonal(&mut self, name: &Ident, matrix: &'a Expr) -> Result<NodeId> {
        let m = self.array(matrix)?;
        if self.ir.rank(m) == 1 {
            let cure = "to put it on a diagonal, write `gpu_fuse::eye(v.len()) * v`";
            return error(matrix, format!("`{name}` needs a matrix, but this is a vector; {cure}"));
        }
        self.expect_rank(m, 2, name, matrix)?;
        Ok(self.ir.diagonal(m))
    }

    fn summands(&mut self, name: &Ident, expr: &'a Expr) -> Result<NodeId> {
        let x = self.array(expr)?;
        self.expect_rank(x, 1, name, expr)?;
        self.expect_kind(x, Prim::Add.operand_kind(), Subject::Named(name), expr)?;
        Ok(x)
    }

    fn roll_axis(&mut self, name: &Ident, args: &[&'a Expr]) -> Result<NodeId> {
        let ((x, axis), shift) = (self.array_and_axis(name, args)?, self.array(args[2])?);
        self.expect_rank(shift, 0, name, args[2])?;
        self.expect_kind(shift, Kind::INTEGER, Subject::Noun("a shift"), args[2])?;
        Ok(self.ir.roll(x, axis, shift))
    }

    fn step_axis(&mut self, name: &Ident, args: &[&'a Expr]) -> Result<NodeId> {
        let (x, axis) = self.array_and_axis(name, args)?;
        if integer_literal(args[2]).is_some_and(|step| step <= 0) {
            return error(args[2], "a step is at least 1; to go backwards, use `flip`");
        }
        let step = self.array(args[2])?;
        self.expect_host_integer(step, "a step", "gather, as in `x[arange(n) * step]`", args[2])?;
        Ok(self.ir.step(x, axis, step))
    }

    fn broadcast_to(&mut self, args: &[&'a Expr]) -> Result<NodeId> {
        let (x, shape) = (self.array(args[0])?, self.written_shape(args[1])?);
        if shape.len() < self.ir.rank(x) {
            return error(
                args[1],
                "`broadcast_to` cannot drop axes; give it a shape with at least as many as the array has",
            );
        }
        Ok(self.ir.broadcast_to(x, shape))
    }

    pub(super) fn written_extent(&mut self, expr: &'a Expr) -> Result<NodeId> {
        self.array(expr).and_then(|given| self.extent(given, expr))
    }

    /// A host value, or the extent of a slice that moves.
    pub(super) fn extent(&mut self, given: NodeId, at: &Expr) -> Result<NodeId> {
        if self.ir.on_host(given) || self.ir.graph().capacity(given).is_none() {
            let cure = "give the `len` of a slice that has it, or slice a larger array, as in `zeros([n])[..k]`";
            self.expect_host_integer(given, "an extent", cure, at)?;
        }
        Ok(self.ir.extent(given))
    }

    pub(super) fn written_shape(&mut self, expr: &'a Expr) -> Result<Vec<NodeId>> {
        let Value::List(extents) = self.expr(expr)? else {
            return error(expr, "a shape is a list, such as `[n]` or `[rows, columns]`, or `x.shape()`");
        };
        check_rank(extents.len(), expr)?;
        extents.into_iter().map(|extent| self.array_of(extent, expr).and_then(|id| self.extent(id, expr))).collect()
    }
}

/// One of `count` axes, written as a literal.
pub(super) fn axis(expr: &Expr, count: usize) -> Result<usize> {
    let Some(axis) = integer_literal(expr) else {
        return error(expr, "an axis is a literal, such as `0`, or `-1` for the last");
    };
    match usize::try_from(if axis < 0 { axis + count as i128 } else { axis }) {
        Ok(axis) if axis < count => Ok(axis),
        _ => error(expr, format!("there is no axis {axis} here; write 0 to {}, or -1 for the last", count - 1)),
    }
}

/// The axes of a reduction: one, or a list of them.
fn axes(expr: &Expr, rank: usize) -> Result<Axes> {
    let Expr::Array(list) = unwrap(expr) else { return axis(expr, rank).map(Axes::only) };
    let axes: Axes = list.elems.iter().map(|written| axis(written, rank)).collect::<Result<_>>()?;
    if axes.is_empty() || axes.len() < list.elems.len() {
        return error(expr, "a list of axes names at least one, and none twice, such as `[0, 2]`");
    }
    Ok(axes)
}

fn permutation(expr: &Expr, rank: usize) -> Result<Vec<usize>> {
    let written = if let Expr::Array(list) = unwrap(expr) { list.elems.iter().collect() } else { Vec::new() };
    let axes = written.into_iter().map(|written| axis(written, rank)).collect::<Result<Vec<_>>>()?;
    if axes.len() != rank || !(0..rank).all(|axis| axes.contains(&axis)) {
        let example: Vec<_> = (0..rank).rev().collect();
        return error(expr, format!("`permute` needs a list that names each axis once, such as `{example:?}`"));
    }
    Ok(axes)
}
