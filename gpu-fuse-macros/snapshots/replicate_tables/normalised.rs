// Every row reads all of the first table.
fn f(x: &mut Vector<f32>, a: &Matrix<f32>, b: &Matrix<f32>, steps: usize) {
    for _ in 0..steps {
        *x = dot(b, dot(a, exp(x - max(x))));
    }
}
