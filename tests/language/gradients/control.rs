//! Gradients through branches and loops, and of other gradients.

use crate::support::{devices, noise, settled, upload, vector};
use gpu_fuse::{Vector, fuse};

#[test]
fn branches() {
    like_differences!((x: 1 = noise([5], 1), flag: bool = true)
        if flag { norm(x) } else { sum(sqrt(x)) } + if x[0] > 9.0 { sum(ln(x)) } else { prod(x) };
        { let mut y = x; if flag { y[1] *= y[2]; } else { y = sin(y); } if y[0] > 9.0 { y *= x; } norm(y) };
        { let (mut a, mut b) = (x, 2.0); if sum(x) < 99.0 { if !flag { a += 1.0; } else { b = norm(a); a = cos(a); } } b * sum(a) };
        { let mut y = x; for k in [1, 2, 3] { if y[k] > 0.0 { continue; } y *= y[k]; } norm(y) };
    );
}

#[test]
fn loops() {
    like_differences!((x: 1 = noise([5], 2), n: usize = 4)
        { let (mut q, mut p) = (x, zeros_like(x)); for _ in 0..n { p -= 0.1 * sin(q) * x[0]; q += 0.1 * p; } norm(q) };
        { let mut u = x; for _ in 0..n { u[1..-1] += 0.1 * x[0] * (u[2..] - 2.0 * u[1..-1] + u[..-2]); } norm(u) };
        { let mut y = x; for t in (0..2 * n).rev().step_by(3) { y = tanh(y / norm(y) + t as f64 * 0.1) * max(y); } sum(y) };
        { let mut y = x; for _ in n..n { y = sin(y); } norm(y) };
        { let mut y = x; for i in 0..n { for _ in 0..2 { y = sin(y + x[i]); } y *= sum(y); } norm(y) };
        { let mut s = 1.0; for i in 0..5 { if x[i] < 0.0 { s *= x[i]; if s > 2.0 { continue; } s += 1.0; } s = sin(s) + x[i]; } s };
    );
}

#[test]
fn loops_that_assign_parts() {
    like_differences!((x: 2 = noise([4, 4], 3), n: usize = 4)
        { let mut y = x[0]; for t in 1..n { y[t] = tanh(y[t - 1] * x[[1, t]]) + y[t]; } norm(y) };
        { let mut m = x; for i in 1..n { for j in 1..n { m[i][j] = sin(m[[i - 1, j]] * m[i][j - 1]) + m[[i, j]]; } } norm(m) };
        { let mut b = x[0]; for i in 0..n { b[i] = (b[i] - dot(x[[i, ..i]], b[..i])) / (5.0 + x[[i, i]]); } norm(b) };
        { let mut m = x; for i in 1..n { if m[[i, 0]] > 0.0 { m[i] = m[i] * sin(m[i - 1]); } } norm(m) };
    );
}

#[test]
fn a_loop_that_the_gradient_does_not_pass_may_be_of_any_kind() {
    like_differences!((x: 1 = noise([3], 4), n: usize = 3)
        {
            let mut y = x;
            for i in 0..n {
                let mut k = 1.0 + i as f64;
                while k < 10.0 { k *= 2.0; }
                y = sin(y * k * 0.1);
            }
            sum(y)
        };
    );
}

#[test]
fn gradients_nest() {
    like_differences!((x: 1 = noise([4], 5), n: usize = 3)
        norm(grad(|x| sum(sin(x) * x[0]) + logsumexp(x) + prod(x) + std(x), x));
        norm(grad(|y| sum(if y > 0.0 { sqrt(y) * y } else { y * x }) + norm(y[1..] * y[..-1]), x));
        norm(grad(|y| norm(sort(y) * y), x));
        sum(grad(|y| sum(cumprod(y)), x));
        norm(grad(|y| norm(y.windows_axis(0, 2).sum_axis(1)) + norm(y[[0, 0, 3][arange(3)]]), x));
        norm(grad(|y| { let mut u = y; for i in 0..n { u = sin(u) * u[i]; } sum(u) }, x));
        { let mut w = x; for _ in 0..n { w -= 0.1 * grad(|w| sum(cos(w * x)), w); } norm(w) };
        sum(grad(|x| sum(grad(|x| sum(x.powi(4) + exp(x)), x)), x));
    );
}

#[fuse]
fn through_steps(x: &Vector<f64>, steps: usize, inner: usize, out: &mut Vector<f64>) {
    let f = |x| {
        let mut y = x;
        for _ in 0..steps {
            for _ in 0..inner {
                y[0] = sin(y[1]) * y[0];
            }
        }
        sum(y)
    };
    out[0] = 7.0;
    *out += grad(f, x);
}

#[test]
fn too_long_a_tape_is_refused_before_anything_is_written() {
    for device in devices() {
        let (x, mut out) = (vector(&device, &[1.0, 2.0]), vector(&device, &[3.0, 4.0]));
        for (steps, inner) in [(1 << 45, 1), (usize::MAX, 1), (1 << 32, 1 << 32)] {
            expect_error!(through_steps(&x, steps, inner, &mut out) => OutOfMemory);
        }
        expect!(out => [3.0, 4.0]);
        through_steps(&x, 1, 1, &mut out).unwrap();
        expect!(out => [7.0 + 2f64.sin(), 5.0 + 2f64.cos()]; 1e-12);
    }
}

#[fuse]
fn through_indices(x: &Vector<f64>, indices: &Vector<usize>) -> Vector<f64> {
    let f = |x| {
        let mut y = x;
        for i in 0..indices.len() {
            y = y * y[indices[i]];
        }
        sum(y)
    };
    grad(f, x)
}

#[test]
fn a_fault_on_the_way_forward_is_reported() {
    for device in devices() {
        let x = upload::<f64, 1>(&device, &noise([3], 6));
        let call = through_indices(&x, &vector(&device, &[1, 7, 0, 2]));
        expect_error!(settled(&device, call) => OutOfBounds, "index 7");
        let x = vector(&device, &[2.0, 3.0]);
        expect!(through_indices(&x, &vector(&device, &[1])).unwrap() => [3.0, 8.0]);
    }
}

/// Its kernel has more arguments than a GPU's can be passed.
#[test]
fn a_recurrent_network() {
    like_differences!((x: 2 = noise([4, 8], 9), n: usize = 3) {
        let (w, u, b, k) = (x[..1], x[1..3], x[3], x.shape()[1] / 4);
        let (mut h, mut c, mut loss) = (zeros([n, k]), zeros([n, k]), 0.0);
        for t in 0..n {
            let z = dot((arange(n) + t).insert_axis(1).broadcast_to([n, 1]) as f64, w) + dot(h, u) + b;
            c = sigmoid(z[[.., ..k]]) * c + sigmoid(z[[.., k..2 * k]]) * tanh(z[[.., 2 * k..3 * k]]);
            h = sigmoid(z[[.., 3 * k..]]) * tanh(c);
            loss += var(h);
        }
        loss
    };);
}
