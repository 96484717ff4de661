//! Expressions and blocks.

use super::branches::Body;
use super::scope::{Binding, Value};
use super::shadowing::Reach;
use super::typing::Subject;
use super::{Tracer, error, place_of};
use crate::array_ir::{Jump, NodeId};
use crate::ops::{Literal, Prim};
use crate::syntax::limits::{MAX_NESTING, too_deep};
use crate::syntax::signature::{ArrayType, STRUCT_ADVICE, element, last_name, not_an_element};
use crate::syntax::tree::{as_field_path, as_name, compound_assignment, operator, unwrap};
use crate::types::{Kind, Ty};
use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{BinOp, Block, Expr, ExprBinary, ExprCast, Lit, Member, Pat, Result, Stmt, UnOp};

pub fn negated_unsigned(span: Span) -> syn::Error {
    let message = "an unsigned integer has no negative; cast it, as in `n as i64`, or to count from the end put the \
                   minus before the whole index, as in `x[..-(n - 1)]`";
    syn::Error::new(span, message)
}

/// The token whose line a fault of `expr` is said to be on, if it can have one of its own.
fn place(expr: &Expr) -> Option<Span> {
    Some(match expr {
        Expr::Index(it) => it.bracket_token.span.open(),
        Expr::Call(it) => it.paren_token.span.open(),
        Expr::MethodCall(it) => it.method.span(),
        Expr::Assign(it) => it.eq_token.span,
        Expr::Binary(it) => it.op.span(),
        Expr::Array(it) => it.bracket_token.span.open(),
        Expr::If(it) => it.if_token.span,
        Expr::Match(it) => it.match_token.span,
        Expr::ForLoop(it) => it.for_token.span,
        Expr::While(it) => it.while_token.span,
        Expr::Loop(it) => it.loop_token.span,
        Expr::Macro(it) => it.mac.bang_token.span,
        _ => return None,
    })
}

impl<'a> Tracer<'a> {
    pub(super) fn array(&mut self, expr: &'a Expr) -> Result<NodeId> {
        let (value, _) = self.borrowed(expr)?;
        self.array_of(value, expr)
    }

