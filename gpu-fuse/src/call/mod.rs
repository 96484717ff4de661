//! One call of a fused function, from its checks to its launch.

mod frame;
pub(crate) mod host;
pub(crate) mod plan;
mod recent;

pub use frame::Frame;
pub(crate) use frame::{MAX_RANK, NARROW};
pub(crate) use recent::Recent;

use crate::array::{Array, ArrayRef};
use crate::cpu::memory::Scratch;
use crate::device::Device;
use crate::element::{Element, Type};
use crate::error::{Error, Fault, Result, error};
use crate::stats::count;
use crate::{cuda, explain};
use plan::Plan;

/// An array, whatever its type and rank.
pub struct Operand<'a> {
    address: u64,
    shape: &'a [usize],
    strides: &'a [isize],
    device: &'a Device,
}

/// The arrays of a call.
#[derive(Clone, Copy)]
pub(crate) struct Operands<'a> {
    params: &'a [Operand<'a>],
    outputs: &'a [Operand<'a>],
}

impl Operands<'_> {
    #[inline]
    fn get(&self, index: usize) -> &Operand<'_> {
        self.params.get(index).unwrap_or_else(|| &self.outputs[index - self.params.len()])
    }
}

/// The types that a signature may write for an array of `T` and rank `R`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not the array of `{T}` that it is written as")]
pub trait Declares<T, const R: usize> {}
impl<T: Element, const R: usize> Declares<T, R> for Array<T, R> {}
impl<T: Element, const R: usize> Declares<T, R> for ArrayRef<T, R> {}

impl<'a> Operand<'a> {
    #[inline(always)]
    pub fn input<Written: Declares<T, R> + ?Sized, T: Element, const R: usize>(array: &'a ArrayRef<T, R>) -> Self {
        let (shape, strides) = array.layout();
        Operand { address: array.as_ptr().expose_provenance() as u64, shape, strides, device: array.device() }
    }

    #[inline(always)]
    pub fn updated<Written: Declares<T, R> + ?Sized, T: Element, const R: usize>(
        array: &'a mut ArrayRef<T, R>,
    ) -> Self {
        Self::input::<Written, T, R>(array)
    }

    #[inline(always)]
    pub fn output<T: Element, const R: usize>(array: &'a Array<T, R>) -> Self {
        Self::input::<Array<T, R>, T, R>(array)
    }

    #[inline(always)]
    pub fn extent(&self, axis: usize) -> usize {
        self.shape[axis]
    }
}

/// Why the host refuses a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Problem {
    ShapeMismatch,
    OutOfBounds,
    DivisionByZero,
    Empty,
    InvalidArgument,
}

/// A call whose arrays are all on one device.
pub struct Call<'a> {
    plan: &'static Plan,
    params: &'a [Operand<'a>],
    device: &'a Device,
}

/// Runs a plan on the CPU, and returns the code of its fault, or zero.
type CpuKernel<'a> = &'a dyn Fn(&Frame) -> u8;

impl<'a> Call<'a> {
    /// There is at least one array or one device.
    #[inline]
    pub fn new(plan: &'static Plan, params: &'a [Operand<'a>], devices: &[&'a Device]) -> Result<Self> {
        let device = devices.first().copied().unwrap_or_else(|| params[0].device);
        if params.iter().all(|param| param.device == device) && devices.iter().all(|&other| other == device) {
            return Ok(Call { plan, params, device });
        }
        Err(mixed_devices(plan, params, devices))
    }

    /// Each `{}` in `message` stands for one of `values`.
    #[cold]
    pub fn refuse<T>(&self, problem: Problem, message: &str, values: &[usize]) -> Result<T> {
        Err(self.error(problem, message, values))
    }

