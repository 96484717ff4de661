// One domain, two accesses and one scalar.
fn f(x: &Vector<f32>, y: &mut Vector<f32>, k: f32) {
    *y = 2.0 * k * x;
}
