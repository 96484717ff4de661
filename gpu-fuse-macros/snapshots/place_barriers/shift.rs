// The second sweep writes what other threads read in the first.
fn f(y: &mut Vector<f32>) {
    y[1..] = y[..-1];
}
