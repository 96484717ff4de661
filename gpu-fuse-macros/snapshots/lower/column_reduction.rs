// A reduction down the columns is stored, as every row needs all of it.
fn f(m: &Matrix<f32>) -> Matrix<f32> {
    m - m.sum_keepdim(1) - m.prod_keepdim(0)
}
