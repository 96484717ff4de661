//! Expressions and blocks.

use super::scope::Value;
use super::{Tracer, error};
use crate::graph::{Graph, Id, Literal};
use crate::limits::{MAX_NESTING, too_deep};
use crate::ops::Prim;
use crate::signature::{array_parts, element, last_name, not_an_element};
use crate::types::{Kind, Ty};
use syn::spanned::Spanned;
use syn::{BinOp, Block, Expr, ExprBinary, ExprCast, ExprIf, Lit, Member, Result, Stmt, UnOp};

/// Looks through parentheses, and the invisible ones that `macro_rules!` puts round an `$expr`.
pub fn unwrap(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => unwrap(expr),
        _ => expr,
    }
}

/// The name, if that is all there is to `expr` but for type arguments.
pub fn as_name(expr: &Expr) -> Option<&syn::Ident> {
    let Expr::Path(syn::ExprPath { qself: None, path, .. }) = unwrap(expr) else { return None };
    (path.leading_colon.is_none() && path.segments.len() == 1).then(|| &path.segments[0].ident)
}

/// The operation of a binary operator, and whether it assigns. `&&` and `||` have none.
pub fn operator(op: &BinOp) -> Option<(Prim, bool)> {
    macro_rules! table {
        ($($plain:ident $(/ $assign:ident)? => $prim:ident),*) => {
            match op {
                $(BinOp::$plain(_) => Some((Prim::$prim, false)), $(BinOp::$assign(_) => Some((Prim::$prim, true)),)?)*
                _ => None,
            }
        };
    }
    table! {
        Add / AddAssign => Add, Sub / SubAssign => Sub, Mul / MulAssign => Mul, Div / DivAssign => Div,
        Rem / RemAssign => Rem, BitAnd / BitAndAssign => And, BitOr / BitOrAssign => Or, BitXor / BitXorAssign => Xor,
        Shl / ShlAssign => Shl, Shr / ShrAssign => Shr, Eq => Eq, Ne => Ne, Lt => Lt, Le => Le, Gt => Gt, Ge => Ge
    }
}

pub fn is_unsigned(ty: Ty) -> bool {
    matches!(ty, Ty::U8 | Ty::U32 | Ty::U64 | Ty::Usize)
}

pub fn negated_unsigned(span: proc_macro2::Span) -> syn::Error {
    let message = "an unsigned integer has no negative; cast it, as in `n as i64`, or to count from the end put the \
                   minus before the whole index, as in `x[..-(n - 1)]`";
    syn::Error::new(span, message)
}

impl<'a> Tracer<'a> {
    pub(super) fn array(&mut self, expr: &'a Expr) -> Result<Id> {
        let value = self.expr(expr)?;
        self.array_of(value, expr)
    }

