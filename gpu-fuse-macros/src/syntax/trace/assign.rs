//! Assignment. It gives a variable a new value, and touches no memory.

use super::patterns::Brackets;
use super::scope::{Binding, Name, Value, Variable, VariableId};
use super::typing::{Subject, rank_noun};
use super::{At, Tracer, error};
use crate::array_ir::{NodeId, Selection};
use crate::ops::{Prim, Reducer};
use crate::syntax::host::Declaration;
use crate::syntax::tree::{as_name, integer_literal, unwrap};
use syn::{Expr, Member, Result, UnOp};

/// A variable, or a part of one.
pub struct Place {
    pub variable: VariableId,
    /// It is reached through a `&mut`, so it keeps its shape.
    pub is_borrowed: bool,
    /// Tuple fields, outermost first.
    pub fields: Vec<usize>,
    /// Then indices.
    pub selections: Vec<Selection>,
}

impl Place {
    pub fn is_whole(&self) -> bool {
        self.fields.is_empty() && self.selections.is_empty()
    }
}

impl<'a> Tracer<'a> {
    pub(super) fn assignment(&mut self, target: &'a Expr, op: Option<Prim>, right: &'a Expr, at: At) -> Result<()> {
        self.spend()?;
        let value = self.expr(right)?;
        let Some(prim) = op else { return self.destructure(target, value, right) };
        let place = self.target(target)?;
        if matches!(prim, Prim::Add | Prim::Sub)
            && place.selections.last().is_some_and(|it| it.gathers(self.ir.graph()))
        {
            let (old, terms) = (self.array_of(self.read_fields(&place), target)?, self.array_of(value, right)?);
            let terms = self.promoted(terms, self.ir.ty(old));
            self.agree(old, terms, Subject::Prim(prim), at)?;
            self.expect_kind(terms, prim.operand_kind(), Subject::Prim(prim), at)?;
            let terms = if prim == Prim::Sub { self.ir.apply(Prim::Neg, &[terms]) } else { terms };
            return self.combine(&place, Value::Array(terms), Some(Reducer::Sum), right);
        }
        let old = self.read(&place);
        let operands = [self.array_of(old, target)?, self.array_of(value, right)?];
        let new = self.apply(prim, &operands, at)?;
        self.write(&place, Value::Array(new), right)
    }

    fn destructure(&mut self, target: &'a Expr, value: Value<'a>, at: At) -> Result<()> {
        match unwrap(target) {
            Expr::Infer(_) => Ok(()),
            Expr::Tuple(tuple) => {
                let parts = self.unpack(value, tuple.elems.len(), Brackets::Tuple, at)?;
                tuple.elems.iter().zip(parts).try_for_each(|(target, part)| self.destructure(target, part, at))
            }
            _ if self.is_aliased(target) && !self.is_reference(target) => match self.lent(target)? {
                part @ (Value::Alias(_) | Value::Array(_) | Value::Field(_)) => {
                    self.aliased_place(part, target).and_then(|place| self.write(&place, value, at))
                }
                whole => self.assign_all(whole, value, at),
            },
            _ => self.target(target).and_then(|place| self.write(&place, value, at)),
        }
    }

    fn is_reference(&self, expr: &Expr) -> bool {
        as_name(expr)
            .and_then(|name| self.scope.find(name))
            .is_some_and(|found| found.binding == Binding::MutableReference)
    }

    fn target(&mut self, expr: &'a Expr) -> Result<Place> {
        if let Some(name) = as_name(expr).filter(|_| self.is_reference(expr)) {
            return error(name, format!("`{name}` is a reference; to update the array, write `*{name}`"));
        }
        self.place(expr)
    }

