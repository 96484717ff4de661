//! Expressions. Each is written so that it can be an operand as it stands.

use super::names::{Generator, Generic, Type};

type Form = fn(&mut Generator, usize) -> Option<String>;

/// The forms of a number that are the language's own, unless they stand in a host expression.
const IN_LANGUAGE: [(usize, Form); 6] = [
    (5, Generator::arithmetic),
    (10, |this, depth| this.function_call(Type::Number, depth)),
    (5, Generator::variable_call),
    (1, Generator::built_in),
    (2, |this, depth| this.block(Type::Number, depth)),
    (5, Generator::fragment),
];

/// The forms of a number that start a host expression.
const ON_HOST: [(usize, Form); 9] = [
    (7, |this, depth| Some(format!("{}({})", this.random.word("id logged"), this.argument(depth)))),
    (3, Generator::method),
    (3, Generator::change),
    (4, Generator::higher_order),
    (3, Generator::pattern_match),
    (2, Generator::shorthand),
    (4, Generator::macro_call),
    (2, Generator::generic_in_type),
    (2, |this, depth| Some(format!("id({})", this.block(Type::Number, depth)?))),
];

/// Without the parentheses, if one pair encloses it all.
pub fn ungrouped(text: &str) -> &str {
    let mut depth = 0;
    let closes = |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    };
    if text.starts_with('(') && text.find(closes) == Some(text.len() - 1) { &text[1..text.len() - 1] } else { text }
}

impl Generator {
    /// An expression of a type that can be bound or returned.
    pub fn value(&mut self, ty: Type, depth: usize) -> String {
        let copy = if depth > 0 && self.random.percent(30) { self.copy(ty, depth - 1) } else { None };
        let known = || self.variable(&[ty]).filter(|_| self.random.percent(80));
        if let Some(value) = copy.or_else(|| matches!(ty, Type::State | Type::Function | Type::List).then(known)?) {
            return value;
        }
        match ty {
            Type::Array => self.array(depth),
            Type::State | Type::Guard => self.host(|this| format!("{ty:?}({})", this.argument(depth.min(1)))),
            Type::Cell | Type::RefCell => self.host(|this| format!("{ty:?}::new({})", this.number(0))),
            Type::Function => self.function_name().unwrap_or("triple".into()),
            Type::List => {
                let items: Vec<String> = (0..self.random.between(1, 3)).map(|_| self.number(0)).collect();
                format!("[{}]", items.join(", "))
            }
            _ => self.number(depth),
        }
    }

    /// Passes a value through something that copies it.
    fn copy(&mut self, ty: Type, depth: usize) -> Option<String> {
        match self.random.below(3) {
            _ if !matches!(ty, Type::Number | Type::State | Type::Array) => None,
            0 if ty != Type::Array => Some(format!("({}, {}).0", self.value(ty, depth), self.number(depth))),
            1 => self.block(ty, depth),
            _ => self.function_call(ty, depth),
        }
    }

    pub fn array(&mut self, depth: usize) -> String {
        // The operands are made in the order in which they run, since the first may move a variable.
        let left = self.random.percent(20).then(|| self.number(depth));
        let inner = match self.random.below(4) {
            _ if depth == 0 => None,
            0 => self.block(Type::Array, depth - 1).map(|block| format!("({block})")),
            _ => self.function_call(Type::Array, depth - 1),
        };
        let array = inner.unwrap_or_else(|| self.variable(&[Type::Array, Type::ArrayRef]).expect("one is in sight"));
        let op = self.random.word("+ + - *");
        match left {
            Some(number) => format!("({number} {op} {array})"),
            None => format!("({array} {op} {})", self.number(depth)),
        }
    }

    pub fn number(&mut self, depth: usize) -> String {
        let forms = IN_LANGUAGE.map(|(weight, form)| (weight, (false, form)));
        let forms = [&forms[..], &ON_HOST.map(|(weight, form)| (weight, (true, form)))].concat();
        let write = |this: &mut Self, (on_host, form): (bool, Form)| {
            this.scoped(|this| {
                (this.position.in_operand, this.position.needs_array) = (true, false);
                if on_host { this.host(|this| form(this, depth - 1)) } else { form(this, depth - 1) }
            })
        };
        let written = if depth > 0 && self.random.percent(85) { self.any_form(&forms, write) } else { None };
        let written = written.unwrap_or_else(|| self.reading());
        // A block would end the statement that it starts.
        if written.starts_with('{') { format!("({written})") } else { written }
    }

