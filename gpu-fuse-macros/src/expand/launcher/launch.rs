//! Prints what follows the host code: the checks, the arrays that are returned, and the launch.

use super::{KERNEL_MODULES, Printer};
use crate::loop_ir::ExprId;
use crate::pipeline::Compiled;
use crate::syntax::signature::Declared;
use crate::text::list;

impl<'a> Printer<'a> {
    fn values(&mut self, ids: &[ExprId]) -> Vec<String> {
        ids.iter().map(|&id| self.value(id)).collect()
    }

    pub(super) fn launch(&mut self, kernels: &'a [Compiled], returns: &Declared) {
        let (graph, interface) = (&self.plan.graph, &self.plan.interface);
        let (fuse, call, results) = (self.fuse.clone(), self.variable("__call"), self.variable("__results"));
        // These tell rustc about the types that have no names, whether or not the kernel needs them.
        let unnamed =
            graph.ids().filter(|&id| graph.on_host(id) && graph[id].ty.as_unnamed(&interface.generics).is_some());
        self.values(&unnamed.collect::<Vec<_>>());
        for generic in std::mem::take(&mut self.host.negated) {
            let witness = self.witness(generic);
            self.put(format!("{fuse}::negated({witness});"));
        }
        for check in &interface.checks {
            let (fails, values) = (self.value(check.fails), list(self.values(&check.values)));
            let refusal = format!(
                "{fuse}::Call::refuse(&{call}, {fuse}::Problem::{:?}, {:?}, &[{values}])",
                check.problem, check.message
            );
            self.put(format!("if {fails} {{ return {refusal}; }}"));
        }

        let mut arrays = Vec::new();
        for (ty, shape) in &interface.outputs {
            let (name, extents) = (self.variable(format!("__out{}", arrays.len())), list(self.values(shape)));
            let ty = format!("{fuse}::Array<{}, {}>", self.stored(*ty), shape.len());
            self.put(format!("let {name}: {ty} = unsafe {{ {fuse}::Call::output(&{call}, [{extents}]) }}?;"));
            arrays.push(name);
        }
        let outputs = list(arrays.iter().map(|array| format!("{fuse}::Operand::output(&{array})")));
        let witnesses: Vec<_> = interface.generics.indices().map(|generic| self.witness(generic)).collect();
        let types = list(witnesses.iter().map(|witness| format!("{fuse}::describe({witness})")));
        let arguments = self.variable("__arguments");
        // A kernel declines to run if it does not suit the extents or would store too much, and leaves the call to the next.
        self.put(format!("let mut {results} = [0u64; {}]; let _ =", interface.results.len()));
        for (position, (kernel, module)) in kernels.iter().zip(KERNEL_MODULES).enumerate() {
            // The plans agree on the ids of the host values so far, but not on those of their own.
            let (module, computed) = (self.namer.fresh(module), self.computed.clone());
            self.plan = &kernel.plan;
            self.put("{".into());
            let words =
                list(self.values(&kernel.tables.values).iter().map(|it| format!("{fuse}::Value::to_word({it})")));
            let suits = kernel.plan.interface.suits.map_or(String::new(), |condition| self.value(condition) + " && ");
            self.put(format!(
                "{suits}unsafe {{ {fuse}::Call::run::<{}>(&{call}, &{module}::__FUNCTION, &[{outputs}], &[{types}], &[{words}],
                     &mut {results}, &|{arguments}| {module}::__kernel({arguments}, {fuse}::Arguments::words({arguments}), {})) }}? }}{}",
                kernel.layout.words,
                list(&witnesses),
                if position + 1 < kernels.len() { " || " } else { "" },
            ));
            self.computed = computed;
        }
        let number = |(id, &ty)| format!("{fuse}::result::<{}>({results}[{id}])", self.stored(ty));
        let returned = returned(returns, &mut arrays.into_iter(), &mut interface.results.iter_enumerated().map(number));
        self.put(format!("; ::core::result::Result::Ok({returned})"));
    }
}

/// The arrays and the numbers, in the tuples that the signature declares.
fn returned(
    declared: &Declared,
    arrays: &mut impl Iterator<Item = String>,
    numbers: &mut impl Iterator<Item = String>,
) -> String {
    match declared {
        Declared::Tuple(parts) => {
            format!("({})", parts.iter().map(|part| returned(part, arrays, numbers) + ",").collect::<String>())
        }
        Declared::Array(_) => arrays.next().expect("the plan has each returned array"),
        Declared::Number(_) | Declared::Device | Declared::Other => {
            numbers.next().expect("the plan has each returned number")
        }
    }
}
