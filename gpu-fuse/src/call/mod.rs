//! One call of a fused function, from its checks to its launch.
//!
//! Generated code makes an [`Operand`] of each array and a [`Call`] of them all. It then computes its host values and
//! checks them, calling [`Call::refuse`] if one is wrong. Last, it gets each array to return from [`Call::output`],
//! and launches with [`Call::run`].

pub(crate) mod host;
pub(crate) mod isolation;

use crate::array::{Array, ArrayRef};
use crate::contract::Problem;
use crate::cpu::memory::HostScratch;
use crate::device::Device;
use crate::element::{Element, Type};
use crate::error::{Error, Result, error};
use crate::kernel::plan::Plan;
use crate::kernel::{Arguments, Operands, Placement, problem};
use crate::stats::count;
use crate::{cuda, explain};

/// An array, whatever its type and rank.
pub struct Operand<'a> {
    placement: Placement<'a>,
    shape: &'a [usize],
    device: &'a Device,
}

#[derive(Clone, Copy)]
struct CallOperands<'a> {
    params: &'a [Operand<'a>],
    outputs: &'a [Operand<'a>],
}

impl Operands for CallOperands<'_> {
    #[inline]
    fn get(&self, index: usize) -> Placement<'_> {
        self.params.get(index).unwrap_or_else(|| &self.outputs[index - self.params.len()]).placement
    }

    #[inline]
    fn all(&self) -> impl Iterator<Item = Placement<'_>> {
        self.params.iter().chain(self.outputs).map(|operand| operand.placement)
    }
}

/// The types that a signature may write for an array of `T` and rank `R`. The macro sees only a name such as `Vector`,
/// which the user may have given to another type, so this has rustc check it.
#[diagnostic::on_unimplemented(message = "`{Self}` is not the array of `{T}` that it is written as")]
pub trait Declares<T, const R: usize> {}
impl<T: Element, const R: usize> Declares<T, R> for Array<T, R> {}
impl<T: Element, const R: usize> Declares<T, R> for ArrayRef<T, R> {}

impl<'a> Operand<'a> {
    #[inline(always)]
    pub fn input<Written: Declares<T, R> + ?Sized, T: Element, const R: usize>(array: &'a ArrayRef<T, R>) -> Self {
        let (shape, strides) = array.layout();
        let placement = Placement { address: array.as_ptr().expose_provenance() as u64, strides };
        Operand { placement, shape, device: array.device() }
    }

    /// An array that the kernel writes. It takes `&mut` so that rustc checks that nothing else has the array.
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

/// One `#[fuse]` function. Generated code has it as a static.
pub struct FusedFunction {
    plan: Plan,
    variants: cuda::Variants,
}

impl FusedFunction {
    pub const fn new(plan: Plan) -> Self {
        FusedFunction { plan, variants: cuda::Variants::new() }
    }
}

/// A call whose arrays are all on one device.
pub struct Call<'a> {
    function: &'static FusedFunction,
    params: &'a [Operand<'a>],
    device: &'a Device,
}

/// The generated function that runs the kernel on the CPU. It returns the code of its fault, or `NO_FAULT`.
type CpuKernel<'a> = &'a dyn Fn(&Arguments) -> u8;

impl<'a> Call<'a> {
    /// Checks that the arrays in `params` and the `devices` that the function takes all agree. There is at least one
    /// array or one device.
    #[inline]
    pub fn new(function: &'static FusedFunction, params: &'a [Operand<'a>], devices: &[&'a Device]) -> Result<Self> {
        let device = devices.first().copied().unwrap_or_else(|| params[0].device);
        if params.iter().all(|param| param.device == device) && devices.iter().all(|&other| other == device) {
            return Ok(Call { function, params, device });
        }
        Err(mixed_devices(&function.plan, params, devices))
    }

    /// The error for a check that has failed. Each `{}` in `message` stands for one of `values`.
    #[cold]
    pub fn refuse<T>(&self, problem: Problem, message: &str, values: &[usize]) -> Result<T> {
        Err(self.error(problem, message, values))
    }

    fn error(&self, problem: Problem, message: &str, values: &[usize]) -> Error {
        // Values are printed as signed, since one above `isize::MAX` comes from a negative number.
        let mut message = values
            .iter()
            .fold(message.to_string(), |text, &value| text.replacen("{}", &(value as isize).to_string(), 1));
        let shapes = self
            .function
            .plan
            .params
            .iter()
            .zip(self.params)
            .map(|(name, param)| format!("`{name}` is {:?}", param.shape));
        if !self.params.is_empty() {
            message += &format!(" ({})", shapes.collect::<Vec<_>>().join(", "));
        }
        problem::refusal(problem, self.function.plan.name, &message, values)
    }

    /// How many elements of an oversize array to keep at a time: enough to occupy the device, and few enough for its
    /// cache.
    pub fn strip_elements(&self) -> usize {
        const FOR_A_CPU: usize = 1 << 18;
        const FOR_A_MULTIPROCESSOR: usize = 1 << 16;
        self.device.stream().map_or(FOR_A_CPU, |stream| stream.limits().sms as usize * FOR_A_MULTIPROCESSOR)
    }

