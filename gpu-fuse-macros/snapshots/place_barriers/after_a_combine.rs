// The combine is a barrier already.
fn f(y: &mut Vector<f32>) {
    *y /= sum(y.flip(0));
}
