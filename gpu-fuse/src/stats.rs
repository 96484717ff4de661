//! Counts of what a device has done.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

macro_rules! stats {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// What a device has done so far, on all threads. The CPU never waits, transfers or compiles.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Stats {
            $($(#[$doc])* pub $name: u64,)*
        }

        /// The running totals behind [`Stats`].
        pub(crate) struct Counters {
            $(pub(crate) $name: AtomicU64,)*
        }

        impl Counters {
            pub(crate) const fn new() -> Self {
                Self { $($name: AtomicU64::new(0),)* }
            }

            pub(crate) fn read(&self) -> Stats {
                Stats { $($name: self.$name.load(Relaxed),)* }
            }
        }
    };
}

stats! {
    /// Kernels run.
    launches,
    /// Cooperative launches that the driver refused. After one, kernels with a grid barrier use fewer blocks.
    refused_launches,
    /// Times the host waited for the device. The driver may also block within a kernel's first call, unseen.
    syncs,
    /// Bytes moved from the device to the host.
    bytes_to_host,
    /// Bytes copied from the host to the device.
    bytes_to_device,
    /// Blocks of memory taken, from a pool or otherwise.
    allocations,
    /// Runs of NVRTC. A kernel found in a cache is not one.
    compilations,
}

#[inline]
pub(crate) fn count(counter: &AtomicU64, amount: usize) {
    counter.fetch_add(amount as u64, Relaxed);
}
