// A variable for each lane.
fn f(c: &Vector<f32>, n: usize) -> Vector<f32> {
    let mut z = zeros_like(c);
    for _ in 0..n {
        z = z * z + c;
    }
    z
}
