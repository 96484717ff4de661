//! Reads the names that generated code may use from the compiler's source, so that new ones are tested unasked.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

const QUOTING: [&str; 3] = ["quote", "quote_spanned", "parse_quote"];

#[derive(Debug, Default)]
pub struct Harvest {
    pub names: BTreeSet<String>,
    /// The names that follow a dot.
    pub methods: BTreeSet<String>,
}

pub static HARVEST: LazyLock<Harvest> = LazyLock::new(|| {
    let mut harvest = Harvest::default();
    let compiler = Path::new(env!("CARGO_MANIFEST_DIR")).join("gpu-fuse-macros/src");
    ["backend", "expand", "syntax/host/mod.rs"].iter().for_each(|printers| harvest.read(&compiler.join(printers)));
    assert!(harvest.names.len() > 50, "the compiler's code printers seem to have moved: {harvest:?}");
    harvest
});

impl Harvest {
    fn read(&mut self, path: &Path) {
        if path.is_dir() {
            // The CUDA source is no Rust, so nothing in the user's scope can reach it.
            let entries = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
            entries.filter(|entry| !entry.ends_with("cuda")).for_each(|entry| self.read(&entry));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            self.scan(&fs::read_to_string(path).unwrap());
        }
    }

    /// Takes the words of string literals, those inside `quote!` and its kin, and those that start with `__`.
    fn scan(&mut self, source: &str) {
        let code: Vec<&str> = source.lines().filter(|line| !line.trim().starts_with("//")).collect();
        let code = code.join("\n").replace("\\\\", " ").replace("\\\"", " ").replace("'\"'", " ").replace("\\n", " ");
        // How many brackets of a `quote!` are open. `None` outside one.
        let mut quoted: Option<usize> = None;
        for (k, piece) in code.replace("{{", "(").split('"').enumerate() {
            let is_word = |c: &u8| c.is_ascii_alphanumeric() || *c == b'_';
            let (is_string, mut end) = (k % 2 == 1, 0);
            for word in piece.as_bytes().chunk_by(|a, b| is_word(a) == is_word(b)) {
                let start = end;
                end += word.len();
                if !is_word(&word[0]) {
                    quoted = if is_string { quoted } else { still_open(quoted, word) };
                } else if QUOTING.contains(&&piece[start..end]) && piece[end..].starts_with('!') {
                    quoted = quoted.or(Some(0));
                } else if !word[0].is_ascii_digit() && (is_string || quoted.is_some() || word.starts_with(b"__")) {
                    self.add(&piece[..start], &piece[start..end], &piece[end..]);
                }
            }
        }
    }

    fn add(&mut self, before: &str, word: &str, after: &str) {
        if before.ends_with('.') && !before.ends_with("..") {
            self.methods.insert(word.into());
        } else if after.starts_with('{') {
            // A format string numbers this name.
            self.names.extend((0..4).map(|k| format!("{word}{k}")));
        } else if !before.ends_with(['{', '#']) {
            self.names.insert(word.into());
        }
    }
}

/// The count of open brackets after some punctuation. `None` once the last has closed.
fn still_open(open: Option<usize>, punctuation: &[u8]) -> Option<usize> {
    punctuation.iter().try_fold(open?, |open, c| match c {
        b'(' | b'[' | b'{' => Some(open + 1),
        b')' | b']' | b'}' => open.checked_sub(1).filter(|&open| open > 0),
        _ => Some(open),
    })
}

#[test]
fn names_come_from_strings_and_from_quoted_code() {
    let mut harvest = Harvest::default();
    harvest.scan("// \"comment\"\nput!(out, \"let v{id} = Buffer::new(0..n).take({count});\");");
    harvest.scan("let own = quote!(Some(#inserted).map(f)); after(__call);");
    let names = ["Buffer", "Some", "__call", "f", "let", "n", "new", "v0", "v1", "v2", "v3"];
    assert_eq!(Vec::from_iter(harvest.names), names);
    assert_eq!(Vec::from_iter(harvest.methods), ["map", "take"]);
}
