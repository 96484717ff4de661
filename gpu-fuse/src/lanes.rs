//! Blocks of lanes: the values of one expression for a few hundred elements, small enough to stay in the first cache.

use std::mem::MaybeUninit;

/// Room for up to `B` lanes.
#[repr(align(64))]
pub struct LaneBuffer<T, const B: usize>(MaybeUninit<[T; B]>);

impl<T, const B: usize> LaneBuffer<T, B> {
    pub const UNINIT: Self = LaneBuffer(MaybeUninit::uninit());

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
pub fn zero<T: Default>() -> T {
    T::default()
}

/// Fills `out` with `f` of each of `xs`. Callers go on to read all of `out`, so lengths that differ panic.
#[inline(always)]
pub(crate) fn map<X: Copy, Y>(xs: &[X], out: &mut [MaybeUninit<Y>], mut f: impl FnMut(X) -> Y) {
    assert!(xs.len() == out.len(), "blocks differ in length");
    for (out, &x) in out.iter_mut().zip(xs) {
        out.write(f(x));
    }
}

// What a generated loop does to one lane. These are functions so that the loop needs no method syntax. None checks
// its index, since a check would keep the loop from vectorising.

/// # Safety
///
/// `k` is less than the length.
#[inline(always)]
pub unsafe fn lane<T: Copy>(lanes: &[T], k: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { *(&raw const *lanes as *const T).add(k) }
}

/// # Safety
///
/// `k` is less than the length.
#[inline(always)]
pub unsafe fn set_lane<T: Copy>(lanes: &mut [T], k: usize, value: T) {
    // SAFETY: the caller's promise.
    unsafe { *(&raw mut *lanes as *mut T).add(k) = value }
}

/// # Safety
///
/// `k` is less than the length.
#[inline(always)]
pub unsafe fn fill_lane<T: Copy>(lanes: &mut [MaybeUninit<T>], k: usize, value: T) {
    // SAFETY: the caller's promise.
    unsafe { *(&raw mut *lanes as *mut T).add(k) = value }
}

/// What a lane holds before [`fill_lane`] overwrites it.
///
/// # Safety
///
/// `k` is less than the length, and that lane has been written.
#[inline(always)]
pub unsafe fn old_lane<T: Copy>(lanes: &[MaybeUninit<T>], k: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { *(&raw const *lanes as *const T).add(k) }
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
