//! A `#[fuse] mod`. Its `pub` functions and its `#[fuse]` methods become kernels. The others are helpers, which exist
//! to be inlined.

use super::function::{shown, with_body};
use super::{Context, exports, holders, launcher, options};
use crate::syntax::contents::Record;
use crate::syntax::host::{FreeNames, Mention, Usage};
use crate::syntax::module::{Mark, fuse_attribute};
use crate::syntax::signature::mentions_array;
use crate::syntax::{Definition, Function, Module, mentions, trace_definition};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use std::collections::BTreeSet;
use syn::visit_mut::VisitMut;
use syn::{Attribute, FnArg, ImplItem, Item, ItemFn, ItemMod, ReturnType};

/// `bundles` are those of its imports.
pub fn expand(mut written: ItemMod, module: &Module, bundles: &[TokenStream], context: &Context) -> TokenStream {
    let items = &mut written.content.as_mut().expect("it has a body").1;
    let (source, mut expander) =
        (items.clone(), Expander { module, context, named: BTreeSet::new(), marks: Vec::new() });
    let (mut functions, mut methods) = (module.all_functions().skip(module.methods.len()), module.all_functions());
    let mut added = Vec::new();
    for item in items.iter_mut() {
        match item {
            Item::Fn(written) => {
                let (kernel, beside) = expander.function(functions.next().expect("the module has each"), written);
                added.push(beside);
                kernel.into_iter().for_each(|kernel| *item = Item::Verbatim(kernel));
            }
            // An import may be there for the signature of a helper that is gone.
            Item::Use(import) => import.attrs.push(syn::parse_quote!(#[allow(unused_imports)])),
            Item::Mod(_) | Item::Macro(_) => {}
            Item::Impl(block) if block.trait_.is_none() => {
                for member in &mut block.items {
                    let ImplItem::Fn(syn::ImplItemFn { attrs, vis, modifiers, sig, block }) = member.clone() else {
                        continue;
                    };
                    if fuse_attribute(&attrs).is_some() {
                        let written = &mut ItemFn { attrs, vis, modifiers, sig, block: Box::new(block) };
                        let (kernel, beside) = expander.function(methods.next().expect("the module has each"), written);
                        *member = ImplItem::Verbatim(quote!(#kernel #beside));
                    }
                }
                expander.named.extend(free_names(item));
            }
            _ => expander.named.extend(free_names(item)),
        }
    }
    let Expander { named, marks, .. } = expander;
    let kept = kept_helpers(module, named);
    for item in items.iter_mut() {
        if let Item::Fn(helper) = item
            && !kept.contains(&helper.sig.ident)
        {
            *item = Item::Verbatim(remains(helper, module, context));
        }
    }

    let records = module.structs.iter().filter_map(|item| Record::of(module, item));
    added.extend(records.map(|record| holders::implementations(&record, &context.runtime, &context.namer)));
    let imports = module.imports.iter().map(|import| exports::from_outside(&import.written, module));
    added.extend(imports.enumerate().map(|(position, path)| exports::alias(position, &path)));
    let mark =
        |function: Function| marks.iter().find(|(item, _)| std::ptr::eq(*item, function.item)).map(|&(_, mark)| mark);
    added.push(if module.is_exported {
        exports::offer(module, &source, bundles, &mark)
    } else {
        exports::refusal(&context.runtime)
    });
    items.extend(added.into_iter().map(Item::Verbatim));
    written.into_token_stream()
}

struct Expander<'a> {
    module: &'a Module,
    context: &'a Context,
    /// The functions that ordinary Rust names.
    named: BTreeSet<Ident>,
    marks: Vec<(&'a ItemFn, Mark)>,
}

impl<'a> Expander<'a> {
    /// The kernel that takes the place of a function or a method, if it is one, and what goes beside it. `written`
    /// loses its `#[fuse]`.
    fn function(&mut self, function: Function<'a>, written: &mut ItemFn) -> (Option<TokenStream>, TokenStream) {
        let attribute = fuse_attribute(&written.attrs).map(|position| written.attrs.remove(position));
        let bad_option =
            attribute.and_then(|attribute| options::is_inline(&attribute).err()).map(syn::Error::into_compile_error);
        let body = (!is_helper(function)).then(|| self.context.body(function, &mut self.named));
        let beside = match body {
            Some(Err(_)) => self.mark(function, Mark::Broken),
            _ if self.module.is_exported && !function.is_private() => self.for_importers(function),
            _ => TokenStream::new(),
        };
        (body.map(|body| with_body(written, &self.context.runtime, body)), quote!(#bad_option #beside))
    }

    fn mark(&mut self, function: Function<'a>, mark: Mark) -> TokenStream {
        self.marks.push((function.item, mark));
        TokenStream::new()
    }

    /// The function that has the host code of an exported one, or else its mistake.
    fn for_importers(&mut self, function: Function<'a>) -> TokenStream {
        let definition = self
            .context
            .check(function)
            .map_or_else(Definition::Broken, |()| trace_definition(function, &self.context.namer));
        match definition {
            Definition::Traced(traced, passed) => {
                self.named.extend(traced.host.functions.iter().cloned());
                launcher::host_function(function, *traced, &passed, self.context)
            }
            Definition::Untraced => self.mark(function, Mark::Untraced),
            Definition::Broken(error) => {
                self.mark(function, Mark::Broken);
                let conditions = conditions(&function.item.attrs);
                shown(error).map(|error| quote!(#(#conditions)* #error)).unwrap_or_default()
            }
        }
    }
}

fn conditions(attrs: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attrs.iter().filter(|attr| attr.path().is_ident("cfg"))
}

fn is_helper(function: Function) -> bool {
    let attrs = &function.item.attrs;
    fuse_attribute(attrs).map_or(function.is_private(), |position| options::is_inline(&attrs[position]).unwrap_or(true))
}

fn free_names(item: &Item) -> Vec<Ident> {
    let mut names = Vec::new();
    let mut note = |mention: Mention| {
        if mention.usage.may_be_variable() || mention.usage == Usage::InModule {
            names.push(mention.name.clone());
        }
        None
    };
    FreeNames::new(&mut note).visit_item_mut(&mut item.clone());
    names
}

/// The helpers that stay as ordinary functions: those that ordinary Rust has `named`, and those that they name in turn.
/// One that takes or returns arrays could not compile.
fn kept_helpers(module: &Module, named: BTreeSet<Ident>) -> BTreeSet<Ident> {
    let has_arrays = |helper: &ItemFn| {
        let takes = helper.sig.inputs.iter().any(|input| matches!(input, FnArg::Typed(it) if mentions_array(&it.ty)));
        takes || matches!(&helper.sig.output, ReturnType::Type(_, ty) if mentions_array(ty))
    };
    let (mut kept, mut pending) = (BTreeSet::new(), Vec::from_iter(named));
    while let Some(name) = pending.pop() {
        if let Some(helper) = module.function(&name).filter(|&it| is_helper(it) && !has_arrays(it.item))
            && kept.insert(name)
        {
            pending.extend(free_names(&Item::Fn(helper.item.clone())));
        }
    }
    kept
}

/// What stands in the place of a helper that is only inlined.
fn remains(helper: &ItemFn, module: &Module, context: &Context) -> TokenStream {
    let (name, attrs, runtime) = (&helper.sig.ident, &helper.attrs, &context.runtime);
    if let vis @ (syn::Visibility::Public(_) | syn::Visibility::Restricted(_)) = &helper.vis {
        // Importers can `use` it, and rustdoc shows it. Ordinary Rust cannot call it.
        return quote!(#(#attrs)* #[allow(dead_code)] #vis fn #name(_: #runtime::__private::OnlyInlined) {});
    }
    let is_caller = |it: Function| {
        (it.method.is_some() || it.item.sig.ident != *name) && mentions(it.item.block.to_token_stream(), name)
    };
    if !module.all_functions().any(is_caller) {
        // rustc then says that nothing calls it. Its author may have forgotten `pub`.
        return quote_spanned!(name.span()=> #(#attrs)* fn #name() {});
    }
    // It still hides what a glob imports, which ordinary Rust would otherwise call in its place.
    let conditions = conditions(attrs);
    let mut name = name.clone();
    name.set_span(proc_macro2::Span::call_site().located_at(name.span()));
    if module.has_unknown_names && !module.declares(&name) { quote!(#(#conditions)* fn #name() {}) } else { quote!() }
}
