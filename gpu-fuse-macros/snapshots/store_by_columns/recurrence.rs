// Each turn takes one column of `x`, and one of an array that is in scratch memory anyway.
fn f(x: &mut Matrix<f32>) {
    let mut peaks = zeros_like(x);
    for j in 1..x.shape()[1] {
        peaks[[.., j]] = max(peaks[[.., j - 1]], x[[.., j]]);
        x[[.., j]] += peaks[[.., j - 1]];
    }
}
