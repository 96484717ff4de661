//! Prints how a call gets the arrays and numbers of its structs and lists.

use super::{Printer, parse};
use crate::array_ir::{InputId, OperandId};
use crate::loop_ir::{Memory, Op};
use crate::pipeline::Compiled;
use crate::syntax::host::{FieldPath, FieldRead, HostCode, LocalId, Source, Statement};
use crate::text::list;
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use std::collections::BTreeSet;

/// What the kernels of a function use. A field that they do not is left alone: it may be on another device, or differ
/// in shape between the elements of a list.
#[derive(Default)]
pub struct Needed {
    pub inputs: BTreeSet<InputId>,
    pub operands: BTreeSet<OperandId>,
}

impl Needed {
    pub fn of(kernels: &[Compiled], host: &HostCode) -> Needed {
        let mut needed = Needed::default();
        for Compiled { plan, tables, .. } in kernels {
            let (graph, interface) = (&plan.graph, &plan.interface);
            let checks = interface.checks.iter().flat_map(|check| check.operands());
            let shapes = interface.outputs.iter().flat_map(|(_, shape)| shape);
            let values = shapes.chain(&tables.values).chain(&interface.exports).chain(&interface.suits).copied();
            for id in graph.reachable(values.chain(checks).chain(plan.unnamed_host_values()), |_| true) {
                needed.inputs.extend(if let Op::Input(input) = graph[id].op { Some(input) } else { None });
                needed.operands.extend(if let Op::Extent { param, .. } = graph[id].op { Some(param) } else { None });
            }
            for access in &plan.accesses {
                if let Memory::Operand { operand, .. } | Memory::Copy { operand, .. } =
                    graph.buffer_of(access.subscript).memory
                {
                    needed.operands.extend(host.operands.get(operand).map(|_| operand));
                }
            }
        }
        for (operand, source) in host.operands.iter_enumerated() {
            match source {
                Source::Field { offsets, .. } if !offsets.is_some_and(|input| needed.inputs.contains(&input)) => {}
                _ => _ = needed.operands.insert(operand),
            }
        }
        // Some array must say where the call runs.
        if needed.operands.is_empty() {
            needed.operands.extend(host.operands.indices().take(1));
        }
        needed
    }
}

