//! Test data, its layouts in memory, and comparison with references that ndarray computes in `f64`.

use gpu_fuse::{Array, ArrayRef, Device, Element, Result, Storable, Vector, View, ViewMut, bf16, f16};
use ndarray::{ArrayBase, ArrayD, Axis, Data, Dim, Dimension, IntoDimension, Slice, arr0, arr1};
use std::fmt::Debug;

/// More elements than one block takes, and no multiple of a vector's width.
pub const MANY: usize = 9001;

pub type Host<const R: usize> = ndarray::Array<f64, Dim<[usize; R]>>;

/// Prints each item as its turn comes, so that the output of a failed test ends with the case that failed.
pub fn each<T: Debug>(items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
    items.into_iter().inspect(|item| println!("{item:?}"))
}

pub fn devices() -> impl Iterator<Item = Device> {
    each(crate::common::devices())
}

pub trait Number: Element {
    fn from_f64(value: f64) -> Self;
    fn to_f64(self) -> f64;
}

macro_rules! numbers {
    ($($($T:ty),+ => $from:expr, $to:expr;)+) => {$($(
        impl Number for $T {
            fn from_f64(value: f64) -> Self {
                $from(value)
            }

            fn to_f64(self) -> f64 {
                $to(self)
            }
        }

        impl Output for $T {
            fn values(&self) -> ArrayD<f64> {
                arr0(Number::to_f64(*self)).into_dyn()
            }

            fn texts(&self) -> Vec<String> {
                vec![format!("{self:?}")]
            }
        }
    )+)+};
}

numbers! {
    f64 => f64::from, f64::from;
    f32, i8, i16, i32, i64, u8, u16, u32, u64, usize => |x| x as Self, |x| x as f64;
    f16, bf16 => Self::from_f64, f64::from;
    bool => |x| x != 0.0, f64::from;
}

/// Multiples of 2^-10 from -4 to 4, whose sums are exact in `f32` in any order.
pub fn noise<S: IntoDimension>(shape: S, seed: u64) -> ndarray::Array<f64, S::Dim> {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ndarray::Array::from_shape_simple_fn(shape.into_dimension(), || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 51) as f64 / 1024.0 - 4.0
    })
}

pub fn vector<T: Storable>(device: &Device, data: &[T]) -> Vector<T> {
    Vector::from_slice(device, data).unwrap()
}

pub fn upload<T: Number, const R: usize>(device: &Device, host: &Host<R>) -> Array<T, R>
where
    Dim<[usize; R]>: Dimension,
{
    let data = Vec::from_iter(host.iter().map(|&x| T::from_f64(x)));
    Array::from_shape(device, host.shape().try_into().unwrap(), &data).unwrap()
}

/// How an array lies in its storage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Dense,
    /// Misaligned, with gaps between rows.
    Sliced,
    Stepped,
    Flipped,
    Transposed,
}

pub const LAYOUTS: [Layout; 5] = [Layout::Dense, Layout::Sliced, Layout::Stepped, Layout::Flipped, Layout::Transposed];

impl Layout {
    /// The storage in which a view with this layout shows `host`. Its gaps would stand out in any result.
    fn storage<D: Dimension>(self, host: &ndarray::Array<f64, D>) -> ndarray::Array<f64, D> {
        let (last, mut shape) = (host.ndim() - 1, host.raw_dim());
        let (extent, part) = match self {
            Layout::Dense => return host.clone(),
            Layout::Transposed => return host.t().to_owned(),
            Layout::Sliced => (shape[last] + 1, Slice::from(1..)),
            Layout::Stepped => (shape[last] * 2, Slice::new(0, None, 2)),
            Layout::Flipped => (shape[last], Slice::new(0, None, -1)),
        };
        shape[last] = extent;
        let mut storage = ndarray::Array::from_elem(shape, 99.0);
        storage.slice_axis_mut(Axis(last), part).assign(host);
        storage
    }
}

/// An array in one of the layouts.
pub struct Laid<T, const R: usize> {
    storage: Array<T, R>,
    layout: Layout,
}

macro_rules! select {
    ($laid:expr, $slice:ident, $step:ident, $flip:ident, $t:ident) => {
        match $laid.layout {
            Layout::Dense => $laid.storage.$slice(0, ..).unwrap(),
            Layout::Sliced => $laid.storage.$slice(R - 1, 1..).unwrap(),
            Layout::Stepped => $laid.storage.$step(R - 1, 2).unwrap(),
            Layout::Flipped => $laid.storage.$flip(R - 1).unwrap(),
            Layout::Transposed => $laid.storage.$t(),
        }
    };
}

impl<T: Number, const R: usize> Laid<T, R>
where
    Dim<[usize; R]>: Dimension,
{
    pub fn new(device: &Device, host: &Host<R>, layout: Layout) -> Self {
        Laid { storage: upload(device, &layout.storage(host)), layout }
    }

    pub fn view(&self) -> View<'_, T, R> {
        select!(self, slice_axis, step_axis, flip, t)
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, T, R> {
        select!(self, slice_axis_mut, step_axis_mut, flip_mut, t_mut)
    }

    /// Checks the elements, and that the gaps between them were left alone.
    #[track_caller]
    pub fn expect(&self, want: &Host<R>) {
        compare(&[&self.storage], &[self.layout.storage(want).into_dyn()], 0.0);
    }
}

/// One result of a fused function.
pub trait Output {
    fn values(&self) -> ArrayD<f64>;
    /// `Debug` keeps every bit of a 64-bit integer and the sign of a zero, and makes all NaNs alike.
    fn texts(&self) -> Vec<String>;
}

