// Both sweeps share the access to `x`. The single element has no domain.
fn f(x: &mut Vector<f32>, y: &Vector<f32>) {
    *x = x / sum(x) + y[0];
}