impl Printer<'_> {
    fn parameter(&self, param: LocalId) -> Ident {
        self.host.locals[param].name.clone().expect("a parameter has its own")
    }

    fn path(&self, FieldPath { param, id, steps, name }: &FieldPath) -> TokenStream {
        let (fuse, param, function) = (parse(&self.fuse), self.parameter(*param), &self.plan().interface.name);
        let steps = steps.iter().map(|step| step.map_or(quote!(#fuse::EACH), |position| quote!(#position)));
        quote!(#fuse::Path::new::<#id, _>(&#param, &[#(#steps),*], [#function, #name]))
    }

    /// Gathers the arrays of fields. Returns the operand of each array parameter that is one.
    pub(super) fn gather(&mut self) -> Vec<Option<TokenStream>> {
        let (fuse, table) = (parse(&self.fuse), self.ident("__table"));
        if self.host.table.is_some() {
            self.put_tokens(quote!(let mut #table = #fuse::Table::EMPTY;));
        }
        for param in self.borrowed_parameters() {
            let (guard, name) = (self.ident(format!("__borrowed{param}")), self.parameter(param));
            self.put_tokens(quote!(let #guard = &#name;));
        }
        let all = self.host.operands.indices();
        let operand = |operand: OperandId| {
            let Source::Field { ref path, rank, is_writable, offsets } = self.host.operands[operand] else {
                return None;
            };
            if !self.needed.operands.contains(&operand) {
                return Some(quote!(#fuse::Operand::UNUSED));
            }
            let (path, ty) = (self.path(path), parse(&self.stored(self.plan().interface.params[operand].1)));
            let (name, start) =
                (self.ident(format!("__field{operand}")), offsets.map(|input| self.ident(format!("__i{input}"))));
            self.put_tokens(match start {
                Some(start) => quote! {
                    let (mut #name, #start) = #fuse::Gathered::column::<#ty>(#path, #rank, #is_writable, &mut #table)?;
                },
                None => quote!(let #name = #fuse::Gathered::array::<#ty>(#path, #rank, #is_writable)?;),
            });
            Some(quote!(#fuse::Gathered::operand(&#name)))
        };
        all.map(operand).collect()
    }

    /// Gives the arrays of empty lists their extents. `operands` declares all the operands.
    pub(super) fn assume_extents(&mut self, operands: &TokenStream) {
        let assumed: Vec<_> =
            self.host.if_empty.iter().copied().filter(|(operand, ..)| self.needed.operands.contains(operand)).collect();
        if assumed.is_empty() {
            return;
        }
        let (fuse, extents) = (self.fuse.clone(), self.variable("__extents"));
        let values = self.nested(|this| {
            this.put_tokens(operands.clone());
            let values = list(assumed.iter().map(|&(.., export)| this.value(this.plan().interface.exports[export])));
            this.put(format!("[{values}]"));
        });
        let name = parse(&extents);
        self.put_tokens(quote!(let #name = { #values };));
        for (position, (operand, axis, _)) in assumed.into_iter().enumerate() {
            let field = self.variable(format!("__field{operand}"));
            self.put(format!("{fuse}::Gathered::if_empty(&mut {field}, {axis}, {extents}[{position}]);"));
        }
    }

    pub(super) fn read_field(&mut self, input: InputId, path: &FieldPath, read: FieldRead) {
        if self.plan.is_none() || !self.needed.inputs.contains(&input) {
            return;
        }
        let (fuse, table, path) = (parse(&self.fuse), self.ident("__table"), self.path(path));
        let ty = parse(&self.stored(self.host.inputs[input]));
        let value = match read {
            FieldRead::Number => quote!(#fuse::Path::number::<#ty>(#path)?),
            FieldRead::Agreed => quote!(#fuse::Path::agreed_number::<#ty>(#path)?),
            FieldRead::Column => quote!(#fuse::Table::numbers::<#ty>(&mut #table, #path)?),
            FieldRead::Length => quote!(#fuse::Path::length(#path)?),
            FieldRead::Key => quote!(#fuse::key(#fuse::Path::random(#path)?)),
        };
        self.assign_input(input, value);
    }

    /// The fields that the call reads through the runtime, each with how.
    fn field_reads(&self) -> Vec<(FieldPath, FieldRead)> {
        let read = |statement: &Statement| match statement {
            Statement::Field { input, path, read } if self.needed.inputs.contains(input) => Some((path.clone(), *read)),
            _ => None,
        };
        self.body.iter().flat_map(Statement::walk).filter_map(read).collect()
    }

    /// The array fields that the call uses, each with whether it may write them.
    fn array_fields(&self) -> impl Iterator<Item = (&FieldPath, bool)> {
        self.needed.operands.iter().filter_map(|&operand| match &self.host.operands[operand] {
            Source::Field { path, is_writable, .. } => Some((path, *is_writable)),
            Source::Parameter => None,
        })
    }

    /// The parameters whose arrays and lists must stay as they are until the launch.
    fn borrowed_parameters(&self) -> BTreeSet<LocalId> {
        let lists =
            self.field_reads().into_iter().filter(|(_, read)| matches!(read, FieldRead::Length | FieldRead::Column));
        self.array_fields().map(|(path, _)| path.param).chain(lists.map(|(path, _)| path.param)).collect()
    }

    /// Prints `launch`, and round it what has rustc check that the structs and lists are borrowed as the kernel needs.
    pub(super) fn while_borrowed(&mut self, launch: impl FnOnce(&mut Self)) {
        let (fuse, call) = (parse(&self.fuse), self.ident("__call"));
        for param in self.borrowed_parameters() {
            let guard = self.ident(format!("__borrowed{param}"));
            self.put_tokens(quote!(#fuse::still_borrowed(#guard);));
        }
        let written: BTreeSet<_> =
            self.array_fields().filter(|&(_, is_writable)| is_writable).map(|(path, _)| path.param).collect();
        let (guards, names) =
            (self.ident("__exclusive"), Vec::from_iter(written.iter().map(|&param| self.parameter(param))));
        let has_guards = !names.is_empty();
        self.put_tokens(if has_guards { quote!(let #guards = (#(&mut *#names,)*);) } else { quote!() });
        launch(self);
        self.put_tokens(if has_guards { quote!(#fuse::still_borrowed(&#guards);) } else { quote!() });
        for (path, _) in self.field_reads().into_iter().filter(|&(_, read)| read == FieldRead::Key) {
            let path = self.path(&path);
            self.put_tokens(quote!(#fuse::advance(#fuse::Path::random(#path)?, #fuse::Call::has_launched(&#call));));
        }
    }
}
