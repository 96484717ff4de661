//! Prints what follows the host code: the checks, the arrays that are returned, and the launch.

use super::{KERNEL_MODULES, Printer, parse};
use crate::loop_ir::ExprId;
use crate::pipeline::Compiled;
use crate::syntax::host::Returned;
use crate::text::list;
use proc_macro2::TokenStream;
use quote::quote;

impl<'a> Printer<'a> {
    fn values(&mut self, ids: &[ExprId]) -> Vec<String> {
        ids.iter().map(|&id| self.value(id)).collect()
    }

    pub(super) fn launch(&mut self, kernels: &'a [Compiled]) {
        let (fuse, call, interface) = (self.fuse.clone(), self.variable("__call"), &self.plan().interface);
        if let Some(input) = self.host.table {
            let (table, address) = (self.variable("__table"), self.variable(format!("__i{input}")));
            self.put(format!("let {address} = {fuse}::Table::address(&{table});"));
            self.put(format!(
                "let {call} = {fuse}::Call::with_table({call}, {fuse}::Table::finish(&{table}, {:?})?);",
                interface.name
            ));
        }
        self.checks();
        let (returned, mut outputs) = (std::mem::take(&mut self.host.returned), Vec::new());
        let returned = self.returned(&returned, &mut outputs, &mut 0);
        let outcome = self.variable("__outcome");
        self.while_borrowed(|this| this.run(kernels, &outputs, &outcome));
        let outcome = parse(&outcome);
        self.put_tokens(quote!(#outcome?; ::core::result::Result::Ok(#returned)));
    }

    fn checks(&mut self) {
        let (fuse, call, plan) = (self.fuse.clone(), self.variable("__call"), self.plan());
        // These tell rustc about the types that have no names, whether or not the kernel needs them.
        self.values(&plan.unnamed_host_values());
        for generic in std::mem::take(&mut self.host.negated) {
            let witness = self.witness(generic);
            self.put(format!("{fuse}::negated({witness});"));
        }
        for check in &plan.interface.checks {
            let (fails, values) = (self.value(check.fails), list(self.values(&check.values)));
            let refusal = format!(
                "{fuse}::Call::refuse(&{call}, {fuse}::Problem::{:?}, {:?}, &[{values}], {:?})",
                check.problem, check.message, check.place
            );
            self.put(format!("if {fails} {{ return {refusal}; }}"));
        }
    }

    /// Declares the arrays of `returned`, and gives its expression. `outputs` and `numbers` are those before it.
    fn returned(&mut self, returned: &Returned, outputs: &mut Vec<String>, numbers: &mut usize) -> TokenStream {
        let (fuse, interface) = (self.fuse.clone(), &self.plan().interface);
        let mut each =
            |parts: &[Returned]| Vec::from_iter(parts.iter().map(|part| self.returned(part, outputs, numbers)));
        match returned {
            Returned::Tuple(parts) => {
                let parts = each(parts);
                quote!((#(#parts,)*))
            }
            Returned::List(parts) => {
                let parts = each(parts);
                quote!([#(#parts),*])
            }
            Returned::Struct(path, fields) => {
                let fields = each(fields);
                quote!(#path::__from_fields((#(#fields,)*)))
            }
            Returned::Complex => {
                let (parts, fuse) = (each(&[Returned::Number, Returned::Number]), parse(&fuse));
                quote!(#fuse::Complex::new(#(#parts),*))
            }
            Returned::Rust(place) => place.clone(),
            Returned::Number => {
                *numbers += 1;
                let (ty, results) = (self.stored(interface.results[*numbers - 1]), self.variable("__results"));
                parse(&format!("{fuse}::result::<{ty}>({results}[{}])", *numbers - 1))
            }
            Returned::Array(rank) => {
                let ((ty, shape), call) = (&interface.outputs[outputs.len()], self.variable("__call"));
                let (name, extents) = (self.variable(format!("__out{}", outputs.len())), list(self.values(shape)));
                let rank = rank.as_ref().map_or(shape.len().to_string(), ToString::to_string);
                let ty = format!("{fuse}::Array<{}, {rank}>", self.stored(*ty));
                self.put(format!("let {name}: {ty} = unsafe {{ {fuse}::Call::output(&{call}, &[{extents}]) }}?;"));
                outputs.push(format!("{fuse}::Operand::output(&{name})"));
                parse(&name)
            }
        }
    }

    /// Runs the first kernel that does not decline: one does if it does not suit the extents, or would store too much.
    fn run(&mut self, kernels: &'a [Compiled], outputs: &[String], outcome: &str) {
        let (fuse, interface, outputs) = (self.fuse.clone(), &self.plan().interface, list(outputs));
        let [call, results, arguments] = ["__call", "__results", "__arguments"].map(|wish| self.variable(wish));
        let witnesses: Vec<_> = interface.generics.indices().map(|generic| self.witness(generic)).collect();
        let types = list(witnesses.iter().map(|witness| format!("{fuse}::describe({witness})")));
        self.put(format!(
            "let mut {results} = [0u64; {}]; let mut {outcome} = ::core::result::Result::Ok(false);",
            interface.results.len()
        ));
        for (kernel, module) in kernels.iter().zip(KERNEL_MODULES) {
            // The plans agree on the ids of the host values so far, but not on those of their own.
            let (module, computed) = (self.namer.fresh(module), self.computed.clone());
            self.plan = Some(&kernel.plan);
            self.put(format!("if let ::core::result::Result::Ok(false) = {outcome} {{"));
            let words =
                list(self.values(&kernel.tables.values).iter().map(|it| format!("{fuse}::Value::to_word({it})")));
            let suits = kernel.plan.interface.suits.map_or("true".into(), |condition| self.value(condition));
            self.put(format!(
                "if {suits} {{ {outcome} = unsafe {{ {fuse}::Call::run::<{}>(&{call}, &{module}::__FUNCTION,
                     &[{outputs}], &[{types}], &[{words}], &mut {results},
                     &|{arguments}| {module}::__kernel({arguments}, {fuse}::Arguments::words({arguments}), {})) }}; }} }}",
                kernel.layout.words,
                list(&witnesses),
            ));
            self.computed = computed;
        }
    }
}
