//! A random array, in the form that each contender and the reference want it.

use crate::real::Real;
use gpu_fuse::{Array, Device, Result};
use ndarray::{ArrayD, Dim, Dimension};
use rayon::prelude::*;
use std::ops::{Deref, Range};
use std::sync::OnceLock;

/// Inputs repeat after this many elements, so that gigabytes are quick to make. A prime lines up with no row or tile.
const PERIOD: usize = 65521;

pub type HostArray<T, const R: usize> = ndarray::Array<T, Dim<[usize; R]>>;

/// It dereferences to its array on the device.
pub struct Input<T, const R: usize> {
    /// The elements up to where they repeat. Each is exact in `T`.
    pub period: Vec<f32>,
    on_device: Array<T, R>,
    on_host: OnceLock<HostArray<T, R>>,
}

impl<T: Real, const R: usize> Input<T, R> {
    pub fn uniform(device: &Device, seed: usize, shape: [usize; R], range: Range<f32>) -> Result<Self> {
        let mix = |bits: u64| (bits ^ (bits >> 31)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let unit = |index: usize| (mix(mix(mix((seed * PERIOD + index) as u64 + 1))) >> 40) as f32 / (1 << 24) as f32;
        // The reference must see the values that the contenders do, so they are rounded to `T` here.
        let element = |index| T::of(range.start + (range.end - range.start) * unit(index)).into() as f32;
        let len = shape.iter().product();
        let period: Vec<_> = (0..PERIOD.min(len)).map(element).collect();
        let on_device = Array::from_shape(device, shape, &repeated(&period, len))?;
        Ok(Input { period, on_device, on_host: OnceLock::new() })
    }

    /// An element, by its place in row-major order.
    pub fn at(&self, index: usize) -> f64 {
        self.period[index % PERIOD].into()
    }

    /// Room for an answer of this shape. It holds NaN, so that an element left out is seen.
    pub fn blank(&self) -> Result<Array<T, R>> {
        Array::full(self.device(), self.shape(), T::of(f32::NAN))
    }
}

impl<T: Real, const R: usize> Input<T, R>
where
    Dim<[usize; R]>: Dimension,
{
    /// The first use makes it, so that a run with no contender on the host takes no room for it.
    pub fn host(&self) -> &HostArray<T, R> {
        self.on_host.get_or_init(|| self.to_host())
    }

    /// A new array on the host, of any type of element.
    pub fn to_host<U: Real>(&self) -> HostArray<U, R> {
        let array = ArrayD::from_shape_vec(&self.shape()[..], repeated(&self.period, self.len()));
        array.and_then(ArrayD::into_dimensionality).expect("the length and the rank are the shape's")
    }

    /// Like [`blank`](Self::blank), on the host.
    pub fn host_blank(&self) -> HostArray<T, R> {
        self.host().mapv(|_| T::of(f32::NAN))
    }
}

impl<T, const R: usize> Deref for Input<T, R> {
    type Target = Array<T, R>;

    fn deref(&self) -> &Array<T, R> {
        &self.on_device
    }
}

fn repeated<T: Real>(period: &[f32], len: usize) -> Vec<T> {
    let period: Vec<_> = period.iter().map(|&x| T::of(x)).collect();
    let mut values = vec![T::default(); len];
    values.par_chunks_mut(PERIOD).for_each(|chunk| chunk.copy_from_slice(&period[..chunk.len()]));
    values
}
