//! Assertions, `dbg!`, and the places of faults.

use crate::support::{MANY, devices, settled, vector};
use gpu_fuse::{Complex, Matrix, Vector, fuse};

#[path = "../child/mod.rs"]
mod child;

/// The place of the one line of this file that ends with the comment `mark`.
fn marked(mark: &str) -> String {
    let position = include_str!("debugging.rs").lines().position(|line| line.ends_with(&format!("// {mark}")));
    format!("{}:{}", file!(), position.unwrap() + 1)
}

#[fuse]
fn shrink(x: &mut Vector<f32>, steps: usize) -> f32 {
    assert!(steps < 100, "this one is Rust's own: {steps}");
    for _ in 0..steps {
        *x = ln(x);
        assert!(!any(is_nan(x)), "a NaN {{appeared}}"); // nan
    }
    assert_ne!(x[0], 0.0); // zero
    debug_assert!(x[0] < 100.0); // large
    x[0]
}

#[test]
fn an_assertion_gives_its_text_and_its_place() {
    for device in devices() {
        let run = |first: f32, last: f32, steps| {
            let data = [vec![first], vec![50.0; MANY], vec![last]].concat();
            shrink(&mut vector(&device, &data), steps)
        };
        assert_eq!(run(50.0, 50.0, 0), Ok(50.0));
        expect_error!(run(50.0, 0.5, 2) => Assertion, "a NaN {appeared}", &marked("nan"));
        expect_error!(run(1.0, 50.0, 1) => Assertion, "x[0] != 0.0", &marked("zero"));
        if cfg!(debug_assertions) {
            expect_error!(run(200.0, 50.0, 0) => Assertion, "x[0] < 100.0", &marked("large"));
        } else {
            assert_eq!(run(200.0, 50.0, 0), Ok(200.0));
        }
    }
}

#[fuse]
fn diverge(x: &mut Vector<f32>) {
    loop {
        *x *= 2.0;
        assert!(max(x) < 100.0, "it diverges");
    }
}

#[test]
fn an_assertion_ends_a_loop_that_has_no_end() {
    for device in devices() {
        expect_error!(settled(&device, diverge(&mut vector(&device, &[1.0]))) => Assertion, "it diverges");
    }
}

#[fuse(export)]
pub mod tables {
    use gpu_fuse::Vector;

    #[fuse(inline)]
    pub fn follow(next: &Vector<i32>, from: i32) -> i32 {
        next[from] // follow
    }
}

#[fuse(import(tables))]
fn walk(next: &Vector<i32>, values: &Vector<i32>, keys: &Vector<i64>, steps: usize) -> i32 {
    let mut at = 0;
    for _ in 0..steps {
        at = tables::follow(next, at);
    }
    let picked = values[keys]; // gather
    let window = values[at..at + 2]; // slice
    sum(picked) + sum(window)
        / values[0] // divide
        + dot(next, values) // shapes
}

#[test]
fn a_fault_names_its_place_and_a_bad_index_its_extent() {
    for device in devices() {
        let run = |next: &[i32], values: &[i32], keys: &[i64]| {
            walk(&vector(&device, next), &vector(&device, values), &vector(&device, keys), 3)
        };
        assert_eq!(run(&[0, 0, 0], &[1, 2, 3], &[2]), Ok(6));
        expect_error!(run(&[1, 77, 0], &[1, 2, 3], &[2]) => OutOfBounds, "index 77", "extent 3", &marked("follow"));
        expect_error!(run(&[0, 0, 0], &[1, 2, 3], &[0, -5]) => OutOfBounds, "index -5", "extent 3", &marked("gather"));
        expect_error!(run(&[2, 0, 2], &[1, 2, 3], &[2]) => OutOfBounds, &marked("slice"));
        expect_error!(run(&[0, 0, 0], &[0, 2, 3], &[2]) => DivisionByZero, &marked("divide"));
        expect_error!(run(&[0, 0], &[1, 2, 3], &[2]) => ShapeMismatch, &marked("shapes"));
    }
}

#[fuse]
fn watched(m: &mut Matrix<f32>, z: &Vector<Complex<f64>>) -> f32 {
    for turn in 0..2 {
        *m += dbg!(sum(m) + turn as f32); // total
    }
    dbg!(m, z.conj()); // both
    dbg!(arange(m.len() * 100) < 2, m[[0, ..0]]); // long
    m[[0, 0]]
}

#[test]
fn dbg_prints_the_place_the_shape_and_the_first_elements() {
    if child::is_child() {
        for device in crate::common::devices() {
            let mut m = Matrix::from_shape(&device, [1, 2], &[1.0, 2.5]).unwrap();
            assert_eq!(watched(&mut m, &vector(&device, &[Complex::new(1.0, 2.0)])), Ok(16.0));
        }
        return;
    }
    let [total, both, long] = ["total", "both", "long"].map(marked);
    let want = format!(
        "[{total}] sum(m) + turn as f32 = 3.5\n\
         [{total}] sum(m) + turn as f32 = 11.5\n\
         [{both}] m = [16.0, 17.5] of shape [1, 2]\n\
         [{both}] z.conj() = [1.0-2.0i] of shape [1]\n\
         [{long}] arange(m.len() * 100) < 2 = [true, true, false, false, false, false, false, false, ...] of shape [200]\n\
         [{long}] m[[0, ..0]] = [] of shape [0]\n"
    );
    assert_eq!(child::run(&mut child::again()), want.repeat(crate::common::devices().len()));
}

#[fuse]
fn added(x: &mut Vector<f32>, parts: &[Vector<f32>], limit: usize, steps: usize) {
    for _ in 0..steps {
        assert!(limit > 0, "no room");
        for part in parts {
            assert_ne!(part.len(), limit);
            *x += sum(part);
        }
    }
}

#[test]
fn in_a_loop_an_assertion_on_host_values_is_a_fault_too() {
    for device in devices() {
        let (mut x, parts) = (vector(&device, &[0.0]), [vector(&device, &[1.0, 2.0])]);
        let mut run = |limit, steps| settled(&device, added(&mut x, &parts, limit, steps));
        assert_eq!((run(0, 0), run(3, 2)), (Ok(()), Ok(())));
        expect_error!(run(0, 1) => Assertion);
        expect_error!(run(2, 1) => Assertion, "part.len() != limit");
    }
}
