//! Pointers that a caller passes. Every exported call is `unsafe`, and its caller promises what cuda.h asks of them.
//! These types carry that promise, so that using them needs no `unsafe` block.

use crate::error::{Error, Result, ensure};
use std::ffi::{CStr, c_char};

/// A pointer through which a call returns a value. It is null, or writable until the call returns.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    /// # Safety
    ///
    /// `pointer` is null, or has room for a `T` for as long as the result is used.
    pub unsafe fn new(pointer: *mut T) -> Self {
        Self(pointer)
    }

    pub fn set(&self, value: T) -> Result {
        ensure(!self.0.is_null(), Error::INVALID_VALUE)?;
        // SAFETY: it is not null, so it is writable.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    /// For results that the caller may decline.
    pub fn offer(&self, value: T) {
        let _ = self.set(value);
    }
}

/// A string argument. It is null, or ends in a NUL and is readable until the call returns.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn get(&self) -> Result<&str> {
        ensure(!self.0.is_null(), Error::INVALID_VALUE)?;
        // SAFETY: it is not null, so it is a C string.
        unsafe { CStr::from_ptr(self.0) }.to_str().or(Err(Error::INVALID_VALUE))
    }
}
