//! Prints the body of a fused function: it runs the host code, checks the shapes, and launches.
//!
//! The macro sees only tokens, and tokens can lie, so rustc is made to check every type that the kernel assumes. No
//! token of the user's stands in an `unsafe` block.
//!
//! Nothing in the user's scope can change what this code means. Every call is by a path into the runtime. The kernel is
//! in a module of its own, which sees only the runtime. Each variable has a name that the function does not use, and a
//! *shield*: an import of a function under that name. Without one, a constant of that name outside the function would
//! turn the `let` into a comparison, whatever the name's hygiene.

mod host_code;
mod launch;
mod values;

use super::{Context, DUMP};
use crate::loop_ir::{ExprId, Plan};
use crate::pipeline::Compiled;
use crate::syntax::host::{LocalId, runtime_name};
use crate::syntax::signature::{Declared, Passed};
use crate::syntax::{HostCode, Namer, Signature};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use std::collections::BTreeSet;

pub fn launcher(signature: &Signature, mut host: HostCode, kernels: &[Compiled], context: &Context) -> TokenStream {
    let Context { runtime, namer, .. } = context;
    let (fuse, body, shielded) = (runtime_name(namer), std::mem::take(&mut host.body), BTreeSet::new());
    let mut printer = Printer {
        plan: &kernels[0].plan,
        host,
        namer,
        fuse: fuse.to_string(),
        shielded,
        computed: BTreeSet::new(),
        declared: BTreeSet::new(),
        depth: 0,
        tokens: TokenStream::new(),
        text: String::new(),
    };
    printer.begin_call(signature);
    printer.witnesses();
    printer.statements(&body);
    printer.launch(kernels, &signature.returns);
    printer.flush();

    // Cargo builds a crate again when a variable that it has read changes. The runtime's own functions need no dump.
    let tracked = if runtime.is_ident("crate") { String::new() } else { format!("__fuse::track!({DUMP:?});") };
    let modules = kernels.iter().zip(KERNEL_MODULES).map(|(kernel, module)| {
        let (module, items) = (namer.ident(module), parse(&format!("{} {} {tracked}", kernel.tables.text, kernel.cpu)));
        quote!(#fuse::isolated! { #module __fuse { #items } })
    });
    let Printer { shielded, host, tokens, .. } = printer;
    let shields = shielded.union(&host.invented).map(|name| Ident::new(name, Span::call_site()));
    quote! {
        use #runtime::__private::{self as #fuse, #(shield as #shields),*};
        #(#modules)*
        #tokens
    }
}

const KERNEL_MODULES: [&str; 2] = ["__isolated", "__frugal"];

/// Lexes generated text with rustc's lexer where there is one, which is everywhere but in tests. `proc_macro2` would
/// first check the text with its own, and that takes longer than all the passes together.
fn parse(text: &str) -> TokenStream {
    let tokens = if proc_macro::is_available() {
        text.parse::<proc_macro::TokenStream>().ok().map(TokenStream::from)
    } else {
        text.parse().ok()
    };
    tokens.expect("the compiler prints valid tokens")
}

struct Printer<'a> {
    plan: &'a Plan,
    host: HostCode,
    namer: &'a Namer,
    /// The name of the runtime's hidden module.
    fuse: String,
    shielded: BTreeSet<String>,
    /// The host values that are in scope.
    computed: BTreeSet<ExprId>,
    /// The locals that are declared before the block that gives them their values, and how many blocks are open.
    declared: BTreeSet<LocalId>,
    depth: usize,
    /// What has been printed is `tokens`, and then `text`. Parsing text is far quicker than building tokens, so only
    /// what holds the user's own is built.
    tokens: TokenStream,
    text: String,
}

impl Printer<'_> {
    fn flush(&mut self) {
        self.tokens.extend([parse(&std::mem::take(&mut self.text))]);
    }

    fn put_tokens(&mut self, tokens: TokenStream) {
        self.flush();
        self.tokens.extend([tokens]);
    }

    fn put(&mut self, text: String) {
        self.text += &text;
    }

    /// The name of a variable of the generated code.
    fn variable(&mut self, wish: impl ToString) -> String {
        let name = self.namer.fresh(wish);
        self.shielded.insert(name.clone());
        name
    }

    fn ident(&mut self, wish: impl ToString) -> Ident {
        Ident::new(&self.variable(wish), Span::call_site())
    }

    /// Checks the types of the arrays, and that all are on one device.
    fn begin_call(&mut self, signature: &Signature) {
        let (fuse, module) = (runtime_name(self.namer), self.namer.ident(KERNEL_MODULES[0]));
        let operands = signature.arrays().zip(&self.plan.interface.params).map(|((param, array), (_, ty))| {
            let (ty, rank, written) = (parse(&self.stored(*ty)), array.rank, array.written);
            let access = if array.passed == Passed::Mutable { quote!(updated) } else { quote!(input) };
            let fuse = Ident::new(&self.fuse, param.span());
            quote_spanned!(param.span()=> #fuse::Operand::#access::<#written, #ty, #rank>(#param))
        });
        let operands: Vec<_> = operands.collect();
        let devices = signature.params.iter().filter(|it| matches!(it.declared, Declared::Device)).map(|it| &it.name);
        let (all, call) = (self.ident("__operands"), self.ident("__call"));
        self.put_tokens(quote! {
            let #all = [#(#operands),*];
            let #call = #fuse::Call::new(&#module::__FUNCTION, &#all, &[#(&#devices),*])?;
        });
    }
}
