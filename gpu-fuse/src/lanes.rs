//! Blocks of lanes: the values of one expression for a few hundred elements, small enough to stay in the first cache.

use crate::contract::MAX_LANES;
use crate::number::Value;
use crate::simd::versioned;
use std::mem::MaybeUninit;

/// What generated loops take a slice of lanes for, so as to index it with no call.
pub type AllLanes<T> = [T; MAX_LANES];

/// `len`, in a form that shows the optimiser that it is at most `MAX_LANES`.
///
/// # Safety
///
/// It is.
#[inline(always)]
pub unsafe fn bounded(len: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { std::hint::assert_unchecked(len <= MAX_LANES) };
    len
}

/// `lanes`, in a form that shows the optimiser that there are `len`.
///
/// # Safety
///
/// There are at least so many.
#[inline(always)]
pub unsafe fn exactly<T>(lanes: &[T], len: usize) -> &[T] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(lanes.as_ptr(), len) }
}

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

/// Gives every lane one value.
#[inline(always)]
pub fn splat<V: Value>(value: V, lanes: &mut [MaybeUninit<V>]) -> &mut [V] {
    let (first, len) = (lanes.as_mut_ptr(), lanes.len());
    // SAFETY: these are the lanes, and a word has a value's bits in its low bytes. They are then all written.
    unsafe {
        if V::IS_SINGLE {
            fill(size_of::<V>(), V::to_word(value), first.cast(), len);
        } else {
            std::slice::from_raw_parts_mut(first, len).fill(MaybeUninit::new(value));
        }
        std::slice::from_raw_parts_mut(first.cast(), len)
    }
}

versioned!(
    /// # Safety
    ///
    /// `first` points to room for `len` aligned elements of `size` bytes, which is that of an integer type.
    unsafe fn fill(size: usize, word: u64, first: *mut u8, len: usize) = |_| {
        // SAFETY: the caller's promise.
        unsafe {
            match size {
                1 => first.write_bytes(word as u8, len),
                2 => std::slice::from_raw_parts_mut(first.cast(), len).fill(MaybeUninit::new(word as u16)),
                4 => std::slice::from_raw_parts_mut(first.cast(), len).fill(MaybeUninit::new(word as u32)),
                _ => std::slice::from_raw_parts_mut(first.cast(), len).fill(MaybeUninit::new(word)),
            }
        }
    }
);

/// `value`, given a `zero` that the optimiser cannot see to be one. A loop that may store back what it has loaded would
/// otherwise get masked stores, which some processors take ten times as long over.
#[inline(always)]
pub fn disguised<V: Value>(value: V, zero: u64) -> V {
    if V::IS_SINGLE { V::from_word(V::to_word(value) ^ zero) } else { value }
}

/// As [`splat`] of zero, for a loop that is to update the lanes.
#[inline(always)]
pub fn zeros<V: Value>(lanes: &mut [MaybeUninit<V>]) -> &mut [MaybeUninit<V>] {
    splat(V::default(), lanes);
    lanes
}

#[inline(always)]
pub fn zero<T: Default>() -> T {
    T::default()
}

/// The place of element `count * step + skipped + next` from `first`, which must be in the same array. `next` is below
/// `MAX_LANES`, and is all that changes in a vectorised loop: debug assertions then check only what is outside that.
/// Offsetting a pointer takes an unoptimised build several calls, so that adds numbers instead.
macro_rules! element {
    ($type:ty; $first:expr, $count:expr => $step:expr $(, $skipped:expr)?; $next:expr) => {
        (*if cfg!(unoptimised) {
            let offset = $count as isize * $step as isize $(+ $skipped as isize)?;
            ($first as isize + offset * const { size_of::<$type>() as isize }) as *mut $crate::lanes::AllLanes<$type>
        } else {
            let offset = ($count as isize).wrapping_mul($step as isize)$(.wrapping_add($skipped as isize))?;
            ($first as *mut $type).wrapping_offset(offset) as *mut $crate::lanes::AllLanes<$type>
        })[$next]
    };
}
pub(crate) use element;

/// `for k in 0..end`, without the calls that an unoptimised build makes for each turn of that.
macro_rules! count_up {
    ($k:ident < $end:expr => $body:expr) => {{
        let (mut $k, end) = (0, $end);
        while $k < end {
            $body;
            $k += 1;
        }
    }};
}
pub(crate) use count_up;

/// Fills `out` with `f` of each of `xs`. Callers go on to read all of `out`, so lengths that differ panic.
#[inline(always)]
pub(crate) fn map<X: Copy, Y>(xs: &[X], out: &mut [MaybeUninit<Y>], mut f: impl FnMut(X) -> Y) {
    assert!(xs.len() == out.len(), "blocks differ in length");
    count_up!(k < xs.len() => out[k] = MaybeUninit::new(f(xs[k])));
}

/// Calls a function that is compiled for each instruction set. What it uses is passed as parameters, since that is
/// how the optimiser learns that slices do not alias.
#[doc(hidden)]
#[macro_export]
macro_rules! __versions {
    ([$($bounds:tt)*] [$($generic:ident),*] ($($name:ident: $type:ty),*) $body:block) => {{
        #[inline(always)]
        #[allow(clippy::too_many_arguments)]
        unsafe fn baseline<$($bounds)*>($($name: $type),*) {
            // SAFETY: the compiler passes slices and tiles of the lengths that the body's loops have.
            unsafe { $body }
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma")]
        #[allow(clippy::too_many_arguments)]
        unsafe fn avx2<$($bounds)*>($($name: $type),*) {
            // SAFETY: as the caller promises.
            unsafe { baseline::<$($generic),*>($($name),*) }
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
        #[allow(clippy::too_many_arguments)]
        unsafe fn avx512<$($bounds)*>($($name: $type),*) {
            // SAFETY: as the caller promises.
            unsafe { baseline::<$($generic),*>($($name),*) }
        }
        (match $crate::__private::Isa::current() {
            #[cfg(target_arch = "x86_64")]
            $crate::__private::Isa::Avx512 => avx512::<$($generic),*>,
            #[cfg(target_arch = "x86_64")]
            $crate::__private::Isa::Avx2 => avx2::<$($generic),*>,
            _ => baseline::<$($generic),*>,
        })($($name),*)
    }};
}
pub(crate) use __versions as versions;
