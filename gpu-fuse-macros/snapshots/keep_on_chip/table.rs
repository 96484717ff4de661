// Two passes read each row, and every row reads `gain`.
fn f(x: &Matrix<f32>, gain: &Vector<f32>) -> Matrix<f32> {
    x / x.norm_keepdim(1) * gain
}
