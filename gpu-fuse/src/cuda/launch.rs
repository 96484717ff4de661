//! Launches a fused kernel. A warm call hashes no source, allocates nothing and waits for no lock but its scratch's.

use super::geometry::Geometry;
use super::mailbox::Mailbox;
use super::source::source;
use super::tuning::Tuning;
use super::variant::{Relief, Variant};
use super::{Function, LaunchShape, Limits, Stream};
use crate::call::{Frame, Operands, Recent};
use crate::element::Type;
use crate::error::Result;
use crate::lock::lock;
use crate::stats::count;
use std::sync::{Mutex, OnceLock};

/// The words that every kernel has, as `Common` in the header.
const BARRIER_WORD: usize = 0;
const SLOTS_WORD: usize = 1;
const MAILBOX_WORD: usize = 3;
const NAME_WORD: usize = 4;

/// The loaded versions of one fused function: a list that only grows, so that reading it needs no lock.
pub struct Kernels {
    first: Link,
    loading: Mutex<()>,
    recent: Recent<Setup>,
}

/// What extents and strides decide about a launch, besides its words.
#[derive(Clone, Copy)]
struct Setup {
    variant: Variant,
    function: Function,
    shape: LaunchShape,
    /// Bytes of scratch.
    intermediates: usize,
    slots: usize,
}

type Link = OnceLock<Box<Loaded>>;

struct Loaded {
    ordinal: usize,
    types: Box<[Type]>,
    key: Box<[u8]>,
    function: Function,
    next: Link,
}

impl Kernels {
    /// None yet.
    #[allow(clippy::new_without_default)] // It is only ever a static.
    pub const fn new() -> Self {
        Kernels { first: OnceLock::new(), loading: Mutex::new(()), recent: Recent::new() }
    }

    /// The first version for `frame` that does not spill, or else the last resort. Fills in its `key`.
    fn choose(&self, stream: &Stream, frame: &Frame, key: &mut [u8], tuning: &Tuning) -> Result<(Variant, Function)> {
        let mut relief = Relief::None;
        loop {
            let variant = Variant::choose(frame, key, stream.limits(), tuning, relief);
            let found = self.find(stream.ordinal(), frame.types, key);
            let function = found.or_else(|_| self.load(stream, frame, variant, key))?;
            match relief.next() {
                Some(more) if variant.spills(function) => relief = more,
                _ => return Ok((variant, function)),
            }
        }
    }

    /// The version, or else the end of the list.
    #[inline]
    fn find(&self, ordinal: usize, types: &[Type], key: &[u8]) -> Result<Function, &Link> {
        let mut link = &self.first;
        while let Some(loaded) = link.get() {
            if *loaded.key == *key
                && loaded.ordinal == ordinal
                && loaded.types.iter().zip(types).all(|(a, b)| a.tag == b.tag)
            {
                return Ok(loaded.function);
            }
            link = &loaded.next;
        }
        Err(link)
    }

    #[cold]
    fn load(&self, stream: &Stream, frame: &Frame, variant: Variant, key: &[u8]) -> Result<Function> {
        // Threads that want the same version wait for one compilation.
        let (_loading, ordinal) = (lock(&self.loading), stream.ordinal());
        self.find(ordinal, frame.types, key).or_else(|end| {
            let function = stream.load(&source(frame, key, variant), frame.plan.entry, variant.threads as u32)?;
            let (types, key, next) = (frame.types.into(), key.into(), OnceLock::new());
            Ok(end.get_or_init(|| Box::new(Loaded { ordinal, types, key, function, next })).function)
        })
    }
}

/// A kernel that is queued.
pub(crate) struct Launched {
    variant: Variant,
    shape: LaunchShape,
    mailbox: Option<Mailbox>,
    pub(crate) scratch: usize,
}

