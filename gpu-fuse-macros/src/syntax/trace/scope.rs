//! Values, and the variables that name them.

use super::aggregates::{Aggregate, Field, Row};
use super::bounded::Bounded;
use super::calls::Closure;
use super::definition::StandIn;
use super::generics::GenericArguments;
use super::shadowing::Reach;
use super::{At, Tracer, error};
use crate::array_ir::{NodeId, StorageId};
use crate::syntax::Function;
use crate::syntax::contents::{Form, Types};
use crate::syntax::host::LocalId;
use crate::syntax::names::is_same_name;
use proc_macro2::Ident;
use std::rc::Rc;
use syn::{Expr, ItemFn, Member, Result};

crate::dag::ids! {
    VariableId "variable{}";
}

/// What an expression evaluates to.
#[derive(Clone)]
pub enum Value<'a> {
    /// Of any rank, on the host or the device.
    Array(NodeId),
    /// The value of a host expression. Only rustc knows whether it is a number.
    Host(LocalId),
    Tuple(Vec<Value<'a>>),
    /// An array literal or a shape.
    List(Vec<Value<'a>>),
    Closure(Rc<Closure<'a>>),
    /// A struct or a list that has arrays in it.
    Aggregate(Rc<Aggregate<'a>>),
    /// A host value in one of those.
    Field(Rc<Field>),
    /// An array or a number in one of those that can be assigned.
    Alias(Alias),
    Random(Generator),
    /// A closure that an importer will pass.
    StandIn(StandIn),
}

/// Whatever a variable holds when it is read, or one row of that.
#[derive(Clone, Copy)]
pub struct Alias {
    pub variable: VariableId,
    pub row: Option<Row>,
}

#[derive(Clone, Copy)]
pub struct Generator {
    pub key: NodeId,
    /// The parameter that it is, for host code that names it.
    pub local: Option<LocalId>,
}

impl Generator {
    pub fn without_local(self) -> Generator {
        Generator { local: None, ..self }
    }
}

impl<'a> Value<'a> {
    pub const NOTHING: Self = Value::Tuple(Vec::new());

    pub fn is_nothing(&self) -> bool {
        matches!(self, Value::Tuple(parts) if parts.is_empty())
    }

    /// Calls `visit` on each value within that has no parts yet, in order.
    pub fn each_part(&mut self, visit: &mut impl FnMut(&mut Value<'a>)) {
        match self {
            Value::Tuple(parts) | Value::List(parts) => parts.iter_mut().for_each(|part| part.each_part(visit)),
            Value::Aggregate(aggregate) if !aggregate.is_lazy => {
                Rc::make_mut(aggregate).parts.iter_mut().for_each(|part| part.each_part(visit))
            }
            _ => visit(self),
        }
    }

    /// The items of a tuple or a list.
    pub fn unpacked(self) -> Vec<Value<'a>> {
        let (Value::Tuple(parts) | Value::List(parts)) = self else { unreachable!("it has items") };
        parts
    }

    /// The field `member`, and its position, if this is a tuple or a struct that has it.
    pub fn field(&self, member: &Member) -> Option<(&Value<'a>, usize)> {
        let (parts, position) = match (self, member) {
            (Value::Tuple(parts), Member::Unnamed(field)) => (parts, field.index as usize),
            (Value::Aggregate(aggregate), _) => (&aggregate.parts, aggregate.record()?.position(member)?),
            _ => return None,
        };
        Some((parts.get(position)?, position))
    }

    pub fn parts(&self) -> Vec<Value<'a>> {
        let mut parts = Vec::new();
        self.clone().each_part(&mut |part| parts.push(part.clone()));
        parts
    }

    pub fn arrays(&self) -> Vec<NodeId> {
        self.parts().into_iter().filter_map(|part| if let Value::Array(id) = part { Some(id) } else { None }).collect()
    }

    /// The same value with other arrays, of which there are as many.
    pub fn with_arrays(mut self, arrays: impl IntoIterator<Item = NodeId>) -> Self {
        let mut arrays = arrays.into_iter();
        self.each_part(&mut |part| {
            if let Value::Array(id) = part {
                *id = arrays.next().expect("there are as many");
            }
        });
        self
    }

    /// Follows `fields` for as long as they are those of tuples, or of structs that the body has made. Returns where
    /// they lead, and their positions.
    pub fn follow(&self, fields: &[Member]) -> (&Value<'a>, Vec<usize>) {
        let (mut value, mut positions) = (self, Vec::new());
        while let Some((part, position)) = fields.get(positions.len()).and_then(|member| value.field(member))
            && value.origin().is_none()
        {
            value = part;
            positions.push(position);
        }
        (value, positions)
    }

    /// The field that `positions` lead to.
    pub fn field_mut(&mut self, positions: &[usize]) -> &mut Value<'a> {
        positions.iter().fold(self, |value, &position| match value {
            Value::Tuple(parts) | Value::List(parts) => &mut parts[position],
            Value::Aggregate(aggregate) => &mut Rc::make_mut(aggregate).parts[position],
            _ => unreachable!("the fields have been checked"),
        })
    }
}

/// What a name lets one do with its variable.
#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    Immutable,
    Mutable,
    /// A `&` array parameter of the kernel.
    Input,
    /// A `&mut` parameter.
    MutableReference,
}

