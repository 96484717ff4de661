//! Gradients, against central differences in `f64` and against values that are worked out by hand.

/// Checks the gradient of each form by `x`. It may also use a number, or a vector of indices.
macro_rules! like_differences {
    (@one ($x:ident: $R:literal = $data:expr $(, $n:ident: $N:ty = $number:expr)? $(; $i:ident = $indices:expr)?) $form:expr) => {{
        use gpu_fuse::{Array, Device, fuse};
        use $crate::support::{Host, upload};
        #[fuse]
        fn value($x: &Array<f64, $R> $(, $n: $N)? $(, $i: &Array<usize, 1>)?) -> f64 {
            $form
        }
        #[fuse]
        fn gradient($x: &Array<f64, $R> $(, $n: $N)? $(, $i: &Array<usize, 1>)?) -> Array<f64, $R> {
            grad(|$x| $form, $x)
        }
        println!("{}", stringify!($form));
        let (host, cpu): (Host<$R>, _) = ($data, Device::cpu());
        let want = super::differences(&host, |moved| {
            value(&upload(&cpu, moved) $(, $number)? $(, &$crate::support::vector(&cpu, &$indices))?).unwrap()
        });
        for device in $crate::support::devices() {
            let got = gradient(&upload(&device, &host) $(, $number)? $(, &$crate::support::vector(&device, &$indices))?);
            expect!(got.unwrap() => want; 1e-6);
        }
    }};
    ($head:tt $($form:expr;)+) => { $(like_differences!(@one $head $form);)+ };
}

mod calls;
mod control;
mod conventions;
mod operations;

use ndarray::{Array, Dimension};

/// The central difference of `function` by each element of `x`.
fn differences<D: Dimension>(x: &Array<f64, D>, function: impl Fn(&Array<f64, D>) -> f64) -> Array<f64, D> {
    const STEP: f64 = 1e-6;
    let at = |position: usize, step: f64| {
        let mut moved = x.clone();
        *moved.iter_mut().nth(position).unwrap() += step;
        function(&moved)
    };
    let slopes = (0..x.len()).map(|position| (at(position, STEP) - at(position, -STEP)) / (2.0 * STEP));
    Array::from_shape_vec(x.raw_dim(), slopes.collect()).unwrap()
}
