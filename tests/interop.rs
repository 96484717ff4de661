//! Sharing memory and streams with ndarray and cudarc.

mod common;

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, CudaStream};
use gpu_fuse::{Device, Error, Matrix, Scalar, Vector, View, ViewMut};
use ndarray::{array, s};
use std::sync::Arc;

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// Runs `test` on a new stream of the GPU, which therefore has counts of its own. Without a GPU, checks the refusal.
fn on_own_stream(test: impl FnOnce(&Device, &Arc<CudaStream>) -> Outcome) -> Outcome {
    if common::gpu().is_none() {
        // SAFETY: the null stream always exists.
        assert!(matches!(unsafe { Device::from_raw_stream(0, std::ptr::null_mut()) }, Err(Error::NoGpu { .. })));
        return Ok(());
    }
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

    let mut m = Matrix::<i32>::zeros(&Device::cpu(), [2, 2])?;
    m.flip_mut(1)?.as_ndarray_mut()?[[1, 0]] = 9;
    assert_eq!((m.to_vec()?, m.as_ndarray()?.as_ptr()), (vec![0, 0, 0, 9], m.as_ptr()));
    on_own_stream(|device, _| {
        assert!(matches!(m.to_device(device)?.as_ndarray(), Err(Error::DeviceMismatch { .. })));
        Ok(())
    })
}

#[test]
fn one_stream_is_one_device() -> Outcome {
    assert_eq!(Device::cpu().raw_stream(), None);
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

#[test]
fn what_cannot_be_captured_is_refused_and_the_capture_survives() -> Outcome {
    on_own_stream(|device, stream| {
        let (mut x, dropped) = (Vector::from_slice(device, &[1, 2])?, Scalar::new(device, 3)?);
        stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        let refusals = [device.synchronize(), x.get(0).map(drop), x.set(0, 5), Scalar::new(device, 1).map(drop)];
        drop(dropped);
        stream.memset_zeros(&mut x.as_cudarc_mut()?)?;
        let graph = stream.end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?;
        assert!(refusals.iter().all(|refusal| matches!(refusal, Err(Error::Capture { .. }))), "{refusals:?}");
        assert_eq!(x.to_vec()?, [1, 2]);
        graph.unwrap().launch()?;
        assert_eq!(x.to_vec()?, [0, 0]);
        Ok(())
    })
}
