//! What the verifiers return.

/// An error says which rule is broken, and where.
pub type Verdict = Result<(), String>;

/// Returns the formatted error unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(format!($($message)*));
        }
    };
}
pub(crate) use ensure;
