//! Bindings, assignments and control flow. Every loop ends within a few trips, or after one pass over an axis.

use super::{Closure, Generator, Variable};
use crate::ast::{Expr, Extent, Head, Jump, Pick, Role, Stmt, Type};
use crate::number::{Num, Ty};
use crate::tensor::spliced;

type Form = fn(&mut Generator, usize) -> Option<Vec<Stmt>>;

impl Generator {
    /// `depth` is how much deeper control flow may nest.
    pub(super) fn statements(&mut self, count: usize, depth: usize) -> Vec<Stmt> {
        let mut statements = Vec::new();
        while statements.len() < count {
            let nests = usize::from(depth > 0 && self.variables().iter().any(|variable| variable.mutable));
            let [scatters, moves] = self.rare_statements.map(|it| if self.only_elementwise { 0 } else { it });
            let forms: [(usize, Form); 21] = [
                (usize::from(self.open_helpers == 0 && self.random.percent(30)), Self::assertion),
                (scatters, Self::scatter),
                (moves, Self::moving_assignment),
                (moves * nests / 2, Self::triangular_loop),
                (if depth == 2 { 8 } else { 4 }, Self::binding),
                (1, Self::closure),
                (8, Self::assignment),
                (3, Self::snapshot),
                (usize::from(!self.only_elementwise), Self::shifted_reductions),
                (usize::from(!self.only_elementwise) * nests, Self::layers),
                (usize::from(!self.only_elementwise) * nests, Self::decoding),
                (2, Self::exchange),
                (usize::from(!self.only_elementwise) * (1 + self.loops.len()), Self::trial),
                (usize::from(!self.only_elementwise) * (1 + depth) * nests, Self::row_loop),
                (usize::from(!self.only_elementwise) * (1 + depth) * nests, Self::recurrence),
                (if self.only_elementwise { 0 } else { 1 + 3 * self.loops.len() }, Self::stencil),
                (3 * nests, Self::branch),
                ((2 + 3 * depth) * nests, Self::repetition),
                (5, Self::jump),
                (5 * usize::from(self.program.is_module), Self::update),
                (
                    20 * usize::from(
                        self.program.differentiates && depth < 2 && self.open_helpers == 0 && !self.in_gradient,
                    ),
                    Self::gradient,
                ),
            ];
            statements.extend(self.random.weighted(&forms)(self, depth).into_iter().flatten());
        }
        statements
    }

    /// Ends with an assignment, so that it has an effect.
    pub(super) fn block(&mut self, depth: usize) -> Vec<Stmt> {
        let outer = (self.locals.len(), self.closures.len());
        let count = self.random.below(if self.theme.is_some() { depth + 3 } else { 3 });
        let mut statements = self.statements(count, depth - 1);
        let stencil = self.theme.is_some() && !self.only_elementwise && self.random.percent(30);
        let last: Form = if stencil { Self::stencil } else { Self::assignment };
        statements.extend((0..8).find_map(|_| last(self, depth)).into_iter().flatten());
        self.locals.truncate(outer.0);
        self.closures.truncate(outer.1);
        statements
    }

    pub(super) fn declare(&mut self, name: &str, of: Type, mutable: bool, below: Option<Extent>) {
        self.locals.push(Variable { name: name.into(), of, mutable, used: false, below });
    }

    pub(super) fn any_mutable(&mut self) -> Option<Variable> {
        self.random.pick_any(self.variables().into_iter().filter(|variable| variable.mutable))
    }

    fn shallow(&mut self, of: &Type) -> Expr {
        let depth = self.random.pick(if self.theme.is_some() { &[0, 1, 1, 2][..] } else { &[0, 1, 1, 2, 2, 3] });
        self.expr(of, depth)
    }

