//! What a written type holds that a kernel can use: the arrays and numbers of a struct or of a list.

use super::lookup::names;
use super::module::{Function, Module};
use super::names::mentions;
use super::signature::{ArrayType, Passed, Rank, behind_reference, element, last_name, unwrap};
use super::tree::{as_name, integer_literal};
use crate::contract::MAX_RANK;
use crate::types::Ty;
use proc_macro2::Ident;
use quote::ToTokens;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;
use syn::{Expr, GenericArgument, GenericParam, ItemStruct, Member, Path, PathArguments, Type};

/// What names mean in a written type.
#[derive(Clone)]
pub struct Types<'a> {
    pub module: &'a Module,
    /// The type parameters that are elements.
    pub elements: Vec<(Ident, Ty)>,
    /// The `const` parameters that are ranks, as far as they are known.
    pub ranks: Vec<(Ident, usize)>,
    /// What `Self` is.
    pub owner: Option<&'a Type>,
}

#[derive(Clone)]
pub enum Contents<'a> {
    /// It `is_writable` unless it is a `View`, or is behind a `&`.
    Array {
        ty: Ty,
        rank: usize,
        is_writable: bool,
    },
    Number(Ty),
    Random,
    /// A struct of a fused module that has an array or a `Random` in it.
    Struct(Rc<Record<'a>>),
    /// A list whose length is written.
    Fixed(Rc<Contents<'a>>, usize),
    /// A slice or a `Vec`.
    List(Rc<Contents<'a>>),
    /// Anything else, which is ordinary Rust.
    Host(Form),
}

pub struct Record<'a> {
    pub module: &'a Module,
    pub item: &'a ItemStruct,
    pub fields: Vec<(Member, Contents<'a>)>,
}

/// What a host value becomes where the language computes with it.
#[derive(Clone, Default, PartialEq)]
pub enum Form {
    #[default]
    Real,
    Complex,
    /// An array of the standard library's, or with no length a slice or a `Vec`.
    Vector(Rc<Form>, Option<usize>),
}

impl<'a> Types<'a> {
    pub fn of(module: &'a Module) -> Self {
        Types { module, elements: Vec::new(), ranks: Vec::new(), owner: None }
    }

    /// Those within `function`, for questions that do not depend on what its type parameters stand for.
    pub fn within(function: Function<'a>) -> Self {
        let elements = function.item.sig.generics.type_params().map(|param| (param.ident.clone(), Ty::F32)).collect();
        Types { elements, owner: function.method.map(|it| &it.owner), ..Types::of(function.module) }
    }

    pub fn rank(&self, rank: Rank) -> Option<usize> {
        match rank {
            Rank::Fixed(rank) => Some(rank),
            Rank::Named(name) => self.ranks.iter().find(|(own, _)| own == name).map(|&(_, rank)| rank),
        }
    }

    pub fn contents(&self, ty: &Type) -> Contents<'a> {
        Reader { open: Vec::new() }.contents(self, behind_reference(ty).1, true)
    }

    /// The struct that a literal or a pattern names, if it has arrays. `fresh` makes the types that are not written.
    pub fn record(&self, path: &Path, mut fresh: impl FnMut() -> Ty) -> Option<Rc<Record<'a>>> {
        let contents = match self.owner.filter(|_| path.is_ident("Self")) {
            Some(owner) => self.contents(owner),
            None => {
                let (module, item) = self.module.struct_at(&names(path))?;
                let mut inner = self.arguments(module, item, &path.segments.last()?.arguments);
                let missing: Vec<_> = item
                    .generics
                    .type_params()
                    .filter(|it| inner.elements.iter().all(|(own, _)| *own != it.ident))
                    .collect();
                inner.elements.extend(missing.into_iter().map(|param| (param.ident.clone(), fresh())));
                Reader { open: Vec::new() }.record(&inner, item, true)
            }
        };
        if let Contents::Struct(record) = contents { Some(record) } else { None }
    }

    /// Those within `item`, where it is given `arguments` here.
    fn arguments(&self, module: &'a Module, item: &ItemStruct, arguments: &PathArguments) -> Types<'a> {
        let mut inner = Types::of(module);
        let PathArguments::AngleBracketed(arguments) = arguments else { return inner };
        let params = item.generics.params.iter().filter(|it| !matches!(it, GenericParam::Lifetime(_)));
        for pair in params.zip(arguments.args.iter().filter(|it| !matches!(it, GenericArgument::Lifetime(_)))) {
            match pair {
                (GenericParam::Type(param), GenericArgument::Type(ty)) => {
                    inner.elements.extend(element(ty, &self.elements).map(|ty| (param.ident.clone(), ty)));
                }
                (GenericParam::Const(param), argument) => {
                    inner
                        .ranks
                        .extend(Rank::parse(argument).and_then(|it| self.rank(it)).map(|it| (param.ident.clone(), it)));
                }
                _ => {}
            }
        }
        inner
    }

    pub fn form(&self, ty: &Type) -> Form {
        let ty = behind_reference(ty).1;
        match self.elements_of(ty) {
            Some((element, length)) => Form::Vector(Rc::new(self.form(element)), length),
            None if last_name(ty)
                .is_some_and(|last| ["Complex", "Complex32", "Complex64"].iter().any(|name| last.ident == name)) =>
            {
                Form::Complex
            }
            None => Form::Real,
        }
    }

    /// The type of the elements of an array, a slice or a `Vec`, and how many there are if that is known.
    fn elements_of<'t>(&self, ty: &'t Type) -> Option<(&'t Type, Option<usize>)> {
        match unwrap(ty) {
            Type::Array(array) => Some((&array.elem, self.length(&array.len))),
            Type::Slice(slice) => Some((&slice.elem, None)),
            _ => Some((only_argument(ty, "Vec")?, None)),
        }
    }

    /// A literal, or a constant of the module that is one.
    fn length(&self, written: &Expr) -> Option<usize> {
        let named = || self.module.literal(as_name(written)?);
        usize::try_from(integer_literal(written).or_else(named)?).ok()
    }
}

