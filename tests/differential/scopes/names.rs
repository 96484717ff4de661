//! The generator's state, and Rust's rules for what a name means at the place that is being written.

use crate::random::Random;

/// Hygiene makes two variables of one spelling, if one is written in a `macro_rules!` and the other by its caller.
#[derive(Clone, Copy, PartialEq)]
pub struct Name {
    pub spelling: &'static str,
    pub from_caller: bool,
}

/// The types of values. Those that are not Rust's own are in `host.rs`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Nothing,
    /// An `f32` on the host.
    Number,
    Array,
    ArrayRef,
    /// A loop's variable, which is on the device.
    Counter,
    State,
    StateMut,
    /// `fn(f32) -> f32`.
    Function,
    /// A closure that gives a number.
    Closure(&'static [Type]),
    /// `[f32; N]`.
    List,
    Cell,
    CellRef,
    RefCell,
    RefCellRef,
    /// What `RefCell::borrow` gives.
    Borrow,
    Guard,
    OuterRef,
    InnerRef,
    LevelRef,
    /// A parameter whose type implements `Rate`.
    Rated,
    RatedRef,
}

#[derive(Clone, Copy)]
pub struct Variable {
    pub name: Name,
    pub ty: Type,
    pub mutable: bool,
    /// Unless it is moved or borrowed, or cannot be captured. It hides other things of its name all the same.
    pub usable: bool,
    /// It may be a second name for a parameter of the kernel.
    pub may_alias: bool,
    /// It is declared within a host expression.
    pub in_host: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Generic {
    Const,
    /// A const generic that a call infers. It is used only as a value.
    Length,
    Rate,
    Float,
}

#[derive(Clone)]
pub struct Signature {
    pub spelling: &'static str,
    pub is_helper: bool,
    /// Whether calls give the generics by turbofish. Otherwise they infer them.
    pub turbofish: bool,
    pub generics: Vec<(&'static str, Generic)>,
    pub params: Vec<Type>,
    pub returns: Type,
}

/// What limits the code at the place that is being written.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub in_host: bool,
    /// In an argument of the `macro_rules!`, where the macro's own variables are out of reach.
    pub in_fragment: bool,
    /// In an operand, where an array may be borrowed and so cannot be assigned.
    pub in_operand: bool,
    /// An array is yet to be written in this scope, so one must stay in sight.
    pub needs_array: bool,
}

/// A binder may not hide a parameter of the kernel that the same host expression reaches under another name.
/// So each host expression does at most one of these.
#[derive(Clone, Copy, Default)]
pub struct Clash {
    hides_parameter: bool,
    names_alias: bool,
}

pub struct Generator {
    pub random: Random,
    /// The spellings of variables, functions and fields.
    pub pool: Vec<&'static str>,
    /// The spellings of consts, types and generics.
    pub capitals: Vec<&'static str>,
    pub consts: Vec<&'static str>,
    pub aliases: Vec<&'static str>,
    /// What may be called here. A helper is added once it is written, so there is no recursion.
    pub functions: Vec<Signature>,
    pub kernel_params: Vec<Name>,
    /// The arguments for `$e0`, `$e1` and so on. `None` unless a `macro_rules!` makes the program.
    pub fragments: Option<Vec<String>>,
    pub generics: Vec<(&'static str, Generic)>,
    /// Later ones shadow earlier ones.
    pub variables: Vec<Variable>,
    pub position: Position,
    pub clash: Clash,
    /// Multiplies the weight of each form. A program leaves out some forms, so that the others meet often.
    pub emphasis: Vec<usize>,
}

impl Generator {
    pub fn write(&self, name: Name) -> String {
        let dollar = if name.from_caller && !self.position.in_fragment { "$" } else { "" };
        format!("{dollar}{}", name.spelling)
    }

    /// The names of this spelling that can be written here.
    pub fn names(&self, spelling: &'static str) -> Vec<Name> {
        let possible =
            |from_caller: bool| if from_caller { self.fragments.is_some() } else { !self.position.in_fragment };
        [false, true].into_iter().filter(|&it| possible(it)).map(|from_caller| Name { spelling, from_caller }).collect()
    }

    /// Items know no hygiene, so either name reaches one, unless a variable has that name.
    pub fn item(&mut self, spelling: &'static str) -> Option<String> {
        let free = self.names(spelling).into_iter().filter(|name| self.variables.iter().all(|it| it.name != *name));
        let name = self.random.pick_any(free)?;
        Some(self.write(name))
    }

