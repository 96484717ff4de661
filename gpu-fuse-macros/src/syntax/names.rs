//! When two names are the same, and names for generated code that are the same as none of the user's.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use std::collections::BTreeSet;

/// Whether two variables or labels are one to rustc: spelt alike, and from the same expansion of `macro_rules!`, which
/// keeps its own apart from its caller's.
///
/// Stable Rust cannot compare spans. But two spans that are moved to one place differ only in their expansion, and
/// print alike exactly if that is the same.
pub fn is_same_name(a: &Ident, b: &Ident) -> bool {
    let expansion = |name: &Ident| format!("{:?}", name.span().located_at(Span::call_site()));
    a == b && expansion(a) == expansion(b)
}

/// Whether any of `tokens`, at any depth, is spelt like `name`.
pub fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    count_mentions(tokens, name) > 0
}

pub fn count_mentions(tokens: TokenStream, name: &Ident) -> usize {
    let count = |token| match token {
        TokenTree::Group(group) => count_mentions(group.stream(), name),
        token => usize::from(matches!(token, TokenTree::Ident(own) if own == *name)),
    };
    tokens.into_iter().map(count).sum()
}

/// Makes names that the item under `#[fuse]` does not use, so that generated code hides nothing of the user's.
pub struct Namer {
    written: BTreeSet<String>,
}

impl Namer {
    pub fn avoiding(item: TokenStream) -> Namer {
        let (mut written, mut pending) = (BTreeSet::new(), vec![item]);
        while let Some(tokens) = pending.pop() {
            for token in tokens {
                match token {
                    TokenTree::Group(group) => pending.push(group.stream()),
                    TokenTree::Ident(name) => _ = written.insert(syn::ext::IdentExt::unraw(&name).to_string()),
                    TokenTree::Punct(_) | TokenTree::Literal(_) => {}
                }
            }
        }
        Namer { written }
    }

    /// `wish`, with as many underscores after it as it needs.
    pub fn fresh(&self, wish: impl ToString) -> String {
        let mut name = wish.to_string();
        while self.written.contains(&name) {
            name.push('_');
        }
        name
    }

    pub fn ident(&self, wish: impl ToString) -> Ident {
        Ident::new(&self.fresh(wish), Span::call_site())
    }
}
