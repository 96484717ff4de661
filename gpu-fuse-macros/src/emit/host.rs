//! Prints the function that callers see: it evaluates the leaves, checks the shapes, and launches.
//!
//! The macro sees only tokens, and tokens can lie, so rustc is made to check every type that the kernel assumes.
//! No token of the user's stands in an `unsafe` block.

use super::rust::expression;
use super::{Kernel, list};
use crate::graph::{Id, Literal, Op};
use crate::ops::Prim;
use crate::program::{Program, Role};
use crate::signature::{Declared, MAX_RANK, Passed, Signature, array_parts, behind_reference, last_name};
use crate::trace::{Leaf, Named};
use crate::types::{Kind, Ty};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use std::collections::BTreeSet;
use syn::{FnArg, ItemFn, Pat, Path, Result, ReturnType, Type};

/// `function` with its new signature and `body`. After an error the signature is still there, so that callers
/// see no errors of their own.
pub fn function(function: &ItemFn, runtime: &Path, body: Result<TokenStream>) -> TokenStream {
    let ItemFn { attrs, vis, .. } = function;
    let (mut sig, mut declared) = (function.sig.clone(), Vec::new());
    for input in &mut sig.inputs {
        let FnArg::Typed(input) = input else { continue };
        // The kernel assigns its own copy.
        if let Pat::Ident(name) = &mut *input.pat
            && name.mutability.is_some()
        {
            input.attrs.push(syn::parse_quote!(#[allow(unused_mut)]));
        }
        let written = behind_reference(&input.ty).1.clone();
        let Some((_, element, rank)) = array_parts(&written) else { continue };
        declared.push(written.clone());
        if let (Type::Reference(reference), Some(rank @ ..=MAX_RANK)) = (unwrap_mut(&mut input.ty), rank) {
            let rank = proc_macro2::Literal::usize_unsuffixed(rank);
            *reference.elem = Type::Verbatim(quote!(#runtime::ArrayRef<#element, #rank>));
        }
    }
    let returned = match &sig.output {
        ReturnType::Default => quote!(#runtime::Result<()>),
        ReturnType::Type(_, ty) if last_name(ty).is_some_and(|name| name.ident == "Result") => ty.to_token_stream(),
        ReturnType::Type(_, ty) => quote!(#runtime::Result<#ty>),
    };
    sig.output = ReturnType::Type(Default::default(), Box::new(Type::Verbatim(returned)));
    let outer = attrs.iter().cloned().map(|attr| syn::Attribute { style: syn::AttrStyle::Outer, ..attr });
    match body {
        Ok(body) => quote!(#(#outer)* #vis #sig { #body }),
        Err(error) => {
            let error = error.into_compile_error();
            quote!(#(#outer)* #[allow(unused)] #vis #sig { #(let _: &#declared;)* #error })
        }
    }
}

fn unwrap_mut(ty: &mut Type) -> &mut Type {
    match ty {
        Type::Group(syn::TypeGroup { elem, .. }) | Type::Paren(syn::TypeParen { elem, .. }) => unwrap_mut(elem),
        _ => ty,
    }
}

fn parse(text: &str) -> TokenStream {
    text.parse().expect("the compiler prints valid tokens")
}

fn name(id: Id) -> String {
    format!("__h{id}")
}

pub fn host(signature: &Signature, program: &Program, leaves: &[Leaf], kernel: &Kernel, runtime: &Path) -> TokenStream {
    let printer = Printer { program, kernel, leaves };
    let operands = signature.arrays().enumerate().map(|(index, (param, array))| {
        let (ty, rank, written) = (parse(&printer.stored(program.storages[index].ty)), array.rank, array.written);
        let access = if array.passed == Passed::Mutable { quote!(updated) } else { quote!(input) };
        quote_spanned!(param.span()=> __fuse::Operand::#access::<#written, #ty, #rank>(#param))
    });
    let devices =
        signature.params.iter().filter(|param| matches!(param.declared, Declared::Device)).map(|param| &param.name);
    let prologue = quote! {
        use #runtime::__private as __fuse;
        let __operands = [#(#operands),*];
        let __call = __fuse::Call::new(&__PLAN, &__operands, &[#(&#devices),*])?;
    };

    // Parsing text is far quicker than building tokens, so only what holds the user's own is built.
    let (mut body, mut text) = (prologue, printer.witnesses());
    for id in printer.needed() {
        match printer.leaf(id) {
            Some(tokens) => body.extend([parse(&std::mem::take(&mut text)), tokens]),
            None => text += &printer.value(id),
        }
    }
    body.extend([parse(&(text + &kernel.items + &printer.launch(&signature.returns)))]);
    body
}

struct Printer<'a> {
    program: &'a Program,
    kernel: &'a Kernel,
    leaves: &'a [Leaf],
}

impl Printer<'_> {
    fn stored(&self, ty: Ty) -> String {
        match ty {
            Ty::Generic(index) => self.program.generics[index].name.clone().unwrap_or("_".into()),
            _ => format!("__fuse::{ty}"),
        }
    }

    /// The index of the type, if it is that of a leaf, which has no name.
    fn inferred(&self, ty: Ty) -> Option<usize> {
        if let Ty::Generic(index) = ty {
            Some(index).filter(|_| self.program.generics[index].name.is_none())
        } else {
            None
        }
    }

    /// The host values to compute, in order: every leaf, what tells rustc the type of one, and what the call uses.
    fn needed(&self) -> Vec<Id> {
        let (graph, program) = (&self.kernel.graph, self.program);
        let is_rust =
            |&id: &Id| matches!(graph[id].op, Op::Leaf(_) | Op::Number) || self.inferred(graph[id].ty).is_some();
        let checked = program.checks.iter().flat_map(|check| check.values.iter().chain([&check.fails]));
        let used = checked.chain(&self.kernel.values).chain(program.storages.iter().flat_map(|storage| &storage.shape));
        graph.reachable(graph.ids().filter(|&id| graph.on_host(id)).filter(is_rust).chain(used.copied()), |_| true)
    }

    /// A `PhantomData` of each generic type, which is how the kernel learns those that have no name.
    fn witnesses(&self) -> String {
        let witness = |index| format!("let __t{index} = __fuse::PhantomData::<{}>;", self.stored(Ty::Generic(index)));
        (0..self.program.generics.len()).map(witness).collect()
    }

    fn value(&self, id: Id) -> String {
        let node = &self.kernel.graph[id];
        let args: Vec<_> = node.args.iter().map(|&arg| name(arg)).collect();
        let value = match (&node.op, self.inferred(node.ty).map(|index| self.program.generics[index].kind)) {
            (Op::Extent { param, axis }, _) => format!("__operands[{param}].extent({axis})"),
            (Op::Literal(Literal::Int(value)), Some(Kind::INTEGER)) => value.to_string(),
            (Op::Literal(Literal::Int(value)), Some(_)) => format!("__fuse::Value::cast({value})"),
            (Op::Literal(Literal::Float(digits)), Some(_)) => format!("{:?}", super::rust::floats(digits).1),
            _ => expression(node, &args, &self.stored(node.ty)),
        };
        match (self.inferred(node.ty), node.ty) {
            (Some(index), _) => format!("let {} = __fuse::typed(__t{index}, {value});", name(id)),
            (_, Ty::Generic(_)) => format!("let {}: __fuse::Compute<{}> = {value};", name(id), self.stored(node.ty)),
            _ => format!("let {}: __fuse::{} = {value};", name(id), node.ty.computed()),
        }
    }

    /// The statement for a leaf, or for its use as a number.
    fn leaf(&self, id: Id) -> Option<TokenStream> {
        let node = &self.kernel.graph[id];
        let own = if node.op == Op::Number { &self.kernel.graph[node.args[0]] } else { node };
        let Op::Leaf(index) = own.op else { return None };
        let Leaf { name: leaf, code, names, spans, discarded, .. } = &self.leaves[index];
        let variable = |id: Id| Ident::new(&name(id), Span::call_site());
        let (runtime, number) = (Ident::new("__fuse", Span::call_site()), variable(id));
        if node.op == Op::Number {
            // A wrong type is the leaf's error, so the reference takes the leaf's span.
            let (borrowed, ty) = (quote_spanned!(spans[0]=> &#leaf), parse(&self.stored(node.ty)));
            return Some(match self.inferred(node.ty).map(|index| format_ident!("__t{index}")) {
                Some(witness) => quote!(let #number = #runtime::typed(#witness, #runtime::Leaf::number(#borrowed));),
                None => quote!(let #number: &#ty = #borrowed; let #number = #runtime::number(#number);),
            });
        }
        let mut operands = node.args.iter().map(|&arg| variable(arg));
        let bindings = names.iter().map(|(name, named)| {
            let (Named::Tuple(count) | Named::List(count) | Named::Shape(count)) = *named else {
                return match *named {
                    Named::Leaf(leaf) => {
                        let leaf = &self.leaves[leaf].name;
                        quote!(let #name = &#leaf;)
                    }
                    _ => operands.next().map(|value| quote!(let #name = #value;)).unwrap_or_default(),
                };
            };
            let values = operands.by_ref().take(count);
            match named {
                Named::Tuple(_) => quote!(let #name = (#(#values,)*);),
                Named::List(_) => quote!(let #name = [#(#values),*];),
                _ => quote!(let #name = #runtime::Extents([#(#values),*]);),
            }
        });
        let value =
            code.as_ref().map(|code| if names.is_empty() { code.clone() } else { quote!({ #(#bindings)* #code }) });
        let pattern = if *discarded { quote!(()) } else { quote!(mut #leaf) };
        Some(value.map(|value| quote!(let #pattern = #value;)).unwrap_or_default())
    }

    fn launch(&self, returns: &Declared) -> String {
        let (program, names) = (self.program, |ids: &[Id]| list(ids.iter().map(|&id| name(id))));
        let graph = &program.graph;
        let negated =
            graph.ids().filter(|&id| graph[id].op == Op::Apply(Prim::Neg)).filter_map(|id| self.inferred(graph[id].ty));
        let mut text: String =
            BTreeSet::from_iter(negated).iter().map(|index| format!("__fuse::negated(__t{index});")).collect();
        for check in &program.checks {
            let (fails, values) = (name(check.fails), names(&check.values));
            text += &format!(
                "if {fails} {{ return __call.refuse(__fuse::Problem::{:?}, {:?}, &[{values}]); }}",
                check.problem, check.message
            );
        }
        let (mut outputs, mut arrays, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
        for storage in &program.storages[program.params.len()..] {
            let (ty, rank) = (self.stored(storage.ty), storage.shape.len());
            match storage.role {
                Role::Operand(index) => {
                    text += &format!(
                        "let __out{index}: __fuse::Array<{ty}, {rank}> = unsafe {{ __call.output([{}]) }}?;",
                        names(&storage.shape)
                    );
                    outputs.push(format!("__fuse::Operand::output(&__out{index})"));
                    arrays.push(format!("__out{index}"));
                }
                Role::Result(index) => numbers.push(format!("__fuse::result::<{ty}>(__results[{index}])")),
                Role::Status | Role::Variable { .. } => {}
            }
        }
        let generics = 0..program.generics.len();
        let types = list(generics.clone().map(|index| format!("__fuse::describe(__t{index})")));
        let witnesses = list(generics.map(|index| format!("__t{index}")));
        let values = list(self.kernel.values.iter().map(|&id| format!("__fuse::Value::to_word({})", name(id))));
        let (words, count, outputs) = (self.kernel.words, numbers.len(), list(outputs));
        let returned = returned(returns, &mut arrays.into_iter(), &mut numbers.into_iter());
        text + &format!(
            "let mut __results = [0u64; {count}];
             unsafe {{ __call.run::<{words}>(&[{outputs}], &[{types}], &[{values}], &mut __results, &|__frame| __kernel(__frame, {witnesses})) }}?;
             ::core::result::Result::Ok({returned})"
        )
    }
}

fn returned(
    declared: &Declared,
    arrays: &mut impl Iterator<Item = String>,
    numbers: &mut impl Iterator<Item = String>,
) -> String {
    match declared {
        Declared::Tuple(parts) => {
            format!("({})", parts.iter().map(|part| returned(part, arrays, numbers) + ",").collect::<String>())
        }
        Declared::Array(_) => arrays.next().expect("each returned array has a storage"),
        _ => numbers.next().expect("each returned number has a storage"),
    }
}
