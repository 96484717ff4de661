//! What the functions of a `#[fuse] mod` can see of it.

use proc_macro2::Ident;
use syn::{Item, ItemFn, UseTree};

/// A function with `#[fuse]` of its own has an empty one.
#[derive(Default)]
pub struct Module {
    /// Any of these can be inlined in another. One that is not `pub` is a *helper*, and is no kernel itself.
    pub functions: Vec<ItemFn>,
    /// The names of its constants and its types, and those that its other items declare or import.
    constants: Vec<Ident>,
    types: Vec<Ident>,
    others: Vec<Ident>,
    /// It has a glob import or calls a macro, so it may have any name at all.
    pub has_unknown_names: bool,
}

impl Module {
    pub fn new(items: &[Item]) -> Module {
        let mut module = Module::default();
        for item in items {
            match item {
                Item::Fn(function) => module.functions.push(function.clone()),
                Item::Use(import) => module.import(&import.tree),
                Item::Macro(call) => module.has_unknown_names |= call.ident.is_none(),
                Item::Const(syn::ItemConst { ident, .. }) => module.constants.push(ident.clone()),
                Item::Struct(syn::ItemStruct { ident, .. })
                | Item::Enum(syn::ItemEnum { ident, .. })
                | Item::Union(syn::ItemUnion { ident, .. })
                | Item::Type(syn::ItemType { ident, .. }) => module.types.push(ident.clone()),
                Item::Static(syn::ItemStatic { ident, .. })
                | Item::Trait(syn::ItemTrait { ident, .. })
                | Item::Mod(syn::ItemMod { ident, .. }) => module.others.push(ident.clone()),
                _ => {}
            }
        }
        module
    }

    fn import(&mut self, tree: &UseTree) {
        match tree {
            UseTree::Path(path) => self.import(&path.tree),
            UseTree::Group(group) => group.items.iter().for_each(|tree| self.import(tree)),
            UseTree::Name(syn::UseName { ident }) | UseTree::Rename(syn::UseRename { rename: ident, .. }) => {
                self.others.push(ident.clone());
            }
            UseTree::Glob(_) => self.has_unknown_names = true,
        }
    }

    pub fn function(&self, name: &Ident) -> Option<&ItemFn> {
        self.functions.iter().find(|function| function.sig.ident == *name)
    }

    /// Whether an item other than a function has the name.
    pub fn declares(&self, name: &Ident) -> bool {
        [&self.constants, &self.types, &self.others].iter().any(|names| names.contains(name))
    }

    /// Whether `f::<name>` passes a type, if the module itself says. As in Rust, a type wins over a constant.
    pub fn is_type(&self, name: &Ident) -> Option<bool> {
        (self.types.contains(name) || self.constants.contains(name)).then(|| self.types.contains(name))
    }
}
