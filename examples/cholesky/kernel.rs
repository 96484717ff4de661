#[gpu_fuse::fuse]
pub mod cholesky {
    use gpu_fuse::{Matrix, Vector};

    /// The lower triangular `l` whose product with its transpose is `a`, a column at a time.
    pub fn factor(a: &Matrix<f64>) -> Matrix<f64> {
        let mut l = zeros_like(a);
        for j in 0..a.shape()[0] {
            l[[j, j]] = sqrt(a[[j, j]] - dot(l[[j, ..j]], l[[j, ..j]]));
            l[[j + 1.., j]] = (a[[j + 1.., j]] - dot(l[[j + 1.., ..j]], l[[j, ..j]])) / l[[j, j]];
        }
        l
    }

    /// Solves `l x = b`.
    pub fn forward(l: &Matrix<f64>, b: &Vector<f64>) -> Vector<f64> {
        let mut x = b;
        for i in 0..x.len() {
            x[i] = (x[i] - dot(l[[i, ..i]], x[..i])) / l[[i, i]];
        }
        x
    }

    /// Solves `lᵀ x = b`.
    fn backward(l: &Matrix<f64>, b: &Vector<f64>) -> Vector<f64> {
        let mut x = b;
        for i in (0..x.len()).rev() {
            x[i] /= l[[i, i]];
            x[..i] -= x[i] * l[[i, ..i]];
        }
        x
    }

    /// Solves `a x = b`, where `a` is symmetric and positive definite. With any other, `x` may have NaN.
    pub fn solve(a: &Matrix<f64>, b: &Vector<f64>) -> Vector<f64> {
        let l = factor(a);
        backward(l, forward(l, b))
    }
}
