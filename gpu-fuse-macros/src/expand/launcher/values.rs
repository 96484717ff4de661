//! Prints the host values of a plan, and their types.

#![warn(clippy::wildcard_enum_match_arm)]

use super::Printer;
use crate::backend::rust;
use crate::loop_ir::{ExprId, Op};
use crate::ops::Literal;
use crate::types::{GenericId, Kind, Ty};

impl Printer<'_> {
    /// `ty` as it is written here. One that has no name is left to rustc.
    pub(super) fn stored(&self, ty: Ty) -> String {
        if ty.is_complex() {
            return format!("{}::Complex<{}>", self.fuse, self.stored(ty.real()));
        }
        let Ty::Generic(generic) = ty else { return format!("{}::{ty}", self.fuse) };
        self.generics[generic].name.clone().unwrap_or("_".into())
    }

    /// The variable that stands for a generic type: a `PhantomData` of it. That is how rustc is told that two values
    /// have one type, and how the kernel learns it, where the type has no name.
    pub(super) fn witness(&mut self, generic: GenericId) -> String {
        self.variable(format!("__t{generic}"))
    }

    pub(super) fn witnesses(&mut self, is_wanted: impl Fn(GenericId) -> bool) {
        for generic in self.generics.indices().filter(|&generic| is_wanted(generic)) {
            let (witness, ty) = (self.witness(generic), self.stored(Ty::Generic(generic)));
            self.put(format!("let {witness} = {}::PhantomData::<{ty}>;", self.fuse));
        }
    }

    /// The variable that holds a host value, which is computed first if it is not in scope.
    pub(super) fn value(&mut self, id: ExprId) -> String {
        for id in self.plan().graph.reachable([id], |id| !self.computed.contains(&id)) {
            if self.computed.insert(id) {
                self.compute(id);
            }
        }
        self.name(id)
    }

    fn name(&mut self, id: ExprId) -> String {
        let Op::Input(input) = self.plan().graph[id].op else { return self.variable(format!("__h{id}")) };
        self.variable(format!("__i{input}"))
    }

    fn compute(&mut self, id: ExprId) {
        let (expr, generics) = (&self.plan().graph[id], self.generics);
        let (fuse, stored, unnamed) = (self.fuse.clone(), self.stored(expr.ty), expr.ty.as_unnamed(generics));
        let is_opaque = unnamed.is_some_and(|generic| self.opaque.contains(&generic));
        let value = match &expr.op {
            // The host code has given it its value.
            Op::Input(_) => return,
            Op::Extent { param, axis } => {
                format!("{fuse}::Operand::extent(&{}[{param}], {axis})", self.variable("__operands"))
            }
            Op::Strip => match crate::hooks::module() {
                Some(hooks) => format!("{hooks}::STRIP_ELEMENTS"),
                None => format!("{fuse}::Call::strip_elements(&{})", self.variable("__call")),
            },
            // A bare literal takes part in inference as the user's own would.
            Op::Literal(literal) => match (literal, unnamed.map(|generic| generics[generic].kind)) {
                (_, None) => rust::literal(literal, expr.ty, &stored, &fuse),
                (Literal::Int(value), _) if is_opaque => {
                    format!("{fuse}::Value::cast({value}{})", if *value < 0 { "i64" } else { "u64" })
                }
                (Literal::Float(_), _) if is_opaque => {
                    format!("{fuse}::Real::literal({:?} as {fuse}::f32, {0:?})", literal.floats().1)
                }
                (Literal::Int(value), Some(Kind::INTEGER)) => value.to_string(),
                (Literal::Int(value), Some(_)) => format!("{fuse}::Value::cast({value})"),
                (Literal::Float(_), Some(_)) => format!("{:?}", literal.floats().1),
            },
            Op::Map(operation, operands) => {
                let operands: Vec<_> = operands.iter().map(|&operand| self.name(operand)).collect();
                rust::elementwise(*operation, &operands, &stored, &fuse)
            }
            Op::Variable(_) | Op::Load(_) | Op::Lent(_) | Op::Fold(_) | Op::Collective(_) => {
                unreachable!("it is no host value")
            }
        };
        let name = self.name(id);
        let statement = match unnamed {
            Some(generic) => format!("let {name} = {fuse}::typed({}, {value});", self.witness(generic)),
            None => format!("let {name}: {} = {value};", self.computed_type(expr.ty)),
        };
        self.put(statement);
    }

    /// The type of arithmetic on `ty`, which has a name.
    pub(super) fn computed_type(&self, ty: Ty) -> String {
        if ty.is_complex() {
            let part =
                ty.real().as_unnamed(self.generics).map_or_else(|| self.computed_type(ty.real()), |_| "_".into());
            format!("{}::Pair<{part}>", self.fuse)
        } else if let Ty::Generic(_) = ty {
            format!("{}::Compute<{}>", self.fuse, self.stored(ty))
        } else {
            self.stored(ty.computed())
        }
    }
}
