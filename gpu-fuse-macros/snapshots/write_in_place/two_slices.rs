// The second step loads what the first has written.
fn f(a: &mut Vector<f32>, b: &mut Vector<f32>) {
    b[1..] = a[..-1];
    a[1..] = b[..-1];
}
