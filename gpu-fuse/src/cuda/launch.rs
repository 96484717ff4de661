//! Launches a fused kernel. A warm call hashes no source, allocates nothing and waits for no lock but its scratch's.

use super::abi::{FIRST_RESULT_WORD, PLAN_BITS};
use super::geometry::Geometry;
use super::gpu::Limits;
use super::module::{LaunchShape, LoadedKernel};
use super::parameters;
use super::pinned::Mailbox;
use super::recent::Recent;
use super::source::source;
use super::stream::Stream;
use super::tuning::Tuning;
use super::variant::{KernelConfig, SpillFallback};
use crate::contract::{WORD_BYTES, common};
use crate::element::Type;
use crate::error::Result;
use crate::kernel::plan::Plan;
use crate::kernel::{Arguments, Operands};
use crate::lock::lock;
use crate::stats::count;
use std::cell::Cell;
use std::sync::{Mutex, OnceLock};

/// The loaded variants of one fused function: a list that only grows, so that reading it needs no lock.
pub(crate) struct Variants {
    first: Link,
    loading: Mutex<()>,
    recent: Recent<Setup>,
}

/// What extents and strides decide about a launch, besides its words.
#[derive(Clone, Copy)]
struct Setup {
    kernel_config: KernelConfig,
    kernel: LoadedKernel,
    shape: LaunchShape,
    /// The bytes of scratch for intermediate arrays, and after those for partials.
    intermediates: usize,
    partials: usize,
}

type Link = OnceLock<Box<Loaded>>;

struct Loaded {
    ordinal: usize,
    types: Box<[Type]>,
    key: Box<[u8]>,
    kernel: LoadedKernel,
    next: Link,
}

impl Variants {
    /// None yet.
    pub(crate) const fn new() -> Self {
        Variants { first: OnceLock::new(), loading: Mutex::new(()), recent: Recent::new() }
    }

    /// Finds or compiles the variant for `arguments`, and fills in its `key`. If that spills registers, it tries each
    /// [`SpillFallback`] in turn, and settles for the last.
    fn choose(
        &self,
        stream: &Stream,
        arguments: &Arguments,
        key: &mut [u8],
        tuning: &Tuning,
    ) -> Result<(KernelConfig, LoadedKernel)> {
        let mut fallback = SpillFallback::None;
        loop {
            let kernel_config = KernelConfig::choose(arguments, key, stream.limits(), tuning, fallback);
            let found = self.find(stream.ordinal(), arguments.types, key);
            let kernel = found.or_else(|_| self.load(stream, arguments, kernel_config, key))?;
            match fallback.next() {
                Some(more) if kernel_config.spills(kernel) => fallback = more,
                _ => return Ok((kernel_config, kernel)),
            }
        }
    }

    /// The variant's kernel, or else the empty link at the end of the list, where it belongs.
    #[inline]
    fn find(&self, ordinal: usize, types: &[Type], key: &[u8]) -> Result<LoadedKernel, &Link> {
        let mut link = &self.first;
        while let Some(loaded) = link.get() {
            if *loaded.key == *key
                && loaded.ordinal == ordinal
                && loaded.types.iter().zip(types).all(|(a, b)| a.tag == b.tag)
            {
                return Ok(loaded.kernel);
            }
            link = &loaded.next;
        }
        Err(link)
    }

    #[cold]
    fn load(
        &self,
        stream: &Stream,
        arguments: &Arguments,
        kernel_config: KernelConfig,
        key: &[u8],
    ) -> Result<LoadedKernel> {
        // Threads that want the same variant wait for one compilation.
        let (_loading, ordinal) = (lock(&self.loading), stream.ordinal());
        self.find(ordinal, arguments.types, key).or_else(|end| {
            let kernel = stream.load(
                &source(arguments, key, kernel_config),
                arguments.plan.entry,
                kernel_config.threads as u32,
            )?;
            let (types, key, next) = (arguments.types.into(), key.into(), OnceLock::new());
            Ok(end.get_or_init(|| Box::new(Loaded { ordinal, types, key, kernel, next })).kernel)
        })
    }
}

/// A kernel that is queued.
pub(crate) struct Launched {
    kernel_config: KernelConfig,
    shape: LaunchShape,
    mailbox: Option<Mailbox>,
    /// The bytes of scratch that it uses.
    pub(crate) scratch: usize,
}

