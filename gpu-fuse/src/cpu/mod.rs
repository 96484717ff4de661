//! The CPU back end: what generated kernels call.
//!
//! A sweep is cut twice. [`sweep`] cuts it into *chunks*, which threads take, and [`blocks`] cuts a chunk into *blocks*
//! of up to `MAX_LANES` elements, called its *lanes*. For each block, the kernel loads slices through a [`cursor`],
//! runs plain loops over them, and stores the results or gives them to reducers. Where it only loads, computes and
//! reduces, it does all three in one loop, as [`tiles`]. Short rows and small arrays go in [`pieces`] instead.

// Safe code, which decides what each thread and each block does.
pub(crate) mod blocks;
pub(crate) mod masks;
mod order;
pub(crate) mod pieces;
pub(crate) mod sweep;
pub(crate) mod versions;

// The layer that touches memory through pointers, or before it is initialised.
#[allow(unsafe_code)]
pub(crate) mod collectives;
#[allow(unsafe_code)]
pub(crate) mod columns;
#[allow(unsafe_code)]
pub(crate) mod cursor;
#[allow(unsafe_code)]
pub(crate) mod draws;
#[allow(unsafe_code)]
mod gather;
#[allow(unsafe_code)]
pub(crate) mod groups;
#[allow(unsafe_code)]
mod hints;
#[allow(unsafe_code)]
pub(crate) mod memory;
#[allow(unsafe_code)]
pub(crate) mod panel;
#[allow(unsafe_code)]
pub(crate) mod reused;
#[allow(unsafe_code)]
pub(crate) mod rolled;
#[allow(unsafe_code)]
mod row_tiles;
#[allow(unsafe_code)]
mod strided;
#[allow(unsafe_code)]
pub(crate) mod tall;
#[allow(unsafe_code)]
pub(crate) mod terms;
#[allow(unsafe_code)]
pub(crate) mod threads;
#[allow(unsafe_code)]
pub(crate) mod tiles;
#[allow(unsafe_code)]
mod transpose;
