// The two products become one, and `prod(b)` leaves the loop.
fn f(y: &mut Vector<f32>, b: &Vector<f32>) {
    while dot(y, y) > 1.0 {
        *y = y / dot(y, y) + prod(b);
    }
}