    pub(super) fn expr(&mut self, expr: &'a Expr) -> Result<Value<'a>> {
        let expr = unwrap(expr);
        if self.nesting > MAX_NESTING {
            return Err(too_deep(expr.span()));
        }
        self.nesting += 1;
        let value = if self.is_leaf(expr) { self.leaf(expr) } else { self.language(expr) };
        self.nesting -= 1;
        value
    }

    fn language(&mut self, expr: &'a Expr) -> Result<Value<'a>> {
        let array = match expr {
            Expr::Lit(literal) => self.written_literal(&literal.lit, false)?,
            Expr::Unary(unary) => self.unary(unary)?,
            Expr::Cast(cast) => self.written_cast(cast)?,
            Expr::Path(_) => {
                let value = as_name(expr).and_then(|name| self.lookup(name));
                return Ok(value.expect("other paths are leaves").clone());
            }
            Expr::Reference(reference) if reference.mutability.is_none() => return self.expr(&reference.expr),
            Expr::Binary(binary) => return self.binary(binary),
            Expr::Call(call) => {
                let name = as_name(&call.func).expect("other calls are leaves");
                return self.call(name, turbofish(&call.func), call.args.iter().collect());
            }
            Expr::MethodCall(call) => {
                let args = [&*call.receiver].into_iter().chain(&call.args).collect();
                return self.call(&call.method, call.turbofish.as_ref(), args);
            }
            Expr::Tuple(tuple) => return self.values(&tuple.elems).map(Value::Tuple),
            Expr::Array(list) => return self.values(&list.elems).map(Value::List),
            Expr::Field(field) => return self.field(field),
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
            Expr::Break(jump) => self.written_jump(jump.label.as_ref(), true, jump),
            Expr::Continue(jump) => self.written_jump(jump.label.as_ref(), false, jump),
            Expr::Return(early) => {
                error(&early.return_token, "a fused function cannot return early; use `if` and `else`")
            }
            Expr::Match(choice) => error(&choice.match_token, "`match` is not supported in a fused function; use `if`"),
            Expr::Let(test) => error(&test.let_token, "`if let` and `while let` are not supported in a fused function"),
            Expr::Try(attempt) => error(&attempt.question_token, "nothing here returns a `Result`; remove the `?`"),
            Expr::Reference(_) => {
                error(expr, "a `&mut` cannot be kept; assign to the place itself, as in `x[1..] = y`")
            }
            Expr::Range(_) => {
                error(expr, "a range is only an index or what `for` counts; for an array use `arange(n)`")
            }
            Expr::Repeat(_) => error(expr, "to repeat a value, write `full([n], value)`"),
            _ => error(expr, "this is not supported in a fused function; compute it outside, and pass it in"),
        }
    }

    fn values(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Value<'a>>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn field(&mut self, field: &'a syn::ExprField) -> Result<Value<'a>> {
        match (self.expr(&field.base)?, &field.member) {
            (Value::Tuple(mut parts), Member::Unnamed(at)) if (at.index as usize) < parts.len() => {
                Ok(parts.swap_remove(at.index as usize))
            }
            (Value::Tuple(parts), member) => error(member, format!("this tuple has {} fields, from `.0`", parts.len())),
            (_, member) => {
                error(member, "arrays have no fields; a function such as `len()` or `t()` needs parentheses")
            }
        }
    }

    pub(super) fn block(&mut self, block: &'a Block) -> Result<Value<'a>> {
        self.scoped(|this| {
            let mut last = Value::NOTHING;
            for (position, statement) in block.stmts.iter().enumerate() {
                if this.reachable {
                    last = this.statement(statement, position + 1 == block.stmts.len())?;
                }
            }
            Ok(last)
        })
    }

    fn statement(&mut self, statement: &'a Stmt, is_last: bool) -> Result<Value<'a>> {
        let (value, is_kept) = match statement {
            Stmt::Local(syn::Local { pat, init: Some(init), .. }) if init.diverge.is_none() => {
                let value = self.moved(&init.expr, pat)?;
                if self.reachable {
                    self.bind(pat, value, &init.expr)?;
                }
                return Ok(Value::NOTHING);
            }
            Stmt::Local(local) => return error(local, "a `let` needs a value, and no `else`: write `let name = ...;`"),
            Stmt::Item(item) => {
                return error(item, "items cannot be declared in a fused function; move this out, or use a closure");
            }
            Stmt::Macro(call) => (self.macro_leaf(&call.mac)?, is_last && call.semi_token.is_none()),
            Stmt::Expr(expr, end) => (self.expr(expr)?, is_last && (end.is_none() || matches!(expr, Expr::Return(_)))),
        };
        match value {
            _ if is_kept => return Ok(value),
            Value::Host(leaf) => self.discard_leaf(leaf),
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

    fn written_literal(&mut self, literal: &Lit, negative: bool) -> Result<Id> {
        let sign = if negative { "-" } else { "" };
        let (digits, is_float) = match literal {
            Lit::Bool(truth) => return Ok(self.literal(Literal::Int(truth.value.into()), Ty::Bool)),
            Lit::Byte(byte) => return Ok(self.literal(Literal::Int(byte.value().into()), Ty::U8)),
            Lit::Int(int) => (format!("{sign}{}", int.base10_digits()), false),
            Lit::Float(float) => (format!("{sign}{}", float.base10_digits()), true),
            _ => return error(literal, "only numbers and `bool`s can be computed with"),
        };
        let ty = match literal.suffix() {
            "" => self.types.fresh(if is_float { Kind::FLOAT } else { Kind::INTEGER }),
            suffix => Ty::named(suffix).ok_or_else(|| not_an_element(literal.span()))?,
        };
        let value = match digits.parse() {
            _ if self.types.kind(ty) == Kind::FLOAT => Literal::Float(digits),
            Ok(value) => Literal::Int(value),
            Err(_) => return error(literal, "this is not a valid integer"),
        };
        let id = self.literal(value, ty);
        self.literals.push((id, literal.span()));
        Ok(id)
    }

    fn unary(&mut self, unary: &'a syn::ExprUnary) -> Result<Id> {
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
            if is_unsigned(self.ty(operand)) {
                return Err(negated_unsigned(unary.op.span()));
            }
            self.negations.push((operand, unary.op.span()));
        }
        self.apply(prim, &[operand], &unary.op)
    }

    fn binary(&mut self, binary: &'a ExprBinary) -> Result<Value<'a>> {
        let assigns = |binary: &ExprBinary| operator(&binary.op).filter(|(_, assigns)| *assigns);
        if let Some((prim, _)) = assigns(binary) {
            return self.assignment(&binary.left, Some(prim), &binary.right, &binary.op).map(|()| Value::NOTHING);
        }
        // A long sum leans left, but nobody thinks of it as nested.
        let mut chain = vec![binary];
        while let Expr::Binary(left) = &*chain[chain.len() - 1].left
            && assigns(left).is_none()
        {
            chain.push(left);
        }
        let mut left = self.array(&chain[chain.len() - 1].left)?;
        for ExprBinary { op, right, .. } in chain.into_iter().rev() {
            self.spend()?;
            left = match operator(op) {
                Some((prim, _)) => self.array(right).and_then(|right| self.apply(prim, &[left, right], op))?,
                None => self.lazy(left, op, right)?,
            };
        }
        Ok(Value::Array(left))
    }

    /// `&&` and `||` are choices, so that their right sides fault only where they count.
    fn lazy(&mut self, left: Id, op: &BinOp, right: &'a Expr) -> Result<Id> {
        let is_and = matches!(op, BinOp::And(_));
        let name = if is_and { "`&&`" } else { "`||`" };
        self.expect_kind(left, Kind::BOOL, name, op)?;
        if !self.effects(right).assigned.is_empty() {
            return error(right, format!("the right side of {name} cannot assign; use an `if` statement"));
        }
        let value = self.side(|this| this.array(right))?;
        self.expect_kind(value, Kind::BOOL, name, right)?;
        if !self.poison.contains_key(&value) {
            return Ok(self.op(if is_and { Prim::And } else { Prim::Or }, &[left, value]));
        }
        let no = self.graph.integer(0, Ty::Bool);
        Ok(if is_and { self.choose(left, value, no) } else { self.choose(left, Graph::TRUE, value) })
    }

    fn written_cast(&mut self, cast: &'a ExprCast) -> Result<Id> {
        self.spend()?;
        let id = self.array(&cast.expr)?;
        let is_isize = last_name(&cast.ty).is_some_and(|name| name.ident == "isize");
        let ty = match element(&cast.ty, &self.scope.types) {
            Some(Ty::Bool) => return error(&cast.ty, "nothing casts to `bool`; compare instead, as in `x != 0`"),
            Some(ty) => ty,
            // A shift may be negative, and Rust programs count those in `isize`.
            None if is_isize && self.graph.rank(id) == 0 => Ty::I64,
            None if array_parts(&cast.ty).is_some() => {
                return error(&cast.ty, "a cast names only the element, as in `x as f64`");
            }
            None => return Err(not_an_element(cast.ty.span())),
        };
        // As in Rust, a literal is of the type that it is cast to if it can be.
        let is_literal = match unwrap(&cast.expr) {
            Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => {
                matches!(unwrap(expr), Expr::Lit(_)) && !is_unsigned(ty)
            }
            other => matches!(other, Expr::Lit(_)),
        };
        if is_literal {
            self.types.unify(self.ty(id), ty);
        }
        Ok(if self.graph.on_host(id) { self.cast(id, ty) } else { self.round(id, ty) })
    }

    fn written_if(&mut self, choice: &'a ExprIf) -> Result<Value<'a>> {
        self.spend()?;
        let condition = self.array(&choice.cond)?;
        self.expect_kind(condition, Kind::BOOL, "`if`", &choice.cond)?;
        let effects = self.effects_of_sides(choice);
        let can_branch = self.graph.rank(condition) == 0 && self.choices == 0;
        if can_branch && (effects.is_imperative || choice.else_branch.is_none()) {
            return self.branch(condition, choice, effects);
        }
        if choice.else_branch.is_none() && !effects.is_imperative {
            return error(&choice.if_token, "this `if` chooses element by element, so it needs an `else`");
        }
        let (Some((_, otherwise)), true) = (&choice.else_branch, effects.assigned.is_empty()) else {
            let message = "an `if` on an array chooses values element by element: write `x = if mask { new } else { x }`, \
                           or make the condition a scalar with `any` or `all`";
            return error(&choice.cond, message);
        };
        let a = self.side(|this| this.block(&choice.then_branch))?;
        let b = self.side(|this| this.expr(otherwise))?;
        let (mut a, b) = self.alike(a, b, "`if`", &choice.if_token)?;
        let mut others = b.into_iter();
        a.each_array(&mut |id| *id = self.choose(condition, *id, others.next().expect("they are alike")));
        Ok(a)
    }

    /// Checks that two values have the same parts and types. Returns the first, and the arrays of the second.
    pub(super) fn alike(
        &mut self,
        a: Value<'a>,
        b: Value<'a>,
        name: &str,
        at: super::At,
    ) -> Result<(Value<'a>, Vec<Id>)> {
        let (a, b) = (self.numeric(a, at)?, self.numeric(b, at)?.arrays());
        let first = a.arrays();
        if first.len() != b.len() {
            return error(at, format!("{name} has {} values on one side and {} on the other", first.len(), b.len()));
        }
        first.iter().zip(&b).try_for_each(|(&a, &b)| self.agree(a, b, name, at))?;
        Ok((a, b))
    }
}

fn turbofish(function: &Expr) -> Option<&syn::AngleBracketedGenericArguments> {
    let Expr::Path(path) = unwrap(function) else { return None };
    let syn::PathArguments::AngleBracketed(arguments) = &path.path.segments.last()?.arguments else { return None };
    Some(arguments)
}
