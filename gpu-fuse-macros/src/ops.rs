//! The tables of operations. One row defines an operation for every stage: the runtime's `number.rs` and the
//! kernels' header each have a function of the row's name.

use crate::types::{Kind, Ty};

/// How the types of an operation's operands and result relate.
#[derive(Clone, Copy, PartialEq)]
pub enum Typing {
    Same,
    /// The operands agree, and the result is a `bool`.
    Test,
    /// The second operand is any integer, which is cast to this type.
    Count(Ty),
}

/// How an operation is written, and what it costs.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Operator(&'static str),
    /// A function of a few instructions.
    Cheap,
    /// A function worth not computing twice. The CPU has it precompiled, for whole blocks.
    Costly,
    /// Not for users to write.
    Internal,
}

pub struct Row {
    pub name: &'static str,
    pub arity: usize,
    pub kind: Kind,
    pub typing: Typing,
    pub form: Form,
}

macro_rules! primitives {
    ($($variant:ident $name:literal $arity:literal $kind:ident $typing:expr, $form:expr;)*) => {
        /// An operation on single elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Prim { $($variant),* }

        impl Prim {
            pub const ALL: &[Prim] = &[$(Prim::$variant),*];

            pub fn row(self) -> &'static Row {
                use {Form::*, Typing::*};
                const ROWS: &[Row] =
                    &[$(Row { name: $name, arity: $arity, kind: Kind::$kind, typing: $typing, form: $form }),*];
                &ROWS[self as usize]
            }
        }
    };
}

primitives! {
    Add           "add"             2 NUMBER  Same, Operator("+");
    Sub           "sub"             2 NUMBER  Same, Operator("-");
    Mul           "mul"             2 NUMBER  Same, Operator("*");
    Div           "div"             2 NUMBER  Same, Operator("/");
    Rem           "rem"             2 NUMBER  Same, Operator("%");
    Neg           "neg"             1 NUMBER  Same, Operator("-");
    Not           "not"             1 BITS    Same, Operator("!");
    And           "and"             2 BITS    Same, Operator("&");
    Or            "or"              2 BITS    Same, Operator("|");
    Xor           "xor"             2 BITS    Same, Operator("^");
    Shl           "shl"             2 INTEGER Count(Ty::U32), Operator("<<");
    Shr           "shr"             2 INTEGER Count(Ty::U32), Operator(">>");
    Eq            "eq"              2 ANY     Test, Operator("==");
    Ne            "ne"              2 ANY     Test, Operator("!=");
    Lt            "lt"              2 ANY     Test, Operator("<");
    Le            "le"              2 ANY     Test, Operator("<=");
    Gt            "gt"              2 ANY     Test, Operator(">");
    Ge            "ge"              2 ANY     Test, Operator(">=");
    Abs           "abs"             1 NUMBER  Same, Cheap;
    Signum        "signum"          1 NUMBER  Same, Cheap;
    Min           "min"             2 NUMBER  Same, Cheap;
    Max           "max"             2 NUMBER  Same, Cheap;
    Minimum       "minimum"         2 ANY     Same, Cheap;
    Maximum       "maximum"         2 ANY     Same, Cheap;
    Clamp         "clamp"           3 NUMBER  Same, Cheap;
    RemEuclid     "rem_euclid"      2 NUMBER  Same, Cheap;
    DivEuclid     "div_euclid"      2 NUMBER  Same, Cheap;
    Pow           "pow"             2 INTEGER Count(Ty::U32), Cheap;
    Powi          "powi"            2 FLOAT   Count(Ty::I32), Cheap;
    Copysign      "copysign"        2 FLOAT   Same, Cheap;
    Floor         "floor"           1 FLOAT   Same, Cheap;
    Ceil          "ceil"            1 FLOAT   Same, Cheap;
    Round         "round"           1 FLOAT   Same, Cheap;
    RoundTiesEven "round_ties_even" 1 FLOAT   Same, Cheap;
    Trunc         "trunc"           1 FLOAT   Same, Cheap;
    Fract         "fract"           1 FLOAT   Same, Cheap;
    Recip         "recip"           1 FLOAT   Same, Cheap;
    Sqrt          "sqrt"            1 FLOAT   Same, Cheap;
    Rsqrt         "rsqrt"           1 FLOAT   Same, Cheap;
    MulAdd        "mul_add"         3 FLOAT   Same, Cheap;
    IsNan         "is_nan"          1 FLOAT   Test, Cheap;
    IsFinite      "is_finite"       1 FLOAT   Test, Cheap;
    IsInfinite    "is_infinite"     1 FLOAT   Test, Cheap;
    Cbrt          "cbrt"            1 FLOAT   Same, Costly;
    Exp           "exp"             1 FLOAT   Same, Costly;
    Exp2          "exp2"            1 FLOAT   Same, Costly;
    ExpM1         "exp_m1"          1 FLOAT   Same, Costly;
    Ln            "ln"              1 FLOAT   Same, Costly;
    Log2          "log2"            1 FLOAT   Same, Costly;
    Log10         "log10"           1 FLOAT   Same, Costly;
    Ln1p          "ln_1p"           1 FLOAT   Same, Costly;
    Powf          "powf"            2 FLOAT   Same, Costly;
    Hypot         "hypot"           2 FLOAT   Same, Costly;
    Sin           "sin"             1 FLOAT   Same, Costly;
    Cos           "cos"             1 FLOAT   Same, Costly;
    Tan           "tan"             1 FLOAT   Same, Costly;
    Asin          "asin"            1 FLOAT   Same, Costly;
    Acos          "acos"            1 FLOAT   Same, Costly;
    Atan          "atan"            1 FLOAT   Same, Costly;
    Atan2         "atan2"           2 FLOAT   Same, Costly;
    Sinh          "sinh"            1 FLOAT   Same, Costly;
    Cosh          "cosh"            1 FLOAT   Same, Costly;
    Tanh          "tanh"            1 FLOAT   Same, Costly;
    Asinh         "asinh"           1 FLOAT   Same, Costly;
    Acosh         "acosh"           1 FLOAT   Same, Costly;
    Atanh         "atanh"           1 FLOAT   Same, Costly;
    Erf           "erf"             1 FLOAT   Same, Costly;
    Erfc          "erfc"            1 FLOAT   Same, Costly;
    Sigmoid       "sigmoid"         1 FLOAT   Same, Costly;
    IsIntegerZero "is_integer_zero" 1 NUMBER  Test, Internal;
}

