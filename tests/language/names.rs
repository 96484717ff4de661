//! A host expression means what it would in plain Rust, where it is written.

use crate::support::{devices, vector};
use gpu_fuse::{Result, Vector, fuse};
use std::cell::RefCell;
use std::ops::AddAssign;

/// Checks on every device that `call` turns the array `[1.0]` into `[want]`.
#[track_caller]
fn gives(want: f32, call: impl Fn(&Vector<f32>) -> Result<Vector<f32>>) {
    for device in devices() {
        assert_eq!(call(&vector(&device, &[1.0])).unwrap().to_vec().unwrap(), [want]);
    }
}

fn id(value: f32) -> f32 {
    value
}

fn rate(_: usize) -> f32 {
    2.0
}

fn gain(k: f32) -> f32 {
    k * 100.0
}

#[test]
fn a_macro_sees_a_parameter_as_it_was_declared() {
    #[fuse]
    fn scale(x: &Vector<f32>, t: f32) -> Vector<f32> {
        assert!(t > 0.0, "t is {t}");
        let half = t / 2.0;
        assert_eq!(format!("{half} {t:.1}"), "1 2.0");
        x * t
    }
    gives(2.0, |x| scale(x, 2.0));
}

#[fuse]
mod captures {
    use super::rate;
    use gpu_fuse::Vector;

    const K: usize = 2;

    fn times<const N: usize>(x: &Vector<f32>) -> Vector<f32> {
        x * (N as f32)
    }

    fn twice(x: &Vector<f32>) -> Vector<f32> {
        x * (K as f32)
    }

    fn decayed(x: &Vector<f32>) -> Vector<f32> {
        x * rate(0)
    }

    pub fn own_generic<const N: usize>(x: &Vector<f32>) -> Vector<f32> {
        times::<2>(x) + (N as f32)
    }

    pub fn constant<const K: usize>(x: &Vector<f32>) -> Vector<f32> {
        twice(x) + (K as f32)
    }

    pub fn function(x: &Vector<f32>, rate: fn(usize) -> f32) -> Vector<f32> {
        decayed(x) + rate(0)
    }
}

#[test]
fn a_helper_does_not_see_the_kernels_names() {
    gives(7.0, |x| captures::own_generic::<5>(x));
    gives(7.0, |x| captures::constant::<5>(x));
    gives(7.0, |x| captures::function(x, |_| 5.0));
}

#[fuse]
mod calls {
    use super::*;

    fn gain(k: f32) -> f32 {
        k * 2.0
    }

    pub fn within_host_code(x: &Vector<f32>) -> Vector<f32> {
        x * id(gain(1.0))
    }

    pub fn hidden_by_a_parameter(x: &Vector<f32>, gain: fn(f32) -> f32) -> Vector<f32> {
        x * gain(1.0)
    }

    pub fn hidden_by_a_variable(x: &Vector<f32>, gain: f32) -> Vector<f32> {
        let y = x * gain;
        let gain = super::gain;
        y + gain(1.0)
    }

    pub fn beside_a_number(x: &Vector<f32>, limits: &[f32; 2]) -> Vector<f32> {
        let max = limits[1];
        x * max(limits[0], 3.0) / max
    }
}

#[test]
fn a_call_reaches_the_function_that_rust_would() {
    gives(2.0, |x| calls::within_host_code(x));
    gives(3.0, |x| calls::hidden_by_a_parameter(x, |k| k * 3.0));
    gives(105.0, |x| calls::hidden_by_a_variable(x, 5.0));
    gives(0.75, |x| calls::beside_a_number(x, &[1.0, 4.0]));
}

#[test]
fn a_change_to_a_number_is_seen() {
    #[fuse]
    fn by_closure(x: &Vector<f32>, mut k: f32, extra: &[f32]) -> Vector<f32> {
        extra.iter().for_each(|e| k += e);
        x * k
    }
    #[fuse]
    fn by_method(x: &Vector<f32>, start: f32) -> Vector<f32> {
        let mut k = start * 2.0;
        let before = x * k;
        k.add_assign(10.0);
        before + k
    }
    gives(2.0, |x| by_closure(x, 1.0, &[1.0]));
    gives(14.0, |x| by_method(x, 1.0));
}

#[test]
fn a_copy_keeps_its_value() {
    #[derive(Clone, Copy)]
    struct State(f32);
    impl State {
        fn step(&mut self) {
            self.0 += 1.0
        }
    }
    #[fuse]
    fn copies(x: &Vector<f32>, mut s: State) -> Vector<f32> {
        let (in_tuple, n) = (s, 1.0);
        s.step();
        let in_block = { s };
        s.step();
        let in_closure = move || s.0;
        s.step();
        x * n * in_tuple.0 + 10.0 * in_block.0 + 100.0 * in_closure() + 1000.0 * s.0
    }
    gives(4321.0, |x| copies(x, State(1.0)));
}

