// Each element needs only itself, so one buffer will do.
fn f(u: &mut Vector<f32>) {
    while sum(u) > 1.0 {
        *u *= 0.5;
    }
}
