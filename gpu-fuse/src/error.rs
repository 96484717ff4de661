//! What can go wrong.

use std::fmt;

/// The result of everything in this crate that can fail, fused functions included.
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! errors {
    ($($(#[$doc:meta])* $variant:ident,)*) => {
        /// Why a call failed. Match a variant as `Error::Empty { .. }`; `Display` gives the cause and the cure.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Error {$(
            $(#[$doc])*
            #[non_exhaustive]
            $variant {
                /// What happened, and what to do about it.
                message: String,
            },
        )*}

        impl fmt::Display for Error {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let ($(Self::$variant { message })|*) = self;
                f.write_str(message)
            }
        }
    };
}

errors! {
    /// Shapes that must agree do not.
    ShapeMismatch,
    /// The arrays of one call live on different devices.
    DeviceMismatch,
    /// An index, a slice bound or a segment offset is out of range.
    OutOfBounds,
    /// An integer was divided by zero.
    DivisionByZero,
    /// A reduction that needs an element, such as `max` or `argmin`, was given none.
    Empty,
    /// An `assert!` in a fused function does not hold.
    Assertion,
    /// The device or the host has too little memory, or a size does not fit the address space.
    OutOfMemory,
    /// An argument or an environment variable has a value that makes no sense.
    InvalidArgument,
    /// The machine has no NVIDIA driver or no GPU. Only this makes [`Device::auto`](crate::Device::auto) use the CPU.
    NoGpu,
    /// There is a GPU, but NVRTC is missing or the driver and NVRTC do not suit it or each other.
    Installation,
    /// A call to the CUDA driver failed.
    Driver,
    /// NVRTC could not compile a kernel.
    Compilation,
    /// The call cannot be recorded in a CUDA graph. The capture is still valid.
    Capture,
}

impl std::error::Error for Error {}

/// Builds an [`Error`] from a variant's name and the arguments of `format!`.
macro_rules! error {
    ($variant:ident, $($message:tt)*) => {
        $crate::error::Error::$variant { message: format!($($message)*) }
    };
}
pub(crate) use error;