/// Queues the kernel of `arguments`. `fill` fills in the arguments and gives its intermediates' bytes.
///
/// # Safety
///
/// The operands are on this stream, and the kernel may use them as its plan says.
pub(crate) unsafe fn launch(
    stream: &Stream,
    variants: &Variants,
    arguments: &mut Arguments,
    key: &mut [u8],
    operands: impl Operands,
    fill: impl FnOnce(&mut Arguments) -> Result<usize>,
) -> Result<Launched> {
    let (plan, limits, tuning) = (arguments.plan, stream.limits(), stream.context.tuning.get()?);
    // The last launch may be reused only on the same GPU with the same tuning. Each GPU has its own tuning, which is
    // never changed or freed, so this address stands for both.
    let tuned = std::ptr::from_ref(tuning).addr();
    if !plan.results.is_empty() {
        stream.forbid_capture("return a host value")?;
    }
    if plan.draws {
        stream.forbid_capture("draw random numbers, which a replay would repeat,")?;
    }
    let Setup { kernel_config, kernel, mut shape, intermediates, partials } =
        match variants.recent.recall(arguments, key, operands, tuned) {
            Some(setup) => setup,
            None => {
                let intermediates = fill(arguments)?;
                let (kernel_config, kernel) = variants.choose(stream, arguments, key, tuning)?;
                let (shape, partials) =
                    Geometry { kernel_config, key, kernel, limits, tuning }.shape(arguments, u64::MAX);
                let setup = Setup { kernel_config, kernel, shape, intermediates, partials };
                variants.recent.remember(arguments, key, operands, tuned, setup);
                setup
            }
        };

    // What is left depends on the thread and the stream, so it is never cached.
    let mailbox = match plan.prints {
        [] if !plan.can_fault && plan.results.is_empty() => None,
        [] => Some(stream.mailbox()?),
        _ => Some(stream.mailbox_with_log()?),
    };
    let (mailbox_address, used) =
        (mailbox.map_or(0, |mailbox| mailbox.device_address()), intermediates.saturating_add(partials));
    let bytes = used.saturating_add(parameters::uploaded_bytes(arguments));
    arguments.words[common::MAILBOX] = mailbox_address;
    arguments.words[common::NAME] = mailbox.map_or(0, |_| name_of_call(plan));
    let scratch = if bytes > 0 { Some(stream.scratch(bytes)?) } else { None };
    if let Some(scratch) = &scratch {
        arguments.words[common::BARRIER] = scratch.barrier;
        arguments.words[common::PARTIALS] = scratch.memory + intermediates as u64;
    }
    if intermediates > 0 || mailbox.is_some() {
        arguments.relocate(
            scratch.as_ref().map_or(0, |scratch| scratch.memory),
            mailbox_address + (FIRST_RESULT_WORD * WORD_BYTES) as u64,
        );
    }
    let room = scratch.as_ref().filter(|_| bytes > used).map(|scratch| scratch.memory + used as u64);
    // SAFETY: the caller's promise. The scratch is ours until the launch is queued, and fewer blocks need no more.
    while !unsafe { parameters::launch(stream, kernel, shape, arguments, room) }? {
        // Each refusal lowers the limit. One block needs no cooperation, so this ends.
        (shape, _) = Geometry { kernel_config, key, kernel, limits, tuning }.shape(arguments, stream.largest_grid());
    }
    Ok(Launched { kernel_config, shape, mailbox, scratch: bytes })
}

/// A word that leads to `plan`, and that differs from those of the thread's last 65 535 calls. So of two calls of a
/// function that both fault, a mailbox keeps all the details of the first.
#[inline]
fn name_of_call(plan: &'static Plan) -> u64 {
    thread_local!(static CALLS: Cell<u64> = const { Cell::new(0) });
    std::ptr::from_ref(plan).expose_provenance() as u64 | CALLS.replace(CALLS.get().wrapping_add(1)) << PLAN_BITS
}

impl Launched {
    /// Waits for the kernel's host values, if it has any.
    #[inline]
    pub(crate) fn wait(&self, stream: &Stream, arguments: &Arguments, results: &mut [u64]) -> Result<()> {
        let Some(mailbox) = self.mailbox.filter(|_| !results.is_empty()) else { return Ok(()) };
        stream.wait()?;
        for (index, (result, size)) in results.iter_mut().zip(arguments.plan.results).enumerate() {
            // SAFETY: the kernel has finished. A mailbox has room for as many results as a kernel can have.
            *result = unsafe { mailbox.results().add(index).read_volatile() };
            count(&stream.counters().bytes_to_host, size.bytes(arguments.types));
        }
        Ok(())
    }

    /// The tier and the grid in words, and the source.
    pub(crate) fn describe(&self, arguments: &Arguments, key: &[u8]) -> (String, String) {
        let LaunchShape { blocks, threads, shared, .. } = self.shape;
        let place = format!(
            "{:?} tier, a grid of {blocks} × {threads} threads, {shared} bytes held in each block",
            self.kernel_config.tier
        );
        (place, source(arguments, key, self.kernel_config))
    }
}

/// The tier and the source that an H100 would get.
pub(crate) fn preview(arguments: &Arguments, key: &mut [u8]) -> (String, String) {
    let limits = Limits {
        sms: 132,
        shared_per_sm: 228 << 10,
        shared_per_block: 227 << 10,
        reserved_shared: 1024,
        cooperative: true,
        watchdog: false,
    };
    let kernel_config = KernelConfig::choose(arguments, key, &limits, &Tuning::DEFAULT, SpillFallback::None);
    (format!("{:?}", kernel_config.tier), source(arguments, key, kernel_config))
}
