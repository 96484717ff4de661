//! The programs that the generator writes, the printer prints and the evaluator runs.

use crate::number::{Num, Ty};

/// How many extents of a program are chosen at run time. They are the parameters `n0`, `n1` and `n2`.
pub const FREE: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    /// From `insert_axis` or `_keepdim`: it stretches.
    Unit,
    Fixed(i64),
    /// `(n{id} + plus) / step`, rounded up.
    Free {
        id: usize,
        plus: i64,
        step: i64,
    },
    /// One of the generator's extents that only the device knows.
    Moving(usize),
}

impl Extent {
    pub fn plus(self, more: i64) -> Option<Extent> {
        match self {
            Extent::Fixed(len) if len + more >= 0 => Some(Extent::Fixed(len + more)),
            Extent::Free { id, plus, step: 1 } => Some(Extent::Free { id, plus: plus + more, step: 1 }),
            _ => None,
        }
    }

    pub fn given(self, free: [usize; FREE]) -> usize {
        match self {
            Extent::Unit => 1,
            Extent::Fixed(len) => len as usize,
            Extent::Free { id, plus, step } => ((free[id] as i64 + plus) as usize).div_ceil(step as usize),
            Extent::Moving(_) => panic!("no parameter has a moving extent"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    pub ty: Ty,
    pub shape: Vec<Extent>,
}

impl Type {
    pub fn moves(&self) -> bool {
        self.shape.iter().any(|extent| matches!(extent, Extent::Moving(_)))
    }
}

#[derive(Clone, Debug)]
pub enum Expr {
    /// A literal whose spelling gives its type.
    Literal(Ty, Num),
    /// A literal that takes its type from what it meets.
    Bare(Ty, Num),
    Name(String),
    /// An operator, a function of the language or a closure. A name may end in a field of the result, as `top_k.0`.
    Call(String, Vec<Expr>),
    /// The same, written after its first argument.
    Method(String, Vec<Expr>),
    Helper(HelperCall),
    /// A host expression that reads a decoy.
    Host(Decoy),
    Cast(Box<Expr>, Ty),
    If(Box<[Expr; 3]>),
    Index(Box<Expr>, Vec<Pick>),
    List(Vec<Expr>),
    /// The first is printed and the second is evaluated, as complex arithmetic is by that of its parts.
    Alike(Box<[Expr; 2]>),
    /// Means and prints nothing more; it tells the shrinker what can take the expression's place.
    Typed(Type, Box<Expr>),
}

impl Expr {
    pub fn call(name: &str, args: impl Into<Vec<Expr>>) -> Expr {
        Expr::Call(name.into(), args.into())
    }

    /// An axis, a bound, a shift or the like.
    pub fn int(value: i64) -> Expr {
        Expr::Bare(if value < 0 { Ty::I64 } else { Ty::Usize }, Num::Int(value.into()))
    }

    pub fn cast(self, ty: Ty) -> Expr {
        Expr::Cast(Box::new(self), ty)
    }

    pub fn index(self, picks: Vec<Pick>) -> Expr {
        Expr::Index(Box::new(self), picks)
    }
}

#[derive(Clone, Debug)]
pub struct HelperCall {
    pub name: String,
    pub is_method: bool,
    pub turbofish: Option<Ty>,
    /// The free extents follow these.
    pub args: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub enum Pick {
    Range(Option<Expr>, Option<Expr>),
    /// One position or, given an array, a gather.
    At(Expr),
}

impl Pick {
    pub const ALL: Pick = Pick::Range(None, None);
}

#[derive(Clone, Debug)]
pub enum Stmt {
    /// Several bindings are written as a tuple.
    Let {
        mutable: bool,
        bindings: Vec<(String, Expr)>,
    },
    Closure {
        name: String,
        params: Vec<String>,
        body: Expr,
    },
    /// `op` is empty for a plain `=`.
    Assign {
        name: String,
        picks: Vec<Pick>,
        op: &'static str,
        value: Expr,
    },
    /// Calls a helper whose first parameter is `&mut`. That gets `name[picks]`, and `call.args` are the others.
    Update {
        name: String,
        picks: Vec<Pick>,
        call: HelperCall,
    },
    If {
        condition: Expr,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    Loop {
        label: usize,
        head: Head,
        body: Vec<Stmt>,
    },
    Jump(Jump),
    Assert(Expr),
    Gradient(Gradient),
}

/// `let (value, variables) = value_and_grad(|variables| { body; result }, points);`
#[derive(Clone, Debug)]
pub struct Gradient {
    pub value: String,
    /// Each with its point. After the statement, the name stands for the gradient.
    pub variables: Vec<(String, Expr)>,
    pub body: Vec<Stmt>,
    pub result: Expr,
}

#[derive(Clone, Debug)]
pub enum Head {
    For { name: String, range: Box<[Expr; 2]>, reversed: bool, step: usize },
    While(Expr),
    Forever,
}

#[derive(Clone, Copy, Debug)]
pub struct Jump {
    pub breaks: bool,
    pub label: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Input,
    Mutable,
    Host,
    /// Holds positions in an axis of this extent.
    Indices(Extent),
    /// Holds rising offsets into a vector of this extent.
    Offsets(Extent),
}

#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    pub of: Type,
    pub role: Role,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub value: Expr,
    pub of: Type,
    pub to_host: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    /// The float type that is written as `T`.
    pub generic: Option<Ty>,
    pub params: Vec<Param>,
    /// It begins by declaring the fixed extents of its parameters.
    pub declares: bool,
    /// It takes a `Random`, whose seed is [`crate::random::DRAWN`].
    pub draws: bool,
    pub style: Style,
    pub body: Vec<Stmt>,
    pub outputs: Vec<Output>,
}

/// Ways to write a function that do not change what it computes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Style {
    pub packing: Packing,
    /// The rank of its first parameter is written as `R`.
    pub has_any_rank: bool,
    /// An `if` statement is a `match`.
    pub matches: bool,
    /// A `for` over literal bounds goes over a list.
    pub unrolls: bool,
}

/// How a kernel takes its parameters.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Packing {
    #[default]
    Plain,
    /// As the fields of a struct.
    Struct,
    /// As those of the one element of a slice.
    List,
}

/// Something declared beside the kernel, under a name that generated code may use too.
#[derive(Clone, Debug)]
pub struct Decoy {
    pub name: String,
    pub item: Item,
    /// What a host expression reads from it.
    pub value: (Ty, Num),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item {
    Const,
    Static,
    Function,
    Macro,
    Module,
    /// A unit struct, which is both a type and a pattern.
    Struct,
    Alias,
    Trait,
    /// A method that every type has, and that takes `self` by value, so it wins over one that takes `&self`.
    Method,
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub seed: u64,
    /// The free extents at which every slice bound is valid.
    pub least: [i64; FREE],
    pub kernel: Function,
    /// Whether `#[fuse]` is on a module. Only a module has helpers.
    pub is_module: bool,
    /// The helpers are in a module of their own, which the kernel's imports.
    pub imports: bool,
    /// It takes gradients, so it has only the loops and the numbers that those allow.
    pub differentiates: bool,
    /// Each calls only those before it.
    pub helpers: Vec<Function>,
    pub decoys: Vec<Decoy>,
}
