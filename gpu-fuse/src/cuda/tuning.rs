//! The numbers that shape a launch and that depend on the GPU. `GPU_FUSE_TUNING=name=value,…` overrides them.

use crate::error::{Result, error};
use std::sync::LazyLock;

macro_rules! tuning {
    ($($(#[$doc:meta])* $name:ident = $default:expr, $allowed:expr;)*) => {
        #[derive(Clone, Copy)]
        pub(super) struct Tuning {
            $($(#[$doc])* pub(super) $name: u64,)*
        }

        impl Tuning {
            pub(super) const DEFAULT: Tuning = Tuning { $($name: $default),* };

            fn set(&mut self, setting: &str) -> Option<()> {
                let (name, value) = setting.split_once('=')?;
                let value: u64 = value.trim().parse().ok().filter(|value: &u64| value.is_power_of_two())?;
                match name.trim() {
                    $(stringify!($name) if ($allowed).contains(&value) => self.$name = value,)*
                    _ => return None,
                }
                Some(())
            }

            const NAMES: &[&str] = &[$(concat!(stringify!($name), " (", stringify!($allowed), ")")),*];
        }
    };
}

tuning! {
    /// Threads in a block where blocks do not wait for each other.
    map_threads = 256, 64..=512;
    /// Threads in a block elsewhere. Fewer, larger blocks make a barrier cheaper.
    grid_threads = 512, 64..=512;
    /// The most blocks on a multiprocessor that a grid barrier waits for.
    grid_blocks = 2, 1..=32;
    /// The most elements that one block takes alone, to spare the grid a barrier.
    block_elements = 8192, 1..=1048576;
    /// The most elements that every block reduces for itself, to spare the grid a barrier.
    replicated_elements = 1024, 1..=1048576;
    /// The bytes that a thread has in flight, over all the arrays of a sweep.
    batch_bytes = 128, 16..=512;
    /// The most accesses that it has in flight to one array: of 16 bytes, and of single elements.
    vector_unroll = 4, 1..=8;
    scalar_unroll = 8, 1..=16;
    /// Rows this short get small batches.
    short_row = 32, 1..=1024;
    /// Few rows are split across blocks once a team would need this many trips for one.
    split_trips = 8, 1..=1024;
    /// Shared memory holds an array only if this many times its room would hold all; else it is better as cache.
    holding_ratio = 8, 1..=1024;
}

impl Tuning {
    pub(super) fn get() -> Result<&'static Tuning> {
        static TUNING: LazyLock<Result<Tuning>> =
            LazyLock::new(|| Tuning::parse(&std::env::var("GPU_FUSE_TUNING").unwrap_or_default()));
        TUNING.as_ref().map_err(Clone::clone)
    }

    fn parse(settings: &str) -> Result<Tuning> {
        let mut tuning = Tuning::DEFAULT;
        for setting in settings.split(',').filter(|setting| !setting.is_empty()) {
            tuning.set(setting).ok_or_else(|| {
                let names = Tuning::NAMES.join(", ");
                error!(
                    InvalidArgument,
                    "GPU_FUSE_TUNING has `{setting}`; write `name=value` with a power of two, for any of {names}"
                )
            })?;
        }
        Ok(tuning)
    }
}

#[cfg(test)]
mod tests {
    use super::Tuning;

    #[test]
    fn settings_override_the_defaults_within_their_ranges() {
        let tuning = Tuning::parse("map_threads=128, vector_unroll = 2").unwrap();
        assert_eq!(
            (tuning.map_threads, tuning.vector_unroll, tuning.grid_threads),
            (128, 2, Tuning::DEFAULT.grid_threads)
        );
        for bad in ["map_threads=100", "map_threads=1024", "threads=128", "map_threads"] {
            assert!(Tuning::parse(bad).is_err_and(|error| error.to_string().contains(bad)));
        }
    }
}
