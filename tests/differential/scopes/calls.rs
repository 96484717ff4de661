//! Calls of helpers, of the functions outside the module, and of variables.

use super::expressions::ungrouped;
use super::names::{Generator, Generic, Signature, Type};

impl Generator {
    pub fn function_call(&mut self, returns: Type, depth: usize) -> Option<String> {
        let function = self.random.pick_any(self.functions.iter().filter(|it| it.returns == returns))?.clone();
        let name = self.item(function.spelling)?;
        let turbofish = self.turbofish(&function);
        let write = |this: &mut Self| this.arguments(&function.params, depth);
        let args = if function.is_helper { write(self) } else { self.host(write) }?;
        Some(format!("{name}{turbofish}({args})"))
    }

    /// Calls a parameter or a local, which may well hide a helper or a built-in.
    pub fn variable_call(&mut self, depth: usize) -> Option<String> {
        // A closure of the fused body is inlined, so no host expression can call it.
        let in_host = self.position.in_host;
        let closure = self.find(|it| matches!(it.ty, Type::Closure(_)) && it.in_host == in_host);
        if let Some((k, name)) = closure.filter(|_| self.random.percent(70)) {
            let Type::Closure(params) = self.variables[k].ty else { unreachable!() };
            return Some(format!("{name}({})", self.without(k, |this| this.arguments(params, depth))?));
        }
        self.host(|this| Some(format!("{}({})", this.variable(&[Type::Function])?, this.argument(depth))))
    }

    /// The name of a function that coerces to `fn(f32) -> f32`.
    pub fn function_name(&mut self) -> Option<String> {
        let fits =
            |it: &&Signature| it.generics.is_empty() && it.params == [Type::Number] && it.returns == Type::Number;
        let spelling = self.random.pick_any(self.functions.iter().filter(fits))?.spelling;
        // Outside a host expression, the name would mean another expansion's value of the language.
        let is_value =
            |ty| matches!(ty, Type::Number | Type::Array | Type::ArrayRef | Type::Counter | Type::Closure(_));
        let is_hidden = self.variables.iter().any(|it| it.name.spelling == spelling && is_value(it.ty));
        if is_hidden && !self.position.in_host { None } else { self.item(spelling) }
    }

    pub fn turbofish(&mut self, function: &Signature) -> String {
        if !function.turbofish || function.generics.is_empty() {
            return String::new();
        }
        let args: Vec<String> = function.generics.iter().map(|(_, kind)| self.generic_argument(*kind)).collect();
        format!("::<{}>", args.join(", "))
    }

    fn generic_argument(&mut self, kind: Generic) -> String {
        match (self.capital(&[kind]).filter(|_| self.random.percent(60)), kind) {
            // Without braces, a name that is both a type and a const means the type.
            (Some(name), Generic::Const) if self.is_type(name) => format!("{{ {name} }}"),
            (Some(name), _) => name.into(),
            (None, Generic::Const | Generic::Length) => self.random.between(1, 9).to_string(),
            (None, Generic::Rate) => format!("Fixed<{}>", self.random.between(1, 9)),
            (None, Generic::Float) => self.random.word("f32 f64").into(),
        }
    }

    fn is_type(&self, name: &'static str) -> bool {
        self.aliases.contains(&name)
            || [Generic::Rate, Generic::Float].iter().any(|&it| self.generics.contains(&(name, it)))
    }

    fn arguments(&mut self, params: &[Type], depth: usize) -> Option<String> {
        let Some((&ty, later)) = params.split_first() else { return Some(String::new()) };
        let rest = |this: &mut Self| this.arguments(later, depth);
        let (first, rest) = if ty == Type::StateMut {
            let (k, name) = self.find(|it| it.ty == ty || (it.ty == Type::State && it.mutable))?;
            (if self.variables[k].ty == ty { name } else { format!("&mut {name}") }, self.without(k, rest)?)
        } else {
            (self.passed(ty, depth)?, rest(self)?)
        };
        Some(if later.is_empty() { first } else { format!("{first}, {rest}") })
    }

    fn passed(&mut self, ty: Type, depth: usize) -> Option<String> {
        match ty {
            Type::Number => Some(self.argument(depth)),
            Type::ArrayRef if self.random.percent(30) => Some(format!("&({})", ungrouped(&self.array(depth)))),
            Type::ArrayRef => self.reference(Type::Array, ty),
            Type::CellRef => self.reference(Type::Cell, ty),
            Type::RefCellRef => self.reference(Type::RefCell, ty),
            Type::OuterRef | Type::InnerRef | Type::LevelRef => {
                Some(self.variable(&[Type::OuterRef, ty]).unwrap_or("&Outer".into()))
            }
            Type::Rated | Type::RatedRef => self.variable(&[ty]),
            _ => Some(self.value(ty, depth)),
        }
    }

    fn reference(&mut self, owned: Type, borrowed: Type) -> Option<String> {
        let (k, name) = self.find(|variable| [owned, borrowed].contains(&variable.ty))?;
        Some(if self.variables[k].ty == owned { format!("&{name}") } else { name })
    }
}
