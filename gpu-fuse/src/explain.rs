//! Tells what fused calls did.

use crate::cuda::{Launched, preview};
use crate::kernel::Arguments;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::mem::ManuallyDrop;

// Neither has a destructor, so both can be used at any time in a thread's life, even from another thread-local's
// destructor. Nothing leaks, since the outermost `explain` frees the list as it ends.
thread_local! {
    /// How many calls of [`explain`] the thread is in.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    /// What the thread has launched since the outermost of them began.
    static KERNELS: RefCell<ManuallyDrop<Vec<Kernel>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// Runs `calls`, and reports the kernels that it launched on this thread.
///
/// ```
/// use gpu_fuse::{Device, Vector, explain, fuse};
///
/// #[fuse]
/// fn centre(x: &Vector<f32>) -> Vector<f32> {
///     x - mean(x)
/// }
///
/// let x = Vector::from_slice(&Device::auto()?, &[1.0, 2.0, 3.0])?;
/// let (y, report) = explain(|| centre(&x));
/// println!("{} came from\n{report}", y?);
/// assert!(report.kernels()[0].cuda_source().contains("__global__"));
/// # Ok::<(), gpu_fuse::Error>(())
/// ```
pub fn explain<T>(calls: impl FnOnce() -> T) -> (T, Report) {
    /// Stops the recording, even in a panic.
    struct Recording;
    impl Drop for Recording {
        fn drop(&mut self) {
            if DEPTH.replace(DEPTH.get() - 1) == 1 {
                KERNELS.with_borrow_mut(|kernels| **kernels = Vec::new());
            }
        }
    }
    DEPTH.set(DEPTH.get() + 1);
    let (_recording, earlier) = (Recording, KERNELS.with_borrow(|kernels| kernels.len()));
    let value = calls();
    (value, Report { kernels: KERNELS.with_borrow(|kernels| kernels[earlier..].to_vec()) })
}

#[inline]
pub(crate) fn record(kernel: impl FnOnce() -> Kernel) {
    if DEPTH.get() > 0 {
        let kernel = kernel();
        KERNELS.with_borrow_mut(|kernels| kernels.push(kernel));
    }
}

/// The kernels that ran within [`explain`]. `Display` gives each one's name, tier, grid, scratch and plan.
#[derive(Clone, Debug)]
pub struct Report {
    kernels: Vec<Kernel>,
}

impl Report {
    /// One for each fused call, in order.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }
}

/// One launch in a [`Report`].
#[derive(Clone, Debug)]
pub struct Kernel {
    name: &'static str,
    plan: &'static str,
    place: String,
    scratch: usize,
    source: String,
}

impl Kernel {
    /// The whole of what NVRTC compiles. For a call on the CPU, it is what a large GPU would have run.
    pub fn cuda_source(&self) -> &str {
        &self.source
    }

    #[cold]
    pub(crate) fn on_gpu(arguments: &Arguments, key: &[u8], launched: &Launched) -> Self {
        let (place, source) = launched.describe(arguments, key);
        Kernel { name: arguments.plan.name, plan: arguments.plan.description, place, scratch: launched.scratch, source }
    }

    #[cold]
    pub(crate) fn on_cpu(arguments: &Arguments, key: &mut [u8], scratch: usize) -> Self {
        let (tier, source) = preview(arguments, key);
        let place = format!("on the CPU (on a GPU, the {tier} tier)");
        Kernel { name: arguments.plan.name, plan: arguments.plan.description, place, scratch, source }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}, {} bytes of scratch", self.name, self.place, self.scratch)?;
        self.plan.lines().try_for_each(|line| write!(f, "\n  {line}"))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((first, rest)) = self.kernels.split_first() else { return f.write_str("no kernel ran") };
        write!(f, "{first}")?;
        rest.iter().try_for_each(|kernel| write!(f, "\n{kernel}"))
    }
}
