//! Refuses what the tracer would accept, but with another meaning than it seems to have.

use proc_macro2::{Delimiter, Ident, Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::Visit;
use syn::{Attribute, Block, Error, Result};

/// `x ** y` parses, as `x * y`. Only the tokens show that its stars touch.
pub fn power(tokens: TokenStream) -> Option<Error> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    (0..tokens.len()).find_map(|position| match &tokens[position..] {
        [left, TokenTree::Punct(first), TokenTree::Punct(second), ..]
            if (first.as_char(), first.spacing(), second.as_char()) == ('*', Spacing::Joint, '*')
                && ends_operand(left) =>
        {
            Some(Error::new(first.span(), "Rust has no `**`; write `x.powi(2)` or `x.powf(y)`"))
        }
        [TokenTree::Group(group), ..] => power(group.stream()),
        _ => None,
    })
}

fn ends_operand(token: &TokenTree) -> bool {
    match token {
        TokenTree::Ident(word) => syn::parse2::<Ident>(word.to_token_stream()).is_ok(),
        TokenTree::Group(group) => group.delimiter() != Delimiter::Brace,
        other => matches!(other, TokenTree::Literal(_)),
    }
}

/// rustc evaluates a `#[cfg]` within a body only after the macro has run.
pub fn conditional_code(body: &Block) -> Result<()> {
    struct Search(Result<()>);
    impl Visit<'_> for Search {
        fn visit_attribute(&mut self, attribute: &Attribute) {
            if attribute.path().is_ident("cfg") {
                let message = "a fused function cannot evaluate `#[cfg]`; write `if cfg!(..)`, or two functions";
                self.0 = Err(Error::new_spanned(attribute, message));
            }
        }
    }
    let mut search = Search(Ok(()));
    search.visit_block(body);
    search.0
}
