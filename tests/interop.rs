//! Sharing memory and streams with ndarray and cudarc.

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, CudaGraph, CudaStream};
use gpu_fuse::{Device, Error, Matrix, Scalar, Vector, View, ViewMut, explain, fuse};
use ndarray::{array, s};
use std::sync::Arc;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Runs `test` on a new stream of the GPU, which therefore has counts of its own.
fn on_own_stream(test: impl FnOnce(&Device, &Arc<CudaStream>) -> Outcome) -> Outcome {
    // cudarc would panic without a driver, where this says what is missing.
    Device::cuda(0)?;
    // A capture on one stream is disturbed by some calls on others.
    static ALONE: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _alone = ALONE.lock();
    let stream = CudaContext::new(0)?.new_stream()?;
    test(&Device::from_cudarc(&stream)?, &stream)
}

#[test]
fn ndarray_views_go_both_ways() -> Outcome {
    let mut theirs = array![[1, 2, 3], [4, 5, 6]];
    ViewMut::from_ndarray(theirs.slice_mut(s![.., ..;-2]))?.set([0, 0], 30)?;
    let ours = View::from_ndarray(theirs.slice(s![..;-1, 1..]))?;
    assert_eq!(ours.to_vec()?, [5, 6, 2, 30]);
    assert_eq!(ours.t().as_ndarray()?, array![[5, 2], [6, 30]]);
    assert_eq!(ours.slice(..0)?.as_ndarray()?.shape(), [0, 2]);
    assert_eq!(ours.row(0)?.broadcast_to([2, 2])?.as_ndarray()?, array![[5, 6], [5, 6]]);
    assert_eq!(Matrix::<i32>::zeros(&Device::cpu(), [3, 0])?.as_ndarray_mut()?.shape(), [3, 0]);

    let mut m = Matrix::<i32>::zeros(&Device::cpu(), [2, 2])?;
    m.flip_mut(1)?.as_ndarray_mut()?[[1, 0]] = 9;
    assert_eq!((m.to_vec()?, m.as_ndarray()?.as_ptr()), (vec![0, 0, 0, 9], m.as_ptr()));
    Ok(())
}

