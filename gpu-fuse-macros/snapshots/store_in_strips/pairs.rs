// The scores are larger than any array, and each row of the result needs only its own.
fn f(q: &Matrix<f32>, k: &Matrix<f32>) -> Matrix<f32> {
    let scores = (q.insert_axis(1) * k).sum_axis(2);
    (scores.insert_axis(2) * k).sum_axis(1)
}
