// The bound is a counter, so only the lengths of the arrays need checks.
fn f(l: &Matrix<f32>, x: &mut Vector<f32>) {
    for i in 0..x.len() {
        x[i] -= dot(l[[i, ..i]], x[..i]);
    }
}