    /// A number for a parameter that is known to be an `f32`.
    pub fn argument(&mut self, depth: usize) -> String {
        if self.random.percent(15) { format!("{}.0", self.random.between(1, 4)) } else { self.whole(depth) }
    }

    /// A number that is no operand.
    pub fn whole(&mut self, depth: usize) -> String {
        ungrouped(&self.number(depth)).into()
    }

    /// A number that calls nothing, so it may stand in a branch or a loop.
    pub fn reading(&mut self) -> String {
        let read = match self.random.below(10) {
            0 | 1 => self.capital(&[Generic::Const, Generic::Length]).map(|name| format!("({name} as f32)")),
            2 => self.capital(&[Generic::Rate]).map(|name| format!("{name}::RATE")),
            _ => None,
        };
        let read = read.or_else(|| {
            let (k, name) = self.find(|variable| read_as_number(variable.ty, "").is_some())?;
            read_as_number(self.variables[k].ty, &name).filter(|_| self.random.percent(90))
        });
        read.unwrap_or_else(|| format!("{}.0f32", self.random.between(1, 5)))
    }

    pub fn arithmetic(&mut self, depth: usize) -> Option<String> {
        Some(format!("({} {} {})", self.number(depth), self.random.word("+ + - *"), self.number(depth)))
    }

    /// The second argument is never zero, since the maximum of two zeros may have either sign.
    fn built_in(&mut self, depth: usize) -> Option<String> {
        let max = if self.pool.contains(&"max") { self.item("max")? } else { "max".into() };
        Some(format!("{max}({}, 2.0)", self.whole(depth)))
    }

    /// Uses a sum from the macro's caller in a way that goes wrong if it is not kept together.
    fn fragment(&mut self, depth: usize) -> Option<String> {
        if self.fragments.is_none() || self.position.in_fragment {
            return None;
        }
        self.position.in_fragment = true;
        let sum = format!("{} + {}", self.number(depth.min(1)), self.reading());
        let fragment = self.add_fragment(sum)?;
        Some(self.random.pick(&["(@ * 2.0)", "(9.0 - @)", "(-@)", "(3.0 * @)"]).replace('@', &fragment))
    }

    pub fn add_fragment(&mut self, argument: String) -> Option<String> {
        let fragments = self.fragments.as_mut()?;
        fragments.push(argument);
        Some(format!("$e{}", fragments.len() - 1))
    }

    fn method(&mut self, _: usize) -> Option<String> {
        let (k, name) = self.find(|variable| ask_for_number(variable.ty, "").is_some())?;
        ask_for_number(self.variables[k].ty, &name)
    }

    /// Changes a variable and gives a number.
    fn change(&mut self, depth: usize) -> Option<String> {
        let (k, name) = self.find(|variable| match variable.ty {
            Type::State => variable.mutable,
            ty => matches!(ty, Type::StateMut | Type::Cell | Type::CellRef | Type::RefCell | Type::RefCellRef),
        })?;
        let by = self.without(k, |this| this.argument(depth));
        Some(match self.variables[k].ty {
            Type::Cell | Type::CellRef => format!("{name}.replace({by})"),
            Type::RefCell | Type::RefCellRef => format!("try_add(&{name}, {by})"),
            _ => format!("{name}.advance({by})"),
        })
    }

    /// New variables for numbers, as patterns, and a number that is in their scope.
    pub fn binding(&mut self, count: usize, depth: usize) -> Option<(Vec<String>, String)> {
        let names = self.binders(count)?;
        self.scoped(|this| {
            let patterns: Vec<String> = names.iter().map(|name| this.declare(*name, Type::Number, false)).collect();
            let body = format!("{} * 2.0 + {}", patterns.join(" - "), this.number(depth));
            Some((patterns, body))
        })
    }

