// The row's maximum nests in its user. The total is a task of its own.
fn f(x: &Matrix<f32>, b: &Vector<f32>) -> Matrix<f32> {
    x - x.max_keepdim(1) + sum(b)
}
