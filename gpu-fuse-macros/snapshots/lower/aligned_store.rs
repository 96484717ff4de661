// Each element is read by the thread that writes it.
fn f(y: &mut Vector<f32>, a: &Vector<f32>) {
    y[1..] += a;
}
