//! The language's named functions.

use super::build::all_axes;
use super::scope::{Value, rank_noun};
use super::{At, Tracer, error};
use crate::graph::{Graph, Id, Literal, Op, Pick};
use crate::ops::{Finish, Prim, REDUCTIONS, Reducer, Reduction};
use crate::program::Problem;
use crate::signature::{element, integer_literal, not_an_element};
use crate::types::{Kind, Ty};
use proc_macro2::Ident;
use syn::spanned::Spanned;
use syn::{AngleBracketedGenericArguments, Expr, ItemFn, Result};

#[derive(Clone, Copy)]
pub enum Builtin {
    Elementwise(Prim),
    Reduction(&'static Reduction, Over),
    /// One of `OTHERS`, with how it is called.
    Other(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Over {
    All,
    Axis,
    KeptAxis,
}

const SUFFIXES: [(&str, Over); 3] = [("", Over::All), ("_axis", Over::Axis), ("_keepdim", Over::KeptAxis)];

const OTHERS: &[&str] = &[
    "dot(a, b)",
    "outer(a, b)",
    "trace(m)",
    "diag(m)",
    "t(m)",
    "permute(x, axes)",
    "insert_axis(x, axis)",
    "flip(x, axis)",
    "roll_axis(x, axis, shift)",
    "step_axis(x, axis, step)",
    "broadcast_to(x, shape)",
    "arange(n)",
    "zeros(shape)",
    "full(shape, value)",
    "zeros_like(x)",
    "segment_sum(values, offsets)",
    "cumsum(x)",
    "len(x)",
    "shape(x)",
    "is_empty(x)",
];

/// What users of other array libraries may look for.
const FOREIGN: &[(&[&str], &str)] = &[
    (&["log"], "the natural logarithm is `ln`"),
    (&["where", "select"], "write `if mask { a } else { b }`"),
    (&["relu"], "write `x.max(0.0)`"),
    (&["clip"], "write `clamp`"),
    (&["square"], "write `x * x`"),
    (&["transpose"], "write `t()` or `permute`"),
    (&["ones", "ones_like", "full_like"], "write `full(x.shape(), 1.0)`, or `full([n], 1.0)`"),
    (&["linspace"], "write `start + step * arange(n) as f64`"),
    (&["nrows", "ncols", "dim", "size"], "write `x.shape()[k]`, or `x.len()` for all the elements"),
    (&["reshape", "flatten", "ravel"], "reshape the argument before the call, which makes a view"),
    (&["concatenate", "cat", "stack"], "assign the parts to slices of `zeros(shape)`"),
    (&["cumsum_axis"], "`cumsum` takes only vectors"),
    (&["matmul", "mm"], "`dot` multiplies by a vector, and matrix products belong to cuBLAS"),
    (&["softmax"], "write `let e = exp(x - max(x)); e / sum(e)`"),
    (
        &["clone", "to_array", "to_owned", "item"],
        "remove it: a `let` names a value, and return types decide what is copied",
    ),
    (&["get", "set", "row", "column", "slice"], "index it, as in `x[i]`, `x[1..]` or `m[[i, ..]]`"),
    (&["iter", "map", "mapv", "zip"], "operators and functions already apply to every element"),
];

fn name_of(usage: &str) -> &str {
    usage.split('(').next().unwrap_or(usage)
}

impl Builtin {
    /// `arity` tells `max(x)` from `max(x, y)`.
    pub fn named(name: &str, arity: usize) -> Option<Builtin> {
        let reduction = SUFFIXES.iter().find_map(|&(suffix, over)| {
            let stem = name.strip_suffix(suffix)?;
            REDUCTIONS.iter().find(|row| row.name == stem).map(|row| Builtin::Reduction(row, over))
        });
        let elementwise = Prim::functions().find(|prim| prim.row().name == name).map(Builtin::Elementwise);
        let other = || OTHERS.iter().copied().find(|usage| name_of(usage) == name).map(Builtin::Other);
        if arity == 1 { reduction.or(elementwise) } else { elementwise.or(reduction) }.or_else(other)
    }

    fn usage(self, name: &Ident) -> String {
        match self {
            Builtin::Elementwise(prim) => format!("{name}({})", ["x", "y", "z"][..prim.row().arity].join(", ")),
            Builtin::Reduction(_, Over::All) => format!("{name}(x)"),
            Builtin::Reduction(..) => format!("{name}(x, axis)"),
            Builtin::Other(usage) => usage.into(),
        }
    }
}

/// What to write in place of a function that does not exist.
pub fn suggestion(name: &Ident, siblings: &[ItemFn]) -> String {
    let name = name.to_string();
    if let Some((_, advice)) = FOREIGN.iter().find(|(names, _)| names.contains(&name.trim_start_matches("r#"))) {
        return (*advice).into();
    }
    let reductions = REDUCTIONS.iter().flat_map(|row| SUFFIXES.map(|(suffix, _)| format!("{}{suffix}", row.name)));
    let others = Prim::functions().map(|prim| prim.row().name).chain(OTHERS.iter().map(|usage| name_of(usage)));
    let known = reductions.chain(others.map(String::from)).chain(siblings.iter().map(|f| f.sig.ident.to_string()));
    match known.map(|known| (strsim::osa_distance(&name, &known), known)).min() {
        Some((distance, known)) if distance <= name.len().div_ceil(3) => format!("did you mean `{known}`?"),
        _ => "to call a function of your own, put both in a `#[fuse] mod`".into(),
    }
}

impl<'a> Tracer<'a> {
    pub(super) fn builtin(
        &mut self,
        builtin: Builtin,
        name: &Ident,
        types: Option<&AngleBracketedGenericArguments>,
        args: &[&'a Expr],
    ) -> Result<Value<'a>> {
        let usage = builtin.usage(name);
        if args.len() != usage.split(',').count() {
            let along = match builtin {
                Builtin::Reduction(_, Over::All) => format!(", or `x.{name}_axis(k)` for one axis"),
                _ => String::new(),
            };
            return error(name, format!("wrong number of arguments; write `{usage}`{along}"));
        }
        let earlier = self.loose_poison.len();
        let id = match builtin {
            Builtin::Elementwise(prim) => {
                let operands = args.iter().map(|arg| self.array(arg)).collect::<Result<Vec<_>>>()?;
                self.apply(self.overload(prim, &operands), &operands, name)?
            }
            Builtin::Reduction(reduction, over) => self.reduction(reduction, over, name, args)?,
            Builtin::Other("shape(x)") => {
                let x = self.array(args[0])?;
                return Ok(Value::List(self.shape(x).into_iter().map(Value::Array).collect()));
            }
            Builtin::Other(usage) => self.other(name_of(usage), name, args)?,
        };
        self.loose_poison.split_off(earlier).into_iter().for_each(|poison| self.taint(id, Some(poison)));
        if let Some(syn::GenericArgument::Type(written)) = types.and_then(|types| types.args.first()) {
            let ty = element(written, &self.scope.types).ok_or_else(|| not_an_element(written.span()))?;
            self.expect_type(id, ty, "the type argument", name)?;
        }
        Ok(Value::Array(id))
    }

    /// `pow` of a float is `powi` or `powf`, by its exponent.
    fn overload(&self, prim: Prim, operands: &[Id]) -> Prim {
        let kind = |index: usize| self.types.kind(self.ty(operands[index]));
        match prim {
            Prim::Pow if kind(0) == Kind::FLOAT && kind(1) == Kind::INTEGER => Prim::Powi,
            Prim::Pow if kind(0) == Kind::FLOAT || kind(1) == Kind::FLOAT => Prim::Powf,
            _ => prim,
        }
    }

    /// An argument that must have an axis.
    pub(super) fn non_scalar(&mut self, expr: &'a Expr, name: &dyn std::fmt::Display) -> Result<Id> {
        let id = self.array(expr)?;
        match self.graph.rank(id) {
            0 if self.graph.on_host(id) => error(expr, format!("`{name}` needs an array, but this is a host value")),
            0 => error(expr, format!("`{name}` needs an array, but this is a scalar")),
            _ => Ok(id),
        }
    }

    /// One of `count` axes, written as a literal.
    pub(super) fn axis(&self, expr: &Expr, count: usize) -> Result<usize> {
        let Some(axis) = integer_literal(expr) else {
            return error(
                expr,
                "an axis is a literal, such as `0`, or `-1` for the last; for several, chain the calls",
            );
        };
        match usize::try_from(if axis < 0 { axis + count as i128 } else { axis }) {
            Ok(axis) if axis < count => Ok(axis),
            _ => error(expr, format!("there is no axis {axis} here; write 0 to {}, or -1 for the last", count - 1)),
        }
    }

    fn reduction(&mut self, reduction: &Reduction, over: Over, name: &Ident, args: &[&'a Expr]) -> Result<Id> {
        let mut x = self.non_scalar(args[0], name)?;
        self.expect_kind(x, reduction.kind, &format!("`{name}`"), args[0])?;
        let rank = self.graph.rank(x);
        let axis = args.get(1).map(|axis| self.axis(axis, rank)).transpose()?;
        let axes = axis.map_or(all_axes(rank), |axis| 1 << axis);
        if reduction.finish == Finish::Count {
            x = self.cast(x, Ty::Usize);
        }
        let (mut result, count) = (self.reduce(reduction.reducer, x, axes), self.count(x, axes));
        match reduction.finish {
            Finish::Nothing | Finish::Count => {}
            Finish::NonEmpty => {
                let fails = self.graph.calculate(Prim::Eq, count, Graph::ZERO);
                let poison = self.risk(fails, Problem::Empty, format!("`{name}` of no elements has no value"), &[]);
                self.taint(result, poison);
            }
            Finish::Average { lost, root } => {
                let lost = self.graph.integer(lost, Ty::Usize);
                let enough = if lost == Graph::ZERO { count } else { self.graph.calculate(Prim::Max, count, lost) };
                let divisor = self.graph.calculate(Prim::Sub, enough, lost);
                let divisor = self.cast(divisor, self.ty(x));
                result = self.op(Prim::Div, &[result, divisor]);
                if root {
                    result = self.op(Prim::Sqrt, &[result]);
                }
            }
            Finish::LogSumExp => {
                let (max, log) = (self.reduce(Reducer::Max, x, axes), self.op(Prim::Ln, &[result]));
                let (finite, sum) = (self.op(Prim::IsFinite, &[max]), self.op(Prim::Add, &[max, log]));
                result = self.select(finite, sum, max);
            }
        }
        Ok(axis.filter(|_| over == Over::KeptAxis).map_or(result, |axis| self.insert_axis(result, axis)))
    }

    fn other(&mut self, function: &str, name: &Ident, args: &[&'a Expr]) -> Result<Id> {
        match function {
            "dot" | "outer" => self.product(name, args),
            "trace" | "diag" => self.diagonal(name, args[0]),
            "segment_sum" => self.segment_sum(name, args),
            "cumsum" => {
                let x = self.summands(name, args[0])?;
                let id = self.node(Op::CumSum, vec![x], self.ty(x), self.shape(x));
                self.spread_poison(id);
                Ok(id)
            }
            "arange" => {
                let extent = self.array(args[0]).and_then(|id| self.extent(id, args[0]))?;
                Ok(self.node(Op::Position, Vec::new(), Ty::Usize, vec![extent]))
            }
            "zeros" => {
                let (shape, ty) = (self.written_shape(args[0])?, self.types.fresh(Kind::ANY));
                let zero = self.literal(Literal::Int(0), ty);
                Ok(self.stretch(zero, &shape))
            }
            "full" => {
                let (shape, value) = (self.written_shape(args[0])?, self.array(args[1])?);
                self.expect_rank(value, 0, "full", args[1])?;
                Ok(self.stretch(value, &shape))
            }
            "zeros_like" => {
                let x = self.array(args[0])?;
                let zero = self.constant(0, x);
                Ok(self.stretch(zero, &self.shape(x)))
            }
            "len" | "is_empty" => {
                let x = self.array(args[0])?;
                let count = self.count(x, u8::MAX);
                Ok(if function == "len" { count } else { self.graph.calculate(Prim::Eq, count, Graph::ZERO) })
            }
            _ => self.rearrange(function, name, args),
        }
    }

    fn product(&mut self, name: &Ident, args: &[&'a Expr]) -> Result<Id> {
        let (mut a, b) = (self.non_scalar(args[0], name)?, self.non_scalar(args[1], name)?);
        self.agree(a, b, &format!("`{name}`"), name)?;
        self.expect_kind(a, Kind::NUMBER, &format!("`{name}`"), args[0])?;
        if name == "outer" {
            self.expect_rank(a, 1, "outer", args[0])?;
            self.expect_rank(b, 1, "outer", args[1])?;
            a = self.insert_axis(a, 1);
            return Ok(self.op(Prim::Mul, &[a, b]));
        }
        let axis = match (self.graph.rank(a), self.graph.rank(b)) {
            (1, 1 | 2) => 0,
            (2, 1) => 1,
            (2, 2) => {
                return error(name, "a matrix product does not fuse well; call cuBLAS for it, and fuse what follows");
            }
            (a, b) => {
                return error(name, format!("`dot` needs vectors or matrices, but one is {}", rank_noun(a.max(b))));
            }
        };
        self.same_extent(self.graph[a].shape[axis], self.graph[b].shape[0], "the operands of `dot`");
        if self.graph.rank(b) == 2 {
            a = self.insert_axis(a, 1);
        }
        let products = self.op(Prim::Mul, &[a, b]);
        Ok(self.reduce(Reducer::Sum, products, 1 << axis))
    }

    fn diagonal(&mut self, name: &Ident, matrix: &'a Expr) -> Result<Id> {
        let m = self.array(matrix).map_err(|error| match error.to_string() {
            message if name == "trace" && message.starts_with("a matrix product") => {
                syn::Error::new(error.span(), "the trace of a matrix product needs no product; write `sum(a * b.t())`")
            }
            _ => error,
        })?;
        self.expect_rank(m, 2, &name.to_string(), matrix)?;
        let extent = self.graph.calculate(Prim::Min, self.graph[m].shape[0], self.graph[m].shape[1]);
        let diagonal = self.view(m, vec![extent], &[super::build::along(0); 2]);
        if name == "diag" {
            return Ok(diagonal);
        }
        self.expect_kind(m, Kind::NUMBER, "`trace`", matrix)?;
        Ok(self.reduce(Reducer::Sum, diagonal, 1))
    }

    fn summands(&mut self, name: &Ident, expr: &'a Expr) -> Result<Id> {
        let x = self.array(expr)?;
        self.expect_rank(x, 1, &name.to_string(), expr)?;
        self.expect_kind(x, Kind::NUMBER, &format!("`{name}`"), expr)?;
        Ok(x)
    }

    fn segment_sum(&mut self, name: &Ident, args: &[&'a Expr]) -> Result<Id> {
        let (values, offsets) = (self.summands(name, args[0])?, self.array(args[1])?);
        self.expect_rank(offsets, 1, "segment_sum", args[1])?;
        self.expect_kind(offsets, Kind::INTEGER, "an offset", args[1])?;
        let count = self.graph[offsets].shape[0];
        let none = self.graph.calculate(Prim::Eq, count, Graph::ZERO);
        self.check(none, Problem::ShapeMismatch, "`segment_sum` needs `rows + 1` offsets, and has none".into(), &[]);
        let rows = self.graph.calculate(Prim::Sub, count, Graph::ONE);
        let id = self.node(Op::SegmentSum, vec![values, offsets], self.ty(values), vec![rows]);
        self.spread_poison(id);

        let wide = self.cast(offsets, Ty::Usize);
        let [starts, ends] =
            [Graph::ZERO, Graph::ONE].map(|at| self.view(wide, vec![rows], &[(Pick::Along(0), at, Graph::ONE)]));
        let (reversed, beyond) =
            (self.op(Prim::Gt, &[starts, ends]), self.op(Prim::Gt, &[ends, self.graph[values].shape[0]]));
        let fails = self.op(Prim::Or, &[reversed, beyond]);
        let poison = self.risk(fails, Problem::BadOffsets, String::new(), &[]);
        self.taint(id, poison);
        Ok(id)
    }

    /// An integer of any type as a `usize`, which is what an undecided one becomes.
    pub(super) fn as_index(&mut self, id: Id, what: &str, at: At) -> Result<Id> {
        self.expect_kind(id, Kind::INTEGER, what, at)?;
        self.types.unify(self.ty(id), Ty::Usize);
        Ok(self.cast(id, Ty::Usize))
    }

    /// An index that the host must know. `what` says what it is.
    pub(super) fn host_index(&mut self, id: Id, what: &str, at: At) -> Result<Id> {
        if !self.graph.on_host(id) {
            return error(
                at,
                format!(
                    "{what} must be known before the launch, but this is on the device; choose with a mask, such as \
                     `arange(n) < k`, or gather, as in `x[arange(n) + k]`"
                ),
            );
        }
        self.loose_poison.extend(self.poison.get(&id));
        self.as_index(id, what, at)
    }

    fn extent(&mut self, id: Id, at: At) -> Result<Id> {
        let extent = self.host_index(id, "an extent", at)?;
        if extent != id {
            let zero = self.constant(0, id);
            let fails = self.op(Prim::Lt, &[id, zero]);
            self.check(fails, Problem::InvalidArgument, "an extent is {}; it cannot be negative".into(), &[extent]);
        }
        Ok(extent)
    }

    pub(super) fn written_shape(&mut self, expr: &'a Expr) -> Result<Vec<Id>> {
        let Value::List(extents) = self.expr(expr)? else {
            return error(expr, "a shape is a list, such as `[n]` or `[rows, columns]`, or `x.shape()`");
        };
        self.check_rank(extents.len(), expr)?;
        extents.into_iter().map(|extent| self.array_of(extent, expr).and_then(|id| self.extent(id, expr))).collect()
    }
}
