//! What a function's signature says: which parameters are arrays, and of what.

use super::contents::{Contents, Types, only_argument};
use super::module::Function;
use super::tree::integer_literal;
use crate::contract::MAX_RANK;
use crate::types::{Kind, Ty};
use proc_macro2::{Ident, Span};
use syn::spanned::Spanned;
use syn::{Error, FnArg, GenericArgument, Pat, PathArguments, Result, ReturnType, Type, TypeParamBound};

pub struct Signature<'a> {
    /// The type parameters that are elements. `Ty::Generic` counts these first.
    pub generics: Vec<(Ident, Kind)>,
    pub params: Vec<Param<'a>>,
    pub returns: Declared<'a>,
}

pub struct Param<'a> {
    pub name: Ident,
    /// Written `mut name`.
    pub mutable: bool,
    pub declared: Declared<'a>,
    /// `None` for `self`.
    pub written: Option<&'a Type>,
}

/// The meaning of a written type.
#[derive(Clone)]
pub enum Declared<'a> {
    Array(Array<'a>),
    /// An element type by itself.
    Number(Ty),
    /// `i8`, `i16`, `u16` or a complex type. A host value of such a type stays ordinary Rust.
    HostOrNumber(Ty),
    Tuple(Vec<Declared<'a>>),
    /// A struct or a list that has arrays in it, or a `Random`.
    Holder(Contents<'a>),
    Device,
    /// `_`, or ordinary Rust.
    Other,
}

#[derive(Clone, Copy)]
pub struct Array<'a> {
    /// `None` for `_`.
    pub ty: Option<Ty>,
    pub rank: Rank<'a>,
    pub passed: Passed,
    /// The type behind the reference.
    pub written: &'a Type,
}

#[derive(Clone, Copy)]
pub enum Rank<'a> {
    Fixed(usize),
    /// A `const` parameter of the function.
    Named(&'a Ident),
}

impl Rank<'_> {
    pub fn parse(argument: &GenericArgument) -> Option<Rank<'_>> {
        match argument {
            GenericArgument::Const(rank) => {
                usize::try_from(integer_literal(rank)?).ok().filter(|&rank| rank <= MAX_RANK).map(Rank::Fixed)
            }
            // A constant's name parses as a type.
            GenericArgument::Type(Type::Path(path)) => path.path.get_ident().map(Rank::Named),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Passed {
    ByValue,
    Shared,
    Mutable,
}

impl<'a> Signature<'a> {
    /// `ranks` has what the parameters of [`rank_params`] stand for.
    pub fn parse(function: Function<'a>, ranks: &[(Ident, usize)]) -> Result<Signature<'a>> {
        let sig = &function.item.sig;
        let generics = element_generics(&sig.generics);
        let elements =
            generics.iter().enumerate().map(|(k, (name, _))| (name.clone(), Ty::Generic(k.into()))).collect();
        let scope = Types { elements, ranks: ranks.to_vec(), ..Types::within(function) };
        let param = |input: &'a FnArg| match input {
            FnArg::Receiver(receiver) => {
                let mutable = receiver.mutability.is_some();
                Ok(Param { name: receiver.self_token.into(), mutable, declared: Declared::Other, written: None })
            }
            FnArg::Typed(typed) => {
                let (name, mutable) = match &*typed.pat {
                    Pat::Ident(pat) if pat.subpat.is_none() => (pat.ident.clone(), pat.mutability.is_some()),
                    pat => return Err(Error::new_spanned(pat, "give this parameter a name, and unpack it with `let`")),
                };
                Ok(Param { name, mutable, declared: Declared::parse(&typed.ty, &scope)?, written: Some(&typed.ty) })
            }
        };
        let params = sig.inputs.iter().map(param).collect::<Result<_>>()?;
        let returns = match &sig.output {
            ReturnType::Default => Declared::Tuple(Vec::new()),
            ReturnType::Type(_, ty) => Declared::parse(ty, &scope)?,
        };
        Ok(Signature { generics, params, returns })
    }

    /// The array parameters, in order.
    pub fn arrays(&self) -> impl Iterator<Item = (&Ident, Array<'a>)> {
        self.params.iter().filter_map(|param| match param.declared {
            Declared::Array(array) => Some((&param.name, array)),
            _ => None,
        })
    }

    /// The rules for a function that callers launch, which one that is inlined need not keep.
    pub fn check_kernel(&self, sig: &syn::Signature) -> Result<()> {
        let qualifier = sig.constness.map(|token| (token.span, "const"));
        if let Some((span, word)) = qualifier.or(sig.asyncness.map(|token| (token.span, "async"))) {
            return Err(Error::new(span, format!("a fused function cannot be `{word}`; remove it")));
        }
        for (param, input) in self.params.iter().zip(&sig.inputs) {
            let FnArg::Typed(syn::PatType { ty, .. }) = input else { continue };
            let message = match param.declared {
                Declared::Array(Array { passed: Passed::ByValue, .. }) => {
                    "arrays are passed by reference: write `&` before this type, or `&mut` to update it"
                }
                Declared::Array(Array { ty: None, .. }) => "write out the element type",
                Declared::Array(Array { rank: Rank::Named(name), .. }) if !rank_params(sig).contains(name) => {
                    "write the rank as a number from 0 to 6, or as a parameter `const R: usize` of this function"
                }
                Declared::Array(_) | Declared::Holder(_) => continue,
                Declared::Number(_) if behind_reference(ty).0 == Passed::Mutable => {
                    "a kernel cannot change a host number; take it by value and return the new one, or take a `&mut Scalar`"
                }
                _ if mentions_array(ty) => {
                    "a host value cannot hold arrays; pass each array by itself, in a slice, \
                     or in a struct of a `#[fuse] mod`"
                }
                _ => continue,
            };
            return Err(Error::new_spanned(ty, message));
        }
        if let ReturnType::Type(_, ty) = &sig.output {
            check_returned(&self.returns, ty)?;
        }
        let says_where = |param: &Param| match &param.declared {
            Declared::Holder(contents) => contents.is_on_a_device(),
            other => matches!(other, Declared::Array(_) | Declared::Device),
        };
        if !self.params.iter().any(says_where) {
            let message =
                "nothing says where this runs; add an array parameter, such as `x: &Vector<f32>`, or `device: &Device`";
            let is_struct = |param: &Param| matches!(param.declared, Declared::Other);
            let advice = if self.params.iter().any(is_struct) { format!("\n{STRUCT_ADVICE}") } else { String::new() };
            return Err(Error::new(sig.ident.span(), format!("{message}{advice}")));
        }
        Ok(())
    }
}

pub const STRUCT_ADVICE: &str = "to use the arrays of a struct, declare it in a `#[fuse] mod`; from outside that, write \
                                 `#[fuse(export)]` on the module, and `#[fuse(import(its::path))]` here";

/// The `const` parameters that are the ranks of array parameters.
pub fn rank_params(sig: &syn::Signature) -> Vec<Ident> {
    struct Search(Vec<Ident>);
    impl syn::visit::Visit<'_> for Search {
        fn visit_type(&mut self, ty: &Type) {
            if let Some(ArrayType { rank: Some(Rank::Named(name)), .. }) = ArrayType::parse(ty) {
                self.0.push(name.clone());
            }
            syn::visit::visit_type(self, ty);
        }
    }
    let mut search = Search(Vec::new());
    sig.inputs.iter().for_each(|input| syn::visit::Visit::visit_fn_arg(&mut search, input));
    sig.generics.const_params().map(|param| param.ident.clone()).filter(|name| search.0.contains(name)).collect()
}

fn check_returned(declared: &Declared, written: &Type) -> Result<()> {
    let message = match (declared, unwrap(written)) {
        (Declared::Tuple(parts), Type::Tuple(tuple)) => {
            return parts.iter().zip(&tuple.elems).try_for_each(|(part, written)| check_returned(part, written));
        }
        (Declared::Holder(Contents::Struct(_) | Contents::Fixed(..)), ty) if !matches!(ty, Type::Reference(_)) => {
            return Ok(());
        }
        (Declared::Number(_) | Declared::HostOrNumber(_), ty) if !matches!(ty, Type::Reference(_)) => return Ok(()),
        (Declared::Array(Array { passed: Passed::ByValue, ty: Some(_), .. }), _) => return Ok(()),
        (Declared::Array(_), _) => "a fused function returns a new array, such as `Vector<f32>`, not a reference",
        _ if last_name(written).is_some_and(|name| name.ident == "Result") => {
            "`#[fuse]` wraps the return type in `Result` itself; write only what is inside it"
        }
        _ => {
            "a fused function returns arrays, numbers, `bool`s, a struct of a `#[fuse] mod` that has arrays, \
             or a tuple of those"
        }
    };
    Err(Error::new_spanned(written, message))
}

impl<'a> Declared<'a> {
    pub fn parse(ty: &'a Type, scope: &Types<'a>) -> Result<Declared<'a>> {
        let (passed, written) = behind_reference(ty);
        if let Type::Tuple(tuple) = written {
            return tuple.elems.iter().map(|ty| Declared::parse(ty, scope)).collect::<Result<_>>().map(Declared::Tuple);
        }
        if let Some(ty) = element(written, &scope.elements) {
            return Ok(if ty.is_narrow() || ty.is_complex() {
                Declared::HostOrNumber(ty)
            } else {
                Declared::Number(ty)
            });
        }
        let Some(ArrayType { name, is_view, element: element_type, rank }) = ArrayType::parse(written) else {
            let is_device = last_name(written).is_some_and(|name| name.ident == "Device");
            return Ok(match scope.contents(written) {
                Contents::Random if passed == Passed::Mutable => Declared::Holder(Contents::Random),
                contents if contents.has_array() => Declared::Holder(contents),
                _ if is_device => Declared::Device,
                _ => Declared::Other,
            });
        };
        if is_view {
            return Err(Error::new_spanned(
                written,
                "take `&ArrayRef<T, R>` or `&mut ArrayRef<T, R>`: views pass as those",
            ));
        }
        let rank = rank.ok_or_else(|| {
            Error::new_spanned(written, format!("write the rank as a number from 0 to {MAX_RANK}: `{name}<T, 3>`"))
        })?;
        let ty = match unwrap(element_type) {
            Type::Infer(_) => None,
            ty => Some(element(ty, &scope.elements).ok_or_else(|| not_an_element(ty.span()))?),
        };
        if ty.is_some_and(|ty| {
            ty.is_complex() && passed != Passed::ByValue && !matches!(ty.real(), Ty::F32 | Ty::F64 | Ty::Unknown(_))
        }) {
            return Err(Error::new_spanned(
                element_type,
                "an array holds `Complex<f32>` or `Complex<f64>`; write one of those",
            ));
        }
        Ok(Declared::Array(Array { ty, rank, passed, written }))
    }
}

