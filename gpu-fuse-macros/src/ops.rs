//! The tables of operations, which both IRs use. One row defines an operation for every stage: the runtime and the
//! CUDA header each have a function, or for a reduction a type, of the row's name.

use crate::formula::{self, Formula};
use crate::types::{Generics, Kind, Ty};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    /// Of any type: `zeros` of floats and `false` are both `Int(0)`.
    Int(i128),
    /// Kept as written, so that it is rounded only once.
    Float(String),
}

impl Literal {
    /// The value, rounded to each of the types that floats are computed in.
    pub fn floats(&self) -> (f32, f64) {
        match self {
            &Literal::Int(value) => (value as f32, value as f64),
            Literal::Float(digits) => (digits.parse().expect("a float"), digits.parse().expect("a float")),
        }
    }

    /// As the IRs print it.
    pub fn show(&self, ty: Ty) -> String {
        match self {
            Literal::Int(value) if ty == Ty::Bool => (*value != 0).to_string(),
            Literal::Int(value) => value.to_string(),
            Literal::Float(digits) => digits.clone(),
        }
    }
}

/// An operation that computes each element from the same element of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Elementwise {
    Apply(Prim),
    /// Converts to the type that the result's type is computed in, so to `f32` for a half type.
    Cast,
    /// Converts to the result's type itself, which for a half type loses precision.
    Round,
    /// The second operand where the first is true, and else the third.
    Select,
}

impl Elementwise {
    /// Whether the operation takes these types to that one.
    pub fn accepts(self, operands: &[Ty], result: Ty, generics: &Generics) -> bool {
        match self {
            Elementwise::Apply(prim) => {
                let (row, Some(&first)) = (prim.row(), operands.first()) else { return false };
                let others = if let Typing::Count(count) = row.typing { count } else { first.real() };
                let is_typed = (row.typing == Typing::First || operands[1..].iter().all(|&ty| ty.real() == others))
                    && (row.typing == Typing::Chosen || result == prim.result(operands));
                is_typed && operands.len() == row.arity && prim.operand_kind().contains(first.kind(generics))
            }
            Elementwise::Cast | Elementwise::Round => operands.len() == 1,
            Elementwise::Select => operands == [Ty::Bool, result, result],
        }
    }

    /// Its derivative by each operand. A conversion's is 1, in the operand's type.
    pub fn partials(self) -> Vec<Formula> {
        use formula::{X, choice};
        match self {
            Elementwise::Apply(prim) => prim.partials(),
            Elementwise::Cast | Elementwise::Round => vec![1.0.into()],
            Elementwise::Select => vec![0.0.into(), choice(X, 1.0, 0.0), choice(X, 0.0, 1.0)],
        }
    }
}

impl fmt::Display for Elementwise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Elementwise::Apply(prim) => prim.row().name,
            Elementwise::Cast => "cast",
            Elementwise::Round => "narrow",
            Elementwise::Select => "select",
        })
    }
}

/// In the units of [`Prim::cost`]: a load, and a vectorised function such as `exp`.
pub const LOAD: usize = 2;
pub const COSTLY: usize = 16;

/// How the types of an operation's operands and result relate.
#[derive(Clone, Copy, PartialEq)]
pub enum Typing {
    Same,
    /// The result has the type of the first operand, and the others have any.
    First,
    /// The operands agree, and the result is a `bool`.
    Test,
    /// The second operand is any integer, which is cast to this type.
    Count(Ty),
    /// The result has this type.
    Gives(Ty),
    /// The operand is complex, and the result has the type of its parts.
    Part,
    /// The operands are real, and the result is complex.
    Complex,
    /// The operands are `usize`, and the result has any type. The back ends pass that type to the function.
    Chosen,
}

/// How an operation is written, and what it costs.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Operator(&'static str),
    /// A function of a few instructions.
    Cheap,
    /// A function worth not computing twice. The CPU has it precompiled, for whole blocks.
    Costly,
    /// A function of complex numbers, which `simplify` turns into real arithmetic.
    Expanded,
    /// Not for users to write.
    Internal,
    /// A random number, from a position, a key and a counter. It is costly, and neighbours share their work.
    Draw,
    /// It only matters to gradients, and `simplify` leaves none:
    /// - `variable(x)` is `x`, as what a gradient is taken by.
    /// - `gradient(variable, output, status)` stands for one, until `differentiate` has worked it out.
    /// - `stop_gradient(x)` is `x`, with no derivative.
    /// - `surrogate(x, y)` is `x`, with the derivative of `y`.
    /// - `scale(x, y)` is `x * y`, but 0 wherever `x` is.
    Marker,
}

