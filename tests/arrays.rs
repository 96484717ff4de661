//! Constructors, transfers, printing and their errors, on every back end.

mod common;

use common::{devices, gpu};
use gpu_fuse::{Array, ArrayRef, Device, Element, Error, Matrix, Result, Scalar, Vector, View, ViewMut, bf16, f16};

fn round_trip<T: Element>(values: [T; 2]) -> Result<()> {
    for device in devices() {
        // Small transfers are staged and large ones are not.
        for len in [0, 1, 511, 512, 4088, 4089, 100_000] {
            let data: Vec<T> = (0..len).map(|i| values[usize::from(i % 3 == 0)]).collect();
            assert_eq!(Vector::from_slice(&device, &data)?.to_vec()?, data);
        }
        assert_eq!(Scalar::new(&device, values[1])?.item()?, values[1]);
        assert_eq!(Matrix::<T>::zeros(&device, [2, 3])?.to_vec()?, [T::default(); 6]);
        assert_eq!(Matrix::full(&device, [2, 3], values[1])?.to_vec()?, [values[1]; 6]);
    }
    Ok(())
}

#[test]
fn every_element_type_makes_the_round_trip() -> Result<()> {
    round_trip([1.5f32, -2.0])?;
    round_trip([1e300f64, -2.0])?;
    round_trip([f16::ONE, f16::MAX])?;
    round_trip([bf16::ONE, bf16::MIN])?;
    round_trip([i32::MIN, 7])?;
    round_trip([i64::MIN, 7])?;
    round_trip([3u8, 255])?;
    round_trip([3u32, u32::MAX])?;
    round_trip([3u64, u64::MAX])?;
    round_trip([3usize, usize::MAX])?;
    round_trip([false, true])
}

#[test]
fn full_keeps_the_sign_of_zero() -> Result<()> {
    for device in devices() {
        assert!(Vector::full(&device, [2], -0.0f32)?.get(1)?.is_sign_negative());
    }
    Ok(())
}

#[test]
fn an_array_describes_itself() -> Result<()> {
    for device in devices() {
        let x = Array::<f32, 3>::zeros(&device, [2, 3, 4])?;
        assert_eq!((x.shape(), x.strides(), x.len(), x.is_empty()), ([2, 3, 4], [12, 4, 1], 24, false));
        assert_eq!(x.device(), &device);
        assert_eq!(x.as_slice().is_some(), !device.is_cuda());
        let empty = Matrix::<f32>::zeros(&device, [3, 0])?;
        assert_eq!((empty.shape(), empty.is_empty(), empty.to_vec()?), ([3, 0], true, vec![]));
    }
    Ok(())
}

#[test]
fn elements_are_read_and_written_in_place() -> Result<()> {
    for device in devices() {
        let mut m = Matrix::<i32>::zeros(&device, [2, 3])?;
        m.copy_from_slice(&[1, 2, 3, 4, 5, 6])?;
        m.set([1, 0], -4)?;
        assert_eq!((m.get([0, 2])?, m.to_vec()?), (3, vec![1, 2, 3, -4, 5, 6]));
        assert!(matches!(m.get([0, 3]), Err(Error::OutOfBounds { .. })));
        assert_eq!(m.set([2, 0], 0).unwrap_err().to_string(), "the index [2, 0] is outside the shape [2, 3]");
        assert!(matches!(m.copy_from_slice(&[1]), Err(Error::ShapeMismatch { .. })));
    }
    Ok(())
}

#[test]
fn arrays_move_between_devices() -> Result<()> {
    for from in devices() {
        let m = Matrix::from_shape(&from, [2, 2], &[1, 2, 3, 4])?;
        for to in devices() {
            let (dense, turned) = (m.to_device(&to)?, m.t().to_device(&to)?);
            assert_eq!((dense.device(), dense.to_vec()?), (&to, vec![1, 2, 3, 4]));
            assert_eq!((turned.strides(), turned.to_vec()?), ([2, 1], vec![1, 3, 2, 4]));
            assert_ne!(dense.as_ptr(), m.as_ptr());
        }
    }
    Ok(())
}

#[test]
fn impossible_sizes_are_errors_and_leave_the_device_usable() -> Result<()> {
    for device in devices() {
        for shape in [[1, 1, 1 << 58], [1, 1, 1 << 61], [1 << 32, 1 << 32, 1], [0, usize::MAX, 2]] {
            assert!(matches!(Array::<f32, 3>::zeros(&device, shape), Err(Error::OutOfMemory { .. })), "{shape:?}");
        }
        let error = Matrix::from_shape(&device, [2, 3], &[0.0; 5]).unwrap_err();
        assert_eq!(error.to_string(), "the shape [2, 3] holds 6 elements, but the data has 5");
        let one = Scalar::new(&device, 1.0)?;
        assert!(matches!(one.broadcast_to([1 << 58])?.to_vec(), Err(Error::OutOfMemory { .. })));
        assert_eq!(one.item()?, 1.0);
    }
    Ok(())
}

