//! Sums of multiples of unknowns, such as `n - 2`, by which both IRs compare indices.

use std::collections::BTreeMap;
use std::ops::{Add, Mul, Sub};

/// `constant`, plus each unknown times its factor. No factor is zero.
#[derive(Clone, PartialEq)]
pub struct Linear<Id> {
    pub constant: i128,
    pub factors: BTreeMap<Id, i128>,
}

impl<Id: Ord> Linear<Id> {
    pub fn constant(constant: i128) -> Self {
        Linear { constant, factors: BTreeMap::new() }
    }

    /// A `usize` literal. Indices wrap, so the greatest stands for -1.
    pub fn literal(value: i128) -> Self {
        Linear::constant((value as i64).into())
    }

    pub fn unknown(id: Id) -> Self {
        Linear { constant: 0, factors: BTreeMap::from([(id, 1)]) }
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.factors.is_empty().then_some(self.constant)
    }

    /// Whether its numbers are so small that no arithmetic on a few such sums overflows.
    pub fn is_modest(&self) -> bool {
        self.factors.values().chain([&self.constant]).all(|&number| i32::try_from(number).is_ok())
    }
}

impl<Id: Ord> Add for Linear<Id> {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        other.factors.into_iter().for_each(|(id, factor)| *self.factors.entry(id).or_default() += factor);
        self.factors.retain(|_, factor| *factor != 0);
        Linear { constant: self.constant + other.constant, ..self }
    }
}

impl<Id: Ord> Sub for Linear<Id> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + other * -1
    }
}

impl<Id: Ord> Mul<i128> for Linear<Id> {
    type Output = Self;

    fn mul(mut self, by: i128) -> Self {
        self.factors.retain(|_, factor| {
            *factor *= by;
            by != 0
        });
        Linear { constant: self.constant * by, ..self }
    }
}
