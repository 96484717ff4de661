// The shift goes through scratch memory, as it overwrites what other elements read.
fn f(y: &mut Vector<f32>) {
    y[1..] = y[..-1];
}
