//! The free names among a macro's arguments, which may be any tokens at all.
//!
//! Most macros take expressions, so the arguments are first read as those. Failing that, any identifier that could be a
//! variable is taken for one.

use super::{FreeNames, Usage};

use crate::syntax::tree::{as_name, unwrap};
use proc_macro2::{Group, Ident, Spacing, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, Lit, LitStr, Macro, Pat, Token};

impl FreeNames<'_> {
    pub(super) fn macro_arguments(&mut self, call: &mut Macro) {
        let is_matches = call.path.segments.last().is_some_and(|last| last.ident == "matches");
        call.tokens =
            if is_matches && let Ok((mut value, mut pattern, mut guard)) = call.parse_body_with(matches_arguments) {
                self.visit_expr_mut(&mut value);
                self.scoped(|this| {
                    this.visit_pat_mut(&mut pattern);
                    guard.iter_mut().for_each(|guard| this.visit_expr_mut(guard));
                });
                let guard = guard.map(|guard| quote!(if #guard));
                quote!(#value, #pattern #guard)
            } else if let Ok(arguments) = call.parse_body_with(Punctuated::parse_terminated) {
                self.expressions(arguments)
            } else if let Ok(stmts) = Block::parse_within.parse2(call.tokens.clone()) {
                let mut block = Block { brace_token: Default::default(), stmts };
                self.visit_block_mut(&mut block);
                block.stmts.iter().map(ToTokens::to_token_stream).collect()
            } else {
                self.tokens(call.tokens.clone())
            };
    }

    fn expressions(&mut self, mut arguments: Punctuated<Expr, Token![,]>) -> TokenStream {
        let (mut formatted, mut labels, mut follows_string) = (Vec::new(), Vec::new(), false);
        for argument in &mut arguments {
            if let Expr::Lit(syn::ExprLit { lit: Lit::Str(string), .. }) = unwrap(argument) {
                formatted.extend(formatted_names(string));
                follows_string = true;
            }
            match argument {
                // As in `format!("{width}", width = 3)`.
                Expr::Assign(named) if follows_string && as_name(&named.left).is_some() => {
                    labels.extend(as_name(&named.left).cloned());
                    self.visit_expr_mut(&mut named.right);
                }
                _ => self.used(argument, Usage::MayChange),
            }
        }
        for name in formatted.iter().filter(|name| !labels.contains(name)) {
            self.mention(name, &[], Usage::Formatted);
        }
        arguments.into_token_stream()
    }

    fn tokens(&mut self, tokens: TokenStream) -> TokenStream {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mut replaced = TokenStream::new();
        for (position, token) in tokens.iter().enumerate() {
            match token {
                TokenTree::Group(group) => {
                    let mut inner = Group::new(group.delimiter(), self.tokens(group.stream()));
                    inner.set_span(group.span());
                    inner.to_tokens(&mut replaced);
                }
                TokenTree::Ident(name) if is_looked_up(&tokens[..position]) => {
                    let replacement = usage(&tokens[position + 1..]).and_then(|usage| self.mention(name, &[], usage));
                    replaced.extend(replacement.map_or_else(|| name.to_token_stream(), |(tokens, _)| tokens));
                }
                _ => {
                    let string =
                        matches!(token, TokenTree::Literal(_)).then(|| syn::parse2(token.to_token_stream()).ok());
                    for name in string.flatten().iter().flat_map(formatted_names) {
                        self.mention(&name, &[], Usage::Formatted);
                    }
                    token.to_tokens(&mut replaced);
                }
            }
        }
        replaced
    }
}

/// Whether an identifier after `before` is looked up in its scope, and is not a field, a method, a label, or a later
/// part of a path.
fn is_looked_up(before: &[TokenTree]) -> bool {
    let punct = |back: usize| match before.get(before.len().checked_sub(back)?)? {
        TokenTree::Punct(punct) => Some((punct.as_char(), punct.spacing())),
        _ => None,
    };
    match (punct(2), punct(1)) {
        (Some(('.', Spacing::Joint)), Some(('.', _))) => true,
        (_, Some(('.' | '\'', _))) | (Some((':', Spacing::Joint)), Some((':', _))) => false,
        _ => true,
    }
}

/// How an identifier is used, by the tokens `after` it. It is not looked up if it names a field or a macro.
fn usage(after: &[TokenTree]) -> Option<Usage> {
    match after {
        [TokenTree::Punct(next), ..] if next.as_char() == ':' => {
            (next.spacing() == Spacing::Joint).then_some(Usage::PathStart)
        }
        [TokenTree::Punct(next), ..] if next.as_char() == '!' && next.spacing() == Spacing::Alone => None,
        [TokenTree::Punct(_), TokenTree::Ident(method), ..] if super::Builtin::asks_for_extents(method) => {
            Some(Usage::Extents)
        }
        _ => Some(Usage::MayChange),
    }
}

/// `value, pattern if guard`.
fn matches_arguments(input: ParseStream) -> syn::Result<(Expr, Pat, Option<Expr>)> {
    let value = input.parse()?;
    input.parse::<Token![,]>()?;
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse()).transpose()?;
    input.parse::<Option<Token![,]>>()?;
    Ok((value, pattern, guard))
}

/// The variables that a format string names, as `"{total:width$.2}"` names two.
fn formatted_names(string: &LitStr) -> Vec<Ident> {
    let (text, mut names) = (string.value().replace("{{", ""), Vec::new());
    for field in text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)) {
        let (value, format) = field.split_once(':').unwrap_or((field, ""));
        let counts = format.split_inclusive('$').filter_map(|part| part.strip_suffix('$'));
        let counts = counts.filter_map(|part| part.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next());
        for name in counts.map(|count| count.trim_start_matches('0')).chain([value.trim_end()]) {
            let is_word = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
            if is_word && syn::parse_str::<Ident>(name).is_ok() {
                names.push(Ident::new(name, string.span()));
            }
        }
    }
    names
}
