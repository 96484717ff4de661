// The only reader of `y` is given its value directly, so the store is not needed.
fn f(x: &Vector<f32>) -> f32 {
    let mut y = x;
    y[1..] = exp(x[1..]);
    sum(y[1..])
}
