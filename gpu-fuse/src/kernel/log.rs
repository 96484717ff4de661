//! Puts what a kernel logs for a `dbg!` into words.

use super::plan::Print;
use crate::contract::SHOWN_ELEMENTS;
use crate::number::{Value, is_float};

/// A scalar of any type: one of the kinds below, and its bits, widened.
pub type Logged = [u64; 2];

pub(crate) const UNSIGNED: u64 = 0;
pub(crate) const SIGNED: u64 = 1;
pub(crate) const SINGLE: u64 = 2;
pub(crate) const DOUBLE: u64 = 3;
pub(crate) const TRUTH: u64 = 4;

pub fn logged<V: Value>(value: V) -> Logged {
    if is_float::<V>() {
        [if size_of::<V>() == size_of::<f32>() { SINGLE } else { DOUBLE }, V::cast::<f64>(value).to_bits()]
    } else if V::to_word(V::HIGHEST) == 1 {
        [TRUTH, V::cast(value)]
    } else {
        [if V::LOWEST < V::default() { SIGNED } else { UNSIGNED }, V::cast(value)]
    }
}

fn show([kind, bits]: Logged) -> String {
    match kind {
        SIGNED => (bits as i64).to_string(),
        SINGLE => format!("{:?}", f64::from_bits(bits) as f32),
        DOUBLE => format!("{:?}", f64::from_bits(bits)),
        TRUTH => (bits != 0).to_string(),
        _ => bits.to_string(),
    }
}

impl Print {
    /// How many scalars it logs.
    pub(crate) fn scalars(&self) -> usize {
        self.rank + ((if self.rank == 0 { 1 } else { SHOWN_ELEMENTS }) << usize::from(self.is_complex))
    }

    /// Prints its line, as the standard `dbg!` does.
    pub(crate) fn write(&self, scalars: &[Logged]) {
        let (shape, parts) = scalars.split_at(self.rank);
        let shape: Vec<_> = shape.iter().map(|&[_, extent]| extent).collect();
        let count = shape.iter().fold(1u64, |count, &extent| count.saturating_mul(extent)) as usize;
        let element = |parts: &[Logged]| match *parts {
            [re, im] => format!("{}{}{}i", show(re), if show(im).starts_with('-') { "" } else { "+" }, show(im)),
            _ => show(parts[0]),
        };
        let shown: Vec<_> = parts.chunks(1 + usize::from(self.is_complex)).take(count).map(element).collect();
        let more = if count > shown.len() { ", ..." } else { "" };
        match self.rank {
            0 => eprintln!("{} = {}", self.label, shown[0]),
            _ => eprintln!("{} = [{}{more}] of shape {shape:?}", self.label, shown.join(", ")),
        }
    }
}