    fn condition(&mut self) -> Expr {
        // A test of a counter goes both ways within one call.
        let counter = self.random.pick_any(self.locals.iter().filter(|local| local.name.starts_with('i')));
        if let Some(Variable { name, of, .. }) = counter.filter(|_| self.random.percent(50)) {
            let bound = Expr::Bare(of.ty, Num::Int(self.random.pick(&[1, 1, 2])));
            return Expr::call(self.random.word("== != < >"), [Expr::Name(name.clone()), bound]);
        }
        let depth = self.random.pick(&[1, 1, 2]);
        self.expr(&Type::new(Ty::Bool, &[]), depth)
    }

    /// It nearly always holds. Its condition is on the device, or it would be Rust's own.
    fn assertion(&mut self, _: usize) -> Option<Vec<Stmt>> {
        let either = Expr::call("|", [self.parameter(&Type::new(Ty::Bool, &[]), Role::Input), self.condition()]);
        Some(vec![Stmt::Assert(Expr::call("|", [either, self.condition()]))])
    }

    /// The kernel's first draw, which is the one that the evaluator can repeat.
    pub(super) fn draw(&mut self) -> Option<Stmt> {
        let (of, name) = (Some(self.any_type()).filter(|_| self.random.percent(12))?, self.name("v"));
        let shape = Expr::List(of.shape.iter().map(|&extent| self.length(extent)).collect());
        let value = match of.ty.is_float() {
            true => Expr::call("random.uniform::<f32>", [shape]).cast(of.ty),
            false => self.convert(Expr::call("random.bits::<u32>", [shape]), Ty::U32, of.ty),
        };
        self.function.draws = true;
        self.declare(&name, of, false, None);
        Some(Stmt::Let { mutable: false, bindings: vec![(name, value)] })
    }

    fn binding(&mut self, _: usize) -> Option<Vec<Stmt>> {
        let mutable = self.random.percent(50);
        let (mut bindings, mut types) = (Vec::new(), Vec::new());
        for _ in 0..self.random.pick(&[1, 1, 1, 1, 2]) {
            let like = self.random.pick_any(self.variables()).filter(|_| self.random.percent(60));
            let mut of = like.as_ref().map_or_else(|| self.any_type(), |variable| variable.of.clone());
            let shadowed = like.filter(|x| x.name.starts_with('v') && x.mutable == mutable && bindings.is_empty());
            let name = match shadowed.filter(|_| self.random.percent(30)) {
                Some(variable) => variable.name,
                None => {
                    of = if mutable && self.random.percent(70) { of } else { self.narrowed(&of) };
                    self.name("v")
                }
            };
            bindings.push((name, self.shallow(&of)));
            types.push(of);
        }
        bindings.iter().zip(types).for_each(|((name, _), of)| self.declare(name, of, mutable, None));
        Some(vec![Stmt::Let { mutable, bindings }])
    }

    /// A softmax's denominators, and another reduction of the same shifted values, which one pass can share.
    fn shifted_reductions(&mut self, _: usize) -> Option<Vec<Stmt>> {
        let of = Some(self.any_type()).filter(|of| of.ty.is_float())?;
        let (k, x) = (self.any_axis(&of)?, self.expr(&of, 0));
        let (axis, op) = (|| Expr::int(k as i64), self.random.word("sum min"));
        let shifted = Expr::call("-", [x.clone(), self.call("max_keepdim", [x, axis()])]);
        let sums = self.call("sum_axis", [Expr::call("exp", [shifted.clone()]), axis()]);
        let bindings = vec![(self.name("v"), sums), (self.name("v"), self.call(op, [shifted]))];
        self.declare(&bindings[0].0, of.shaped(&spliced(&of.shape, k, 1, &[])), false, None);
        self.declare(&bindings[1].0, of.shaped(&[]), false, None);
        Some(vec![Stmt::Let { mutable: false, bindings }])
    }

