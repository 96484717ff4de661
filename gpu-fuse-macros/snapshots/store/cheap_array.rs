// A product costs less than a trip through memory, though two sweeps need it.
fn f(a: &Vector<f32>) -> Vector<f32> {
    let w = a * a;
    w / sum(w)
}
