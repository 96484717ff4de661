//! Statements and blocks. Most are the same in the fused body and in a block inside a host expression.

use super::expressions::{ask_for_number, read_as_number, ungrouped};
use super::names::{Generator, Type, Variable};

type Form = fn(&mut Generator, usize) -> Option<String>;

const FORMS: [(usize, Form); 13] = [
    (9, Generator::let_value),
    (3, Generator::let_tuple),
    (4, Generator::let_closure),
    (3, Generator::let_guard),
    (2, Generator::assignment),
    (7, |this, depth| this.host(|this| this.hidden_change(depth))),
    (3, |this, depth| this.host(|this| this.check(depth))),
    (3, |this, depth| Some(this.function_call(Type::Nothing, depth)? + ";")),
    (3, |this, depth| this.block(Type::Nothing, depth.checked_sub(1)?)),
    (3, Generator::let_array),
    (2, Generator::array_update),
    (2, Generator::control_flow),
    (1, |this, depth| Some(format!("let _ = {};", this.host(|this| format!("Guard({})", this.argument(depth)))))),
];

impl Generator {
    pub fn block(&mut self, ty: Type, depth: usize) -> Option<String> {
        let count = self.random.below(3) + usize::from(ty == Type::Nothing);
        Some(self.scoped(|this| {
            this.position.in_operand |= ty != Type::Nothing;
            this.body(count, ty, depth)
        }))
    }

    /// A block that leaves its variables in scope.
    pub fn body(&mut self, count: usize, ty: Type, depth: usize) -> String {
        let first = self.variables.len();
        let mut lines: Vec<String> =
            (0..count).filter_map(|_| self.any_form(&FORMS, |this, it| it(this, depth))).collect();
        if count > 0 {
            lines.extend(self.log_variables(if self.position.in_operand { first } else { 0 }));
        }
        if ty != Type::Nothing {
            lines.push(ungrouped(&self.value(ty, depth)).into());
        }
        format!("{{\n{}}}", lines.iter().map(|line| format!("{line}\n")).collect::<String>())
    }

    /// Reads most of the variables from `first` on, since a wrong value that nothing reads would go unseen.
    fn log_variables(&mut self, first: usize) -> Option<String> {
        self.host(|this| {
            let mut numbers = Vec::new();
            for k in this.visible().into_iter().filter(|&k| k >= first) {
                let Variable { name, ty, .. } = this.variables[k];
                let number = |name: &str| read_as_number(ty, name).or_else(|| ask_for_number(ty, name));
                if number("").is_some() && this.random.percent(70) {
                    numbers.extend(this.find(|variable| variable.name == name).and_then(|(_, name)| number(&name)));
                }
            }
            (!numbers.is_empty()).then(|| format!("log_all([{}]);", numbers.join(", ")))
        })
    }

    fn any_type(&mut self) -> Type {
        use Type::*;
        self.random.weighted(&[(8, Number), (6, State), (3, Function), (1, List), (1, Cell), (1, RefCell)])
    }

    pub fn may_change(&mut self, ty: Type) -> bool {
        matches!(ty, Type::Number | Type::State) && self.random.percent(60)
    }

    fn let_value(&mut self, depth: usize) -> Option<String> {
        let (name, ty) = (self.binder(|_| true)?, self.any_type());
        let (mutable, is_computed) = (self.may_change(ty), ty == Type::Number && self.random.percent(40));
        let value = if is_computed { format!("{} + 1.0", self.number(depth)) } else { self.value(ty, depth) };
        let annotation = match ty {
            Type::Function if self.is_also_function(name.spelling) => format!(": {}", ty.written()),
            Type::Number | Type::State | Type::Function if self.random.percent(20) => format!(": {}", ty.written()),
            _ => String::new(),
        };
        let pattern = self.declare(name, ty, mutable);
        self.variables.last_mut()?.may_alias &= mutable || !is_computed;
        Some(format!("let {pattern}{annotation} = {};", ungrouped(&value)))
    }

    /// A variable of this spelling that holds a function may need its type written.
    fn is_also_function(&self, spelling: &str) -> bool {
        spelling == "max" || self.functions.iter().any(|it| it.is_helper && it.spelling == spelling)
    }

    fn let_tuple(&mut self, depth: usize) -> Option<String> {
        let (names, types) = (self.binders(2)?, [self.random.pick(&[Type::State, Type::Number]), self.any_type()]);
        if types[1] == Type::Function && self.is_also_function(names[1].spelling) {
            return None;
        }
        let values = types.map(|ty| self.value(ty, depth.min(1)));
        let patterns = [0, 1].map(|k| {
            let mutable = self.may_change(types[k]);
            self.declare(names[k], types[k], mutable)
        });
        Some(format!("let ({}) = ({});", patterns.join(", "), values.join(", ")))
    }

