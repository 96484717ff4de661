//! What a function's last call worked out. Most calls repeat its extents and strides, and need only their own
//! addresses and host values.

use super::plan::{Memory, Plan};
use super::{Frame, Operands};
use std::sync::Mutex;

/// The bits of an address that decide how wide an access can be.
const ALIGNMENT_BITS: u64 = 15;

pub(crate) struct Recent<T>(Mutex<Last<T>>);

struct Last<T> {
    /// All that the rest depends on.
    inputs: Vec<u64>,
    /// With each operand at address zero.
    words: Vec<u64>,
    key: Vec<u8>,
    outcome: Option<T>,
}

impl<T: Copy> Recent<T> {
    pub(crate) const fn new() -> Self {
        Recent(Mutex::new(Last { inputs: Vec::new(), words: Vec::new(), key: Vec::new(), outcome: None }))
    }

    /// Fills in `frame` and `key` as for the last call, if that was alike and had the same `target`, which stands for
    /// the GPU and its tuning. Never waits.
    #[inline]
    pub(crate) fn recall(&self, frame: &mut Frame, key: &mut [u8], operands: Operands, target: usize) -> Option<T> {
        let last = self.0.try_lock().ok()?;
        let (mut known, mut is_alike) = (last.inputs.iter(), true);
        inputs(frame, operands, target, |input| is_alike &= known.next() == Some(&input));
        let outcome = last.outcome.filter(|_| is_alike)?;
        frame.words.copy_from_slice(&last.words);
        key.copy_from_slice(&last.key);
        drop(last);
        rebase(frame.plan, frame.words, operands, u64::wrapping_add);
        frame.pass_arguments();
        Some(outcome)
    }

    /// `frame` is filled in, but not relocated.
    pub(crate) fn remember(&self, frame: &Frame, key: &[u8], operands: Operands, target: usize, outcome: T) {
        let Ok(mut last) = self.0.try_lock() else { return };
        last.inputs.clear();
        inputs(frame, operands, target, |input| last.inputs.push(input));
        frame.words.clone_into(&mut last.words);
        key.clone_into(&mut last.key);
        rebase(frame.plan, &mut last.words, operands, u64::wrapping_sub);
        last.outcome = Some(outcome);
    }
}

/// Moves each site of an operand by that operand's address.
#[inline(always)]
fn rebase(plan: &Plan, words: &mut [u64], operands: Operands, by: impl Fn(u64, u64) -> u64) {
    for site in plan.sites {
        if let Memory::Operand(index) = site.memory {
            let word = &mut words[site.word as usize];
            *word = by(*word, operands.get(index).address);
        }
    }
}

#[inline(always)]
fn inputs(frame: &Frame, operands: Operands, target: usize, mut visit: impl FnMut(u64)) {
    visit(target as u64);
    frame.types.iter().for_each(|ty| visit(ty.tag.into()));
    frame.values[frame.plan.arguments..].iter().for_each(|&value| visit(value));
    for operand in operands.params.iter().chain(operands.outputs) {
        visit(operand.address & ALIGNMENT_BITS);
        operand.strides.iter().for_each(|&stride| visit(stride as u64));
    }
}
