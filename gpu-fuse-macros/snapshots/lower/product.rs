// The factors are lent as they lie. `fuse` puts the second task in the sweep of the first, which then stores nothing.
fn f(x: &Matrix<f32>, w: &Matrix<f32>, bias: &Vector<f32>) -> Matrix<f32> {
    (dot(x, w.t()) + bias).max(0.0)
}
