// A gather within a collective.
fn f(values: &Vector<f32>, columns: &Vector<u32>, offsets: &Vector<u32>, x: &Vector<f32>) -> Vector<f32> {
    segment_sum(values * x[columns], offsets)
}