    pub(super) fn place(&mut self, expr: &'a Expr) -> Result<Place> {
        if self.is_aliased(expr) {
            return self.lent(expr).and_then(|value| self.aliased_place(value, expr));
        }
        if let Some(name) = as_name(expr) {
            return match self.scope.find(name).map(|found| (found.variable, found.binding)) {
                Some((variable, binding)) if binding.is_assignable() => Ok(Place {
                    variable,
                    is_borrowed: binding == Binding::MutableReference,
                    fields: Vec::new(),
                    selections: Vec::new(),
                }),
                Some((_, Binding::Input)) => {
                    error(name, format!("`{name}` is an input; to write to it, take it as `&mut`"))
                }
                Some((variable, _)) if self.is_host_param(&self.variables[variable].value) => error(
                    name,
                    format!(
                        "`{name}` is a host value, which a kernel cannot change; return the new value, \
                         or take a `&mut Scalar`"
                    ),
                ),
                Some(_) => error(name, format!("`{name}` cannot change; declare it with `let mut`")),
                None => error(name, format!("`{name}` is not a variable of this function; declare it with `let mut`")),
            };
        }
        match unwrap(expr) {
            Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr, .. }) => match as_name(expr) {
                Some(name) if self.is_local(name) => error(
                    name,
                    format!(
                        "`{name}` is a value, not a reference; update the array by its own name, or pass `&mut *` before it"
                    ),
                ),
                _ => self.place(expr),
            },
            Expr::Field(field) => {
                let mut place = self.place(&field.base)?;
                match (self.read(&place), &field.member) {
                    (Value::Tuple(parts), Member::Unnamed(at)) if (at.index as usize) < parts.len() => {
                        place.fields.push(at.index as usize);
                    }
                    _ => {
                        return error(
                            &field.member,
                            "only the fields of a tuple or a struct can be assigned; \
                             for a complex value, write `Complex::new(re, im)`",
                        );
                    }
                }
                Ok(place)
            }
            Expr::Index(index) => {
                let mut place = self.place(&index.expr)?;
                if let (Value::List(_), Some(position)) = (self.read_fields(&place), integer_literal(&index.index)) {
                    let length = self.read_fields(&place).unpacked().len();
                    let Some(position) = usize::try_from(position).ok().filter(|&position| position < length) else {
                        return error(&index.index, format!("this list has {length} elements"));
                    };
                    place.fields.push(position);
                    return Ok(place);
                }
                if let Value::List(_) = self.read_fields(&place) {
                    return error(
                        &index.index,
                        "a list is assigned by a literal index; or make it an array first, \
                         as in `let mut v: Vector<_> = [a, b, c]`",
                    );
                }
                let base = self.array_of(self.read_fields(&place), &index.expr)?;
                let base = place.selections.iter().fold(base, |base, selection| self.ir.read(base, selection));
                if place.selections.last().is_some_and(|last| last.gathers(self.ir.graph())) {
                    let message = "this would assign to a copy; put all the indices in one list, as in `m[[rows, 0]]`";
                    return error(&index.index, message);
                }
                place.selections.push(self.selection(base, &index.index)?);
                Ok(place)
            }
            _ => error(expr, "only a variable, or a slice or an element of one, can be assigned"),
        }
    }

    fn is_local(&self, name: &syn::Ident) -> bool {
        self.scope.find(name).is_some_and(|&Name { variable, binding, .. }| {
            matches!(binding, Binding::Mutable | Binding::Immutable)
                && !self.is_host_param(&self.variables[variable].value)
        })
    }

    fn is_host_param(&self, value: &Value) -> bool {
        matches!(*value, Value::Host(local) if self.host.locals[local].declaration == Declaration::Parameter)
    }

    fn read_fields(&self, place: &Place) -> Value<'a> {
        self.variables[place.variable].value.clone().field_mut(&place.fields).clone()
    }

    pub(super) fn read(&mut self, place: &Place) -> Value<'a> {
        match self.read_fields(place) {
            Value::Array(id) => {
                Value::Array(place.selections.iter().fold(id, |id, selection| self.ir.read(id, selection)))
            }
            value => value,
        }
    }

    pub(super) fn write(&mut self, place: &Place, value: Value<'a>, at: At) -> Result<()> {
        self.combine(place, value, None, at)
    }

    /// Writes `value`. With a reducer, the place has an array of indices, and `value` is combined with what is there.
    fn combine(&mut self, place: &Place, value: Value<'a>, reducer: Option<Reducer>, at: At) -> Result<()> {
        let Variable { ref name, rounds, .. } = self.variables[place.variable];
        let name = format!("`{name}`");
        let old = self.numeric(self.read_fields(place), at)?;
        self.note_assignment(place.variable, at)?;
        // A list is a vector where it meets one, and stays a list where it replaces one.
        let new = match (&old, &value) {
            (Value::Array(_), Value::List(_) | Value::Host(_)) => Value::Array(self.array_of(value, at)?),
            _ => self.numeric(value, at)?,
        };
        let new = if let (Value::List(parts), Value::Array(vector)) = (&old, &new) {
            self.elements_like(parts, *vector, at)?
        } else {
            new
        };
        let (olds, mut news) = (old.arrays(), new.arrays());
        if olds.len() != news.len() {
            return error(at, format!("{name} has {} values, but this has {}", olds.len(), news.len()));
        }
        for (&old, new) in olds.iter().zip(&mut news) {
            *new = self.promoted(*new, self.ir.ty(old));
            self.expect_type(*new, self.ir.ty(old), &name, at)?;
            if rounds && reducer.is_none() {
                *new = self.ir.round(*new, self.ir.ty(old));
            }
            // A local that is assigned whole may change its extents, as in NumPy.
            if place.is_borrowed || !place.selections.is_empty() || self.ir.rank(old) != self.ir.rank(*new) {
                *new = self.replace(old, &place.selections, (*new, reducer), &name, at)?;
            }
            if rounds && reducer.is_some() {
                *new = self.ir.round(*new, self.ir.ty(old));
            }
            self.ir.name(*new, name.trim_matches('`'));
        }
        *self.variables[place.variable].value.field_mut(&place.fields) = new.with_arrays(news);
        Ok(())
    }

    /// `old`, with a new value in the part that `selections` lead to, or combined with that part by a reducer.
    fn replace(
        &mut self,
        old: NodeId,
        selections: &[Selection],
        new: (NodeId, Option<Reducer>),
        name: &str,
        at: At,
    ) -> Result<NodeId> {
        match selections {
            [] => self.fitted(new.0, &self.ir.shape(old), name, at),
            [selection] if selection.gathers(self.ir.graph()) => {
                let values = self.fitted(new.0, selection.shape(), name, at)?;
                Ok(self.ir.scatter(old, selection, values, new.1))
            }
            [selection, inner @ ..] => {
                let part = self.ir.read(old, selection);
                let part = self.replace(part, inner, new, name, at)?;
                Ok(self.ir.replace(old, selection, part))
            }
        }
    }

    /// `new` in the `shape` of the part of `name` that it goes to.
    pub(super) fn fitted(&mut self, new: NodeId, shape: &[NodeId], name: &str, at: At) -> Result<NodeId> {
        if self.ir.rank(new) > shape.len() {
            let (wanted, found) = (rank_noun(shape.len()), rank_noun(self.ir.rank(new)));
            let cure = "reduce it, or start from an array, such as `zeros_like(x)`";
            return error(at, format!("this is {found}, but where it goes in {name} is {wanted}; {cure}"));
        }
        Ok(self.ir.fit(new, shape, &format!("the assignment to {name}")))
    }
}
