//! Blocks of lanes: the values of one expression for a few hundred elements, small enough to stay in the first cache.

use super::at::At;
use crate::number::Value;
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;

/// The most lanes that the compiler gives a block.
pub(super) const MAX_LANES: usize = 1024;

/// Room for up to `B` lanes.
#[repr(align(64))]
pub struct Buffer<T, const B: usize>(MaybeUninit<[T; B]>);

impl<T, const B: usize> Buffer<T, B> {
    pub const UNINIT: Self = Buffer(MaybeUninit::uninit());

    /// # Safety
    ///
    /// `len` is at most `B`.
    #[inline(always)]
    pub unsafe fn take(&mut self, len: usize) -> &mut [MaybeUninit<T>] {
        debug_assert!(len <= B);
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), len) }
    }
}

/// A costly value along one row, kept from one pass over the row for the next.
#[repr(align(64))]
pub struct Remembered<T>(UnsafeCell<MaybeUninit<[T; REMEMBERED]>>);

/// A longer row would not stay in the cache, and is computed again.
const REMEMBERED: usize = 8192;

// SAFETY: the threads that share a pass take different lanes.
unsafe impl<T: Send> Sync for Remembered<T> {}

impl<T> Remembered<T> {
    #[allow(clippy::declare_interior_mutable_const)] // Each use is meant to be a new one.
    pub const UNINIT: Self = Remembered(UnsafeCell::new(MaybeUninit::uninit()));

    /// The lanes of `at`, for which `compute` is called unless they were kept.
    ///
    /// # Safety
    ///
    /// `compute` writes every lane. If `is_known`, an earlier pass has asked for the whole row.
    #[inline(always)]
    pub unsafe fn lanes<'a>(
        &'a self,
        at: &At,
        is_known: bool,
        buffer: &'a mut [MaybeUninit<T>],
        compute: impl FnOnce(&mut [MaybeUninit<T>]),
    ) -> &'a [T] {
        let fits = matches!(*at.extents, [len] if len <= REMEMBERED as u64);
        // SAFETY: the lanes are within the row, and only this thread has them. Then, the caller's promise.
        unsafe {
            let lanes = if fits {
                std::slice::from_raw_parts_mut(self.0.get().cast::<MaybeUninit<T>>().add(at.index[0]), at.len)
            } else {
                buffer
            };
            if !(fits && is_known) {
                compute(lanes);
            }
            filled(lanes)
        }
    }
}

/// # Safety
///
/// Every lane has been written.
#[inline(always)]
pub unsafe fn filled<T>(lanes: &mut [MaybeUninit<T>]) -> &[T] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(lanes.as_ptr().cast(), lanes.len()) }
}

#[inline(never)]
pub fn splat<T: Copy>(value: T, lanes: &mut [MaybeUninit<T>]) -> &mut [T] {
    lanes.fill(MaybeUninit::new(value));
    // SAFETY: they were just written.
    unsafe { std::slice::from_raw_parts_mut(lanes.as_mut_ptr().cast(), lanes.len()) }
}

#[inline(always)]
pub fn zero<T: Value>() -> T {
    T::default()
}

/// A loop over lanes, compiled for each instruction set. What it uses is passed as parameters, since that is
/// how the optimiser learns that slices do not alias.
#[doc(hidden)]
#[macro_export]
macro_rules! __each {
    ([$($bounds:tt)*] [$($generic:ident),*] ($($name:ident: $type:ty),*) $k:ident < $len:expr => $body:block) => {{
        #[inline(always)]
        #[allow(clippy::too_many_arguments)]
        unsafe fn lanes<$($bounds)*>(__len: usize, $($name: $type),*) {
            let mut $k = 0;
            while $k < __len {
                // SAFETY: the compiler passes slices of `len` lanes, and guards computed indices.
                unsafe { $body };
                $k += 1;
            }
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma")]
        #[allow(clippy::too_many_arguments)]
        unsafe fn avx2<$($bounds)*>(__len: usize, $($name: $type),*) {
            // SAFETY: as the caller promises.
            unsafe { lanes::<$($generic),*>(__len, $($name),*) }
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
        #[allow(clippy::too_many_arguments)]
        unsafe fn avx512<$($bounds)*>(__len: usize, $($name: $type),*) {
            // SAFETY: as the caller promises.
            unsafe { lanes::<$($generic),*>(__len, $($name),*) }
        }
        (match $crate::__private::Isa::current() {
            #[cfg(target_arch = "x86_64")]
            $crate::__private::Isa::Avx512 => avx512::<$($generic),*>,
            #[cfg(target_arch = "x86_64")]
            $crate::__private::Isa::Avx2 => avx2::<$($generic),*>,
            _ => lanes::<$($generic),*>,
        })($len, $($name),*)
    }};
}
