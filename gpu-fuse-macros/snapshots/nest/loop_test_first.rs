// The test comes before the sweep that does not need it.
fn f(y: &mut Vector<f32>, n: usize) {
    for _ in 0..n {
        *y /= sum(y);
    }
}
