//! That an operation allocates its result, and copies no tensor. It counts the whole process's bytes, so it runs alone.

use candle_core::{DType, Device, Result, Tensor, Var};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static BYTES: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Counting;

// SAFETY: every call goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(ptr, layout) }
    }
}

/// How many tensors like `unit` a call allocates, to the nearest tenth.
fn tensors<T>(unit: &Tensor, call: impl Fn() -> Result<T>) -> Result<f64> {
    // The first call also starts threads.
    call()?;
    let before = BYTES.load(Relaxed);
    call()?;
    let bytes = unit.elem_count() * unit.dtype().size_in_bytes();
    Ok((10.0 * (BYTES.load(Relaxed) - before) as f64 / bytes as f64).round() / 10.0)
}

#[test]
fn no_tensor_is_copied() -> Result<()> {
    let halves = Tensor::ones((4, 64, 512), DType::F32, &Device::Cpu)?.chunk(2, 2)?;
    assert!(!halves[1].is_contiguous());
    assert_eq!(tensors(&halves[0], || candle_fused::swiglu(&halves[0], &halves[1]))?, 1.0);

    // candle itself makes the result's gradient, and adds each gradient to zeros, as it does for a plain copy.
    let x = Var::ones((4, 64, 256), DType::F32, &Device::Cpu)?;
    let (plain, fused) = (x.copy()?, candle_fused::softmax(&x)?);
    assert_eq!(tensors(&x, || fused.backward())?, tensors(&x, || plain.backward())? + 1.0);
    Ok(())
}
