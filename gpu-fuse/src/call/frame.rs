//! The words that a kernel is passed. Both back ends read the same ones.
//!
//! Every view, whether the caller made it or the body did, ends up as an address and a stride for each loop index.

use super::Operands;
use super::plan::{Class, Memory, Plan, Scratch, Site};
use crate::element::Type;

pub(crate) const MAX_RANK: usize = 6;
/// Scratch arrays begin at multiples of this many bytes, and each side of a doubled one at this many elements.
const ALIGNMENT: u64 = 256;

/// The least extent that a transpose is done in tiles for.
pub(crate) const NARROW: u64 = 8;

/// The arguments of one launch.
pub struct Frame<'a> {
    pub(crate) plan: &'static Plan,
    pub(crate) words: &'a mut [u64],
    pub(crate) types: &'a [Type],
    pub(crate) values: &'a [u64],
}

impl Class {
    /// The word of its innermost extent.
    #[inline]
    pub(crate) fn extents_word(&self) -> usize {
        self.word as usize + 4
    }
}

impl Frame<'_> {
    /// The number of elements in a sweep of `class`.
    #[inline]
    pub(crate) fn count(&self, class: &Class) -> u64 {
        self.words[class.word as usize]
    }

    /// The extents that are left after merging, innermost first. There is at least one.
    #[inline]
    pub(crate) fn extents(&self, class: &Class) -> &[u64] {
        let first = class.extents_word();
        &self.words[first..first + self.words[first - 1] as usize]
    }

    /// The elements that one element of class `index` stands for, with those of the longest sweeps within it.
    pub(crate) fn weight(&self, index: usize) -> u64 {
        let of = |(child, class)| self.count(class).saturating_mul(self.weight(child));
        self.plan
            .children(index)
            .filter(|(_, class)| class.role != super::plan::Role::Values)
            .map(of)
            .max()
            .unwrap_or(1)
            .max(1)
    }

    /// How many of the sites in `class` leap through memory along its `axis`.
    pub(crate) fn leaps(&self, class: &Class, axis: usize) -> usize {
        let is_memory = |site: u16| !matches!(self.plan.sites[site as usize].memory, Memory::Positions(_));
        class.uses.iter().filter(|it| self.stride(it.strides, axis).unsigned_abs() > 1 && is_memory(it.site)).count()
    }

    #[inline]
    pub(crate) fn stride(&self, first: u16, axis: usize) -> i64 {
        self.words[first as usize + axis] as i64
    }

    /// Fills in the extents, the sites and the host's arguments, with scratch and results at address zero.
    /// Returns the bytes of scratch, or `None` if a size overflows.
    #[inline]
    pub(super) fn fill(&mut self, operands: Operands) -> Option<usize> {
        let plan = self.plan;
        let scratch = if plan.scratch.is_empty() { 0 } else { self.scratch_bytes(plan.scratch)? };
        for site in plan.sites {
            match site.memory {
                Memory::Operand(index) => {
                    let operand = operands.get(index);
                    self.aim(site, operand.address, operand.strides.iter().rev().map(|&stride| stride as u64));
                }
                Memory::Result(index) => self.words[site.word as usize] = 8 * index as u64,
                Memory::Positions(shape) => self.aim(site, 0, dense(self.values, shape, false)),
                Memory::Scratch(index) => {
                    let (own, start) = (&plan.scratch[index], self.scratch_bytes(&plan.scratch[..index])?);
                    self.aim(site, start, dense(self.values, own.shape, own.doubled));
                }
            }
        }
        for class in plan.classes {
            self.words[class.word as usize] = product(self.values, class.extents)?;
            for (axis, &extent) in class.extents.iter().rev().enumerate() {
                self.words[class.extents_word() + axis] = self.values[extent as usize];
            }
            self.words[class.extents_word() - 1] = if class.extents.len() > 1 { self.merge_axes(class) } else { 1 };
        }
        self.pass_arguments();
        usize::try_from(scratch).ok()
    }

    #[inline]
    pub(super) fn pass_arguments(&mut self) {
        let first = self.words.len() - self.plan.arguments;
        self.words[first..].iter_mut().zip(self.values).for_each(|(word, &value)| *word = value);
    }

    /// Gives scratch and results their real addresses.
    pub(crate) fn relocate(&mut self, scratch: u64, results: u64) {
        for site in self.plan.sites {
            let word = &mut self.words[site.word as usize];
            match site.memory {
                Memory::Scratch(_) => *word = word.wrapping_add(scratch),
                Memory::Result(_) => *word = word.wrapping_add(results),
                Memory::Operand(_) | Memory::Positions(_) => {}
            }
        }
    }

    #[inline]
    fn scratch_bytes(&self, arrays: &[Scratch]) -> Option<u64> {
        arrays.iter().try_fold(0u64, |total, array| {
            let side = product(self.values, &array.shape[usize::from(array.doubled)..])?.next_multiple_of(ALIGNMENT);
            total.checked_add(side.checked_mul((array.size.bytes(self.types) as u64) << u8::from(array.doubled))?)
        })
    }

    /// Composes a site's index with the `strides` of its memory, last axis first. The arithmetic wraps: negative
    /// steps are meant to, and where a guard is false the address is never used.
    #[inline]
    fn aim(&mut self, site: &Site, address: u64, strides: impl Iterator<Item = u64>) {
        let mut offset = 0u64;
        for (dim, stride) in site.dims.iter().rev().zip(strides) {
            offset = offset.wrapping_add(self.values[dim.offset as usize].wrapping_mul(stride));
            if let Some(word) = dim.stride {
                let word = &mut self.words[word as usize];
                *word = word.wrapping_add(self.values[dim.scale as usize].wrapping_mul(stride));
            }
        }
        self.words[site.word as usize] = address.wrapping_add(offset.wrapping_mul(site.size.bytes(self.types) as u64));
    }

    /// Orders the axes so that most sites move least along the innermost, and joins those that every site crosses
    /// with one stride, so that dense arrays need no division to find an element. Returns the new rank.
    fn merge_axes(&mut self, class: &Class) -> u64 {
        let (rank, first) = (class.extents.len(), class.extents_word());
        let mut order = [(0, 0, 0); MAX_RANK];
        let mut real = 0;
        for axis in (0..rank).filter(|axis| self.words[first + axis] != 1) {
            let distance = class
                .uses
                .iter()
                .fold(0u64, |sum, it| sum.saturating_add(self.stride(it.strides, axis).unsigned_abs()));
            order[real] = (self.leaps(class, axis), distance, axis);
            real += 1;
        }
        order[..real].sort_unstable();
        // A transpose too narrow for tiles does best along its short axis, which makes a few long runs of the other.
        if let [(leaps, _, long), (same, _, short), ..] = order[..real]
            && leaps == same
            && leaps < class.uses.len()
            && self.words[first + short] < self.words[first + long].min(NARROW)
        {
            order.swap(0, 1);
        }

        // Each merged axis has the stride of its innermost part.
        let (mut parts, mut extents, mut merged) = ([0; MAX_RANK], [1u64; MAX_RANK], 0usize);
        for &(.., axis) in &order[..real] {
            let continues = |last: usize| {
                class.uses.iter().all(|it| {
                    self.stride(it.strides, axis)
                        == self.stride(it.strides, parts[last]).wrapping_mul(extents[last] as i64)
                })
            };
            if !merged.checked_sub(1).is_some_and(continues) {
                parts[merged] = axis;
                merged += 1;
            }
            extents[merged - 1] = extents[merged - 1].wrapping_mul(self.words[first + axis]);
        }
        self.words[first..first + rank].iter_mut().zip(extents).for_each(|(word, extent)| *word = extent);
        for it in class.uses {
            let (own, mut strides) = (&mut self.words[it.strides as usize..][..rank], [0; MAX_RANK]);
            strides.iter_mut().zip(&parts[..merged]).for_each(|(stride, &axis)| *stride = own[axis]);
            own.iter_mut().zip(strides).for_each(|(word, stride)| *word = stride);
        }
        merged.max(1) as u64
    }
}

/// The number of elements in `shape`, if offsets can count that far.
#[inline]
fn product(values: &[u64], shape: &[u16]) -> Option<u64> {
    let count = shape.iter().fold(1u64, |count, &extent| count.saturating_mul(values[extent as usize]));
    (count <= isize::MAX as u64).then_some(count)
}

/// Row-major strides, last axis first.
#[inline]
fn dense(values: &[u64], shape: &'static [u16], doubled: bool) -> impl Iterator<Item = u64> {
    shape.iter().enumerate().rev().scan(1u64, move |next, (axis, &extent)| {
        let stride = if doubled && axis == 0 { next.next_multiple_of(ALIGNMENT) } else { *next };
        *next = stride.wrapping_mul(values[extent as usize]);
        Some(stride)
    })
}
