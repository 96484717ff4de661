//! Sets of an array's axes.

use std::fmt;

/// Sets compare as their bits do, so the one with the last axis is the greater.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Axes(u8);

const _: () = assert!(crate::contract::MAX_RANK < u8::BITS as usize);

impl Axes {
    pub const NONE: Axes = Axes(0);

    pub fn all(rank: usize) -> Axes {
        Axes((1 << rank) - 1)
    }

    pub fn only(axis: usize) -> Axes {
        Axes(1 << axis)
    }

    pub fn contains(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn is_empty(self) -> bool {
        self == Axes::NONE
    }

    pub fn intersection(self, other: Axes) -> Axes {
        Axes(self.0 & other.0)
    }

    pub fn without(self, other: Axes) -> Axes {
        Axes(self.0 & !other.0)
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..(u8::BITS - self.0.leading_zeros()) as usize).filter(move |&axis| self.contains(axis))
    }
}

impl FromIterator<usize> for Axes {
    fn from_iter<I: IntoIterator<Item = usize>>(axes: I) -> Axes {
        Axes(axes.into_iter().fold(0, |bits, axis| bits | 1 << axis))
    }
}

impl fmt::Debug for Axes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
