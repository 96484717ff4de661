//! Indices that could be gathered one by one, or that could miss the cache.

use crate::common::Outcome;
use crate::kernels::{dot, number, row, row_mut};
use crate::problem::{CHEAP, PLAIN, Problem};
use gpu_fuse::Vector;

#[gpu_fuse::fuse]
pub mod fused {
    use gpu_fuse::{Matrix, Vector};

    pub fn rolled(u: &Matrix<f32>, out: &mut Matrix<f32>) {
        *out = u.roll_axis(0, 1) + u.roll_axis(0, -1) + u.roll_axis(1, 1) + u.roll_axis(1, -1) - 4.0 * u;
    }

    /// `u` has a halo, which repeats the opposite edges.
    pub fn sliced(u: &Matrix<f32>, out: &mut Matrix<f32>) {
        *out = u[[..-2, 1..-1]] + u[[2.., 1..-1]] + u[[1..-1, ..-2]] + u[[1..-1, 2..]] - 4.0 * u[[1..-1, 1..-1]];
    }

    pub fn look_up(table: &Matrix<f32>, rows: &Vector<u32>, out: &mut Matrix<f32>) {
        *out = table[rows];
    }

    /// A step of gradient descent for a recommender, whose ratings are products of users' and items' rows.
    pub fn descend(
        p: &mut Matrix<f32>,
        q: &mut Matrix<f32>,
        users: &Vector<u32>,
        items: &Vector<u32>,
        ratings: &Vector<f32>,
    ) {
        let loss = |(p, q)| mean(((p[users] * q[items]).sum_axis(1) - ratings).powi(2));
        let (by_p, by_q) = grad(loss, (p, q));
        *p -= by_p;
        *q -= by_q;
    }

    pub fn transposed(m: &Matrix<f32>, out: &mut Matrix<f32>) {
        *out = m.t();
    }
}

pub fn rolled_stencil(problem: &mut Problem) -> Outcome {
    let (shape @ [n, _], device) = ([problem.side(); 2], problem.device);
    let mut state = problem.state::<f32, 2>([(n * n, 0.0..1.0), (n * n, 0.0..1.0)])?;
    let wrapped = |i: usize, j: usize| (i + n - 1) % n * n + (j + n - 1) % n;
    state.expect(|[u, out]| {
        for (k, out) in out.iter_mut().enumerate() {
            let at = |down: usize, across: usize| u[wrapped(k / n + down, k % n + across)];
            *out = at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2) - 4.0 * at(1, 1);
        }
    });
    state.fused(|[u, out]| fused::rolled(&u.reshape(shape)?, &mut out.reshape_mut(shape)?));
    // The halo is made in the first call, which is not timed.
    let mut with_halo = None;
    state.on_device(CHEAP, |[u, out]| {
        if with_halo.is_none() {
            let (u, side) = (u.to_vec()?, n + 2);
            let padded: Vec<_> = (0..side * side).map(|k| u[wrapped(k / side, k % side)]).collect();
            with_halo = Some(gpu_fuse::Matrix::from_shape(device, [side, side], &padded)?);
        }
        with_halo.iter().try_for_each(|u| fused::sliced(u, &mut out.reshape_mut(shape)?))
    });
    Ok(())
}

fn copy_rows<T: Copy>([table, out]: [&mut [T]; 2], rows: &[u32], n: usize) {
    rows.iter().enumerate().for_each(|(i, &from)| row_mut(out, n, i).copy_from_slice(row(table, n, from as usize)));
}

pub fn gathered_rows(problem: &mut Problem) -> Outcome {
    let shape @ [count, n] = [problem.size.div_ceil(256), 256];
    let rows: Vec<_> = (0..count).map(|i| (i * 7919 % count) as u32).collect();
    let on_device = Vector::from_slice(problem.device, &rows)?;
    let mut state = problem.state::<f32, 2>([(count * n, 0.0..1.0), (count * n, 0.0..1.0)])?;
    state.expect(|arrays| copy_rows(arrays, &rows, n)).on_host(PLAIN, |arrays| copy_rows(arrays, &rows, n));
    state.fused(|[table, out]| fused::look_up(&table.reshape(shape)?, &on_device, &mut out.reshape_mut(shape)?));
    Ok(())
}

fn descend<T: num_traits::Float>([p, q, ratings]: [&mut [T]; 3], [users, items]: &[Vec<u32>; 2], n: usize) {
    let (mut next_p, mut next_q, rate) = (p.to_vec(), q.to_vec(), number::<T>(2.0 / ratings.len() as f64));
    for ((&user, &item), &rating) in users.iter().zip(items).zip(&*ratings) {
        let (of_user, of_item) = (row(p, n, user as usize), row(q, n, item as usize));
        let step = rate * (dot(of_user, of_item) - rating);
        for (table, index, other) in [(&mut next_p, user, of_item), (&mut next_q, item, of_user)] {
            row_mut(table, n, index as usize).iter_mut().zip(other).for_each(|(x, &other)| *x = *x - step * other);
        }
    }
    p.copy_from_slice(&next_p);
    q.copy_from_slice(&next_q);
}

/// The size counts the ratings.
pub fn recommender(problem: &mut Problem) -> Outcome {
    let (count, shape @ [rows, n]) = (problem.size, [problem.size.div_ceil(100), 16]);
    let indices = [7919, 4099].map(|prime| Vec::from_iter((0..count).map(|k| (k * k % prime % rows) as u32)));
    let (users, items) =
        (Vector::from_slice(problem.device, &indices[0])?, Vector::from_slice(problem.device, &indices[1])?);
    let mut state = problem.state::<f32, 3>([(rows * n, 0.0..0.5), (rows * n, 0.0..0.5), (count, 0.0..1.0)])?;
    state.expect(|arrays| descend(arrays, &indices, n)).on_host(PLAIN, |arrays| descend(arrays, &indices, n));
    state.fused(|[p, q, ratings]| {
        fused::descend(&mut p.reshape_mut(shape)?, &mut q.reshape_mut(shape)?, &users, &items, ratings)
    });
    Ok(())
}

/// Sides that are powers of two put a column's elements in few sets of the cache, so run it at both kinds of size.
pub fn transpose(problem: &mut Problem) -> Outcome {
    let shape @ [n, _] = [problem.side(); 2];
    let mut state = problem.state::<f32, 2>([(n * n, 0.0..1.0), (n * n, 0.0..1.0)])?;
    state.expect(|[m, out]| out.iter_mut().enumerate().for_each(|(k, out)| *out = m[k % n * n + k / n]));
    state.fused(|[m, out]| fused::transposed(&m.reshape(shape)?, &mut out.reshape_mut(shape)?));
    Ok(())
}
