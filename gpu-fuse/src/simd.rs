//! Chooses an instruction set at run time, so that a build for the baseline still gets wide vectors.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// An instruction set that loops are compiled for. It is a constant in each version of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isa {
    /// Whatever the build targets.
    Baseline = 1,
    /// AVX2, FMA and F16C.
    Avx2,
    /// Those, and AVX-512 F, BW, DQ and VL.
    Avx512,
}

impl Isa {
    /// The best that this CPU has.
    #[inline]
    pub fn current() -> Self {
        static DETECTED: AtomicU8 = AtomicU8::new(0);
        #[cfg(test)]
        if let Some(isa) = testing::FORCED.get() {
            return isa;
        }
        match DETECTED.load(Relaxed) {
            3 => Self::Avx512,
            2 => Self::Avx2,
            1 => Self::Baseline,
            _ => Self::detect(&DETECTED),
        }
    }

    #[cold]
    fn detect(cache: &AtomicU8) -> Self {
        #[cfg(target_arch = "x86_64")]
        let isa = {
            use std::arch::is_x86_feature_detected as has;
            let avx2 = has!("avx2") && has!("fma") && has!("f16c");
            let avx512 = has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
            match (avx2, avx512) {
                (true, true) => Self::Avx512,
                (true, false) => Self::Avx2,
                (false, _) => Self::Baseline,
            }
        };
        #[cfg(not(target_arch = "x86_64"))]
        let isa = Self::Baseline;
        cache.store(isa as u8, Relaxed);
        isa
    }

    /// Whether `mul_add` is an instruction, and not a slow call.
    #[inline(always)]
    pub(crate) fn has_fma(self) -> bool {
        self != Self::Baseline || cfg!(any(target_arch = "aarch64", target_feature = "fma"))
    }
}

/// Function multiversioning: defines a function whose body is compiled once for each [`Isa`], here and not in the
/// caller's crate. A call runs the best *version* that the CPU has.
///
/// A safe body stays safe code: it stands in no `unsafe` block. An `unsafe fn` must have its `# Safety` section.
///
/// What the body calls must be `#[inline(always)]`, or it stays baseline code. The arguments are passed on as they
/// are, because a closure that captured them would hide from the optimiser that they do not alias.
macro_rules! versioned {
    ($visibility:vis fn $($rest:tt)*) => {
        versioned!(@ [] [$visibility] [] $($rest)*);
    };
    ($(#[$doc:meta])* unsafe fn $($rest:tt)*) => {
        versioned!(@ [$(#[$doc])*] [] [unsafe] $($rest)*);
    };
    (
        @ [$($doc:tt)*] [$($visibility:tt)*] [$($safety:tt)?]
        $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? = |$isa:pat_param| $body:expr
    ) => {
        $($doc)*
        #[inline(never)]
        #[allow(unsafe_code, unused_unsafe)]
        $($visibility)* $($safety)? fn $name($($argument: $type),*) $(-> $result)? {
            use $crate::simd::Isa;
            #[inline(never)]
            $($safety)? fn baseline($($argument: $type),*) $(-> $result)? {
                let $isa = Isa::Baseline;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            {
                #[target_feature(enable = "avx2,fma,f16c")]
                $($safety)? fn avx2($($argument: $type),*) $(-> $result)? {
                    let $isa = Isa::Avx2;
                    $body
                }
                #[target_feature(enable = "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl")]
                $($safety)? fn avx512($($argument: $type),*) $(-> $result)? {
                    let $isa = Isa::Avx512;
                    $body
                }
                match Isa::current() {
                    // SAFETY: these features were detected. An unsafe body has its caller's promise.
                    Isa::Avx512 => return unsafe { avx512($($argument),*) },
                    // SAFETY: these features were detected. An unsafe body has its caller's promise.
                    Isa::Avx2 => return unsafe { avx2($($argument),*) },
                    Isa::Baseline => {}
                }
            }
            // SAFETY: an unsafe body has its caller's promise.
            unsafe { baseline($($argument),*) }
        }
    };
}
pub(crate) use versioned;

#[cfg(test)]
pub(crate) mod testing {
    use super::Isa;
    use std::cell::Cell;
    use std::mem::MaybeUninit;

    thread_local!(pub(super) static FORCED: Cell<Option<Isa>> = const { Cell::new(None) });

    /// Runs `test` with each instruction set that this CPU has.
    pub(crate) fn on_every_isa(mut test: impl FnMut(Isa)) {
        let best = Isa::current();
        for isa in [Isa::Baseline, Isa::Avx2, Isa::Avx512].into_iter().filter(|&isa| isa <= best) {
            FORCED.set(Some(isa));
            test(isa);
        }
        FORCED.set(None);
    }

    /// What `fill` writes to a block of `len` elements.
    pub(crate) fn written<T: Copy + Default>(len: usize, fill: impl FnOnce(&mut [MaybeUninit<T>])) -> Vec<T> {
        let mut out = vec![MaybeUninit::new(T::default()); len];
        fill(&mut out);
        #[allow(unsafe_code)]
        // SAFETY: every element began initialised, and the functions under test write only values.
        out.into_iter().map(|x| unsafe { x.assume_init() }).collect()
    }

    /// Reproducible, well-mixed bits.
    pub(crate) fn noise() -> impl Iterator<Item = u64> {
        (1..).map(|k: u64| (0..3).fold(k, |x, _| (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15)))
    }

    /// Reproducible values spread over `[low, high)`.
    pub(crate) fn uniform(low: f64, high: f64) -> impl Iterator<Item = f64> {
        noise().map(move |bits| low + (high - low) * (bits as f64 / 2f64.powi(64)))
    }
}
