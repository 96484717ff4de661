// With lanes across the columns it is a tile, and with lanes along the terms its blocks are folded.
fn f(x: &Vector<f32>, m: &Matrix<f32>) -> Vector<f32> {
    dot(x, m)
}