    fn closure(&mut self, _: usize) -> Option<Vec<Stmt>> {
        let (outer, returns) = (self.locals.len(), self.any_type());
        let types: Vec<Type> = (0..self.random.between(1, 2)).map(|_| self.narrowed(&returns)).collect();
        let params: Vec<String> = types.iter().map(|_| self.name("a")).collect();
        params.iter().zip(&types).for_each(|(name, of)| self.declare(name, of.clone(), false, None));
        self.in_closure = true;
        let body = self.expr(&returns, 2);
        self.in_closure = false;
        self.locals.truncate(outer);
        let name = self.name("g");
        self.closures.push(Closure { name: name.clone(), params: types, returns });
        Some(vec![Stmt::Closure { name, params, body }])
    }

    fn assignment(&mut self, _: usize) -> Option<Vec<Stmt>> {
        let variable = self.any_mutable()?;
        self.assignment_to(variable)
    }

    fn assignment_to(&mut self, Variable { name, mut of, .. }: Variable) -> Option<Vec<Stmt>> {
        let mut picks = Vec::new();
        if !self.only_elementwise && self.random.percent(50) {
            for extent in std::mem::take(&mut of.shape) {
                let counted = self.locals.iter().any(|local| local.below == Some(extent));
                if self.random.percent(if counted { 70 } else { 25 }) {
                    picks.push(self.position(extent, 1)?);
                    continue;
                }
                let part = extent.plus(-self.random.between(0, 2)).unwrap_or(extent);
                picks.push(self.range(extent, part).unwrap_or(Pick::ALL));
                of.shape.push(part);
            }
        }
        let op = if self.random.percent(50) { "" } else { self.operator(of.ty) };
        let replaces_local = op.is_empty() && picks.is_empty() && name.starts_with('v');
        self.target = Some(name.clone());
        let value = if replaces_local || self.random.percent(70) { self.shallow(&of) } else { self.operand(&of, 2) };
        self.target = None;
        Some(vec![Stmt::Assign { name, picks, op, value: self.right_side(op, of.ty, value) }])
    }

    /// Keeps a variable's value for use after it has been assigned.
    fn snapshot(&mut self, _: usize) -> Option<Vec<Stmt>> {
        let (variable, name) = (self.any_mutable()?, self.name("v"));
        let mutable = self.random.percent(25);
        self.declare(&name, variable.of, mutable, None);
        Some(vec![Stmt::Let { mutable, bindings: vec![(name, Expr::Name(variable.name))] }])
    }

    /// Changes a copy of a variable, and keeps the change if a scalar says so.
    fn trial(&mut self, _: usize) -> Option<Vec<Stmt>> {
        let (variable, name) = (self.any_mutable()?, self.name("v"));
        let change = self.assignment_to(Variable { name: name.clone(), ..variable.clone() })?;
        let (old, new) = (Expr::Name(variable.name.clone()), Expr::Name(name.clone()));
        let copy = Stmt::Let { mutable: true, bindings: vec![(name, old.clone())] };
        let value = Expr::If(Box::new(if self.random.percent(70) {
            [self.condition(), new, old]
        } else {
            [self.condition(), old, new]
        }));
        Some([vec![copy], change, vec![Stmt::Assign { name: variable.name, picks: vec![], op: "", value }]].concat())
    }

    /// A loop in which each row of a matrix depends on that row alone.
    fn row_loop(&mut self, _: usize) -> Option<Vec<Stmt>> {
        let Variable { name, of, .. } = self.any_mutable().filter(|it| it.of.ty != Ty::Bool)?;
        let &[rows, columns] = &of.shape[..] else { return None };
        if of.shape.contains(&Extent::Unit) {
            return None;
        }
        let (x, mut body) = (Expr::Name(name.clone()), Vec::new());
        let along = |name: &str, x: Expr, axis: i64| Expr::Method(name.into(), vec![x, Expr::int(axis)]);
        for _ in 0..self.random.between(1, 3) {
            let mut picks = Vec::new();
            let value = match self.random.below(4) {
                0 => Expr::call("-", [x.clone(), along(self.random.word("sum_keepdim max_keepdim"), x.clone(), 1)]),
                1 => Expr::call("+", [self.shuffled(x.clone(), 1, 2), self.expr(&of, 0)]),
                2 => {
                    let matrices = self.expr(&of.shaped(&[rows, columns, columns]), 0);
                    along("sum_axis", Expr::call("*", [matrices, along("insert_axis", x.clone(), 1)]), 2)
                }
                _ => {
                    picks = vec![Pick::ALL, self.position(columns, 0)?];
                    along("sum_axis", x.clone(), 1)
                }
            };
            body.push(Stmt::Assign { name: name.clone(), picks, op: self.random.pick(&["", "", "+"]), value });
        }
        let range =
            Box::new([0, self.random.pick(&[0, 1, 2, 3, 3])].map(|end| Expr::Literal(Ty::Usize, Num::Int(end))));
        let head = Head::For { name: self.name("i"), range, reversed: false, step: 1 };
        Some(vec![Stmt::Loop { label: self.names, head, body }])
    }

