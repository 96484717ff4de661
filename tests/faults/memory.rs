//! Memory that runs out, overflows, leaks or is dropped early.

use crate::child::{self, Outcome, is_child};
use crate::{LEN, centre, common, double, ramp, resident_pages, run_grid_kernel, simulator, total};
use gpu_fuse::{Array, Device, Error, Matrix, Result, Scalar, Vector, fuse};

pub const MEBIBYTE: usize = 1 << 20;
pub const WITH_AND_WITHOUT_POOLS: [(&str, &str); 2] = [("CUDASIM_FAIL", ""), ("CUDASIM_FAIL", "cuMemPoolCreate:*:801")];

#[test]
#[ignore = "needs the simulated driver"]
fn memory_kept_for_speed_is_given_back_before_an_allocation_fails() -> Outcome {
    #[fuse]
    fn symmetrise(m: &mut Matrix<f32>) {
        *m = m + m.t();
    }
    if !is_child() {
        for pools in WITH_AND_WITHOUT_POOLS {
            simulator::run(&[pools, ("CUDASIM_MEM_MB", "64"), ("CUDASIM_NOEXEC", "1")]);
        }
        return Ok(());
    }
    let device = Device::cuda(0)?;
    // SAFETY: these handles always name the null stream and the calling thread's own.
    let stream = |handle| unsafe { Device::from_raw_stream(0, std::ptr::without_provenance_mut(handle)) };
    let other = stream(0)?;
    // These leave 16 MiB of scratch each.
    for device in [&device, &other] {
        symmetrise(&mut Matrix::zeros(device, [2048, 2048])?)?;
    }
    // This is dropped, with its device, on a thread that cannot use its stream.
    drop(std::thread::spawn(move || Vector::<u8>::zeros(&stream(2)?, [8 * MEBIBYTE])).join().unwrap()?);
    let most = Vector::<u8>::zeros(&device, [60 * MEBIBYTE])?;
    let error = Vector::<u8>::zeros(&device, [8 * MEBIBYTE]).unwrap_err();
    assert!(matches!(error, Error::OutOfMemory { .. }) && error.to_string().contains("8388608 bytes"), "{error}");
    drop(most);

    // Now the array fits, but not its scratch.
    let mut m = Matrix::zeros(&device, [3000, 3000])?;
    assert!(matches!(symmetrise(&mut m), Err(Error::OutOfMemory { .. })));
    symmetrise(&mut m.slice_axis_mut(0, ..100)?.slice_axis_mut(1, ..100)?)?;
    Ok(device.synchronize()?)
}

#[test]
#[ignore = "needs the simulated driver"]
fn arrays_and_devices_are_dropped_in_flight() -> Outcome {
    if !is_child() {
        for pools in WITH_AND_WITHOUT_POOLS {
            assert_eq!(simulator::run(&[pools]).device_bytes(), 0);
        }
        return Ok(());
    }
    // SAFETY: the null stream always exists.
    let device = unsafe { Device::from_raw_stream(0, std::ptr::null_mut()) }?;
    let mut x = Vector::from_slice(&device, &ramp(LEN))?;
    for _ in 0..3 {
        let y = centre(&x)?;
        std::thread::spawn(move || drop(x)).join().unwrap();
        x = double(&y)?;
    }
    assert_eq!(device.stats().syncs, 0);
    drop(device);
    assert!(x.to_vec()?.into_iter().eq(ramp(LEN).iter().map(|x| 8.0 * (x - 1.5))));
    // The last to go is an array that a kernel is writing.
    let unread = centre(&x)?;
    drop((x, unread));
    Ok(())
}

/// Makes, uses and drops arrays 10^5 times. Neither the process nor `used` may grow after the first rounds.
fn assert_flat(device: &Device, used: impl Fn() -> usize) -> Outcome {
    let values = ramp(64);
    let rounds = |count| {
        (0..count).try_for_each(|round: usize| {
            let y = centre(&Vector::from_slice(device, &values[..1 + round % 64])?)?;
            if round.is_multiple_of(100) { total(&y).map(drop) } else { Ok(()) }
        })
    };
    rounds(1000)?;
    let (pages, bytes) = (resident_pages()?, used());
    rounds(100_000)?;
    // The smallest leak in each round would take 400 pages.
    assert!(resident_pages()? < pages + 100, "{pages} pages grew to {}", resident_pages()?);
    assert_eq!(used(), bytes);
    Ok(())
}

#[test]
fn memory_stays_flat_on_the_cpu() -> Outcome {
    if !is_child() {
        child::run(&mut child::again());
        return Ok(());
    }
    assert_flat(&Device::cpu(), || 0)
}

#[test]
#[ignore = "needs the simulated driver"]
fn memory_stays_flat_on_a_gpu() -> Outcome {
    if !is_child() {
        simulator::run(&[("CUDASIM_NOEXEC", "1"), ("CUDASIM_TRACE", "")]);
        return Ok(());
    }
    assert_flat(&Device::cuda(0)?, || cudarc::driver::result::mem_get_info().map(|(free, all)| all - free).unwrap())
}

#[test]
#[ignore = "needs the simulated driver"]
fn threads_and_streams_that_end_leave_nothing() -> Outcome {
    if !is_child() {
        let run = simulator::run(&[]);
        // One mailbox and one chunk of staging memory serve them all.
        assert_eq!((run.device_bytes(), run.events("host_alloc").count()), (0, 2));
        return Ok(());
    }
    for _ in 0..10 {
        // SAFETY: the null stream always exists.
        let x = Vector::from_slice(&unsafe { Device::from_raw_stream(0, std::ptr::null_mut()) }?, &ramp(4))?;
        for _ in 0..10 {
            assert_eq!(std::thread::scope(|scope| scope.spawn(|| total(&x)).join().unwrap())?, 6.0);
        }
    }
    Ok(())
}

#[test]
fn sizes_that_overflow_are_errors() -> Outcome {
    #[fuse]
    fn table(device: &Device, n: usize) -> Matrix<usize> {
        outer(arange(n), arange(n))
    }
    #[fuse]
    fn table_sum(device: &Device, n: usize) -> usize {
        sum(outer(arange(n), arange(n)))
    }
    #[fuse]
    fn blank(device: &Device, n: usize) -> Vector<f64> {
        zeros([n])
    }
    #[fuse]
    fn last_running(device: &Device, n: usize) -> usize {
        max(cumsum(arange(n)).flip(0))
    }
    #[track_caller]
    fn assert_refused<T>(outcome: Result<T>) {
        let error = outcome.err();
        assert!(matches!(error, Some(Error::OutOfMemory { .. } | Error::InvalidArgument { .. })), "{error:?}");
    }
    for device in common::devices() {
        // From more than any machine has, to where bytes, offsets and counts wrap.
        for n in [1 << 55, (1 << 60) - 1, 1 << 60, 1 << 61, isize::MAX as usize, 1 << 63, usize::MAX - 1, usize::MAX] {
            assert_refused(Vector::<f64>::zeros(&device, [n]));
            assert_refused(Array::<u8, 3>::full(&device, [n, 2, 128], 1));
            assert_refused(Scalar::new(&device, 1.0)?.broadcast_to([n]).and_then(|view| view.to_vec()));
            assert_refused(blank(&device, n));
            assert_refused(last_running(&device, n));
        }
        for n in [1 << 32, (1 << 32) + 1, 1 << 63, usize::MAX] {
            assert_refused(table(&device, n));
            assert_refused(table_sum(&device, n));
        }
        assert_eq!(table_sum(&device, 4)?, 36);
        run_grid_kernel(&device)?;
    }
    Ok(())
}
