//! What the functions of a `#[fuse] mod` can see of it, and of the modules that it imports.

use super::signature::{behind_reference, last_name};
use super::tree::integer_literal;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use std::rc::Rc;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, FnArg, ImplItem, ImplItemFn, Item, ItemConst, ItemFn, ItemImpl, ItemStruct, Path, ReceiverKind, Type,
    UseTree,
};

/// A function with `#[fuse]` of its own has an empty one, which may have imports.
pub struct Module {
    /// Tells it from every other module of the program.
    pub id: u64,
    pub name: Option<Ident>,
    /// What its code calls the runtime's crate.
    pub runtime: Path,
    pub is_exported: bool,
    /// Any of these can be inlined in another. One that is no kernel itself is a *helper*.
    pub functions: Vec<ItemFn>,
    /// Those of its methods that have `#[fuse]` on them.
    pub methods: Vec<Method>,
    pub structs: Vec<ItemStruct>,
    pub imports: Vec<Import>,
    pub(super) uses: Vec<Use>,
    /// Its constants, the names of its types, and those that its other items declare.
    constants: Vec<ItemConst>,
    types: Vec<Ident>,
    others: Vec<Ident>,
    /// It has a glob import or calls a macro, so it may have any name at all.
    pub has_unknown_names: bool,
}

pub struct Method {
    /// The type of its `impl`.
    pub owner: Type,
    /// It has the generic parameters of the `impl` before its own, and `self` is a parameter like any other.
    pub function: ItemFn,
    /// How many generic parameters the `impl` has.
    pub inherited: usize,
}

pub struct Import {
    /// As `import(..)` has it.
    pub written: Path,
    /// The path to it in generated code.
    pub reached_by: TokenStream,
    pub module: Rc<Module>,
}

/// One name of a `use`, or with no name a glob.
pub(super) struct Use {
    pub name: Option<Ident>,
    pub path: Vec<Ident>,
}

/// A function or a method, and where it is written.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub module: &'a Module,
    pub item: &'a ItemFn,
    pub method: Option<&'a Method>,
}

/// The `#[fuse]` among `attrs`.
pub fn fuse_attribute(attrs: &[Attribute]) -> Option<usize> {
    attrs.iter().position(|attr| attr.path().segments.last().is_some_and(|last| last.ident == "fuse"))
}

impl Module {
    pub fn new(items: &[Item], runtime: &Path) -> Module {
        let (functions, methods, structs, imports, uses, constants, types, others) = Default::default();
        let mut module = Module {
            id: 0,
            name: None,
            runtime: runtime.clone(),
            is_exported: false,
            functions,
            methods,
            structs,
            imports,
            uses,
            constants,
            types,
            others,
            has_unknown_names: false,
        };
        items.iter().for_each(|item| module.add(item));
        module
    }

    fn add(&mut self, item: &Item) {
        match item {
            Item::Fn(function) => self.functions.push(function.clone()),
            Item::Impl(block) if block.trait_.is_none() => {
                let methods =
                    block.items.iter().filter_map(|it| if let ImplItem::Fn(it) = it { Some(it) } else { None });
                self.methods
                    .extend(methods.filter(|it| fuse_attribute(&it.attrs).is_some()).map(|it| Method::new(block, it)));
            }
            Item::Use(import) => self.add_use(&import.tree, Vec::new()),
            Item::Macro(call) => self.has_unknown_names |= call.ident.is_none(),
            Item::Const(constant) => self.constants.push(constant.clone()),
            Item::Struct(written) => {
                self.types.push(written.ident.clone());
                self.structs.push(written.clone());
            }
            Item::Enum(syn::ItemEnum { ident, .. })
            | Item::Union(syn::ItemUnion { ident, .. })
            | Item::Type(syn::ItemType { ident, .. }) => self.types.push(ident.clone()),
            Item::Static(syn::ItemStatic { ident, .. })
            | Item::Trait(syn::ItemTrait { ident, .. })
            | Item::Mod(syn::ItemMod { ident, .. }) => self.others.push(ident.clone()),
            _ => {}
        }
    }

    fn add_use(&mut self, tree: &UseTree, mut path: Vec<Ident>) {
        let (ident, name) = match tree {
            UseTree::Path(step) => return self.add_use(&step.tree, [path, vec![step.ident.clone()]].concat()),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.add_use(tree, path.clone())),
            UseTree::Name(syn::UseName { ident }) => (ident, None),
            UseTree::Rename(syn::UseRename { ident, rename, .. }) => (ident, Some(rename.clone())),
            UseTree::Glob(_) => {
                self.has_unknown_names = true;
                return self.uses.push(Use { name: None, path });
            }
        };
        path.extend((ident != "self").then(|| ident.clone()));
        self.uses.push(Use { name: name.or(path.last().cloned()), path });
    }

    pub fn function(&self, name: &Ident) -> Option<Function<'_>> {
        let item = self.functions.iter().find(|function| function.sig.ident == *name)?;
        Some(Function { module: self, item, method: None })
    }

    /// The fused methods, and after them the functions.
    pub fn all_functions(&self) -> impl Iterator<Item = Function<'_>> {
        let methods =
            self.methods.iter().map(|method| Function { module: self, item: &method.function, method: Some(method) });
        methods.chain(self.functions.iter().map(|item| Function { module: self, item, method: None }))
    }

    /// The fused method `name` of the type `owner`.
    pub fn method(&self, owner: &Ident, name: &Ident) -> Option<Function<'_>> {
        self.all_functions().find(|function| function.owner() == Some(owner) && function.item.sig.ident == *name)
    }

    pub fn constant(&self, name: &Ident) -> Option<&Type> {
        self.constants.iter().find(|it| it.ident == *name).map(|it| &*it.ty)
    }

    /// The value of a constant that is an integer literal.
    pub fn literal(&self, name: &Ident) -> Option<i128> {
        integer_literal(&self.constants.iter().find(|it| it.ident == *name)?.expr)
    }

    /// Whether an item other than a function has the name.
    pub fn declares(&self, name: &Ident) -> bool {
        self.defines(name) || self.uses.iter().any(|it| it.name.as_ref() == Some(name))
    }

    /// The same without its `use`s.
    pub(super) fn defines(&self, name: &Ident) -> bool {
        self.is_type(name).is_some() || self.others.contains(name)
    }

    /// Whether `f::<name>` passes a type, if the module itself says. As in Rust, a type wins over a constant.
    pub fn is_type(&self, name: &Ident) -> Option<bool> {
        (self.types.contains(name) || self.constant(name).is_some()).then(|| self.types.contains(name))
    }
}

