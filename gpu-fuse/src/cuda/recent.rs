//! Caches what a function's last launch worked out.
//!
//! Most calls repeat the extents and strides of the one before, and differ only in their addresses and scalars. Such
//! a call copies the last one's words and adds its own addresses, instead of choosing everything again.

use super::abi::PACK_BYTES;
use crate::kernel::plan::{Memory, Plan};
use crate::kernel::{Arguments, Operands};
use std::sync::Mutex;

pub(super) struct Recent<T>(Mutex<Last<T>>);

struct Last<T> {
    /// All that the other fields depend on, as [`inputs`] lists it.
    inputs: Vec<u64>,
    /// The arguments, as if each operand were at address zero.
    words: Vec<u64>,
    key: Vec<u8>,
    outcome: Option<T>,
}

impl<T: Copy> Recent<T> {
    pub(super) const fn new() -> Self {
        Recent(Mutex::new(Last { inputs: Vec::new(), words: Vec::new(), key: Vec::new(), outcome: None }))
    }

    /// Fills in `arguments` and `key` as for the last call, if that was alike and had the same `target`, which stands
    /// for the GPU and its tuning. If another thread is using the cache, this misses and does not wait.
    #[inline]
    pub(super) fn recall(
        &self,
        arguments: &mut Arguments,
        key: &mut [u8],
        operands: impl Operands,
        target: usize,
    ) -> Option<T> {
        let last = self.0.try_lock().ok()?;
        let (mut known, mut is_alike) = (last.inputs.iter(), true);
        inputs(arguments, operands, target, |input| is_alike &= known.next() == Some(&input));
        let outcome = last.outcome.filter(|_| is_alike)?;
        arguments.words.copy_from_slice(&last.words);
        key.copy_from_slice(&last.key);
        drop(last);
        rebase(arguments.plan, arguments.words, operands, u64::wrapping_add);
        arguments.pass_scalars();
        Some(outcome)
    }

    /// Keeps this call for the next. `arguments` is filled in, but scratch and results are still at address zero.
    pub(super) fn remember(
        &self,
        arguments: &Arguments,
        key: &[u8],
        operands: impl Operands,
        target: usize,
        outcome: T,
    ) {
        let Ok(mut last) = self.0.try_lock() else { return };
        last.inputs.clear();
        inputs(arguments, operands, target, |input| last.inputs.push(input));
        arguments.words.clone_into(&mut last.words);
        key.clone_into(&mut last.key);
        rebase(arguments.plan, &mut last.words, operands, u64::wrapping_sub);
        last.outcome = Some(outcome);
    }
}

/// Moves each access of an operand by that operand's address.
#[inline(always)]
fn rebase(plan: &Plan, words: &mut [u64], operands: impl Operands, by: impl Fn(u64, u64) -> u64) {
    for access in plan.accesses {
        if let Memory::Operand(index) = access.memory {
            let word = &mut words[access.words.address()];
            *word = by(*word, operands.get(index).address);
        }
    }
}

/// Calls `visit` with each number that can change a launch's variant, shape or strides. Of an address, only the
/// alignment can. The scalars are left out, as they are only passed on.
#[inline(always)]
fn inputs(arguments: &Arguments, operands: impl Operands, target: usize, mut visit: impl FnMut(u64)) {
    visit(target as u64);
    arguments.types.iter().for_each(|ty| visit(ty.tag.into()));
    arguments.values[arguments.plan.scalars..].iter().for_each(|&value| visit(value));
    for operand in operands.all() {
        visit(operand.address % PACK_BYTES);
        operand.strides.iter().for_each(|&stride| visit(stride as u64));
    }
}
