// A total, and a sweep that needs it.
fn f(a: &Vector<f32>, b: &Vector<f32>, k: f32) -> Vector<f32> {
    dot(a, b) * a + k
}
