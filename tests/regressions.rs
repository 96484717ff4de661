//! The smallest forms of programs that the differential tests have seen go wrong.

mod common;

use common::devices;
use gpu_fuse::{Result, Vector, fuse};

#[test]
fn a_host_number_takes_array_methods() -> Result<()> {
    #[fuse]
    fn f(h: i32, x: &Vector<i32>) -> Vector<i32> {
        if x > 0 { h.insert_axis(0) } else { h.broadcast_to(x.shape()) + x }
    }

    for device in devices() {
        assert_eq!(f(7, &Vector::from_slice(&device, &[1, -2])?)?.to_vec()?, [7, 5]);
    }
    Ok(())
}

#[test]
fn a_roll_is_not_read_at_an_index_that_is_out_of_range() -> Result<()> {
    #[fuse]
    fn f(x: &Vector<f32>, at: &Vector<u64>) -> Vector<f32> {
        if at < x.len() as u64 { x.roll_axis(0, 1)[at] } else { -1.0 }
    }

    for device in devices() {
        let (x, at) = (Vector::from_slice(&device, &[1.0, 2.0, 3.0])?, Vector::from_slice(&device, &[0, 1 << 40, 2])?);
        assert_eq!(f(&x, &at)?.to_vec()?, [3.0, -1.0, 2.0]);
    }
    Ok(())
}

#[test]
fn a_roll_is_not_read_outside_the_slice_that_it_is_assigned_to() -> Result<()> {
    #[fuse]
    fn f(x: &Vector<f32>, y: &Vector<f32>) -> Vector<f32> {
        let mut z = x;
        z[3..] = y.roll_axis(0, 1);
        z * 2.0
    }

    for device in devices() {
        let (x, y) = (Vector::full(&device, [5], 4.0)?, Vector::from_slice(&device, &[1.0, 2.0])?);
        assert_eq!(f(&x, &y)?.to_vec()?, [8.0, 8.0, 8.0, 4.0, 2.0]);
    }
    Ok(())
}

#[test]
fn a_roll_is_not_read_outside_that_slice_at_a_host_index() -> Result<()> {
    #[fuse]
    fn f(x: &Vector<f32>, y: &Vector<f32>, at: usize) -> f32 {
        let mut z = x;
        z[30..] = y.roll_axis(0, 1);
        z[at]
    }

    for device in devices() {
        let (x, y) = (Vector::full(&device, [32], 4.0)?, Vector::from_slice(&device, &[1.0, 2.0])?);
        assert_eq!([f(&x, &y, 0)?, f(&x, &y, 30)?], [4.0, 2.0]);
    }
    Ok(())
}
