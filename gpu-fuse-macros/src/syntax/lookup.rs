//! Which module's item a path names.
//!
//! The macro cannot resolve paths as rustc does. It follows a module's own `use`s, and then takes a path for that of an
//! import if one of the two ends as the other does: `nn::silu` is of `import(crate::nn)`.

use super::module::{Function, Import, Module};
use proc_macro2::Ident;
use syn::{ItemStruct, Path, Type};

pub fn names(path: &Path) -> Vec<Ident> {
    path.segments.iter().map(|segment| segment.ident.clone()).collect()
}

/// `path` without the words that only say where it starts.
fn significant(path: &[Ident]) -> &[Ident] {
    let start = path.iter().take_while(|name| ["crate", "$crate", "self", "super"].iter().any(|word| *name == word));
    &path[start.count()..]
}

impl Import {
    fn is_named(&self, path: &[Ident]) -> bool {
        let (written, path) = (names(&self.written), significant(path));
        let written = significant(&written);
        !path.is_empty() && (written.ends_with(path) || !written.is_empty() && path.ends_with(written))
    }
}

impl Module {
    /// `path`, with what a `use` says in place of its first name.
    pub fn expanded(&self, path: &[Ident]) -> Vec<Ident> {
        let used = self.uses.iter().find(|it| it.name.is_some() && it.name.as_ref() == path.first());
        used.map_or(path.to_vec(), |it| [&it.path, &path[1..]].concat())
    }

    /// Whether some `use` begins with `path`.
    pub fn has_use_of(&self, path: &[Ident]) -> bool {
        self.uses.iter().any(|it| it.path.starts_with(path))
    }

    fn import_named(&self, path: &[Ident]) -> Option<&Module> {
        let by_path = self.imports.iter().rev().filter(|import| import.is_named(path));
        let is_exact = |import: &&Import| significant(&names(&import.written)) == significant(path);
        let by_name = || {
            self.imports
                .iter()
                .find(|import| import.module.name.is_some() && import.module.name.as_ref() == path.last())
        };
        let found = by_path.max_by_key(is_exact).or_else(|| by_name().filter(|_| significant(path).len() == 1));
        found.map(|import| &*import.module)
    }

    /// What `pick` finds under the name that `path` ends in, in this module or in one that it imports.
    fn find<'m, T>(&'m self, path: &[Ident], pick: &impl Fn(&'m Module, &Ident) -> Option<T>) -> Option<T> {
        let expanded = self.expanded(path);
        let (name, prefix) = expanded.split_last()?;
        match prefix {
            [] if self.defines(name) || self.function(name).is_some() => pick(self, name),
            [] => {
                let globs = self.uses.iter().filter(|it| it.name.is_none());
                globs
                    .filter_map(|glob| self.import_named(&self.expanded(&glob.path)))
                    .find_map(|module| pick(module, name))
            }
            [only] if only == "self" => pick(self, name),
            // It may be another module's, which that one has a `pub use` of.
            _ => self.import_named(&self.expanded(prefix))?.find(std::slice::from_ref(name), pick),
        }
    }

    /// The function that `path` names, or the fused method if that is as in `Linear::apply`.
    pub fn function_at(&self, path: &[Ident]) -> Option<Function<'_>> {
        let (name, owner) = path.split_last()?;
        self.find(path, &Module::function)
            .or_else(|| self.find_type(owner, &|module, owner| module.method(owner, name)))
    }

    pub fn constant_at(&self, path: &[Ident]) -> Option<(&Module, &Type)> {
        self.find(path, &|module, name| Some((module, module.constant(name)?)))
    }

    pub fn struct_at(&self, path: &[Ident]) -> Option<(&Module, &ItemStruct)> {
        self.find_type(path, &|module, name| Some((module, module.structs.iter().find(|it| it.ident == *name)?)))
    }

    /// A `use` that the macro cannot see may have brought a type into scope. rustc checks that guess.
    fn find_type<'m, T>(&'m self, path: &[Ident], pick: &impl Fn(&'m Module, &Ident) -> Option<T>) -> Option<T> {
        let guess = || match path {
            [name] if !self.declares(name) => self.imports.iter().find_map(|import| pick(&import.module, name)),
            _ => None,
        };
        self.find(path, pick).or_else(guess)
    }

    /// Those of this module and of all that it imports, even through others.
    pub fn all_reachable_functions(&self) -> Vec<Function<'_>> {
        self.all_functions()
            .chain(self.imports.iter().flat_map(|import| import.module.all_reachable_functions()))
            .collect()
    }

    /// The fused methods among those that have `name` and take `self`.
    pub fn methods_named<'m>(&'m self, name: &Ident) -> impl Iterator<Item = Function<'m>> {
        self.all_reachable_functions().into_iter().filter(move |it| it.takes_self() && it.item.sig.ident == *name)
    }

    /// Whether `path` is that of the runtime's item `name`.
    pub fn is_runtime_item(&self, path: &[Ident], name: &str) -> bool {
        self.expanded(path).split_last().is_some_and(|(last, prefix)| last == name && prefix == names(&self.runtime))
    }
}
