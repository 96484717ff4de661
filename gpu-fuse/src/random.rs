//! The state of a generator of random numbers.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A source of random numbers for fused functions.
///
/// A function that takes a `&mut gpu_fuse::Random`, written with the crate's name, can draw from it with
/// `uniform(shape)`, `normal(shape)` and `bits(shape)`. Each draw gives new numbers: at each place in the body, on each
/// turn of a loop, and in each call. The same seed and calls give the same `uniform` and `bits` on every device.
///
/// ```
/// use gpu_fuse::{Device, Random, fuse};
///
/// #[fuse]
/// fn pi(device: &Device, random: &mut gpu_fuse::Random, n: usize) -> f64 {
///     let (x, y) = (random.uniform([n]), random.uniform([n]));
///     4.0 * count_true(x * x + y * y < 1.0) as f64 / n as f64
/// }
///
/// assert!((pi(&Device::auto()?, &mut Random::new(42), 100_000)? - 3.14).abs() < 0.03);
/// # Ok::<(), gpu_fuse::Error>(())
/// ```
///
/// The generator is Philox4x32-10. It is not for secrets.
#[derive(Debug)]
pub struct Random {
    seed: u64,
    stream: u64,
    /// How many kernels have drawn from it. A call reaches a field of a struct only through shared references.
    calls: AtomicU64,
}

impl Random {
    /// A generator that has drawn nothing yet.
    pub const fn new(seed: u64) -> Self {
        Self::with_stream(seed, 0)
    }

    /// One of many independent generators with one seed, such as one for each thread. Stream 0 is that of
    /// [`Random::new`].
    pub const fn with_stream(seed: u64, stream: u64) -> Self {
        Random { seed, stream, calls: AtomicU64::new(0) }
    }
}

impl Clone for Random {
    /// A generator that will give the same numbers as this one.
    fn clone(&self) -> Self {
        Random { calls: AtomicU64::new(self.calls.load(Relaxed)), ..*self }
    }
}

/// The key of the next call. Any two keys give independent numbers, so these need only differ.
pub fn key(random: &Random) -> usize {
    (random.seed ^ scramble(scramble(random.stream) ^ random.calls.load(Relaxed))) as usize
}

/// Moves on to the next key, if the call `has_launched`.
pub fn advance(random: &Random, has_launched: bool) {
    random.calls.store(random.calls.load(Relaxed).wrapping_add(has_launched.into()), Relaxed);
}

/// A one-to-one map that spreads each bit over the word: the last step of SplitMix64. It leaves 0 as it is.
fn scramble(word: u64) -> u64 {
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "only a fused function can draw, and only from a parameter that is written `&mut gpu_fuse::Random`",
    label = "write the parameter's type with the crate's name"
)]
pub trait IsFused {}

/// These are here only so that rustc says what to write, where the macro has taken a draw for ordinary Rust.
#[doc(hidden)]
#[allow(missing_docs)]
impl Random {
    pub fn uniform<T, const R: usize>(&self, _: [usize; R]) -> T
    where
        [T; R]: IsFused,
    {
        unreachable!("nothing has that trait")
    }

    pub fn normal<T, const R: usize>(&self, _: [usize; R]) -> T
    where
        [T; R]: IsFused,
    {
        unreachable!("nothing has that trait")
    }

    pub fn bits<T, const R: usize>(&self, _: [usize; R]) -> T
    where
        [T; R]: IsFused,
    {
        unreachable!("nothing has that trait")
    }
}
