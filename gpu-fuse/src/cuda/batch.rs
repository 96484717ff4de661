//! Chooses how a thread moves a batch of elements: how wide its accesses are, and how many it has in flight.

use super::style::{Mode, Stride, Style};
use super::tuning::Tuning;
use crate::call::plan::{Class, Holding, Role, Site};
use crate::call::{Frame, NARROW};

/// The most that an element may cost in a sweep that only streams memory, and in one that memory still holds back.
pub(super) const LIGHT: usize = 4;
pub(super) const HEAVY: usize = 24;

/// A site, as one class moves batches through it.
#[derive(Clone, Copy)]
pub(super) struct Moved {
    pub(super) site: &'static Site,
    /// The word of its stride along the class's innermost axis, and that stride.
    pub(super) word: u16,
    pub(super) stride: i64,
    /// The bytes of an element.
    pub(super) size: u64,
}

impl Moved {
    /// Whether every stride but those in the words `except` keeps an access of `vector` elements aligned.
    pub(super) fn steps_evenly(self, frame: &Frame, vector: u64, except: &[u16]) -> bool {
        let words = (self.site.word + 1..=self.site.word + self.site.strides).filter(|word| !except.contains(word));
        words.fold(0, |bits, word| bits | frame.words[word as usize]) % vector == 0
    }

    /// How many elements its first one lies past an aligned access of `vector`.
    pub(super) fn misalignment(self, frame: &Frame, vector: u64) -> u64 {
        frame.words[self.site.word as usize] / self.size % vector
    }
}

/// The sites through which class `index` moves whole batches.
pub(super) fn moved<'a>(frame: &'a Frame, index: usize) -> impl Iterator<Item = Moved> + Clone + 'a {
    let class = &frame.plan.classes[index];
    let all = class.uses.iter().map(|it| {
        let site = &frame.plan.sites[it.site as usize];
        Moved { site, word: it.strides, stride: frame.stride(it.strides, 0), size: site.size.bytes(frame.types) as u64 }
    });
    // The terms of a scan have batches of their own.
    all.filter(move |it| it.site.is_batched && (class.role != Role::Prefix || it.site.class == Some(index)))
}

/// The elements that 16 bytes of every site hold, up to `most`.
pub(super) fn widest(frame: &Frame, index: usize, most: u64) -> u64 {
    moved(frame, index).map(|it| (16 / it.size).min(most)).min().unwrap_or(1)
}

/// Whether accesses of `vector` elements are aligned in every site, and none crosses from one axis to the next.
pub(super) fn is_aligned(frame: &Frame, index: usize, vector: u64) -> bool {
    let extents = frame.extents(&frame.plan.classes[index]);
    let is_dense = |it: Moved| it.steps_evenly(frame, vector, &[it.word]) && it.misalignment(frame, vector) == 0;
    (extents.len() == 1 || extents[0].is_multiple_of(vector))
        && moved(frame, index).all(|it| it.stride == 0 || it.stride == 1 && is_dense(it))
}

/// Gives the sites of class `index` their modes, for aligned accesses of `vector` elements.
pub(super) fn set_modes(frame: &Frame, key: &mut [u8], index: usize, vector: u64) {
    for it in moved(frame, index) {
        if it.stride == 1 && vector > 1 { Mode::Vector } else { Mode::Single }.write(key, it.site);
    }
}

/// Notes the strides along `class` that spare a kernel arithmetic: a 1, and those that several sites have.
pub(super) fn learn_strides(frame: &Frame, key: &mut [u8], class: &Class) {
    let rank = frame.extents(class).len();
    for (position, it) in class.uses.iter().enumerate() {
        let slot = |site: u16, word: u16| word - frame.plan.sites[site as usize].word;
        let twin = class.uses[..position].iter().find(|earlier| {
            slot(earlier.site, earlier.strides) == slot(it.site, it.strides)
                && earlier.site <= Stride::LAST_SITE
                && (0..rank).all(|axis| frame.stride(earlier.strides, axis) == frame.stride(it.strides, axis))
        });
        // On one axis a batch has but one address for each site, so there is little to share.
        if let Some(twin) = twin.filter(|_| rank > 1) {
            (0..rank).for_each(|axis| Stride::SameAs(twin.site as u8).write(key, it.strides + axis as u16));
        }
        if frame.stride(it.strides, 0) == 1 {
            Stride::One.write(key, it.strides);
        }
    }
}

/// The style of a flat class, and the modes of its sites.
pub(super) fn flat(frame: &Frame, key: &mut [u8], index: usize, plain: Style, tuning: &Tuning) -> Style {
    let (class, sites) = (&frame.plan.classes[index], moved(frame, index));
    // Each element takes a register whatever its size, and a copy of the code.
    let elements = match class.cost {
        _ if frame.plan.children(index).next().is_some() => 4,
        ..=LIGHT if sites.clone().all(|it| it.site.holding == Holding::None) => 16,
        ..=HEAVY => 8,
        _ => 4,
    };
    let vector = aligned_vector(frame, key, index, elements);

    let is_transposed = |it: &Moved| it.stride.unsigned_abs() > 1 && frame.stride(it.word, 1).unsigned_abs() == 1;
    let may_tile = matches!(frame.extents(class), [across, down, ..] if *across.min(down) >= NARROW);
    let mut is_tiled = false;
    for it in sites.clone().filter(|it| may_tile && is_transposed(it)) {
        Mode::Transposed.write(key, it.site);
        is_tiled = true;
    }

    let bytes: u64 = sites.map(|it| it.size).sum();
    let fitting = tuning.batch_bytes / (vector * bytes).next_power_of_two();
    let unroll = if is_tiled { 4 } else { fitting.min(elements / vector).clamp(1, tuning.unroll(vector)) };
    Style { vector: vector as u8, unroll: unroll as u8, is_tiled, ..plain }
}

/// The style of a scan's results or terms, and the modes of their sites. `results` is the class of the former.
pub(super) fn scan(frame: &Frame, key: &mut [u8], index: usize, results: &Class, plain: Style) -> Style {
    // The header has shared memory for 32 bytes of sums for each thread.
    let elements = if results.kept.iter().any(|sum| sum.bytes(frame.types) == 8) { 4 } else { 8 };
    let vector = aligned_vector(frame, key, index, elements);
    Style { vector: vector as u8, unroll: (elements / vector) as u8, ..plain }
}

/// The widest access, up to `most` elements, if it is aligned, or else 1. Sets the sites' modes for it.
fn aligned_vector(frame: &Frame, key: &mut [u8], index: usize, most: u64) -> u64 {
    let vector = Some(widest(frame, index, most)).filter(|&vector| is_aligned(frame, index, vector)).unwrap_or(1);
    set_modes(frame, key, index, vector);
    vector
}
