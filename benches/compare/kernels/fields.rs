//! Fields and images: electromagnetism, horizontal diffusion, a filter, and the Mandelbrot set.

use super::{STEPS, row, row_mut, rows_round};
use crate::common::Outcome;
use crate::problem::Problem;

#[gpu_fuse::fuse]
mod fused {
    use gpu_fuse::{Matrix, Vector};

    pub fn fdtd(ex: &mut Matrix<f64>, ey: &mut Matrix<f64>, hz: &mut Matrix<f64>, source: &Vector<f64>) {
        for t in 0..source.len() {
            ey[[0, ..]] = source[t];
            ey[[1.., ..]] -= 0.5 * (hz[[1.., ..]] - hz[[..-1, ..]]);
            ex[[.., 1..]] -= 0.5 * (hz[[.., 1..]] - hz[[.., ..-1]]);
            hz[[..-1, ..-1]] -= 0.5 * (ex[[..-1, 1..]] - ex[[..-1, ..-1]] + ey[[1.., ..-1]] - ey[[..-1, ..-1]]);
        }
    }

    fn laplacian(u: &Matrix<f64>) -> Matrix<f64> {
        4.0 * u[[1..-1, 1..-1]] - (u[[2.., 1..-1]] + u[[..-2, 1..-1]] + u[[1..-1, 2..]] + u[[1..-1, ..-2]])
    }

    /// Fourth-order diffusion, with no flux that would steepen a slope.
    pub fn limited_diffusion(u: &Matrix<f64>, out: &mut Matrix<f64>) {
        let limited = |flux, slope| if flux * slope > 0.0 { 0.0 } else { flux };
        let l = laplacian(u);
        let down = limited(l[[1.., 1..-1]] - l[[..-1, 1..-1]], u[[2..-1, 2..-2]] - u[[1..-2, 2..-2]]);
        let across = limited(l[[1..-1, 1..]] - l[[1..-1, ..-1]], u[[2..-2, 2..-1]] - u[[2..-2, 1..-2]]);
        out[[2..-2, 2..-2]] =
            u[[2..-2, 2..-2]] - 0.1 * (down[[1.., ..]] - down[[..-1, ..]] + across[[.., 1..]] - across[[.., ..-1]]);
    }

    pub fn filter(signal: &Vector<f64>, taps: &Vector<f64>, out: &mut Vector<f64>) {
        *out = 0.0;
        for k in 0..taps.len() {
            *out += taps[k] * signal[k..k + out.len()];
        }
    }

    pub fn mandelbrot(re: &Vector<f64>, im: &Vector<f64>, counts: &mut Matrix<f64>, steps: usize) {
        let (mut x, mut y) = (zeros_like(counts), zeros_like(counts));
        *counts = 0.0;
        for _ in 0..steps {
            let is_inside = x * x + y * y < 4.0;
            (x, y) = if is_inside { (x * x - y * y + re, 2.0 * x * y + im.insert_axis(1)) } else { (x, y) };
            *counts += if is_inside { 1.0 } else { 0.0 };
        }
    }
}

pub fn fdtd(problem: &mut Problem) -> Outcome {
    let n = problem.side();
    let mut state = problem.state([(n * n, -1.0..1.0), (n * n, -1.0..1.0), (n * n, -1.0..1.0), (STEPS, -1.0..1.0)])?;
    state.plain(|[ex, ey, hz, source]| {
        for &source in &*source {
            ey[..n].fill(source);
            ey[n..].iter_mut().zip(hz[n..].iter().zip(&*hz)).for_each(|(e, (own, up))| *e -= 0.5 * (own - up));
            for (ex, hz) in ex.chunks_exact_mut(n).zip(hz.chunks_exact(n)) {
                ex[1..].iter_mut().zip(hz.windows(2)).for_each(|(e, h)| *e -= 0.5 * (h[1] - h[0]));
            }
            for i in 0..n - 1 {
                let (hz, ex, own, down) = (row_mut(hz, n, i), row(ex, n, i), row(ey, n, i), row(ey, n, i + 1));
                (0..n - 1).for_each(|j| hz[j] -= 0.5 * (ex[j + 1] - ex[j] + down[j] - own[j]));
            }
        }
    });
    state.fused(|[ex, ey, hz, source]| {
        fused::fdtd(&mut ex.reshape_mut([n, n])?, &mut ey.reshape_mut([n, n])?, &mut hz.reshape_mut([n, n])?, source)
    });
    Ok(())
}

pub fn limited_diffusion(problem: &mut Problem) -> Outcome {
    let n = problem.side();
    let mut state = problem.state([(n * n, 0.0..1.0), (n * n, 0.0..1.0)])?;
    state.plain(|[u, out]| {
        let mut laplacian = vec![0.0; n * n];
        for i in 1..n - 1 {
            let ([up, own, down], l) = (rows_round(u, n, i), row_mut(&mut laplacian, n, i));
            (1..n - 1).for_each(|j| l[j] = 4.0 * own[j] - (down[j] + up[j] + own[j + 1] + own[j - 1]));
        }
        let limited = |flux: f64, slope: f64| if flux * slope > 0.0 { 0.0 } else { flux };
        for i in 2..n - 2 {
            let (u, l, out) = (rows_round(u, n, i), rows_round(&laplacian, n, i), row_mut(out, n, i));
            for j in 2..n - 2 {
                let above = limited(l[1][j] - l[0][j], u[1][j] - u[0][j]);
                let below = limited(l[2][j] - l[1][j], u[2][j] - u[1][j]);
                let left = limited(l[1][j] - l[1][j - 1], u[1][j] - u[1][j - 1]);
                let right = limited(l[1][j + 1] - l[1][j], u[1][j + 1] - u[1][j]);
                out[j] = u[1][j] - 0.1 * (below - above + right - left);
            }
        }
    });
    state.fused(|[u, out]| fused::limited_diffusion(&u.reshape([n, n])?, &mut out.reshape_mut([n, n])?));
    Ok(())
}

pub fn filter(problem: &mut Problem) -> Outcome {
    let (n, width) = (problem.size, 32);
    let mut state = problem.state([(n + width - 1, -1.0..1.0), (width, -1.0..1.0), (n, 0.0..1.0)])?;
    state.plain(|[signal, taps, out]| {
        out.fill(0.0);
        for (k, tap) in taps.iter().enumerate() {
            out.iter_mut().zip(&signal[k..]).for_each(|(out, x)| *out += tap * x);
        }
    });
    state.fused(|[signal, taps, out]| fused::filter(signal, taps, out));
    Ok(())
}

pub fn mandelbrot(problem: &mut Problem) -> Outcome {
    let (n, steps) = (problem.side(), 50);
    let mut state = problem.state([(n, -2.0..0.5), (n, -1.2..1.2), (n * n, 0.0..1.0)])?;
    state.plain(|[re, im, counts]| {
        for (counts, im) in counts.chunks_exact_mut(n).zip(&*im) {
            for (count, re) in counts.iter_mut().zip(&*re) {
                let (mut x, mut y, mut taken) = (0.0, 0.0, 0);
                while taken < steps && x * x + y * y < 4.0 {
                    (x, y, taken) = (x * x - y * y + re, 2.0 * x * y + im, taken + 1);
                }
                *count = taken as f64;
            }
        }
    });
    state.fused(|[re, im, counts]| fused::mandelbrot(re, im, &mut counts.reshape_mut([n, n])?, steps));
    Ok(())
}
