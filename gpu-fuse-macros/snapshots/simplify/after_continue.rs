// The column maxima stay after the test, so a turn that is skipped does not pay for them.
fn f(m: &mut Matrix<f32>, turns: usize) {
    for _ in 0..turns {
        if sum(m[0]) > 0.0 {
            continue;
        }
        m[0] = m.max_axis(0);
    }
}
