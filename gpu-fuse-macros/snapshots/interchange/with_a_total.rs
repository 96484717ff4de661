// Every turn needs all the elements, so the loop stays outside.
fn f(y: &mut Vector<f32>, n: usize) {
    for _ in 0..n {
        *y -= mean(y);
    }
}