    fn higher_order(&mut self, depth: usize) -> Option<String> {
        let (first, list) = (self.number(depth), self.value(Type::List, 0));
        Some(match self.random.below(5) {
            0 | 1 => format!("apply({first}, {})", self.value(Type::Function, 0)),
            2 => self.binding(1, depth).map(|(names, body)| format!("apply({first}, |{}| {body})", names[0]))?,
            3 => {
                let (names, body) = self.binding(1, depth)?;
                format!("{list}.iter().map(|&{}| {body}).sum::<f32>()", names[0])
            }
            _ => {
                let (names, body) = self.binding(2, depth)?;
                format!("{list}.iter().fold({first}, |{}, &{}| {body})", names[0], names[1])
            }
        })
    }

    fn pattern_match(&mut self, depth: usize) -> Option<String> {
        let (subject, (names, body), other) = (self.number(depth), self.binding(1, depth)?, self.reading());
        let name = &names[0];
        Some(match self.random.below(3) {
            0 => format!("id(match {subject} {{ {name} if {name} > 2.0 => {body}, _ => {other} }})"),
            1 => format!("id(if let Some({name}) = Some({subject}) {{ {body} }} else {{ {other} }})"),
            _ => format!("one_if(matches!({subject}, {name} if {body} > 9.0))"),
        })
    }

    /// `Fields` has one field for each spelling, so a variable can stand for a field, in a literal or a pattern.
    fn shorthand(&mut self, depth: usize) -> Option<String> {
        let (k, given) = self.find(|variable| variable.ty == Type::Number)?;
        let (field, literal) = (self.variables[k].name.spelling, format!("Fields {{ {given}, ..FIELDS }}"));
        if self.random.percent(50) {
            return Some(format!("id({literal}.{field})"));
        }
        let name = self.binder(|_| true)?;
        let bound = self.declare(name, Type::Number, false);
        Some(format!("id(match ({literal}) {{ Fields {{ {bound}, .. }} => {bound} + {} }})", self.number(depth)))
    }

    fn macro_call(&mut self, depth: usize) -> Option<String> {
        Some(match self.random.below(4) {
            0 | 1 => format!("twice!({})", self.whole(depth)),
            2 => format!("one_if(matches!({}, 1.0..=4.0))", self.whole(depth)),
            _ => format!("id(format!({}).len() as f32)", self.format_arguments(depth)?),
        })
    }

    /// A format string that captures a number, or has a named argument, which hides a variable of its name.
    pub fn format_arguments(&mut self, depth: usize) -> Option<String> {
        if self.random.percent(40) {
            let name = self.binder(|_| true)?;
            return Some(format!("\"{{{}}}\", {} = {}", name.spelling, self.write(name), self.number(depth)));
        }
        // A capture has the hygiene of its string.
        let from_caller = self.position.in_fragment;
        let (k, name) =
            self.find(|variable| variable.ty == Type::Number && variable.name.from_caller == from_caller)?;
        // The language borrows what the string names for the whole expression, so the argument may not change it.
        let was_mutable = std::mem::replace(&mut self.variables[k].mutable, false);
        let argument = self.number(depth);
        self.variables[k].mutable = was_mutable;
        Some(format!("\"{{{name}}} {{}}\", {argument}"))
    }

    fn generic_in_type(&mut self, _: usize) -> Option<String> {
        if let Some(float) = self.capital(&[Generic::Float]) {
            return Some(format!("id(size_of::<{float}>() as f32)"));
        }
        Some(format!("id([2.0f32; {}].iter().sum())", self.capital(&[Generic::Const])?))
    }
}

/// A number that depends on a variable and calls nothing.
pub fn read_as_number(ty: Type, name: &str) -> Option<String> {
    Some(match ty {
        Type::Number => name.into(),
        Type::Counter => format!("({name} as f32)"),
        Type::State | Type::StateMut | Type::Guard => format!("{name}.0"),
        Type::List => format!("{name}[0]"),
        Type::Borrow => format!("(*{name})"),
        _ => return None,
    })
}

/// A number from one of a variable's methods.
pub fn ask_for_number(ty: Type, name: &str) -> Option<String> {
    let method = match ty {
        Type::Cell | Type::CellRef => "get()",
        Type::OuterRef | Type::InnerRef | Type::LevelRef => "level()",
        Type::Rated | Type::RatedRef => "rate()",
        Type::List => "iter().sum::<f32>()",
        _ => return None,
    };
    Some(format!("{name}.{method}"))
}
