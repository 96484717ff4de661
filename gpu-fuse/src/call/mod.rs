//! One call of a fused function, from its checks to its launch.
//!
//! Generated code makes an [`Operand`] of each array and a [`Call`] of them all. It then computes its host values and
//! checks them, calling [`Call::refuse`] if one is wrong. Last, it gets each array to return from [`Call::output`],
//! and launches with [`Call::run`].

pub(crate) mod compare;
#[allow(unsafe_code)]
pub(crate) mod fields;
pub(crate) mod host;
pub(crate) mod isolation;
pub(crate) mod lists;
mod operand;

pub use operand::Operand;

use crate::array::Array;
use crate::contract::{Problem, fault};
use crate::cpu::memory::HostScratch;
use crate::device::Device;
use crate::element::{Storable, Type};
use crate::error::{Error, Result, error};
use crate::kernel::plan::Plan;
use crate::kernel::{Arguments, Operands, Placement, problem};
use crate::stats::count;
use crate::{cuda, explain};
use std::cell::Cell;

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
    table: &'a [u64],
    has_launched: Cell<bool>,
}

/// The generated function that runs the kernel on the CPU. It returns the code of its fault, if it has one.
type CpuKernel<'a> = &'a dyn Fn(&Arguments) -> u64;

impl<'a> Call<'a> {
    /// Checks that the arrays in `params` and the `devices` that the function takes all agree. If it has only empty
    /// lists, it runs on the CPU.
    #[inline]
    pub fn new(function: &'static FusedFunction, params: &'a [Operand<'a>], devices: &[&'a Device]) -> Result<Self> {
        static CPU: Device = Device::cpu();
        let mut all = devices.iter().copied().chain(params.iter().filter_map(|param| param.device));
        let device = all.next().unwrap_or(&CPU);
        if all.all(|other| other == device) {
            return Ok(Call { function, params, device, table: &[], has_launched: Cell::new(false) });
        }
        Err(mixed_devices(&function.plan, params, devices))
    }

    /// The same call, for a kernel that has an argument table.
    #[inline]
    pub fn with_table(self, table: &'a [u64]) -> Self {
        Call { table, ..self }
    }

    /// Whether the kernel has been started, even if it has then faulted.
    #[inline]
    pub fn has_launched(&self) -> bool {
        self.has_launched.get()
    }

    /// The error for a check that has failed. Each `{}` in `message` stands for one of `values`.
    #[cold]
    pub fn refuse<T>(&self, problem: Problem, message: &str, values: &[usize], place: &str) -> Result<T> {
        Err(self.error(problem, message, values, place))
    }

    fn error(&self, problem: Problem, message: &str, values: &[usize], place: &str) -> Error {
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
            .filter(|(_, param)| param.device.is_some() && problem != Problem::Assertion)
            .map(|(name, param)| format!("`{name}` is {:?}", param.shape));
        let shapes: Vec<_> = shapes.collect();
        if !shapes.is_empty() {
            message += &format!(" ({})", shapes.join(", "));
        }
        problem::refusal(problem, self.function.plan.name, &message, values, place)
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
    pub unsafe fn output<T: Storable, const R: usize>(&self, shape: &[usize]) -> Result<Array<T, R>> {
        let shape = shape.try_into().expect("the kernel is for this rank");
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
        let mut arguments = Arguments { plan: &function.plan, words: &mut words, types, values, table: self.table };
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
                .map_or_else(|| self.refuse(Problem::InvalidArgument, message, &[], ""), Ok)
        };
        if let Some(stream) = self.device.stream() {
            // SAFETY: the caller's promise.
            let launched = unsafe { cuda::launch(stream, &function.variants, arguments, key, operands, fill) }?;
            self.has_launched.set(true);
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
        self.has_launched.set(true);
        match kernel(arguments) {
            fault::NONE => Ok(()),
            code => Err(problem::fault(&function.plan, code, |site| {
                site.extent.map_or(0, |it| arguments.values[it as usize])
            })),
        }
    }
}

#[cold]
fn mixed_devices(plan: &Plan, params: &[Operand], devices: &[&Device]) -> Error {
    let arrays =
        plan.params.iter().zip(params).filter_map(|(name, param)| Some(format!("`{name}` is on {}", param.device?)));
    let places: Vec<_> = devices.iter().map(|device| format!("the call is for {device}")).chain(arrays).collect();
    error!(DeviceMismatch, "`{}`: {}; move them to one device with `to_device`", plan.name, places.join(", "))
}