pub struct PrimRow {
    pub name: &'static str,
    pub arity: usize,
    pub kind: Kind,
    pub typing: Typing,
    pub form: Form,
}

macro_rules! primitives {
    ($($variant:ident $name:literal $arity:literal $kind:ident $typing:expr, $form:expr, [$($partial:expr),*];)*) => {
        /// A primitive: a function of single elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Prim { $($variant),* }

        impl Prim {
            pub const ALL: &[Prim] = &[$(Prim::$variant),*];

            pub fn row(self) -> &'static PrimRow {
                use {Form::*, Typing::*};
                const ROWS: &[PrimRow] =
                    &[$(PrimRow { name: $name, arity: $arity, kind: Kind::$kind, typing: $typing, form: $form }),*];
                &ROWS[self as usize]
            }

            /// Its derivative by each operand, if those are real floats. One that is missing is zero.
            pub fn partials(self) -> Vec<Formula> {
                use {formula::*, std::f64::consts::*};
                match self { $(Prim::$variant => vec![$($partial.into()),*]),* }
            }
        }
    };
}

// After the variant come the columns of `PrimRow`: name, arity, kind of operand, typing, form. Last are the derivatives
// by the operands `X`, `Y` and `Z`, where the result is `OUT`.
primitives! {
    Add           "add"             2 NUMBER  Same, Operator("+"), [1.0, 1.0];
    Sub           "sub"             2 NUMBER  Same, Operator("-"), [1.0, -1.0];
    Mul           "mul"             2 NUMBER  Same, Operator("*"), [Y, X];
    Div           "div"             2 NUMBER  Same, Operator("/"), [recip(Y), -(X * recip(Y) * recip(Y))];
    Rem           "rem"             2 NUMBER  Same, Operator("%"), [1.0, round((OUT - X) / Y)];
    Neg           "neg"             1 NUMBER  Same, Operator("-"), [-1.0];
    Not           "not"             1 BITS    Same, Operator("!"), [];
    And           "and"             2 BITS    Same, Operator("&"), [];
    Or            "or"              2 BITS    Same, Operator("|"), [];
    Xor           "xor"             2 BITS    Same, Operator("^"), [];
    Shl           "shl"             2 INTEGER Count(Ty::U32), Operator("<<"), [];
    Shr           "shr"             2 INTEGER Count(Ty::U32), Operator(">>"), [];
    Eq            "eq"              2 ANY     Test, Operator("=="), [];
    Ne            "ne"              2 ANY     Test, Operator("!="), [];
    Lt            "lt"              2 ANY     Test, Operator("<"), [];
    Le            "le"              2 ANY     Test, Operator("<="), [];
    Gt            "gt"              2 ANY     Test, Operator(">"), [];
    Ge            "ge"              2 ANY     Test, Operator(">="), [];
    Abs           "abs"             1 NUMBER  Same, Cheap, [choice(lt(0.0, X), 1.0, choice(lt(X, 0.0), -1.0, 0.0))];
    Signum        "signum"          1 NUMBER  Same, Cheap, [];
    Min           "min"             2 NUMBER  Same, Cheap, [share(X, Y), share(Y, X)];
    Max           "max"             2 NUMBER  Same, Cheap, [share(X, Y), share(Y, X)];
    Minimum       "minimum"         2 ANY     Same, Cheap, [share(X, Y), share(Y, X)];
    Maximum       "maximum"         2 ANY     Same, Cheap, [share(X, Y), share(Y, X)];
    Clamp         "clamp"           3 NUMBER  Same, Cheap, [clamped(0), clamped(1), clamped(2)];
    RemEuclid     "rem_euclid"      2 NUMBER  Same, Cheap, [1.0, round((OUT - X) / Y)];
    DivEuclid     "div_euclid"      2 NUMBER  Same, Cheap, [];
    Pow           "pow"             2 INTEGER Count(Ty::U32), Cheap, [];
    Powi          "powi"            2 FLOAT   Count(Ty::I32), Cheap, [unless_zero(Y, float(Y) * powi(X, Y - 1.0))];
    RotateLeft    "rotate_left"     2 INTEGER Count(Ty::U32), Cheap, [];
    RotateRight   "rotate_right"    2 INTEGER Count(Ty::U32), Cheap, [];
    CountOnes     "count_ones"      1 INTEGER Gives(Ty::U32), Cheap, [];
    LeadingZeros  "leading_zeros"   1 INTEGER Gives(Ty::U32), Cheap, [];
    TrailingZeros "trailing_zeros"  1 INTEGER Gives(Ty::U32), Cheap, [];
    Copysign      "copysign"        2 FLOAT   Same, Cheap, [unless_zero(X, signum(X) * signum(Y))];
    Floor         "floor"           1 FLOAT   Same, Cheap, [];
    Ceil          "ceil"            1 FLOAT   Same, Cheap, [];
    Round         "round"           1 FLOAT   Same, Cheap, [];
    RoundTiesEven "round_ties_even" 1 FLOAT   Same, Cheap, [];
    Trunc         "trunc"           1 FLOAT   Same, Cheap, [];
    Fract         "fract"           1 FLOAT   Same, Cheap, [1.0];
    Recip         "recip"           1 FLOAT   Same, Cheap, [-(OUT * OUT)];
    Sqrt          "sqrt"            1 FLOAT   Same, Cheap, [0.5 * recip(OUT)];
    Rsqrt         "rsqrt"           1 FLOAT   Same, Cheap, [-0.5 * OUT * OUT * OUT];
    MulAdd        "mul_add"         3 FLOAT   Same, Cheap, [Y, X, 1.0];
    IsNan         "is_nan"          1 FLOAT   Test, Cheap, [];
    IsFinite      "is_finite"       1 FLOAT   Test, Cheap, [];
    IsInfinite    "is_infinite"     1 FLOAT   Test, Cheap, [];
    Cbrt          "cbrt"            1 FLOAT   Same, Costly, [recip(3.0 * OUT * OUT)];
    Exp           "exp"             1 FLOAT   Same, Costly, [OUT];
    Exp2          "exp2"            1 FLOAT   Same, Costly, [LN_2 * OUT];
    ExpM1         "exp_m1"          1 FLOAT   Same, Costly, [exp(X)];
    Ln            "ln"              1 FLOAT   Same, Costly, [recip(X)];
    Log2          "log2"            1 FLOAT   Same, Costly, [LOG2_E * recip(X)];
    Log10         "log10"           1 FLOAT   Same, Costly, [LOG10_E * recip(X)];
    Ln1p          "ln_1p"           1 FLOAT   Same, Costly, [recip(1.0 + X)];
    Powf          "powf"            2 FLOAT   Same, Costly, [unless_zero(Y, Y * powf(X, Y - 1.0)), unless_zero(X, OUT * ln(X))];
    Hypot         "hypot"           2 FLOAT   Same, Costly, [unless_zero(OUT, X / OUT), unless_zero(OUT, Y / OUT)];
    Sin           "sin"             1 FLOAT   Same, Costly, [cos(X)];
    Cos           "cos"             1 FLOAT   Same, Costly, [-sin(X)];
    Tan           "tan"             1 FLOAT   Same, Costly, [1.0 + OUT * OUT];
    Asin          "asin"            1 FLOAT   Same, Costly, [rsqrt((1.0 - X) * (1.0 + X))];
    Acos          "acos"            1 FLOAT   Same, Costly, [-rsqrt((1.0 - X) * (1.0 + X))];
    Atan          "atan"            1 FLOAT   Same, Costly, [recip(1.0 + X * X)];
    Atan2         "atan2"           2 FLOAT   Same, Costly, [over_square_radius(Y), over_square_radius(-X)];
    Sinh          "sinh"            1 FLOAT   Same, Costly, [cosh(X)];
    Cosh          "cosh"            1 FLOAT   Same, Costly, [sinh(X)];
    Tanh          "tanh"            1 FLOAT   Same, Costly, [(1.0 - OUT) * (1.0 + OUT)];
    Asinh         "asinh"           1 FLOAT   Same, Costly, [recip(hypot(X, 1.0))];
    Acosh         "acosh"           1 FLOAT   Same, Costly, [rsqrt(X - 1.0) * rsqrt(X + 1.0)];
    Atanh         "atanh"           1 FLOAT   Same, Costly, [recip((1.0 - X) * (1.0 + X))];
    Erf           "erf"             1 FLOAT   Same, Costly, [FRAC_2_SQRT_PI * exp(-(X * X))];
    Erfc          "erfc"            1 FLOAT   Same, Costly, [-FRAC_2_SQRT_PI * exp(-(X * X))];
    Sigmoid       "sigmoid"         1 FLOAT   Same, Costly, [OUT * (1.0 - OUT)];
    Conj          "conj"            1 COMPLEX Same, Expanded, [];
    Arg           "arg"             1 COMPLEX Part, Expanded, [];
    NormSqr       "norm_sqr"        1 COMPLEX Part, Expanded, [];
    Uniform       "uniform"         3 INTEGER Chosen, Draw, [];
    Normal        "normal"          3 INTEGER Chosen, Draw, [];
    Bits          "random_bits"     3 INTEGER Chosen, Draw, [];
    Complex       "complex"         2 FLOAT   Complex, Internal, [];
    Re            "real_part"       1 COMPLEX Part, Internal, [];
    Im            "imaginary_part"  1 COMPLEX Part, Internal, [];
    ComplexPow    "complex_pow"     2 COMPLEX Count(Ty::U32), Internal, [];
    ToWord        "to_word"         1 ANY     Gives(Ty::U64), Internal, [];
    FromWord      "of_word"         1 INTEGER Chosen, Internal, [];
    Entry         "table_entry"     2 INTEGER Chosen, Internal, [];
    IsIntegerZero "is_integer_zero" 1 NUMBER  Test, Internal, [];
    Wrap          "wrap"            2 INTEGER Same, Internal, [];
    AtMost        "at_most"         2 INTEGER Same, Internal, [];
    Variable      "variable"        1 FLOAT   First, Marker, [1.0];
    Gradient      "gradient"        3 FLOAT   First, Marker, [];
    StopGradient  "stop_gradient"   1 STORABLE First, Marker, [];
    Surrogate     "surrogate"       2 FLOAT   Same, Marker, [0.0, 1.0];
    Scale         "scale"           2 FLOAT   Same, Marker, [Y, X];
}