    fn let_closure(&mut self, depth: usize) -> Option<String> {
        use Type::*;
        let types = self.random.pick::<&[Type]>(&[&[], &[Number], &[Number], &[State], &[Number, Number]]);
        let (name, names, moves) = (self.binder(|_| true)?, self.binders(types.len())?, self.random.percent(60));
        // The closure outlives this statement, so it captures only copies, or what never changes or moves.
        let outer = self.variables.clone();
        for variable in &mut self.variables {
            variable.usable &= match variable.ty {
                StateMut | Guard | Borrow => false,
                Cell | RefCell | Closure(_) => !moves && !variable.mutable,
                _ => moves || !variable.mutable,
            };
        }
        let (params, body) = self.scoped(|this| {
            let param = |(&name, &ty)| {
                let mutable = this.may_change(ty);
                format!("{}: {}", this.declare(name, ty, mutable), Type::written(ty))
            };
            let params: Vec<String> = names.iter().zip(types).map(param).collect();
            (params.join(", "), this.number(depth.max(1)))
        });
        self.variables = outer;
        // A `move` closure may change its own copies.
        let pattern = self.declare(name, Closure(types), moves);
        Some(format!("let {pattern} = {}|{params}| {};", if moves { "move " } else { "" }, ungrouped(&body)))
    }

    /// Binds something whose drop shows, in the log or in a `RefCell`.
    fn let_guard(&mut self, depth: usize) -> Option<String> {
        let name = self.binder(|_| true)?;
        let (ty, value) = match self.random.below(4) {
            0 | 1 => (Type::Borrow, self.variable(&[Type::RefCell, Type::RefCellRef])? + ".borrow()"),
            // A closure of a host expression may run twice, so it cannot move what it captures.
            2 if !self.position.in_host => {
                let (k, old) = self.find(|variable| variable.ty == Type::Guard)?;
                self.variables[k].usable = false;
                (Type::Guard, old)
            }
            _ => (Type::Guard, self.value(Type::Guard, depth)),
        };
        Some(format!("let {} = {value};", self.declare(name, ty, false)))
    }

    fn assignment(&mut self, depth: usize) -> Option<String> {
        let (_, name) = self.find(|variable| variable.mutable && variable.ty == Type::Number)?;
        Some(format!("{name} {} {};", self.random.word("= += -="), self.whole(depth)))
    }

    /// Changes a variable with no assignment that the fused body could see.
    fn hidden_change(&mut self, depth: usize) -> Option<String> {
        let (k, name) = self.find(|variable| match variable.ty {
            Type::Number | Type::State => variable.mutable,
            ty => matches!(ty, Type::StateMut | Type::Cell | Type::CellRef),
        })?;
        let (target, ty) = (self.variables[k].name, self.variables[k].ty);
        let by = self.without(k, |this| this.number(depth.min(1)));
        Some(match (ty, self.random.below(5)) {
            (Type::Cell | Type::CellRef, _) => format!("{name}.set({by});"),
            (Type::State | Type::StateMut, _) => format!("{name}.step();"),
            (_, 0) => format!("{name}.add_assign({by});"),
            (_, 1) => format!("{name}.clone_from(&{by});"),
            (_, 2) => format!("increase!({name}, {by});"),
            _ => {
                let (list, item) = (self.value(Type::List, 0), self.binder(|name| name != target)?);
                format!("{list}.iter().for_each(|{0}| {name} += {0});", self.write(item))
            }
        })
    }

    /// A macro as a statement. Every number is whole, so the assertions hold.
    fn check(&mut self, depth: usize) -> Option<String> {
        Some(match self.random.below(3) {
            0 => format!("assert!({} != 0.5, {});", self.reading(), self.format_arguments(0)?),
            1 => format!("assert_ne!({}, 0.5);", self.whole(depth)),
            _ => format!("log(format!({}));", self.format_arguments(depth)?),
        })
    }

    fn let_array(&mut self, depth: usize) -> Option<String> {
        // Any name will do, since the new array is in sight afterwards.
        let name = self.position.needs_array.then(|| self.host(|this| this.binder(|_| true)))??;
        let value = self.array(depth);
        Some(format!("let {} = {};", self.declare(name, Type::Array, true), ungrouped(&value)))
    }

    fn assignable_array(&mut self) -> Option<String> {
        let may_assign = self.position.needs_array && !self.position.in_operand;
        self.variable(&[Type::Array]).filter(|_| may_assign)
    }

    fn array_update(&mut self, depth: usize) -> Option<String> {
        let name = self.assignable_array()?;
        Some(format!("{name} += {};", self.value(Type::Array, depth)))
    }

    fn control_flow(&mut self, depth: usize) -> Option<String> {
        self.scoped(|this| {
            let head = if this.random.percent(50) {
                let name = this.assignable_array().and_then(|_| this.binder(|_| true))?;
                format!("for {} in 1..3", this.declare(name, Type::Counter, false))
            } else {
                format!("if {} > 2.0", this.assignable_array().map(|_| this.number(depth))?)
            };
            Some(format!("{head} {{\n{} += {} * {};\n}}", this.assignable_array()?, this.reading(), this.reading()))
        })
    }
}