    /// A loop along one axis of an array, in which each slice follows from the one before.
    fn recurrence(&mut self, _: usize) -> Option<Vec<Stmt>> {
        let Variable { name, of, .. } =
            self.any_mutable().filter(|it| it.of.ty != Ty::Bool && it.of.shape.len() > 1)?;
        let axis = self.random.pick(&[0, of.shape.len() - 1, of.shape.len() - 1]);
        let (extent, part) = (of.shape[axis], of.shaped(&spliced(&of.shape, axis, 1, &[])));
        if of.shape.contains(&Extent::Unit) {
            return None;
        }
        let (counter, label) = (self.name("i"), self.names);
        let at = |index: Expr| spliced(&vec![Pick::ALL; of.shape.len()], axis, 1, &[Pick::At(index)]);
        let now = Expr::Name(counter.clone());
        let (before, mut body) = (Expr::call("-", [now.clone(), Expr::int(1)]), Vec::new());
        for _ in 0..self.random.between(1, 2) {
            let (to, from) = if self.random.percent(75) { (&now, &before) } else { (&before, &now) };
            let other = Expr::Index(Box::new(Expr::Name(name.clone())), at(from.clone()));
            let value = Expr::call(self.random.word("+ -"), [other, self.expr(&part, 0)]);
            body.push(Stmt::Assign {
                name: name.clone(),
                picks: at(to.clone()),
                op: self.random.pick(&["", "+"]),
                value,
            });
        }
        let range = Box::new([Expr::Bare(Ty::Usize, Num::Int(1)), self.length(extent).cast(Ty::Usize)]);
        let head = Head::For { name: counter, range, reversed: self.random.percent(30), step: 1 };
        Some(vec![Stmt::Loop { label, head, body }])
    }

    /// Gives each of two variables a value made from the other's.
    fn exchange(&mut self, _: usize) -> Option<Vec<Stmt>> {
        let (a, b) = (self.any_mutable()?, self.any_mutable()?);
        let mut from = |source: &Variable, to: &Variable| {
            let value = self.adapt(Expr::Name(source.name.clone()), &source.of, &to.of.shape)?;
            Some((self.name("v"), self.convert(value, source.of.ty, to.of.ty)))
        };
        let bindings = vec![from(&b, &a)?, from(&a, &b)?];
        let assign =
            |name, k: usize| Stmt::Assign { name, picks: vec![], op: "", value: Expr::Name(bindings[k].0.clone()) };
        Some(vec![Stmt::Let { mutable: false, bindings: bindings.clone() }, assign(a.name, 0), assign(b.name, 1)])
    }