impl Prim {
    /// The operations that are written as functions.
    pub fn functions() -> impl Iterator<Item = Prim> {
        Prim::ALL.iter().copied().filter(|prim| matches!(prim.row().form, Form::Cheap | Form::Costly | Form::Expanded))
    }

    pub fn is_costly(self) -> bool {
        matches!(self.row().form, Form::Costly | Form::Draw)
    }

    /// Whether only a kernel computes it, even from host values.
    pub fn stays_on_device(self) -> bool {
        [Prim::Entry, Prim::Variable].contains(&self) || self.row().form == Form::Draw
    }

    /// The types that it takes. The row's kind has those that the back ends implement it for.
    pub fn operand_kind(self) -> Kind {
        use Prim::*;
        const ALSO_COMPLEX: &[Prim] = &[Add, Sub, Mul, Div, Neg, Eq, Ne, Abs, Recip, Exp, Ln, Sqrt, Powi];
        if ALSO_COMPLEX.contains(&self) { self.row().kind.or(Kind::COMPLEX) } else { self.row().kind }
    }

    /// The type of the result. A complex operand may meet a real one.
    pub fn result(self, operands: &[Ty]) -> Ty {
        let widest = operands.iter().copied().find(|ty| ty.is_complex()).unwrap_or(operands[0]);
        match self.row().typing {
            Typing::Same if self == Prim::Abs => widest.real(),
            Typing::Same | Typing::Count(_) => widest,
            Typing::First => operands[0],
            Typing::Test => Ty::Bool,
            Typing::Gives(ty) => ty,
            Typing::Part => widest.real(),
            Typing::Complex => widest.complex(),
            Typing::Chosen => unreachable!("its user chooses"),
        }
    }

