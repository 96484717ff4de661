//! Leaves: the ordinary Rust in a body, which runs on the host before the launch.

use super::builtin::{Builtin, suggestion};
use super::expr::{as_name, unwrap};
use super::rearrange::adds_axes;
use super::scope::{Binding, Value, is_same_name};
use super::survey::Survey;
use super::{Tracer, error};
use crate::graph::{Id, Op};
use crate::types::{Kind, Ty};
use proc_macro2::{Group, Ident, Spacing, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::VisitMut;
use syn::{Expr, Pat, Result};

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
    /// Where another leaf borrows it mutably.
    changed: Option<Ident>,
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
    /// The names that were replaced by a leaf's, and those of the leaves.
    replaced: Vec<Ident>,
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
        let (mut expr, mut survey) = (expr.clone(), Survey::default());
        survey.visit_expr_mut(&mut expr);
        self.rust(&expr, survey)
    }

    pub(super) fn macro_leaf(&mut self, call: &syn::Macro) -> Result<Value<'a>> {
        let mut survey = Survey::default();
        survey.visit_macro_mut(&mut call.clone());
        self.rust(call, survey)
    }

    fn rust(&mut self, written: &dyn ToTokens, survey: Survey) -> Result<Value<'a>> {
        self.spend()?;
        let mut mentions = Mentions::default();
        let code = self.rename(written.to_token_stream(), &mut mentions);
        // Names are replaced token by token, which knows nothing of scopes.
        let is_replaced =
            |name: &&Ident| mentions.replaced.iter().chain(&mentions.on_device).any(|own| is_same_name(own, name));
        if let Some(name) = survey.bound.iter().find(is_replaced) {
            return error(name, format!("this `{name}` hides a variable of the fused function; give it another name"));
        }
        // The code will stand in the kernel, where a helper's type parameters have no names.
        let is_lost = |(name, ty): &&(Ident, Ty)| {
            let kernels = |index: usize| self.types.generics[index].name.as_ref().is_some_and(|own| name == own);
            crate::mentions(code.clone(), name) && !matches!(self.types.find(*ty), Ty::Generic(index) if kernels(index))
        };
        if let Some((name, _)) = self.scope.types.iter().find(is_lost) {
            return error(written, format!("ordinary Rust cannot use this function's `{name}`; pass the value in"));
        }
        if let Some(variable) = mentions.on_device {
            let unknown = survey.called.iter().rev().find(|name| !self.is_function(name, 1));
            let unknown = unknown.or(survey.by_path.iter().find(|name| self.is_function(name, 1)));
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
        if let Some(what) = survey.effect.filter(|_| self.branches > 0) {
            let message =
                format!("this {what} would run once, before the launch; bind it with `let` before the branch or loop");
            return error(written, message);
        }
        for name in survey.changed {
            match self.lookup(&name) {
                Some(&Value::Host(leaf)) => self.leaves[leaf].changed = Some(name),
                Some(_) => return Err(changed_in_place(&name)),
                None => {}
            }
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
                Some(&Value::Host(leaf)) if *name != self.leaves[leaf].name => {
                    mentions.replaced.extend([name.clone(), self.leaves[leaf].name.clone()]);
                    self.leaves[leaf].name.clone().into()
                }
                Some(Value::Host(_)) | None => token.clone(),
                Some(value) => {
                    let only_extents = matches!(&tokens[position + 1..], [TokenTree::Punct(_), TokenTree::Ident(m), ..] if asks_for_extents(m));
                    let mut name = name.clone();
                    // The parameter that it shadows may be here too, under another name.
                    if self.leaves.iter().any(|leaf| leaf.name == name) {
                        mentions.replaced.push(name.clone());
                        name.set_span(Span::mixed_site().located_at(name.span()));
                    }
                    self.mention(&name, value, only_extents, mentions);
                    name.into()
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
        self.leaves.push(Leaf {
            name,
            code,
            names: Vec::new(),
            spans,
            discarded: false,
            node,
            number: None,
            changed: None,
        });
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

    /// The value of `expr`, for `pattern` to bind. Where either is a `mut` name, a leaf may change one and not the other.
    pub(super) fn moved(&mut self, expr: &'a Expr, pattern: &Pat) -> Result<Value<'a>> {
        let value = self.expr(expr)?;
        let (&Value::Host(leaf), Some(old)) = (&value, as_name(expr)) else { return Ok(value) };
        let pattern = if let Pat::Type(typed) = pattern { &typed.pat } else { pattern };
        let may_differ = matches!(pattern, Pat::Ident(new) if new.mutability.is_some())
            || matches!(self.scope.find(old), Some((_, Binding::Mutable)));
        let Leaf { name, number, .. } = &self.leaves[leaf];
        let is_copied = may_differ && number.is_none();
        Ok(if is_copied { Value::Host(self.new_leaf(Some(quote!(#name)), [old.span(); 2], Vec::new())) } else { value })
    }

    /// A leaf is read as a number only once.
    pub(super) fn check_leaves(&self) -> Result<()> {
        let changed = self.leaves.iter().find_map(|leaf| leaf.number.and(leaf.changed.as_ref()));
        changed.map_or(Ok(()), |name| Err(changed_in_place(name)))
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

fn changed_in_place(name: &Ident) -> syn::Error {
    let message =
        format!("the kernel computes with `{name}`, so Rust cannot change it in place; bind a new value with `let`");
    syn::Error::new(name.span(), message)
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
