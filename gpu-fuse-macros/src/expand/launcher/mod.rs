//! Prints the body of a fused function: it runs the host code, checks the shapes, and launches.
//!
//! The macro sees only tokens, and tokens can lie, so rustc is made to check every type that the kernel assumes. No
//! token of the user's stands in an `unsafe` block.
//!
//! Nothing in the user's scope can change what this code means. Every call is by a path into the runtime. The kernel is
//! in a module of its own, which sees only the runtime. Each variable has a name that the function does not use, and a
//! *shield*: an import of a function under that name. Without one, a constant of that name outside the function would
//! turn the `let` into a comparison, whatever the name's hygiene.

mod crossings;
mod fields;
mod host_code;
mod host_function;
mod launch;
mod values;

pub use host_function::host_function;

use super::function::rank_tokens;
use super::{Context, DUMP};
use crate::array_ir::InputId;
use crate::loop_ir::{ExprId, Plan};
use crate::pipeline::Compiled;
use crate::syntax::host::{LocalId, Statement, runtime_name};
use crate::syntax::signature::{Declared, Passed};
use crate::syntax::{HostCode, Namer, Signature};
use crate::types::{GenericId, Generics};
use fields::Needed;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use std::collections::BTreeSet;
use std::rc::Rc;
use syn::Path;

pub fn launcher(signature: &Signature, host: HostCode, kernels: &[Compiled], context: &Context) -> TokenStream {
    let (Context { runtime, namer, .. }, plan) = (context, &kernels[0].plan);
    let needed = Needed::of(kernels, &host);
    let mut printer = Printer { plan: Some(plan), needed, ..Printer::new(host, &plan.interface.generics, namer) };
    printer.begin_call(signature);
    printer.witnesses(|_| true);
    printer.statements(&printer.body.clone());
    printer.launch(kernels);

    // Cargo builds a crate again when a variable that it has read changes. The runtime's own functions need no dump.
    let tracked = if runtime.is_ident("crate") { String::new() } else { format!("__fuse::track!({DUMP:?});") };
    let modules = kernels.iter().zip(KERNEL_MODULES).map(|(kernel, module)| {
        let (module, items) = (namer.ident(module), parse(&format!("{} {} {tracked}", kernel.tables.text, kernel.cpu)));
        let fuse = runtime_name(namer);
        quote!(#fuse::isolated! { #module __fuse { #items } })
    });
    printer.finish(runtime, modules.collect())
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
    /// There is none for the host code of an exported function, which computes no host value.
    plan: Option<&'a Plan>,
    generics: &'a Generics,
    needed: Needed,
    /// Its statements are in `body`.
    host: HostCode,
    body: Rc<[Statement]>,
    namer: &'a Namer,
    /// The name of the runtime's hidden module.
    fuse: String,
    shielded: BTreeSet<String>,
    /// The host values that are in scope.
    computed: BTreeSet<ExprId>,
    /// The locals that are declared before the block that gives them their values, and how many blocks are open.
    declared: BTreeSet<LocalId>,
    depth: usize,
    /// The inputs whose words are being gathered, and how many crossings an exported function has had.
    gathered: Option<Vec<InputId>>,
    crossed: usize,
    /// The parameter of an exported function through which its numbers cross.
    cross: String,
    /// The types that only imported host code can tell rustc about, and those of them that it has told.
    opaque: BTreeSet<GenericId>,
    told: BTreeSet<GenericId>,
    /// What has been printed is `tokens`, and then `text`. Parsing text is far quicker than building tokens, so only
    /// what holds the user's own is built.
    tokens: TokenStream,
    text: String,
}

impl<'a> Printer<'a> {
    fn new(mut host: HostCode, generics: &'a Generics, namer: &'a Namer) -> Self {
        let (needed, shielded, computed, declared, opaque, told, tokens, text) = Default::default();
        let (body, fuse) = (std::mem::take(&mut host.body).into(), runtime_name(namer).to_string());
        let printer = Printer {
            plan: None,
            generics,
            needed,
            host,
            body,
            namer,
            fuse,
            shielded,
            computed,
            declared,
            depth: 0,
            gathered: None,
            crossed: 0,
            cross: String::new(),
            opaque,
            told,
            tokens,
            text,
        };
        Printer { opaque: crossings::opaque_types(&printer), ..printer }
    }

    /// The function's body, with `items` in it.
    fn finish(mut self, runtime: &Path, items: TokenStream) -> TokenStream {
        self.flush();
        let (fuse, Printer { shielded, host, tokens, .. }) = (runtime_name(self.namer), self);
        let shields = shielded.union(&host.invented).map(|name| Ident::new(name, Span::call_site()));
        quote! {
            use #runtime::__private::{self as #fuse, #(shield as #shields),*};
            #items
            #tokens
        }
    }

    fn plan(&self) -> &'a Plan {
        self.plan.expect("it is printing a kernel's own function")
    }

    /// What `print` prints, for a block of its own. The host values that it computes are not in scope after that.
    fn nested(&mut self, print: impl FnOnce(&mut Self)) -> TokenStream {
        self.flush();
        let (outer, computed) = (std::mem::take(&mut self.tokens), self.computed.clone());
        print(self);
        self.flush();
        self.computed = computed;
        std::mem::replace(&mut self.tokens, outer)
    }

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
        let (fields, mut arrays) = (self.gather(), signature.arrays());
        let operands = fields.into_iter().zip(&self.plan().interface.params).map(|(field, (_, ty))| {
            if let Some(field) = field {
                return field;
            }
            let (param, array) = arrays.next().expect("any other is a parameter");
            let (ty, rank, written) = (parse(&self.stored(*ty)), rank_tokens(array.rank), array.written);
            let access = if array.passed == Passed::Mutable { quote!(updated) } else { quote!(input) };
            let fuse = Ident::new(&self.fuse, param.span());
            quote_spanned!(param.span()=> #fuse::Operand::#access::<#written, #ty, #rank>(#param))
        });
        let operands: Vec<_> = operands.collect();
        let devices = signature.params.iter().filter(|it| matches!(it.declared, Declared::Device)).map(|it| &it.name);
        let (all, call) = (self.ident("__operands"), self.ident("__call"));
        let operands = quote!(let #all = [#(#operands),*];);
        self.assume_extents(&operands);
        self.put_tokens(quote! {
            #operands
            let #call = #fuse::Call::new(&#module::__FUNCTION, &#all, &[#(&#devices),*])?;
        });
    }
}