    /// Roughly what an element costs a CPU. An addition is 1.
    pub fn cost(self) -> usize {
        use Prim::*;
        // The CPU has no vectorised form of these.
        const FROM_A_LIBRARY: &[Prim] =
            &[Cbrt, Powf, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Asinh, Acosh, Atanh, Rem, RemEuclid, DivEuclid];
        match self {
            prim if FROM_A_LIBRARY.contains(&prim) => 100,
            prim if prim.is_costly() => COSTLY,
            prim if [Div, Recip, Sqrt, Rsqrt, Pow, Powi].contains(&prim) => 4,
            _ => 1,
        }
    }

    pub fn divides(self) -> bool {
        matches!(self, Prim::Div | Prim::Rem | Prim::DivEuclid | Prim::RemEuclid)
    }

    /// The operator, if it is a comparison, which both back ends write as users do.
    pub fn comparison(self) -> Option<&'static str> {
        let PrimRow { typing: Typing::Test, form: Form::Operator(symbol), .. } = *self.row() else { return None };
        Some(symbol)
    }

    /// As users write it.
    pub fn spelling(self) -> &'static str {
        match self.row().form {
            Form::Operator(symbol) => symbol,
            Form::Cheap | Form::Costly | Form::Expanded | Form::Internal | Form::Draw | Form::Marker => self.row().name,
        }
    }

    /// Does wrapping arithmetic on indices, or logic on guards, at compile time where it can be done. Each operand
    /// comes with its value, if it is a literal.
    pub fn fold<Id: PartialEq>(self, (a, x): (Id, Option<i128>), (b, y): (Id, Option<i128>)) -> Option<Folded<Id>> {
        Some(match (self, x, y) {
            (Prim::Add | Prim::Sub, _, Some(0)) | (Prim::Mul | Prim::And, _, Some(1)) => Folded::Operand(a),
            (Prim::Mul, Some(0), _) => Folded::Operand(a),
            (Prim::Add, Some(0), _) | (Prim::Mul | Prim::And, Some(1), _) => Folded::Operand(b),
            (Prim::Mul, _, Some(0)) => Folded::Operand(b),
            (Prim::Min | Prim::And, ..) if a == b => Folded::Operand(a),
            (Prim::Add, Some(x), Some(y)) => Folded::Integer((x as u64).wrapping_add(y as u64)),
            (Prim::Sub, Some(x), Some(y)) => Folded::Integer((x as u64).wrapping_sub(y as u64)),
            _ => return None,
        })
    }
}

