// The check makes the two extents one node.
fn f(a: &Vector<f32>, b: &Vector<f32>) -> (Vector<f32>, Vector<f32>) {
    (a + b, b * a)
}
