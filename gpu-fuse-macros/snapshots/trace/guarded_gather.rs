// Only the chosen side of a choice can fault.
fn f(x: &Vector<f32>, i: &Vector<u32>, keep: &Vector<bool>) -> Vector<f32> {
    if keep { x[i] } else { 0.0 }
}
