//! Writes a random valid program. Expressions grow downwards from the type and shape that are wanted, and
//! parameters are declared as they are needed.

mod arrays;
mod collectives;
mod complex;
mod decoys;
mod gradients;
mod helpers;
mod moving;
mod networks;
mod scalars;
mod shapes;
mod statements;

use crate::ast::{Expr, Extent, FREE, Function, Output, Packing, Param, Program, Role, Style, Type};
use crate::number::Ty;
use crate::random::Random;

/// Writes one kind of expression, if there is one of that type.
type Form = fn(&mut Generator, &Type, usize) -> Option<Expr>;

const ELEMENTWISE: [(usize, Form); 5] = [
    (14, Generator::arithmetic),
    (4, Generator::function),
    (3, Generator::conversion),
    (3, Generator::choice),
    (4, Generator::closure_call),
];

const WHOLE_ARRAY: [(usize, Form); 10] = [
    (2, Generator::normalisation),
    (8, Generator::reduction),
    (2, Generator::linear_algebra),
    (2, Generator::pairwise),
    (1, Generator::window),
    (5, Generator::rearrangement),
    (3, Generator::selection),
    (2, Generator::gather),
    (2, Generator::running_sum),
    (1, Generator::source),
];

/// A program has only a few of these, so that most of it still meets the passes that fuse.
const RARE: [(usize, Form); 14] = [
    (8, Generator::over_moving_axis),
    (8, Generator::complex),
    (4, Generator::vector),
    (4, Generator::bits),
    (3, Generator::reshaping),
    (4, Generator::joining),
    (3, Generator::windows),
    (3, Generator::triangle),
    (3, Generator::pointwise_gather),
    (4, Generator::scan),
    (4, Generator::sorting),
    (2, Generator::search),
    (8, Generator::matrix_product),
    (4, Generator::scattered),
];

#[derive(Clone)]
struct Variable {
    name: String,
    of: Type,
    mutable: bool,
    used: bool,
    /// For a loop variable, what it stays below.
    below: Option<Extent>,
}

#[derive(Clone)]
struct Closure {
    name: String,
    params: Vec<Type>,
    returns: Type,
}

struct Generator {
    random: Random,
    program: Program,
    /// The kernel or the helper that is being written.
    function: Function,
    /// How many helpers are begun and not finished.
    open_helpers: usize,
    /// The float type that helpers write as `T`.
    helpers_generic: Option<Ty>,
    has_decoys: bool,
    /// Each program uses a few of the forms, types and extents, so that those meet often.
    forms: Vec<(usize, Form)>,
    types: Vec<Ty>,
    extents: Vec<Extent>,
    /// In a program of many short statements about arrays of one type, as a solver is, that type.
    theme: Option<Type>,
    /// The weights of scatters, and of assignments to moving slices.
    rare_statements: [usize; 2],
    moving: Vec<moving::Moving>,
    locals: Vec<Variable>,
    closures: Vec<Closure>,
    loops: Vec<usize>,
    names: usize,
    /// The variable being assigned, which the right side likes to read.
    target: Option<String>,
    /// Inside a loop in which no element depends on another.
    only_elementwise: bool,
    /// Inside a closure, which must not borrow what is assigned later.
    in_closure: bool,
    in_gradient: bool,
}

pub fn generate(seed: u64, has_decoys: bool) -> Program {
    begin(seed, has_decoys, false).finish()
}

pub fn with_gradients(seed: u64) -> Program {
    begin(seed, false, true).finish()
}

