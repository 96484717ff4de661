//! Keeps the grouping that `macro_rules!` gives to an `$expr`.
//!
//! `$e * 2.0` with `1.0 + 2.0` is 6, because invisible brackets stand round `$e`. rustc ignores those in what a
//! procedural macro returns, and would make it 5. So wherever they could matter, they become real ones.

use proc_macro2::{Delimiter, Group, Spacing, Span, TokenStream, TokenTree};
use syn::Expr;

pub fn make_explicit(tokens: TokenStream) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let explicit = |(position, token): (usize, &TokenTree)| {
        let TokenTree::Group(group) = token else { return token.clone() };
        let inside = make_explicit(group.stream());
        let is_operand = || follows_operator(&tokens[..position]) || begins_operator(&tokens[position + 1..]);
        let (delimiter, span) = match group.delimiter() {
            // A span of this macro's keeps rustc from calling the parentheses unnecessary.
            Delimiter::None if is_operand() && has_operator(&inside) => {
                (Delimiter::Parenthesis, Span::call_site().located_at(group.span()))
            }
            delimiter => (delimiter, group.span()),
        };
        let mut group = Group::new(delimiter, inside);
        group.set_span(span);
        group.into()
    };
    if tokens.iter().any(has_invisible_group) {
        tokens.iter().enumerate().map(explicit).collect()
    } else {
        tokens.into_iter().collect()
    }
}

fn has_invisible_group(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group)
        if group.delimiter() == Delimiter::None || group.stream().into_iter().any(|token| has_invisible_group(&token)))
}

fn follows_operator(before: &[TokenTree]) -> bool {
    match before {
        [.., TokenTree::Punct(first), TokenTree::Punct(last)] if last.as_char() == '=' => {
            first.spacing() == Spacing::Joint
        }
        [.., TokenTree::Punct(last)] => !matches!(last.as_char(), ',' | ';' | ':' | '='),
        // As in `&mut`.
        [.., TokenTree::Ident(word)] => word == "mut",
        _ => false,
    }
}

fn begins_operator(after: &[TokenTree]) -> bool {
    match after {
        [TokenTree::Punct(next), ..] => !matches!(next.as_char(), ',' | ';' | ':'),
        [TokenTree::Ident(word), ..] => word == "as",
        [TokenTree::Group(group), ..] => matches!(group.delimiter(), Delimiter::Parenthesis | Delimiter::Bracket),
        _ => false,
    }
}

/// Whether `tokens` are an expression that an operator beside it could split.
fn has_operator(tokens: &TokenStream) -> bool {
    syn::parse2(tokens.clone()).is_ok_and(|expr| match expr {
        Expr::Binary(_) | Expr::Unary(_) | Expr::Cast(_) | Expr::Range(_) | Expr::Reference(_) | Expr::RawAddr(_) => {
            true
        }
        Expr::Assign(_) | Expr::Closure(_) | Expr::Return(_) | Expr::Break(_) => true,
        // At the start of a statement these would end it.
        Expr::If(_) | Expr::Match(_) | Expr::Unsafe(_) => true,
        // A call of a field is no method call.
        Expr::Field(_) => true,
        Expr::Lit(_) => tokens.clone().into_iter().count() > 1,
        _ => false,
    })
}
