// Each head's scores are needed only by that head.
fn f(q: &mut Matrix<f32>, keys: &Array<f32, 3>) {
    for t in 0..keys.shape()[1] {
        let scores = exp((keys[[.., ..t]] * q.insert_axis(1)).sum_axis(2));
        let shares = scores / scores.sum_keepdim(1);
        *q = (shares.insert_axis(2) * keys[[.., ..t]]).sum_axis(1);
        q[0] += q[-1];
    }
}
