//! The language's reference, and the guides.
//!
//! | To | Read |
//! | --- | --- |
//! | Begin | [`installation`], [`coming_from`], [`examples`] |
//! | Write a fused function | [`language`], [`shapes`], [`gradients`], [`numbers`], [`programs`] |
//! | Call one | [`runtime`], [`scalars`] |
//! | Join other libraries and processes | [`interop`], [`candle`], [`mpi`] |
//! | Know what to expect | [`performance`], [`accuracy`] |
//!
//! These modules are only pages. A path such as `examples/cg` is in the repository.

gpu_fuse_macros::__manual! {
    accuracy, candle, coming_from, examples, gradients, installation, interop, language, mpi, numbers, performance,
    programs, runtime, scalars, shapes,
}
