//! Writes a program as Rust.

use crate::ast::{
    Decoy, Expr, Extent, FREE, Function, Gradient, Head, HelperCall, Item, Packing, Pick, Program, Role, Stmt, Type,
};
use crate::number::{Num, Ty};

fn joined(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

fn tuple(items: impl ExactSizeIterator<Item = String>) -> String {
    if items.len() == 1 { joined(items) } else { format!("({})", joined(items)) }
}

impl Program {
    /// The decoys, then the item under `#[fuse]`.
    pub fn text(&self) -> String {
        let decoys: String = self.decoys.iter().map(|decoy| decoy.declaration() + "\n").collect();
        let kernel = format!("{}pub {}", self.kernel.packed(), self.kernel.text(self.kernel.needs_device()));
        if !self.is_module {
            return format!("{decoys}#[fuse]\n{kernel}");
        }
        let module = |head: &str, items: String| {
            format!(
                "{head} {{\n    use super::*;\n{}}}\n",
                String::from_iter(items.lines().map(|line| format!("    {line}\n")))
            )
        };
        let helpers =
            |head: &str| String::from_iter(self.helpers.iter().map(|helper| format!("{head}{}", helper.text(false))));
        if !self.imports {
            return decoys + &module("#[fuse]\npub mod kernels", helpers("") + &kernel);
        }
        decoys
            + &module("#[fuse(export)]\npub mod library", helpers("#[fuse(inline)]\npub "))
            + &module("#[fuse(import(library))]\npub mod kernels", format!("use super::library::*;\n{kernel}"))
    }

    /// All that a batch needs. The decoys have a module of their own, so that they cannot break the glue.
    pub fn source(&self) -> String {
        format!("mod scope {{\nuse ::gpu_fuse::*;\n{}}}\n{}", self.text(), self.glue())
    }

    /// The function through which the worker calls the kernel.
    fn glue(&self) -> String {
        let kernel = &self.kernel;
        let mut text = String::from("pub fn run(call: &mut crate::worker::Call) -> gpu_fuse::Result<()> {\n");
        let mut args: Vec<String> = kernel.needs_device().then(|| "&call.device".into()).into_iter().collect();
        let mut updated = String::new();
        for param in &kernel.params {
            let (name, ty, rank) = (&param.name, param.of.ty.name(), param.of.shape.len());
            text += &format!("let mut {name} = call.argument::<{ty}>()?;\n");
            args.push(match param.role {
                Role::Host => format!("{name}.buffer.get(0)?"),
                Role::Mutable => format!("&mut {name}.view_mut::<{rank}>()?"),
                _ => format!("&{name}.view::<{rank}>()?"),
            });
            if param.role == Role::Mutable {
                updated += &format!("call.reply(&{name}.buffer)?;\n");
            }
        }
        if kernel.packing() != Packing::Plain {
            let field = |(param, arg): (&crate::ast::Param, &String)| {
                format!("{}: {}", param.name, arg.trim_start_matches("&mut ").trim_start_matches('&'))
            };
            let given = format!("scope::kernels::Given {{ {} }}", joined(kernel.params.iter().zip(&args).map(field)));
            args = vec![if kernel.packing() == Packing::List {
                format!("&mut [{given}]")
            } else {
                format!("&mut {given}")
            }];
        }
        args.extend(kernel.draws.then(|| format!("&mut Random::new({})", crate::random::DRAWN)));
        args.extend((0..FREE).map(|id| format!("call.free[{id}]")));
        let generics = kernel.generic.map(Ty::name).into_iter().chain(kernel.any_rank().map(|rank| rank.to_string()));
        let generics = format!("::<{}>", joined(generics));
        let results = tuple((0..kernel.outputs.len()).map(|k| format!("r{k}")));
        let path = if self.is_module { "scope::kernels::f" } else { "scope::f" };
        text += &format!("let results = {path}{generics}({});\nlet results = call.wait(results);\n", joined(args));
        text += &format!("{updated}let {results} = results?;\n");
        for (k, output) in kernel.outputs.iter().enumerate() {
            let array = if output.to_host { format!("Scalar::new(&Device::cpu(), r{k})?") } else { format!("r{k}") };
            text += &format!("call.reply(&{array})?;\n");
        }
        text + "Ok(())\n}\n"
    }
}

impl Decoy {
    /// It names types by their full paths, since other decoys may hide them.
    fn declaration(&self) -> String {
        let (name, (ty, value)) = (&self.name, self.value);
        let (ty, value) = (format!("::core::primitive::{}", ty.name()), literal(value, &ty.name(), &ty.name()));
        match self.item {
            Item::Const => format!("const {name}: {ty} = {value};"),
            Item::Static => format!("static {name}: {ty} = {value};"),
            Item::Function => format!("fn {name}() -> {ty} {{ {value} }}"),
            Item::Macro => format!("macro_rules! {name} {{ () => {{ {value} }} }}"),
            Item::Module => format!("mod {name} {{ pub const VALUE: {ty} = {value}; }}"),
            Item::Struct => format!("struct {name}; impl {name} {{ pub const VALUE: {ty} = {value}; }}"),
            Item::Alias => format!("type {name} = {ty};"),
            Item::Trait => format!("trait {name} {{}}"),
            Item::Method => format!(
                "trait Has_{name}: ::core::marker::Sized {{ fn {name}(self) {{}} }} impl<Any> Has_{name} for Any {{}}"
            ),
        }
    }

    fn reading(&self) -> String {
        let name = &self.name;
        match self.item {
            Item::Const | Item::Static => name.clone(),
            Item::Function => format!("{name}()"),
            Item::Macro => format!("{name}!()"),
            Item::Module | Item::Struct => format!("{name}::VALUE"),
            Item::Alias | Item::Trait | Item::Method => panic!("{self:?} has no value to read"),
        }
    }
}

impl Function {
    pub fn text(&self, takes_device: bool) -> String {
        let params = self.params.iter().map(|param| match param.role {
            Role::Host => format!("{}: {}", param.name, self.ty(param.of.ty)),
            Role::Mutable => format!("{}: &mut {}", param.name, self.array(&param.of)),
            _ => format!("{}: &{}", param.name, self.array(&param.of)),
        });
        let given = format!("Given<'_{}>", if self.generic.is_some() { ", T" } else { "" });
        let params = match self.packing() {
            Packing::Plain => params.collect(),
            Packing::Struct => vec![format!("given: &mut {given}")],
            Packing::List => vec![format!("given: &mut [{given}]")],
        };
        let device = takes_device.then(|| "device: &Device".into());
        let random = self.draws.then(|| "random: &mut gpu_fuse::Random".into());
        let params =
            joined(device.into_iter().chain(params).chain(random).chain((0..FREE).map(|id| format!("n{id}: usize"))));
        let generics = [self.generic.map(|_| "T: Float"), self.any_rank().map(|_| "const R: usize")];
        let generics = joined(generics.into_iter().flatten().map(String::from));
        let generics = if generics.is_empty() { generics } else { format!("<{generics}>") };
        let (mut returns, mut body) = (String::new(), self.declarations() + &self.statements(&self.body, 1));
        if !self.outputs.is_empty() {
            let types = self.outputs.iter().map(|x| if x.to_host { self.ty(x.of.ty) } else { self.array(&x.of) });
            returns = format!(" -> {}", tuple(types));
            body += &format!("    {}\n", tuple(self.outputs.iter().map(|output| self.expr(&output.value))));
        }
        format!("fn {}{generics}({params}){returns} {{\n{body}}}\n", self.name)
    }

    /// Its style's, if a struct can have its parameters.
    fn packing(&self) -> Packing {
        let mut arrays = self.params.iter().filter(|param| param.role != Role::Host);
        if arrays.any(|param| self.generic.is_none_or(|ty| ty == param.of.ty)) {
            self.style.packing
        } else {
            Packing::Plain
        }
    }

    fn any_rank(&self) -> Option<usize> {
        let first = self.params.first().filter(|param| param.role != Role::Host)?;
        (self.style.has_any_rank && self.packing() == Packing::Plain).then_some(first.of.shape.len())
    }

    /// The struct that has its parameters.
    fn packed(&self) -> String {
        let fields = self.params.iter().map(|crate::ast::Param { name, of, role }| match role {
            Role::Host => format!("pub {name}: {}", self.ty(of.ty)),
            Role::Mutable => format!("pub {name}: ViewMut<'a, {}, {}>", self.ty(of.ty), of.shape.len()),
            _ => format!("pub {name}: View<'a, {}, {}>", self.ty(of.ty), of.shape.len()),
        });
        let generic = if self.generic.is_some() { ", T: Float" } else { "" };
        let text = format!("pub struct Given<'a{generic}> {{ {} }}\n", joined(fields));
        if self.packing() == Packing::Plain { String::new() } else { text }
    }

    /// How the body names a variable.
    fn variable(&self, name: &str) -> String {
        match self.packing() {
            Packing::Struct if self.is_param(name) => format!("given.{name}"),
            Packing::List if self.is_param(name) => format!("given[0].{name}"),
            _ => name.into(),
        }
    }

    fn is_param(&self, name: &str) -> bool {
        self.params.iter().any(|param| param.name == name)
    }

    fn declarations(&self) -> String {
        let pattern = |extent: &Extent| if let Extent::Fixed(len) = extent { len.to_string() } else { "_".into() };
        let fixed = self
            .params
            .iter()
            .filter(|it| self.declares && it.of.shape.iter().any(|it| matches!(it, Extent::Fixed(_))));
        fixed
            .map(|it| {
                format!(
                    "    let [{}] = {}.shape();\n",
                    joined(it.of.shape.iter().map(pattern)),
                    self.variable(&it.name)
                )
            })
            .collect()
    }

    fn needs_device(&self) -> bool {
        self.params.iter().all(|param| param.role == Role::Host)
    }

    fn ty(&self, ty: Ty) -> String {
        if self.generic == Some(ty) { "T".into() } else { ty.name() }
    }

    fn array(&self, of: &Type) -> String {
        match ["Scalar", "Vector", "Matrix"].get(of.shape.len()) {
            _ if self.any_rank() == Some(of.shape.len()) => format!("Array<{}, R>", self.ty(of.ty)),
            Some(alias) => format!("{alias}<{}>", self.ty(of.ty)),
            None => format!("Array<{}, {}>", self.ty(of.ty), of.shape.len()),
        }
    }

    fn statements(&self, statements: &[Stmt], depth: usize) -> String {
        statements.iter().map(|x| format!("{}{}\n", "    ".repeat(depth), self.statement(x, depth))).collect()
    }

    fn statement(&self, statement: &Stmt, depth: usize) -> String {
        let block = |body| format!("{{\n{}{}}}", self.statements(body, depth + 1), "    ".repeat(depth));
        match statement {
            Stmt::Let { mutable, bindings } => {
                let names = bindings.iter().map(|(name, _)| format!("{}{name}", if *mutable { "mut " } else { "" }));
                format!("let {} = {};", tuple(names), tuple(bindings.iter().map(|(_, value)| self.expr(value))))
            }
            Stmt::Closure { name, params, body } => {
                format!("let {name} = |{}| {};", params.join(", "), self.expr(body))
            }
            Stmt::Assign { name, picks, op, value } => {
                format!("{} {op}= {};", self.place(name, picks), self.expr(value))
            }
            Stmt::Update { name, picks, call } => {
                let first = if call.is_method {
                    self.variable(name) + &self.picks(picks)
                } else {
                    format!("&mut {}", self.place(name, picks))
                };
                self.helper_call(call, Some(first)) + ";"
            }
            Stmt::Gradient(Gradient { value, variables, body, result }) => {
                let names = tuple(variables.iter().map(|(name, _)| name.clone()));
                let (points, indent) = (tuple(variables.iter().map(|(_, x)| self.expr(x))), "    ".repeat(depth));
                let body = format!("{}{indent}    {}", self.statements(body, depth + 1), self.expr(result));
                format!("let ({value}, {names}) = value_and_grad(|{names}| {{\n{body}\n{indent}}}, {points});")
            }
            Stmt::Assert(condition) => format!("assert!({});", self.expr(condition)),
            Stmt::If { condition, then, otherwise } if self.style.matches => {
                let (condition, then, otherwise) = (self.expr(condition), block(then), block(otherwise));
                format!("{{ let subject = {condition}; match subject {{ true => {then} _ => {otherwise} }} }}")
            }
            Stmt::If { condition, then, otherwise } => {
                let otherwise =
                    if otherwise.is_empty() { String::new() } else { format!(" else {}", block(otherwise)) };
                format!("if {} {}{otherwise}", self.expr(condition), block(then))
            }
            Stmt::Loop { label, head, body } => format!("'l{label}: {} {}", self.head(head), block(body)),
            Stmt::Jump(jump) => {
                let label = jump.label.map_or(String::new(), |label| format!(" 'l{label}"));
                format!("{}{label};", if jump.breaks { "break" } else { "continue" })
            }
        }
    }

    fn place(&self, name: &str, picks: &[Pick]) -> String {
        let star = if picks.is_empty() && self.is_param(name) { "*" } else { "" };
        let name = self.variable(name);
        format!("{star}{name}{}", self.picks(picks))
    }

    fn helper_call(&self, call: &HelperCall, updated: Option<String>) -> String {
        let name = call.name.clone() + &call.turbofish.map_or(String::new(), |ty| format!("::<{}>", self.ty(ty)));
        let free = (0..FREE).map(|id| format!("n{id}"));
        let mut args = updated.into_iter().chain(call.args.iter().map(|arg| self.atom(arg))).chain(free);
        let receiver = if call.is_method { args.next().unwrap() + "." } else { String::new() };
        format!("{receiver}{name}({})", joined(args))
    }

    fn head(&self, head: &Head) -> String {
        match head {
            Head::For { name, range, reversed, step } => {
                let range = match **range {
                    [Expr::Bare(_, Num::Int(start)), Expr::Literal(ty, Num::Int(end))]
                        if self.style.unrolls && start < end =>
                    {
                        format!("[{}].into_iter()", joined((start..end).map(|i| format!("{i}{}", ty.name()))))
                    }
                    _ => format!("{}..{}", self.atom(&range[0]), self.atom(&range[1])),
                };
                let rev = if *reversed { ".rev()" } else { "" };
                match step {
                    1 if !reversed => format!("for {name} in {range}"),
                    1 => format!("for {name} in ({range}){rev}"),
                    _ => format!("for {name} in ({range}){rev}.step_by({step})"),
                }
            }
            Head::While(condition) => format!("while {}", self.expr(condition)),
            Head::Forever => "loop".into(),
        }
    }

    fn picks(&self, picks: &[Pick]) -> String {
        let bound = |bound: &Option<Expr>| bound.as_ref().map_or(String::new(), |x| self.expr(x));
        let list = joined(picks.iter().map(|pick| match pick {
            Pick::Range(start, end) => format!("{}..{}", bound(start), bound(end)),
            Pick::At(at) => self.expr(at),
        }));
        match picks.len() {
            0 => list,
            1 => format!("[{list}]"),
            _ => format!("[[{list}]]"),
        }
    }

    /// In parentheses, unless it binds as tightly as a method call.
    fn atom(&self, expr: &Expr) -> String {
        let text = self.expr(expr);
        let loose = match expr {
            Expr::Typed(_, inner) => return self.atom(inner),
            Expr::Alike(both) => return self.atom(&both[0]),
            Expr::Call(name, _) => !name.starts_with(char::is_alphabetic) || name == "neg",
            Expr::Literal(..) | Expr::Bare(..) => text.contains(['-', ' ']),
            _ => matches!(expr, Expr::Cast(..) | Expr::If(_)),
        };
        if loose { format!("({text})") } else { text }
    }

    fn expr(&self, expr: &Expr) -> String {
        let list = |items: &[Expr]| joined(items.iter().map(|item| self.expr(item)));
        let called = |name: &str, args: &[Expr]| {
            let (name, field) =
                name.split_at(name.find('.').filter(|_| !name.starts_with("random")).unwrap_or(name.len()));
            format!("{name}({}){field}", list(args))
        };
        match expr {
            Expr::Literal(Ty::Bool, value) | Expr::Bare(Ty::Bool, value) => (*value == Num::Int(1)).to_string(),
            Expr::Literal(ty, value) if ty.is_half() || self.generic == Some(*ty) => {
                format!("{} as {}", literal(*value, "f64", "f64"), self.ty(*ty))
            }
            Expr::Literal(ty, value) => literal(*value, &ty.name(), &ty.name()),
            Expr::Bare(ty, value) => literal(*value, &ty.name(), ""),
            Expr::Name(name) => self.variable(name),
            Expr::Alike(both) => self.expr(&both[0]),
            Expr::Call(name, args) => match (name.as_str(), &args[..]) {
                ("re" | "im", [z]) => format!("{}.{name}", self.atom(z)),
                ("neg", [x]) => format!("-{}", self.atom(x)),
                ("!", [x]) => format!("!{}", self.atom(x)),
                (op, [a, b]) if !op.starts_with(char::is_alphabetic) => {
                    format!("{} {op} {}", self.atom(a), self.atom(b))
                }
                _ => called(name, args),
            },
            Expr::Method(name, args) => format!("{}.{}", self.atom(&args[0]), called(name, &args[1..])),
            Expr::Helper(call) => self.helper_call(call, None),
            Expr::Host(decoy) => decoy.reading(),
            Expr::Cast(x, ty) => format!("{} as {}", self.atom(x), self.ty(*ty)),
            Expr::If(x) => {
                format!("if {} {{ {} }} else {{ {} }}", self.atom(&x[0]), self.expr(&x[1]), self.expr(&x[2]))
            }
            Expr::Index(x, picks) => self.atom(x) + &self.picks(picks),
            Expr::List(items) => format!("[{}]", list(items)),
            Expr::Typed(_, inner) => self.expr(inner),
        }
    }
}

fn literal(value: Num, ty: &str, suffix: &str) -> String {
    match value {
        Num::Int(x) => format!("{x}{suffix}"),
        Num::Real(f64::INFINITY, _) => format!("{ty}::INFINITY"),
        Num::Real(f64::NEG_INFINITY, _) => format!("{ty}::NEG_INFINITY"),
        _ if value.is_nan() => format!("{ty}::NAN"),
        _ => format!("{:?}{suffix}", value.ends()[0]),
    }
}