    /// Replaces an array, or its interior, by a function of each element's neighbours.
    fn stencil(&mut self, _: usize) -> Option<Vec<Stmt>> {
        let Variable { name, of, .. } = self.any_mutable().filter(|variable| !variable.of.shape.is_empty())?;
        let (mut part, mut picks) = (of.clone(), Vec::new());
        let interior = self.random.percent(55);
        for extent in part.shape.iter_mut().filter(|_| interior) {
            *extent = extent.plus(-2).filter(|inner| self.require(*inner, 0).is_some())?;
            picks.push(Pick::Range(Some(Expr::int(1)), Some(Expr::int(-1))));
        }
        let moved = self.adapt(Expr::Name(name.clone()), &of, &part.shape)?;
        let moved = if interior { moved } else { self.shuffled(moved, 0, of.shape.len()) };
        let op = self.random.word(if of.ty == Ty::Bool { "^" } else { "+ -" });
        let value = Expr::call(op, [moved, self.expr(&part, 0)]);
        Some(vec![Stmt::Assign { name, picks, op: "", value: Expr::Typed(part, Box::new(value)) }])
    }

    fn branch(&mut self, depth: usize) -> Option<Vec<Stmt>> {
        let (condition, then) = (self.condition(), self.block(depth));
        let otherwise = if self.random.percent(40) { self.block(depth) } else { vec![] };
        Some(vec![Stmt::If { condition, then, otherwise }])
    }

    fn jump(&mut self, _: usize) -> Option<Vec<Stmt>> {
        let label = Some(self.random.pick_any(&self.loops).copied()?).filter(|_| self.random.percent(50));
        let label = label.filter(|_| !self.program.differentiates);
        let condition = self.condition();
        let mut then = if self.random.percent(30) { self.assignment(0)? } else { vec![] };
        then.push(Stmt::Jump(Jump { breaks: self.random.percent(55) && !self.program.differentiates, label }));
        Some(vec![Stmt::If { condition, then, otherwise: vec![] }])
    }

    fn repetition(&mut self, depth: usize) -> Option<Vec<Stmt>> {
        let (outer, was_elementwise) = (self.locals.len(), self.only_elementwise);
        self.only_elementwise |= self.random.percent(25);
        let (name, label) = (self.name("i"), self.names);
        let mut ty = self.random.pick(&[Ty::Usize, Ty::Usize, Ty::I32, Ty::U32, Ty::I64]);
        let trips = Expr::Literal(ty, Num::Int(self.random.pick(&[0, 1, 2, 2, 3, 3, 4, 5])));
        let (mut before, mut body) = (Vec::new(), Vec::new());
        let head = if self.random.percent(65) || self.program.differentiates {
            let (end, below) = match self.random.below(10) {
                0..3 => {
                    let extent = self.random.pick(&self.extents);
                    ty = Ty::Usize;
                    (self.length(extent).cast(ty), Some(extent))
                }
                3..5 if !self.program.differentiates => {
                    (Expr::call("%", [self.expr(&Type::new(ty, &[]), 1), Expr::Bare(ty, Num::Int(5))]), None)
                }
                _ => (trips, None),
            };
            self.declare(&name, Type::new(ty, &[]), false, below);
            let range = Box::new([Expr::Bare(ty, Num::Int(self.random.pick(&[0, 0, 0, 1]))), end]);
            Head::For { name, range, reversed: self.random.percent(20), step: self.random.pick(&[1, 1, 1, 1, 2, 3]) }
        } else {
            self.declare(&name, Type::new(ty, &[]), false, None);
            let more = Expr::call("<", [Expr::Name(name.clone()), trips]);
            before.push(Stmt::Let { mutable: true, bindings: vec![(name.clone(), Expr::Literal(ty, Num::Int(0)))] });
            body.push(Stmt::Assign { name, picks: vec![], op: "+", value: Expr::Bare(ty, Num::Int(1)) });
            match self.random.below(3) {
                0 => Head::While(more),
                1 => Head::While(Expr::call("&&", [more, self.condition()])),
                _ => {
                    let then = vec![Stmt::Jump(Jump { breaks: true, label: None })];
                    body.push(Stmt::If { condition: Expr::call("!", [more]), then, otherwise: vec![] });
                    Head::Forever
                }
            }
        };
        self.loops.push(label);
        body.extend(self.block(depth));
        self.loops.pop();
        self.locals.truncate(outer);
        self.only_elementwise = was_elementwise;
        before.push(Stmt::Loop { label, head, body });
        Some(before)
    }
}
