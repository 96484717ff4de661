//! Prints each outermost sweep of a long kernel as a function, which all the sweeps that differ only in names share.
//!
//! NVRTC's time grows with the square of a function's loops. And a body is seldom long unless it repeats itself.

use super::Printer;
use crate::backend::balanced;
use crate::dag::{find_or_push, ids};
use crate::loop_ir::{Stmt, Sweep, walk};
use crate::text::{list, put};
use index_vec::IndexVec;
use std::collections::BTreeSet;
use std::mem::take;

ids! {
    /// A function that a long kernel calls.
    FunctionId "sweep{}";
    /// A name within one.
    NameId "n{}";
}

/// What the names that the printer numbers begin with. The others are the same in every sweep.
const NUMBERED: &[&str] = &[
    "p.a", "p.d", "p.v", "p.room", "D", "M", "v", "x", "r", "m", "states", "words", "held", "fetched", "row", "reused",
    "continue", "break",
];

impl Printer<'_> {
    /// Prints an outermost sweep with `print`: in place, or in a long kernel as a call.
    pub(super) fn outermost(&mut self, sweep: &Sweep, print: impl FnOnce(&mut Self)) {
        if !self.is_long {
            return print(self);
        }
        let kernel = take(&mut self.out);
        print(self);
        let totals: Vec<_> = sweep.folds.iter().map(|fold| format!("r{fold}")).collect();
        let all = if totals.is_empty() { "0".into() } else { balanced(&totals, &|a, b| format!("join({a}, {b})")) };
        put!(self, "return grid.leave({all});");
        let (body, names) = renumber(&std::mem::replace(&mut self.out, kernel).finish());

        // Domains and modes become parameters of a template, and the values from outside those of the function.
        let own = declared(sweep);
        let (mut constants, mut values, mut template, mut params) = (vec![], vec![], vec![], vec!["Grid grid".into()]);
        for (number, name) in names.iter().enumerate() {
            if name.starts_with(['D', 'M']) {
                template.insert(
                    constants.len(),
                    format!("{} n{number}", if name.starts_with('D') { "class" } else { "Mode" }),
                );
                constants.push(name);
            } else if name.starts_with(['p', 'v', 'x']) && !own.contains(name) {
                template.push(format!("class N{number}"));
                params.push(format!("N{number} n{number}"));
                values.push(name);
            }
        }
        let function = (list(template), format!("({}) {{\n{body}}}\n", list(params)));
        let number = find_or_push(&mut self.functions, function);
        let call = format!("grid.resume(sweep{number}<{}>(grid, {}))", list(constants), list(values));
        let Some(first) = sweep.folds.first() else { return put!(self, "{call};") };
        put!(self, "const auto totals{first} = {call};");
        self.name_parts(&format!("totals{first}"), "r", &sweep.folds);
    }

    /// The definitions of the functions that have been called.
    pub(super) fn definitions(&self) -> String {
        let all = self.functions.iter_enumerated();
        all.map(|(number, (template, rest))| format!("template <{template}> CALLED auto sweep{number}{rest}")).collect()
    }
}

/// The values and the variables that `sweep` declares.
fn declared(sweep: &Sweep) -> BTreeSet<String> {
    let names = |(stmt, _): (&Stmt, _)| {
        let variable = if let Stmt::Declare { variable, .. } = stmt { Some(format!("x{variable}")) } else { None };
        Vec::from_iter(stmt.defined().iter().map(|id| format!("v{id}")).chain(variable))
    };
    walk(&sweep.body).flat_map(names).collect()
}

/// `code` as the body of a template, with its numbered names replaced by `n0`, `n1` and so on; and those names.
fn renumber(code: &str) -> (String, Vec<String>) {
    let (mut out, mut names, mut rest) = (String::new(), IndexVec::<NameId, String>::new(), code);
    while !rest.is_empty() {
        let skipped = if rest.starts_with("p.") { 2 } else { 0 };
        let end =
            rest[skipped..].find(|it: char| !it.is_alphanumeric() && it != '_').map_or(rest.len(), |end| skipped + end);
        let word;
        (word, rest) = rest.split_at(end.max(1));
        let stem = word.trim_end_matches(|it: char| it.is_ascii_digit());
        if stem != word && NUMBERED.contains(&stem) {
            out += &format!("n{}", find_or_push(&mut names, word.into()));
        } else {
            // C++ must be told that a member of a type which a template is given is a template itself.
            out += if out.ends_with('.') && rest.starts_with('<') { "template " } else { "" };
            out += word;
        }
    }
    (out, names.raw)
}
