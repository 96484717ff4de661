//! The language, as a user writes it, against independent references on every back end.
//!
//! One binary holds every topic, so that there is one link, and one process to load the kernels.
#![allow(clippy::reversed_empty_ranges)] // ndarray's `s![1..-1]` counts from the end.

#[path = "../common/mod.rs"]
mod common;
#[macro_use]
mod support;

mod assignment;
mod axes;
mod bits;
mod cases;
mod columns;
mod complex;
mod debugging;
mod division;
mod errors;
mod floats;
mod gradients;
mod host;
mod imports;
mod integers;
mod items;
mod large;
mod lists;
mod matches;
mod moving;
mod names;
mod new_names;
mod planning;
mod products;
mod random;
mod ranks;
mod rearranging;
mod reductions;
mod rows;
mod running;
mod scans;
mod scatters;
mod shapes;
mod short;
mod sorting;
mod structs;
mod tiles;
mod types;
mod vectors;
