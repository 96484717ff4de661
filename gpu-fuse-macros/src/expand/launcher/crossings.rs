//! Prints host code that hands its numbers over as words: that which runs for each element of a list, and the calls of
//! imported functions' host code.
//!
//! Such a function takes a closure. It calls that for each *crossing* in turn, with the crossing's position and, if it
//! gives a number, its word. The closure returns the word of a number that it takes. Last, the function returns a
//! witness of each crossing's type, since only rustc may know those.

use super::{Printer, parse};
use crate::array_ir::InputId;
use crate::loop_ir::Op;
use crate::syntax::host::{Crossing, ImportedCall, Statement, crossings};
use crate::text::list;
use crate::types::{GenericId, Ty};
use quote::quote;
use std::collections::BTreeSet;
use std::slice::from_ref;

/// The types that only an imported function's host code can tell rustc about.
pub fn opaque_types(printer: &Printer) -> BTreeSet<GenericId> {
    let (mut imported, mut own) = (BTreeSet::new(), BTreeSet::new());
    for statement in printer.body.iter().flat_map(Statement::walk) {
        match statement {
            Statement::Call(call) => imported
                .extend(call.crossings.iter().filter_map(|&it| printer.type_of(it).as_unnamed(printer.generics))),
            Statement::Read { input, .. } => own.extend(printer.host.inputs[*input].as_unnamed(printer.generics)),
            _ => {}
        }
    }
    &imported - &own
}

impl Printer<'_> {
    pub(super) fn type_of(&self, crossing: Crossing) -> Ty {
        match crossing {
            Crossing::Input(input) => self.host.inputs[input],
            Crossing::Export(export) => self.host.exports[export],
        }
    }

    /// An expression of the type `PhantomData<ty>`.
    pub(super) fn witness_of(&mut self, ty: Ty) -> String {
        if let Ty::Generic(generic) = ty {
            self.witness(generic)
        } else {
            format!("{}::PhantomData::<{}>", self.fuse, self.stored(ty))
        }
    }

    /// The number of type `ty` that `word` has.
    pub(super) fn number_in(&mut self, word: &str, ty: Ty) -> String {
        match ty.as_unnamed(self.generics) {
            Some(generic) => {
                let witness = self.witness(generic);
                format!("{0}::typed({witness}, {0}::Value::from_word({word}))", self.fuse)
            }
            None => format!("<{} as {}::Value>::from_word({word})", self.computed_type(ty), self.fuse),
        }
    }

    /// Prints `statement`, which is within no other that gathers words, and then makes inputs of those.
    pub(super) fn gathering(&mut self, statement: &Statement) {
        let inputs = crossings(from_ref(statement))
            .into_iter()
            .filter_map(|it| if let Crossing::Input(input) = it { Some(input) } else { None });
        let (inputs, fuse): (Vec<_>, _) = (inputs.collect(), self.fuse.clone());
        for &input in &inputs {
            // If a list is empty, nothing gives this a value. The kernel does not use it, but the host checks that it
            // could.
            let (words, first) = (
                self.words(input),
                if self.host.columns.contains_key(&input) { "Vec::new()" } else { "Value::to_word(1u64)" },
            );
            self.put(format!("let mut {words} = {fuse}::{first};"));
        }
        self.gathered = Some(inputs.clone());
        self.statements(from_ref(statement));
        self.gathered = None;
        for input in inputs {
            let (words, table, ty) = (self.words(input), self.variable("__table"), self.host.inputs[input]);
            let value = match self
                .host
                .columns
                .get(&input)
                .map(|column| (column.name.clone(), column.length, column.must_agree))
            {
                None => self.number_in(&words, ty),
                Some((name, _, true)) => self
                    .number_in(&format!("{fuse}::agreed([{:?}, {name:?}], &{words})?", self.plan().interface.name), ty),
                Some((name, length, false)) => {
                    let length = self.value(self.plan().interface.exports[length]);
                    format!("{fuse}::Table::words(&mut {table}, {name:?}, &{words}, {length})")
                }
            };
            self.assign_input(input, parse(&value));
        }
    }

    fn words(&mut self, input: InputId) -> String {
        self.variable(format!("__w{input}"))
    }

    /// The statement that hands over `word` as the value of `input`.
    pub(super) fn give(&mut self, input: InputId, word: &str) -> String {
        if self.plan.is_none() {
            return format!("{};", self.cross(word));
        }
        let words = self.words(input);
        if self.host.columns.contains_key(&input) {
            format!("{}::Vec::push(&mut {words}, {word});", self.fuse)
        } else {
            format!("{words} = {word};")
        }
    }

    /// In an exported function, the call of its closure for the next crossing.
    pub(super) fn cross(&mut self, word: &str) -> String {
        self.crossed += 1;
        format!("{}({}, {word})", self.cross, self.crossed - 1)
    }

    /// Makes inputs of the words gathered so far that `id` needs.
    pub(super) fn bring_words(&mut self, id: crate::loop_ir::ExprId) {
        let graph = &self.plan().graph;
        for id in graph.reachable([id], |_| true) {
            if let Op::Input(input) = graph[id].op
                && self.gathered.as_ref().is_some_and(|inputs| inputs.contains(&input))
            {
                let (words, name) = (self.words(input), self.variable(format!("__i{input}")));
                let value = self.number_in(&words, self.host.inputs[input]);
                self.put(format!("let {name} = {value};"));
            }
        }
    }

    pub(super) fn imported_call(&mut self, call: &ImportedCall) {
        call.exports.iter().for_each(|&export| self.export(export));
        let [position, word, witnesses] = ["__position", "__word", "__witnesses"].map(|wish| self.ident(wish));
        let closure = if self.plan.is_none() {
            let (cross, first) = (parse(&self.cross), self.crossed);
            self.crossed += call.crossings.len();
            quote!(#cross(#first + #position, #word))
        } else {
            let arms: Vec<_> = call.crossings.iter().map(|&crossing| self.arm(crossing, &word.to_string())).collect();
            let positions = 0..arms.len();
            quote!(match #position { #(#positions => { #arms })* _ => #word })
        };
        let types: String = call.types.iter().map(|&ty| self.witness_of(self.host.types[ty]) + ",").collect();
        let (ImportedCall { function, arguments, .. }, types) = (call, parse(&types));
        // The pattern has rustc check that both sides have counted as many crossings.
        let blanks = call.crossings.iter().map(|_| quote!(_));
        let value = quote!(#function(#(#arguments,)* (#types), &mut |#position, #word| #closure));
        self.put_tokens(quote!(let #witnesses @ (#(#blanks,)*) = #value;));
        for (position, &crossing) in call.crossings.iter().enumerate() {
            let (ty, fuse) = (self.type_of(crossing), self.fuse.clone());
            let is_first = ty
                .as_unnamed(self.generics)
                .is_some_and(|generic| self.opaque.contains(&generic) && self.told.insert(generic));
            let check = if is_first { "one_type" } else { "same_type" };
            let arguments = list([self.witness_of(ty), format!("{witnesses}.{position}")]);
            self.put(format!("{fuse}::{check}({arguments});"));
        }
    }

    /// What the closure does for one crossing.
    fn arm(&mut self, crossing: Crossing, word: &str) -> proc_macro2::TokenStream {
        self.nested(|this| match crossing {
            Crossing::Input(input) => {
                let statement = this.give(input, word);
                this.put(format!("{statement} 0"));
            }
            Crossing::Export(export) => {
                let id = this.plan().interface.exports[export];
                this.bring_words(id);
                let value = this.value(id);
                this.put(format!("{}::Value::to_word({value})", this.fuse));
            }
        })
    }
}