/// Queues the kernel of `frame`. `fill` fills in the frame and gives its intermediates' bytes.
///
/// # Safety
///
/// The operands are on this stream, and the kernel may use them as its plan says.
pub(crate) unsafe fn launch(
    stream: &Stream,
    frame: &mut Frame,
    key: &mut [u8],
    operands: Operands,
    fill: impl FnOnce(&mut Frame) -> Result<usize>,
) -> Result<Launched> {
    let (plan, limits, tuning) = (frame.plan, stream.limits(), stream.context.tuning.get()?);
    // A launch is recalled only for the same GPU and numbers, which this address stands for.
    let tuned = std::ptr::from_ref(tuning).addr();
    if !plan.results.is_empty() {
        stream.forbid_capture("return a host value")?;
    }
    let Setup { variant, function, mut shape, intermediates, slots } =
        match plan.kernels.recent.recall(frame, key, operands, tuned) {
            Some(setup) => setup,
            None => {
                let intermediates = fill(frame)?;
                let (variant, function) = plan.kernels.choose(stream, frame, key, tuning)?;
                let (shape, slots) = Geometry { variant, key, function, limits, tuning }.shape(frame, u64::MAX);
                let setup = Setup { variant, function, shape, intermediates, slots };
                plan.kernels.recent.remember(frame, key, operands, tuned, setup);
                setup
            }
        };

    let mailbox = if plan.can_fault || !plan.results.is_empty() { Some(stream.mailbox()?) } else { None };
    let (inbox, bytes) = (mailbox.map_or(0, |mailbox| mailbox.device), intermediates.saturating_add(slots));
    frame.words[MAILBOX_WORD] = inbox;
    frame.words[NAME_WORD] = (&raw const plan.name).expose_provenance() as u64;
    let scratch = if bytes > 0 { Some(stream.scratch(bytes)?) } else { None };
    if let Some(scratch) = &scratch {
        frame.words[BARRIER_WORD] = scratch.barrier;
        frame.words[SLOTS_WORD] = scratch.memory + intermediates as u64;
    }
    if intermediates > 0 || mailbox.is_some() {
        frame.relocate(scratch.as_ref().map_or(0, |scratch| scratch.memory), inbox + 8);
    }
    // SAFETY: the caller's promise. The scratch is ours until the launch is queued, and fewer blocks need no more.
    while !unsafe { stream.launch(function, shape, frame.words) }? {
        // Each refusal lowers the limit. One block needs no cooperation, so this ends.
        (shape, _) = Geometry { variant, key, function, limits, tuning }.shape(frame, stream.largest_grid());
    }
    Ok(Launched { variant, shape, mailbox, scratch: bytes })
}

impl Launched {
    /// Waits for the kernel's host values, if it has any.
    #[inline]
    pub(crate) fn wait(&self, stream: &Stream, frame: &Frame, results: &mut [u64]) -> Result<()> {
        let Some(mailbox) = self.mailbox.filter(|_| !results.is_empty()) else { return Ok(()) };
        stream.wait()?;
        for (index, (result, size)) in results.iter_mut().zip(frame.plan.results).enumerate() {
            // SAFETY: the kernel has finished. Each result takes two words of its arguments, so they fit the mailbox.
            *result = unsafe { mailbox.host.add(1 + index).read_volatile() };
            count(&stream.counters().bytes_to_host, size.bytes(frame.types));
        }
        Ok(())
    }

    /// The tier and the grid in words, and the source.
    pub(crate) fn describe(&self, frame: &Frame, key: &[u8]) -> (String, String) {
        let LaunchShape { blocks, threads, shared, .. } = self.shape;
        let place = format!(
            "{:?} tier, a grid of {blocks} × {threads} threads, {shared} bytes held in each block",
            self.variant.tier
        );
        (place, source(frame, key, self.variant))
    }
}

/// The tier and the source that an H100 would get.
pub(crate) fn preview(frame: &Frame, key: &mut [u8]) -> (String, String) {
    let limits = Limits {
        sms: 132,
        shared_per_sm: 228 << 10,
        shared_per_block: 227 << 10,
        reserved_shared: 1024,
        cooperative: true,
        watchdog: false,
    };
    let variant = Variant::choose(frame, key, &limits, &Tuning::DEFAULT, Relief::None);
    (format!("{:?}", variant.tier), source(frame, key, variant))
}
