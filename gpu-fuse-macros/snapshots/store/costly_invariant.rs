// The loop would compute the exponentials on every turn.
fn f(a: &Vector<f32>, y: &mut Vector<f32>) {
    let w = exp(a);
    while sum(y) > 1.0 {
        *y *= w;
    }
}
