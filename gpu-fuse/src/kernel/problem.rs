//! Puts a [`Problem`] into words, whether the host found it before the launch or the kernel found it in the data.

use crate::contract::Problem;
use crate::error::Error;

/// The error of a call that the host refuses. `what` says what is wrong, with `values` in it.
#[cold]
pub(crate) fn refusal(problem: Problem, function: &str, what: &str, values: &[usize]) -> Error {
    let cure = match problem {
        Problem::ShapeMismatch if values.contains(&1) => "; an extent of 1 stretches only with `broadcast_to`",
        Problem::ShapeMismatch => "; pass arrays whose extents agree, or slice them to fit",
        Problem::Empty => "; check `is_empty` first",
        Problem::DivisionByZero => "; guard it with `if divisor != 0`",
        Problem::OutOfBounds | Problem::BadOffsets | Problem::InvalidArgument => "",
    };
    let message = format!("`{function}`: {what}{cure}");
    match problem {
        Problem::ShapeMismatch => Error::ShapeMismatch { message },
        Problem::OutOfBounds | Problem::BadOffsets => Error::OutOfBounds { message },
        Problem::DivisionByZero => Error::DivisionByZero { message },
        Problem::Empty => Error::Empty { message },
        Problem::InvalidArgument => Error::InvalidArgument { message },
    }
}

/// The error of a kernel that has reported `problem`. A kernel reports only a code, so the words are general.
#[cold]
pub(crate) fn fault(problem: Problem, function: &str) -> Error {
    let what = match problem {
        Problem::OutOfBounds => "an index is out of range, or a slice's bound is; each must lie within its axis",
        Problem::DivisionByZero => "an integer was divided by zero",
        Problem::Empty => "an empty array has no minimum or maximum",
        Problem::BadOffsets => "segment offsets must never decrease or pass the end of the values",
        Problem::ShapeMismatch => {
            "the length of a slice whose bounds are on the device does not fit what it meets, or its new shape"
        }
        Problem::InvalidArgument => unreachable!("only the host finds it"),
    };
    refusal(problem, function, what, &[])
}