fn begin(seed: u64, has_decoys: bool, differentiates: bool) -> Generator {
    let mut random = Random::new(seed, "program");
    let forms = WHOLE_ARRAY.into_iter().map(|(weight, form)| (weight * random.pick(&[0, 1, 1, 2]), form));
    let mut forms: Vec<(usize, Form)> = forms.chain(ELEMENTWISE).collect();
    forms.extend(RARE.into_iter().filter(|_| random.percent(20)));
    let rare_statements = [(); 2].map(|()| random.pick(&[0, 0, 0, 6]));
    let is_module = random.percent(40);
    forms.push((8 * usize::from(is_module), Generator::helper_call));
    let all = [
        &Ty::FLOATS[..],
        &Ty::INTEGERS,
        &Ty::NARROW,
        &[Ty::F32, Ty::F32, Ty::F32, Ty::F64, Ty::F64, Ty::I32, Ty::Bool],
    ]
    .concat();
    let mut types: Vec<Ty> = (0..random.between(1, 3)).map(|_| random.pick(&all)).collect();
    if differentiates {
        types.splice(..1, [random.pick(&[Ty::F32, Ty::F64, Ty::F64]); 6]);
    }
    let mut extents: Vec<Extent> = (0..=random.below(FREE)).map(|id| Extent::Free { id, plus: 0, step: 1 }).collect();
    extents.extend(random.percent(35).then(|| Extent::Fixed(random.between(1, 4))));
    let generic = (types[0].is_float() && random.percent(20)).then_some(types[0]);
    let helpers_generic = generic.or((types[0].is_float() && random.percent(50)).then_some(types[0]));
    let declares = random.percent(75);
    let packing = random.pick(&[Packing::Plain, Packing::Plain, Packing::Struct, Packing::List]);
    let [has_any_rank, matches, unrolls, imports] = [3, 15, 15, 40].map(|chance| random.percent(chance));
    let style = Style { packing: if is_module { packing } else { Packing::Plain }, has_any_rank, matches, unrolls };
    Generator {
        random,
        program: Program { seed, is_module, imports, differentiates, ..Program::default() },
        function: Function { name: "f".into(), generic, declares, style, ..Function::default() },
        open_helpers: 0,
        helpers_generic,
        has_decoys,
        forms,
        types,
        extents,
        theme: None,
        rare_statements,
        moving: vec![],
        locals: vec![],
        closures: vec![],
        loops: vec![],
        names: 0,
        target: None,
        only_elementwise: false,
        in_closure: false,
        in_gradient: false,
    }
}

impl Type {
    fn new(ty: Ty, shape: &[Extent]) -> Type {
        Type { ty, shape: shape.into() }
    }

    fn holding(&self, ty: Ty) -> Type {
        Type::new(ty, &self.shape)
    }

    fn shaped(&self, shape: &[Extent]) -> Type {
        Type::new(self.ty, shape)
    }
}

