//! Fills in the words that a kernel is passed. Both back ends read the same ones.
//!
//! Every view, whether the caller made it or the body did, ends up as an address and a stride for each loop index.
//! Take `m.t()[[1.., ..]]` in a body, where `m` is a dense 4 × 3 matrix and so has the strides `[3, 1]`:
//!
//! 1. The plan says that the loop indices `(i, j)` touch `m[[j, 1 + i]]`.
//! 2. [`Arguments::locate`] puts in the strides. The element is at `3j + 1 + i`, so the access gets the address of
//!    element 1, the stride 1 for `i` and the stride 3 for `j`.
//! 3. [`Arguments::merge_axes`] then reorders and joins the loop's axes, to suit all of its accesses at once.

use super::log::Logged;
use super::plan::{Access, Domain, Memory, Order, Plan, ScratchArray, Use};
use super::scratch::{ALIGNMENT, ScratchLayout, product};
use crate::contract::{Collective, DomainKind, MAX_RANK, WORD_BYTES, first_scalar};
use crate::element::Type;
use crate::number::Value;

/// A GPU transposes through tiles only if both axes are at least this long.
pub(crate) const NARROW: u64 = 8;

/// Where an array's elements are.
#[derive(Clone, Copy)]
pub(crate) struct Placement<'a> {
    /// The address of the element whose indices are all zero.
    pub(crate) address: u64,
    /// In elements, outermost axis first.
    pub(crate) strides: &'a [isize],
}

/// The arrays of a call: its parameters, and after those the arrays that it returns.
pub(crate) trait Operands: Copy {
    fn get(&self, index: usize) -> Placement<'_>;
    fn all(&self) -> impl Iterator<Item = Placement<'_>>;
}

/// The arguments of one launch.
pub struct Arguments<'a> {
    pub(crate) plan: &'static Plan,
    /// What the kernel is passed. They begin as zeros.
    pub(crate) words: &'a mut [u64],
    /// The function's type parameters.
    pub(crate) types: &'a [Type],
    /// The host values that the plan refers to by position.
    pub(crate) values: &'a [u64],
    /// The argument table, which a GPU is passed after the words. The CPU reads it where it is.
    pub(crate) table: &'a [u64],
}

