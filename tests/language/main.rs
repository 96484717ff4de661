//! The language, as a user writes it, against independent references on every back end.
//!
//! One binary holds every topic, so that there is one link, and one process to load the kernels.

#[path = "../common/mod.rs"]
mod common;
#[macro_use]
mod support;

mod cases;
mod floats;
mod integers;
mod reductions;
mod types;
