//! Kernels of `Complex<f32>`, and the example in `Complex<f64>`.

#[path = "../../../examples/schrodinger/kernel.rs"]
mod kernel;
#[path = "../../../examples/schrodinger/plain.rs"]
mod plain;

use crate::check::{Answer, CHECKED_CALLS};
use crate::common::Outcome;
use crate::problem::{FUSED, PLAIN, Problem};
use gpu_fuse::{Complex, Matrix, Vector, fuse};

type Z = Complex<f32>;

fn parts<T: Copy + Into<f64>>(z: &[Complex<T>]) -> Vec<f64> {
    z.iter().flat_map(|z| [z.re.into(), z.im.into()]).collect()
}

macro_rules! answers {
    ($($T:ty),+) => {$(
        impl Answer for Vec<Complex<$T>> {
            fn error(&self, expected: &[Vec<f64>]) -> Outcome<f64> {
                parts(self).error(expected)
            }
        }

        impl Answer for Vector<Complex<$T>> {
            fn error(&self, expected: &[Vec<f64>]) -> Outcome<f64> {
                self.to_vec()?.error(expected)
            }
        }
    )+};
}
answers!(f32, f64);

/// An input on the host, and on the device.
fn input(problem: &mut Problem, len: usize) -> Outcome<(Vec<Z>, Vector<Z>)> {
    let parts = problem.input::<f32, 1>([2 * len], -2.0..2.0)?.to_vec()?;
    let z = Vec::from_iter(parts.chunks(2).map(|parts| Z::new(parts[0], parts[1])));
    Ok((z.clone(), Vector::from_slice(problem.device, &z)?))
}

fn wide(z: &Z) -> Complex<f64> {
    Complex::new(z.re.into(), z.im.into())
}

/// Each form is the fused function, the plain loop's body and the reference, unless plain Rust spells it otherwise.
macro_rules! maps {
    ($($name:ident: |$a:ident, $b:ident| $form:expr $(=> $plain:expr)?;)+) => {$(
        pub fn $name(problem: &mut Problem) -> Outcome {
            #[fuse]
            fn fused($a: &Vector<Complex<f32>>, $b: &Vector<Complex<f32>>, out: &mut Vector<Complex<f32>>) {
                *out = $form;
            }
            let ((a, on_device_a), (b, on_device_b)) = (input(problem, problem.size)?, input(problem, problem.size)?);
            let reference = |($a, $b): (Complex<f64>, Complex<f64>)| maps!(@last $form $(, $plain)?);
            let expected = || Vec::from_iter(a.iter().map(wide).zip(b.iter().map(wide)).map(reference));
            problem.expect::<f32>(|| vec![parts(&expected())]);
            problem.in_place(FUSED, || on_device_a.to_array(), |out| fused(&on_device_a, &on_device_b, out));
            problem.host_in_place(PLAIN, || a.clone(), |out| {
                for ((out, &$a), &$b) in out.iter_mut().zip(&a).zip(&b) {
                    *out = maps!(@last $form $(, $plain)?);
                }
            });
            Ok(())
        }
    )+};
    (@last $form:expr) => { $form };
    (@last $form:expr, $plain:expr) => { $plain };
}

maps! {
    product: |a, b| a * b.conj() + a;
    quotient: |a, b| a / (b + 3.0);
    exponential: |a, b| a.exp() * b;
    root: |a, b| a.sqrt() + b.ln();
    modulus: |a, b| b * a.abs() => b * a.norm();
}

#[fuse]
fn apply(m: &Matrix<Complex<f32>>, x: &Vector<Complex<f32>>, out: &mut Vector<Complex<f32>>) {
    *out = dot(m, x);
}

pub fn matrix_vector(problem: &mut Problem) -> Outcome {
    let n = problem.side();
    let ((m, _), (x, on_device_x)) = (input(problem, n * n)?, input(problem, n)?);
    let on_device_m = Matrix::from_shape(problem.device, [n, n], &m)?;
    let row = |row: &[Z]| row.iter().zip(&x).map(|(m, x)| wide(m) * wide(x)).sum();
    problem.expect::<f32>(|| vec![parts::<f64>(&Vec::from_iter(m.chunks(n).map(row)))]);
    problem.in_place(FUSED, || on_device_x.to_array(), |out| apply(&on_device_m, &on_device_x, out));
    problem.host_in_place(
        PLAIN,
        || x.clone(),
        |out| {
            for (out, row) in out.iter_mut().zip(m.chunks(n)) {
                *out = row.iter().zip(&x).map(|(m, x)| m * x).sum();
            }
        },
    );
    Ok(())
}

pub fn schrodinger(problem: &mut Problem) -> Outcome {
    let ((start, potential), device, dt, steps) = (plain::start(problem.size), problem.device.clone(), 0.2, 10);
    let barrier = Vector::from_slice(&device, &potential)?;
    problem.expect::<f64>(|| {
        let mut psi = start.clone();
        plain::evolve(&mut psi, &potential, dt, CHECKED_CALLS * steps);
        vec![parts(&psi)]
    });
    problem.in_place(
        FUSED,
        || Vector::from_slice(&device, &start),
        |psi| kernel::evolve(psi, &barrier, dt, steps).map(drop),
    );
    problem.host_in_place(PLAIN, || start.clone(), |psi| _ = plain::evolve(psi, &potential, dt, steps));
    Ok(())
}
