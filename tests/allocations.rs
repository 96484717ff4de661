//! What a warm call asks of the heap and of the thread pool. Both belong to the process, so this is a single test.

mod common;

use gpu_fuse::{Device, Matrix, Result, Vector, fuse};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

struct Counting(AtomicUsize);

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(1, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(ptr, layout) }
    }
}

#[global_allocator]
static HEAP: Counting = Counting(AtomicUsize::new(0));

/// The allocations of the best of a few calls: the first warms up, and the test harness has a thread of its own.
fn allocations<T>(mut call: impl FnMut() -> Result<T>) -> Result<usize> {
    (0..3).try_fold(usize::MAX, |least, _| {
        let before = HEAP.0.load(Relaxed);
        call()?;
        Ok(least.min(HEAP.0.load(Relaxed) - before))
    })
}

#[fuse]
fn project(a: &Vector<f32>, y: &mut Vector<f32>) -> f32 {
    *y = dot(a, y) * 1e-9 * a + y;
    max(y)
}

#[fuse]
fn softmax(x: &mut Matrix<f32>) {
    let e = exp(x - x.max_keepdim(1));
    *x = e / e.sum_keepdim(1);
}

#[fuse]
fn smooth(u: &mut Vector<f32>, steps: usize) {
    for _ in 0..steps {
        u[1..-1] = 0.5 * (u[..-2] + u[2..]) - 1e-3 * mean(u);
    }
}

#[fuse]
fn column_sums(x: &Matrix<f32>, sums: &mut Vector<f32>) {
    *sums = x.sum_axis(0);
}

#[cfg(target_os = "linux")]
fn pool_has_started() -> bool {
    let names = std::fs::read_dir("/proc/self/task").unwrap().map(|task| task.unwrap().path().join("comm"));
    names.map(|path| std::fs::read_to_string(path).unwrap()).any(|name| name.starts_with("gpu-fuse-"))
}

#[test]
fn warm_calls_and_iterations_allocate_nothing() -> Result<()> {
    smooth(&mut Vector::full(&Device::cpu(), [1000], 1.0)?, 100)?;
    #[cfg(target_os = "linux")]
    assert!(!pool_has_started(), "a small loop wanted threads");

    for (device, rows) in common::devices().iter().flat_map(|device| [(device, 10), (device, 1000)]) {
        let (a, mut y) = (Vector::full(device, [rows * 100], 1.0)?, Vector::full(device, [rows * 100], 2.0)?);
        let mut x = Matrix::full(device, [rows, 100], 1.0)?;
        assert_eq!(allocations(|| project(&a, &mut y))?, 0, "{device}, {rows} rows");
        assert_eq!(allocations(|| softmax(&mut x))?, 0, "{device}, {rows} rows");
        assert_eq!(allocations(|| smooth(&mut y, 9))?, 0, "{device}, {rows} rows");
        let (tall, mut sums) = (Matrix::full(device, [rows * 10, 20], 1.0)?, Vector::zeros(device, [20])?);
        assert_eq!(allocations(|| column_sums(&tall, &mut sums))?, 0, "{device}, {rows} rows");
    }
    Ok(())
}
