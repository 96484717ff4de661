//! Views select the right elements, share memory and refuse what makes no sense, on every back end.

mod common;

use common::devices;
use gpu_fuse::{Array, Device, Error, Matrix, Result, Vector, View, ViewMut, fuse};

/// An array whose elements are their own row-major positions.
fn counting<const R: usize>(device: &Device, shape: [usize; R]) -> Result<Array<usize, R>> {
    Array::from_shape(device, shape, &Vec::from_iter(0..shape.iter().product()))
}

#[test]
fn views_select_elements() -> Result<()> {
    for device in devices() {
        let m = counting(&device, [3, 4])?;
        assert_eq!(m.row(1)?.to_vec()?, [4, 5, 6, 7]);
        assert_eq!(m.column(3)?.to_vec()?, [3, 7, 11]);
        assert_eq!(m.diag().to_vec()?, [0, 5, 10]);
        assert_eq!(m.flip(1)?.diag().to_vec()?, [3, 6, 9]);
        assert_eq!(m.slice(2..)?.to_vec()?, [8, 9, 10, 11]);
        assert_eq!(m.slice_axis(1, 1..=2)?.to_vec()?, [1, 2, 5, 6, 9, 10]);
        assert_eq!(m.step_axis(1, 3)?.flip(0)?.to_vec()?, [8, 11, 4, 7, 0, 3]);
        assert_eq!(m.step_axis(0, usize::MAX)?.to_vec()?, [0, 1, 2, 3]);
        let chained = m.t().row(2)?.slice(1..3)?;
        assert_eq!((chained.to_vec()?, chained.get(1)?), (vec![6, 10], 10));
        let (left, right) = m.split_at(1, 1)?;
        assert_eq!((left.to_vec()?, right.shape()), (vec![0, 4, 8], [3, 3]));
        let x = counting(&device, [2, 3, 4])?;
        let turned = x.permute([2, 0, 1])?;
        assert_eq!((turned.shape(), turned.get([3, 1, 2])?), ([4, 2, 3], 23));
    }
    Ok(())
}

#[test]
fn views_can_be_empty() -> Result<()> {
    for device in devices() {
        let (m, start) = (counting(&device, [3, 4])?, 2);
        assert_eq!(m.slice(start..1)?.shape(), [0, 4]);
        assert_eq!(m.slice(3..)?.flip(0)?.step_axis(0, 2)?.t().diag().to_vec()?, []);
        assert_eq!(m.slice_axis(1, 4..)?.row(2)?.reshape([5, 0])?.to_vec()?, []);
    }
    Ok(())
}

#[test]
fn writes_through_views_reach_the_array() -> Result<()> {
    for device in devices() {
        let mut m = Matrix::<i32>::zeros(&device, [3, 3])?;
        m.diag_mut().copy_from_slice(&[1, 2, 3])?;
        let mut corner = m.t_mut().row_mut(2)?.slice_mut(..2)?.flip_mut(0)?;
        corner.fill(7)?;
        corner.set(0, 8)?;
        assert_eq!(m.to_vec()?, [1, 0, 7, 0, 2, 8, 0, 0, 3]);
        let (top, bottom) = m.split_at_mut(0, 2)?;
        bottom.row_mut(0)?.assign(&top.row(0)?.flip(0)?)?;
        assert_eq!(m.to_vec()?, [1, 0, 7, 0, 2, 8, 7, 0, 1]);
    }
    Ok(())
}

#[test]
fn broadcasting_repeats_elements() -> Result<()> {
    for device in devices() {
        let column = counting(&device, [2, 1])?;
        let wide = column.broadcast_to([2, 2, 3])?;
        assert_eq!((wide.strides(), wide.to_vec()?), ([0, 1, 0], vec![0, 0, 0, 1, 1, 1, 0, 0, 0, 1, 1, 1]));
        assert_eq!(column.broadcast_to([2, 0])?.len(), 0);
        assert!(matches!(column.broadcast_to([3, 3]), Err(Error::ShapeMismatch { .. })));
        assert!(matches!(column.broadcast_to([2]), Err(Error::ShapeMismatch { .. })));
        assert!(matches!(column.broadcast_to([2, usize::MAX]), Err(Error::OutOfMemory { .. })));
    }
    Ok(())
}

