// One thread runs the loop, and hands its result to the rest.
fn f(x: &Vector<f32>) -> Vector<f32> {
    let mut state = 0.0;
    for i in 0..x.len() {
        state = 0.5 * state + x[i];
    }
    x - state
}
