//! Work whose inputs and answers are one set of arrays, which each call updates in place.

use crate::check::CHECKED_CALLS;
use crate::common::Outcome;
use crate::problem::{FUSED, PLAIN, Problem};
use crate::real::Real;
use gpu_fuse::{Result, Vector};
use std::marker::PhantomData;
use std::ops::Range;

/// The arrays are flat. Fused code views them in their shapes, and plain loops index them.
pub struct State<'p, 'a, T, const N: usize> {
    problem: &'p mut Problem<'a>,
    start: [Vec<f64>; N],
    element: PhantomData<T>,
}

impl<'a> Problem<'a> {
    /// Random arrays, each of a length and within a range.
    pub fn state<T: Real, const N: usize>(&mut self, arrays: [(usize, Range<f32>); N]) -> Outcome<State<'_, 'a, T, N>> {
        let mut start = [const { Vec::new() }; N];
        for (values, (len, range)) in start.iter_mut().zip(arrays) {
            let input = self.input::<T, 1>([len], range)?;
            *values = (0..len).map(|index| input.at(index)).collect();
        }
        Ok(State { problem: self, start, element: PhantomData })
    }
}

impl<T: Real, const N: usize> State<'_, '_, T, N> {
    fn converted(&self) -> [Vec<T>; N] {
        self.start.each_ref().map(|values| values.iter().map(|&value| T::of(value as f32)).collect())
    }

    /// Gives the reference: one call, in `f64`. It comes before the contenders.
    pub fn expect(&mut self, call: impl Fn([&mut [f64]; N])) -> &mut Self {
        let mut arrays = self.start.clone();
        self.problem.expect::<T>(|| {
            (0..CHECKED_CALLS).for_each(|_| call(arrays.each_mut().map(|array| &mut array[..])));
            arrays.into()
        });
        self
    }

    pub fn on_device(&mut self, contender: &str, mut call: impl FnMut([&mut Vector<T>; N]) -> Result<()>) -> &mut Self {
        let (device, values) = (self.problem.device, self.converted());
        let start = || {
            let arrays: Vec<_> =
                values.iter().map(|values| Vector::from_slice(device, values)).collect::<Result<_>>()?;
            Ok(<[Vector<T>; N]>::try_from(arrays).unwrap_or_else(|_| unreachable!("there are N")))
        };
        self.problem.in_place(contender, start, |arrays| call(arrays.each_mut()));
        self
    }

    pub fn fused(&mut self, call: impl FnMut([&mut Vector<T>; N]) -> Result<()>) -> &mut Self {
        self.on_device(FUSED, call)
    }

    pub fn on_host(&mut self, contender: &str, mut call: impl FnMut([&mut [T]; N])) -> &mut Self {
        let arrays = self.converted();
        self.problem.host_in_place(contender, || arrays, |arrays| call(arrays.each_mut().map(|array| &mut array[..])));
        self
    }
}

impl<const N: usize> State<'_, '_, f64, N> {
    /// Plain loops in `f64` are both the reference and a contender.
    pub fn plain(&mut self, call: impl Fn([&mut [f64]; N])) -> &mut Self {
        self.expect(&call).on_host(PLAIN, call)
    }
}
