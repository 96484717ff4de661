//! Giving back the memory that is kept for speed.

use crate::child::{self, Outcome, is_child, report};
use crate::memory::{MEBIBYTE, WITH_AND_WITHOUT_POOLS};
use crate::{resident_pages, run_grid_kernel, simulator};
use cudarc::driver::CudaContext;
use cudarc::driver::result::mem_get_info;
use cudarc::driver::sys::{self, CUgraphInstantiate_flags, CUstreamCaptureMode};
use gpu_fuse::{Device, Error, Matrix, Vector, fuse};

/// Needs scratch as large as `m`.
#[fuse]
fn symmetrise(m: &mut Matrix<f32>) {
    *m = m + m.t();
}

fn used_mebibytes() -> Outcome<usize> {
    Ok(mem_get_info().map(|(free, all)| (all - free) / MEBIBYTE)?)
}

/// What the pool that `array` came from has taken from the driver, if it came from one.
fn reserved_mebibytes(array: &Vector<u8>) -> Outcome<Option<usize>> {
    let (mut pool, mut bytes): (sys::CUmemoryPool, usize) = (std::ptr::null_mut(), 0);
    // SAFETY: the first attribute is a pool's handle, and the second has 64 bits.
    unsafe {
        let attribute = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE;
        sys::cuPointerGetAttribute((&raw mut pool).cast(), attribute, array.as_ptr() as u64).result()?;
        if pool.is_null() {
            return Ok(None);
        }
        let attribute = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT;
        sys::cuMemPoolGetAttribute(pool, attribute, (&raw mut bytes).cast()).result()?;
    }
    Ok(Some(bytes / MEBIBYTE))
}

#[test]
fn trim_empties_the_cpus_pool() -> Outcome {
    if !is_child() {
        child::run(&mut child::again());
        return Ok(());
    }
    let cpu = Device::cpu();
    let (kept, start) = (Vector::full(&cpu, [MEBIBYTE], 7u8)?, resident_pages()?);
    drop(Vector::full(&cpu, [64 * MEBIBYTE], 1u8)?);
    let pooled = resident_pages()?;
    cpu.trim()?;
    let trimmed = resident_pages()?;
    assert!(trimmed < start + (pooled - start) / 8, "{start} pages, then {pooled}, then {trimmed}");
    assert_eq!(kept.get(MEBIBYTE - 1)?, 7);
    Ok(run_grid_kernel(&cpu)?)
}

#[test]
#[ignore = "needs the simulated driver"]
fn trim_returns_the_pool_and_every_streams_scratch() -> Outcome {
    if !is_child() {
        // The simulated pool takes 32 MiB at a time.
        for (pools, reserved) in WITH_AND_WITHOUT_POOLS.into_iter().zip(["Some(32)\n", "None\n"]) {
            assert_eq!(simulator::run(&[pools, ("CUDASIM_NOEXEC", "1")]).findings, reserved);
        }
        return Ok(());
    }
    // SAFETY: the null stream always exists.
    let devices = [Device::cuda(0)?, unsafe { Device::from_raw_stream(0, std::ptr::null_mut()) }?];
    let kept = Vector::<u8>::zeros(&devices[0], [MEBIBYTE])?;
    let leave_scratch = || devices.iter().try_for_each(|device| symmetrise(&mut Matrix::zeros(device, [2048; 2])?));
    leave_scratch()?;
    drop(Vector::<u8>::zeros(&devices[0], [100 * MEBIBYTE])?);
    assert!(used_mebibytes()? >= 33);
    assert!(reserved_mebibytes(&kept)?.is_none_or(|reserved| reserved >= 133));
    devices[0].trim()?;
    assert_eq!(used_mebibytes()?, 1);
    report(format!("{:?}", reserved_mebibytes(&kept)?));
    Ok(leave_scratch()?)
}

#[test]
#[ignore = "needs the simulated driver"]
fn giving_memory_back_spares_a_capture_and_its_scratch() -> Outcome {
    if !is_child() {
        simulator::run(&[("CUDASIM_MEM_MB", "64")]);
        return Ok(());
    }
    let (own, stream) = (Device::cuda(0)?, CudaContext::new(0)?.new_stream()?);
    let capturing = Device::from_cudarc(&stream)?;
    let mut m = Matrix::full(&capturing, [100, 100], 1.0)?;
    symmetrise(&mut m)?;
    // This is dropped, with its device, on a thread that cannot use its stream. Freeing it takes a wait for all
    // streams.
    let per_thread = stream.context().per_thread_stream();
    let orphan = move || Vector::<u8>::zeros(&Device::from_cudarc(&per_thread)?, [40 * MEBIBYTE]);
    drop(std::thread::spawn(orphan).join().unwrap()?);

    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    assert!(matches!(Vector::<u8>::zeros(&own, [40 * MEBIBYTE]), Err(Error::OutOfMemory { .. })));
    own.trim()?;
    assert!(matches!(capturing.trim(), Err(Error::Capture { .. })));
    symmetrise(&mut m)?;
    let graph = stream.end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?;

    assert_eq!(used_mebibytes()?, 40);
    capturing.trim()?;
    assert_eq!(used_mebibytes()?, 0);
    graph.ok_or("nothing was captured")?.launch()?;
    assert_eq!(m.to_vec()?, [4.0; 10_000]);
    Ok(())
}