    fn error(&self, problem: Problem, message: &str, values: &[usize]) -> Error {
        // An index or an extent that large was negative.
        let mut message = values
            .iter()
            .fold(message.to_string(), |text, &value| text.replacen("{}", &(value as isize).to_string(), 1));
        let shapes =
            self.plan.params.iter().zip(self.params).map(|(name, param)| format!("`{name}` is {:?}", param.shape));
        if !self.params.is_empty() {
            message += &format!(" ({})", shapes.collect::<Vec<_>>().join(", "));
        }
        let cure = match problem {
            Problem::ShapeMismatch if values.contains(&1) => "; an extent of 1 stretches only with `broadcast_to`",
            Problem::ShapeMismatch => "; pass arrays whose extents agree, or slice them to fit",
            Problem::Empty => "; check `is_empty` first",
            Problem::DivisionByZero => "; guard it with `if divisor != 0`",
            Problem::OutOfBounds | Problem::InvalidArgument => "",
        };
        let message = format!("`{}`: {message}{cure}", self.plan.name);
        match problem {
            Problem::ShapeMismatch => Error::ShapeMismatch { message },
            Problem::OutOfBounds => Error::OutOfBounds { message },
            Problem::DivisionByZero => Error::DivisionByZero { message },
            Problem::Empty => Error::Empty { message },
            Problem::InvalidArgument => Error::InvalidArgument { message },
        }
    }

    /// An array to return.
    ///
    /// # Safety
    ///
    /// It is not read until [`Call::run`] has written it.
    #[inline]
    pub unsafe fn output<T: Element, const R: usize>(&self, shape: [usize; R]) -> Result<Array<T, R>> {
        // SAFETY: the caller's promise.
        unsafe { Array::uninit(self.device, shape) }
    }

    /// Launches the kernel, whose arguments are `WORDS` words, and waits for it if it has `results`.
    ///
    /// # Safety
    ///
    /// The compiler made the plan, `kernel` and the rest for one function, whose checks have passed.
    #[inline(always)]
    pub unsafe fn run<const WORDS: usize>(
        &self,
        outputs: &[Operand],
        types: &[Type],
        values: &[u64],
        results: &mut [u64],
        kernel: CpuKernel,
    ) -> Result<()> {
        let (mut words, mut key) = ([0; WORDS], [0; WORDS]);
        let frame = Frame { plan: self.plan, words: &mut words, types, values };
        // SAFETY: the caller's promise.
        unsafe { self.dispatch(frame, &mut key, outputs, results, kernel) }
    }

    /// # Safety
    ///
    /// As for [`Call::run`].
    unsafe fn dispatch(
        &self,
        mut frame: Frame,
        key: &mut [u8],
        outputs: &[Operand],
        results: &mut [u64],
        kernel: CpuKernel,
    ) -> Result<()> {
        let operands = Operands { params: self.params, outputs };
        let fill = |frame: &mut Frame| {
            let message = "an intermediate array has more elements than can be counted";
            frame.fill(operands).map_or_else(|| self.refuse(Problem::InvalidArgument, message, &[]), Ok)
        };
        if let Some(stream) = self.device.stream() {
            // SAFETY: the caller's promise.
            let launched = unsafe { cuda::launch(stream, &mut frame, key, operands, fill) }?;
            explain::record(|| explain::Kernel::on_gpu(&frame, key, &launched));
            return launched.wait(stream, &frame, results);
        }
        let scratch = fill(&mut frame)?;
        let memory = if scratch > 0 { Some(Scratch::new(scratch)?) } else { None };
        if scratch > 0 || !results.is_empty() {
            let address = memory.as_ref().map_or(0, |block| block.as_ptr().expose_provenance());
            frame.relocate(address as u64, results.as_mut_ptr().expose_provenance() as u64);
            count(&self.device.counters().allocations, usize::from(scratch > 0));
        }
        frame.estimate_work();
        count(&self.device.counters().launches, 1);
        explain::record(|| explain::Kernel::on_cpu(&frame, key, scratch));
        Fault::from_code(kernel(&frame)).map_or(Ok(()), |fault| Err(fault.error(self.plan.name)))
    }
}

#[cold]
fn mixed_devices(plan: &Plan, params: &[Operand], devices: &[&Device]) -> Error {
    let arrays = plan.params.iter().zip(params).map(|(name, param)| format!("`{name}` is on {}", param.device));
    let places: Vec<_> = devices.iter().map(|device| format!("the call is for {device}")).chain(arrays).collect();
    error!(DeviceMismatch, "`{}`: {}; move them to one device with `to_device`", plan.name, places.join(", "))
}
