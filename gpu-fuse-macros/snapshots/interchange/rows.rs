// Rows never meet, so each runs the whole loop.
fn f(x: &mut Matrix<f32>, steps: usize) {
    for _ in 0..steps {
        *x = x / x.sum_keepdim(1);
    }
}