    /// The value of `expr`. Host code may change a `mut` variable later, so its host values are copied, as Rust would.
    pub(super) fn expr(&mut self, expr: &'a Expr) -> Result<Value<'a>> {
        let (value, is_mutable) = self.borrowed(expr)?;
        let only_spelt_alike =
            as_name(expr).filter(|name| self.lookup(name).is_some() && self.scope.find_exactly(name).is_none());
        Ok(match (value, only_spelt_alike) {
            (Value::Host(local), Some(name)) => {
                let code = self.function_or(name, Some(local));
                Value::Host(self.derived(local, None, code))
            }
            (value, _) if is_mutable => self.copied(value, expr),
            (value, _) => value,
        })
    }

    /// The value of `expr` for a use that does not keep it, and whether it is that of a `mut` variable or a part of
    /// one.
    pub(super) fn borrowed(&mut self, expr: &'a Expr) -> Result<(Value<'a>, bool)> {
        let expr = unwrap(expr);
        if let Some((ident, fields)) = as_field_path(expr)
            && let Some(name) = self.scope.find(ident)
            && let (value, followed) = self.variables[name.variable].value.follow(&fields)
            && followed.len() == fields.len()
        {
            let (value, is_mutable) = (value.clone(), name.binding != Binding::Immutable);
            return Ok((self.current(value), is_mutable));
        }
        if self.nesting > MAX_NESTING {
            return Err(too_deep(expr.span()));
        }
        self.nesting += 1;
        let value = if self.is_host_expr(expr) {
            self.host_expr(expr)
        } else {
            self.at(place(expr), |this| this.language(expr))
        };
        self.nesting -= 1;
        Ok((value?, false))
    }

    /// Runs `body`, whose faults are at `span`.
    pub(super) fn at<T>(&mut self, span: Option<Span>, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = span.map(|span| std::mem::replace(&mut self.ir.place, place_of(span)));
        let (first, result) = (self.ir.graph().ids().len(), body(self));
        self.spans.extend(span.map(|span| (first..self.ir.graph().ids().len(), span)));
        outer.into_iter().for_each(|outer| self.ir.place = outer);
        result
    }

    fn language(&mut self, expr: &'a Expr) -> Result<Value<'a>> {
        let array = match expr {
            Expr::Lit(literal) => self.written_literal(&literal.lit, false)?,
            Expr::Cast(cast) => self.written_cast(cast)?,
            Expr::Reference(reference) if reference.mutability.is_none() => {
                return self.expr(&reference.expr).map(Value::referred_to);
            }
            Expr::Reference(reference) if self.is_aliased(&reference.expr) => return self.lent(&reference.expr),
            Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr, .. }) if self.contents(expr).is_some() => {
                return self.expr(expr);
            }
            Expr::Unary(unary) => self.unary(unary)?,
            Expr::Binary(binary) => return self.binary(binary),
            Expr::Call(call) => return self.function_call(call),
            Expr::MethodCall(call) => return self.method_call(call),
            Expr::Macro(call) => return self.language_macro(&call.mac),
            Expr::Struct(literal) => {
                let fields = literal.fields.iter().map(|field| (field.member.clone(), &field.expr)).collect();
                return self.struct_literal(&literal.path, fields, literal.rest.as_deref());
            }
            Expr::Match(choice) => {
                let arms = choice.arms.iter().map(|arm| (Some(&arm.pat), Body::of(&arm.body))).collect();
                return self.written_match(&choice.expr, arms, &choice.match_token);
            }
            Expr::Tuple(tuple) => return self.values(&tuple.elems).map(Value::Tuple),
            Expr::Array(list) => return self.values(&list.elems).map(Value::List),
            Expr::Field(field) => {
                let part = self.expr(&field.base).and_then(|whole| self.field_of(whole, &field.member))?;
                return Ok(self.with_number_read(part));
            }
            Expr::Index(index) => return self.index(index),
            Expr::If(choice) => return self.written_if(choice),
            Expr::Block(block) if block.label.is_none() => return self.block(&block.block),
            Expr::Closure(closure) => return Ok(self.closure(closure)),
            Expr::Return(early) if self.scope.tail.is_some_and(|tail| std::ptr::eq(tail, expr)) => {
                return early.expr.as_ref().map_or(Ok(Value::NOTHING), |value| self.expr(value));
            }
            _ => return self.effect(expr).map(|()| Value::NOTHING),
        };
        Ok(Value::Array(array))
    }

    /// An expression that has no value.
    fn effect(&mut self, expr: &'a Expr) -> Result<()> {
        match expr {
            Expr::Assign(assign) => self.assignment(&assign.left, None, &assign.right, &assign.eq_token),
            Expr::Loop(_) | Expr::While(_) | Expr::ForLoop(_) => self.written_loop(expr),
            Expr::Break(syn::ExprBreak { expr: Some(value), .. }) => {
                error(value, "a loop has no value here; assign this to a `let mut` variable, then `break`")
            }
            Expr::Break(jump) => self.written_jump(jump.label.as_ref(), Jump::Break, jump),
            Expr::Continue(jump) => self.written_jump(jump.label.as_ref(), Jump::Continue, jump),
            Expr::Return(early) => {
                error(&early.return_token, "a fused function cannot return early; use `if` and `else`")
            }
            Expr::Let(test) => {
                error(&test.let_token, "only `if let` on a host value is supported, with no other condition")
            }
            Expr::Try(attempt) => error(&attempt.question_token, "nothing here returns a `Result`; remove the `?`"),
            Expr::Reference(_) => {
                error(expr, "a `&mut` cannot be kept; assign to the place itself, as in `x[1..] = y`")
            }
            Expr::Range(_) => error(
                expr,
                "a range must stand in an index or a `for`, so name its bounds; for an array use `arange(n)`",
            ),
            Expr::Repeat(_) => error(expr, "to repeat a value, write `full([n], value)`"),
            _ => error(expr, "this is not supported in a fused function; compute it outside, and pass it in"),
        }
    }