/// The `T` of `wrapper<T>`.
pub fn only_argument<'t>(ty: &'t Type, wrapper: &str) -> Option<&'t Type> {
    let PathArguments::AngleBracketed(arguments) = &last_name(ty).filter(|it| it.ident == wrapper)?.arguments else {
        return None;
    };
    let [GenericArgument::Type(inner)] = Vec::from_iter(&arguments.args)[..] else { return None };
    Some(inner)
}

/// Follows types into structs.
struct Reader<'a> {
    /// The structs that it is within. One that contains itself is a host value there.
    open: Vec<&'a ItemStruct>,
}

impl<'a> Reader<'a> {
    fn contents(&mut self, types: &Types<'a>, ty: &Type, is_writable: bool) -> Contents<'a> {
        let (passed, ty) = behind_reference(ty);
        let is_writable = is_writable && passed != Passed::Shared;
        self.held(types, ty, is_writable).unwrap_or_else(|| match element(ty, &types.elements) {
            Some(number) if passed == Passed::ByValue && !number.is_narrow() && !number.is_complex() => {
                Contents::Number(number)
            }
            _ => Contents::Host(types.form(ty)),
        })
    }

    fn held(&mut self, types: &Types<'a>, ty: &Type, is_writable: bool) -> Option<Contents<'a>> {
        if let Some(array) = ArrayType::parse(ty) {
            let (ty, rank) = (element(array.element, &types.elements)?, types.rank(array.rank?)?);
            return Some(Contents::Array { ty, rank, is_writable: is_writable && array.name != "View" });
        }
        if let Some((element, length)) = types.elements_of(ty) {
            let inner = Rc::new(Some(self.contents(types, element, is_writable)).filter(Contents::has_array)?);
            let fits = inner.highest_rank() < MAX_RANK;
            return length
                .map(|length| Contents::Fixed(inner.clone(), length))
                .or(fits.then_some(Contents::List(inner)));
        }
        if let Some(inner) = only_argument(ty, "Box") {
            return Some(self.contents(types, inner, is_writable)).filter(Contents::has_array);
        }
        let Type::Path(syn::TypePath { qself: None, path, .. }) = ty else { return None };
        if let Some(owner) = types.owner.filter(|_| path.is_ident("Self")) {
            return self.held(types, owner, is_writable);
        }
        if types.module.is_runtime_item(&names(path), "Random") {
            return is_writable.then_some(Contents::Random);
        }
        let (module, item) = types.module.struct_at(&names(path))?;
        let inner = types.arguments(module, item, &path.segments.last()?.arguments);
        Some(self.record(&inner, item, is_writable)).filter(Contents::has_array)
    }

    fn record(&mut self, types: &Types<'a>, item: &'a ItemStruct, is_writable: bool) -> Contents<'a> {
        let is_packed =
            item.attrs.iter().any(|attr| mentions(attr.to_token_stream(), &Ident::new("packed", item.ident.span())));
        if is_packed || self.open.iter().any(|open| std::ptr::eq(*open, item)) {
            return Contents::Host(Form::Real);
        }
        self.open.push(item);
        let field = |(member, field): (Member, &syn::Field)| match is_conditional(field) {
            true => (member, Contents::Host(Form::Real)),
            false => (member, self.contents(types, &field.ty, is_writable)),
        };
        let mut fields: Vec<_> = item.fields.members().zip(&item.fields).map(field).collect();
        self.open.pop();
        // A type parameter is known to be an element only if an array has it.
        let holders: Vec<_> =
            fields.iter().zip(&item.fields).filter(|((_, it), _)| it.has_array()).map(|(_, it)| &it.ty).collect();
        for ((_, contents), field) in fields.iter_mut().zip(&item.fields) {
            let param =
                item.generics.type_params().find(|it| last_name(&field.ty).is_some_and(|last| last.ident == it.ident));
            if param.is_some_and(|param| !holders.iter().any(|ty| mentions(ty.to_token_stream(), &param.ident))) {
                *contents = Contents::Host(Form::Real);
            }
        }
        if holders.is_empty() && !fields.iter().any(|(_, it)| matches!(it, Contents::Random)) {
            Contents::Host(Form::Real)
        } else {
            Contents::Struct(Rc::new(Record { module: types.module, item, fields }))
        }
    }
}

/// The macro cannot tell whether such a field is there.
pub fn is_conditional(field: &syn::Field) -> bool {
    field.attrs.iter().any(|attr| attr.path().is_ident("cfg"))
}

impl<'a> Contents<'a> {
    pub fn has_array(&self) -> bool {
        matches!(self, Contents::Array { .. } | Contents::Struct(_) | Contents::Fixed(..) | Contents::List(_))
    }

