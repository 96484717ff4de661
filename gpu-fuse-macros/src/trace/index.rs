//! Square brackets: slices, elements and gathers.

use super::build::along;
use super::expr::unwrap;
use super::scope::{Value, rank_noun};
use super::{Tracer, error};
use crate::graph::{Graph, Id, Pick, Picked};
use crate::ops::Prim;
use crate::program::Problem;
use crate::signature::integer_literal;
use crate::types::Ty;
use syn::{Expr, ExprIndex, ExprRange, RangeLimits, Result, UnOp};

/// The part of an array that an index names.
pub struct Window {
    pub shape: Vec<Id>,
    pub picks: Vec<Picked>,
    /// Each has the window's shape, or is a scalar.
    pub poisons: Vec<Id>,
}

/// Splits off a written minus, which counts from the end.
fn from_end(expr: &Expr) -> (bool, &Expr) {
    match unwrap(expr) {
        Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => (true, expr),
        _ => (false, expr),
    }
}

impl<'a> Tracer<'a> {
    pub(super) fn index(&mut self, index: &'a ExprIndex) -> Result<Value<'a>> {
        self.spend()?;
        let base = self.expr(&index.expr)?;
        if let Value::List(items) = base {
            let position = integer_literal(&index.index).map(|at| if at < 0 { at + items.len() as i128 } else { at });
            return match position.and_then(|at| items.get(usize::try_from(at).ok()?)) {
                Some(item) => Ok(item.clone()),
                None => error(
                    &index.index,
                    format!("a list or a shape is indexed by a literal, and here by one below {}", items.len()),
                ),
            };
        }
        let base = self.array_of(base, &index.expr)?;
        let window = self.window(base, &index.index)?;
        Ok(Value::Array(self.look_through(base, &window)))
    }

    pub(super) fn look_through(&mut self, base: Id, window: &Window) -> Id {
        let id = self.view(base, window.shape.clone(), &window.picks);
        window.poisons.iter().for_each(|&poison| self.taint(id, Some(poison)));
        id
    }

    pub(super) fn window(&mut self, base: Id, index: &'a Expr) -> Result<Window> {
        let written: Vec<_> = match unwrap(index) {
            Expr::Array(list) => list.elems.iter().collect(),
            Expr::Tuple(_) => return error(index, "several indices go in a list: write `m[[i, j]]`"),
            _ => vec![index],
        };
        let extents = self.shape(base);
        if written.len() > extents.len() {
            return error(index, format!("too many indices for {}", rank_noun(extents.len())));
        }
        let mut window = Window { shape: Vec::new(), picks: Vec::new(), poisons: Vec::new() };
        // Which axis is gathered, and where the axes of its indices begin in the window.
        let (mut gather, earlier) = (None, self.loose_poison.len());
        for (axis, &extent) in extents.iter().enumerate() {
            let next = window.shape.len();
            let pick = match written.get(axis).copied().map(unwrap) {
                None => {
                    window.shape.push(extent);
                    along(next)
                }
                Some(Expr::Range(range)) => {
                    let (start, length) = self.range(range, extent)?;
                    window.shape.push(length);
                    (Pick::Along(next), start, Graph::ONE)
                }
                Some(expr) => {
                    let (index, valid) = self.single(expr, extent, &mut window.poisons)?;
                    window.shape.extend(self.shape(index));
                    if self.graph.rank(index) > 0 && gather.replace((axis, next)).is_some() {
                        return error(
                            expr,
                            "only one index can be an array; `diag(m[i][[.., j]])` pairs two, and reads only the pairs",
                        );
                    }
                    (Pick::At, index, valid)
                }
            };
            window.picks.push(pick);
        }
        window.poisons.extend(self.loose_poison.drain(earlier..));
        self.check_rank(window.shape.len(), index)?;
        if let Some((axis, first)) = gather {
            let (_, index, valid) = &mut window.picks[axis];
            let picks: Vec<_> = (first..first + self.graph.rank(*index)).map(along).collect();
            for id in [index, valid].into_iter().chain(&mut window.poisons) {
                if self.graph.rank(*id) > 0 {
                    *id = self.view(*id, window.shape.clone(), &picks);
                }
            }
        }
        Ok(window)
    }

    /// An index, or an array of them, and whether it is in range.
    fn single(&mut self, expr: &'a Expr, extent: Id, poisons: &mut Vec<Id>) -> Result<(Id, Id)> {
        let (backwards, magnitude) = from_end(expr);
        let written = self.array(magnitude)?;
        if self.ty(written) == Ty::Bool {
            return error(
                expr,
                "a mask cannot index, as the length would depend on data; write `if mask { x } else { 0.0 }`",
            );
        }
        let written = self.as_index(written, "an index", expr)?;
        let index = if backwards { self.op(Prim::Sub, &[extent, written]) } else { written };
        let fails = self.op(Prim::Ge, &[index, extent]);
        let message = format!("index {}{{}} is out of range for extent {{}}", if backwards { "-" } else { "" });
        poisons.extend(self.poison_of(index));
        poisons.extend(self.risk(fails, Problem::OutOfBounds, message, &[written, extent]));
        Ok((index, if self.host_decides(fails) { Graph::TRUE } else { self.op(Prim::Lt, &[index, extent]) }))
    }

    /// The start and the length of a slice.
    fn range(&mut self, range: &'a ExprRange, extent: Id) -> Result<(Id, Id)> {
        let start = range.start.as_ref().map(|start| self.bound(start, extent, false)).transpose()?;
        let inclusive = matches!(range.limits, RangeLimits::Closed(_));
        let end = range.end.as_ref().map(|end| self.bound(end, extent, inclusive)).transpose()?;
        let (start, end) = (start.unwrap_or(Graph::ZERO), end.unwrap_or(extent));
        let clipped =
            if start == Graph::ZERO || end == extent { start } else { self.graph.calculate(Prim::Min, start, end) };
        Ok((start, self.graph.calculate(Prim::Sub, end, clipped)))
    }

    fn bound(&mut self, expr: &'a Expr, extent: Id, inclusive: bool) -> Result<Id> {
        let (backwards, magnitude) = from_end(expr);
        let written = self.array(magnitude).and_then(|id| self.host_index(id, "a slice's bound", expr))?;
        let bound = if backwards { self.graph.calculate(Prim::Sub, extent, written) } else { written };
        let fails = match inclusive {
            true => self.graph.calculate(Prim::Ge, bound, extent),
            false => self.graph.calculate(Prim::Gt, written, extent),
        };
        let message =
            format!("the slice bound {}{{}} is out of range for extent {{}}", if backwards { "-" } else { "" });
        self.check(fails, Problem::OutOfBounds, message, &[written, extent]);
        Ok(if inclusive { self.graph.calculate(Prim::Add, bound, Graph::ONE) } else { bound })
    }
}
