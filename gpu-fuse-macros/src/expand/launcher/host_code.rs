//! Prints the host code: the user's own expressions, and the numbers that cross between those and the plan.

use super::{Printer, parse};
use crate::array_ir::{ExportId, InputId};
use crate::syntax::host::{Crossing, Declaration, LocalId, Statement, crossings, export_name, runtime_name};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

impl Printer<'_> {
    pub(super) fn statements(&mut self, body: &[Statement]) {
        for statement in body {
            match statement {
                Statement::Let { local, ty, exports, value } => {
                    exports.iter().for_each(|&export| self.export(export));
                    self.define(*local, ty.as_ref(), value);
                }
                Statement::Read { input, local } => self.read(*input, *local),
                Statement::ReadBack { input, place } => self.hand_over(*input, place.clone()),
                Statement::Field { input, path, read } => self.read_field(*input, path, *read),
                Statement::Block { escaping, body } => self.scope(escaping, body),
                Statement::Each { .. } | Statement::Call(_) if self.plan.is_some() && self.gathered.is_none() => {
                    self.gathering(statement)
                }
                Statement::Each { element, list, body } => {
                    let body = self.nested(|this| this.statements(body));
                    self.put_tokens(quote!(for #element in <[_]>::iter(&#list[..]) { #body }));
                }
                Statement::Call(call) => self.imported_call(call),
            }
        }
    }

    /// Declares the variable that host code has a host value in.
    pub(super) fn export(&mut self, export: ExportId) {
        let value = match self.plan {
            Some(plan) => {
                self.bring_words(plan.interface.exports[export]);
                self.value(plan.interface.exports[export])
            }
            None => {
                let word = self.cross("0");
                self.number_in(&word, self.host.exports[export])
            }
        };
        let name = self.variable(export_name(export, self.namer));
        self.put(format!("let {name} = {value};"));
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
        let value = match ty.as_unnamed(self.generics) {
            Some(generic) => {
                let witness = parse(&self.witness(generic));
                let read = if self.host.unwidened.contains(&generic) { quote!(number) } else { quote!(Leaf::number) };
                quote!(#fuse::typed(#witness, #fuse::#read(#borrowed)))
            }
            None => {
                let (ty, reference) = (parse(&self.stored(ty)), self.ident("__number"));
                self.put_tokens(quote!(let #reference: &#ty = #borrowed;));
                quote!(#fuse::number(#reference))
            }
        };
        self.hand_over(input, value);
        if self.host.locals[local].is_field {
            let span = Span::call_site().located_at(self.host.locals[local].spans[1]);
            self.put_tokens(quote_spanned!(span=> #fuse::no_array!(#name);));
        }
    }

    /// Gives the program the number `value`.
    fn hand_over(&mut self, input: InputId, value: TokenStream) {
        if self.plan.is_some() && self.gathered.is_none() {
            return self.assign_input(input, value);
        }
        let (fuse, word) = (runtime_name(self.namer), self.ident("__given"));
        self.put_tokens(quote!(let #word = #fuse::Value::to_word(#value);));
        let statement = self.give(input, &word.to_string());
        self.put(statement);
    }

    pub(super) fn assign_input(&mut self, input: InputId, value: TokenStream) {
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
        if self.depth == 0 && self.plan.is_some() {
            for input in self.inputs(body) {
                let name = self.variable(format!("__i{input}"));
                self.put(format!("let {name};"));
            }
        }
        self.depth += 1;
        let inner = self.nested(|this| this.statements(body));
        self.depth -= 1;
        self.put_tokens(quote!({ #inner }));
    }

    /// The inputs that `body` gives values to, at any depth.
    fn inputs(&self, body: &[Statement]) -> Vec<InputId> {
        let read = crossings(body)
            .into_iter()
            .filter_map(|it| if let Crossing::Input(input) = it { Some(input) } else { None });
        let field =
            |statement: &Statement| if let Statement::Field { input, .. } = statement { Some(*input) } else { None };
        read.chain(
            body.iter().flat_map(Statement::walk).filter_map(field).filter(|input| self.needed.inputs.contains(input)),
        )
        .collect()
    }
}