/// The result of an operation that need not run.
pub enum Folded<Id> {
    Operand(Id),
    Integer(u64),
}

/// What a reducer's result is.
#[derive(Clone, Copy, PartialEq)]
pub enum Gives {
    /// A value of the elements' type.
    Value,
    /// The `usize` position of an element. Such a reducer is fed positions as well as values.
    Position,
}

pub struct ReducerRow {
    /// The name of its accumulator in the runtime and in the CUDA header.
    pub accumulator: &'static str,
    /// What `explain` calls it.
    pub noun: &'static str,
    pub gives: Gives,
    /// Roughly what an element costs a CPU, in loads.
    pub cost: usize,
}

macro_rules! reducers {
    ($($(#[$doc:meta])* $variant:ident $noun:literal $gives:ident $cost:literal $partial:expr;)*) => {
        /// A way to combine many elements into one in a single sweep.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Reducer { $($(#[$doc])* $variant),* }

        impl Reducer {
            pub fn row(self) -> &'static ReducerRow {
                const ROWS: &[ReducerRow] = &[$(
                    ReducerRow { accumulator: stringify!($variant), noun: $noun, gives: Gives::$gives, cost: $cost }
                ),*];
                &ROWS[self as usize]
            }

            /// The derivative of its result by one element.
            pub fn partial(self) -> Formula {
                use {Reducer::*, formula::*};
                match self { $($variant => $partial.into()),* }
            }
        }
    };
}

// The columns are those of `ReducerRow`: accumulator, noun, what it gives, cost. Last is the derivative by the element
// `X`, where the result is `OUT`.
reducers! {
    Sum       "sum"                 Value    1 1.0;
    Prod      "prod"                Value    1 product_of_others();
    Min       "min"                 Value    1 share_of_extreme();
    Max       "max"                 Value    1 share_of_extreme();
    ArgMin    "argmin"              Position 3 0.0;
    ArgMax    "argmax"              Position 3 0.0;
    Norm      "norm"                Value    1 unless_zero(OUT, X / OUT);
    /// `sum(exp(x - max(x)))`. Its derivative takes the maximum as a constant, as `logsumexp` does.
    SumExp    "sum of exponentials" Value    6 exp(X - constant(over(Max, X)));
    /// `sum((x - mean(x))²)`.
    Deviation "deviation"           Value    3 2.0 * (X - over(Sum, X) / Formula::Count);
}

impl Reducer {
    pub fn finds_position(self) -> bool {
        self.row().gives == Gives::Position
    }

    /// Whether reducing the results for some groups gives the result for all their elements.
    pub fn is_associative(self) -> bool {
        matches!(self, Reducer::Sum | Reducer::Prod | Reducer::Min | Reducer::Max)
    }

    /// The type of the result, for elements of `ty`.
    pub fn result(self, ty: Ty) -> Ty {
        match self {
            _ if self.finds_position() => Ty::Usize,
            Reducer::Norm => ty.real(),
            _ => ty,
        }
    }
}

/// What a reduction that users write does to its reducer's result.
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

/// A reduction as users write it. Each name also takes `_axis` and `_keepdim`.
pub struct Reduction {
    pub name: &'static str,
    pub kind: Kind,
    pub reducer: Reducer,
    pub finish: Finish,
}

impl Reduction {
    /// The types that it takes. `kind` has the real ones.
    pub fn operand_kind(&self) -> Kind {
        let takes_complex = matches!(self.reducer, Reducer::Sum | Reducer::Prod | Reducer::Norm);
        if takes_complex && self.finish != Finish::Count { self.kind.or(Kind::COMPLEX) } else { self.kind }
    }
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
