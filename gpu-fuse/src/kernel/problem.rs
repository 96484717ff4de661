//! Puts a [`Problem`] into words, whether the host found it before the launch or the kernel found it in the data.

use super::plan::{Plan, Site};
use crate::contract::{Problem, fault};
use crate::error::Error;

/// The error of a call that the host refuses. `what` says what is wrong, with `values` in it, and `place` says where.
#[cold]
pub(crate) fn refusal(problem: Problem, function: &str, what: &str, values: &[usize], place: &str) -> Error {
    let cure = match problem {
        Problem::ShapeMismatch if values.contains(&1) => "; an extent of 1 stretches only with `broadcast_to`",
        Problem::ShapeMismatch => "; pass arrays whose extents agree, or slice them to fit",
        Problem::Empty => "; check `is_empty` first",
        Problem::DivisionByZero => "; guard it with `if divisor != 0`",
        Problem::Assertion | Problem::OutOfBounds | Problem::BadOffsets | Problem::InvalidArgument => "",
    };
    let place = if place.is_empty() { String::new() } else { format!(" (at {place})") };
    let message = format!("`{function}`: {what}{cure}{place}");
    match problem {
        Problem::Assertion => Error::Assertion { message },
        Problem::ShapeMismatch => Error::ShapeMismatch { message },
        Problem::OutOfBounds | Problem::BadOffsets => Error::OutOfBounds { message },
        Problem::DivisionByZero => Error::DivisionByZero { message },
        Problem::Empty => Error::Empty { message },
        Problem::InvalidArgument => Error::InvalidArgument { message },
    }
}

/// The error of a kernel that has reported `code`. `extent` gives the number that goes beside the code of a site.
#[cold]
pub(crate) fn fault(plan: &Plan, code: u64, extent: impl FnOnce(&Site) -> u64) -> Error {
    let site =
        plan.sites.iter().find(|site| site.number == code >> fault::DETAIL_BITS).expect("the plan has each site");
    let half = fault::DETAIL_BITS / 2;
    let numbers = match site.message.matches("{}").count() {
        _ if site.problem == Problem::Assertion => Vec::new(),
        2 if site.extent.is_none() => vec![detail(code >> half, half), detail(code, half)],
        _ => vec![detail(code, fault::DETAIL_BITS), extent(site).to_string()],
    };
    let what = numbers.iter().fold(site.message.to_string(), |text, number| text.replacen("{}", number, 1));
    refusal(site.problem, plan.name, &what, &[], site.place)
}

/// The number in the low `bits` of `code`. One that did not fit has become the nearest that does.
fn detail(code: u64, bits: u32) -> String {
    let bias = fault::bias(bits);
    match (code % (1 << bits)) as i64 - bias {
        number if number == -bias => "_".into(),
        number if number == 1 - bias => format!("{number} or less"),
        number if number == bias - 1 => format!("{number} or more"),
        number => number.to_string(),
    }
}