impl Arguments<'_> {
    #[inline(always)]
    pub fn words(&self) -> &[u64] {
        self.words
    }

    /// The host value in `word`.
    #[inline(always)]
    pub fn scalar<V: Value>(&self, word: usize) -> V {
        V::from_word(self.words[word])
    }

    /// Prints the line of a `dbg!`.
    pub fn log(&self, print: usize, scalars: &[Logged]) {
        self.plan.prints[print].write(scalars);
    }

    /// The number of elements in a sweep of `domain`.
    #[inline]
    pub(crate) fn count(&self, domain: &Domain) -> u64 {
        self.words[domain.words.count()]
    }

    /// The extents that are left after merging, innermost first. There is at least one.
    #[inline]
    pub(crate) fn extents(&self, domain: &Domain) -> &[u64] {
        let first = domain.words.extent(0);
        &self.words[first..first + self.words[domain.words.rank()] as usize]
    }

    /// Whether the extent of a domain's innermost axis moves, after merging.
    #[inline]
    pub(crate) fn row_moves(&self, domain: &Domain) -> bool {
        domain.moving != 0 && (domain.extents.len() == 1 || self.words[domain.words.origin(0)] != 0)
    }

    /// How much work one element of domain `index` is: 1, or for a row the elements of the longest sweep nested in it.
    /// The values of a collective do not count, as its results share them and do not each visit all.
    pub(crate) fn weight(&self, index: usize) -> u64 {
        let of = |(child, domain)| self.count(domain).saturating_mul(self.weight(child));
        self.plan
            .children(index)
            .filter(|(_, domain)| domain.kind != DomainKind::Values)
            .map(of)
            .max()
            .unwrap_or(1)
            .max(1)
    }

    /// How many of the accesses in `domain` are strided along its `axis`: they skip memory from one element to the
    /// next.
    pub(crate) fn strided_accesses(&self, domain: &Domain, axis: usize) -> usize {
        let is_memory = |access: usize| !matches!(self.plan.accesses[access].memory, Memory::Positions(_));
        domain.uses.iter().filter(|it| self.stride(it.strides, axis).unsigned_abs() > 1 && is_memory(it.access)).count()
    }

    /// The bytes of an element of an access.
    #[inline]
    pub(crate) fn size(&self, access: &Use) -> usize {
        self.plan.accesses[access.access].size.bytes(self.types)
    }

    /// The stride along `axis`, of the access whose strides for one domain begin at the word `first`.
    #[inline]
    pub(crate) fn stride(&self, first: usize, axis: usize) -> i64 {
        self.words[first + axis] as i64
    }

    /// Fills in the extents, the accesses and the scalars, with scratch and results at address zero.
    /// Returns the bytes of scratch, or `None` if a size overflows.
    #[inline]
    pub(crate) fn fill(&mut self, operands: impl Operands, is_gpu: bool) -> Option<usize> {
        let plan = self.plan;
        let scratch = self.scratch_before(plan.scratch.len(), is_gpu)?;
        for access in plan.accesses {
            match access.memory {
                Memory::Operand(index) => {
                    let operand = operands.get(index);
                    self.locate(access, operand.address, operand.strides.iter().rev().map(|&stride| stride as u64));
                }
                Memory::Result(index) => self.words[access.words.address()] = (WORD_BYTES * index) as u64,
                Memory::Positions(shape) => {
                    self.locate(access, 0, ScratchLayout::by_rows(shape, self.values).strides())
                }
                Memory::Scratch(index) => {
                    let (own, start) = (&plan.scratch[index], self.scratch_before(plan.scratch[index].slot, is_gpu)?);
                    match own.order {
                        Order::Workspace(it) => {
                            self.locate(access, start, self.workspace_bytes(it, is_gpu).into_iter())
                        }
                        _ => self.locate(access, start, ScratchLayout::of(own, self.values, is_gpu).strides()),
                    }
                }
            }
        }
        for domain in plan.domains {
            self.words[domain.words.count()] = product(self.values, domain.extents)?;
            for (axis, &extent) in domain.extents.iter().rev().enumerate() {
                self.words[domain.words.extent(axis)] = self.values[extent as usize];
            }
            self.words[domain.words.rank()] =
                if domain.extents.len() > 1 { self.merge_axes(domain, is_gpu) } else { 1 };
        }
        self.pass_scalars();
        usize::try_from(scratch).ok()
    }

    /// Copies the host values that the kernel needs into its last words.
    #[inline]
    pub(crate) fn pass_scalars(&mut self) {
        let first = first_scalar(self.words.len(), self.plan.scalars);
        self.words[first..].iter_mut().zip(self.values).for_each(|(word, &value)| *word = value);
    }

    /// Gives scratch and results their real addresses.
    pub(crate) fn relocate(&mut self, scratch: u64, results: u64) {
        for access in self.plan.accesses {
            let word = &mut self.words[access.words.address()];
            match access.memory {
                Memory::Scratch(_) => *word = word.wrapping_add(scratch),
                Memory::Result(_) => *word = word.wrapping_add(results),
                Memory::Operand(_) | Memory::Positions(_) => {}
            }
        }
    }

    /// The bytes of the slots before `end`, which is also where that one begins. Each fits the largest of its arrays.
    #[inline]
    fn scratch_before(&self, end: usize, is_gpu: bool) -> Option<u64> {
        let bytes = |array: &ScratchArray| {
            if let Order::Workspace(workspace) = array.order {
                return self.workspace_bytes(workspace, is_gpu)?.checked_next_multiple_of(ALIGNMENT);
            }
            ScratchLayout::of(array, self.values, is_gpu).elements()?.checked_mul(array.size.bytes(self.types) as u64)
        };
        let all = self.plan.scratch;
        (0..end).filter(|&slot| all[slot].slot == slot).try_fold(0u64, |total, slot| {
            let mut sharing = all[slot..].iter().filter(|array| array.slot == slot);
            total.checked_add(sharing.try_fold(0, |most, array| Some(bytes(array)?.max(most)))?)
        })
    }

    /// Works out an access's address and strides, given the `address` of its memory and the `strides` of that, last
    /// axis first.
    ///
    /// Each axis of the memory is indexed by `offset + scale * i`. The offsets times the strides move the address, and
    /// `scale` times the stride is added to the stride of `i`. It is added, since one index can serve several axes, as
    /// on a diagonal.
    ///
    /// The arithmetic wraps: negative steps are meant to, and where a guard is false the address is never used.
    #[inline]
    fn locate(&mut self, access: &Access, address: u64, strides: impl Iterator<Item = u64>) {
        let mut offset = 0u64;
        for (dim, stride) in access.dims.iter().rev().zip(strides) {
            offset = offset.wrapping_add(self.values[dim.offset as usize].wrapping_mul(stride));
            for &(word, scale) in dim.terms {
                let word = &mut self.words[word as usize];
                *word = word.wrapping_add(self.values[scale as usize].wrapping_mul(stride));
            }
            if let Some(word) = dim.computed {
                self.words[word as usize] = stride;
            }
        }
        self.words[access.words.address()] =
            address.wrapping_add(offset.wrapping_mul(access.size.bytes(self.types) as u64));
    }

    /// Reorders the axes of `domain` so that its accesses are as contiguous as can be, and then merges neighbours that
    /// every access crosses with one stride. Returns how many are left.
    ///
    /// A sweep over dense matrices thus becomes one over a vector, and needs no division to find an element. Any order
    /// is right, because a sweep's elements do not depend on each other. But a collective counts its own in row-major
    /// order, and an axis whose extent moves stays by itself.
    fn merge_axes(&mut self, domain: &Domain, is_gpu: bool) -> u64 {
        let (rank, first, moves) =
            (domain.extents.len(), domain.words.extent(0), |axis: usize| domain.moving >> axis & 1 == 1);
        // These find the elements of their arrays by the index along each axis.
        if domain.kind.as_collective().is_some_and(|it| it == Collective::Product || it.is_scatter()) {
            (0..rank)
                .filter(|&axis| moves(axis))
                .for_each(|axis| self.words[domain.words.origin(axis)] = axis as u64 + 1);
            return rank as u64;
        }
        let keeps_order = matches!(domain.kind, DomainKind::Results(_) | DomainKind::Values);

        // Sort the axes, innermost first: by how many accesses are strided along each, and then by how far they all
        // move in one step. An axis of extent 1 is dropped.
        let mut order = [(0, 0, 0); MAX_RANK];
        let mut kept = 0;
        for axis in (0..rank).filter(|&axis| self.words[first + axis] != 1 || moves(axis)) {
            let distance = domain
                .uses
                .iter()
                .fold(0u64, |sum, it| sum.saturating_add(self.stride(it.strides, axis).unsigned_abs()));
            order[kept] =
                if keeps_order { (0, 0, axis) } else { (self.strided_accesses(domain, axis), distance, axis) };
            kept += 1;
        }
        order[..kept].sort_unstable();
        // In a transpose, some accesses are strided along each of the first two axes. If one axis is too short for a
        // tile, it goes innermost. The accesses that are strided along it then read a few long contiguous rows in
        // step, which caches handle well. A CPU needs long rows, so there the other axis does.
        if let [(strided, _, inner), (next_strided, _, outer), ..] = order[..kept]
            && let [short, long] = if is_gpu { [outer, inner] } else { [inner, outer] }
            && !keeps_order
            && strided == next_strided
            && strided < domain.uses.len()
            && self.words[first + short] < self.words[first + long].min(NARROW)
        {
            order.swap(0, 1);
        }

        // An axis continues the one before if, in every access, one step along it lands just past that one's end. The
        // two are then one longer axis, with the inner one's stride. `parts` has each merged axis's innermost part.
        let (mut parts, mut extents, mut merged) = ([0; MAX_RANK], [1u64; MAX_RANK], 0usize);
        for &(.., axis) in &order[..kept] {
            let continues = |last: usize| {
                !moves(axis)
                    && !moves(parts[last])
                    && domain.uses.iter().all(|it| {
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

        // Write the merged axes over the old ones. The words that are left over get the extent 1 and the stride 0.
        self.words[first..first + rank].iter_mut().zip(extents).for_each(|(word, extent)| *word = extent);
        for (position, &axis) in parts[..merged].iter().enumerate().filter(|&(_, &axis)| moves(axis)) {
            self.words[domain.words.origin(position)] = axis as u64 + 1;
        }
        for it in domain.uses {
            let (own, mut strides) = (&mut self.words[it.strides..][..rank], [0; MAX_RANK]);
            strides.iter_mut().zip(&parts[..merged]).for_each(|(stride, &axis)| *stride = own[axis]);
            own.iter_mut().zip(strides).for_each(|(word, stride)| *word = stride);
        }
        merged.max(1) as u64
    }
}
