use gpu_fuse::*;

#[fuse]
fn f(u: &mut Vector<f32>) {
    let exchange = |l, r| (*l, *r) = (r, l);
    exchange(&mut u[..-1], &mut u[1..]);
}

fn main() {}
