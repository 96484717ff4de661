// Passes over a row that share a costly value.
fn f(x: &Matrix<f32>) -> Matrix<f32> {
    let e = exp(x - x.max_keepdim(1));
    e / e.sum_keepdim(1)
}
