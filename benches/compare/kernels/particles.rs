//! Work on all pairs of rows, in `f32`, beside plain loops and beside a tile of 16 lanes that is written by hand.

use super::{number, row};
use crate::common::Outcome;
use crate::problem::{PLAIN, Problem, TILE};
use num_traits::Float;

const SOFTENING: f32 = 0.01;
const LANES: usize = 16;

#[gpu_fuse::fuse]
pub mod fused {
    use gpu_fuse::{Matrix, Vector};

    pub fn gravity(position: &Matrix<f32>, mass: &Vector<f32>, acceleration: &mut Matrix<f32>, softening: f32) {
        let [_, 3] = position.shape();
        let towards = position - position.insert_axis(1);
        let nearness = rsqrt((towards * towards).sum_keepdim(2) + softening);
        *acceleration = (towards * (mass.insert_axis(1) * nearness * nearness * nearness)).sum_axis(1);
    }

    pub fn nearest(points: &Matrix<f32>, centroids: &Matrix<f32>, which: &mut Vector<f32>, least: &mut Vector<f32>) {
        let offset = points.insert_axis(1) - centroids;
        let distance = (offset * offset).sum_axis(2);
        *which = distance.argmin_axis(1) as f32;
        *least = distance.min_axis(1);
    }

    pub fn product(a: &Matrix<f32>, b: &Matrix<f32>, c: &mut Matrix<f32>) {
        *c = dot(a, b);
    }
}

/// Runs `tile` with the widest vectors that the CPU has, as fused code does.
macro_rules! with_simd {
    ($tile:ident($($argument:ident: $type:ty),*)) => {{
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma")]
        fn avx2($($argument: $type),*) {
            $tile($($argument),*)
        }
        match () {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the CPU has these features.
            () if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") => unsafe { avx2($($argument),*) },
            () => $tile($($argument),*),
        }
    }};
}

fn plain_gravity<T: Float>([position, mass, acceleration]: [&mut [T]; 3]) {
    let bodies = position.as_chunks::<3>().0;
    for (own, acceleration) in bodies.iter().zip(acceleration.as_chunks_mut::<3>().0) {
        *acceleration = bodies.iter().zip(&*mass).fold([T::zero(); 3], |sum, (other, &mass)| {
            let [x, y, z] = [0, 1, 2].map(|k| other[k] - own[k]);
            let nearness = (x * x + y * y + z * z + number(SOFTENING.into())).sqrt().recip();
            let pull = mass * nearness * nearness * nearness;
            [sum[0] + x * pull, sum[1] + y * pull, sum[2] + z * pull]
        });
    }
}

#[inline(always)]
fn tiled_gravity([position, mass, acceleration]: [&mut [f32]; 3]) {
    let bodies = position.as_chunks::<3>().0;
    for (tile, acceleration) in bodies.chunks(LANES).zip(acceleration.as_chunks_mut::<3>().0.chunks_mut(LANES)) {
        let (mut own, mut sum) = ([[0.0; LANES]; 3], [[0.0; LANES]; 3]);
        tile.iter().enumerate().for_each(|(lane, body)| (0..3).for_each(|k| own[k][lane] = body[k]));
        for (other, &mass) in bodies.iter().zip(&*mass) {
            for lane in 0..LANES {
                let (x, y, z) = (other[0] - own[0][lane], other[1] - own[1][lane], other[2] - own[2][lane]);
                let nearness = (x * x + y * y + z * z + SOFTENING).sqrt().recip();
                let pull = mass * nearness * nearness * nearness;
                sum[0][lane] += x * pull;
                sum[1][lane] += y * pull;
                sum[2][lane] += z * pull;
            }
        }
        let sum = std::hint::black_box(sum);
        acceleration.iter_mut().enumerate().for_each(|(lane, body)| *body = [0, 1, 2].map(|k| sum[k][lane]));
    }
}

/// The size counts the pairs of bodies.
pub fn gravity(problem: &mut Problem) -> Outcome {
    let n = problem.side();
    let mut state = problem.state::<f32, 3>([(3 * n, -1.0..1.0), (n, 0.0..1.0), (3 * n, 0.0..1.0)])?;
    state.expect(plain_gravity).on_host(PLAIN, plain_gravity);
    state.on_host(TILE, |arrays| with_simd!(tiled_gravity(arrays: [&mut [f32]; 3])));
    state.fused(|[position, mass, acceleration]| {
        fused::gravity(&position.reshape([n, 3])?, mass, &mut acceleration.reshape_mut([n, 3])?, SOFTENING)
    });
    Ok(())
}