    /// Whether some part of it is an array. A struct that only has a `Random` is taken apart too, but has none.
    pub fn is_on_a_device(&self) -> bool {
        match self {
            Contents::Struct(record) => record.fields.iter().any(|(_, field)| field.is_on_a_device()),
            Contents::Fixed(element, _) | Contents::List(element) => element.is_on_a_device(),
            _ => matches!(self, Contents::Array { .. }),
        }
    }

    /// That of the arrays in it that would get a further axis in a list.
    fn highest_rank(&self) -> usize {
        match self {
            &Contents::Array { rank, .. } => rank,
            Contents::Struct(record) => record.fields.iter().map(|(_, field)| field.highest_rank()).max().unwrap_or(0),
            Contents::Fixed(element, _) | Contents::List(element) => element.highest_rank(),
            Contents::Number(_) | Contents::Random | Contents::Host(_) => 0,
        }
    }

    /// What the runtime's `Holder::ID` is for it.
    pub fn id(&self) -> u64 {
        match self {
            Contents::Struct(record) => record.id(),
            Contents::Fixed(element, _) | Contents::List(element) => element.id(),
            Contents::Array { .. } | Contents::Number(_) | Contents::Random | Contents::Host(_) => 0,
        }
    }

    /// In a user's words.
    pub fn noun(&self) -> String {
        match self {
            Contents::Struct(record) => format!("a `{}`", record.item.ident),
            Contents::Fixed(_, length) => format!("a list of {length}"),
            Contents::List(_) => "a list".into(),
            Contents::Array { .. } => "an array".into(),
            Contents::Number(_) => "a number".into(),
            Contents::Random => "a `Random`".into(),
            Contents::Host(_) => "a host value".into(),
        }
    }
}

impl<'a> Record<'a> {
    /// A struct as its own module sees it, if it has arrays.
    pub fn of(module: &'a Module, item: &'a ItemStruct) -> Option<Rc<Record<'a>>> {
        let elements = item.generics.type_params().map(|param| (param.ident.clone(), Ty::F32)).collect();
        let ranks = item.generics.const_params().map(|param| (param.ident.clone(), 1)).collect();
        let contents = Reader { open: Vec::new() }.record(&Types { elements, ranks, ..Types::of(module) }, item, true);
        if let Contents::Struct(record) = contents { Some(record) } else { None }
    }

    pub fn id(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.module.id, self.item.ident.to_string()).hash(&mut hasher);
        hasher.finish()
    }

    pub fn position(&self, member: &Member) -> Option<usize> {
        self.fields.iter().position(|(own, _)| own == member)
    }
}
