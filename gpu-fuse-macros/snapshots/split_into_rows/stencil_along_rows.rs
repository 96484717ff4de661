// Each step needs a barrier, but only among the threads of one row.
fn f(u: &mut Matrix<f32>, steps: usize) {
    for _ in 0..steps {
        u[[.., 1..]] = u[[.., ..-1]];
    }
}