    fn values(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Value<'a>>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn field_of(&mut self, whole: Value<'a>, member: &Member) -> Result<Value<'a>> {
        if let Value::Array(z) = whole
            && let Some(part) = self.complex_part(z, member)
        {
            return Ok(part);
        }
        match (whole, member) {
            (Value::Aggregate(aggregate), member) => self.member(&aggregate, member),
            (Value::Field(field), member) => Ok(field.field(member)),
            (Value::Host(local), member) => Ok(Value::Host(self.host_field(local, member))),
            (Value::Tuple(mut parts), Member::Unnamed(at)) if (at.index as usize) < parts.len() => {
                Ok(parts.swap_remove(at.index as usize))
            }
            (Value::Tuple(parts), member) => error(member, format!("this tuple has {} fields, from `.0`", parts.len())),
            // It may be an element of a host list, which is taken for a number.
            (Value::Array(id), member) if self.ir.rank(id) == 0 && !self.loops.is_empty() => {
                self.is_doubtful = true;
                error(
                    member,
                    format!(
                        "a list's element that has no arrays is taken for a number, which has no fields; {STRUCT_ADVICE}"
                    ),
                )
            }
            (_, member) => {
                self.is_doubtful = true;
                error(member, "arrays have no fields; a function such as `len()` or `t()` needs parentheses")
            }
        }
    }

    pub(super) fn block(&mut self, block: &'a Block) -> Result<Value<'a>> {
        self.dropping_locals(|this| {
            this.scoped(|this| {
                let mut last = Value::NOTHING;
                for (position, statement) in block.stmts.iter().enumerate() {
                    if this.ir.is_reachable() {
                        last = this.dropping_locals(|this| this.statement(statement, &block.stmts[position + 1..]))?;
                    }
                }
                Ok(last)
            })
        })
    }

    fn statement(&mut self, statement: &'a Stmt, rest: &'a [Stmt]) -> Result<Value<'a>> {
        let is_last = rest.is_empty();
        let (value, is_kept) = match statement {
            Stmt::Local(syn::Local { pat, init: Some(init), .. }) if init.diverge.is_none() => {
                let older = self.locals.next_idx();
                let mut value = self.taken_by(pat, &init.expr)?;
                // What this statement has made is in this block already.
                if matches!(pat, Pat::Ident(_) | Pat::Tuple(_)) && !self.is_unpacked(pat, &init.expr) {
                    value = self.moved(value, |local| local < older, &init.expr);
                }
                if self.ir.is_reachable() {
                    self.scope.reach = Reach::Statements(rest);
                    self.at(Some(init.eq_token.span), |this| this.bind(pat, value, &init.expr))?;
                }
                return Ok(Value::NOTHING);
            }
            Stmt::Local(local) => return error(local, "a `let` needs a value, and no `else`: write `let name = ...;`"),
            Stmt::Item(item) => {
                return error(item, "items cannot be declared in a fused function; move this out, or use a closure");
            }
            Stmt::Macro(call) => {
                let expr = self.arena.alloc(Expr::Macro(syn::ExprMacro { attrs: Vec::new(), mac: call.mac.clone() }));
                let (value, is_kept) = (self.expr(expr)?, is_last && call.semi_token.is_none());
                // What `dbg!` gives need not be used.
                (if is_kept || matches!(value, Value::Host(_)) { value } else { Value::NOTHING }, is_kept)
            }
            Stmt::Expr(expr, end) => (self.expr(expr)?, is_last && (end.is_none() || matches!(expr, Expr::Return(_)))),
        };
        match value {
            _ if is_kept => return Ok(value),
            Value::Host(local) => self.discard(local),
            _ if value.is_nothing() => {}
            _ if matches!(statement, Stmt::Expr(Expr::If(_), None)) => {
                return error(
                    statement,
                    "the value of this `if` is discarded; to compute with it, put it in parentheses",
                );
            }
            _ => return error(statement, "this value is discarded; assign it, bind it with `let`, or remove the `;`"),
        }
        Ok(Value::NOTHING)
    }

    fn written_literal(&mut self, literal: &Lit, negative: bool) -> Result<NodeId> {
        let sign = if negative { "-" } else { "" };
        let (digits, is_float) = match literal {
            Lit::Bool(truth) => return Ok(self.ir.literal(Literal::Int(truth.value.into()), Ty::Bool)),
            Lit::Byte(byte) => return Ok(self.ir.literal(Literal::Int(byte.value().into()), Ty::U8)),
            Lit::Int(int) => (format!("{sign}{}", int.base10_digits()), false),
            Lit::Float(float) => (format!("{sign}{}", float.base10_digits()), true),
            _ => return error(literal, "only numbers and `bool`s can be computed with"),
        };
        let ty = match literal.suffix() {
            "" => self.ir.types.fresh(if is_float { Kind::FLOAT } else { Kind::INTEGER }),
            suffix => Ty::named(suffix).ok_or_else(|| not_an_element(literal.span()))?,
        };
        let value = match digits.parse() {
            _ if self.ir.types.kind(ty) == Kind::FLOAT => Literal::Float(digits),
            Ok(value) => Literal::Int(value),
            Err(_) => return error(literal, "this is not a valid integer"),
        };
        let id = self.ir.literal(value, ty);
        self.literals.push((id, literal.span()));
        Ok(id)
    }

    fn unary(&mut self, unary: &'a syn::ExprUnary) -> Result<NodeId> {
        let prim = match (&unary.op, unwrap(&unary.expr)) {
            (UnOp::Neg(_), Expr::Lit(syn::ExprLit { lit: literal @ (Lit::Int(_) | Lit::Float(_)), .. })) => {
                return self.written_literal(literal, true);
            }
            (UnOp::Neg(_), _) => Prim::Neg,
            (UnOp::Not(_), _) => Prim::Not,
            _ => return self.array(&unary.expr),
        };
        self.spend()?;
        let operand = self.array(&unary.expr)?;
        if prim == Prim::Neg {
            if self.ir.ty(operand).is_unsigned() {
                return Err(negated_unsigned(unary.op.span()));
            }
            self.negations.push((operand, unary.op.span()));
        }
        self.apply(prim, &[operand], &unary.op)
    }

    fn binary(&mut self, binary: &'a ExprBinary) -> Result<Value<'a>> {
        if let Some(prim) = compound_assignment(&binary.op) {
            return self.assignment(&binary.left, Some(prim), &binary.right, &binary.op).map(|()| Value::NOTHING);
        }
        if let Some(value) = self.host_comparison(binary)? {
            return Ok(value);
        }
        // A long sum leans left, but nobody thinks of it as nested.
        let mut chain = vec![binary];
        while let Expr::Binary(left) = &*chain[chain.len() - 1].left
            && compound_assignment(&left.op).is_none()
            && !matches!(left.op, BinOp::Eq(_) | BinOp::Ne(_))
        {
            chain.push(left);
        }
        let mut left = self.array(&chain[chain.len() - 1].left)?;
        for ExprBinary { op, right, .. } in chain.into_iter().rev() {
            self.spend()?;
            left = match operator(op) {
                Some((prim, _)) => self
                    .array(right)
                    .and_then(|right| self.at(Some(op.span()), |this| this.apply(prim, &[left, right], op)))?,
                None => self.short_circuit(left, op, right)?,
            };
        }
        Ok(Value::Array(left))
    }

    fn written_cast(&mut self, cast: &'a ExprCast) -> Result<NodeId> {
        self.spend()?;
        let id = self.array(&cast.expr)?;
        let is_isize = last_name(&cast.ty).is_some_and(|name| name.ident == "isize");
        let ty = match element(&cast.ty, &self.scope.types.elements) {
            Some(Ty::Bool) => return error(&cast.ty, "nothing casts to `bool`; compare instead, as in `x != 0`"),
            Some(ty) => ty,
            // A shift may be negative, and Rust programs count those in `isize`.
            None if is_isize && self.ir.rank(id) == 0 => Ty::I64,
            None if ArrayType::parse(&cast.ty).is_some() => {
                return error(&cast.ty, "a cast names only the element, as in `x as f64`");
            }
            None => return Err(not_an_element(cast.ty.span())),
        };
        if !(ty.is_complex() && self.ir.ty(id).is_complex()) {
            self.expect_kind(id, Kind::ANY, Subject::Named(&"as"), &cast.expr)?;
        }
        // As in Rust, a literal is of the type that it is cast to if it can be.
        let is_literal = match unwrap(&cast.expr) {
            Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => {
                matches!(unwrap(expr), Expr::Lit(_)) && !ty.is_unsigned()
            }
            other => matches!(other, Expr::Lit(_)),
        };
        if is_literal {
            self.ir.types.unify(self.ir.ty(id), ty);
        }
        // A host value that is cast to a half type keeps its precision, as the type's own locals do.
        Ok(if self.ir.on_host(id) { self.ir.cast(id, ty) } else { self.ir.round(id, ty) })
    }
}
