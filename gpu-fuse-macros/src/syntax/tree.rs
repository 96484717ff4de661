//! Small questions about expressions, as `syn` has them.

use crate::ops::Prim;
use proc_macro2::Ident;
use syn::{AngleBracketedGenericArguments, BinOp, Expr, Lit, Member, PathArguments, UnOp};

/// Looks through parentheses, and the invisible ones that `macro_rules!` puts round an `$expr`.
pub fn unwrap(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => unwrap(expr),
        _ => expr,
    }
}

/// The name, if that is all there is to `expr` but for type arguments.
pub fn as_name(expr: &Expr) -> Option<&Ident> {
    let Expr::Path(syn::ExprPath { qself: None, path, .. }) = unwrap(expr) else { return None };
    (path.leading_colon.is_none() && path.segments.len() == 1).then(|| &path.segments[0].ident)
}

/// The name and the fields of `name.a.b`.
pub fn as_field_path(expr: &Expr) -> Option<(&Ident, Vec<Member>)> {
    let Expr::Field(field) = unwrap(expr) else { return Some((as_name(expr)?, Vec::new())) };
    let (name, mut fields) = as_field_path(&field.base)?;
    fields.push(field.member.clone());
    Some((name, fields))
}

/// The names of a path.
pub fn as_path(expr: &Expr) -> Option<Vec<Ident>> {
    let Expr::Path(syn::ExprPath { qself: None, path, .. }) = unwrap(expr) else { return None };
    Some(super::lookup::names(path))
}

/// The `new` or the `cis` of a path such as `Complex::new`.
pub fn complex_constructor(function: &Expr) -> Option<Ident> {
    item_of_complex(function).filter(|name| name == "new" || name == "cis")
}

/// Whether it is `Complex::I` or its like.
pub fn is_complex_constant(path: &Expr) -> bool {
    item_of_complex(path).is_some_and(|name| ["I", "ONE", "ZERO"].iter().any(|known| name == known))
}

fn item_of_complex(path: &Expr) -> Option<Ident> {
    let [.., owner, name] = &as_path(path)?[..] else { return None };
    ["Complex", "Complex32", "Complex64"].iter().any(|known| owner == known).then(|| name.clone())
}

/// `expr` without the `&`, `&mut` and `*` before it.
pub fn referent(expr: &Expr) -> &Expr {
    match unwrap(expr) {
        Expr::Reference(syn::ExprReference { expr, .. })
        | Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr, .. }) => referent(expr),
        other => other,
    }
}

/// The type arguments in `f::<T>`.
pub fn turbofish(function: &Expr) -> Option<&AngleBracketedGenericArguments> {
    let Expr::Path(path) = unwrap(function) else { return None };
    let PathArguments::AngleBracketed(arguments) = &path.path.segments.last()?.arguments else { return None };
    Some(arguments)
}

/// The place in `&mut place`.
pub fn mutably_borrowed(expr: &Expr) -> Option<&Expr> {
    let Expr::Reference(reference) = unwrap(expr) else { return None };
    reference.mutability.map(|_| &*reference.expr)
}

/// The value of `3`, `-1` and the like.
pub fn integer_literal(expr: &Expr) -> Option<i128> {
    match unwrap(expr) {
        Expr::Lit(syn::ExprLit { lit: Lit::Int(int), .. }) => int.base10_parse().ok(),
        Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => integer_literal(expr).map(|value| -value),
        _ => None,
    }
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

/// The operation of `+=` and the like.
pub fn compound_assignment(op: &BinOp) -> Option<Prim> {
    operator(op).and_then(|(prim, assigns)| assigns.then_some(prim))
}
