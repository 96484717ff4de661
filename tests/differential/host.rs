//! The ordinary Rust that the host expressions of `scopes` programs use. This file is compiled into every batch.
//!
//! No name here is in those programs' pool of names, except `max`.
#![allow(dead_code, unused_imports, unused_macros)]

pub use std::cell::{Cell, RefCell};
pub use std::ops::AddAssign;

thread_local!(static LOG: RefCell<String> = const { RefCell::new(String::new()) });

pub fn log(line: String) {
    LOG.with_borrow_mut(|log| *log += &(line + "\n"));
}

pub fn log_all<const COUNT: usize>(values: [f32; COUNT]) {
    log(format!("values {values:?}"));
}

pub fn take_log() -> String {
    LOG.take()
}

pub fn id(value: f32) -> f32 {
    value
}

pub fn logged(value: f32) -> f32 {
    log(format!("value {value}"));
    value
}

pub fn triple(value: f32) -> f32 {
    value * 3.0
}

pub fn apply(value: f32, function: impl FnOnce(f32) -> f32) -> f32 {
    function(value)
}

/// The built-in of this name, for plain Rust.
pub fn max(left: f32, right: f32) -> f32 {
    left.max(right)
}

pub fn one_if(holds: bool) -> f32 {
    holds.into()
}

/// Shows whether some borrow of the cell is still alive, and does not panic if one is.
pub fn try_add(cell: &RefCell<f32>, more: f32) -> f32 {
    let sum = cell.try_borrow_mut().map(|mut value| {
        *value += more;
        *value
    });
    logged(sum.unwrap_or(-1.0))
}

macro_rules! twice {
    ($value:expr) => {
        $value * 2.0
    };
}

macro_rules! increase {
    ($variable:ident, $more:expr) => {
        $variable += $more
    };
}

pub(crate) use {increase, twice};

#[derive(Clone, Copy, Debug)]
pub struct State(pub f32);

impl State {
    pub fn step(&mut self) {
        self.0 += 1.0;
    }

    pub fn advance(&mut self, by: f32) -> f32 {
        self.0 += by;
        self.0
    }
}

pub struct Guard(pub f32);

impl Drop for Guard {
    fn drop(&mut self) {
        log(format!("drop {}", self.0));
    }
}

/// It, what it dereferences to, and its trait object each give another `level()`, so a missed coercion shows.
pub struct Outer;
pub struct Inner;

pub trait Level {
    fn level(&self) -> f32 {
        3.0
    }
}

impl Level for Outer {}

impl Outer {
    pub fn level(&self) -> f32 {
        1.0
    }
}

impl Inner {
    pub fn level(&self) -> f32 {
        2.0
    }
}

impl std::ops::Deref for Outer {
    type Target = Inner;

    fn deref(&self) -> &Inner {
        &Inner
    }
}

pub trait Rate: Copy + Default {
    const RATE: f32;

    fn rate(self) -> f32 {
        Self::RATE
    }
}

#[derive(Clone, Copy, Default)]
pub struct Fixed<const RATE: u8>;

impl<const RATE: u8> Rate for Fixed<RATE> {
    const RATE: f32 = RATE as f32;
}
