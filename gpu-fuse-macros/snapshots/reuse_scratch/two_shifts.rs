// Each shift goes through scratch memory, and the second finds the first's free.
fn f(x: &mut Vector<f32>) {
    x[1..] = x[..-1];
    x[2..] = x[..-2];
}
