// Each turn writes `y` to a tape, which a second loop reads from its end.
fn f(x: &Scalar<f32>, steps: usize) -> Scalar<f32> {
    let repeated = |x| {
        let mut y = x;
        for _ in 0..steps {
            y = sin(y);
        }
        y
    };
    grad(repeated, x)
}
