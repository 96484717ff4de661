//! Writes a whole program: the items outside, the `macro_rules!`, the module, its helpers and its kernel.

use super::names::{Clash, Generator, Generic, Name, Position, Signature, Type};
use super::program::Program;
use crate::random::Random;
use Type::*;

/// The types of parameters, with their weights.
const PARAMS: [(usize, Type); 12] = [
    (10, Number),
    (6, State),
    (2, StateMut),
    (4, Function),
    (2, List),
    (1, CellRef),
    (3, RefCellRef),
    (1, Guard),
    (2, OuterRef),
    (2, Rated),
    (1, RatedRef),
    (1, ArrayRef),
];

pub fn generate(seed: u64) -> Program {
    let mut random = Random::new(seed, "scopes");
    let last = random.word("max max max b b leaf1 leaf2 __h2 __call");
    let capitals = vec!["N", random.word("K K K K K K B T0")];
    let generator = Generator {
        pool: vec!["a", "k", "x", "gain", last],
        capitals,
        consts: vec![],
        aliases: vec![],
        functions: vec![],
        kernel_params: vec![],
        fragments: random.percent(40).then(Vec::new),
        generics: vec![],
        variables: vec![],
        position: Position::default(),
        clash: Clash::default(),
        emphasis: (0..32).map(|_| random.pick(&[0, 1, 1, 3])).collect(),
        random,
    };
    generator.program(seed)
}

impl Type {
    /// How a signature writes it, unless it has generics of its own for that.
    pub fn written(self) -> &'static str {
        match self {
            Nothing => "()",
            Number => "f32",
            Array => "Vector<f32>",
            ArrayRef => "&Vector<f32>",
            State => "State",
            StateMut => "&mut State",
            Function => "fn(f32) -> f32",
            List => "[f32; 3]",
            CellRef => "&Cell<f32>",
            RefCellRef => "&RefCell<f32>",
            Guard => "Guard",
            OuterRef => "&Outer",
            InnerRef => "&Inner",
            LevelRef => "&dyn Level",
            Rated => "Fixed<4>",
            RatedRef => "&Fixed<5>",
            Counter | Closure(_) | Cell | RefCell | Borrow => panic!("no parameter is a {self:?}"),
        }
    }
}

impl Generator {
    fn program(mut self, seed: u64) -> Program {
        let is_module = self.random.percent(80);
        let outside = self.fields() + &self.outer_functions() + &self.consts_and_aliases(false);
        let kernel = self.kernel_signature();
        let call = self.kernel_call(&kernel);
        self.kernel_params = self.binders(kernel.params.len()).expect("the pool is large enough");
        let mut inside = if is_module { self.consts_and_aliases(true) + &self.helpers(&kernel) } else { String::new() };
        inside += &format!("pub {}", self.function(&kernel, self.kernel_params.clone()));
        let (mut fused, path) = match is_module {
            true => (format!("#[fuse]\nmod kernels {{\nuse super::*;\n{inside}}}\n"), "kernels::"),
            false => (format!("#[fuse]\n{inside}"), ""),
        };
        if let Some(fragments) = self.fragments {
            let idents = self.pool.iter().map(|spelling| format!("${spelling}:ident"));
            let pattern: Vec<String> = idents.chain((0..fragments.len()).map(|k| format!("$e{k}:expr"))).collect();
            let args: String = fragments.iter().map(|fragment| format!(",\n{fragment}")).collect();
            let (pattern, pool) = (pattern.join(", "), self.pool.join(", "));
            fused = format!("macro_rules! make {{ ({pattern}) => {{\n{fused}}} }}\nmake! {{\n{pool}{args}\n}}\n");
        }
        Program::new(seed, &(outside + &fused), &format!("{path}{call}"))
    }

    fn fields(&self) -> String {
        let list = |each: &str| self.pool.iter().map(|field| format!("{field}: {each}")).collect::<Vec<_>>().join(", ");
        format!("struct Fields {{ {} }}\nconst FIELDS: Fields = Fields {{ {} }};\n", list("f32"), list("8.0"))
    }