impl<T: Number, const R: usize> Output for Array<T, R> {
    fn values(&self) -> ArrayD<f64> {
        let data = self.to_vec().unwrap().into_iter().map(Number::to_f64).collect();
        ArrayD::from_shape_vec(ArrayRef::shape(self).as_slice(), data).unwrap()
    }

    fn texts(&self) -> Vec<String> {
        self.to_vec().unwrap().iter().map(|x| format!("{x:?}")).collect()
    }
}

/// All the results of a fused function.
pub trait Outputs {
    fn list(&self) -> Vec<&dyn Output>;
}

impl<T: Output> Outputs for T {
    fn list(&self) -> Vec<&dyn Output> {
        vec![self]
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Output, $($rest: Output),*> Outputs for ($first, $($rest),*) {
            #[allow(non_snake_case)]
            fn list(&self) -> Vec<&dyn Output> {
                let ($first, $($rest),*) = self;
                vec![$first, $($rest),*]
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X Y Z AA AB AC AD AE AF AG AH AI AJ);

/// What a result should be.
pub trait Reference {
    fn reference(&self) -> ArrayD<f64>;
}

impl Reference for f64 {
    fn reference(&self) -> ArrayD<f64> {
        arr0(*self).into_dyn()
    }
}

impl<T: Number> Reference for [T] {
    fn reference(&self) -> ArrayD<f64> {
        arr1(self).mapv(Number::to_f64).into_dyn()
    }
}

impl<S: Data<Elem: Number>, D: Dimension> Reference for ArrayBase<S, D> {
    fn reference(&self) -> ArrayD<f64> {
        self.mapv(Number::to_f64).into_dyn()
    }
}

/// `tolerance` is relative, but absolute below 1.
#[track_caller]
pub fn compare(got: &[&dyn Output], want: &[ArrayD<f64>], tolerance: f64) {
    assert_eq!(got.len(), want.len(), "the number of results");
    for (k, (got, want)) in got.iter().zip(want).enumerate() {
        let (got, want) = (got.values(), want.as_standard_layout());
        assert_eq!(got.shape(), want.shape(), "the shape of result {k}");
        for (i, (&x, &y)) in got.as_slice().unwrap().iter().zip(want.as_slice().unwrap()).enumerate() {
            let is_near = y.is_finite() && (x - y).abs() <= tolerance * y.abs().max(1.0);
            assert!(x == y || is_near || x.is_nan() && y.is_nan(), "result {k}, element {i}: {x:?} should be {y:?}");
        }
    }
}

/// `expect!(results => first, second)` compares shapes and values: exactly, or within a `; tolerance`.
macro_rules! expect {
    ($got:expr => $($want:expr),+ $(,)?) => { expect!($got => $($want),+; 0.0) };
    ($got:expr => $($want:expr),+; $tolerance:expr) => {{
        use $crate::support::{Outputs, Reference};
        $crate::support::compare(&$got.list(), &[$($want.reference()),+], $tolerance)
    }};
}

/// Checks the variant of a call's error, and that its message has each of the phrases.
macro_rules! expect_error {
    ($result:expr => $variant:ident $(, $phrase:expr)*) => {{
        let Err(error) = $result else { panic!("there was no error") };
        assert!(matches!(error, gpu_fuse::Error::$variant { .. }), "{error:?}");
        $(assert!(error.to_string().contains($phrase), "{error:?} does not mention {}", $phrase);)*
    }};
}

/// The error of a call, or else of the next wait, after which the device must have nothing more to report.
#[track_caller]
pub fn settled<T>(device: &Device, call: Result<T>) -> Result<()> {
    let outcome = call.and_then(|_| device.synchronize());
    assert_eq!(device.synchronize(), Ok(()), "a fault is reported once");
    outcome
}

/// Every pair of the values, as two lists.
pub fn pairs<T: Copy>(values: &[T]) -> (Vec<T>, Vec<T>) {
    values.iter().flat_map(|&x| values.iter().map(move |&y| (x, y))).unzip()
}

/// Fuses the forms into one function of vectors, whose every element must have the bits that plain Rust gives for
/// the same form, or for the one after `=>`.
macro_rules! like_rust {
    (|$($x:ident: $T:ty),+| $($Out:ty: $form:expr $(=> $rust:expr)?;)+) => {{
        #[gpu_fuse::fuse]
        fn fused($($x: &gpu_fuse::Vector<$T>),+) -> ($(gpu_fuse::Vector<$Out>,)+) {
            ($($form,)+)
        }
        let rust = |$($x: $T),+| [$(format!("{:?}", like_rust!(@last $form $(, $rust)?))),+];
        let inputs = Vec::from_iter((0..[$($x.len()),+][0]).map(|i| format!("{:?}", ($($x[i],)+))));
        let want = Vec::from_iter((0..inputs.len()).map(|i| rust($($x[i]),+)));
        for device in $crate::support::devices() {
            let got = fused($(&$crate::support::vector(&device, &$x)),+).unwrap();
            let forms = [$(stringify!($form)),+];
            $crate::support::compare_texts(&$crate::support::Outputs::list(&got), &want, forms, &inputs);
        }
    }};
    (@last $form:expr) => { $form };
    (@last $form:expr, $rust:expr) => { $rust };
}

/// Reports the first wrong element of every form.
#[track_caller]
pub fn compare_texts<const N: usize>(got: &[&dyn Output], want: &[[String; N]], forms: [&str; N], inputs: &[String]) {
    let first_wrong = |k: usize| {
        let got = got[k].texts();
        assert_eq!(got.len(), want.len());
        let i = (0..want.len()).find(|&i| got[i] != want[i][k])?;
        Some(format!("`{}` of {}: {} should be {}", forms[k], inputs[i], got[i], want[i][k]))
    };
    let wrong = Vec::from_iter((0..N).filter_map(first_wrong));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