fn plain_nearest<T: Float>([points, centroids, which, least]: [&mut [T]; 4], axes: usize) {
    for (i, point) in points.chunks_exact(axes).enumerate() {
        let mut best = (0, T::infinity());
        for (c, centroid) in centroids.chunks_exact(axes).enumerate() {
            let distance = point.iter().zip(centroid).fold(T::zero(), |sum, (&p, &c)| sum + (p - c) * (p - c));
            best = if distance < best.1 { (c, distance) } else { best };
        }
        (which[i], least[i]) = (number(best.0 as f64), best.1);
    }
}

#[inline(always)]
fn tiled_nearest([points, centroids, which, least]: [&mut [f32]; 4], axes: usize) {
    let mut packed = vec![[0.0; LANES]; axes];
    for (tile, (which, least)) in points.chunks(LANES * axes).zip(which.chunks_mut(LANES).zip(least.chunks_mut(LANES)))
    {
        for (lane, point) in tile.chunks_exact(axes).enumerate() {
            packed.iter_mut().zip(point).for_each(|(packed, &x)| packed[lane] = x);
        }
        let (mut best, mut places) = ([f32::INFINITY; LANES], [0.0; LANES]);
        for (c, centroid) in centroids.chunks_exact(axes).enumerate() {
            let mut distance = [0.0; LANES];
            for (packed, x) in packed.iter().zip(centroid) {
                (0..LANES).for_each(|lane| distance[lane] += (packed[lane] - x) * (packed[lane] - x));
            }
            let distance = std::hint::black_box(distance);
            for lane in 0..LANES {
                places[lane] = if distance[lane] < best[lane] { c as f32 } else { places[lane] };
                best[lane] = if distance[lane] < best[lane] { distance[lane] } else { best[lane] };
            }
        }
        let [best, places] = std::hint::black_box([best, places]);
        which.copy_from_slice(&places[..which.len()]);
        least.copy_from_slice(&best[..least.len()]);
    }
}

/// The size counts the elements of the points, of which each is compared with 16 centroids.
pub fn nearest(problem: &mut Problem, axes: usize) -> Outcome {
    let (n, count) = (problem.size.div_ceil(axes), 16);
    let mut state = problem.state::<f32, 4>([n * axes, count * axes, n, n].map(|len| (len, -1.0..1.0)))?;
    state.expect(|arrays| plain_nearest(arrays, axes)).on_host(PLAIN, |arrays| plain_nearest(arrays, axes));
    state.on_host(TILE, |arrays| with_simd!(tiled_nearest(arrays: [&mut [f32]; 4], axes: usize)));
    state.fused(|[points, centroids, which, least]| {
        fused::nearest(&points.reshape([n, axes])?, &centroids.reshape([count, axes])?, which, least)
    });
    Ok(())
}

/// `b` is square, of side `n`.
pub fn plain_product<T: Float>([a, b, c]: [&mut [T]; 3], n: usize) {
    for (a, c) in a.chunks_exact(n).zip(c.chunks_exact_mut(n)) {
        c.fill(T::zero());
        a.iter().enumerate().for_each(|(k, &a)| super::linear::add_multiple(c, a, row(b, n, k)));
    }
}

/// `n` is a multiple of the lanes.
#[inline(always)]
fn tiled_product([a, b, c]: [&mut [f32]; 3], n: usize) {
    let mut packed = vec![[0.0; LANES]; n];
    for first in (0..n).step_by(LANES) {
        packed.iter_mut().zip(b.chunks_exact(n)).for_each(|(packed, b)| packed.copy_from_slice(&b[first..][..LANES]));
        for (a, c) in a.chunks_exact(n).zip(c.chunks_exact_mut(n)) {
            let mut sum = [0.0; LANES];
            for (a, b) in a.iter().zip(&packed) {
                (0..LANES).for_each(|lane| sum[lane] += a * b[lane]);
            }
            c[first..][..LANES].copy_from_slice(&sum);
        }
    }
}

pub fn product(problem: &mut Problem) -> Outcome {
    let n = problem.side().next_multiple_of(LANES);
    let mut state = problem.state::<f32, 3>([(); 3].map(|()| (n * n, -1.0..1.0)))?;
    state.expect(|arrays| plain_product(arrays, n)).on_host(PLAIN, |arrays| plain_product(arrays, n));
    state.on_host(TILE, |arrays| with_simd!(tiled_product(arrays: [&mut [f32]; 3], n: usize)));
    state.fused(|[a, b, c]| fused::product(&a.reshape([n, n])?, &b.reshape([n, n])?, &mut c.reshape_mut([n, n])?));
    Ok(())
}
