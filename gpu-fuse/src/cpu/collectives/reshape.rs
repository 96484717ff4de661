//! `reshape`, whose results are its values.

use super::job::Job;
use crate::lanes::zeros;
use crate::number::Value;

/// Only a call that has faulted has fewer values than results.
pub fn reshape<V: Value>(Job { values, mut results }: Job<V, V>) {
    results.in_blocks(&|first, out| {
        let (own, rest) = out.split_at_mut(values.count().saturating_sub(first).min(out.len()));
        values.fill(first.min(values.count()), own);
        zeros(rest);
    });
}
