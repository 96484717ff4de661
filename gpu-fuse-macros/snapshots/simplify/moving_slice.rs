// The counter is within `x`, so `x[..i]` needs no check. Only the device can tell whether it is within `l`.
fn f(l: &Matrix<f32>, x: &mut Vector<f32>) {
    for i in 0..x.len() {
        x[i] -= dot(l[[i, ..i]], x[..i]);
    }
}
