// The mean and the deviation share a sweep.
fn f(a: &Vector<f32>) -> Vector<f32> {
    (a - mean(a)) / std(a)
}
