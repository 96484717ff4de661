//! Leaves: the ordinary Rust in a body, which runs on the host before the launch.

use super::builtin::{Builtin, suggestion};
use super::expr::{as_name, unwrap};
use super::rearrange::adds_axes;
use super::scope::{Value, is_same_name};
use super::{Tracer, error};
use crate::graph::{Id, Op};
use crate::types::{Kind, Ty};
use proc_macro2::{Group, Ident, Spacing, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};

use syn::{Expr, Result};

pub struct Leaf {
    /// The Rust variable that holds it.
    pub name: Ident,
    /// `None` for a parameter, which is there already.
    pub code: Option<TokenStream>,
    /// The body's own variables that the code names. They take the leaf's operands in order.
    pub names: Vec<(Ident, Named)>,
    /// Its first token and its last.
    pub spans: [Span; 2],
    /// It is a statement, so it must have no value.
    pub discarded: bool,
    node: Id,
    number: Option<Id>,
}

/// What a variable of the body is to the Rust code that names it.
pub enum Named {
    Number,
    /// Another leaf, named in a format string.
    Leaf(usize),
    Tuple(usize),
    List(usize),
    /// An array of this rank, asked only for its extents.
    Shape(usize),
}

pub fn asks_for_extents(method: &Ident) -> bool {
    ["len", "shape", "is_empty"].iter().any(|name| method == name)
}

/// The variables that some tokens name, and the host values that those stand for.
#[derive(Default)]
struct Mentions {
    names: Vec<(Ident, Named)>,
    operands: Vec<Id>,
    /// The first that cannot be given to Rust.
    on_device: Option<Ident>,
}

