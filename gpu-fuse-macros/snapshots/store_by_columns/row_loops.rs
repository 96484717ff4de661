// Each row runs the loop for itself, on a double buffer.
fn f(u: &mut Matrix<f32>, steps: usize) {
    for _ in 0..steps {
        u[[.., 1..]] -= u[[.., ..-1]];
    }
}
