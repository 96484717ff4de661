//! The elementwise operations whose result has whatever type the kernel names: random draws, and words as numbers.

use crate::element::{Stored, Type};
use crate::math::philox::{self, Lanes};
use crate::number::Value;
use std::mem::MaybeUninit;

type Out<T> = [MaybeUninit<<T as Stored>::Compute>];

/// Has `fill` write numbers of the type `V`, and leaves each in `out` as the type that `T` is computed in.
#[inline(always)]
fn through<T: Stored, V: Value>(out: &mut Out<T>, fill: impl FnOnce(&mut [MaybeUninit<V>])) {
    assert!(size_of::<V>() == size_of::<T::Compute>(), "the compiler draws only types of 32 and 64 bits");
    // SAFETY: the two types have one size and alignment, and any bits are a value of either.
    fill(unsafe { std::slice::from_raw_parts_mut(out.as_mut_ptr().cast(), out.len()) });
}

/// The binary digits of a float type.
const fn digits(ty: Type) -> u32 {
    match ty.tag {
        tag if tag == <half::f16 as Stored>::TYPE.tag => half::f16::MANTISSA_DIGITS,
        tag if tag == <half::bf16 as Stored>::TYPE.tag => half::bf16::MANTISSA_DIGITS,
        _ => f32::MANTISSA_DIGITS,
    }
}

macro_rules! draws {
    ($($name:ident $block:ident: $single:ident($($digits:ident)?), $double:ident;)*) => {$(
        #[inline(always)]
        pub fn $block<T: Stored>(positions: &[usize], keys: &[usize], counters: &[usize], out: &mut Out<T>) {
            let lanes = Lanes { positions, keys, counters };
            if size_of::<T>() == size_of::<u64>() {
                through::<T, _>(out, |out| philox::$double(lanes, out));
            } else {
                through::<T, _>(out, |out| philox::$single(lanes, $($digits(T::TYPE),)? out));
            }
        }

        #[inline(always)]
        pub fn $name<T: Stored>(position: usize, key: usize, counter: usize) -> T::Compute {
            let mut out = [MaybeUninit::uninit()];
            $block::<T>(&[position], &[key], &[counter], &mut out);
            // SAFETY: a block writes all its lanes.
            unsafe { out[0].assume_init() }
        }
    )*};
}

draws! {
    uniform uniform_block: single_uniform(digits), double_uniform;
    normal normal_block: single_normal(), double_normal;
    random_bits random_bits_block: single_bits(), double_bits;
}

#[inline(always)]
pub fn of_word<T: Stored>(word: usize) -> T::Compute {
    Value::from_word(word as u64)
}

/// # Safety
///
/// `table` is the address of the call's argument table, which has a word at `position`.
#[inline(always)]
pub unsafe fn table_entry<T: Stored>(table: usize, position: usize) -> T::Compute {
    // SAFETY: the caller's promise.
    Value::from_word(unsafe { *std::ptr::with_exposed_provenance::<u64>(table).add(position) })
}
