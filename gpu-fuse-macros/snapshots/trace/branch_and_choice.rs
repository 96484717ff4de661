// An `if` that assigns is a branch. One that only gives a value is a choice.
fn f(y: &mut Vector<f32>, k: f32) {
    if sum(y) > k {
        *y = if y > 0.0 { y } else { k };
    }
}
