// The values and their positions are fed from an inner sweep, and the scatter chooses where it stores.
fn f(x: &mut Vector<f32>, at: &Vector<usize>, v: &Vector<f32>) {
    x[at] += 2.0 * v;
}
