//! The arithmetic of views: each function turns a header into another one for some of the same elements.
//!
//! None but `broadcast_to` gives two indices the same address, which is what makes the mutable views sound.

use super::header::Header;
use crate::error::{Result, error};
use std::array;
use std::ops::{Bound, RangeBounds};

impl<T: Copy, const R: usize> Header<T, R> {
    fn extent(&self, axis: usize) -> Result<usize> {
        let missing = || error!(InvalidArgument, "the shape {:?} has no axis {axis}; axes count from 0", self.shape);
        self.shape.get(axis).copied().ok_or_else(missing)
    }

    /// `len` elements along `axis`, from `start`, `step` apart.
    fn walk(&self, axis: usize, start: usize, len: usize, step: isize) -> Self {
        let mut view = self.clone();
        view.shape[axis] = len;
        if view.len() > 0 {
            view.ptr = self.at(array::from_fn(|k| if k == axis { start } else { 0 }));
            view.strides[axis] *= if len > 1 { step } else { 1 };
        }
        view
    }

    pub(super) fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.slice_axis(0, range)
    }

    pub(super) fn slice_axis(&self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        let extent = self.extent(axis)?;
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => extent,
        };
        if start.max(end) > extent {
            let shape = self.shape;
            return Err(error!(OutOfBounds, "the range {start}..{end} passes the end of axis {axis} of {shape:?}"));
        }
        Ok(self.walk(axis, start, end.saturating_sub(start), 1))
    }

    pub(super) fn step_axis(&self, axis: usize, step: usize) -> Result<Self> {
        if step == 0 {
            return Err(error!(InvalidArgument, "a step must be at least 1; `broadcast_to` repeats elements"));
        }
        Ok(self.walk(axis, 0, self.extent(axis)?.div_ceil(step), step as isize))
    }

    pub(super) fn flip(&self, axis: usize) -> Result<Self> {
        let extent = self.extent(axis)?;
        Ok(self.walk(axis, extent.saturating_sub(1), extent, -1))
    }

    pub(super) fn split_at(&self, axis: usize, index: usize) -> Result<(Self, Self)> {
        Ok((self.slice_axis(axis, ..index)?, self.slice_axis(axis, index..)?))
    }

    pub(super) fn t(&self) -> Self {
        self.pick(array::from_fn(|axis| R - 1 - axis))
    }

    pub(super) fn permute(&self, axes: [usize; R]) -> Result<Self> {
        if !(0..R).all(|axis| axes.contains(&axis)) {
            return Err(error!(InvalidArgument, "{axes:?} is not a permutation; name each axis below {R} once"));
        }
        Ok(self.pick(axes))
    }

    /// Keeps these axes, in this order, and index 0 of the others.
    fn pick<const Q: usize>(&self, axes: [usize; Q]) -> Header<T, Q> {
        let (shape, strides) = (axes.map(|axis| self.shape[axis]), axes.map(|axis| self.strides[axis]));
        Header { ptr: self.ptr, shape, strides, device: self.device.clone() }
    }

    pub(super) fn reshape<const Q: usize>(&self, shape: [usize; Q]) -> Result<Header<T, Q>> {
        let mut view = Header::dense(&self.device, self.ptr, shape)?;
        let old = self.shape;
        if view.len() != self.len() {
            return Err(error!(ShapeMismatch, "cannot reshape {old:?} to {shape:?}: the numbers of elements differ"));
        }
        if self.is_dense() {
            return Ok(view);
        }
        // From the innermost outwards, each new axis is cut from a run of evenly spaced elements. A run is one old
        // axis, extended by the next ones for as long as they continue it.
        let mut axes = old.into_iter().zip(self.strides).rev().filter(|&(extent, _)| extent > 1);
        let (mut run, mut stride) = (1, 1isize);
        for axis in (0..Q).rev() {
            while run % shape[axis] != 0 {
                match axes.next() {
                    Some(next) if run == 1 => (run, stride) = next,
                    Some((extent, next)) if next == stride.wrapping_mul(run as isize) => run *= extent,
                    _ => {
                        return Err(error!(
                            InvalidArgument,
                            "reshaping {old:?} with strides {:?} to {shape:?} needs a copy; call `to_array` first",
                            self.strides
                        ));
                    }
                }
            }
            view.strides[axis] = stride;
            (run, stride) = (run / shape[axis], stride.wrapping_mul(shape[axis] as isize));
        }
        Ok(view)
    }

    pub(super) fn broadcast_to<const Q: usize>(&self, shape: [usize; Q]) -> Result<Header<T, Q>> {
        let mut view = Header { strides: [0; Q], ..Header::dense(&self.device, self.ptr, shape)? };
        let pairs = (0..R).rev().zip((0..Q).rev());
        if Q < R || pairs.clone().any(|(old, new)| self.shape[old] != 1 && self.shape[old] != shape[new]) {
            return Err(error!(
                ShapeMismatch,
                "cannot broadcast {:?} to {shape:?}: counting from the last axis, each extent must match or be 1",
                self.shape
            ));
        }
        for (old, new) in pairs.filter(|&(old, new)| self.shape[old] == shape[new]) {
            view.strides[new] = self.strides[old];
        }
        Ok(view)
    }
}

impl<T: Copy> Header<T, 2> {
    pub(super) fn row(&self, index: usize) -> Result<Header<T, 1>> {
        self.line("row", 0, index)
    }

    pub(super) fn column(&self, index: usize) -> Result<Header<T, 1>> {
        self.line("column", 1, index)
    }

    fn line(&self, noun: &str, axis: usize, index: usize) -> Result<Header<T, 1>> {
        if index >= self.shape[axis] {
            return Err(error!(OutOfBounds, "a matrix of shape {:?} has no {noun} {index}", self.shape));
        }
        Ok(self.walk(axis, index, 1, 1).pick([1 - axis]))
    }

    pub(super) fn diag(&self) -> Header<T, 1> {
        let ([rows, columns], [down, across]) = (self.shape, self.strides);
        Header { shape: [rows.min(columns)], strides: [down.wrapping_add(across)], ..self.pick([0]) }
    }
}