#[test]
fn reused_memory_is_zeroed_again() -> Result<()> {
    for device in devices() {
        drop(Vector::from_slice(&device, &vec![7u8; 5 << 20])?);
        let zeros = Vector::<u8>::zeros(&device, [(5 << 20) - 9])?;
        assert!(zeros.as_ptr().addr().is_multiple_of(64));
        assert!(zeros.to_vec()?.iter().all(|&byte| byte == 0));
    }
    Ok(())
}

#[test]
fn arrays_are_used_and_dropped_on_any_thread() -> Result<()> {
    fn shareable<T: Send + Sync + ?Sized>() {}
    shareable::<(Device, Error, Vector<f32>, View<f32, 1>, ViewMut<f32, 1>, ArrayRef<f32, 1>)>();
    for device in devices() {
        let arrays: Vec<_> = (0..16).map(|i| Scalar::new(&device, i)).collect::<Result<_>>()?;
        let threads: Vec<_> = arrays.into_iter().map(|x| std::thread::spawn(move || x.item())).collect();
        let values: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Result<_>>()?;
        assert_eq!(values, Vec::from_iter(0..16));
    }
    Ok(())
}

#[test]
fn a_device_is_itself_and_no_other() -> Result<()> {
    assert_eq!((Device::cpu(), Device::cpu().to_string()), (Device::cpu(), "cpu".into()));
    assert!(size_of::<Error>() < 128);
    match gpu() {
        Some(device) => {
            assert_eq!(device, Device::cuda(0)?);
            assert_ne!(device, Device::cpu());
            assert!(device.to_string().starts_with("cuda:0 ("));
            assert!(matches!(Device::cuda(usize::MAX), Err(Error::InvalidArgument { .. })));
        }
        None => assert!(matches!(Device::cuda(usize::MAX), Err(Error::NoGpu { .. }))),
    }
    Ok(())
}

#[test]
fn small_arrays_print_whole() -> Result<()> {
    for device in devices() {
        assert_eq!(Scalar::new(&device, 2.5)?.to_string(), "2.5");
        assert_eq!(Matrix::<u8>::zeros(&device, [2, 0])?.to_string(), "[]");
        assert_eq!(format!("{:.2}", Vector::from_slice(&device, &[1.0, -0.126])?), "[ 1.00 -0.13]");
        assert_eq!(format!("{:.1}", Vector::from_slice(&device, &[f16::PI])?), "[3.1]");
        assert_eq!(format!("{:.2}", Vector::from_slice(&device, &[true, false])?), "[ true false]");
        let x = Array::from_shape(&device, [2, 2, 2], &[1, 2, 3, 4, 5, 6, 7, 80])?;
        assert_eq!(x.to_string(), "[[[ 1  2]\n  [ 3  4]]\n\n [[ 5  6]\n  [ 7 80]]]");
        let backwards = x.reshape([8])?.slice(..3)?.flip(0)?;
        assert_eq!(format!("{backwards:?}"), format!("[3 2 1], i32 of shape [3] on {device}"));
        let long = Vector::<f64>::zeros(&device, [1000])?.to_string();
        assert!(long.lines().all(|line| line.len() <= 75) && long.matches("0.0").count() == 1000);
    }
    Ok(())
}

#[test]
fn large_arrays_print_their_edges() -> Result<()> {
    for device in devices() {
        let x = Vector::from_slice(&device, &Vec::from_iter(0..2000))?;
        assert_eq!(x.to_string(), "[   0    1    2 ... 1997 1998 1999]");
        let expected = "[[   0 1000]\n [   1 1001]\n [   2 1002]\n ...\n [ 997 1997]\n [ 998 1998]\n [ 999 1999]]";
        assert_eq!(x.reshape([2, 1000])?.t().to_string(), expected);
    }
    Ok(())
}

#[test]
fn generic_code_can_name_the_bounds_of_get_and_set() -> Result<()> {
    fn exchange<T: gpu_fuse::Storable, const R: usize>(
        x: &mut ArrayRef<T, R>,
        index: impl gpu_fuse::ElementIndex<R> + Copy,
        value: T,
    ) -> Result<T> {
        let old = x.get(index)?;
        x.set(index, value).map(|()| old)
    }
    for device in devices() {
        let mut m = Matrix::from_shape(&device, [2, 2], &[1, 2, 3, 4])?;
        assert_eq!((exchange(&mut m, [1, 0], 7)?, exchange(&mut *m.row_mut(0)?, 1, 8)?), (3, 2));
        assert_eq!(m.to_vec()?, [1, 8, 7, 4]);
    }
    Ok(())
}
