//! The table of the language's named functions. Those that work on single elements, and the reductions, come from the
//! tables in `ops.rs`.

use crate::ops::{Prim, REDUCTIONS, Reducer, Reduction};
use proc_macro2::Ident;
use std::collections::BTreeSet;
use syn::ext::IdentExt;

#[derive(Clone, Copy)]
pub enum Builtin {
    Elementwise(Prim),
    Reduction(&'static Reduction, Over),
    Scan(Reducer, Over),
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
    ($($claim:ident { $($variant:ident $name:ident($($param:ident),*);)* })*) => {
        /// A built-in that is neither elementwise, nor a reduction, nor a scan.
        #[derive(Clone, Copy, PartialEq)]
        pub enum Function { $($($variant,)*)* }

        /// Each function, with its name, those of its parameters, and the calls that mean it.
        const FUNCTIONS: &[(Function, &str, &[&str], Claim)] =
            &[$($((Function::$variant, stringify!($name), &[$(stringify!($param)),*], Claim::$claim),)*)*];
    };
}

/// Which calls of a name mean the built-in. A name that a release did not have must leave its programs as they are, so
/// it cannot claim them all.
#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    All,
    /// Those that are given a device value.
    OnDevice,
    /// Those that have the crate's name before it.
    ByPath,
}

functions! {
    All {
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
        Len         len(x);
        Shape       shape(x);
        IsEmpty     is_empty(x);
    }
    OnDevice {
        Matmul       matmul(a, b);
        Reshape      reshape(x, shape);
        Flatten      flatten(x);
        Concat       concat(parts, axis);
        Stack        stack(parts, axis);
        PadAxis      pad_axis(x, axis, before, after, value);
        WindowsAxis  windows_axis(x, axis, width);
        Tril         tril(m, diagonal);
        Triu         triu(m, diagonal);
        ScatterMax   scatter_max(x, indices, values);
        ScatterMin   scatter_min(x, indices, values);
        Bincount     bincount(indices, n);
        Sort         sort(x);
        SortAxis     sort_axis(x, axis);
        Argsort      argsort(x);
        ArgsortAxis  argsort_axis(x, axis);
        TopK         top_k(x, k);
        Searchsorted searchsorted(sorted, keys);
        WrappingAdd  wrapping_add(x, y);
        WrappingSub  wrapping_sub(x, y);
        WrappingMul  wrapping_mul(x, y);
        WrappingNeg  wrapping_neg(x);
        ToBits       to_bits(x);
        SinCos       sin_cos(x);
        Grad         grad(f, x);
        ValueAndGrad value_and_grad(f, x);
        Vjp          vjp(f, x, v);
        StopGradient stop_gradient(x);
    }
    ByPath {
        Eye      eye(n);
        Linspace linspace(start, end, n);
    }
}

/// The elementwise functions that claim only calls on the device.
const LATER_PRIMS: &[Prim] = {
    use Prim::*;
    &[RotateLeft, RotateRight, CountOnes, LeadingZeros, TrailingZeros, Conj, Arg, NormSqr]
};

/// The methods of a `Random`.
pub const DRAWS: [(&str, Prim); 3] = [("uniform", Prim::Uniform), ("normal", Prim::Normal), ("bits", Prim::Bits)];

/// Each also takes `_axis`.
const SCANS: [(&str, Reducer); 4] =
    [("cumsum", Reducer::Sum), ("cumprod", Reducer::Prod), ("cummin", Reducer::Min), ("cummax", Reducer::Max)];