#[test]
fn an_operand_of_macro_rules_keeps_its_grouping_and_its_variables() {
    macro_rules! make {
        ($k:ident, $e:expr) => {
            #[fuse]
            fn grouped(x: &Vector<f32>, $k: f32) -> Vector<f32> {
                let k = 100.0;
                x * id($e * 2.0) + id(k)
            }
        };
    }
    make!(k, k + 2.0);
    gives(106.0, |x| grouped(x, 1.0));
}

#[test]
fn a_function_leaves_alone_the_variable_of_another_expansion_that_is_spelt_alike() {
    use std::cell::RefCell;
    fn is_borrowed(cell: &RefCell<f32>) -> f32 {
        cell.try_borrow_mut().is_err().into()
    }
    fn advance(count: &mut Vec<f32>) -> f32 {
        count.push(0.0);
        count.len() as f32
    }
    macro_rules! make {
        ($id:ident, $e:expr) => {
            #[fuse]
            fn parameter(x: &Vector<f32>, $id: Vec<f32>, count: &mut Vec<f32>) -> Vector<f32> {
                x * Some(100.0).map(id).unwrap() + $id[0] * 10.0 + $e + $e
            }
            /// The second variable of each name gets another name in generated code.
            #[fuse]
            fn renamed(x: &Vector<f32>, $id: &RefCell<f32>, count: &mut Vec<f32>) -> Vector<f32> {
                let (cell, count) = ($id, &mut *count);
                let $id = cell.borrow();
                x * *$id * Some(100.0).map(id).unwrap() + is_borrowed(cell) * 10.0 + $e + $e
            }
        };
    }
    make!(id, advance(count));
    gives(123.0, |x| parameter(x, vec![2.0], &mut Vec::new()));
    gives(213.0, |x| renamed(x, &RefCell::new(2.0), &mut Vec::new()));
}

#[test]
fn a_called_name_is_no_array_of_another_expansion() {
    fn tenfold(value: f32) -> f32 {
        value * 10.0
    }
    macro_rules! make {
        ($e:expr) => {
            #[fuse]
            fn calls(id: &Vector<f32>) -> Vector<f32> {
                let tenfold = |value: f32| value * 2.0;
                id * tenfold(1.0) + $e
            }
        };
    }
    make!(tenfold(id(3.0)));
    gives(32.0, |x| calls(x));
}

#[test]
fn the_users_items_do_not_change_generated_code() {
    #[allow(dead_code)]
    type B = u8;
    struct Model<B>(B);
    impl<B> Model<B> {
        #[fuse]
        fn triple(x: &Vector<f32>) -> Vector<f32> {
            x * 3.0
        }
    }
    #[fuse]
    fn double(x: &Vector<f32>) -> Vector<f32> {
        x * 2.0
    }
    gives(2.0, |x| double(x));
    gives(3.0, |x| Model::<()>::triple(x));
}

#[fuse]
mod guards {
    use gpu_fuse::Vector;
    use std::cell::{RefCell, RefMut};

    fn scaled(x: &Vector<f32>, guard: RefMut<f32>) -> Vector<f32> {
        x * *guard
    }

    fn first(values: Vec<f32>) -> f32 {
        values[0]
    }

    /// Each `borrow_mut` panics unless the guard before it has been dropped.
    pub fn in_turn(x: &Vector<f32>, cell: &RefCell<f32>) -> Vector<f32> {
        let y = scaled(scaled(x, cell.borrow_mut()), cell.borrow_mut());
        let guard = cell.borrow_mut();
        let y = scaled(y, guard);
        let outer = cell.borrow_mut();
        let last = {
            let inner = outer;
            *inner
        };
        y * last * *cell.borrow_mut()
    }

    pub fn used_again(x: &Vector<f32>, values: Vec<f32>, others: Vec<f32>) -> Vector<f32> {
        let borrowed = others.as_slice();
        x * first(values) * first(values) * first(others) * borrowed[1]
    }
}

#[test]
fn a_value_is_dropped_with_the_variable_that_has_taken_it() {
    gives(32.0, |x| guards::in_turn(x, &RefCell::new(2.0)));
}

#[test]
fn a_value_that_was_given_away_can_be_used_again() {
    gives(60.0, |x| guards::used_again(x, vec![2.0], vec![3.0, 5.0]));
}
