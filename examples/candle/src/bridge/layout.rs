//! Fits a tensor, whose rank is known only at run time, to a parameter of rank `R`.
//!
//! A tensor with more axes has its leading ones merged, so `[batch, time, width]` is a matrix of `batch * time` rows.
//! One with fewer gains leading axes of 1.

use candle_core::{Layout, Result, Tensor, bail};
use gpu_fuse::Array;
use std::marker::PhantomData;

/// A layout as a view takes it.
pub(super) struct Fitted<const R: usize> {
    pub start: usize,
    pub shape: [usize; R],
    pub strides: [isize; R],
}

impl<const R: usize> Fitted<R> {
    /// Fits `layout`, and checks that it stays within `len` elements.
    pub fn within(layout: &Layout, len: usize) -> Result<Self> {
        let Some(fitted) = Self::new(layout) else { bail!("{layout:?} cannot be viewed with {R} axes") };
        if fitted.shape.contains(&0) {
            return Ok(Fitted { start: 0, ..fitted });
        }
        let mut axes = layout.dims().iter().zip(layout.stride());
        let last =
            axes.try_fold(fitted.start, |last, (extent, &stride)| last.checked_add((extent - 1).checked_mul(stride)?));
        if last.is_none_or(|last| last >= len) {
            bail!("{layout:?} reaches past its {len} elements");
        }
        Ok(fitted)
    }

    /// `None` if no single stride steps through the axes that must be merged.
    fn new(layout: &Layout) -> Option<Self> {
        let (mut shape, mut strides) = ([1; R], [0; R]);
        let axes = layout.dims().iter().zip(layout.stride());
        for (from_last, (&extent, &stride)) in axes.rev().enumerate().filter(|(_, (extent, _))| **extent != 1) {
            let axis = R.checked_sub(1)?.saturating_sub(from_last);
            if shape[axis] == 1 {
                strides[axis] = stride;
            } else if stride != shape[axis] * strides[axis] && layout.shape().elem_count() > 0 {
                return None;
            }
            shape[axis] *= extent;
        }
        Some(Fitted { start: layout.start_offset(), shape, strides: strides.map(usize::cast_signed) })
    }
}

/// The tensor itself, or a dense copy if its leading axes cannot be merged where they lie. The second argument only
/// names the parameter's type.
pub fn viewable<T, const R: usize>(tensor: &Tensor, _: PhantomData<Array<T, R>>) -> Result<Tensor> {
    if Fitted::<R>::new(tensor.layout()).is_some() { Ok(tensor.clone()) } else { tensor.contiguous() }
}
