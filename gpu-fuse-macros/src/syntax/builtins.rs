//! The table of the language's named functions. Those that work on single elements, and the reductions, come from the
//! tables in `ops.rs`.

use crate::ops::{Prim, REDUCTIONS, Reduction};
use proc_macro2::Ident;
use syn::ext::IdentExt;

#[derive(Clone, Copy)]
pub enum Builtin {
    Elementwise(Prim),
    Reduction(&'static Reduction, Over),
    Function(Function),
}

/// Which axes a reduction combines.
#[derive(Clone, Copy, PartialEq)]
pub enum Over {
    All,
    Axis,
    /// One axis, which stays with extent 1.
    KeptAxis,
}

const SUFFIXES: [(&str, Over); 3] = [("", Over::All), ("_axis", Over::Axis), ("_keepdim", Over::KeptAxis)];

macro_rules! functions {
    ($($variant:ident $name:ident($($param:ident),*);)*) => {
        /// A built-in that is neither elementwise nor a reduction.
        #[derive(Clone, Copy, PartialEq)]
        pub enum Function { $($variant),* }

        /// Each function, with its name and those of its parameters.
        const FUNCTIONS: &[(Function, &str, &[&str])] =
            &[$((Function::$variant, stringify!($name), &[$(stringify!($param)),*])),*];
    };
}

functions! {
    Dot         dot(a, b);
    Outer       outer(a, b);
    Trace       trace(m);
    Diag        diag(m);
    Transpose   t(m);
    Permute     permute(x, axes);
    InsertAxis  insert_axis(x, axis);
    Flip        flip(x, axis);
    RollAxis    roll_axis(x, axis, shift);
    StepAxis    step_axis(x, axis, step);
    BroadcastTo broadcast_to(x, shape);
    Arange      arange(n);
    Zeros       zeros(shape);
    Full        full(shape, value);
    ZerosLike   zeros_like(x);
    SegmentSum  segment_sum(values, offsets);
    CumSum      cumsum(x);
    Len         len(x);
    Shape       shape(x);
    IsEmpty     is_empty(x);
}

/// What users of other array libraries may look for, and what to write here.
const FOREIGN: &[(&[&str], &str)] = &[
    (&["log"], "the natural logarithm is `ln`"),
    (&["where", "select"], "write `if mask { a } else { b }`"),
    (&["relu"], "write `x.max(0.0)`"),
    (&["clip"], "write `clamp`"),
    (&["square"], "write `x * x`"),
    (&["transpose"], "write `t()` or `permute`"),
    (&["ones", "ones_like", "full_like"], "write `full(x.shape(), 1.0)`, or `full([n], 1.0)`"),
    (&["linspace"], "write `start + step * arange(n) as f64`"),
    (&["nrows", "ncols", "dim", "size"], "write `x.shape()[k]`, or `x.len()` for all the elements"),
    (&["reshape", "flatten", "ravel"], "reshape the argument before the call, which makes a view"),
    (&["concatenate", "cat", "stack"], "assign the parts to slices of `zeros(shape)`"),
    (&["cumsum_axis"], "`cumsum` takes only vectors"),
    (&["matmul", "mm"], "`dot` multiplies by a vector, and matrix products belong to cuBLAS"),
    (&["softmax"], "write `let e = exp(x - max(x)); e / sum(e)`"),
    (
        &["clone", "to_array", "to_owned", "item"],
        "remove it: a `let` names a value, and return types decide what is copied",
    ),
    (&["get", "set", "row", "column", "slice"], "index it, as in `x[i]`, `x[1..]` or `m[[i, ..]]`"),
    (&["iter", "map", "mapv", "zip"], "operators and functions already apply to every element"),
];

impl Builtin {
    /// `arity` tells `max(x)` from `max(x, y)`. A name that has only one meaning gets it whatever the arity.
    pub fn named(name: &Ident, arity: usize) -> Option<Builtin> {
        let name = name.to_string();
        let reduction = SUFFIXES.iter().find_map(|&(suffix, over)| {
            let stem = name.strip_suffix(suffix)?;
            REDUCTIONS.iter().find(|row| row.name == stem).map(|row| Builtin::Reduction(row, over))
        });
        let elementwise = Prim::functions().find(|prim| prim.row().name == name).map(Builtin::Elementwise);
        let function = || FUNCTIONS.iter().find(|(_, own, _)| *own == name).map(|row| Builtin::Function(row.0));
        if arity == 1 { reduction.or(elementwise) } else { elementwise.or(reduction) }.or_else(function)
    }

    pub fn params(self) -> &'static [&'static str] {
        match self {
            Builtin::Elementwise(prim) => &["x", "y", "z"][..prim.row().arity],
            Builtin::Reduction(_, Over::All) => &["x"],
            Builtin::Reduction(_, Over::Axis | Over::KeptAxis) => &["x", "axis"],
            Builtin::Function(function) => FUNCTIONS[function as usize].2,
        }
    }

    /// Whether it makes sense as a method of a number.
    pub fn is_method_of_numbers(self) -> bool {
        matches!(self, Builtin::Elementwise(_) | Builtin::Function(Function::InsertAxis | Function::BroadcastTo))
    }

    /// Whether the method `name` needs only the shape of an array, which the host knows.
    pub fn asks_for_extents(name: &Ident) -> bool {
        matches!(Builtin::named(name, 1), Some(Builtin::Function(Function::Len | Function::Shape | Function::IsEmpty)))
    }
}

/// What to write in place of a function that does not exist. `own` are the user's functions.
pub fn suggestion<'a>(name: &Ident, own: impl Iterator<Item = &'a Ident>) -> String {
    let name = name.unraw().to_string();
    if let Some((_, advice)) = FOREIGN.iter().find(|(names, _)| names.contains(&&*name)) {
        return (*advice).into();
    }
    let reductions = REDUCTIONS.iter().flat_map(|row| SUFFIXES.map(|(suffix, _)| format!("{}{suffix}", row.name)));
    let others = Prim::functions().map(|prim| prim.row().name).chain(FUNCTIONS.iter().map(|row| row.1));
    let known = reductions.chain(others.map(String::from)).chain(own.map(Ident::to_string));
    match known.map(|known| (strsim::osa_distance(&name, &known), known)).min() {
        Some((distance, known)) if distance <= name.len().div_ceil(3) => format!("did you mean `{known}`?"),
        _ => "to call a function of your own, put both in a `#[fuse] mod`".into(),
    }
}