pub fn not_an_element(span: Span) -> Error {
    Error::new(span, format!("not an element type; write one of {}, or a parameter `T: Float`", Ty::LIST))
}

pub fn element(ty: &Type, scope: &[(Ident, Ty)]) -> Option<Ty> {
    if let Some(part) = only_argument(ty, "Complex") {
        return element(part, scope)
            .filter(|part| part.is_float() || matches!(part, Ty::Generic(_) | Ty::Unknown(_)))
            .map(Ty::complex);
    }
    let name = &last_name(ty).filter(|name| name.arguments.is_none())?.ident;
    scope.iter().find(|(own, _)| own == name).map(|(_, ty)| *ty).or_else(|| Ty::named(&name.to_string()))
}

/// What is written as one of the runtime's array types.
pub struct ArrayType<'a> {
    pub name: &'a Ident,
    is_view: bool,
    pub element: &'a Type,
    /// `None` unless it is a valid one.
    pub rank: Option<Rank<'a>>,
}

impl ArrayType<'_> {
    pub fn parse(ty: &Type) -> Option<ArrayType<'_>> {
        let syn::PathSegment { ident: name, arguments } = last_name(ty)?;
        let PathArguments::AngleBracketed(arguments) = arguments else { return None };
        let mut arguments = arguments.args.iter().filter(|argument| !matches!(argument, GenericArgument::Lifetime(_)));
        let Some(GenericArgument::Type(element)) = arguments.next() else { return None };
        let (rank, is_view) = match (name.to_string().as_str(), arguments.next()) {
            ("Scalar", None) => (Some(Rank::Fixed(0)), false),
            ("Vector", None) => (Some(Rank::Fixed(1)), false),
            ("Matrix", None) => (Some(Rank::Fixed(2)), false),
            ("Array" | "ArrayRef", rank) => (rank.and_then(Rank::parse), false),
            ("View" | "ViewMut", rank) => (rank.and_then(Rank::parse), true),
            _ => return None,
        };
        Some(ArrayType { name, is_view, element, rank })
    }
}

