// The rolled load is slices, so its indices are never computed.
fn f(x: &Vector<f32>) -> Vector<f32> {
    x.roll_axis(0, 1) - x
}
