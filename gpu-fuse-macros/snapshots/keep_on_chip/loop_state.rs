// `a` gets a copy, and `z` is kept only on chip.
fn f(a: &Vector<f32>, n: usize) -> Vector<f32> {
    let mut z = a;
    for _ in 0..n {
        z = z + a - mean(z);
    }
    z
}
