//! The places where NVRTC gets installed.

use std::env;
use std::path::{Path, PathBuf};

/// Newest first. Wheels have no unversioned name.
const NAMES: &[&str] = match cfg!(windows) {
    true => &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"],
    false => &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"],
};

/// Where libraries are kept under a toolkit, a conda environment or a wheel's directory.
const LIBRARY_DIRECTORIES: &[&str] = match cfg!(windows) {
    true => &["", "bin", "bin/x64", "bin/x86_64", "Library/bin"],
    false => &["", "lib64", "lib"],
};

/// An environment variable that names a path. An empty one counts as unset.
pub(super) fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).and_then(|value| std::path::absolute(value).ok())
}

/// Every candidate, best first. A bare name is for the system's loader to find.
pub(super) fn everywhere() -> Vec<PathBuf> {
    let named = |names: &[&str]| names.iter().filter_map(|name| variable(name)).flat_map(under).collect::<Vec<_>>();
    let wheels = python_packages().flat_map(|site| ["nvidia/cu13", "nvidia/cuda_nvrtc"].map(|wheel| site.join(wheel)));
    let mut found = named(&["CUDA_HOME", "CUDA_PATH"]);
    found.extend(NAMES.iter().map(PathBuf::from));
    found.extend(named(&["CONDA_PREFIX"]));
    found.extend(wheels.chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from)).flat_map(under));
    let mut seen = std::collections::HashSet::new();
    found.retain(|path| seen.insert(path.clone()));
    found
}

/// The candidates at a path that the user gave, which is a library or a directory.
pub(super) fn at(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() { under(path.into()) } else { vec![path.into()] }
}

pub(super) fn builtins_beside(library: &Path) -> Vec<PathBuf> {
    let is_builtins =
        |name: &str| name.contains("nvrtc-builtins") && !name.contains(".alt.") && !name.contains("static");
    library.parent().filter(|_| library.is_absolute()).map_or_else(Vec::new, |parent| children(parent, is_builtins))
}

fn under(root: PathBuf) -> Vec<PathBuf> {
    let directories = LIBRARY_DIRECTORIES.iter().map(|directory| root.join(directory));
    let paths = directories.flat_map(|directory| NAMES.iter().map(move |name| directory.join(name)));
    paths.filter(|path| path.is_file()).collect()
}

/// Where pip installs: the active environment, the user's own packages, and each Python on the path.
fn python_packages() -> impl Iterator<Item = PathBuf> {
    let list =
        |name| env::split_paths(&env::var_os(name).unwrap_or_default()).filter(|path| path.is_absolute()).collect();
    let (path, python_path): (Vec<_>, Vec<_>) = (list("PATH"), list("PYTHONPATH"));
    let mut prefixes: Vec<_> =
        ["VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONUSERBASE"].into_iter().filter_map(variable).collect();
    prefixes.extend(env::home_dir().map(|home| home.join(".local")));
    prefixes.extend(variable("APPDATA").map(|data| data.join("Python")));
    prefixes
        .extend(path.iter().filter(|bin| bin.join("python3").exists()).filter_map(|bin| Some(bin.parent()?.into())));
    prefixes.extend(path.into_iter().filter(|directory| directory.join("python.exe").exists()));
    prefixes.push("/usr/local".into());
    let homes = prefixes.into_iter().flat_map(|prefix| {
        let mut homes = children(&prefix.join("lib"), |name| name.starts_with("python3"));
        homes.extend(children(&prefix, |name| name.starts_with("Python3")));
        homes.push(prefix.join("Lib"));
        homes
    });
    homes.flat_map(|home| ["site-packages", "dist-packages"].map(|name| home.join(name))).chain(python_path)
}

fn children(directory: &Path, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> =
        entries.filter(|entry| entry.file_name().to_str().is_some_and(&wanted)).map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
