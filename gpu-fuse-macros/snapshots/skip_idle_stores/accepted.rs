// Unless it is accepted, the store changes nothing.
fn f(x: &mut Vector<f32>, step: &Vector<f32>, accepted: bool) {
    *x = if accepted { x + step } else { x };
}
