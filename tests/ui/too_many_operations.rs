use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    let a = |v| v * v + 1.0;
    let b = |v| a(a(a(a(a(a(a(a(v))))))));
    let c = |v| b(b(b(b(b(b(b(b(v))))))));
    let d = |v| c(c(c(c(c(c(c(c(v))))))));
    d(d(d(d(d(d(d(d(x))))))))
}

fn main() {}