pub fn behind_reference(ty: &Type) -> (Passed, &Type) {
    match unwrap(ty) {
        Type::Reference(to) if to.mutability.is_some() => (Passed::Mutable, unwrap(&to.elem)),
        Type::Reference(to) => (Passed::Shared, unwrap(&to.elem)),
        ty => (Passed::ByValue, ty),
    }
}

/// Looks through parentheses, and the invisible ones that `macro_rules!` puts round a `$ty`.
pub fn unwrap(ty: &Type) -> &Type {
    match ty {
        Type::Group(syn::TypeGroup { elem, .. }) | Type::Paren(syn::TypeParen { elem, .. }) => unwrap(elem),
        _ => ty,
    }
}

pub fn last_name(ty: &Type) -> Option<&syn::PathSegment> {
    match unwrap(ty) {
        Type::Path(path) if path.qself.is_none() => path.path.segments.last(),
        _ => None,
    }
}

pub fn mentions_array(ty: &Type) -> bool {
    struct Search(bool);
    impl syn::visit::Visit<'_> for Search {
        fn visit_type(&mut self, ty: &Type) {
            self.0 |= ArrayType::parse(ty).is_some();
            syn::visit::visit_type(self, ty);
        }
    }
    let mut search = Search(false);
    syn::visit::Visit::visit_type(&mut search, ty);
    search.0
}

