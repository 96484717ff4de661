//! Makes the Rust blocks of the manual doctests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme: "../README.md",
    coming_from: "coming-from.md",
    gradients: "gradients.md",
    interop: "interop.md",
    language: "language.md",
    numbers: "numbers.md",
    programs: "programs.md",
    runtime: "runtime.md",
    scalars: "scalars.md",
    shapes: "shapes.md",
}
