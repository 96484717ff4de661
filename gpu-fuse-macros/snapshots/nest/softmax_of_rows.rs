// Three passes over each row, with what is the same for the row between them.
fn f(x: &Matrix<f32>) -> Matrix<f32> {
    let e = exp(x - x.max_keepdim(1));
    e / e.sum_keepdim(1)
}
