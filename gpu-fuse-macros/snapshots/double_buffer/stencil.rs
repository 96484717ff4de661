// Each step reads its neighbours, and replaces the same window.
fn f(u: &mut Vector<f32>) {
    while sum(u) > 1.0 {
        u[1..-1] = u[..-2] + u[2..];
    }
}
