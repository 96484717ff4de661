//! The CUDA back end.

mod cache;
mod context;
mod diagnose;
mod driver;
mod function;
mod mailbox;
mod memory;
mod nvrtc;
mod scratch;
mod search;
mod stream;
mod transfer;

pub(crate) use context::Limits;
pub use diagnose::diagnose;
pub(crate) use function::{Function, LaunchShape};
pub(crate) use mailbox::{MAILBOX_WORDS, Mailbox};
pub(crate) use scratch::Scratch;
pub(crate) use stream::Stream;