/// What users of other array libraries may look for, and what to write here.
const FOREIGN: &[(&[&str], &str)] = &[
    (&["log"], "the natural logarithm is `ln`"),
    (&["where", "select"], "write `if mask { a } else { b }`"),
    (&["relu"], "write `x.max(0.0)`"),
    (&["clip"], "write `clamp`"),
    (&["square"], "write `x * x`"),
    (&["transpose"], "write `t()` or `permute`"),
    (&["ones_like", "full_like"], "write `full(x.shape(), 1.0)`"),
    (&["nrows", "ncols", "dim", "size"], "write `x.shape()[k]`, or `x.len()` for all the elements"),
    (&["ravel"], "write `flatten`"),
    (&["view", "into_shape", "to_shape"], "write `reshape`"),
    (&["concatenate", "cat", "hstack", "vstack", "append"], "write `concat([a, b], axis)`"),
    (&["pad"], "write `x.pad_axis(axis, before, after, value)`"),
    (&["windows", "unfold", "sliding_window_view"], "write `x.windows_axis(axis, width)`"),
    (&["mm", "bmm"], "write `matmul`"),
    (&["sorted", "sort_by", "sort_unstable"], "write `sort`, which gives a new array"),
    (&["topk", "argpartition", "partition"], "write `let (values, places) = x.top_k(k)`"),
    (&["scatter", "scatter_add", "index_add", "add_at"], "write `x[indices] = values`, or `x[indices] += values`"),
    (&["gather", "take", "index_select"], "index it, as in `x[indices]` or `m[[rows, columns]]`"),
    (&["histogram"], "write `bincount(bins, n)`"),
    (&["roll"], "write `x.roll_axis(axis, shift)`"),
    (&["real", "imag", "re", "im"], "the parts of a complex value are `z.re` and `z.im`"),
    (&["uniform", "normal", "bits"], "draw from a parameter that is written `&mut gpu_fuse::Random`"),
    (&["detach", "no_grad"], "write `stop_gradient(x)`"),
    (&["backward", "gradient"], "write `grad(f, x)`, where `f` is a closure or a helper"),
    (&["jacobian", "jacrev", "jacfwd", "jvp"], "write `vjp(f, x, v)` for each row `v` of the identity"),
    (&["hessian", "hvp"], "write `vjp(|x| grad(f, x), x, v)` for the Hessian times `v`"),
    (&["softmax"], "write `let e = exp(x - max(x)); e / sum(e)`"),
    (
        &["clone", "to_array", "to_owned", "item"],
        "remove it: a `let` names a value, and return types decide what is copied",
    ),
    (&["swap"], "assign both at once, as in `(a, b) = (b, a)`"),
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
        let function = || FUNCTIONS.iter().find(|row| row.1 == name).map(|row| Builtin::Function(row.0));
        let scan = || {
            let (stem, over) = name.strip_suffix("_axis").map_or((&name[..], Over::All), |stem| (stem, Over::Axis));
            SCANS.iter().find(|row| row.0 == stem).map(|row| Builtin::Scan(row.1, over))
        };
        if arity == 1 { reduction.or(elementwise) } else { elementwise.or(reduction) }.or_else(function).or_else(scan)
    }

    pub fn claim(self) -> Claim {
        match self {
            Builtin::Elementwise(prim) if LATER_PRIMS.contains(&prim) => Claim::OnDevice,
            Builtin::Elementwise(_) | Builtin::Reduction(..) | Builtin::Scan(Reducer::Sum, Over::All) => Claim::All,
            Builtin::Scan(..) => Claim::OnDevice,
            Builtin::Function(function) => FUNCTIONS[function as usize].3,
        }
    }

    /// Whether its first argument is a function to differentiate.
    pub fn differentiates(self) -> bool {
        matches!(self, Builtin::Function(Function::Grad | Function::ValueAndGrad | Function::Vjp))
    }

    /// Whether it gives an array even if it is given only host values.
    pub fn is_source(self) -> bool {
        use Function::{Arange, BroadcastTo, Full, InsertAxis, Zeros};
        matches!(self, Builtin::Function(Arange | Zeros | Full | InsertAxis | BroadcastTo))
    }

    pub fn params(self) -> &'static [&'static str] {
        match self {
            Builtin::Elementwise(prim) => &["x", "y", "z"][..prim.row().arity],
            Builtin::Reduction(_, Over::All) | Builtin::Scan(_, Over::All) => &["x"],
            Builtin::Reduction(..) | Builtin::Scan(..) => &["x", "axis"],
            Builtin::Function(function) => FUNCTIONS[function as usize].2,
        }
    }

    /// Whether it makes sense as a method of a number.
    pub fn is_method_of_numbers(self) -> bool {
        use Function::{BroadcastTo, InsertAxis, WrappingAdd, WrappingMul, WrappingSub};
        matches!(
            self,
            Builtin::Elementwise(_)
                | Builtin::Function(InsertAxis | BroadcastTo | WrappingAdd | WrappingSub | WrappingMul)
        )
    }

    /// Whether the method `name` needs only the shape of an array, which the host knows.
    pub fn asks_for_extents(name: &Ident) -> bool {
        matches!(Builtin::named(name, 1), Some(Builtin::Function(Function::Len | Function::Shape | Function::IsEmpty)))
    }
}

