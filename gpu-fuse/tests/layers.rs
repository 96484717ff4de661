//! Imports between the runtime's modules run one way.
//!
//! A module *imports* another if its code has a path to it that begins with `crate::` or `super::`. It also imports
//! its own children. So a child cannot take anything from its parent, but must name the sibling that defines it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// The top-level modules, lowest layer first. Each may import from earlier layers only.
const LAYERS: &[&[&str]] = &[
    &["error", "lock", "simd", "stats"],
    &["number", "random"],
    &["pair"],
    &["lanes"],
    &["math", "reduce"],
    &["element"],
    &["kernel"],
    &["cpu", "cuda"],
    &["device", "explain"],
    &["array"],
    &["call", "probe"],
    &["copy"],
    &["manual"],
];

/// A module's path from the crate's root, which is itself the empty path.
type Module = Vec<String>;
type Imports = BTreeMap<Module, BTreeSet<Module>>;

/// Finds each module of the library, and its code without comments or unit tests.
fn read_modules(directory: &Path, parent: &[String], modules: &mut BTreeMap<Module, String>) {
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let module = if matches!(name, "lib" | "mod") { parent.to_vec() } else { [parent, &[name.into()]].concat() };
        if path.is_dir() && name != "bin" {
            read_modules(&path, &module, modules);
        } else if path.extension().is_some_and(|extension| extension == "rs") && name != "tests" {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.lines().take_while(|line| !line.starts_with("mod tests"));
            // An indented `use super` is that of a module within the file, and means the file itself.
            let lines = lines.filter(|line| !(line.starts_with(' ') && line.trim_start().starts_with("use super::")));
            modules.insert(module, lines.map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join("\n"));
        }
    }
}

/// Reads the path or the tree of paths that `text` begins with, as in `a::{b, c::d}`. Returns the rest of the text.
fn read_paths<'a>(text: &'a str, mut prefix: Module, paths: &mut Vec<Module>) -> &'a str {
    let text = text.trim_start();
    if let Some(mut rest) = text.strip_prefix('{') {
        while !rest.trim_start().starts_with('}') {
            rest = read_paths(rest, prefix.clone(), paths);
            rest = rest.trim_start_matches(|c| c != ',' && c != '}').trim_start_matches(',');
        }
        return &rest.trim_start()[1..];
    }
    let (name, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
    match name {
        "crate" => prefix.clear(),
        "super" => _ = prefix.pop(),
        _ => prefix.push(name.into()),
    }
    if let Some(rest) = rest.strip_prefix("::") {
        return read_paths(rest, prefix, paths);
    }
    paths.push(prefix);
    rest
}

fn imports_of(modules: &BTreeMap<Module, String>) -> Imports {
    let imports = modules.iter().map(|(module, code)| {
        let mut paths = Vec::new();
        for (start, _) in code.match_indices("crate::").chain(code.match_indices("super::")) {
            read_paths(&code[start..], module.clone(), &mut paths);
        }
        // The first comes from the compiler's crate, and imports nothing. The second is named only by a macro for
        // generated code, so that is the user's import.
        paths.retain(|path| !matches!(path.first().map(String::as_str), Some("contract" | "__private")));
        let owner =
            |path: &Module| (0..=path.len()).rev().map(|len| path[..len].to_vec()).find(|it| modules.contains_key(it));
        let children = modules.keys().filter(|other| other.starts_with(module)).cloned();
        (module.clone(), paths.iter().filter_map(owner).chain(children).filter(|other| other != module).collect())
    });
    imports.collect()
}

fn imports() -> Imports {
    let mut modules = BTreeMap::new();
    read_modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut modules);
    imports_of(&modules)
}

/// The modules of a circle, if there is one.
fn find_circle(mut imports: Imports) -> Option<Vec<String>> {
    // A module that imports none of those left is in no circle.
    while let Some((lowest, _)) = imports.iter().find(|(_, theirs)| theirs.iter().all(|it| !imports.contains_key(it))) {
        imports.remove(&lowest.clone());
    }
    // Each that remains imports another that does, so any walk comes back on itself.
    let mut walk = vec![imports.keys().next()?];
    loop {
        let next = imports[*walk.last()?].iter().find(|it| imports.contains_key(*it))?;
        if let Some(start) = walk.iter().position(|&it| it == next) {
            return Some(walk[start..].iter().map(|module| module.join("::")).collect());
        }
        walk.push(next);
    }
}

#[test]
fn no_imports_run_in_a_circle() {
    assert_eq!(find_circle(imports()), None, "each of these imports the next; move what they share to a lower module");
}

#[test]
fn each_layer_imports_only_from_those_below() {
    let layer = |name: &str| {
        let found = LAYERS.iter().position(|layer| layer.contains(&name));
        found.unwrap_or_else(|| panic!("give `{name}` a place in LAYERS"))
    };
    for (module, imported) in imports() {
        let Some(own) = module.first() else { continue };
        let own_layer = layer(own);
        for other in imported.iter().filter_map(|it| it.first()).filter(|&other| other != own) {
            assert!(layer(other) < own_layer, "`{}` imports `{other}`, which is not below it", module.join("::"));
        }
    }
}

#[test]
fn circles_are_found() {
    let circle = |files: &[(&str, &str)]| {
        let modules = files.iter().map(|(name, code)| (name.split("::").map(String::from).collect(), code.to_string()));
        find_circle(imports_of(&modules.collect())).map(|circle| circle.join(" "))
    };
    let (a, b) = (("a", "use crate::{c as d, b::{self, B},};"), ("b", "fn f() { crate::a::g() }"));
    assert_eq!(circle(&[a, ("b", ""), ("c", "use super::b::*;")]), None);
    assert_eq!(circle(&[a, b, ("c", "")]).as_deref(), Some("a b"));
    assert_eq!(circle(&[("a", ""), ("a::b", "use super::Item;")]).as_deref(), Some("a a::b"));
}