impl<'a> Tracer<'a> {
    pub(super) fn is_leaf(&self, expr: &Expr) -> bool {
        match unwrap(expr) {
            Expr::Path(_) => {
                as_name(expr).and_then(|name| self.lookup(name)).is_none_or(|v| matches!(v, Value::Host(_)))
            }
            Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Index(syn::ExprIndex { expr: inner, .. })
            | Expr::Reference(syn::ExprReference { expr: inner, .. })
            | Expr::Try(syn::ExprTry { expr: inner, .. }) => self.is_leaf(inner),
            Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr, .. }) => self.is_leaf(expr),
            Expr::Call(call) => !as_name(&call.func).is_some_and(|name| self.is_function(name, call.args.len())),
            Expr::MethodCall(call) => match Builtin::named(&call.method.to_string(), call.args.len() + 1) {
                _ if self.sibling(&call.method).is_some() => false,
                Some(Builtin::Elementwise(_)) => false,
                Some(_) if adds_axes(&call.method) => false,
                // The language could only refuse an array's method on a host value, so it is that value's own.
                Some(_) => self.is_leaf(&call.receiver),
                None => self.is_leaf(&call.receiver) || !self.is_function(&call.method, call.args.len() + 1),
            },
            Expr::Macro(_) => true,
            _ => false,
        }
    }

    pub(super) fn leaf(&mut self, expr: &Expr) -> Result<Value<'a>> {
        if let Some(value) = as_name(expr).and_then(|name| self.lookup(name)) {
            return Ok(value.clone());
        }
        let mut calls = Calls::default();
        syn::visit::Visit::visit_expr(&mut calls, expr);
        self.rust(expr, calls)
    }

    pub(super) fn macro_leaf(&mut self, call: &syn::Macro) -> Result<Value<'a>> {
        self.rust(call, Calls { any: true, ..Calls::default() })
    }

    fn rust(&mut self, written: &dyn ToTokens, calls: Calls) -> Result<Value<'a>> {
        self.spend()?;
        let mut mentions = Mentions::default();
        let code = self.rename(written.to_token_stream(), &mut mentions);
        if let Some(variable) = mentions.on_device {
            let unknown = calls.names.iter().rev().find(|name| !self.is_function(name, 1));
            let unknown = unknown.or(calls.by_path.iter().find(|name| self.is_function(name, 1)));
            return match unknown {
                Some(name) if self.is_function(name, 1) => {
                    error(name, format!("a path makes this ordinary Rust; write `{name}(..)` by itself"))
                }
                Some(name) => {
                    error(name, format!("`{name}` is not a function of arrays; {}", suggestion(name, self.siblings)))
                }
                None => error(
                    &variable,
                    format!(
                        "`{variable}` is on the device, and this is ordinary Rust, which runs on the host before the launch; \
                     return `{variable}`, or use the language's own functions"
                    ),
                ),
            };
        }
        if calls.any && self.branches > 0 {
            return error(
                written,
                "this call would run once, before the launch; bind it with `let` before the branch or loop",
            );
        }
        mentions.operands.iter().for_each(|&id| self.types.mark_foreign(self.graph[id].ty));
        let leaf = self.new_leaf(Some(code), ends(written), mentions.operands);
        self.leaves[leaf].names = mentions.names;
        Ok(Value::Host(leaf))
    }

    /// Points the names in `tokens` at the leaves that they stand for, and notes the other variables.
    fn rename(&self, tokens: TokenStream, mentions: &mut Mentions) -> TokenStream {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let rename = |(position, token): (usize, &TokenTree)| match token {
            TokenTree::Group(group) => {
                if matches!(&tokens[..position], [.., TokenTree::Ident(_), TokenTree::Punct(bang)] if bang.as_char() == '!')
                {
                    for name in captures(group) {
                        self.lookup(&name).into_iter().for_each(|value| self.mention(&name, value, false, mentions));
                    }
                }
                let mut renamed = Group::new(group.delimiter(), self.rename(group.stream(), mentions));
                renamed.set_span(group.span());
                renamed.into()
            }
            TokenTree::Ident(name) if is_variable(&tokens, position) => match self.lookup(name) {
                Some(&Value::Host(leaf)) if *name != self.leaves[leaf].name => self.leaves[leaf].name.clone().into(),
                Some(Value::Host(_)) | None => token.clone(),
                Some(value) => {
                    let only_extents = matches!(&tokens[position + 1..], [TokenTree::Punct(_), TokenTree::Ident(m), ..] if asks_for_extents(m));
                    self.mention(name, value, only_extents, mentions);
                    token.clone()
                }
            },
            _ => token.clone(),
        };
        tokens.iter().enumerate().map(rename).collect()
    }

    fn mention(&self, name: &Ident, value: &Value, only_extents: bool, mentions: &mut Mentions) {
        let flat = |parts: &[Value]| parts.iter().all(|part| matches!(part, Value::Array(_)));
        let (named, operands) = match value {
            &Value::Array(id) if only_extents => (Some(Named::Shape(self.graph.rank(id))), self.shape(id)),
            &Value::Array(id) => (Some(Named::Number), vec![id]),
            Value::Tuple(parts) if flat(parts) => (Some(Named::Tuple(parts.len())), value.arrays()),
            Value::List(parts) if flat(parts) => (Some(Named::List(parts.len())), value.arrays()),
            &Value::Host(leaf) => (Some(Named::Leaf(leaf)), Vec::new()),
            _ => (None, Vec::new()),
        };
        match named.filter(|_| operands.iter().all(|&id| self.graph.on_host(id))) {
            Some(_) if mentions.names.iter().any(|(known, _)| is_same_name(known, name)) => {}
            Some(named) => {
                mentions.names.push((name.clone(), named));
                mentions.operands.extend(operands);
            }
            None => _ = mentions.on_device.get_or_insert_with(|| name.clone()),
        }
    }

    fn new_leaf(&mut self, code: Option<TokenStream>, spans: [Span; 2], operands: Vec<Id>) -> usize {
        let index = self.leaves.len();
        let node = self.node(Op::Leaf(index), operands, Ty::Opaque, Vec::new());
        let name = format_ident!("leaf{index}", span = Span::mixed_site().located_at(spans[1]));
        self.leaves.push(Leaf { name, code, names: Vec::new(), spans, discarded: false, node, number: None });
        index
    }

    /// `ty` is what the signature says, if that is an element type.
    pub(super) fn host_param(&mut self, name: &Ident, ty: Option<Ty>) -> Value<'a> {
        let leaf = self.new_leaf(None, [name.span(); 2], Vec::new());
        self.leaves[leaf].name = name.clone();
        if let Some(ty) = ty {
            let number = self.number(leaf);
            self.types.unify(self.ty(number), ty);
        }
        Value::Host(leaf)
    }

    /// The leaf as a number, whose type is that of whatever it meets.
    pub(super) fn number(&mut self, leaf: usize) -> Id {
        self.leaves[leaf].number.unwrap_or_else(|| {
            let ty = self.types.fresh(Kind::ANY);
            self.types.mark_foreign(ty);
            let number = self.node(Op::Number, vec![self.leaves[leaf].node], ty, Vec::new());
            *self.leaves[leaf].number.insert(number)
        })
    }

    pub(super) fn discard_leaf(&mut self, leaf: usize) {
        self.leaves[leaf].discarded = true;
    }

    pub(super) fn annotated_leaf(&mut self, leaf: usize, ty: &syn::Type) -> Value<'a> {
        let Leaf { name, spans, .. } = &self.leaves[leaf];
        Value::Host(self.new_leaf(Some(quote!(::core::convert::identity::<#ty>(#name))), *spans, Vec::new()))
    }

    pub(super) fn leaf_parts(&mut self, leaf: usize, count: usize, tuple: bool) -> Vec<Value<'a>> {
        let part = |index: usize| {
            let (Leaf { name, spans, .. }, field) = (&self.leaves[leaf], syn::Index::from(index));
            let code = if tuple { quote!(#name.#field) } else { quote!(#name[#index]) };
            Value::Host(self.new_leaf(Some(code), *spans, Vec::new()))
        };
        (0..count).map(part).collect()
    }
}

fn ends(written: &dyn ToTokens) -> [Span; 2] {
    let spans: Vec<_> = written.to_token_stream().into_iter().map(|token| token.span()).collect();
    [spans[0], spans[spans.len() - 1]]
}

/// The variables that the format strings among a macro's arguments name, as `"{total:.2}"` does.
fn captures(arguments: &Group) -> Vec<Ident> {
    let mut names = Vec::new();
    for string in arguments.stream().into_iter().filter_map(|token| syn::parse2::<syn::LitStr>(token.into()).ok()) {
        for field in string.value().replace("{{", "").split('{').skip(1) {
            let name = field.split(['}', ':']).next().unwrap_or_default();
            let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            names.extend(is_name.then(|| Ident::new(name, string.span())));
        }
    }
    names
}

/// Whether the identifier at `position` may be a variable: not a field, a macro or a part of a path.
fn is_variable(tokens: &[TokenTree], position: usize) -> bool {
    let punct = |offset: isize| match tokens.get(position.checked_add_signed(offset)?)? {
        TokenTree::Punct(punct) => Some((punct.as_char(), punct.spacing())),
        _ => None,
    };
    let is_member = matches!((punct(-2), punct(-1)), (before, Some(('.', _))) if before != Some(('.', Spacing::Joint)));
    let continues_path = matches!((punct(-2), punct(-1)), (Some((':', Spacing::Joint)), Some((':', _))));
    !is_member && !continues_path && !matches!(punct(1), Some((':', _) | ('!', Spacing::Alone)))
}

/// The calls in a leaf.
#[derive(Default)]
struct Calls {
    any: bool,
    /// Those that could be a misspelt function of the language, innermost first.
    names: Vec<Ident>,
    /// The last names of those that have a path.
    by_path: Vec<Ident>,
}

impl syn::visit::Visit<'_> for Calls {
    fn visit_expr(&mut self, expr: &Expr) {
        syn::visit::visit_expr(self, expr);
        match expr {
            Expr::MethodCall(call) if asks_for_extents(&call.method) => return,
            Expr::MethodCall(call) => self.names.push(call.method.clone()),
            Expr::Call(call) => match (as_name(&call.func), &*call.func) {
                (None, Expr::Path(path)) => {
                    self.by_path.extend(path.path.segments.last().map(|last| last.ident.clone()))
                }
                (name, _) => self.names.extend(name.cloned()),
            },
            Expr::Macro(_) => {}
            _ => return,
        }
        self.any = true;
    }
}
