//! The numbers that shape a launch and that depend on the GPU. The GPU's profile overrides their defaults, and
//! `GPU_FUSE_TUNING=name=value,…` overrides both.

use crate::error::{Result, error};
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicPtr, Ordering};

/// A row of the table. Its value is a power of two.
pub struct Tunable {
    /// As in `GPU_FUSE_TUNING`.
    pub name: &'static str,
    /// Its value without a profile.
    pub default: u64,
    /// The values with which kernels are right.
    pub allowed: RangeInclusive<u64>,
}

macro_rules! tuning {
    ($($(#[$doc:meta])* $name:ident = $default:expr, $allowed:expr;)*) => {
        #[derive(Clone, Copy)]
        pub(super) struct Tuning {
            $($(#[$doc])* pub(super) $name: u64,)*
            /// The most multiprocessors that a launch counts on. It is the user's to set, so it is not in the table.
            pub(super) multiprocessors: u32,
        }

        /// The numbers that `gpu-fuse tune` sweeps and that a profile may hold.
        pub const TUNABLES: &[Tunable] =
            &[$(Tunable { name: stringify!($name), default: $default, allowed: $allowed }),*];

        impl Tuning {
            pub(super) const DEFAULT: Tuning = Tuning { $($name: $default,)* multiprocessors: 1 << 20 };

            /// Gives `None` unless the table has the name and allows the value.
            fn set_tunable(&mut self, name: &str, value: u64) -> Option<()> {
                match name {
                    $(stringify!($name) if value.is_power_of_two() && ($allowed).contains(&value) => self.$name = value,)*
                    _ => return None,
                }
                Some(())
            }
        }
    };
}

// `gpu-fuse tune` sweeps every row. Its `sweeps.rs` can name the work that a row bears on.
tuning! {
    /// Threads in a block where blocks do not wait for each other.
    map_threads = 256, 64..=512;
    /// Threads in a block elsewhere. Fewer, larger blocks make a barrier cheaper.
    grid_threads = 512, 64..=512;
    /// The most blocks on a multiprocessor that a grid barrier waits for, or that each load a table.
    grid_blocks = 2, 1..=32;
    /// The most elements that one block takes alone, to spare the grid a barrier.
    block_elements = 8192, 1..=1048576;
    /// The most elements that every block reduces or computes for itself, to spare the grid a barrier.
    replicated_elements = 1024, 1..=1048576;
    /// The bytes that a thread has in flight, over all the arrays of a sweep.
    batch_bytes = 128, 16..=512;
    /// The most packs that it has in flight to one array: of 16 bytes, and of single elements.
    vector_unroll = 4, 1..=8;
    scalar_unroll = 8, 1..=16;
    /// The most elements of a row that a thread has in registers.
    row_elements = 32, 1..=64;
    /// Rows this short get small batches.
    short_row = 32, 1..=1024;
    /// Few rows are split across blocks once a team would need this many trips for one.
    split_trips = 4, 1..=1024;
    /// Shared memory holds an array only if this many times its room would hold all; else it is better as cache.
    holding_ratio = 8, 1..=1024;
}

/// Users' scripts may set these, so one that has left the table is accepted and does nothing.
const RELEASED: [&str; 11] = [
    "map_threads",
    "grid_threads",
    "grid_blocks",
    "block_elements",
    "replicated_elements",
    "batch_bytes",
    "vector_unroll",
    "scalar_unroll",
    "short_row",
    "split_trips",
    "holding_ratio",
];

impl Tuning {
    /// The most packs of `vector` elements in flight to one array.
    pub(super) fn unroll(&self, vector: u64) -> u64 {
        if vector > 1 { self.vector_unroll } else { self.scalar_unroll }
    }

    /// The defaults, changed by settings of the table's numbers and of nothing else.
    pub(super) fn of_tunables(settings: &str) -> Option<Tuning> {
        let mut tuning = Tuning::DEFAULT;
        each(settings)
            .try_for_each(|setting| split(setting).and_then(|(name, value)| tuning.set_tunable(name, value)))?;
        Some(tuning)
    }

    /// What `GPU_FUSE_TUNING` holds.
    pub(super) fn overrides() -> String {
        std::env::var("GPU_FUSE_TUNING").unwrap_or_default()
    }

    pub(super) fn overridden_by(mut self, settings: &str) -> Result<Tuning> {
        for setting in each(settings) {
            self.set(setting).ok_or_else(|| {
                let names: Vec<_> = TUNABLES.iter().map(|it| format!("{} ({:?})", it.name, it.allowed)).collect();
                error!(
                    InvalidArgument,
                    "GPU_FUSE_TUNING has `{setting}`; write `defaults`, `multiprocessors=N` with N from 1, or \
                     `name=value` with a power of two, for any of {}",
                    names.join(", ")
                )
            })?;
        }
        Ok(self)
    }

    fn set(&mut self, setting: &str) -> Option<()> {
        if setting.trim() == "defaults" {
            *self = Tuning { multiprocessors: self.multiprocessors, ..Tuning::DEFAULT };
            return Some(());
        }
        match split(setting)? {
            ("multiprocessors", cap @ 1..) => self.multiprocessors = cap.try_into().unwrap_or(u32::MAX),
            (name, _) if RELEASED.contains(&name) && TUNABLES.iter().all(|it| it.name != name) => {}
            (name, value) => self.set_tunable(name, value)?,
        }
        Some(())
    }
}

fn each(settings: &str) -> impl Iterator<Item = &str> {
    settings.split(',').filter(|setting| !setting.is_empty())
}

fn split(setting: &str) -> Option<(&str, u64)> {
    let (name, value) = setting.split_once('=')?;
    Some((name.trim(), value.trim().parse().ok()?))
}

/// The tuning of one GPU. Only `gpu-fuse tune` ever replaces it.
///
/// None is ever freed, so a tuning's address stands for both its numbers and its GPU.
pub(super) struct InUse(AtomicPtr<Result<Tuning>>);

impl InUse {
    pub(super) fn new(tuning: Result<Tuning>) -> Self {
        InUse(AtomicPtr::new(Box::into_raw(Box::new(tuning))))
    }

    #[inline]
    #[allow(unsafe_code)]
    pub(super) fn get(&self) -> Result<&'static Tuning> {
        // SAFETY: the pointer is to a box that is never freed or changed, and that was filled before it was stored.
        unsafe { &*self.0.load(Ordering::Acquire) }.as_ref().map_err(Clone::clone)
    }

    pub(super) fn replace(&self, tuning: Tuning) {
        self.0.store(Box::into_raw(Box::new(Ok(tuning))), Ordering::Release);
    }
}

#[cfg(test)]
mod tests {
    use super::{RELEASED, TUNABLES, Tuning};

    fn parse(settings: &str) -> crate::Result<Tuning> {
        Tuning::DEFAULT.overridden_by(settings)
    }

    #[test]
    fn settings_override_the_defaults_within_their_ranges() {
        let tuning = parse("map_threads=128, vector_unroll = 2").unwrap();
        assert_eq!(
            (tuning.map_threads, tuning.vector_unroll, tuning.grid_threads),
            (128, 2, Tuning::DEFAULT.grid_threads)
        );
        for bad in ["map_threads=100", "map_threads=1024", "threads=128", "map_threads", "multiprocessors=0"] {
            assert!(parse(bad).is_err_and(|error| error.to_string().contains(bad)));
        }
    }

    #[test]
    fn the_cap_is_any_count_and_outlasts_a_return_to_the_defaults() {
        let tuning = parse("map_threads=64,multiprocessors=3,defaults").unwrap();
        assert_eq!((tuning.map_threads, tuning.multiprocessors), (Tuning::DEFAULT.map_threads, 3));
        assert!(Tuning::of_tunables("multiprocessors=4").is_none());
    }

    #[test]
    fn every_default_and_every_released_name_is_accepted() {
        let default = |name| TUNABLES.iter().find(|it| it.name == name).map_or(1, |it| it.default);
        for name in RELEASED.into_iter().chain(TUNABLES.iter().map(|it| it.name)) {
            assert!(parse(&format!("{name}={}", default(name))).is_ok(), "{name}");
        }
    }
}
