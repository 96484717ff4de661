// The sum over a declared axis is unrolled, and the power becomes a product.
fn f(p: &Matrix<f32>) -> Vector<f32> {
    let [_, 2] = p.shape();
    p.powf(2.0).sum_axis(1)
}