    /// Some spellings, in no order. A function named like a built-in has rules of its own, so `max` is left out.
    fn function_spellings(&mut self, chance: usize) -> Vec<&'static str> {
        let spellings = self.random.permutation(self.pool.len()).into_iter().map(|k| self.pool[k]);
        spellings.filter(|spelling| *spelling != "max" && self.random.percent(chance)).collect()
    }

    fn outer_functions(&mut self) -> String {
        let mut text = String::new();
        for (k, spelling) in self.function_spellings(50).into_iter().enumerate() {
            text += &format!("fn {spelling}(value: f32) -> f32 {{ value + {}0.0 }}\n", k + 1);
            let (generics, params) = (vec![], vec![Number]);
            self.functions.push(Signature {
                spelling,
                is_helper: false,
                turbofish: false,
                generics,
                params,
                returns: Number,
            });
        }
        text
    }

    /// Those in the module hide those that it imports.
    fn consts_and_aliases(&mut self, in_module: bool) -> String {
        let mut text = String::new();
        for name in self.capitals.clone() {
            if self.random.percent(45) {
                let fragment = if in_module { self.add_fragment("1 + 2".into()) } else { None };
                let value = fragment.map_or_else(|| self.random.between(2, 9).to_string(), |sum| sum + " * 2");
                text += &format!("const {name}: usize = {value};\n");
                self.consts.push(name);
            }
            if self.random.percent(25) {
                text += &format!("type {name} = Fixed<{}>;\n", self.random.between(2, 9));
                self.aliases.push(name);
            }
        }
        text
    }

    fn given_generics(&mut self) -> Vec<(&'static str, Generic)> {
        let kinds = [Generic::Const, Generic::Const, Generic::Const, Generic::Rate, Generic::Rate, Generic::Float];
        let mut generic = |name| Some((name, self.random.pick(&kinds))).filter(|_| self.random.percent(40));
        self.capitals.iter().filter_map(|name| generic(*name)).collect()
    }

    fn kernel_signature(&mut self) -> Signature {
        let mut params = vec![ArrayRef];
        for _ in 0..self.random.between(1, 3) {
            let ty = self.random.weighted(&PARAMS);
            // The caller has only one `State` to lend.
            params.push(if ty == StateMut && params.contains(&ty) { State } else { ty });
        }
        Signature {
            spelling: "f",
            is_helper: false,
            turbofish: true,
            generics: self.given_generics(),
            params,
            returns: Array,
        }
    }

    fn kernel_call(&mut self, kernel: &Signature) -> String {
        let argument = |(k, ty): (usize, &Type)| match ty {
            Number => format!("{}.0", k + 1),
            State | Guard => format!("{ty:?}({}.0)", k + 3),
            Function => format!("|value| value * {}.0 + 1.0", k + 3),
            ArrayRef => "&array".into(),
            StateMut => "&mut state".into(),
            List => "[1.0, 2.0, 4.0]".into(),
            CellRef => "&cell".into(),
            RefCellRef => "&shared".into(),
            OuterRef => "&Outer".into(),
            Rated => "Fixed".into(),
            RatedRef => "&Fixed".into(),
            _ => panic!("no kernel takes a {ty:?}"),
        };
        let args: Vec<String> = kernel.params.iter().enumerate().map(argument).collect();
        format!("f{}({})", self.turbofish(kernel), args.join(", "))
    }

    fn helpers(&mut self, kernel: &Signature) -> String {
        let spellings = self.function_spellings(60);
        // A helper hides an imported function from the whole module, the helpers before it included.
        self.functions.retain(|function| !spellings.contains(&function.spelling));
        let mut text = String::new();
        for spelling in spellings {
            let helper = self.helper_signature(spelling, kernel);
            let names = self.binders(helper.params.len()).expect("the pool is large enough");
            text += &self.function(&helper, names);
            self.functions.push(helper);
        }
        text
    }

    fn helper_signature(&mut self, spelling: &'static str, kernel: &Signature) -> Signature {
        let mut helper = Signature {
            spelling,
            is_helper: true,
            turbofish: false,
            generics: vec![],
            params: vec![],
            returns: Number,
        };
        if self.random.percent(25) {
            return Signature { params: vec![Number], ..helper };
        }
        helper.returns = self.random.weighted(&[(4, Number), (4, Array), (1, State), (1, Nothing)]);
        helper.params.extend((helper.returns == Array).then_some(ArrayRef));
        for _ in 0..self.random.between(1, 2) {
            // Mostly what the kernel has to give.
            let like = self.random.pick(&kernel.params);
            let ty = if like == ArrayRef || self.random.percent(30) { self.random.weighted(&PARAMS) } else { like };
            helper.params.push(match ty {
                OuterRef => self.random.pick(&[InnerRef, LevelRef]),
                // A helper with no array in its result has none at all, so a host expression can call it.
                ArrayRef => Number,
                Rated | RatedRef if !kernel.params.contains(&ty) => List,
                _ => ty,
            });
        }
        let inferred = helper.params.iter().filter_map(|ty| match ty {
            List => Some(Generic::Length),
            Rated | RatedRef => Some(Generic::Rate),
            _ => None,
        });
        let names = self.random.permutation(self.capitals.len()).into_iter().map(|k| self.capitals[k]);
        helper.generics = names.zip(inferred).collect();
        if helper.generics.is_empty() {
            (helper.turbofish, helper.generics) = (true, self.given_generics());
        }
        helper
    }

    fn function(&mut self, function: &Signature, names: Vec<Name>) -> String {
        self.generics = function.generics.clone();
        let generics = self.generics.iter().map(|(name, kind)| match kind {
            Generic::Const | Generic::Length => format!("const {name}: usize"),
            Generic::Rate => format!("{name}: Rate"),
            Generic::Float => format!("{name}: Float"),
        });
        let generics = generics.collect::<Vec<_>>().join(", ");
        let generics = if generics.is_empty() { generics } else { format!("<{generics}>") };
        self.scoped(|this| {
            let params = this.parameters(function, names);
            this.position.needs_array = function.returns == Array;
            let (count, depth) =
                if function.is_helper { (this.random.below(3), 1) } else { (2 + this.random.below(4), 2) };
            let body = this.body(count + usize::from(function.returns == Nothing), function.returns, depth);
            let returns =
                if function.returns == Nothing { String::new() } else { format!(" -> {}", function.returns.written()) };
            format!("fn {}{generics}({params}){returns} {body}\n", function.spelling)
        })
    }

    fn parameters(&mut self, function: &Signature, names: Vec<Name>) -> String {
        let mut inferred = function.generics.iter().map(|(name, _)| name).filter(|_| !function.turbofish);
        let param = |(name, &ty): (Name, &Type)| {
            let generic = if matches!(ty, List | Rated | RatedRef) { inferred.next() } else { None };
            let written = match (generic, ty) {
                (None, _) => ty.written().into(),
                (Some(length), List) => format!("[f32; {length}]"),
                (Some(rate), Rated) => rate.to_string(),
                (Some(rate), _) => format!("&{rate}"),
            };
            let mutable = self.may_change(ty);
            let pattern = self.declare(name, ty, mutable);
            self.variables.last_mut().unwrap().may_alias = function.is_helper || mutable;
            format!("{pattern}: {written}")
        };
        names.into_iter().zip(&function.params).map(param).collect::<Vec<_>>().join(", ")
    }
}