impl Binding {
    pub fn local(mutable: bool) -> Binding {
        if mutable { Binding::Mutable } else { Binding::Immutable }
    }

    pub fn is_assignable(self) -> bool {
        matches!(self, Binding::Mutable | Binding::MutableReference)
    }
}

pub struct Variable<'a> {
    /// For messages.
    pub name: String,
    pub value: Value<'a>,
    /// The storage of the kernel's `&mut` parameter that it is.
    pub param: Option<StorageId>,
    /// It is such a parameter or a part of one, so what is assigned to it is rounded to its type.
    pub rounds: bool,
    /// One for each array in its value, once a loop or a branch has assigned it.
    pub storages: Vec<StorageId>,
    /// How many of the loops and branches round the current expression rely on those storages.
    pub carriers: usize,
    /// It is a helper's parameter, of which the helper knows only that it has some traits.
    pub bounded: Option<Bounded>,
    pub reach: Reach<'a>,
    /// It is an array of a struct or a list, which has an alias of it.
    pub is_aliased: bool,
}

impl<'a> Variable<'a> {
    pub fn new(name: impl ToString, value: Value<'a>) -> Self {
        let (name, storages) = (name.to_string(), Vec::new());
        Variable {
            name,
            value,
            param: None,
            rounds: false,
            storages,
            carriers: 0,
            bounded: None,
            reach: Reach::Statements(&[]),
            is_aliased: false,
        }
    }
}

/// A `&mut` parameter of a helper is a second name for its caller's variable, so the binding belongs to the name.
#[derive(Clone)]
pub struct Name {
    pub ident: Ident,
    pub variable: VariableId,
    pub binding: Binding,
}

/// The copy that a `move` closure has made of `variable.fields`, a part of a host value.
#[derive(Clone)]
pub struct MovedField {
    pub variable: VariableId,
    pub fields: Vec<Member>,
    pub copy: LocalId,
}

/// What names mean at one place in the source.
#[derive(Clone)]
pub struct Scope<'a> {
    /// The function that the place is in.
    pub function: &'a ItemFn,
    /// Later names hide earlier ones.
    pub names: Vec<Name>,
    pub moved_fields: Vec<MovedField>,
    pub types: Types<'a>,
    /// The frame that its host code goes to.
    pub frame: usize,
    /// What its generic parameters stand for, unless it is the function of its frame.
    pub generics: Option<GenericArguments>,
    /// The expression that a final `return` may be.
    pub tail: Option<&'a Expr>,
    /// How many loops belong to callers, out of reach of `break`.
    pub outer_loops: usize,
    /// That of the variables which are being declared.
    pub reach: Reach<'a>,
}

impl<'a> Scope<'a> {
    pub fn of(function: Function<'a>, frame: usize) -> Self {
        let (names, moved_fields) = Default::default();
        let (types, function) = (Types { elements: Vec::new(), ..Types::within(function) }, function.item);
        let reach = Reach::Statements(&function.block.stmts);
        Scope { function, names, moved_fields, types, frame, generics: None, tail: None, outer_loops: 0, reach }
    }

