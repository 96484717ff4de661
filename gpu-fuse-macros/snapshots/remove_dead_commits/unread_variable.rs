// Nothing reads `z`, so its norm is never taken.
fn f(a: &Vector<f32>, y: &mut Vector<f32>) {
    let mut z = a;
    while sum(y) < 9.0 {
        z = y * norm(a);
        *y += 1.0;
    }
}
