// A host expression is an input, and the numbers that it names are exports.
fn f(x: &Vector<f32>, config: &Config) -> Vector<f32> {
    let n = x.len() + 1;
    x * config.rate(n)
}