impl Generator {
    fn finish(mut self) -> Program {
        self.theme = Some(self.any_type()).filter(|of| !of.shape.is_empty() && self.random.percent(55));
        let updated = self.random.pick(if self.program.differentiates { &[0, 0, 0, 1] } else { &[0, 1, 1, 2] });
        for _ in 0..updated {
            let of = self.any_type();
            self.parameter(&of, Role::Mutable);
        }
        let count = self.random.below(4) + if self.theme.is_some() { 3 } else { updated };
        self.function.body = self.host_calls();
        let draw = self.draw();
        self.function.body.extend(draw);
        let statements = self.statements(if self.program.differentiates { updated } else { count }, 2);
        self.function.body.extend(statements);
        let gradient = if self.program.differentiates { self.gradient(0) } else { None };
        self.function.body.extend(gradient.into_iter().flatten());
        let mut outputs = Vec::new();
        if !self.program.differentiates && (updated == 0 || self.random.percent(40)) {
            let of = self.any_type();
            outputs.push((self.expr(&of, 3), of));
        }
        // What nothing reads would be removed unseen.
        let unread = self.locals.iter().filter(|local| local.mutable || !local.used);
        outputs.extend(unread.map(|local| (Expr::Name(local.name.clone()), local.of.clone())));
        for (value, of) in outputs {
            let to_host = of.shape.is_empty() && self.random.percent(50);
            self.function.outputs.push(Output { value, of, to_host });
        }
        self.program.kernel = self.function;
        if self.has_decoys {
            decoys::surround(&mut self.program);
        }
        self.program
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn parameter(&mut self, of: &Type, role: Role) -> Expr {
        let name = self.name(if role == Role::Host { "h" } else { "p" });
        self.function.params.push(Param { name: name.clone(), of: of.clone(), role });
        Expr::Name(name)
    }

    fn any_ty(&mut self) -> Ty {
        self.theme.as_ref().map_or_else(|| self.random.pick(&self.types), |theme| theme.ty)
    }

    fn any_number(&mut self) -> Ty {
        self.random.pick_any(self.types.iter().copied().filter(|ty| *ty != Ty::Bool)).unwrap_or(Ty::I32)
    }

    fn any_extent(&mut self) -> Extent {
        match self.random.pick(&self.extents) {
            Extent::Free { id, plus, .. } if self.random.percent(4) => Extent::Free { id, plus, step: 2 },
            extent => extent,
        }
    }

    fn any_type(&mut self) -> Type {
        if let Some(theme) = &self.theme {
            return if self.random.percent(80) { theme.clone() } else { theme.shaped(&[]) };
        }
        let rank = self.random.weighted(&[(4, 0), (8, 1), (7, 2), (2, 3)]);
        Type { ty: self.any_ty(), shape: (0..rank).map(|_| self.any_extent()).collect() }
    }

    /// Makes the inputs large enough for `extent` to be `len` or more, if that can be done.
    fn require(&mut self, extent: Extent, len: i64) -> Option<()> {
        let Extent::Free { id, plus, step } = extent else {
            return (extent.given([0; FREE]) as i64 >= len).then_some(());
        };
        self.program.least[id] = self.program.least[id].max(((len - 1) * step + 1).max(0) - plus);
        Some(())
    }

    /// The value of an extent, on the host.
    fn length(&mut self, extent: Extent) -> Expr {
        let Extent::Free { id, plus, step } = extent else { return Expr::int(extent.given([0; FREE]) as i64) };
        let having = self.function.params.iter().filter(|param| param.of.shape.contains(&extent));
        if let Some(param) = self.random.pick_any(having).filter(|_| self.random.percent(70)) {
            let ask = |what: &str| Expr::Method(what.into(), vec![Expr::Name(param.name.clone())]);
            let k = param.of.shape.iter().position(|own| *own == extent).unwrap() as i64;
            return if param.of.shape.len() == 1 { ask("len") } else { ask("shape").index(vec![at(k)]) };
        }
        let (free, plus) = (Expr::Name(format!("n{id}")), plus + step - 1);
        let sum =
            if plus == 0 { free } else { Expr::call(if plus < 0 { "-" } else { "+" }, [free, Expr::int(plus.abs())]) };
        if step == 1 { sum } else { Expr::call("/", [sum, Expr::int(step)]) }
    }

    /// A function of the language, in either spelling.
    fn call(&mut self, name: &str, args: impl Into<Vec<Expr>>) -> Expr {
        let method = name.starts_with(char::is_alphabetic) && name != "neg" && self.random.percent(60);
        if method { Expr::Method(name.into(), args.into()) } else { Expr::call(name, args) }
    }

    fn expr(&mut self, of: &Type, depth: usize) -> Expr {
        let mut expr = None;
        while expr.is_none() && depth > 0 && self.random.percent(92) {
            let usual: &[_] = if self.only_elementwise { &ELEMENTWISE } else { &self.forms };
            let form = self.random.weighted(if of.moves() { &moving::FORMS } else { usual });
            expr = form(self, of, depth - 1);
        }
        Expr::Typed(of.clone(), Box::new(expr.unwrap_or_else(|| self.leaf(of))))
    }

    fn variables(&self) -> Vec<Variable> {
        let params = self.function.params.iter().map(|param| Variable {
            name: param.name.clone(),
            of: param.of.clone(),
            mutable: param.role == Role::Mutable,
            used: param.role != Role::Mutable,
            below: None,
        });
        params.chain(self.locals.iter().cloned()).filter(|variable| !(self.in_closure && variable.mutable)).collect()
    }

    fn leaf(&mut self, of: &Type) -> Expr {
        if of.moves() {
            return self.moving_leaf(of);
        }
        let variables = self.variables();
        let appeal = |x: &Variable| {
            let fits = if x.of.ty == of.ty { 3 } else { 1 } * if x.of.shape == of.shape { 2 } else { 1 };
            fits * if self.target.as_ref() == Some(&x.name) { 6 } else { 1 + 3 * usize::from(x.mutable || !x.used) }
        };
        let weighted: Vec<(usize, &Variable)> = variables.iter().map(|x| (appeal(x), x)).collect();
        for _ in 0..if variables.is_empty() || self.random.percent(15) { 0 } else { variables.len().min(4) } {
            let variable = self.random.weighted(&weighted);
            if let Some(expr) = self.adapt(Expr::Name(variable.name.clone()), &variable.of, &of.shape) {
                self.locals.iter_mut().filter(|local| local.name == variable.name).for_each(|local| local.used = true);
                return self.convert(expr, variable.of.ty, of.ty);
            }
        }
        let stored = of.shaped(&of.shape.iter().copied().filter(|extent| *extent != Extent::Unit).collect::<Vec<_>>());
        let role = if of.shape.is_empty() && !Ty::NARROW.contains(&of.ty) && self.random.percent(60) {
            Role::Host
        } else {
            Role::Input
        };
        let fresh = self.parameter(&stored, role);
        self.insert_units(fresh, &of.shape)
    }
}

fn at(position: i64) -> crate::ast::Pick {
    crate::ast::Pick::At(Expr::int(position))
}
