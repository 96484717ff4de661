// The tangent is computed only if it is chosen.
fn f(x: &Vector<f32>, slow: bool) -> Vector<f32> {
    if slow { tan(x) } else { x * 2.0 }
}