/// The elements are their own addresses, so whether any strides can produce them is easy to tell.
#[test]
fn reshape_succeeds_exactly_when_strides_exist() -> Result<()> {
    let x = counting(&Device::cpu(), [4, 6, 4])?;
    let views = [
        x.t(),
        x.permute([1, 0, 2])?,
        x.flip(0)?.flip(1)?,
        x.flip(2)?,
        x.step_axis(2, 2)?,
        x.slice_axis(1, 1..4)?,
        x.slice_axis(2, 1..2)?,
        x.slice_axis(1, ..1)?.broadcast_to([4, 6, 4])?,
    ];
    for view in views {
        let (values, len) = (view.to_vec()?, view.len());
        let offset = |flat: usize| values[flat % len] as isize - values[0] as isize;
        for (a, b) in (1..=len).flat_map(|a| (1..=len).map(move |b| (a, b))).filter(|(a, b)| len % (a * b) == 0) {
            let c = len / (a * b);
            let predicted = |i: usize| {
                (i / (b * c)) as isize * offset(b * c) + (i / c % b) as isize * offset(c) + (i % c) as isize * offset(1)
            };
            let possible = (0..len).all(|i| offset(i) == predicted(i));
            let reshaped = view.reshape([a, b, c]).and_then(|reshaped| reshaped.to_vec());
            assert_eq!(reshaped.ok().as_ref(), possible.then_some(&values), "{:?} to {:?}", view.strides(), [a, b, c]);
        }
    }
    Ok(())
}

#[test]
fn bad_arguments_are_errors() -> Result<()> {
    for device in devices() {
        let m = counting(&device, [3, 4])?;
        assert_eq!(m.slice(1..4).unwrap_err().to_string(), "the range 1..4 passes the end of axis 0 of [3, 4]");
        for result in [m.slice(4..), m.slice(..=usize::MAX), m.split_at(1, 5).map(|halves| halves.0)] {
            assert!(matches!(result, Err(Error::OutOfBounds { .. })));
        }
        for result in [m.row(3), m.column(4)] {
            assert!(matches!(result, Err(Error::OutOfBounds { .. })));
        }
        for result in [m.flip(2), m.step_axis(0, 0), m.permute([1, 1]), m.permute([0, 2]), m.t().reshape([3, 4])] {
            assert!(matches!(result, Err(Error::InvalidArgument { .. })));
        }
        assert!(matches!(m.reshape([5]), Err(Error::ShapeMismatch { .. })));
    }
    Ok(())
}

#[test]
fn host_slices_are_viewed_in_place() -> Result<()> {
    let mut data = [1, 2, 3, 4, 5, 6];
    ViewMut::from_host([2, 3], &mut data)?.column_mut(1)?.fill(0)?;
    let view = View::from_host([3, 2], &data)?;
    assert_eq!(view.as_slice(), Some(&[1, 0, 3, 4, 0, 6][..]));
    assert_eq!((view.as_ptr(), view.t().as_slice()), (data.as_ptr(), None));
    assert!(matches!(View::from_host([7], &data), Err(Error::ShapeMismatch { .. })));
    Ok(())
}

#[test]
fn raw_parts_are_viewed_in_place() -> Result<()> {
    for device in devices() {
        let x = counting(&device, [6])?;
        // SAFETY: the first view is of elements of `x`, and the others are refused.
        let view = |ptr| unsafe { View::from_raw_parts(&device, ptr, [2, 2], [-3, 1]) };
        assert_eq!(view(x.as_ptr().wrapping_add(4))?.to_vec()?, [4, 5, 1, 2]);
        for ptr in [std::ptr::null(), x.as_ptr().wrapping_byte_add(1)] {
            assert!(matches!(view(ptr), Err(Error::InvalidArgument { .. })));
        }
    }
    Ok(())
}

#[test]
fn a_call_like_the_last_has_its_own_arrays_and_values() -> Result<()> {
    #[fuse]
    fn scale(x: &mut Vector<i32>, skipped: usize, by: i32) {
        x[skipped..] *= by + skipped as i32 + max(x);
    }

    // Each differs from the one before in one thing: a value, the address, its alignment, a bound or the stride.
    let calls = [(0, 1, 0, 2), (0, 1, 0, 3), (8, 1, 0, 3), (9, 1, 0, 3), (9, 1, 1, 3), (9, 2, 1, 3)];
    for device in devices() {
        for (start, step, skipped, by) in calls {
            let mut x = Vector::full(&device, [64], 1)?;
            scale(&mut x.slice_mut(start..start + 16 * step)?.step_axis_mut(0, step)?, skipped, by)?;
            let is_scaled = |k: usize| (skipped..16).any(|i| k == start + i * step);
            assert!(x.to_vec()?.into_iter().eq((0..64).map(|k| if is_scaled(k) {
                by + skipped as i32 + 1
            } else {
                1
            })));
        }
    }
    Ok(())
}
