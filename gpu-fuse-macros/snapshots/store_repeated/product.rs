// The norm and the result both need the product.
fn f(m: &Matrix<f32>, a: &Vector<f32>) -> Vector<f32> {
    let z = dot(m, a);
    z / norm(z)
}