/// What to write in place of `name`, if that makes an array of host values in other libraries.
pub fn advice_for_source(name: &Ident) -> Option<&'static str> {
    match &name.to_string()[..] {
        "eye" => Some("write `gpu_fuse::eye(n)`"),
        "linspace" => Some("write `gpu_fuse::linspace(start, end, n)`"),
        "ones" => Some("write `full([n], 1.0)`, or `full(x.shape(), 1.0)`"),
        "stack" => Some("write `[a, b]` if all the parts are host values"),
        _ => None,
    }
}

/// What to write in place of `name`, if other libraries have such a function.
pub fn advice_for_foreign(name: &Ident) -> Option<&'static str> {
    let name = name.unraw().to_string();
    FOREIGN.iter().find(|row| row.0.contains(&&*name)).map(|row| row.1)
}

/// What to write in place of a function that does not exist. `own` are the user's functions.
pub fn suggestion<'a>(name: &Ident, own: impl Iterator<Item = &'a Ident>) -> String {
    if let Some(advice) = advice_for_source(name).or(advice_for_foreign(name)) {
        return advice.into();
    }
    let name = name.unraw().to_string();
    let reductions = REDUCTIONS.iter().flat_map(|row| SUFFIXES.map(|(suffix, _)| format!("{}{suffix}", row.name)));
    let scans = SCANS.iter().flat_map(|row| [row.0.into(), format!("{}_axis", row.0)]);
    let others = Prim::functions().map(|prim| prim.row().name).chain(FUNCTIONS.iter().map(|row| row.1));
    let known = reductions.chain(scans).chain(others.map(String::from)).chain(own.map(Ident::to_string));
    let likely = known.filter(|known| is_slip(&name, known));
    match likely.min_by_key(|known| strsim::osa_distance(&name, known)) {
        Some(known) => format!("did you mean `{known}`?"),
        None => {
            "to call a function of your own, put both in a `#[fuse] mod`, or name its module in `import(..)`".into()
        }
    }
}

/// Whether `written` is likely a slip for `known`. Short names that differ in one letter are mostly other words, so
/// there it takes two letters that have changed places, or one that is missing or doubled.
fn is_slip(written: &str, known: &str) -> bool {
    let letters = |name: &str| name.chars().filter(|&letter| letter != '_').collect::<BTreeSet<_>>();
    let is_same_letters = letters(written) == letters(known);
    match (strsim::osa_distance(&written.to_lowercase(), known), written.len()) {
        (0, _) => true,
        (1, ..5) => {
            is_same_letters
                || written.len() > 2 && known.len() > written.len() && known.chars().next() == written.chars().next()
        }
        (1, _) | (2, 9..) => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_likely_name_is_suggested() {
        let suggested = |name: &str| suggestion(&Ident::new(name, proc_macro2::Span::call_site()), [].into_iter());
        for (slip, meant) in
            [("sqr", "sqrt"), ("srot", "sort"), ("summ", "sum"), ("sigmod", "sigmoid"), ("arg_max", "argmax")]
        {
            assert_eq!(suggested(slip), format!("did you mean `{meant}`?"));
        }
        for other in ["fft", "det", "inv", "sinc", "tile", "solve", "cross", "median", "gelu", "kron", "diff", "cov"] {
            assert!(!suggested(other).contains("did you mean"), "{other}: {}", suggested(other));
        }
    }
}
