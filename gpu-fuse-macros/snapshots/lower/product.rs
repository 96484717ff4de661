// The factors are lent as they lie, and what follows the product is in its task.
fn f(x: &Matrix<f32>, w: &Matrix<f32>, bias: &Vector<f32>) -> Matrix<f32> {
    (dot(x, w.t()) + bias).max(0.0)
}
