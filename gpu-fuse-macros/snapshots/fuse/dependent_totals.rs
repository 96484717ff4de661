// The second total needs the first, and so takes a later level.
fn f(a: &Vector<f32>) -> f32 {
    sum(abs(a - max(a)))
}