/// The bounds of a type parameter, with those of the `where` clause.
pub fn bounds_of<'a>(param: &'a syn::TypeParam, generics: &'a syn::Generics) -> Vec<&'a TypeParamBound> {
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let later = predicates.filter_map(|predicate| match predicate {
        syn::WherePredicate::Type(on) if last_name(&on.bounded_ty)?.ident == param.ident => Some(&on.bounds),
        _ => None,
    });
    param.bounds.iter().chain(later.flatten()).collect()
}

/// Whether `bound` is a trait with one of `names`.
pub fn is_trait(bound: &TypeParamBound, names: &[&str]) -> bool {
    let TypeParamBound::Trait(bound) = bound else { return false };
    bound.path.segments.last().is_some_and(|last| names.iter().any(|name| last.ident == name))
}

pub fn element_generics(generics: &syn::Generics) -> Vec<(Ident, Kind)> {
    let kind = |param: &syn::TypeParam| {
        let has = |name: &str| bounds_of(param, generics).into_iter().any(|bound| is_trait(bound, &[name]));
        [("Float", Kind::FLOAT), ("Element", Kind::ANY), ("Storable", Kind::STORABLE)]
            .into_iter()
            .find(|(name, _)| has(name))
            .map(|(_, kind)| kind)
    };
    generics.type_params().filter_map(|param| Some((param.ident.clone(), kind(param)?))).collect()
}
