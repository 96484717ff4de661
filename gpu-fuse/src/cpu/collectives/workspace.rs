//! A collective's scratch memory.

use crate::cpu::cursor::Cursor;
use std::mem::MaybeUninit;

/// The memory that a collective has for its own use, as elements of `T`.
#[derive(Clone, Copy)]
pub(super) struct Workspace<T> {
    pub first: *mut MaybeUninit<T>,
    pub len: usize,
}

// SAFETY: it is only an address. Whoever takes a part of it promises to be the only one.
unsafe impl<T: Send> Sync for Workspace<T> {}

impl<T> Workspace<T> {
    pub unsafe fn new(cursor: Cursor<u8>) -> Self {
        // SAFETY: the module's promise. Scratch memory is aligned for any number.
        Workspace { first: cursor.address().cast(), len: unsafe { cursor.stride(0) } / size_of::<T>() }
    }

    /// # Safety
    ///
    /// Nothing else uses these elements for as long as the slice lasts.
    pub unsafe fn part<'p>(&self, first: usize, len: usize) -> &'p mut [MaybeUninit<T>] {
        assert!(first + len <= self.len, "the workspace is too small");
        // SAFETY: they are within it, and the caller has them to itself.
        unsafe { std::slice::from_raw_parts_mut(self.first.add(first), len) }
    }
}
