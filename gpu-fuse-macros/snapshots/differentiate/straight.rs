// The exponential is its own derivative, and `x` is a constant.
fn f(w: &Vector<f32>, x: &Vector<f32>) -> Vector<f32> {
    grad(|w| sum(exp(w) * x), w)
}
