//! `assert!` and `dbg!` of device values. On host values, and outside loops and branches, they are Rust's own.

use super::scope::Value;
use super::typing::Subject;
use super::{Tracer, error, place_of};
use crate::ops::Prim;
use crate::syntax::tree::unwrap;
use crate::types::Kind;
use proc_macro2::TokenTree;
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Lit, Macro, Result, Token};

#[derive(Clone, Copy, PartialEq)]
pub enum Known {
    /// With a comparison, it is `assert_eq!` or `assert_ne!`.
    Assert {
        comparison: Option<Prim>,
        is_debug: bool,
    },
    Dbg,
}

/// The macro and its arguments, if it is one of these.
pub fn parse(call: &Macro) -> Option<(Known, Vec<Expr>)> {
    let names = crate::syntax::lookup::names(&call.path);
    let name = match &names[..] {
        [name] => name.to_string(),
        [library, name] if library == "std" || library == "core" => name.to_string(),
        _ => return None,
    };
    let is_debug = name.starts_with("debug_");
    let known = match name.trim_start_matches("debug_") {
        "assert" => Known::Assert { comparison: None, is_debug },
        "assert_eq" => Known::Assert { comparison: Some(Prim::Eq), is_debug },
        "assert_ne" => Known::Assert { comparison: Some(Prim::Ne), is_debug },
        "dbg" if !is_debug => Known::Dbg,
        _ => return None,
    };
    Some((known, call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated).ok()?.into_iter().collect()))
}

/// `expr` as it is written, on one line. Printing its tokens would put spaces between them all.
fn source(expr: &Expr) -> String {
    let (mut text, mut end) = (String::new(), None);
    for token in expr.to_token_stream() {
        let span = proc_macro::is_available().then(|| token.span().unwrap());
        let place = |span: proc_macro::Span| (span.line(), span.column());
        text += if end.is_some() && end == span.map(place) { "" } else { " " };
        let written = span.and_then(|span| span.source_text()).filter(|_| matches!(token, TokenTree::Group(_)));
        text += &written.unwrap_or_else(|| token.to_string());
        end = span.map(|span| place(span.end()));
    }
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl<'a> Tracer<'a> {
    pub(super) fn is_language_macro(&self, call: &Macro) -> bool {
        // In a loop or a branch it could be no host expression.
        parse(call).is_some_and(|(known, args)| {
            !self.ir.always_runs_once()
                || args.iter().take(known.operands(args.len())).any(|arg| self.is_device_expr(arg))
        })
    }

    pub(super) fn language_macro(&mut self, call: &Macro) -> Result<Value<'a>> {
        self.spend()?;
        let (known, args) = parse(call).expect("other macros are host expressions");
        let args = self.arena.alloc_extend(args);
        let Known::Assert { comparison, is_debug } = known else {
            let mut values = args.iter().map(|arg| self.dbg(arg, call)).collect::<Result<Vec<_>>>()?;
            return Ok(if values.len() == 1 { values.remove(0) } else { Value::Tuple(values) });
        };
        if self.ir.is_in_choice() {
            return error(call, "an assertion cannot be within an `if` on an array, `&&` or `||`; move it before that");
        }
        let Some((operands, message)) = args.split_at_checked(known.operands(args.len())) else {
            return error(call, "this compares two values, and has one");
        };
        let condition = operands
            .iter()
            .map(source)
            .collect::<Vec<_>>()
            .join(&comparison.map_or(String::new(), |it| format!(" {} ", it.spelling())));
        let text = match Vec::from_iter(message.iter().map(unwrap))[..] {
            [] => condition,
            [Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. })] if !text.value().replace("{{", "").contains('{') => {
                text.value().replace("{{", "{").replace("}}", "}")
            }
            _ => {
                return error(
                    &message[0],
                    "a kernel cannot format a message; write a plain string, and show values with `dbg!`",
                );
            }
        };
        self.has_debug_assertion |= is_debug;
        // An assertion that is off is still checked by the compiler. On a side that is never chosen, it cannot fault.
        let is_off = is_debug && !self.instance.has_debug_assertions;
        let holds = match is_off {
            true => self.side_of_choice(|this| this.asserted(operands, comparison, call)),
            false => self.asserted(operands, comparison, call),
        }?;
        if !is_off {
            self.ir.assert(holds, &format!("assertion failed: {text}"));
        }
        Ok(Value::NOTHING)
    }

    fn asserted(
        &mut self,
        operands: &'a [Expr],
        comparison: Option<Prim>,
        call: &Macro,
    ) -> Result<crate::array_ir::NodeId> {
        let values = operands.iter().map(|operand| self.array(operand)).collect::<Result<Vec<_>>>()?;
        let holds = comparison.map_or(Ok(values[0]), |prim| self.apply(prim, &values, &call.path))?;
        self.expect_kind(holds, Kind::BOOL, Subject::Noun("an assertion"), &operands[0])?;
        if self.ir.rank(holds) > 0 {
            return error(
                &operands[0],
                "an assertion needs one `bool`, but this is an array; write `assert!(all(..))`",
            );
        }
        Ok(holds)
    }

    fn dbg(&mut self, arg: &'a Expr, call: &Macro) -> Result<Value<'a>> {
        let value = self.expr(arg)?;
        let value = self.numeric(value, arg)?;
        let arrays = value.arrays();
        for (position, &array) in arrays.iter().enumerate() {
            if !self.ir.ty(array).is_complex() && !self.ir.types.require(self.ir.ty(array), Kind::ANY) {
                return error(
                    arg,
                    "`dbg!` needs to know whether this is complex; give it a type, or bound that by `Element`",
                );
            }
            let part = if arrays.len() > 1 { format!(", part {position}") } else { String::new() };
            self.ir.log(array, format!("[{}] {}{part}", place_of(call.path.span()), source(arg)));
        }
        Ok(value)
    }
}

impl Known {
    /// How many of so many `arguments` are not its message.
    fn operands(self, arguments: usize) -> usize {
        match self {
            Known::Assert { comparison, .. } => 1 + usize::from(comparison.is_some()),
            Known::Dbg => arguments,
        }
    }
}