    /// The positions of the variables that can be used here.
    pub fn visible(&self) -> Vec<usize> {
        let is_visible = |&k: &usize| {
            let Variable { name, usable, may_alias, .. } = self.variables[k];
            usable
                && self.names(name.spelling).contains(&name)
                && self.variables[k + 1..].iter().all(|later| later.name != name)
                && !(may_alias && self.clash.hides_parameter)
        };
        (0..self.variables.len()).filter(is_visible).collect()
    }

    /// The position of a variable that fits, and its name as written.
    pub fn find(&mut self, fits: impl Fn(&Variable) -> bool) -> Option<(usize, String)> {
        let k = self.random.pick_any(self.visible().into_iter().filter(|&k| fits(&self.variables[k])))?;
        self.clash.names_alias |= self.position.in_host && self.variables[k].may_alias;
        Some((k, self.write(self.variables[k].name)))
    }

    pub fn variable(&mut self, types: &[Type]) -> Option<String> {
        self.find(|variable| types.contains(&variable.ty)).map(|(_, name)| name)
    }

    /// A name for a new variable.
    pub fn binder(&mut self, fits: impl Fn(Name) -> bool) -> Option<Name> {
        let is_array = |k: &usize| matches!(self.variables[*k].ty, Type::Array | Type::ArrayRef);
        let kept = self.visible().into_iter().rfind(is_array).filter(|_| self.position.needs_array);
        let is_allowed = |name: &Name| {
            kept.is_none_or(|k| self.variables[k].name != *name)
                && !(self.clash.names_alias && self.kernel_params.contains(name))
        };
        let names = self.pool.iter().flat_map(|spelling| self.names(spelling)).filter(is_allowed);
        let names: Vec<Name> = names.filter(|name| fits(*name)).collect();
        let name = self.random.pick_any(names)?;
        self.clash.hides_parameter |= self.position.in_host && self.kernel_params.contains(&name);
        Some(name)
    }

    pub fn binders(&mut self, count: usize) -> Option<Vec<Name>> {
        let mut names = Vec::new();
        for _ in 0..count {
            names.push(self.binder(|name| !names.contains(&name))?);
        }
        Some(names)
    }

    /// Returns the pattern.
    pub fn declare(&mut self, name: Name, ty: Type, mutable: bool) -> String {
        let in_host = self.position.in_host;
        self.variables.push(Variable { name, ty, mutable, usable: true, may_alias: !in_host, in_host });
        format!("{}{}", if mutable { "mut " } else { "" }, self.write(name))
    }

    /// Forgets the variables that `write` declares, and the position that it sets.
    pub fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, position) = (self.variables.len(), self.position);
        let written = write(self);
        self.variables.truncate(outer);
        self.position = position;
        written
    }

    /// Writes a host expression, or a part of one.
    pub fn host<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let written = self.scoped(|this| {
            (this.position.in_host, this.position.needs_array) = (true, false);
            write(this)
        });
        if !self.position.in_host {
            self.clash = Clash::default();
        }
        written
    }

    /// Writes code that must leave variable `k` alone, because it is borrowed mutably.
    pub fn without<T>(&mut self, k: usize, write: impl FnOnce(&mut Self) -> T) -> T {
        self.variables[k].usable = false;
        let written = write(self);
        self.variables[k].usable = true;
        written
    }

    /// The generics of one kind, and the items of the module that they do not hide.
    pub fn capital(&mut self, kinds: &[Generic]) -> Option<&'static str> {
        let is_value = |kind: Generic| matches!(kind, Generic::Const | Generic::Length);
        let items = match kinds[0] {
            Generic::Const | Generic::Length => &self.consts[..],
            Generic::Rate => &self.aliases,
            Generic::Float => &[],
        };
        let rivals: Vec<_> = self.generics.iter().filter(|(_, kind)| is_value(*kind) == is_value(kinds[0])).collect();
        let items = items.iter().filter(|item| rivals.iter().all(|(name, _)| name != *item));
        let generics = rivals.iter().filter(|(_, kind)| kinds.contains(kind)).map(|(name, _)| name);
        self.random.pick_any(items.chain(generics.clone()).chain(generics)).copied()
    }

    /// Tries forms until one can be written here. One with no emphasis is left out.
    pub fn any_form<Form: Copy>(
        &mut self,
        forms: &[(usize, Form)],
        mut write: impl FnMut(&mut Self, Form) -> Option<String>,
    ) -> Option<String> {
        let emphasis = self.emphasis.iter().skip(forms.len());
        let forms: Vec<_> = forms.iter().zip(emphasis).map(|(&(weight, form), more)| (weight * more, form)).collect();
        let tries = if forms.iter().any(|(weight, _)| *weight > 0) { 8 } else { 0 };
        (0..tries).find_map(|_| {
            let form = self.random.weighted(&forms);
            write(self, form)
        })
    }
}
