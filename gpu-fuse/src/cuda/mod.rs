//! The CUDA back end.
//!
//! A fused function is compiled into several *variants*, each specialised for a class of calls: their element types,
//! their alignment, whether they are small. A call goes through these steps:
//!
//! 1. `variant.rs` chooses the variant, with `batch.rs` and `rows.rs`, and spells it as a *key* (`key.rs`).
//! 2. `launch.rs` looks the key up. If it is new, `source.rs` prints the variant and `module.rs` compiles and loads it.
//! 3. `geometry.rs` chooses what needs no compilation, such as the number of blocks, and puts it in the arguments.
//! 4. `launch.rs` queues the kernel. `recent.rs` lets a call that is like the last one skip to this step.
//!
//! | Word | Meaning |
//! | --- | --- |
//! | Pack | The consecutive elements that one instruction loads or stores: up to 16 bytes. |
//! | Batch | The packs that a thread loads from each array before it computes. |
//! | Trip | One turn of a thread's loop, in which it does one batch, or one row. |
//! | Team | The threads that share a row. |
//! | Pass | One sweep over the elements of a row. |
//! | Held | Kept in registers or shared memory from one sweep to the next. A *room* is the shared memory for that. |
//! | Table | An array that every row reads, which a block holds once. |
//! | Partials | The global memory in which blocks leave partial results for each other. |

// Safe code, which chooses and prints a kernel's variant, and shapes its launch.
mod abi;
mod batch;
mod diagnose;
mod geometry;
mod key;
mod products;
mod profile;
mod recent;
mod rows;
mod search;
mod source;
mod tuning;
mod variant;

// The layer that calls the driver, NVRTC or the C library.
#[allow(unsafe_code)]
mod bindings;
#[allow(unsafe_code)]
mod cache;
#[allow(unsafe_code)]
mod context;
#[allow(unsafe_code)]
mod driver;
#[allow(unsafe_code)]
mod gpu;
#[allow(unsafe_code)]
mod launch;
#[allow(unsafe_code)]
mod lifecycle;
#[allow(unsafe_code)]
mod mailbox;
#[allow(unsafe_code)]
mod memory;
#[allow(unsafe_code)]
mod module;
#[allow(unsafe_code)]
mod nvrtc;
#[allow(unsafe_code)]
mod parameters;
#[allow(unsafe_code)]
mod pinned;
#[allow(unsafe_code)]
mod probe;
#[allow(unsafe_code)]
mod scratch;
#[allow(unsafe_code)]
mod staging;
#[allow(unsafe_code)]
mod stream;
#[allow(unsafe_code)]
mod transfer;

pub use diagnose::diagnose;
pub(crate) use launch::{Launched, Variants, launch, preview};
pub(crate) use stream::Stream;
pub use tuning::{TUNABLES, Tunable};
