//! Prints the host code: the user's own expressions, and the numbers that cross between those and the plan.

use super::{Printer, parse};
use crate::array_ir::InputId;
use crate::syntax::host::{Declaration, LocalId, Statement, export_name, runtime_name};
use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};

impl Printer<'_> {
    pub(super) fn statements(&mut self, body: &[Statement]) {
        for statement in body {
            match statement {
                Statement::Let { local, ty, exports, value } => {
                    for &export in exports {
                        let value = self.value(self.plan.interface.exports[export]);
                        let name = self.variable(export_name(export, self.namer));
                        self.put(format!("let {name} = {value};"));
                    }
                    self.define(*local, ty.as_ref(), value);
                }
                Statement::Read { input, local } => self.read(*input, *local),
                Statement::ReadBack { input, place } => self.assign_input(*input, place.clone()),
                Statement::Block { escaping, body } => self.scope(escaping, body),
            }
        }
    }

    fn local(&mut self, local: LocalId) -> Ident {
        let at = self.host.locals[local].spans[1];
        let name = self.host.locals[local].name.take().unwrap_or_else(|| self.host.invent(at, self.namer));
        self.host.locals[local].name.insert(name).clone()
    }

    fn pattern(&mut self, local: LocalId) -> TokenStream {
        let name = self.local(local);
        match self.host.locals[local].declaration {
            Declaration::Mutable => quote!(mut #name),
            Declaration::Immutable | Declaration::Parameter => quote!(#name),
            Declaration::Unit => quote!(()),
        }
    }

    fn define(&mut self, local: LocalId, ty: Option<&TokenStream>, value: &TokenStream) {
        let (pattern, name, ty) = (self.pattern(local), self.local(local), ty.map(|ty| quote!(: #ty)));
        self.put_tokens(match ty {
            _ if !self.declared.contains(&local) => quote!(let #pattern #ty = #value;),
            Some(ty) => quote!(#name = { let #name #ty = #value; #name };),
            None => quote!(#name = #value;),
        });
    }

    fn read(&mut self, input: InputId, local: LocalId) {
        let (ty, fuse, name) = (self.host.inputs[input], runtime_name(self.namer), self.local(local));
        // A wrong type is the host expression's error, so the reference takes that one's span.
        let borrowed = quote_spanned!(self.host.locals[local].spans[0]=> &#name);
        let value = match ty.as_unnamed(&self.plan.interface.generics) {
            Some(generic) => {
                let witness = parse(&self.witness(generic));
                quote!(#fuse::typed(#witness, #fuse::Leaf::number(#borrowed)))
            }
            None => {
                let (ty, reference) = (parse(&self.stored(ty)), self.ident("__number"));
                self.put_tokens(quote!(let #reference: &#ty = #borrowed;));
                quote!(#fuse::number(#reference))
            }
        };
        self.assign_input(input, value);
    }

    fn assign_input(&mut self, input: InputId, value: TokenStream) {
        let name = self.ident(format!("__i{input}"));
        self.put_tokens(if self.depth == 0 { quote!(let #name = #value;) } else { quote!(#name = #value;) });
    }

    /// What outlives a block is declared before it, and assigned within it.
    fn scope(&mut self, escaping: &[LocalId], body: &[Statement]) {
        for &local in escaping {
            if self.host.locals[local].declaration != Declaration::Unit && self.declared.insert(local) {
                let pattern = self.pattern(local);
                self.put_tokens(quote!(let #pattern;));
            }
        }
        if self.depth == 0 {
            for input in inputs(body) {
                let name = self.variable(format!("__i{input}"));
                self.put(format!("let {name};"));
            }
        }
        self.flush();
        let (outer, computed) = (std::mem::take(&mut self.tokens), self.computed.clone());
        self.depth += 1;
        self.statements(body);
        self.flush();
        self.depth -= 1;
        let inner = &self.tokens;
        (self.tokens, self.computed) = (quote!(#outer { #inner }), computed);
    }
}

/// The inputs that `body` reads, at any depth.
fn inputs(body: &[Statement]) -> Vec<InputId> {
    let read = |statement: &Statement| match statement {
        Statement::Let { .. } => Vec::new(),
        Statement::Read { input, .. } | Statement::ReadBack { input, .. } => vec![*input],
        Statement::Block { body, .. } => inputs(body),
    };
    body.iter().flat_map(read).collect()
}
