//! The CUDA back end.

mod batch;
mod bindings;
mod cache;
mod context;
mod diagnose;
mod driver;
mod function;
mod geometry;
mod launch;
mod mailbox;
mod memory;
mod nvrtc;
mod probe;
mod profile;
mod rows;
mod scratch;
mod search;
mod source;
mod staging;
mod stream;
mod style;
mod transfer;
mod tuning;
mod variant;

pub(crate) use context::Limits;
pub use diagnose::diagnose;
pub(crate) use function::{Function, LaunchShape};
pub use launch::Kernels;
pub(crate) use launch::{Launched, launch, preview};
pub use probe::Probe;
pub(crate) use stream::Stream;
pub use tuning::{TUNABLES, Tunable};