impl Method {
    pub fn new(block: &ItemImpl, written: &ImplItemFn) -> Method {
        let ImplItemFn { attrs, vis, modifiers, mut sig, block: body } = written.clone();
        let owner = (*block.self_ty).clone();
        for input in &mut sig.inputs {
            let FnArg::Receiver(receiver) = input else { continue };
            let ty: Type = match &receiver.kind {
                ReceiverKind::Reference(_, lifetime, mutability) => syn::parse_quote!(&#lifetime #mutability Self),
                ReceiverKind::Typed(_, ty) => (**ty).clone(),
                _ => syn::parse_quote!(Self),
            };
            let (ident, mutability) = (receiver.self_token.into(), receiver.mutability);
            let pat = Box::new(syn::Pat::Ident(syn::PatIdent {
                attrs: Vec::new(),
                by_ref: None,
                mutability,
                ident,
                subpat: None,
            }));
            *input = FnArg::Typed(syn::PatType {
                attrs: Vec::new(),
                pat,
                colon_token: Default::default(),
                ty: Box::new(ty),
            });
        }
        WithoutSelf(&owner).visit_signature_mut(&mut sig);
        let own = std::mem::replace(&mut sig.generics, block.generics.clone());
        sig.generics.params.extend(own.params);
        sig.generics.make_where_clause().predicates.extend(own.where_clause.into_iter().flat_map(|it| it.predicates));
        let function = ItemFn { attrs, vis, modifiers, sig, block: Box::new(body) };
        Method { owner, function, inherited: block.generics.params.len() }
    }
}

/// Spells out `Self`.
struct WithoutSelf<'t>(&'t Type);

impl VisitMut for WithoutSelf<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::Path(path) if path.qself.is_none() && path.path.is_ident("Self") => *ty = self.0.clone(),
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }
}

impl<'a> Function<'a> {
    /// The name of the type whose method it is.
    pub fn owner(self) -> Option<&'a Ident> {
        last_name(behind_reference(&self.method?.owner).1).map(|segment| &segment.ident)
    }

    pub fn takes_self(self) -> bool {
        let Some(FnArg::Typed(first)) = self.item.sig.inputs.first() else { return false };
        matches!(&*first.pat, syn::Pat::Ident(name) if name.ident == "self")
    }

    pub fn is_private(self) -> bool {
        matches!(self.item.vis, syn::Visibility::Inherited)
    }

    /// The name of the function that runs its host code for an importer.
    pub fn host_function(self) -> Ident {
        format_ident!("__host_code_of_{}", self.item.sig.ident)
    }

    /// Whether its exported form has a [`Mark`].
    pub fn is_marked(self, mark: Mark) -> bool {
        self.item.attrs.iter().any(|attr| attr.path().is_ident(mark.name()))
    }
}

/// What an exported module has found out about one of its functions, for those that import it.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    /// It has a mistake, which has been reported.
    Broken,
    /// It could not be traced without a call's arguments, so its host code has no function.
    Untraced,
}

impl Mark {
    fn name(self) -> &'static str {
        if self == Mark::Broken { "broken" } else { "untraced" }
    }

    pub fn attribute(self) -> Attribute {
        let name = format_ident!("{}", self.name());
        syn::parse_quote!(#[#name])
    }
}

/// The module, within one that has imports, through which generated code reaches the import at `position`.
pub fn import_alias(position: usize) -> Ident {
    format_ident!("__import{position}")
}

impl Module {
    /// The path from this module's functions to `other`, which it imports, perhaps through others.
    pub fn path_to(&self, other: &Module) -> Option<TokenStream> {
        if self.id == other.id {
            return Some(quote!(self));
        }
        let reach = |import: &Import| {
            let (first, rest) = (&import.reached_by, import.module.aliases_to(other)?);
            Some((rest.len(), quote!(#first #(::#rest)*)))
        };
        self.imports.iter().filter_map(reach).min_by_key(|&(length, _)| length).map(|(_, path)| path)
    }

    fn aliases_to(&self, other: &Module) -> Option<Vec<Ident>> {
        let through = |(position, import): (usize, &Import)| {
            Some([vec![import_alias(position)], import.module.aliases_to(other)?].concat())
        };
        if self.id == other.id { Some(Vec::new()) } else { self.imports.iter().enumerate().find_map(through) }
    }
}