#[test]
fn the_cpu_has_no_stream() -> Outcome {
    let cpu = Device::cpu();
    assert_eq!(cpu.raw_stream(), None);
    assert!(matches!(cpu.cudarc_stream(), Err(Error::DeviceMismatch { .. })));
    assert!(matches!(Scalar::new(&cpu, 1)?.as_cudarc(), Err(Error::DeviceMismatch { .. })));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_array_is_no_host_array() -> Outcome {
    on_own_stream(|device, _| {
        let x = Vector::from_slice(device, &[1, 2])?;
        assert!(x.as_slice().is_none() && matches!(x.as_ndarray(), Err(Error::DeviceMismatch { .. })));
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn one_stream_is_one_device() -> Outcome {
    on_own_stream(|device, stream| {
        let own = Device::cuda(0)?;
        assert_ne!(device, &own);
        assert_eq!(device, &Device::from_cudarc(stream)?);
        assert_eq!(device.raw_stream(), Some(stream.cu_stream().cast()));
        assert_eq!(Device::from_cudarc(own.cudarc_stream()?)?, own);
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_per_thread_stream_stays_on_its_thread() -> Outcome {
    on_own_stream(|_, stream| {
        let per_thread = stream.context().per_thread_stream();
        let here = Device::from_cudarc(&per_thread)?;
        let x = Scalar::new(&here, 1)?;
        let (there, refusal) = std::thread::spawn(move || (Device::from_cudarc(&per_thread), x.item())).join().unwrap();
        assert_ne!(there?, here);
        assert!(matches!(refusal, Err(Error::InvalidArgument { .. })));
        Ok(here.synchronize()?)
    })
}

#[test]
#[ignore = "needs a GPU"]
fn cudarc_buffers_go_both_ways() -> Outcome {
    on_own_stream(|device, stream| {
        let mut theirs = stream.clone_htod(&[1, 2, 3, 4])?;
        ViewMut::from_cudarc(device, [2, 2], &mut theirs)?.set([1, 0], 30)?;
        assert_eq!(View::from_cudarc(device, [3], &theirs.slice(1..))?.to_vec()?, [2, 30, 4]);
        assert!(matches!(View::from_cudarc(device, [5], &theirs), Err(Error::ShapeMismatch { .. })));
        assert!(matches!(View::from_cudarc(&Device::cuda(0)?, [4], &theirs), Err(Error::DeviceMismatch { .. })));

        let mut ours = Vector::<i32>::zeros(device, [4])?;
        for stream in [stream, &stream.context().new_stream()?] {
            ours.copy_from_slice(&[0; 4])?;
            stream.memcpy_dtod(&theirs, &mut ours.as_cudarc_mut()?)?;
            assert_eq!(ours.to_vec()?, [1, 2, 30, 4]);
        }
        assert!(matches!(ours.flip(0)?.as_cudarc(), Err(Error::InvalidArgument { .. })));
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn any_byte_is_read_as_a_valid_bool() -> Outcome {
    on_own_stream(|device, _| {
        let bytes = Vector::from_slice(device, &[0u8, 2, 255])?;
        // SAFETY: these are the elements of `bytes`, on a GPU.
        let mask = unsafe { View::from_raw_parts(device, bytes.as_ptr().cast::<bool>(), [3], [1]) }?;
        assert_eq!(mask.to_vec()?.into_iter().map(u8::from).collect::<Vec<_>>(), [0, 1, 1]);
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn transfers_move_only_what_was_asked_for() -> Outcome {
    on_own_stream(|device, _| {
        let moved = || (device.stats().syncs, device.stats().bytes_to_host, device.stats().bytes_to_device);
        let mut x = Vector::<f32>::zeros(device, [5000])?;
        x.set(7, 1.0)?;
        assert_eq!(moved(), (0, 0, 4));
        assert_eq!((x.get(7)?, moved()), (1.0, (1, 4, 4)));
        assert_eq!((x.to_string().matches("0.0").count(), moved()), (6, (2, 28, 4)));
        assert_eq!((x.to_vec()?.len(), moved()), (5000, (3, 20_028, 4)));
        drop(x);
        let before = device.stats();
        drop(Vector::<f32>::zeros(device, [0])?);
        assert_eq!((device.stats(), before.syncs, before.launches, before.compilations), (before, 3, 0, 0));
        Ok(())
    })
}

/// Records the work that `record` queues.
fn capture<T>(stream: &Arc<CudaStream>, record: impl FnOnce() -> T) -> Outcome<(T, CudaGraph)> {
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    let value = record();
    let graph = stream.end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?;
    Ok((value, graph.ok_or("nothing was captured")?))
}

#[fuse]
fn add(x: &mut Vector<i32>, amount: i32) {
    *x += amount;
}

/// Needs a grid barrier, and scratch as large as `x`.
#[fuse]
fn mirror(x: &mut Vector<i32>) {
    *x = x.flip(0) + max(x);
}

#[test]
#[ignore = "needs a GPU"]
fn warm_calls_are_captured_and_replayed() -> Outcome {
    on_own_stream(|device, stream| {
        let mut values: Vec<i32> = (0..20_000).collect();
        let mut x = Vector::from_slice(device, &values)?;
        let mut step = || add(&mut x, 3).and_then(|()| mirror(&mut x));
        step()?;
        let ((captured, report), graph) = capture(stream, || explain(step))?;
        captured?;
        let [map, grid] = report.kernels() else { panic!("{report}") };
        let (map, grid) = (map.to_string(), grid.to_string());
        assert!(
            map.contains("Map tier") && grid.contains("Grid tier") && !grid.contains(" 0 bytes of scratch"),
            "{report}"
        );

        graph.launch()?;
        // The stream moves on to larger scratch, and the graph keeps its own.
        mirror(&mut Vector::zeros(device, [100_000])?)?;
        graph.launch()?;
        for _ in 0..3 {
            let greatest = values.iter().max().ok_or("empty")? + 3;
            values = values.iter().rev().map(|value| value + 3 + greatest).collect();
        }
        assert_eq!(x.to_vec()?, values);
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_fault_in_a_replay_is_reported() -> Outcome {
    #[fuse]
    fn share(x: &mut Vector<i32>) {
        *x = 6 / x;
    }
    on_own_stream(|device, stream| {
        let mut x = Vector::from_slice(device, &[2, 6])?;
        share(&mut x)?;
        let (captured, graph) = capture(stream, || share(&mut x))?;
        captured?;
        x.set(1, 0)?;
        graph.launch()?;
        assert!(matches!(device.synchronize(), Err(Error::DivisionByZero { .. })));
        Ok(device.synchronize()?)
    })
}

#[test]
#[ignore = "needs a GPU"]
fn what_cannot_be_captured_is_refused_and_the_capture_survives() -> Outcome {
    #[fuse]
    fn waits(x: &Vector<i32>) -> i32 {
        sum(x)
    }
    #[fuse]
    fn allocates(x: &Vector<i32>) -> Vector<i32> {
        -x
    }
    #[fuse]
    fn is_cold(x: &mut Vector<i32>) {
        *x *= 2;
    }
    #[fuse]
    fn draws(x: &mut Vector<i32>, random: &mut gpu_fuse::Random) {
        *x += (random.uniform::<f32>(x.shape()) >= 1.0) as i32;
    }
    #[fuse]
    fn uploads_its_arguments(x: &mut Vector<i32>, seed: i32) {
        let four = |x, k| x ^ k ^ (k + 1) ^ (k + 2) ^ (k + 3);
        let sixteen = |x, k| four(four(four(four(x, k), k + 4), k + 8), k + 12);
        let mut y = *x;
        for k in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10] {
            y = sixteen(sixteen(sixteen(y, seed + 48 * k), seed + 48 * k + 16), seed + 48 * k + 32);
        }
        *x = y;
    }
    on_own_stream(|device, stream| {
        let mut random = gpu_fuse::Random::new(0);
        let (mut x, dropped) = (Vector::from_slice(device, &[1, 2])?, Scalar::new(device, 3)?);
        let mut large = Vector::zeros(device, [100_000])?;
        mirror(&mut large.slice_mut(..20_000)?)?;
        assert_eq!((waits(&x)?, allocates(&x)?.to_vec()?), (3, vec![-1, -2]));
        add(&mut x, 0).and(draws(&mut x, &mut random)).and(uploads_its_arguments(&mut x, 0))?;
        let ((refusals, added), graph) = capture(stream, || {
            drop(dropped);
            let transfers = [device.synchronize(), x.get(0).map(drop), x.set(0, 5), Scalar::new(device, 1).map(drop)];
            // The last would need more scratch than there is.
            let calls = [waits(&x).map(drop), allocates(&x).map(drop), is_cold(&mut x), mirror(&mut large)];
            (
                [&transfers[..], &calls, &[draws(&mut x, &mut random), uploads_its_arguments(&mut x, 0)]].concat(),
                add(&mut x, 10),
            )
        })?;
        added?;
        assert!(refusals.iter().all(|refusal| matches!(refusal, Err(Error::Capture { .. }))), "{refusals:?}");
        assert_eq!(x.to_vec()?, [1, 2]);
        graph.launch()?;
        assert_eq!(x.to_vec()?, [11, 12]);
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_capture_survives_other_streams_and_cudarc_buffers() -> Outcome {
    on_own_stream(|device, stream| {
        let (mut x, buffer) = (Vector::from_slice(device, &[1])?, stream.clone_htod(&[7])?);
        let elsewhere = Device::from_cudarc(&stream.context().new_stream()?)?;
        add(&mut x, 0)?;
        let ((read, viewed, added), graph) = capture(stream, || {
            let read = Vector::from_slice(&elsewhere, &[5]).and_then(|other| other.to_vec());
            (read, View::from_cudarc(device, [1], &buffer).map(drop), add(&mut x, 10))
        })?;
        added?;
        assert!(read? == [5] && matches!(viewed, Err(Error::Capture { .. })));
        graph.launch()?;
        assert_eq!(x.to_vec()?, [11]);
        Ok(())
    })
}
