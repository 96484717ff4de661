//! Keeps the compiler prompt, and within its stack, whatever it is given.

use crate::contract::{MAX_ARGUMENT_BYTES, MAX_HOST_RESULTS, WORD_BYTES};
use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use syn::{Error, Result};

pub const MAX_NESTING: usize = 128;
pub const MAX_OPERATIONS: usize = 4096;

pub fn too_deep(span: Span) -> Error {
    Error::new(span, format!("nested more than {MAX_NESTING} deep; name a part of this with `let`"))
}

pub fn too_long(span: Span) -> Error {
    Error::new(span, format!("more than {MAX_OPERATIONS} operations after inlining; use a loop, or split the function"))
}

/// Empties the bodies of an item that would overflow the parser's stack, and says why.
pub fn prune(item: TokenStream) -> (TokenStream, Option<Error>) {
    let Err(error) = measure(item.clone(), 0) else { return (item, None) };
    (empty_bodies(item), Some(error))
}

/// The parser recurses on brackets and prefix operators, and its trees are as deep as a statement is long.
fn measure(tokens: TokenStream, depth: usize) -> Result<()> {
    // A module and a function are round the body.
    const ALLOWANCE: usize = 2;
    let (mut run, mut operators) = (0, 0);
    for token in tokens {
        (run, operators) = match &token {
            TokenTree::Punct(punct) if matches!(punct.as_char(), ';' | ',') => (0, 0),
            TokenTree::Punct(punct) => {
                (run + 1, operators + usize::from(punct.spacing() == proc_macro2::Spacing::Alone))
            }
            TokenTree::Ident(word) if word == "as" || word == "else" => (0, operators + 1),
            _ => (0, operators),
        };
        match token {
            _ if depth.max(run) > MAX_NESTING + ALLOWANCE => return Err(too_deep(token.span())),
            _ if operators > 2 * MAX_OPERATIONS => return Err(too_long(token.span())),
            TokenTree::Group(group) => measure(group.stream(), depth + 1)?,
            _ => {}
        }
    }
    Ok(())
}

fn empty_bodies(item: TokenStream) -> TokenStream {
    let mut in_function = false;
    let empty = |token: TokenTree| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
            let inside =
                if std::mem::take(&mut in_function) { TokenStream::new() } else { empty_bodies(group.stream()) };
            Group::new(Delimiter::Brace, inside).into()
        }
        _ => {
            in_function |= matches!(&token, TokenTree::Ident(word) if word == "fn");
            token
        }
    };
    item.into_iter().map(empty).collect()
}

pub fn check_kernel(words: usize, host_results: usize, function: &Ident) -> Result<()> {
    if host_results > MAX_HOST_RESULTS {
        let message = format!("this returns more than {MAX_HOST_RESULTS} host values; return them in an array");
        return Err(Error::new(function.span(), message));
    }
    if WORD_BYTES * words <= MAX_ARGUMENT_BYTES {
        return Ok(());
    }
    let message = format!(
        "this kernel needs {} bytes of arguments, and the most is {MAX_ARGUMENT_BYTES}; use fewer arrays, slices and \
         host values, or split the function",
        WORD_BYTES * words
    );
    Err(Error::new(function.span(), message))
}