    /// The variable that Rust means by `ident`.
    pub fn find_exactly(&self, ident: &Ident) -> Option<&Name> {
        self.names.iter().rfind(|name| is_same_name(&name.ident, ident))
    }

    /// The same or, failing that, one that is only spelt alike. So the caller of a `macro_rules!` can name that macro's
    /// variables. Rust would look for an item. But the only item that can share a variable's name is a function,
    /// so this is for the places where a function would make no sense.
    pub fn find(&self, ident: &Ident) -> Option<&Name> {
        self.find_exactly(ident).or_else(|| self.names.iter().rfind(|name| name.ident == *ident))
    }
}

impl<'a> Tracer<'a> {
    pub(super) fn declare(&mut self, ident: &Ident, value: Value<'a>, binding: Binding) -> VariableId {
        let (mut value, binding) = match binding {
            _ if value.has_alias() => (value, Binding::MutableReference),
            Binding::Mutable => (self.with_aliases(ident, value), binding),
            _ => (value, binding),
        };
        value.each_part(&mut |part| {
            if let Value::Host(local) = part {
                *local = self.bind_local(*local, ident, binding);
            }
        });
        let variable = self.variables.push(Variable { reach: self.scope.reach, ..Variable::new(ident, value) });
        self.scope.names.push(Name { ident: ident.clone(), variable, binding });
        variable
    }

    pub(super) fn lookup(&self, ident: &Ident) -> Option<&Value<'a>> {
        self.scope.find(ident).map(|name| &self.variables[name.variable].value)
    }

    /// Runs `body`, and forgets the names that it declares.
    pub(super) fn scoped<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.scope.names.len();
        let result = body(self);
        self.scope.names.truncate(outer);
        result
    }

    /// Runs `body` where names mean what they do in `scope`, to which it may add.
    pub(super) fn within<T>(&mut self, scope: &mut Scope<'a>, body: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(&mut self.scope, scope);
        let result = body(self);
        std::mem::swap(&mut self.scope, scope);
        result
    }

    pub(super) fn array_of(&mut self, value: Value<'a>, at: At) -> Result<NodeId> {
        let found = match value {
            Value::Array(id) => return Ok(id),
            Value::Host(local) => {
                return match self.locals[local].form.clone() {
                    Form::Real => Ok(self.number(local)),
                    Form::Complex => Ok(self.host_complex(local)),
                    Form::Vector(element, length) => self.host_vector(local, &element, length, at),
                };
            }
            Value::List(parts) => return self.vector(parts, at),
            Value::Alias(_) => return Ok(self.current(value).arrays()[0]),
            Value::Field(ref field) => {
                return match self.with_number_read(value.clone()) {
                    Value::Array(id) => Ok(id),
                    _ => self.field_as_array(field, at),
                };
            }
            _ if value.is_nothing() => "this has no value",
            Value::Tuple(_) => "this is a tuple; unpack it with `let (a, b) = ...`",
            Value::Aggregate(aggregate) if aggregate.record().is_some() => "this is a struct; name one of its fields",
            Value::Aggregate(_) => "this is a list; take its elements with `for element in list` or `list[i]`",
            Value::Random(_) => "this is a `Random`; draw from it, as in `random.normal([n])`",
            Value::Closure(_) | Value::StandIn(_) => "this is a closure; call it",
        };
        error(at, format!("expected an array or a number, but {found}"))
    }

    /// Reads the host values in `value` as numbers, so that it can be stored or chosen.
    pub(super) fn numeric(&mut self, value: Value<'a>, at: At) -> Result<Value<'a>> {
        let mut each =
            |parts: Vec<Value<'a>>| parts.into_iter().map(|part| self.numeric(part, at)).collect::<Result<_>>();
        match value {
            Value::Tuple(parts) => each(parts).map(Value::Tuple),
            Value::List(parts) => each(parts).map(Value::List),
            Value::Aggregate(_) => {
                let value = self.current(value);
                Ok(self.expanded(value))
            }
            _ => self.array_of(value, at).map(Value::Array),
        }
    }
}
