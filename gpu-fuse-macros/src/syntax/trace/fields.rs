//! Numbers that come from the fields of a parameter, or from host code that runs for each element of a list.
//!
//! Within a list such a number is looked up in the argument table, so it is on the device. If the host turns out to
//! need it, as for an extent, the function is traced again with the demand that all the elements agree on it.

use super::aggregates::{Field, Row};
use super::scope::Value;
use super::{At, Tracer};
use crate::array_ir::{self, InputId, NodeId};
use crate::syntax::host::{Column, FieldPath, FieldRead, Statement};
use crate::types::Ty;
use syn::Result;

/// A number of a field that has been read, and that no host code has had the chance to change since.
pub struct KnownField {
    pub path: FieldPath,
    input: InputId,
    /// The number, or where its column begins.
    node: NodeId,
}

impl<'a> Tracer<'a> {
    pub(super) fn new_input(&mut self, ty: Ty) -> (InputId, NodeId) {
        let (input, node) = (self.inputs.next_idx(), self.ir.input(self.inputs.next_idx(), ty));
        self.inputs.push(node);
        (input, node)
    }

    /// Has the call give the kernel an argument table.
    pub(super) fn need_table(&mut self) {
        if self.host.table.is_none() {
            let (input, address) = self.new_input(Ty::Usize);
            self.host.table = Some(input);
            self.ir.set_table(address);
        }
    }

    /// An input that the kernel's own function reads, even if an imported one asks for it.
    pub(super) fn read_field(&mut self, path: &FieldPath, read: FieldRead, ty: Ty) -> (InputId, NodeId) {
        let (input, node) = self.new_input(ty);
        self.in_frame(0, |this| this.host.body.push(Statement::Field { input, path: path.clone(), read }));
        (input, node)
    }

    /// `value`, or its number if it is a field that is one.
    pub(super) fn with_number_read(&mut self, value: Value<'a>) -> Value<'a> {
        let Value::Field(field) = &value else { return value };
        let (Some(ty), Some((path, row))) =
            (field.ty, field.origin.as_ref().and_then(|it| Some((it.path.as_ref()?, it.row))))
        else {
            return value;
        };
        row.iter().for_each(|_| self.need_table());
        let must_agree = |this: &Self, input| this.learned.agreed.contains(&input);
        let known = self.known_fields.iter().find(|known| known.path == *path).map(|known| (known.input, known.node));
        let (input, node) = known.unwrap_or_else(|| {
            let (input, node) = match row {
                None => self.read_field(path, FieldRead::Number, ty),
                Some(_) if must_agree(self, self.inputs.next_idx()) => self.read_field(path, FieldRead::Agreed, ty),
                Some(_) => self.read_field(path, FieldRead::Column, Ty::Usize),
            };
            self.known_fields.push(KnownField { path: path.clone(), input, node });
            (input, node)
        });
        Value::Array(row.filter(|_| !must_agree(self, input)).map_or(node, |row| self.entry(input, node, row, ty)))
    }

    /// An input of type `ty` that host code reads, for each element of a list if it has a `row`.
    pub(super) fn host_input(&mut self, ty: Ty, row: Option<Row>, name: String) -> (InputId, NodeId) {
        row.iter().for_each(|_| self.need_table());
        let must_agree = self.learned.agreed.contains(&self.inputs.next_idx());
        let Some(row) = row else { return self.new_pending_input(ty) };
        let (input, node) = self.new_pending_input(if must_agree { ty } else { Ty::Usize });
        let length = self.new_export(row.count);
        self.host.columns.insert(input, Column { name, length, must_agree });
        (input, if must_agree { node } else { self.entry(input, node, row, ty) })
    }

    /// The number for `row` in the column of `input`, which begins at `start`.
    fn entry(&mut self, input: InputId, start: NodeId, row: Row, ty: Ty) -> NodeId {
        self.ir.types.meet_rust(ty);
        let entry = self.ir.entry(array_ir::Column { start, length: row.count }, row.index, ty);
        self.inputs[input] = entry;
        self.entries.insert(entry, (input, start, row));
        entry
    }

    /// `number`, which may have been looked up on a path that does not lead here.
    pub(super) fn looked_up_here(&mut self, number: NodeId) -> NodeId {
        let Some(&(input, start, row)) = self.entries.get(&number) else { return number };
        self.entry(input, start, row, self.ir.ty(number))
    }

    /// Notes that the host needs `id`. If that is on the device only because it comes from the elements of a list, the
    /// next trace will have it on the host.
    pub(super) fn demand_on_host(&mut self, id: NodeId) {
        let sources = self.ir.graph().reachable([id], |id| !self.entries.contains_key(&id));
        self.learned.agreed.extend(sources.iter().filter_map(|id| self.entries.get(id)).map(|&(input, ..)| input));
    }

    /// A field that is no plain number, as the language computes with it.
    pub(super) fn field_as_array(&mut self, field: &Field, at: At) -> Result<NodeId> {
        let value = self.host_place(field, at)?;
        self.array_of(value, at)
    }
}
