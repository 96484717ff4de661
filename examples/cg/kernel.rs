use gpu_fuse::{Vector, fuse};

/// Solves `A x = b` until `‖r‖ ≤ tolerance ‖b‖`, with the diagonal of `A` as the preconditioner.
/// Returns `x`, the number of iterations and `‖r‖ / ‖b‖`.
#[fuse]
pub fn solve(
    offsets: &Vector<u32>,
    columns: &Vector<u32>,
    values: &Vector<f64>,
    diagonal: &Vector<f64>,
    b: &Vector<f64>,
    tolerance: f64,
    limit: usize,
) -> (Vector<f64>, usize, f64) {
    let (mut x, mut r, mut p) = (zeros_like(b), b, b / diagonal);
    let (mut rz, mut residual, mut k) = (dot(r, p), norm(r), 0);
    let initial = residual;
    while residual > tolerance * initial && k < limit {
        let ap = segment_sum(values * p[columns], offsets);
        let alpha = rz / dot(p, ap);
        x += alpha * p;
        r -= alpha * ap;
        let z = r / diagonal;
        let beta = dot(r, z) / rz;
        p = z + beta * p;
        rz = dot(r, z);
        residual = norm(r);
        k += 1;
    }
    (x, k, residual / initial)
}