impl Prim {
    /// The operations that are written as functions.
    pub fn functions() -> impl Iterator<Item = Prim> {
        Prim::ALL.iter().copied().filter(|prim| matches!(prim.row().form, Form::Cheap | Form::Costly))
    }

    pub fn is_costly(self) -> bool {
        self.row().form == Form::Costly
    }

    pub fn divides(self) -> bool {
        matches!(self, Prim::Div | Prim::Rem | Prim::DivEuclid | Prim::RemEuclid)
    }

    /// The operator, if it is a comparison, which both back ends write as users do.
    pub fn comparison(self) -> Option<&'static str> {
        match *self.row() {
            Row { typing: Typing::Test, form: Form::Operator(symbol), .. } => Some(symbol),
            _ => None,
        }
    }

    /// As users write it.
    pub fn spelling(self) -> &'static str {
        match self.row().form {
            Form::Operator(symbol) => symbol,
            _ => self.row().name,
        }
    }
}

/// A primitive reduction. Both back ends have an accumulator of each name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reducer {
    Sum,
    Prod,
    Min,
    Max,
    ArgMin,
    ArgMax,
    Norm,
    /// `sum(exp(x - max(x)))` in one sweep.
    SumExp,
    /// `sum((x - mean(x))²)` in one sweep.
    Deviation,
}

impl Reducer {
    pub fn finds_position(self) -> bool {
        matches!(self, Reducer::ArgMin | Reducer::ArgMax)
    }
}

/// What a reduction that users write does to its primitive's result.
#[derive(Clone, Copy, PartialEq)]
pub enum Finish {
    Nothing,
    /// Nothing, but there must be an element.
    NonEmpty,
    /// Nothing, but the operand is cast to `usize` first.
    Count,
    /// Divides by the number of elements less `lost`, and then perhaps takes the square root.
    Average {
        lost: i128,
        root: bool,
    },
    LogSumExp,
}

pub struct Reduction {
    pub name: &'static str,
    pub kind: Kind,
    pub reducer: Reducer,
    pub finish: Finish,
}

const fn reduction(name: &'static str, kind: Kind, reducer: Reducer, finish: Finish) -> Reduction {
    Reduction { name, kind, reducer, finish }
}

pub const REDUCTIONS: &[Reduction] = &[
    reduction("sum", Kind::NUMBER, Reducer::Sum, Finish::Nothing),
    reduction("prod", Kind::NUMBER, Reducer::Prod, Finish::Nothing),
    reduction("mean", Kind::FLOAT, Reducer::Sum, Finish::Average { lost: 0, root: false }),
    reduction("min", Kind::ANY, Reducer::Min, Finish::NonEmpty),
    reduction("max", Kind::ANY, Reducer::Max, Finish::NonEmpty),
    reduction("argmin", Kind::ANY, Reducer::ArgMin, Finish::NonEmpty),
    reduction("argmax", Kind::ANY, Reducer::ArgMax, Finish::NonEmpty),
    reduction("any", Kind::BOOL, Reducer::Max, Finish::Nothing),
    reduction("all", Kind::BOOL, Reducer::Min, Finish::Nothing),
    reduction("count_true", Kind::BOOL, Reducer::Sum, Finish::Count),
    reduction("norm", Kind::FLOAT, Reducer::Norm, Finish::Nothing),
    reduction("logsumexp", Kind::FLOAT, Reducer::SumExp, Finish::LogSumExp),
    reduction("var", Kind::FLOAT, Reducer::Deviation, Finish::Average { lost: 0, root: false }),
    reduction("std", Kind::FLOAT, Reducer::Deviation, Finish::Average { lost: 0, root: true }),
    reduction("sample_var", Kind::FLOAT, Reducer::Deviation, Finish::Average { lost: 1, root: false }),
    reduction("sample_std", Kind::FLOAT, Reducer::Deviation, Finish::Average { lost: 1, root: true }),
];
