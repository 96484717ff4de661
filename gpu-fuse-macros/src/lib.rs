//! The compiler behind `gpu_fuse::fuse`.