    /// An array to return.
    ///
    /// # Safety
    ///
    /// It is not read until [`Call::run`] has written it.
    #[inline]
    #[allow(unsafe_code)]
    pub unsafe fn output<T: Element, const R: usize>(&self, shape: [usize; R]) -> Result<Array<T, R>> {
        // SAFETY: the caller's promise.
        unsafe { Array::uninit(self.device, shape) }
    }

    /// Launches the kernel, whose arguments are `WORDS` words, and waits for it if it has `results`. `types` are the
    /// function's type parameters, and `values` the host values that its plan names.
    ///
    /// Returns whether it ran. One with optional scratch arrays does not if they are not worth it, or do not fit.
    ///
    /// # Safety
    ///
    /// The compiler made the plan, `kernel` and the rest for one function, whose checks have passed.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub unsafe fn run<const WORDS: usize>(
        &self,
        function: &'static FusedFunction,
        outputs: &[Operand],
        types: &[Type],
        values: &[u64],
        results: &mut [u64],
        kernel: CpuKernel,
    ) -> Result<bool> {
        let (mut words, mut key) = ([0; WORDS], [0; WORDS]);
        let mut arguments = Arguments { plan: &function.plan, words: &mut words, types, values };
        // SAFETY: the caller's promise.
        unsafe { self.try_launch(function, &mut arguments, &mut key, outputs, results, kernel) }
    }

    /// The part of [`Call::run`] that is not generic, and so is compiled once. `key` has a byte for each word.
    ///
    /// # Safety
    ///
    /// As for [`Call::run`].
    #[allow(unsafe_code)]
    unsafe fn try_launch(
        &self,
        function: &'static FusedFunction,
        arguments: &mut Arguments,
        key: &mut [u8],
        outputs: &[Operand],
        results: &mut [u64],
        kernel: CpuKernel,
    ) -> Result<bool> {
        let elements = |array: &Operand| array.shape.iter().fold(1u64, |all, &it| all.saturating_mul(it as u64));
        let (operands, is_gpu) = (CallOperands { params: self.params, outputs }, self.device.stream().is_some());
        if !arguments
            .is_affordable(operands, is_gpu, || self.params.iter().chain(outputs).map(elements).max().unwrap_or(0))
        {
            return Ok(false);
        }
        // SAFETY: the caller's promise.
        match unsafe { self.launch(function, arguments, key, outputs, results, kernel) } {
            Err(Error::OutOfMemory { .. }) if function.plan.scratch.iter().any(|it| it.is_optional()) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// # Safety
    ///
    /// As for [`Call::run`].
    #[inline(always)]
    #[allow(unsafe_code)]
    unsafe fn launch(
        &self,
        function: &'static FusedFunction,
        arguments: &mut Arguments,
        key: &mut [u8],
        outputs: &[Operand],
        results: &mut [u64],
        kernel: CpuKernel,
    ) -> Result<()> {
        let operands = CallOperands { params: self.params, outputs };
        let fill = |arguments: &mut Arguments| {
            let message = "an intermediate array has more elements than can be counted";
            arguments
                .fill(operands, self.device.stream().is_some())
                .map_or_else(|| self.refuse(Problem::InvalidArgument, message, &[]), Ok)
        };
        if let Some(stream) = self.device.stream() {
            // SAFETY: the caller's promise.
            let launched = unsafe { cuda::launch(stream, &function.variants, arguments, key, operands, fill) }?;
            explain::record(|| explain::Kernel::on_gpu(arguments, key, &launched));
            return launched.wait(stream, arguments, results);
        }
        let scratch = fill(arguments)?;
        let memory = if scratch > 0 { Some(HostScratch::new(scratch)?) } else { None };
        if scratch > 0 || !results.is_empty() {
            let address = memory.as_ref().map_or(0, |memory| memory.as_ptr().expose_provenance());
            arguments.relocate(address as u64, results.as_mut_ptr().expose_provenance() as u64);
            count(&self.device.counters().allocations, usize::from(scratch > 0));
        }
        arguments.estimate_work();
        count(&self.device.counters().launches, 1);
        explain::record(|| explain::Kernel::on_cpu(arguments, key, scratch));
        Problem::from_code(kernel(arguments))
            .map_or(Ok(()), |fault| Err(problem::fault(fault, self.function.plan.name)))
    }
}

#[cold]
fn mixed_devices(plan: &Plan, params: &[Operand], devices: &[&Device]) -> Error {
    let arrays = plan.params.iter().zip(params).map(|(name, param)| format!("`{name}` is on {}", param.device));
    let places: Vec<_> = devices.iter().map(|device| format!("the call is for {device}")).chain(arrays).collect();
    error!(DeviceMismatch, "`{}`: {}; move them to one device with `to_device`", plan.name, places.join(", "))
}
